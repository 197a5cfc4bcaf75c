"""Fuzzy penalties on the formula as it is spelt: the sum over its conjuncts of one minus their truth.

Negation is 1 - x, and disjunction is the dual of the t-norm. So the formula becomes a list of
two-input conjunctions, over inputs that may be negated: reference `2n + 1` is the negation of `2n`.
"""

from functools import reduce
from typing import Literal, get_args

import numpy as np

from semc.circuit.circuit import FALSE, TRUE, literal_node
from semc.compiler.diagrams import diagram_of
from semc.compiler.orders import best_linear_order
from semc.compiler.problem import problem_of
from semc.compiler.structure import Structure
from semc.errors import InputError
from semc.jit import Loop
from semc.learn.operation import Head, Loss
from semc.logic.formula import (
    And,
    Formula,
    Iff,
    Implies,
    Linear,
    Not,
    Or,
    SimplePath,
    Variable,
    Xor,
    conjuncts,
    fold,
)
from semc.logic.signature import Signature
from semc.logic.theory import Rule, Theory
from semc.query.arrays import check_numbers, fix_logits, log_softmax, sigmoid
from semc.query.batch import Batch, in_blocks
from semc.query.forms import Forms

Logic = Literal["product", "godel", "lukasiewicz"]
LOGICS: tuple[str, ...] = get_args(Logic)
_PRODUCT, _GODEL = 0, 1
_TILE = 32


def fuzzy_penalty(theory: Theory, logic: Logic = "product") -> Head:
    return Head(Forms(theory.signature), FuzzyPenalty(theory, logic))


