"""Comparisons and `in`, as formulas. None of them holds for a position past the end of its sequence."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from semc import limits
from semc.errors import InputError
from semc.logic.choices import Choice
from semc.logic.form_bounds import between
from semc.logic.forms import Form
from semc.logic.formula import FALSE, TRUE, And, Formula, Or, as_written, negation
from semc.logic.linear import bounded
from semc.logic.normalise import counted_difference, form_of
from semc.logic.terms import Sum, Term, as_integer, kind_of
from semc.logic.text import domain_text
from semc.logic.written import Tightness, written_infix

# The lowest and highest difference that each relation allows; `!=` allows all others.
_DIFFERENCES = {"<=": (None, 0), "<": (None, -1), ">=": (0, None), ">": (1, None), "==": (0, 0), "!=": (0, 0)}
Side = Term | int | str


def compare(left: Side, relation: str, right: Side, strict: bool = True) -> Formula:
    """If `strict`, an integer that a variable is said to equal, or not to, must be one of its values."""
    if type(left) is int and type(right) is int:  # as in every condition of a generator
        low, high = _DIFFERENCES[relation]
        is_within = (low is None or left - right >= low) and (high is None or left - right <= high)
        return TRUE if is_within != (relation == "!=") else FALSE
    formula = None
    if relation in ("==", "!="):
        formula = _equality(left, right, relation == "!=", strict)
    if formula is None:
        formula = _by_difference(as_term(left), relation, as_term(right))
    return as_written(formula, written_infix(left, relation, right, Tightness.COMPARISON))


def membership(left: Side, relation: str, values: Iterable[Any], strict: bool = True) -> Formula:
    """`left in values`, or `left not in values`. A range may reach past a variable's own values."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"'in' needs a list, a range or an array after it, and this is {kind_of(values)}")
    listed = values if isinstance(values, range) else list(values)
    formula = _membership(left, listed, relation == "not in", strict)
    return as_written(formula, written_infix(left, relation, listed, Tightness.COMPARISON))


def as_term(value: Any) -> Term | int:
    if isinstance(value, str):
        raise InputError(f"expected an integer, and got the name {value!r}")
    return value if isinstance(value, Term) else as_integer(value)


def _by_difference(left: Term | int, relation: str, right: Term | int) -> Formula:
    low, high = _DIFFERENCES[relation]
    limits.EXPANSION.check(getattr(left, "size", 1) + getattr(right, "size", 1))
    if counted := counted_difference(left, right):
        weights, constant = counted
        formula = bounded(tuple(weights), tuple(weights.values()), low, high, constant)
        return negation(formula) if relation == "!=" else formula
    form = form_of(Sum((1, left), (-1, right)))
    return _where_defined(form, between(form, low, high), relation == "!=")


def _equality(left: Side, right: Side, negated: bool, strict: bool) -> Formula | None:
    """Unless it is a matter of arithmetic."""
    if not isinstance(left, Choice):
        left, right = right, left
    if not isinstance(left, Choice):
        if isinstance(left, str) and isinstance(right, str):
            return TRUE if (left == right) != negated else FALSE
        return None
    if not isinstance(right, Term):
        return _one_of(left, [right], negated, strict)
    if isinstance(right, Choice) and (left.numbers is None or right.numbers is None):
        return _same_name(left, right, negated)
    return None


def _one_of(choice: Choice, values: Sequence[Any], negated: bool, strict: bool) -> Formula:
    chosen = {
        choice.index_of(value)
        if strict or isinstance(value, str) or choice.numbers is None
        else choice.find(value)
        for value in values
    }
    if not negated:
        return choice.cases.any_of(sorted(index for index in chosen if index is not None))
    return choice.cases.any_of(index for index in range(len(choice.values)) if index not in chosen)


def _same_name(left: Choice, right: Choice, negated: bool) -> Formula:
    """Names are matched by their text, so the two may list them in any order."""
    names = list(dict.fromkeys(map(str, (*left.values, *right.values))))
    if len(names) == len(left.values) + len(right.values):
        raise InputError(
            f"{left.name} and {right.name} share no value: one has {domain_text(left.values)}, "
            f"and the other {domain_text(right.values)}"
        )
    numbers = {name: str(number) for number, name in enumerate(names)}
    left, right = (
        Choice(side.name, tuple(numbers[str(value)] for value in side.values), side.cases)
        for side in (left, right)
    )
    form = form_of(left - right)
    return _where_defined(form, between(form, 0, 0), negated)


def _membership(left: Side, values: Sequence[Any], negated: bool, strict: bool) -> Formula:
    if not isinstance(values, range):
        if isinstance(left, str) or any(isinstance(value, Term) for value in values):
            # A position past its end holds no value, so it is no obstacle to 'not in'.
            found = [compare(left, "==", value, strict) for value in values]
            form = form_of(left) if isinstance(left, Term) and not _has_names(left) else _ends_of(left)
            return _where_defined(form, _any(found), negated)
        if isinstance(left, Choice):
            return _one_of(left, values, negated, strict)
        values = sorted({as_integer(value) for value in values})
    form = form_of(as_term(left))
    if only := form.only_cases():
        cases, own = only
        listed = values if isinstance(values, range) else set(values)
        found = [cases.any_of(index for index, value in enumerate(own) if value in listed)]
    else:
        found = [between(form, first, last) for first, last in _runs(values)]
    return _where_defined(form, _any(found), negated)


def _has_names(term: Term) -> bool:
    return isinstance(term, Choice) and term.numbers is None


def _ends_of(side: Side) -> Form:
    end = side.cases.end if isinstance(side, Choice) else None
    return Form(ends={} if end is None else {end: None})


def _runs(values: Sequence[int]) -> list[tuple[int, int]]:
    """The first and last of each run of consecutive integers."""
    if isinstance(values, range) and values.step == 1:
        return [(values.start, values.stop - 1)]
    limits.EXPANSION.check(len(values[: limits.EXPANSION.most + 1]))
    runs = (list(run) for _, run in groupby(enumerate(sorted(values)), lambda pair: pair[1] - pair[0]))
    return [(run[0][1], run[-1][1]) for run in runs]


def _any(formulas: list[Formula]) -> Formula:
    if all(formula is TRUE or formula is FALSE for formula in formulas):
        return TRUE if any(formula is TRUE for formula in formulas) else FALSE
    return formulas[0] if len(formulas) == 1 else Or(formulas)


def _where_defined(form: Form, formula: Formula, negated: bool) -> Formula:
    parts = [negation(formula) if negated else formula, *(~end for end in form.ends)]
    if form.unused:
        parts.append(Or((TRUE, *form.unused)))  # so that they still have columns
    return parts[0] if len(parts) == 1 else And(parts)
