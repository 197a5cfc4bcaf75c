"""The losses and layers that take a logit for each column."""

from typing import Any, Unpack

from jax import Array

from semc.constraint import Constraint
from semc.jax.calls import Arrays, Others, counts_of, head_for, lifted, marginals_of, states_of
from semc.jax.derivatives import loss_of
from semc.learn.fuzzy import Logic
from semc.query.forms import Context
from semc.query.states import Given


def semantic_loss(alpha: Constraint, logits: Arrays, given: Given = None, **others: Unpack[Others]) -> Array:
    """-log of the probability that the outputs obey the constraint."""
    return loss_of(head_for("semantic", alpha), logits, None, Context(given, **others))


def entropy(alpha: Constraint, logits: Arrays, given: Given = None, **others: Unpack[Others]) -> Array:
    """The entropy of the outputs, given that they obey the constraint."""
    return loss_of(head_for("entropy", alpha), logits, None, Context(given, **others))


def fuzzy_loss(
    source: Any, logits: Arrays, logic: Logic = "product", given: Given = None, **others: Unpack[Others]
) -> Array:
    """The sum over conjuncts of one minus their truth. `source` is a constraint, a formula or a file."""
    return loss_of(head_for("fuzzy", source, logic), logits, None, Context(given, **others))


def conditioned_loss(
    alpha: Constraint, logits: Arrays, labels: Arrays, given: Given = None, **others: Unpack[Others]
) -> Array:
    """The labels' negative log-likelihood under the conditioned distribution. A label of -1 is unobserved."""
    return loss_of(head_for("conditioned", alpha), logits, labels, Context(given, **others))


def marginals(alpha: Constraint, logits: Arrays, given: Given = None, **others: Unpack[Others]) -> Any:
    """Under the conditioned distribution. Differentiable."""
    return marginals_of(head_for("conditioned", alpha), logits, Context(given, **others))


def expected_counts(
    alpha: Constraint, logits: Arrays, given: Given = None, **others: Unpack[Others]
) -> dict[str, Array]:
    """For each score's weight, the mean number of its formulas that hold. Differentiable."""
    return counts_of(head_for("conditioned", alpha), logits, Context(given, **others))


def mode(alpha: Constraint, logits: Arrays, given: Given = None, **others: Unpack[Others]) -> Any:
    """The most probable model."""
    return states_of(head_for("conditioned", alpha), logits, Context(given, **others))


def hierarchy_max(source: Any, scores: Arrays) -> Any:
    """For each class, the highest logit or probability among it and its descendants."""
    return lifted(head_for("max", source), scores)


def hierarchy_loss(source: Any, logits: Arrays, labels: Arrays) -> Array:
    """The max layer's training loss."""
    return loss_of(head_for("max", source), logits, labels, Context())
