"""Scores and soft rules, as users state them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import batched, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from semc import limits
from semc.errors import InputError
from semc.logic.arguments import as_formula, as_given
from semc.logic.choices import Choice
from semc.logic.declarations import Array
from semc.logic.form_bounds import spelt_out
from semc.logic.formula import Formula, Or
from semc.logic.normalise import form_of
from semc.logic.sequences import positions_of
from semc.logic.signature import MOST_AXES
from semc.logic.terms import Term, kind_of
from semc.logic.text import WIDEST_TEXT, show
from semc.logic.theory import Last, Tally, Transitions


@dataclass(frozen=True, eq=False)
class Scoring:
    """A score or a soft rule that is yet to be given a name and a place among the weights."""

    counts: Tally | Transitions | Last
    shape: tuple[int, ...]
    text: str
    mentions: tuple[Formula, ...]  # enough to find every variable that it depends on
    weights: tuple[float, ...] | None = None  # None for zeros
    is_cost: bool = False
    is_fixed: bool = False
    line: int = 0
    kind = "a score"  # in the words of a message

    def __repr__(self) -> str:
        return f"{self.text} (cost {-self.weights[0]:g})" if self.is_cost and self.weights else self.text


def soft(rule: Formula, cost: float, *, fixed: bool = False) -> Scoring:
    """A rule that may be broken, which multiplies a state's probability by exp(-cost).

    Training learns the cost, unless it is `fixed`.
    """
    return soft_rule(as_formula(rule), cost, bool(fixed), show(rule, WIDEST_TEXT))


def soft_rule(rule: Formula, cost: float, is_fixed: bool, text: str, line: int = 0) -> Scoring:
    broken = ~rule
    [weight] = _weights(cost, (), "a cost")
    return Scoring(Tally(((broken,),)), (), text, (broken,), (0.0 - weight,), True, is_fixed, line)


def score(counted: Any, weight: ArrayLike | None = None, *, fixed: bool = False) -> Scoring:
    """A formula, a sum of formulas, an array of either, or `transitions` and its kin, with weights.

    One weight serves for a whole array. Training learns the weights, unless they are `fixed`.
    """
    scoring = counted if isinstance(counted, Scoring) else _array_score(counted)
    if scoring.is_cost:
        raise InputError("a soft rule goes among the constraints, and not among the scores")
    weights = scoring.weights if weight is None else _weights(weight, scoring.shape, "a weight")
    return replace(scoring, weights=weights, is_fixed=scoring.is_fixed or bool(fixed))


def transitions(row: Any) -> Scoring:
    """A weight for each pair of values, [from, to], which counts how often they occur in turn."""
    [given] = as_given([row])
    positions = positions_of(given, "transitions")
    values, text = range(len(positions[0].values)), f"transitions({show(given)})"
    limits.EXPANSION.check(len(values) ** 2)
    counts: Tally | Transitions
    if _is_declaration(given):
        counts = Transitions(given.name)
    else:
        limits.EXPANSION.check(len(positions) * len(values) ** 2)
        pairs = list(pairwise(position.cases.tests for position in positions))
        counts = Tally(tuple(tuple(a[i] & b[j] for a, b in pairs) for i in values for j in values))
    return Scoring(counts, (len(values), len(values)), text, _mentions(positions))


def first(row: Any) -> Scoring:
    """A weight for each value, which counts if the first position has it."""
    [given] = as_given([row])
    positions = positions_of(given, "first")
    tally = Tally(tuple((test,) for test in positions[0].cases.tests))
    return Scoring(tally, (len(tally.formulas),), f"first({show(given)})", _mentions(positions))


def last(row: Any) -> Scoring:
    """A weight for each value, which counts if the last position before the end has it."""
    [given] = as_given([row])
    positions = positions_of(given, "last")
    values = range(len(positions[0].values))
    counts: Tally | Last
    if _is_declaration(given) and given.origin.is_sequence:
        counts = Last(given.name)
    else:
        counts = Tally(tuple((_ends_with(positions, value),) for value in values))
    return Scoring(counts, (len(values),), f"last({show(given)})", _mentions(positions))


def _ends_with(positions: list[Choice], value: int) -> Formula:
    ways, rest_absent = [], None
    for position in reversed(positions):
        test, end = position.cases.tests[value], position.cases.end
        ways.append(test if rest_absent is None else test & rest_absent)
        if end is None:
            break
        rest_absent = end if rest_absent is None else end & rest_absent
    return ways[0] if len(ways) == 1 else Or(ways)


def _is_declaration(row: Any) -> bool:
    return isinstance(row, Array) and row.is_whole and row.origin.values is not None


def _mentions(positions: list[Choice]) -> tuple[Formula, ...]:
    return tuple(position.cases.tests[0] for position in positions)


def _array_score(counted: Any) -> Scoring:
    cells: list[Any] = [counted]
    shape: list[int] = []
    while any(map(_is_row, cells)):
        rows = [list(cell) if _is_row(cell) else [] for cell in cells]
        if {len(row) for row in rows} != {len(rows[0])} or not rows[0] or len(shape) == MOST_AXES:
            raise InputError("an array of scores needs rows of one length, and none of them empty")
        shape.append(len(rows[0]))
        limits.EXPANSION.check(math.prod(shape))
        cells = [cell for row in rows for cell in row]
    formulas, count = [], 0
    for cell in cells:
        formulas.append(_counted_formulas(cell))
        limits.EXPANSION.check(count := count + len(formulas[-1]))
    for size in reversed(shape):
        cells = [list(row) for row in batched(cells, size)]
    text = show(counted if isinstance(counted, Array) else cells[0], WIDEST_TEXT)
    mentions = tuple(formula for own in formulas for formula in own)
    return Scoring(Tally(tuple(formulas)), tuple(shape), text, mentions)


def _is_row(cell: Any) -> bool:
    return isinstance(cell, Iterable) and not isinstance(cell, str | range)


def _counted_formulas(cell: Any) -> tuple[Formula, ...]:
    """Each as often as it counts."""
    if isinstance(cell, Formula):
        return (cell,)
    if type(cell) is int and cell == 0:  # the sum of nothing
        return ()
    if not isinstance(cell, Term) or (isinstance(cell, Choice) and cell.numbers is None):
        raise InputError(
            f"a score is a formula, a sum of formulas or an array of either, not {kind_of(cell)}"
        )
    form = spelt_out(form_of(cell))
    formulas: list[Formula] = []
    for slot, amounts in form.amounts.items():
        for test, amount in zip(slot.tests, amounts, strict=True):
            times = amount * slot.base**slot.place
            if times < 0 or times.denominator != 1 or form.constant:
                raise InputError(
                    "a score only counts formulas: write 'not a' for 1 - a, or use a weight below 0"
                )
            limits.EXPANSION.check(len(formulas) + int(times))
            formulas += [test] * int(times)
    return tuple(formulas)


def _weights(given: Any, shape: tuple[int, ...], what: str) -> tuple[float, ...]:
    try:
        weights = np.asarray(given, np.float64)
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"{what} is a number, or an array of them with the shape {list(shape)}") from None
    if weights.shape not in ((), shape):
        expected = f"one number, or the shape {list(shape)}" if shape else "one number"
        raise InputError(f"{what} has the shape {list(weights.shape)}: expected {expected}")
    flat = tuple(weights.ravel().tolist())
    if not all(map(math.isfinite, flat)):
        raise InputError(f"{what} must be finite; what must always hold is a rule with no cost")
    return flat if weights.shape else flat * math.prod(shape)
