"""The hierarchy max layer: each class gets the highest score among it and its descendants."""

from graphlib import CycleError, TopologicalSorter

import numpy as np

from semc.engine.engine import Array
from semc.errors import InputError
from semc.learn.lifting import Lifting
from semc.learn.operation import Decoder, Head, Loss
from semc.logic.formula import Formula, Implies, Not, Or, Variable, conjuncts
from semc.logic.graphs import cycle_cause
from semc.logic.text import show
from semc.logic.theory import Theory
from semc.query.arrays import (
    check_numbers,
    check_states,
    cross_entropy,
    fix_logits,
    namespace,
    refuse,
    sigmoid,
    unless_nan,
)
from semc.query.batch import Batch
from semc.query.forms import Forms


def max_layer(theory: Theory) -> Head:
    """It predicts by a threshold at logit 0."""
    edges, classes = hierarchy_edges(theory), len(theory.signature.outputs)
    ways = Lifting(edges, classes), Lifting(edges[::-1, ::-1], classes)
    return Head(Forms(theory.signature), _MaxLoss(*ways), _Threshold(*ways), sources=_Sources(*ways))


def hierarchy_edges(theory: Theory) -> np.ndarray:
    """(child, parent) columns, each class's edges to its parents after those from its children."""
    if theory.signature.hidden:
        raise _not_a_hierarchy("it has projected variables")
    signature = theory.signature
    if signature.groups or signature.derived or signature.sequences or signature.scores:
        raise _not_a_hierarchy("it has a softmax, a derived variable, a sequence, a score or a soft rule")
    children: dict[int, list[int]] = {}
    parts = [part for rule in theory.rules for part in conjuncts(rule.formula)]
    for index, clause in enumerate([*theory.clauses, *(_literals(theory, part) for part in parts)]):
        if len(clause) != 2 or clause[0] * clause[1] >= 0:
            at = index - len(theory.clauses)
            text = theory.clause_text(index) if at < 0 else show(parts[at])
            raise _not_a_hierarchy(f"`{text}` does not say that one class implies another")
        if sum(clause):  # `a -> a` only gives a column to a class that has no link
            children.setdefault(max(clause) - 1, []).append(-min(clause) - 1)
    try:
        order = list(TopologicalSorter(children).static_order())
    except CycleError as error:
        raise _not_a_hierarchy(
            cycle_cause([theory.signature.outputs[column] for column in error.args[1]])
        ) from None
    return np.array(
        [(child, parent) for parent in order for child in children.get(parent, ())], np.int32
    ).reshape(-1, 2)


def _not_a_hierarchy(cause: str) -> InputError:
    return InputError(f"the max layer needs a hierarchy, and this constraint is not one: {cause}")


def _literals(theory: Theory, formula: Formula) -> list[int]:
    """Of an implication or a disjunction, signed; 0 for an argument that is no literal."""

    def literal(arg: Formula) -> int:
        variable, sign = (arg.args[0], -1) if isinstance(arg, Not) else (arg, 1)
        return sign * (theory.columns[variable.name] + 1) if isinstance(variable, Variable) else 0

    if isinstance(formula, Implies):
        return [-literal(formula.args[0]), literal(formula.args[1])]
    return [literal(arg) for arg in formula.args] if isinstance(formula, Or) else []


class _OnHierarchy:
    on_device = True

    def __init__(self, upwards: Lifting, downwards: Lifting) -> None:
        self._upwards, self._downwards = upwards, downwards

    def _ruled_out(self, states: Array, cause: str, logits: Array) -> tuple[Array, Array]:
        """The classes that are false or have a false ancestor, none of which may be true; and the logits."""
        ruled_out = self._downwards.any_below(states == 0)
        return ruled_out, refuse(namespace(states).any(ruled_out & (states == 1), axis=1), cause, logits)

    def _logits(self, batch: Batch) -> Array:
        z, given = batch.inputs, batch.given
        if given is not None:
            checked = check_states(given, "given values", given)
            ruled_out, checked = self._ruled_out(given, "a class is given without its parent", checked)
            z = unless_nan(checked, fix_logits(z, namespace(z).where(ruled_out, 0, given)))
        check_numbers(z)
        return z


class _Sources(_OnHierarchy, Decoder):
    def decode(self, batch: Batch) -> Array:
        """They serve as indices. So on a device, each class of a bad row takes the score that is NaN."""
        xp, scores = namespace(batch.inputs), self._logits(batch)
        sources = xp.astype(self._upwards.sources(scores), scores.dtype, copy=False)
        if isinstance(scores, np.ndarray):
            return sources
        is_nan = xp.isnan(scores)
        first_nan = xp.astype(xp.argmax(xp.astype(is_nan, scores.dtype), axis=1, keepdims=True), scores.dtype)
        return xp.where(xp.any(is_nan, axis=1, keepdims=True), first_nan, sources)


class _Threshold(_OnHierarchy, Decoder):
    def decode(self, batch: Batch) -> Array:
        z = self._logits(batch)
        return unless_nan(z, namespace(z).astype(self._upwards.any_below(z > 0), z.dtype))


class _MaxLoss(_OnHierarchy, Loss):
    """Cross-entropy in which a true class takes the maximum over its true descendants only."""

    def with_gradient(self, batch: Batch) -> tuple[Array, Array]:
        xp, labels = namespace(batch.inputs), batch.labels
        if isinstance(batch.inputs, np.ndarray):
            z = batch.inputs if batch.given is None else self._logits(batch)
            value, gradient, is_valid = self._upwards.on_host.loss(z, labels)
            if not is_valid:
                self._checked(batch)  # which raises
            return value, gradient
        z = self._checked(batch)
        scores, pull_back = self._upwards.lifted(z, within=labels == 1)
        gradient = pull_back(xp.where(labels < 0, 0, sigmoid(scores) - labels))
        return unless_nan(z, cross_entropy(scores, labels)), unless_nan(z, gradient)

    def _checked(self, batch: Batch) -> Array:
        z = check_states(batch.labels, "labels", self._logits(batch))
        return self._ruled_out(batch.labels, "the label has a class without one of its ancestors", z)[1]
