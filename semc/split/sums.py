"""A bounded sum that is too large for a part, as a coarser one that it implies.

Amounts are rounded down to a larger unit, and the lower bound gives way by all that rounding can lose. Where
there are too many terms for that, neighbours are added up in a helper variable, which is then rounded.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from semc.logic.formula import Formula, Linear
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


def coarsened(formula: Linear | Arithmetic, variables: Variables) -> tuple[Formula, list[Formula]]:
    """The coarser sum, and the definitions of its helpers."""
    if isinstance(formula, Linear):
        weights, low, high = formula.bounds
        terms = [_Term([arg], [weight]) for arg, weight in zip(formula.args, weights, strict=True)]
    else:
        low, high = formula.low, formula.high
        terms = [
            _Term(tests, [value * formula.base**addend.place for value in addend.values])
            for tests, addend in zip(formula.blocks(formula.args), formula.addends, strict=True)
        ]
    definitions: list[Formula] = []
    while _transitions(terms) > _MOST_TRANSITIONS:
        unit = -(-max(term.span for term in terms) // _WIDEST_TERM)
        if unit > 1:
            lost = sum(max(amount % unit for amount in term.amounts) for term in terms)
            terms = [_Term(term.tests, [amount // unit for amount in term.amounts]) for term in terms]
            low, high = -((lost - low) // unit), high // unit
        elif len(terms) > 2:
            terms = [_added_up(block, variables, definitions) for block in _blocks(terms)]
        else:
            break
    return _bounded(terms, low, high), definitions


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
    totals = range(least, least + 2 + max(0, sum(term.span for term in block) - 1))
    values = variables.helper([_bounded(block, total, total) for total in totals])
    definitions.append(_bounded([*block, _Term(values, [-total for total in totals])], 0, 0))
    return _Term(values, totals)


def _bounded(terms: list[_Term], low: int, high: int) -> Formula:
    tests = [test for term in terms for test in term.tests]
    return Arithmetic(tests, tuple(Addend(tuple(term.amounts)) for term in terms), 1, low, high)