class FuzzyPenalty(Loss):
    def __init__(self, theory: Theory, logic: Logic = "product") -> None:
        signature = theory.signature
        if logic not in LOGICS:
            raise InputError(f"unknown logic {logic!r}: choose from {', '.join(LOGICS)}")
        if signature.hidden or signature.derived or signature.sequences or signature.scores:
            raise InputError(
                "a fuzzy penalty needs a value for every variable, and this constraint projects some away"
            )
        self._groups = [np.array(group) for group in signature.groups]
        self._logic, spelling = LOGICS.index(logic), _Spelling(theory)
        parts = [part for rule in theory.rules for part in conjuncts(rule.formula)]
        roots = [spelling.any(list(map(literal_node, clause))) for clause in theory.clauses]
        self._roots = np.array(roots + fold(parts, spelling.reference), np.int32)
        self._gates = np.array(spelling.gates, np.int32).reshape(-1, 2)

    def by_probs(self, probs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The penalty of each row, and its gradient with respect to the probabilities."""
        check_numbers(probs, are_probs=True)
        steps = 3 * len(probs) * (len(self._gates) + probs.shape[1])
        return _penalty(steps)(np.ascontiguousarray(probs), self._gates, self._roots, self._logic)

    def with_gradient(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        value, gradient = in_blocks(self._with_gradient, batch)
        return value, gradient

    def _with_gradient(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        z = fix_logits(batch.inputs, batch.given)
        probs = sigmoid(z)
        for group in self._groups:
            probs[:, group] = np.exp(log_softmax(z[:, group])[0])
        value, by_probs = self.by_probs(probs)
        gradient = by_probs * probs * (1 - probs)
        for group in self._groups:
            shares, by_shares = probs[:, group], by_probs[:, group]
            gradient[:, group] = shares * (by_shares - (shares * by_shares).sum(-1, keepdims=True))
        return value, gradient


class _Spelling:
    """Counts, sums and paths are spelt as their decision diagrams: (x and then) or (not x and otherwise)."""

    def __init__(self, theory: Theory) -> None:
        self._theory = theory
        self.gates: list[tuple[int, int]] = []

    def both(self, a: int, b: int) -> int:
        if min(a, b) <= TRUE:
            return max(a, b) if min(a, b) == TRUE else FALSE
        self.gates.append((a, b))
        return 2 * (len(self._theory.signature.outputs) + len(self.gates))

    def any(self, references: list[int]) -> int:
        return reduce(self.both, [reference ^ 1 for reference in references], TRUE) ^ 1

    def choose(self, test: int, if_false: int, if_true: int) -> int:
        return self.any([self.both(test, if_true), self.both(test ^ 1, if_false)])

    def reference(self, formula: Formula, args: list[int]) -> int:
        match formula:
            case Variable():
                return 2 + 2 * self._theory.columns[formula.name]
            case Not():
                return args[0] ^ 1
            case And():
                return reduce(self.both, args, TRUE)
            case Or():
                return self.any(args)
            case Implies():
                return self.any([args[0] ^ 1, args[1]])
            case Iff():
                return self.both(self.any([args[0] ^ 1, args[1]]), self.any([args[0], args[1] ^ 1]))
            case Xor():
                return reduce(lambda odd, arg: self.choose(arg, odd, odd ^ 1), args, FALSE)
        assert isinstance(formula, Linear | SimplePath)
        diagram, nodes = diagram_of(formula, self._order(formula)), [FALSE, TRUE]
        for (argument,), (if_false, if_true) in diagram.decisions:
            nodes.append(self.choose(args[argument], nodes[if_false], nodes[if_true]))
        return nodes[diagram.root]

    def _order(self, formula: Formula) -> list[int]:
        """As written, except that a path's diagram stays small only in a sweep across its graph."""
        if not isinstance(formula, SimplePath):
            return list(range(len(formula.args)))
        names = tuple(map(str, range(len(formula.args))))
        args = [Variable(name) for name in names]
        alone = Theory(Signature(names), rules=(Rule("", formula.with_args(args)),))
        return best_linear_order(Structure(problem_of(alone))).columns


@Loop
def _penalty(
    probs: np.ndarray, gates: np.ndarray, roots: np.ndarray, logic: int
) -> tuple[np.ndarray, np.ndarray]:
    rows, variables = probs.shape
    first = 1 + variables
    penalty, gradient = np.zeros(rows, probs.dtype), np.empty_like(probs)
    truth = np.zeros((first + len(gates), min(rows, _TILE)))
    slope = np.empty_like(truth)
    for start in range(0, rows, _TILE):
        lanes = min(_TILE, rows - start)
        for lane in range(lanes):
            for column in range(variables):
                truth[1 + column, lane] = probs[start + lane, column]
        for gate in range(len(gates)):
            a, b = gates[gate, 0], gates[gate, 1]
            for lane in range(lanes):
                x, y = abs((a & 1) - truth[a >> 1, lane]), abs((b & 1) - truth[b >> 1, lane])
                truth[first + gate, lane] = (
                    x * y if logic == _PRODUCT else min(x, y) if logic == _GODEL else max(x + y - 1, 0.0)
                )
        slope[:] = 0
        for lane in range(lanes):
            total = 0.0
            for root in roots:
                total += 1 - abs((root & 1) - truth[root >> 1, lane])
                slope[root >> 1, lane] += 2 * (root & 1) - 1
            penalty[start + lane] = total
        for gate in range(len(gates) - 1, -1, -1):
            a, b = gates[gate, 0], gates[gate, 1]
            for lane in range(lanes):
                x, y = abs((a & 1) - truth[a >> 1, lane]), abs((b & 1) - truth[b >> 1, lane])
                by_x = y if logic == _PRODUCT else 1.0 * (x <= y) if logic == _GODEL else 1.0 * (x + y > 1)
                by_y = x if logic == _PRODUCT else 1 - by_x if logic == _GODEL else by_x
                slope[a >> 1, lane] += (1 - 2 * (a & 1)) * by_x * slope[first + gate, lane]
                slope[b >> 1, lane] += (1 - 2 * (b & 1)) * by_y * slope[first + gate, lane]
        for lane in range(lanes):
            for column in range(variables):
                gradient[start + lane, column] = slope[1 + column, lane]
    return penalty, gradient
