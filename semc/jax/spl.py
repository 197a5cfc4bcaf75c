"""The Semantic Probabilistic Layer. Its form "sets" takes `sets=known_sets(alpha, training_labels)`."""

from typing import Any, Unpack

from jax import Array
from jax.typing import ArrayLike

from semc.constraint import Constraint
from semc.errors import InputError
from semc.jax.calls import Arrays, Others, head_for, marginals_of, states_of
from semc.jax.derivatives import loss_of
from semc.learn.heads import SplForm
from semc.learn.known_sets import KnownSets, as_known_sets
from semc.learn.operation import Head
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
    *,
    sets: KnownSets | Arrays | None = None,
    **others: Unpack[Others],
) -> Array:
    """The labels' negative log-likelihood under the Semantic Probabilistic Layer."""
    return loss_of(_head(alpha, form, components, sets), outputs, labels, Context(given, **others))


def spl_predict(
    alpha: Constraint,
    outputs: ArrayLike,
    form: SplForm = "mixture",
    components: int = 4,
    given: Given = None,
    *,
    sets: KnownSets | Arrays | None = None,
    **others: Unpack[Others],
) -> Any:
    """A model: the most probable, but for "mixture", where it is the likeliest of the components' best."""
    return states_of(_head(alpha, form, components, sets), outputs, Context(given, **others))


def spl_marginals(
    alpha: Constraint,
    outputs: ArrayLike,
    form: SplForm = "mixture",
    components: int = 4,
    given: Given = None,
    *,
    sets: KnownSets | Arrays | None = None,
    **others: Unpack[Others],
) -> Any:
    """Each value's probability. Differentiating it is an error."""
    return marginals_of(_head(alpha, form, components, sets), outputs, Context(given, **others))


def _head(alpha: Constraint, form: SplForm, components: int, sets: KnownSets | Arrays | None) -> Head:
    if isinstance(sets, KnownSets) and isinstance(sets.width, Array):  # JAX took it for a tree of numbers
        raise InputError("sets= has been turned into arrays: close over it, or make it a static argument")
    return head_for("spl", alpha, form, components, as_known_sets(alpha, sets))
