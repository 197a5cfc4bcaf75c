"""A bounded sum that is too large for a part, as a coarser one that it implies.

Amounts are rounded down to a larger unit, and the lower bound gives way by all that rounding can lose. Where
there are too many terms for that, neighbours are added up in a helper variable, which is then rounded.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from semc.logic.formula import TRUE, Formula, Linear
from semc.logic.structured import Addend, Arithmetic
from semc.split.variables import Variables

_MOST_TRANSITIONS = 400_000  # of the coarse sum's own diagram
_WIDEST_TERM = 32


class _Term(NamedTuple):
    """It adds the amount of the test that holds, or 0 if none does."""

    tests: Sequence[Formula]
    amounts: Sequence[int]

    @property
    def reach(self) -> range:
        return range(min(0, *self.amounts), max(0, *self.amounts) + 1)

    @property
    def span(self) -> int:
        return self.reach.stop - self.reach.start - 1


def coarsened(
    formula: Linear | Arithmetic, variables: Variables, *, is_negated: bool
) -> tuple[Formula, list[Formula]]:
    """What the sum or its negation implies, and the definitions of the helpers in that."""
    terms, low, high = _terms_and_bounds(formula)
    definitions: list[Formula] = []
    while _transitions(terms) > _MOST_TRANSITIONS:
        unit = _divided_up(max(term.span for term in terms), _WIDEST_TERM)
        if unit > 1:
            terms, low, high = _rounded(terms, low, high, unit, is_negated)
        elif len(terms) > 2:
            terms = [_added_up(block, variables, definitions) for block in _blocks(terms)]
        else:
            break
    if not is_negated:
        return _bounded(terms, low, high), definitions
    return ~_bounded(terms, low, high) if low <= high else TRUE, definitions


def _terms_and_bounds(formula: Linear | Arithmetic) -> tuple[list[_Term], int, int]:
    if isinstance(formula, Linear):
        weights, low, high = formula.bounds
        return [_Term([arg], [weight]) for arg, weight in zip(formula.args, weights, strict=True)], low, high
    terms = [
        _Term(tests, [value * formula.base**addend.place for value in addend.values])
        for tests, addend in zip(formula.blocks(formula.args), formula.addends, strict=True)
    ]
    return terms, formula.low, formula.high


def _rounded(
    terms: list[_Term], low: int, high: int, unit: int, is_negated: bool
) -> tuple[list[_Term], int, int]:
    """The bounds admit each total that may have been within them; if negated, just those that were."""
    lost = sum(max(amount % unit for amount in term.amounts) for term in terms)
    if not is_negated or low <= sum(min(0, *term.amounts) for term in terms):
        low -= lost
    if is_negated and high < sum(max(0, *term.amounts) for term in terms):
        high -= lost
    rounded = (_Term(term.tests, [amount // unit for amount in term.amounts]) for term in terms)
    return [term for term in rounded if term.span], _divided_up(low, unit), high // unit


def _divided_up(amount: int, unit: int) -> int:
    return -(-amount // unit)


def _transitions(terms: list[_Term]) -> int:
    return sum(len(term.tests) for term in terms) * sum(term.span for term in terms)


def _blocks(terms: list[_Term]) -> Iterator[list[_Term]]:
    block: list[_Term] = []
    span = 0
    for term in terms:
        if span + term.span > 2 * _WIDEST_TERM:
            yield block
            block, span = [], 0
        block.append(term)
        span += term.span
    yield block


def _added_up(block: list[_Term], variables: Variables, definitions: list[Formula]) -> _Term:
    least = sum(term.reach.start for term in block)
    span = max(1, sum(term.span for term in block))  # a helper with one value would be a Boolean
    totals = range(least, least + span + 1)
    values = variables.helper([_bounded(block, total, total) for total in totals])
    definitions.append(_bounded([*block, _Term(values, [-total for total in totals])], 0, 0))
    return _Term(values, totals)


def _bounded(terms: list[_Term], low: int, high: int) -> Formula:
    tests = [test for term in terms for test in term.tests]
    return Arithmetic(tests, tuple(Addend(tuple(term.amounts)) for term in terms), 1, low, high)
