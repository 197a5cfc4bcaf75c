"""The hierarchy max layer: each class gets the highest score among it and its descendants."""

import math
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from semc.api import theory_from
from semc.engine.engine import Array, check_input
from semc.errors import InputError
from semc.jit import Loop
from semc.learn.operation import Layer, Operation
from semc.logic.formula import Formula, Implies, Not, Or, Variable, conjuncts
from semc.logic.graphs import cycle_cause
from semc.logic.text import show
from semc.logic.theory import Theory
from semc.query.arrays import UNKNOWN, check_states, cross_entropy, fix_logits, refuse, sigmoid


class MaxLayer(Layer):
    """`predict` thresholds at logit 0. `sources` gives, for each class, the column whose score it takes."""

    def __init__(self, source: Any) -> None:
        theory = theory_from(source)
        edges = hierarchy_edges(theory)
        self.loss, self.predict, self.sources = (
            kind(theory, edges) for kind in (_MaxLoss, _Threshold, _Sources)
        )

    def scores(self, x: np.ndarray) -> np.ndarray:
        """Of logits or probabilities alike."""
        return np.take_along_axis(x, self.sources(x)[1].astype(np.int64), axis=-1)


def hierarchy_edges(theory: Theory) -> np.ndarray:
    """(child, parent) columns, each class's edges to its parents after those from its children."""
    if theory.signature.hidden:
        raise _not_a_hierarchy("it has projected variables")
    children: dict[int, list[int]] = {}
    parts = [part for rule in theory.rules for part in conjuncts(rule.formula)]
    for index, clause in enumerate([*theory.clauses, *(_literals(theory, part) for part in parts)]):
        if len(clause) != 2 or clause[0] * clause[1] >= 0:
            at = index - len(theory.clauses)
            text = theory.clause_text(index) if at < 0 else show(parts[at])
            raise _not_a_hierarchy(f"`{text}` does not say that one class implies another")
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
    sources = np.empty(scores.shape, np.int32)
    for row in range(len(scores)):
        score, source = scores[row], sources[row]
        source[:] = np.arange(len(source))
        for edge in range(len(edges)):
            below, own = source[edges[edge, 0]], source[edges[edge, 1]]
            source[edges[edge, 1]] = below if score[below] > score[own] else own
    return sources


class _OnHierarchy(Operation):
    def __init__(self, theory: Theory, edges: np.ndarray) -> None:
        super().__init__(theory)
        self.edges = edges

    def fixed(self, x: np.ndarray, evidence: Array) -> np.ndarray:
        """A class given as false rules out its descendants."""
        if evidence is None:
            return x
        false = (evidence == 0).astype(x.dtype)
        upwards = np.ascontiguousarray(self.edges[::-1, ::-1])
        ruled_out = np.take_along_axis(false, _highest_below(x.size)(false, upwards), axis=1) == 1
        refuse((ruled_out & (evidence == 1)).any(axis=1), "a class is given without its parent", None)
        return fix_logits(x, np.where(ruled_out, 0, evidence))

    def highest(self, x: np.ndarray) -> np.ndarray:
        check_input(x, logits=True)
        return _highest_below(len(x) * len(self.edges))(np.ascontiguousarray(x), self.edges)


class _Sources(_OnHierarchy):
    def rows(self, x: Array, labels: Array, evidence: Array) -> tuple[Array, Array]:
        return np.zeros(len(x), x.dtype), self.highest(x).astype(x.dtype)


class _Threshold(_OnHierarchy):
    def rows(self, x: Array, labels: Array, evidence: Array) -> tuple[Array, Array]:
        z = self.fixed(x, evidence)
        return np.zeros(len(x), x.dtype), (np.take_along_axis(z, self.highest(z), axis=1) > 0).astype(x.dtype)


class _MaxLoss(_OnHierarchy):
    """Cross-entropy in which a true class takes the maximum over its true descendants only."""

    def rows(self, x: Array, labels: Array, evidence: Array) -> tuple[Array, Array]:
        check_states(labels, "labels")
        z, true = self.fixed(x, evidence), labels == 1
        broken = (true[:, self.edges[:, 0]] & (labels == 0)[:, self.edges[:, 1]]).any(axis=1)
        sources = np.where(true, self.highest(np.where(true, z, -math.inf)), self.highest(z))
        scores = np.take_along_axis(z, sources, axis=1)
        value = refuse(broken, "the label has a class without its parent", cross_entropy(scores, labels))
        by_score = np.where(labels == UNKNOWN, 0, sigmoid(scores) - labels)
        cells = (sources + z.shape[1] * np.arange(len(z))[:, None]).ravel()
        return value, np.bincount(cells, by_score.ravel(), z.size).reshape(z.shape).astype(z.dtype)
