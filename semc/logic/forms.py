"""The normal form of an integer expression: a constant, and an amount for each case of each variable.

A digit keeps its place apart from its amounts, so a number of any length has only small amounts.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from semc import limits
from semc.errors import InputError
from semc.logic.choices import Cases, Choice
from semc.logic.formula import FALSE, TRUE, And, Formula, Or
from semc.logic.linear import bounded
from semc.logic.structured import Addend, Arithmetic
from semc.logic.terms import Expression, Number, Sum, Term, Total, as_integer, check_digits
from semc.logic.written import Tightness, written_infix

# A quotient is its dividend less the remainder, over the divisor: whole, though its amounts are not.
Amount = int | Fraction
_FEW_QUOTIENTS = 4


class Slot(NamedTuple):
    """What adds `amount * base**place`: a formula, or whichever of some cases holds."""

    source: Formula | Cases
    base: int = 1
    place: int = 0

    @property
    def tests(self) -> Sequence[Formula]:
        return self.source.tests if isinstance(self.source, Cases) else (self.source,)


@dataclass(frozen=True, eq=False)
class Divided:
    """`dividend // divisor` or `dividend % divisor`, for a divisor above 0."""

    dividend: Form
    divisor: int
    is_remainder: bool


@dataclass(eq=False, slots=True)
class Form:
    amounts: dict[Slot, list[Amount]] = field(default_factory=dict)
    constant: Amount = 0
    divided: dict[Divided, int] = field(default_factory=dict)  # each with its factor
    ends: dict[Formula, None] = field(default_factory=dict)  # where one of these holds, it has no value
    unused: list[Formula] = field(default_factory=list)  # mentioned, and without effect

    def add_slot(self, slot: Slot, amounts: Iterable[Amount], factor: Amount) -> None:
        scaled = [factor * amount for amount in amounts]
        if (earlier := self.amounts.setdefault(slot, scaled)) is not scaled:
            self.amounts[slot] = [a + b for a, b in zip(earlier, scaled, strict=True)]

    def add(self, other: Form, factor: Any = 1, needs_ends: bool = True) -> Form:
        for slot, amounts in other.amounts.items():
            self.add_slot(slot, amounts, factor)
        for divided, own in other.divided.items():
            self.divided[divided] = self.divided.get(divided, 0) + factor * own
        self.constant += factor * other.constant
        self.ends |= other.ends if needs_ends else {}
        self.unused += other.unused
        return self

    def is_weighted_count(self) -> bool:
        """Whether it only adds up formulas, with whole weights."""
        return type(self.constant) is int and all(
            isinstance(source, Formula) and not place and type(amounts[0]) is int
            for (source, _, place), amounts in self.amounts.items()
        )

    def only_cases(self) -> tuple[Cases, list[int]] | None:
        """If it depends on one variable that has a value: its cases, and the form's value in each."""
        if len(self.amounts) != 1 or self.divided:
            return None
        [((cases, base, place), amounts)] = self.amounts.items()
        if not isinstance(cases, Cases) or not (cases.end is None or cases.end in self.ends):
            return None
        return cases, [int(self.constant + amount * base**place) for amount in amounts]

    def reach(self) -> tuple[int, int]:
        """Bounds on its value, once it has no divisions."""
        least: Counter[tuple[int, int]] = Counter()
        most: Counter[tuple[int, int]] = Counter()
        for (source, base, place), amounts in self.amounts.items():
            is_total = isinstance(source, Cases) and source.end is None
            possible: list[Any] = amounts if is_total else [0, *amounts]
            least[base, place] += min(possible)
            most[base, place] += max(possible)
        return math.ceil(self.constant + _positional(least)), math.floor(self.constant + _positional(most))


def _positional(amounts: Counter[tuple[int, int]]) -> int:
    """Σ amount * base**place, with each power made from the one before."""
    total, power, before = 0, 1, (0, 0)
    for (base, place), amount in sorted(amounts.items()):
        power = power * base ** (place - before[1]) if base == before[0] else base**place
        total, before = total + amount * power, (base, place)
    return total


def form_of(term: Term | int) -> Form:
    form = Form()
    limits.EXPANSION.check(term.size if isinstance(term, Expression) else 1)
    stack: list[tuple[int, Term | int, bool]] = [
        (1, term, True)
    ]  # a factor, a part, whether it must be there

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
    places, divisor = _without_powers(divisor, slot.base)
    if places > slot.place or any(amount % divisor for amount in amounts):
        return None
    return slot._replace(place=slot.place - places), [amount // divisor for amount in amounts]


@lru_cache(maxsize=64)
def _without_powers(number: int, base: int) -> tuple[int, int]:
    """(k, m) such that the number is m * base**k, with k as large as it can be."""
    places = 0
    while base > 1 and number and number % base == 0:
        places, number = places + 1, number // base
    return places, number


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
        low = None if low is None else low - int(form.constant)
        high = None if high is None else high - int(form.constant)
        return bounded(formulas, weights, low, high)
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
    shift = _without_powers(math.gcd(*values), base)[0]
    check_digits((place + shift) * math.log2(base) / 2)
    power = base**shift
    return Addend(tuple(value // power for value in values), place + shift)
