"""Gates and counts that leave out the constants among their arguments."""

from collections.abc import Iterable

from semc.logic.formula import FALSE, TRUE, And, Formula, Or, negation
from semc.logic.linear import bounded


def all_of(formulas: Iterable[Formula]) -> Formula:
    return _gate(And, formulas, neutral=TRUE)


def any_of(formulas: Iterable[Formula]) -> Formula:
    return _gate(Or, formulas, neutral=FALSE)


def only_if(premise: Formula, conclusion: Formula) -> Formula:
    return any_of([negation(premise), conclusion])


def count_of(
    added: Iterable[Formula], low: int | None, high: int | None, less: Iterable[Formula] = ()
) -> Formula:
    """How many of `added` hold, less how many of `less` do, lies within bounds. None is no bound."""
    terms = [*((1, formula) for formula in added), *((-1, formula) for formula in less)]
    certain = sum(weight for weight, formula in terms if formula is TRUE)
    terms = [(weight, formula) for weight, formula in terms if formula is not TRUE and formula is not FALSE]
    weights = [weight for weight, _ in terms]
    least, most = -weights.count(-1), weights.count(1)
    low = least if low is None else max(least, low - certain)
    high = most if high is None else min(most, high - certain)
    if low > high or (low, high) == (least, most):
        return FALSE if low > high else TRUE
    return bounded([formula for _, formula in terms], weights, low, high)


def _gate(kind: type[Formula], formulas: Iterable[Formula], neutral: Formula) -> Formula:
    kept, absorbing = [formula for formula in formulas if formula is not neutral], negation(neutral)
    if any(formula is absorbing for formula in kept):
        return absorbing
    return kind(kept) if len(kept) > 1 else kept[0] if kept else neutral
