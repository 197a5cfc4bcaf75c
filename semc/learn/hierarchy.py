"""The hierarchy max layer: each class gets the highest score among it and its descendants."""

import math
from graphlib import CycleError, TopologicalSorter

import numpy as np

from semc.errors import InputError
from semc.jit import Loop
from semc.learn.operation import Decoder, Head, Loss
from semc.logic.formula import Formula, Implies, Not, Or, Variable, conjuncts
from semc.logic.graphs import cycle_cause
from semc.logic.text import show
from semc.logic.theory import Theory
from semc.query.arrays import check_numbers, check_states, cross_entropy, fix_logits, refuse, sigmoid
from semc.query.batch import Batch, in_blocks
from semc.query.forms import Forms


def max_layer(theory: Theory) -> Head:
    """It predicts by a threshold at logit 0."""
    edges = hierarchy_edges(theory)
    return Head(Forms(theory.signature), _MaxLoss(edges), _Threshold(edges), sources=_Sources(edges))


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


@Loop
def _highest_below(scores: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For each class, the column of the highest score among it and its descendants."""
    sources = np.empty(scores.shape, np.int32)
    for row in range(len(scores)):
        score, source = scores[row].copy(), sources[row]
        source[:] = np.arange(len(source))
        for edge in range(len(edges)):
            child, parent = edges[edge, 0], edges[edge, 1]
            # In arithmetic, since no processor could predict this branch.
            source[parent] += (source[child] - source[parent]) * (score[child] > score[parent])
            score[parent] = max(score[parent], score[child])
    return sources


@Loop
def _under_false(states: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Which classes are false or have a false ancestor."""
    ruled_out = states == 0
    for row in range(len(states)):
        for edge in range(len(edges) - 1, -1, -1):
            ruled_out[row, edges[edge, 0]] |= ruled_out[row, edges[edge, 1]]
    return ruled_out


class _OnHierarchy:
    def __init__(self, edges: np.ndarray) -> None:
        self._edges = edges

    def _ruled_out(self, states: np.ndarray, cause: str) -> np.ndarray:
        """None of them may be true."""
        ruled_out = _under_false(len(states) * len(self._edges))(np.ascontiguousarray(states), self._edges)
        refuse((ruled_out & (states == 1)).any(axis=1), cause)
        return ruled_out

    def _logits(self, batch: Batch) -> np.ndarray:
        if batch.given is None:
            return batch.inputs
        check_states(batch.given, "given values")
        ruled_out = self._ruled_out(batch.given, "a class is given without its parent")
        return fix_logits(batch.inputs, np.where(ruled_out, 0, batch.given))

    def _highest(self, x: np.ndarray) -> np.ndarray:
        check_numbers(x)
        return _highest_below(len(x) * len(self._edges))(np.ascontiguousarray(x), self._edges)


class _Sources(_OnHierarchy, Decoder):
    def decode(self, batch: Batch) -> np.ndarray:
        return self._highest(batch.inputs).astype(batch.inputs.dtype)


class _Threshold(_OnHierarchy, Decoder):
    def decode(self, batch: Batch) -> np.ndarray:
        z = self._logits(batch)
        return (np.take_along_axis(z, self._highest(z), axis=1) > 0).astype(z.dtype)


class _MaxLoss(_OnHierarchy, Loss):
    """Cross-entropy in which a true class takes the maximum over its true descendants only."""

    def with_gradient(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        value, gradient = in_blocks(self._with_gradient, batch)
        return value, gradient

    def _with_gradient(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        labels = batch.labels
        check_states(labels, "labels")
        self._ruled_out(labels, "the label has a class without one of its ancestors")
        z, true = self._logits(batch), labels == 1
        sources = np.where(true, self._highest(np.where(true, z, -math.inf)), self._highest(z))
        cells = (sources + z.shape[1] * np.arange(len(z))[:, None]).ravel()
        scores = z.take(cells).reshape(z.shape)
        by_score = np.where(labels < 0, 0, sigmoid(scores) - labels)
        gradient = np.bincount(cells, by_score.ravel(), z.size).reshape(z.shape)
        return cross_entropy(scores, labels), gradient.astype(z.dtype)
