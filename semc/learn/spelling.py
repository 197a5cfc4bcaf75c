"""A theory as it is spelt, in two-input conjunctions, for fuzzy logic.

Negation is 1 - x, and disjunction is the dual of conjunction. So a gate's inputs are references that may be
negated: `2n + 1` is the negation of `2n`. Node 0 is false, then come the columns of a state, then the gates.
"""

from functools import reduce
from itertools import pairwise
from typing import NamedTuple, TypeGuard

import numpy as np

from semc.circuit.circuit import FALSE, TRUE, Ints
from semc.compiler.diagrams import diagram_of
from semc.compiler.orders import best_linear_order
from semc.compiler.problem import problem_of
from semc.compiler.structure import Structure
from semc.logic.expand import expanded
from semc.logic.formula import (
    And,
    Formula,
    Iff,
    Implies,
    Linear,
    Not,
    Or,
    Variable,
    Xor,
    conjuncts,
    fold,
)
from semc.logic.graph_rules import GraphRule, SimplePath
from semc.logic.signature import Signature
from semc.logic.structured import Structured
from semc.logic.theory import Last, Rule, Tally, Theory, Transitions

HARD = -1


class Spelling(NamedTuple):
    gates: Ints  # (gates, 2)
    terms: Ints  # (terms, 2): a formula, and the weight that counts it, or HARD for a conjunct's negation


def spelling_of(theory: Theory, kept: np.ndarray) -> Spelling:
    """Over these of the signature's columns. The other positions of sequences are past the end."""
    speller = _Speller(theory, kept)
    parts = [part for rule in theory.rules for part in _conjuncts(rule.formula)]
    holding = [*map(speller.clause, theory.clauses), *fold(parts, speller.reference)]
    terms = [(reference ^ 1, HARD) for reference in holding]
    for name, rule in theory.scores.items():
        start = theory.signature.scores[name].start
        terms += [(reference, start + weight) for reference, weight in speller.counted(rule.counts)]
    terms = [term for term in terms if term[0] != FALSE]
    return Spelling(*(np.array(rows, np.int32).reshape(-1, 2) for rows in (speller.gates, terms)))


def _conjuncts(formula: Formula) -> list[Formula]:
    """A graph rule's conditions count one by one, as they would if they had been written out."""
    parts = conjuncts(formula)
    return [each for part in parts for each in (conjuncts(expanded(part)) if _is_expanded(part) else [part])]


def _is_expanded(formula: Formula) -> TypeGuard[GraphRule]:
    return isinstance(formula, GraphRule) and not isinstance(formula, SimplePath)


class _StandIn(Variable):
    """An argument that is spelt already."""

    __slots__ = ("reference",)

    def __init__(self, reference: int) -> None:
        super().__init__("")
        self.reference = reference


class _Speller:
    """Counts, sums and `path` are spelt as decision diagrams: (x and then) or (not x and otherwise)."""

    def __init__(self, theory: Theory, kept: np.ndarray) -> None:
        self._theory, self._columns = theory, len(kept)
        references = np.full(theory.signature.compiled, TRUE)
        references[: theory.signature.visible] = FALSE
        references[kept] = 2 + 2 * np.arange(len(kept))
        self._references: list[int] = references.tolist()
        self.gates: list[tuple[int, int]] = []

    def clause(self, literals: list[int]) -> int:
        return self.any([self._references[abs(literal) - 1] ^ (literal < 0) for literal in literals])

    def counted(self, counts: Tally | Transitions | Last) -> list[tuple[int, int]]:
        """Each formula of a score, beside its weight's number."""
        if isinstance(counts, Tally):
            weights = [weight for weight, formulas in enumerate(counts.formulas) for _ in formulas]
            formulas = [formula for formulas in counts.formulas for formula in formulas]
            return list(zip(fold(formulas, self.reference), weights, strict=True))
        found = self._theory.signature.declarations[counts.declaration]
        rows = np.reshape(self._references[found.start : found.stop], found.column_shape).tolist()
        if isinstance(counts, Transitions):
            return [
                (self.both(before, after), i * len(row) + j)
                for row, next_row in pairwise(rows)
                for i, before in enumerate(row)
                for j, after in enumerate(next_row)
            ]
        assert found.first_end is not None
        next_ends = [*self._references[found.first_end + 1 : found.first_end + len(rows)], TRUE]
        return [
            (self.both(value, end), i)
            for row, end in zip(rows, next_ends, strict=True)
            for i, value in enumerate(row)
        ]

    def both(self, a: int, b: int) -> int:
        if min(a, b) <= TRUE:
            return max(a, b) if min(a, b) == TRUE else FALSE
        self.gates.append((a, b))
        return 2 * (self._columns + len(self.gates))

    def any(self, references: list[int]) -> int:
        return reduce(self.both, [reference ^ 1 for reference in references], TRUE) ^ 1

    def choose(self, test: int, if_false: int, if_true: int) -> int:
        return self.any([self.both(test, if_true), self.both(test ^ 1, if_false)])

    def reference(self, formula: Formula, args: list[int]) -> int:
        match formula:
            case _StandIn():
                return formula.reference
            case Variable():
                return self._references[self._theory.columns[formula.name]]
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
            case Structured() | GraphRule() if not isinstance(formula, SimplePath):
                stand_ins = [_StandIn(arg) for arg in args]
                return fold([expanded(formula.with_args(stand_ins))], self.reference)[0]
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
