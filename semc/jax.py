"""Losses and layers for JAX, under `jit`, `grad` and `vmap`. Each loss is per row.

>>> import jax.numpy as jnp, semc, semc.jax
>>> alpha = semc.compile(semc.exactly_one(semc.array("digit", 3)))
>>> round(float(semc.jax.semantic_loss(alpha, jnp.zeros(3))), 4)
0.9808
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from semc.constraint import Constraint
from semc.learn import losses
from semc.learn.fuzzy import FuzzyPenalty, Logic
from semc.learn.hierarchy import MaxLayer
from semc.learn.mixture import ConditionedLayer
from semc.learn.operation import Operation
from semc.learn.spl import Form, spl_layer
from semc.query.arrays import check_labels_shape, check_width
from semc.query.evidence import Given, evidence_of


def semantic_loss(alpha: Constraint, logits: ArrayLike, given: Given = None) -> Array:
    """-log of the probability that the outputs obey the constraint."""
    return _loss(_made(losses.SemanticLoss, alpha), logits, None, given)


def entropy(alpha: Constraint, logits: ArrayLike, given: Given = None) -> Array:
    """The entropy of the outputs, given that they obey the constraint."""
    return _loss(_made(losses.Entropy, alpha), logits, None, given)


def fuzzy_loss(source: Any, logits: ArrayLike, logic: Logic = "product", given: Given = None) -> Array:
    """The sum over conjuncts of one minus their truth. `source` is a constraint, a formula or a file."""
    return _loss(_from_source(FuzzyPenalty, source, logic), logits, None, given)


def conditioned_loss(alpha: Constraint, logits: ArrayLike, labels: ArrayLike, given: Given = None) -> Array:
    """The labels' negative log-likelihood under the conditioned distribution. A label of -1 is unobserved."""
    return _loss(_made(ConditionedLayer, alpha).loss, logits, labels, given)


def marginals(alpha: Constraint, logits: ArrayLike, given: Given = None) -> Array:
    """Under the conditioned distribution. Differentiable."""
    return _result(_made(ConditionedLayer, alpha).marginals, logits, given)


def mode(alpha: Constraint, logits: ArrayLike, given: Given = None) -> Array:
    """The most probable model."""
    return _result(_made(ConditionedLayer, alpha).predict, logits, given)


def spl_width(alpha: Constraint, form: Form = "mixture", components: int = 4) -> int:
    """How many outputs the network gives the Semantic Probabilistic Layer."""
    return _made(spl_layer, alpha, form, components).loss.width


def spl_loss(
    alpha: Constraint,
    outputs: ArrayLike,
    labels: ArrayLike,
    form: Form = "mixture",
    components: int = 4,
    given: Given = None,
) -> Array:
    """The labels' negative log-likelihood under the Semantic Probabilistic Layer."""
    return _loss(_made(spl_layer, alpha, form, components).loss, outputs, labels, given)


def spl_predict(
    alpha: Constraint, outputs: ArrayLike, form: Form = "mixture", components: int = 4, given: Given = None
) -> Array:
    """A model: the most probable for "edges", and the likeliest of the components' best for "mixture"."""
    return _result(_made(spl_layer, alpha, form, components).predict, outputs, given)


def spl_marginals(
    alpha: Constraint, outputs: ArrayLike, form: Form = "mixture", components: int = 4, given: Given = None
) -> Array:
    """Each variable's probability. Not differentiable."""
    return _result(_made(spl_layer, alpha, form, components).marginals, outputs, given)


def hierarchy_max(source: Any, scores: ArrayLike) -> Array:
    """For each class, the highest logit or probability among it and its descendants."""
    sources = _result(_from_source(MaxLayer, source).sources, scores, None)
    return jnp.take_along_axis(jnp.asarray(scores), sources.astype(jnp.int32), axis=-1)


def hierarchy_loss(source: Any, logits: ArrayLike, labels: ArrayLike) -> Array:
    """The max layer's training loss."""
    return _loss(_from_source(MaxLayer, source).loss, logits, labels, None)


