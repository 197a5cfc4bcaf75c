"""A head's steps as JAX functions, with their derivatives."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from semc.engine.portable.backend import portable, preference
from semc.jax.host import on_host
from semc.jax.library import JAX
from semc.jax.meshes import on_any_mesh
from semc.learn.operation import Head
from semc.learn.steps import GRADIENT, MARGINALS, VALUE, Step, no_derivative
from semc.query.batch import Batch, Spans
from semc.query.forms import Context, Form

Matrices = tuple[Array, Array | None, Array | None]  # inputs, given and labels


class _Call(NamedTuple):
    head: Head
    step: Step
    spans: Spans
    is_portable: bool  # settled once, since derivatives may be traced after `portable` has ended
    allows_float64: bool

    @classmethod
    def of(cls, head: Head, step: Step, spans: Spans) -> "_Call":
        wants_portable = preference.is_portable or jax.default_backend() != "cpu"
        return cls(
            head, step, spans, wants_portable and step.operation(head).on_device, preference.allows_float64
        )


@on_any_mesh
def loss_of(head: Head, outputs: Any, labels: Any, context: Context) -> Array:
    batch, form = head.forms.read(JAX, outputs, "outputs", context, labels, head.width)
    return _value(_Call.of(head, VALUE, batch.spans), batch[:3]).reshape(form.batch)


def result_of(head: Head, step: Step, outputs: Any, context: Context) -> tuple[Array, Form]:
    """A row for each of the batch's. States are constant between jumps, so their derivative is 0."""
    batch, form = head.forms.read(JAX, outputs, "outputs", context, width=head.width)
    matrices = batch[:3] if step is MARGINALS else jax.lax.stop_gradient(batch[:3])
    return _pair(_Call.of(head, step, batch.spans), matrices)[1], form


def _evaluate(call: _Call, matrices: Matrices, direction: Array | None = None) -> tuple[Array, Array]:
    if call.is_portable:
        return _in_tensor_operations(call, matrices, direction)
    value, result = on_host(call.head, call.step, call.spans, [*matrices, direction])
    return value, result


@partial(jax.jit, static_argnums=0)
def _in_tensor_operations(call: _Call, matrices: Matrices, direction: Array | None) -> tuple[Array, Array]:
    with portable(call.allows_float64):
        return call.step.run(call.head, Batch(*matrices, call.spans), direction)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _value(call: _Call, matrices: Matrices) -> Array:
    return _evaluate(call, matrices)[0]


@_value.defjvp
def _value_along(call: _Call, inputs: tuple[Matrices], tangents: tuple[Matrices]) -> tuple[Array, Array]:
    value, gradient = _pair(call._replace(step=GRADIENT), inputs[0])
    return value, _slope(value, gradient, tangents[0][0])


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

    def bend(direction: Array) -> Array:
        bent = _evaluate(call._replace(step=derivative), frozen, direction)[1]
        return jnp.where(jnp.any(direction != 0, axis=-1, keepdims=True), bent, 0)  # even in a bad row

    by_value = _slope(value, result, along) if call.step.has_value else along[..., :0]
    padded = jnp.pad(along, [(0, 0), (0, result.shape[-1] - along.shape[-1])])
    return (value, result), (by_value, _symmetric(bend, padded))


def _slope(value: Array, gradient: Array, along: Array) -> Array:
    """A bad row's is NaN, unless nothing depends on the row: so a loss can mask its padding rows."""
    is_bad = jnp.isnan(value)
    slope = jnp.sum(jnp.where(is_bad, 1, gradient) * along, axis=-1, keepdims=True)
    return _symmetric(lambda own: jnp.where(is_bad & (own != 0), jnp.nan, own), slope)


def _symmetric(linear_map: Callable[[Array], Array], vector: Array) -> Array:
    """This is JAX's public way to say that a black box is linear and its own transpose, as a Hessian is."""
    return jax.lax.custom_linear_solve(
        lambda own: own, vector, lambda _, own: linear_map(own), symmetric=True
    )


@jax.custom_jvp
def _frozen(x: Array) -> Array:
    """A linear solve ignores what its solver closes over, so a third derivative would quietly be zero."""
    return x


@_frozen.defjvp
def _frozen_along(inputs: Any, tangents: Any) -> Any:
    raise no_derivative(Step("loss", "curvature"))
