"""Bringing an integer expression to its normal form, divisions included."""

from __future__ import annotations

from semc import limits
from semc.errors import InputError
from semc.logic.choices import Choice
from semc.logic.form_bounds import spelt_out
from semc.logic.forms import Amount, Divided, Form, Slot, without_powers
from semc.logic.formula import Formula
from semc.logic.terms import Expression, Number, Sum, Term, Total, as_integer, check_digits
from semc.logic.written import Tightness, written_infix


def form_of(term: Term | int) -> Form:
    form = Form()
    limits.EXPANSION.check(term.size if isinstance(term, Expression) else 1)
    stack: list[tuple[int, Term | int, bool]] = [(1, term, True)]  # factor, part, whether it must be there

    def add_variable(part: Term, factor: int, needs_end: bool, base: int = 1, place: int = 0) -> None:
        if isinstance(part, Formula):
            form.add_slot(Slot(part, base, place), (1,), factor)
            return
        assert isinstance(part, Choice)
        if part.numbers is None:
            raise InputError(f"expected an integer, and got {part.kind}: only ==, != and 'in' apply to names")
        form.add_slot(Slot(part.cases, base, place), part.numbers, factor)
        if needs_end and part.cases.end is not None:
            form.ends[part.cases.end] = None

    while stack:
        factor, part, needs_end = stack.pop()
        if not isinstance(part, Term):
            form.constant += factor * part
        elif isinstance(part, Sum):
            check_digits(factor.bit_length())
            needs_end &= not isinstance(part, Total)
            for weight, inner in reversed(part.parts):
                stack.append((factor * weight, inner, needs_end))
        elif isinstance(part, Number):
            for place, digit in enumerate(reversed(part.digits)):
                add_variable(digit, factor, needs_end, part.base, place)
        elif isinstance(part, Division):
            form.add(part.form, factor, needs_end)
        else:
            add_variable(part, factor, needs_end)
    return form


def counted_difference(left: Term | int, right: Term | int) -> tuple[dict[Formula, int], int] | None:
    """If `left - right` only adds up formulas: the weight of each, and the constant.

    Most comparisons do, and this finds it at a fraction of the cost of a `Form`.
    """
    weights: dict[Formula, int] = {}
    constant, stack = 0, [(-1, right), (1, left)]
    while stack:
        factor, part = stack.pop()
        if isinstance(part, Formula):
            weights[part] = weights.get(part, 0) + factor
        elif isinstance(part, int):
            constant += factor * part
        elif isinstance(part, Sum) and abs(factor) <= limits.INTEGER.most:
            for weight, inner in reversed(part.parts):
                stack.append((factor * weight, inner))
        else:
            return None
    return weights, constant


class Division(Expression):
    """`//` or `%` by a constant, rounding down as Python does."""

    __slots__ = ("form",)
    kind = "an integer expression"

    def __init__(self, dividend: Term, operator: str, divisor: int) -> None:
        if isinstance(divisor, Term):
            raise InputError(f"the right side of {operator} must be a constant")
        if not (divisor := as_integer(divisor)):
            raise InputError("division by zero")
        sign, is_remainder = (1 if divisor > 0 else -1), operator == "%"
        positive = _divide(spelt_out(form_of(sign * dividend)), abs(divisor), is_remainder)
        self.form = Form().add(positive, sign if is_remainder else 1)
        self.size = dividend.size if isinstance(dividend, Expression) else 1
        self.written = written_infix(dividend, operator, divisor, Tightness.PRODUCT)


def _divide(dividend: Form, divisor: int, is_remainder: bool) -> Form:
    """Whatever can be worked out now. The rest waits in `divided`, for the comparison that uses it."""
    result = Form(ends=dict(dividend.ends), unused=list(dividend.unused))
    if only := dividend.only_cases():
        cases, values = only
        result.add_slot(Slot(cases), [divmod(value, divisor)[is_remainder] for value in values], 1)
        return result
    rest = Form(constant=dividend.constant)
    for slot, amounts in dividend.amounts.items():
        whole = _exact_quotient(slot, amounts, divisor)
        if whole is None:
            rest.amounts[slot] = amounts
        elif is_remainder:
            result.unused.append(slot.tests[0])
        else:
            result.add_slot(*whole, 1)
    least, most = rest.reach()
    if (quotient := least // divisor) != most // divisor:
        result.divided[Divided(rest, divisor, is_remainder)] = 1
    elif is_remainder:
        result.add(rest).constant -= quotient * divisor
    else:
        result.constant += quotient
        result.unused += [slot.tests[0] for slot in rest.amounts]
    return result


def _exact_quotient(slot: Slot, amounts: list[Amount], divisor: int) -> tuple[Slot, list[Amount]] | None:
    places, divisor = without_powers(divisor, slot.base)
    if places > slot.place or any(amount % divisor for amount in amounts):
        return None
    return slot._replace(place=slot.place - places), [amount // divisor for amount in amounts]
