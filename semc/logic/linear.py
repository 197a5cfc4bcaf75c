"""Weighted counts of formulas."""

from collections.abc import Sequence

from semc import limits
from semc.logic.formula import FALSE, TRUE, Bounds, Formula, Linear


def bounded(
    args: Sequence[Formula], weights: Sequence[int], low: int | None, high: int | None, constant: int = 0
) -> Formula:
    """`low <= constant + Σ weights[i] * args[i] <= high`, where None is no bound."""
    total, span = sum(weights), sum(map(abs, weights))
    limits.INTEGER.check(span)
    least, most = (total - span) // 2, (total + span) // 2
    # A bound out of reach moves to just outside the sum's range, so that it fits a machine integer.
    low = least if low is None else min(max(low - constant, least), most + 1)
    high = most if high is None else max(min(high - constant, most), least - 1)
    if not args:
        return TRUE if low <= 0 <= high else FALSE
    if low > high:
        low = high = most + 1
    return Linear(args, Bounds(tuple(weights), low, high))
