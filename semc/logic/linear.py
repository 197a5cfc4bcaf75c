"""Turning a comparison of sums into one linear constraint."""

from collections.abc import Sequence
from typing import cast

from semc import limits
from semc.logic.formula import FALSE, TRUE, Bounds, Formula, Linear
from semc.logic.terms import Sum, Term

# The lowest and highest difference that each relation allows.
_DIFFERENCES = {"<=": (None, 0), "<": (None, -1), ">=": (0, None), ">": (1, None), "==": (0, 0)}


def bounded(args: Sequence[Formula], weights: Sequence[int], low: int | None, high: int | None) -> Formula:
    """`low <= Σ weights[i] * args[i] <= high`, where None is no bound."""
    least, most = sum(w for w in weights if w < 0), sum(w for w in weights if w > 0)
    limits.INTEGER.check(most - least)
    # A bound out of reach moves to just outside the sum's range, so that it fits a machine integer.
    low = least if low is None else min(max(low, least), most + 1)
    high = most if high is None else max(min(high, most), least - 1)
    if not args:
        return TRUE if low <= 0 <= high else FALSE
    if low > high:
        low = high = most + 1
    return Linear(args, Bounds(tuple(weights), low, high))


def compare(left: Term | int, relation: str, right: Term | int) -> Formula:
    if relation == "!=":
        return negation(compare(left, "==", right))
    weights, constant = _collect(Sum((1, left), (-1, right)))
    low, high = (None if bound is None else bound - constant for bound in _DIFFERENCES[relation])
    return bounded(list(weights), list(weights.values()), low, high)


def negation(formula: Formula) -> Formula:
    return FALSE if formula is TRUE else TRUE if formula is FALSE else ~formula


def _collect(total: Sum) -> tuple[dict[Formula, int], int]:
    """Each formula's weight in order of appearance, and the constant."""
    weights: dict[Formula, int] = {}
    limits.EXPANSION.check(total.size)
    constant = 0
    stack: list[tuple[int, Term | int]] = [(1, total)]
    while stack:
        weight, part = stack.pop()
        if isinstance(part, Sum):
            stack += [(weight * factor, inner) for factor, inner in reversed(part.parts)]
        elif isinstance(part, Formula):
            weights[part] = weights.get(part, 0) + weight
        else:
            constant += weight * cast(int, part)
    return weights, constant
