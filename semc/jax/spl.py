"""The Semantic Probabilistic Layer."""

from typing import Any, Unpack

from jax import Array
from jax.typing import ArrayLike

from semc.constraint import Constraint
from semc.jax.calls import Arrays, Others, head_for, marginals_of, states_of
from semc.jax.derivatives import loss_of
from semc.learn.heads import SplForm
from semc.query.forms import Context
from semc.query.states import Given


def spl_width(alpha: Constraint, form: SplForm = "mixture", components: int = 4) -> int:
    """How many outputs the network gives the Semantic Probabilistic Layer."""
    return head_for("spl", alpha, form, components).width or 0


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
    return loss_of(head_for("spl", alpha, form, components), outputs, labels, Context(given, **others))


def spl_predict(
    alpha: Constraint,
    outputs: ArrayLike,
    form: SplForm = "mixture",
    components: int = 4,
    given: Given = None,
    **others: Unpack[Others],
) -> Any:
    """A model: the most probable for "edges", and the likeliest of the components' best for "mixture"."""
    return states_of(head_for("spl", alpha, form, components), outputs, Context(given, **others))


def spl_marginals(
    alpha: Constraint,
    outputs: ArrayLike,
    form: SplForm = "mixture",
    components: int = 4,
    given: Given = None,
    **others: Unpack[Others],
) -> Any:
    """Each value's probability. Differentiating it is an error."""
    return marginals_of(head_for("spl", alpha, form, components), outputs, Context(given, **others))
