"""A head's steps as JAX functions, with their derivatives."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from semc.learn.operation import Head
from semc.learn.steps import GRADIENT, MARGINALS, VALUE, Step, no_derivative
from semc.query.arrays import as_rows
from semc.query.batch import Batch, Spans
from semc.query.forms import Context, Form
from semc.query.libraries import Library, not_real


class _Jax(Library):
    xp = jnp

    def floats(self, value: Any, what: str) -> Array:
        array = self.beside(value, None, what)
        return array.astype(jnp.promote_types(array.dtype, jnp.float32))

    def beside(self, value: Any, like: Array | None, what: str) -> Array:
        try:
            array = jnp.asarray(value.to_numpy() if hasattr(value, "to_numpy") else value)
        except (TypeError, ValueError) as error:
            raise not_real(what, error) from None
        if jnp.iscomplexobj(array):
            raise not_real(what, f"they are of type {array.dtype}")
        return array

    def cast(self, array: Array, dtype: Any) -> Array:
        return array.astype(dtype)


JAX = _Jax()
Matrices = tuple[Array, Array | None, Array | None]  # inputs, given and labels


class _Call(NamedTuple):
    head: Head
    step: Step
    spans: Spans


def loss_of(head: Head, outputs: Any, labels: Any, context: Context) -> Array:
    batch, form = head.forms.read(JAX, outputs, "outputs", context, labels, head.width)
    return _value(_Call(head, VALUE, batch.spans), batch[:3]).reshape(form.batch)


def result_of(head: Head, step: Step, outputs: Any, context: Context) -> tuple[Array, Form]:
    """A row for each of the batch's. States are constant between jumps, so their derivative is 0."""
    batch, form = head.forms.read(JAX, outputs, "outputs", context, width=head.width)
    matrices = batch[:3] if step is MARGINALS else jax.lax.stop_gradient(batch[:3])
    return _pair(_Call(head, step, batch.spans), matrices)[1], form


def _evaluate(call: _Call, matrices: Matrices, direction: Array | None = None) -> tuple[Array, Array]:
    head, step, spans = call

    def on_host(*arrays: Any) -> tuple[np.ndarray, ...]:
        inputs, given, labels, along = [
            None if array is None else as_rows(np.asarray(array)) for array in arrays
        ]
        parts = step.run(head, Batch(inputs, given, labels, spans), along)
        if arrays[0].ndim == 2:
            return parts
        return tuple(part.reshape(*arrays[0].shape[:-1], part.shape[1]) for part in parts)  # `vmap` adds axes

    inputs, arrays = matrices[0], (*matrices, direction)
    if not any(isinstance(array, jax.core.Tracer) for array in arrays):
        return jax.device_put(on_host(*arrays))  # directly, so that an error keeps its class
    widths = int(step.has_value), step.result_width(head, inputs.shape[-1], spans)
    shapes = tuple(jax.ShapeDtypeStruct((*inputs.shape[:-1], width), inputs.dtype) for width in widths)
    return jax.pure_callback(on_host, shapes, *arrays, vmap_method="broadcast_all")


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _value(call: _Call, matrices: Matrices) -> Array:
    return _evaluate(call, matrices)[0]


@_value.defjvp
def _value_along(call: _Call, inputs: tuple[Matrices], tangents: tuple[Matrices]) -> tuple[Array, Array]:
    value, gradient = _pair(call._replace(step=GRADIENT), inputs[0])
    return value, jnp.sum(gradient * tangents[0][0], axis=-1, keepdims=True)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _pair(call: _Call, matrices: Matrices) -> tuple[Array, Array]:
    return _evaluate(call, matrices)


@_pair.defjvp
def _pair_along(call: _Call, inputs: tuple[Matrices], tangents: tuple[Matrices]) -> tuple[Any, Any]:
    (x, given, labels), along, derivative = inputs[0], tangents[0][0], call.step.derivative(call.head)
    if derivative is None:
        raise no_derivative(call.step)
    value, result = _pair(call, inputs[0])
    frozen = _frozen(x), given, labels

    def bend(_: Any, direction: Array) -> Array:
        return _evaluate(call._replace(step=derivative), frozen, direction)[1]

    by_value = jnp.sum(result * along, axis=-1, keepdims=True) if call.step.has_value else along[..., :0]
    padded = jnp.pad(along, [(0, 0), (0, result.shape[-1] - along.shape[-1])])
    # This is JAX's public way to say that a black box is linear and its own transpose, as a Hessian is.
    by_result = jax.lax.custom_linear_solve(lambda direction: direction, padded, bend, symmetric=True)
    return (value, result), (by_value, by_result)


@jax.custom_jvp
def _frozen(x: Array) -> Array:
    """A linear solve ignores what its solver closes over, so a third derivative would quietly be zero."""
    return x


@_frozen.defjvp
def _frozen_along(inputs: Any, tangents: Any) -> Any:
    raise no_derivative(Step("loss", "curvature"))