@lru_cache(maxsize=32)
def _made(kind: Callable[..., Any], *arguments: Any) -> Any:
    return kind(*arguments)


def _from_source(kind: Callable[..., Any], source: Any, *arguments: Any) -> Any:
    """A file may change, and a list cannot be a key, so those are read on each trace."""
    return _made(kind, source, *arguments) if isinstance(source, Constraint) else kind(source, *arguments)


def _checked(
    operation: Operation, outputs: ArrayLike, labels: ArrayLike | None, given: Given
) -> tuple[Any, Any, Any]:
    x = jnp.asarray(outputs)
    check_width(x.shape, operation.width, "the outputs")
    x = x.astype(jnp.promote_types(x.dtype, jnp.float32))
    if labels is not None:
        labels = jnp.asarray(labels, x.dtype)
        check_labels_shape(labels.shape, x.shape, len(operation.names.variables))
    return (
        x,
        labels,
        None if given is None else evidence_of(jnp, operation.names, given, x.shape[:-1], dtype=x.dtype),
    )


def _loss(operation: Operation, outputs: ArrayLike, labels: ArrayLike | None, given: Given) -> Array:
    return _value(operation, *_checked(operation, outputs, labels, given))


def _result(operation: Operation, outputs: ArrayLike, given: Given) -> Array:
    inputs = _checked(operation, outputs, None, given)
    return _pair(operation, *(inputs if operation.curvature else jax.lax.stop_gradient(inputs)))[1]


def _evaluate(
    operation: Operation, x: Array, labels: Array | None, evidence: Array | None
) -> tuple[Array, Array]:
    def on_host(*arrays: Array | None) -> tuple[np.ndarray, np.ndarray]:
        return operation(*(None if array is None else np.asarray(array) for array in arrays))

    if not any(isinstance(part, jax.core.Tracer) for part in (x, labels, evidence)):
        return jax.device_put(on_host(x, labels, evidence))  # directly, so that an error keeps its class
    shapes = [
        jax.ShapeDtypeStruct(shape, x.dtype)
        for shape in (x.shape[:-1], (*x.shape[:-1], operation.result_width))
    ]
    return jax.pure_callback(on_host, tuple(shapes), x, labels, evidence, vmap_method="broadcast_all")


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _value(operation: Operation, x: Array, labels: Array | None, evidence: Array | None) -> Array:
    return _evaluate(operation, x, labels, evidence)[0]


@_value.defjvp
def _value_along(
    operation: Operation, inputs: tuple[Any, ...], tangents: tuple[Any, ...]
) -> tuple[Array, Array]:
    value, gradient = _pair(operation, *inputs)
    return value, jnp.sum(gradient * tangents[0], axis=-1)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _pair(
    operation: Operation, x: Array, labels: Array | None, evidence: Array | None
) -> tuple[Array, Array]:
    return _evaluate(operation, x, labels, evidence)


@_pair.defjvp
def _pair_along(operation: Operation, inputs: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
    (x, _, evidence), curvature = inputs, operation.curvature
    if curvature is None:
        raise NotImplementedError("in semc, only the semantic loss has a second derivative")
    value, result = _pair(operation, *inputs)

    x = _frozen(x)

    def bend(_: Any, direction: Array) -> Array:
        return _evaluate(curvature, x, direction, evidence)[1]

    # This is JAX's public way to say that a black box is linear and its own transpose, as a Hessian is.
    along = jax.lax.custom_linear_solve(lambda direction: direction, tangents[0], bend, symmetric=True)
    return (value, result), (jnp.sum(result * tangents[0], axis=-1), along)


@jax.custom_jvp
def _frozen(x: Array) -> Array:
    """A linear solve ignores what its solver closes over, so a third derivative would quietly be zero."""
    return x


@_frozen.defjvp
def _frozen_along(inputs: Any, tangents: Any) -> Any:
    raise NotImplementedError("semc has no third derivatives")
