"""The formula which says that a normal form lies within bounds."""

from __future__ import annotations

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

from semc import limits
from semc.logic.choices import Cases
from semc.logic.forms import Amount, Form, Slot, without_powers
from semc.logic.formula import FALSE, TRUE, And, Formula, Or
from semc.logic.linear import bounded
from semc.logic.structured import Addend, Arithmetic
from semc.logic.terms import check_digits

_FEW_QUOTIENTS = 4


def spelt_out(form: Form) -> Form:
    """With each division as a variable of its own, whose cases are its quotients or its remainders."""
    if not form.divided:
        return form
    result = Form().add(replace(form, divided={}))
    for divided, factor in form.divided.items():
        dividend, divisor = divided.dividend, divided.divisor
        least, most = dividend.reach()
        quotients = range(least // divisor, most // divisor + 1)
        count = min(quotients.stop - quotients.start, divisor)
        by_quotient = count < divisor
        limits.EXPANSION.check(count * sum(map(len, dividend.amounts.values())))
        known = Form()
        if by_quotient:
            tests = [within(dividend, q * divisor, (q + 1) * divisor - 1) for q in quotients]
            known.add_slot(Slot(Cases(tests)), quotients, 1)
            other = Form().add(dividend).add(known, -divisor)
        else:
            tests = [within(dividend, r, r, divisor) for r in range(divisor)]
            known.add_slot(Slot(Cases(tests)), range(divisor), 1)
            other = Form().add(dividend, Fraction(1, divisor)).add(known, Fraction(-1, divisor))
        result.add(other if by_quotient == divided.is_remainder else known, factor)
    return result


def between(form: Form, low: int | None, high: int | None) -> Formula:
    """`low <= form <= high`, where None is no bound. It may hold where the form has no value."""
    if len(form.divided) != 1 or abs(next(iter(form.divided.values()))) != 1:
        return within(spelt_out(form), low, high)
    # One division can be moved to the other side, and so needs no cases.
    [(divided, sign)] = form.divided.items()
    dividend, divisor = divided.dividend, divided.divisor
    rest = Form().add(replace(form, divided={}), sign)
    first, last = (
        (low, high) if sign > 0 else (None if high is None else -high, None if low is None else -low)
    )
    if not divided.is_remainder:
        return within(
            Form().add(dividend).add(rest, divisor),
            None if first is None else first * divisor,
            None if last is None else (last + 1) * divisor - 1,
        )
    if not rest.amounts:
        first = 0 if first is None else max(0, first - int(rest.constant))
        last = divisor - 1 if last is None else min(divisor - 1, last - int(rest.constant))
        return within(dividend, first, last, divisor)
    if first is not None and first == last:
        is_remainder = within(rest, first - divisor + 1, first)
        return is_remainder & within(Form().add(dividend).add(rest), first, first, divisor)
    return within(spelt_out(form), low, high)


def within(form: Form, low: int | None, high: int | None, modulus: int = 0) -> Formula:
    """As `between`, for a form with no division. Both bounds may move by any multiple of the modulus."""
    if not modulus and form.is_weighted_count():
        weights: list[Any] = [amounts[0] for amounts in form.amounts.values()]
        formulas: list[Any] = [slot.source for slot in form.amounts]
        return bounded(formulas, weights, low, high, int(form.constant))
    least, most = form.reach()
    low, high = least if low is None else low, most if high is None else high
    if low > high:
        low = high = most + 1
        modulus = 0
    if not modulus:
        return _within(form, min(max(low, least), most + 1), max(min(high, most), least - 1), 0)
    multiples = range(-((high - least) // modulus), (most - low) // modulus + 1)
    if 0 < multiples.stop - multiples.start <= _FEW_QUOTIENTS:
        return Or(within(form, low + k * modulus, high + k * modulus) for k in multiples)
    return _within(form, low, high, modulus)


def _within(form: Form, low: int, high: int, modulus: int) -> Formula:
    if only := form.only_cases():
        cases, values = only
        above = [(value - low) % modulus if modulus else value - low for value in values]
        return cases.any_of(index for index, gap in enumerate(above) if 0 <= gap <= high - low)
    everything = [form.constant, *(amount for amounts in form.amounts.values() for amount in amounts)]
    scale = math.lcm(*{amount.denominator for amount in everything})
    low, high = (int(scale * (bound - form.constant)) for bound in (low, high))
    if not form.amounts:
        return TRUE if (-low % (scale * modulus) <= high - low if modulus else low <= 0 <= high) else FALSE
    if low > high:
        return And((FALSE, *(slot.tests[0] for slot in form.amounts)))
    base = max(form.amounts, key=lambda slot: slot.place).base
    addends = [(_addend(slot, amounts, scale, base), slot.tests) for slot, amounts in form.amounts.items()]
    addends.sort(key=lambda pair: pair[0].place)
    args = [test for _, tests in addends for test in tests]
    return Arithmetic(args, tuple(addend for addend, _ in addends), base, low, high, scale * modulus)


def _addend(slot: Slot, amounts: list[Amount], scale: int, base: int) -> Addend:
    """In whole numbers, as small as a place in this base can make them."""
    place, factor = (slot.place, scale) if slot.base == base else (0, scale * slot.base**slot.place)
    values = [int(factor * amount) for amount in amounts]
    shift = without_powers(math.gcd(*values), base)[0]
    check_digits((place + shift) * math.log2(base) / 2)
    power = base**shift
    return Addend(tuple(value // power for value in values), place + shift)
