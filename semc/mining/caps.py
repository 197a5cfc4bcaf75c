"""The one shape that every rule has while it is sought: at most so many of some literals hold.

`a -> b` is at most one of `a` and `not b`. "Some of these" is at most all but one of their negations.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from semc.logic.formula import And, Formula, Iff, Implies, Linear, Not, Or, Variable, conjuncts
from semc.logic.theory import Theory

Literal = int  # twice a column, and one more if it is false


def true(column: int) -> Literal:
    return 2 * int(column)


def false(column: int) -> Literal:
    return 2 * int(column) + 1


def signed(columns: np.ndarray, sign: bool) -> np.ndarray:
    """`true` or `false` of each."""
    return 2 * columns + (not sign)


def negated(literal: Literal) -> Literal:
    return literal ^ 1


def column_of(literal: Literal) -> int:
    return literal >> 1


def is_true(literal: Literal) -> bool:
    return not literal & 1


class Cap(NamedTuple):
    literals: tuple[Literal, ...]  # sorted
    most: int

    @classmethod
    def of(cls, literals: Iterable[Literal], most: int) -> "Cap":
        return cls(tuple(sorted(literals)), most)

    @classmethod
    def never_all(cls, literals: Iterable[Literal]) -> "Cap":
        listed = tuple(sorted(literals))
        return cls(listed, len(listed) - 1)

    @property
    def columns(self) -> list[int]:
        return [column_of(literal) for literal in self.literals]

    @property
    def trues(self) -> list[int]:
        return [column_of(literal) for literal in self.literals if is_true(literal)]

    @property
    def falses(self) -> list[int]:
        return [column_of(literal) for literal in self.literals if not is_true(literal)]

    @property
    def is_clause(self) -> bool:
        return self.most == len(self.literals) - 1

    @property
    def is_implication(self) -> bool:
        return self.most == 1 and len(self.trues) == len(self.falses) == 1

    @property
    def is_exclusion(self) -> bool:
        return self.most == 1 and not self.falses


class Found(NamedTuple):
    cap: Cap
    evidence: float  # -log of the chance that independent labels would obey it so well
    cost: float | None = None  # for a soft rule: a first estimate

    @property
    def is_hard(self) -> bool:
        return self.cost is None


def caps_in(theory: Theory) -> Iterator[Cap]:
    """The parts of a theory that have this shape, and speak of its outputs alone."""
    caps = [
        Cap.never_all({false(x - 1) if x > 0 else true(-x - 1) for x in clause}) for clause in theory.clauses
    ]
    for rule in theory.rules:
        for part in conjuncts(rule.formula):
            caps += _as_caps(part, theory.columns)
    outputs = len(theory.signature.outputs)
    for cap in caps:
        if 0 < cap.most < len(cap.literals) == len(set(cap.columns)) and max(cap.columns) < outputs:
            yield cap


def has_only_caps(theory: Theory) -> bool:
    """Whether `caps_in` tells all that the theory says."""
    signature = theory.signature
    if signature.derived or signature.hidden or signature.scores:
        return False
    parts = (part for rule in theory.rules for part in conjuncts(rule.formula))
    return all(_as_caps(part, theory.columns) for part in parts)


def _as_caps(formula: Formula, columns: dict[str, int]) -> list[Cap]:
    match formula:
        case Implies():
            premise, conclusion = formula.args
            given = _literals(conjuncts(premise), columns)
            options = _literals(conclusion.args if isinstance(conclusion, Or) else [conclusion], columns)
            return [Cap.never_all([*given, *map(negated, options)])] if given and options else []
        case Not() if isinstance(formula.args[0], And):
            return [Cap.never_all(_literals(formula.args[0].args, columns))]
    literals = _literals(formula.args, columns)
    match formula:
        case Or():
            return [Cap.never_all(map(negated, literals))]
        case Iff() if literals:
            left, right = literals
            return [Cap.never_all([left, negated(right)]), Cap.never_all([negated(left), right])]
        case Linear((weights, low, high)) if set(weights) == {1}:
            return [Cap.of(literals, high), Cap.of(map(negated, literals), len(literals) - low)]
    return []


def _literals(formulas: Iterable[Formula], columns: dict[str, int]) -> list[Literal]:
    """None of them, unless each is a variable or its negation."""
    literals = []
    for formula in formulas:
        variable, sign = (formula.args[0], false) if isinstance(formula, Not) else (formula, true)
        if not isinstance(variable, Variable):
            return []
        literals.append(sign(columns[variable.name]))
    return literals
