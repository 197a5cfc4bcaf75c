"""Losses and layers for JAX, under `jit`, `grad` and `vmap`. Each loss is per row.

Logits are flat, in a declaration's own shape, or by name. All but the max layer's functions also take
`scores=`, which they are differentiable by, and `lengths=` or `mask=`.

>>> import jax.numpy as jnp, semc, semc.jax
>>> alpha = semc.compile(semc.exactly_one(semc.array("digit", 3)))
>>> round(float(semc.jax.semantic_loss(alpha, jnp.zeros(3))), 4)
0.9808
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, TypedDict, Unpack

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from semc.api import constraint_from, theory_from
from semc.constraint import Constraint
from semc.jax.derivatives import JAX, loss_of, result_of
from semc.learn.fuzzy import Logic
from semc.learn.heads import ON_THEORIES, SplForm, make_head
from semc.learn.operation import Head
from semc.learn.steps import MARGINALS, PREDICT, SOURCES
from semc.query.forms import Context
from semc.query.states import Given

Arrays = ArrayLike | Mapping[str, ArrayLike]


class Others(TypedDict, total=False):
    scores: Mapping[str, ArrayLike] | None  # `alpha.scores` has the source's, to start from
    lengths: Arrays | None
    mask: Arrays | None


def semantic_loss(alpha: Constraint, logits: Arrays, given: Given = None, **others: Unpack[Others]) -> Array:
    """-log of the probability that the outputs obey the constraint."""
    return loss_of(_head("semantic", alpha), logits, None, Context(given, **others))


def entropy(alpha: Constraint, logits: Arrays, given: Given = None, **others: Unpack[Others]) -> Array:
    """The entropy of the outputs, given that they obey the constraint."""
    return loss_of(_head("entropy", alpha), logits, None, Context(given, **others))


def fuzzy_loss(
    source: Any, logits: Arrays, logic: Logic = "product", given: Given = None, **others: Unpack[Others]
) -> Array:
    """The sum over conjuncts of one minus their truth. `source` is a constraint, a formula or a file."""
    return loss_of(_head("fuzzy", source, logic), logits, None, Context(given, **others))


def conditioned_loss(
    alpha: Constraint, logits: Arrays, labels: Arrays, given: Given = None, **others: Unpack[Others]
) -> Array:
    """The labels' negative log-likelihood under the conditioned distribution. A label of -1 is unobserved."""
    return loss_of(_head("conditioned", alpha), logits, labels, Context(given, **others))


def marginals(alpha: Constraint, logits: Arrays, given: Given = None, **others: Unpack[Others]) -> Any:
    """Under the conditioned distribution. Differentiable."""
    return _marginals(_head("conditioned", alpha), logits, Context(given, **others))


def expected_counts(
    alpha: Constraint, logits: Arrays, given: Given = None, **others: Unpack[Others]
) -> dict[str, Array]:
    """For each score's weight, the mean number of its formulas that hold. Differentiable."""
    flows, form = result_of(_head("conditioned", alpha), MARGINALS, logits, Context(given, **others))
    return alpha.forms.by_score(form, flows)


def mode(alpha: Constraint, logits: Arrays, given: Given = None, **others: Unpack[Others]) -> Any:
    """The most probable model."""
    return _states(_head("conditioned", alpha), logits, Context(given, **others))


def spl_width(alpha: Constraint, form: SplForm = "mixture", components: int = 4) -> int:
    """How many outputs the network gives the Semantic Probabilistic Layer."""
    return _head("spl", alpha, form, components).width or 0


def spl_loss(
    alpha: Constraint,
    outputs: ArrayLike,
    labels: Arrays,
    form: SplForm = "mixture",
    components: int = 4,
    given: Given = None,
    **others: Unpack[Others],
) -> Array:
    """The labels' negative log-likelihood under the Semantic Probabilistic Layer."""
    return loss_of(_head("spl", alpha, form, components), outputs, labels, Context(given, **others))


def spl_predict(
    alpha: Constraint,
    outputs: ArrayLike,
    form: SplForm = "mixture",
    components: int = 4,
    given: Given = None,
    **others: Unpack[Others],
) -> Any:
    """A model: the most probable for "edges", and the likeliest of the components' best for "mixture"."""
    return _states(_head("spl", alpha, form, components), outputs, Context(given, **others))


def spl_marginals(
    alpha: Constraint,
    outputs: ArrayLike,
    form: SplForm = "mixture",
    components: int = 4,
    given: Given = None,
    **others: Unpack[Others],
) -> Any:
    """Each value's probability. Differentiating it is an error."""
    return _marginals(_head("spl", alpha, form, components), outputs, Context(given, **others))


def hierarchy_max(source: Any, scores: Arrays) -> Any:
    """For each class, the highest logit or probability among it and its descendants."""
    head = _head("max", source)
    batch, form = head.forms.read(JAX, scores, "outputs", Context())
    sources = result_of(head, SOURCES, batch.inputs, Context())[0]
    lifted = jnp.take_along_axis(batch.inputs, sources.astype(jnp.int32), axis=-1)
    return head.forms.marginals(form, lifted if form.by_name else lifted.astype(jnp.asarray(scores).dtype))


def hierarchy_loss(source: Any, logits: Arrays, labels: Arrays) -> Array:
    """The max layer's training loss."""
    return loss_of(_head("max", source), logits, labels, Context())


def _marginals(head: Head, outputs: Arrays, context: Context) -> Any:
    flows, form = result_of(head, MARGINALS, outputs, context)
    return head.forms.marginals(form, flows[:, MARGINALS.first_state(head) :])


def _states(head: Head, outputs: Arrays, context: Context) -> Any:
    states, form = result_of(head, PREDICT, outputs, context)
    return head.forms.states(JAX, form, states)


def _head(kind: str, source: Any, *options: Any) -> Head:
    """A file may change, and a list cannot be a key, so those are read on each trace."""
    return (_remembered if isinstance(source, Constraint) else _made)(kind, source, *options)


def _made(kind: str, source: Any, *options: Any) -> Head:
    return make_head(kind, theory_from(source) if kind in ON_THEORIES else constraint_from(source), *options)


_remembered = lru_cache(maxsize=32)(_made)
