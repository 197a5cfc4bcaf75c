"""Number systems with more range than a float: a mantissa, which is real or dual, and an exponent."""

import math
from abc import abstractmethod
from collections.abc import Sequence

from semc.engine.cpu import floats
from semc.engine.cpu.emit import F64, Value
from semc.engine.cpu.floats import LN2, LN2_REST, exact_sum, exponent_of, power_of_two
from semc.engine.cpu.numbers import Best, Field, Number, Real, choose, difference
from semc.engine.queries import LARGE_UNIT

_LIMB_BITS = 32  # so that 2^20 limbs add up exactly in a float64


class Ranged(Field):
    def __init__(self, mantissas: Real, exponent_parts: int) -> None:
        super().__init__(mantissas.zeros)
        self.mantissas, self.parts = mantissas, mantissas.parts + exponent_parts

    def split(self, a: Number) -> tuple[Number, Number]:
        """The mantissa and the exponent. Zero has -inf in the last part of its exponent."""
        return a[: self.mantissas.parts], a[self.mantissas.parts :]

    def multiply(self, a: Number, b: Number) -> Number:
        (x, p), (y, q) = self.split(a), self.split(b)
        return *self.mantissas.multiply(x, y), *_added(p, q)

    def divide(self, a: Number, b: Number) -> Number:
        (x, p), (y, q) = self.split(a), self.split(b)
        return *self.mantissas.divide(x, y), *_subtracted(p, q)

    def is_zero(self, a: Number) -> Value:
        return a[-1].equals(-math.inf)

    @abstractmethod
    def log(self, a: Number) -> tuple[Value, Value]:
        """As two float64. The first counts in LARGE_UNIT, and the second is what that has no digits for."""

    @abstractmethod
    def entropy(self, a: Number) -> Value:
        """Of the terms of a tempered sum: its logarithm, less the mean logarithm of a term."""


class Wide(Ranged):
    """A mantissa times a power of two. The exponent is a float, so it is exact up to 2^53."""

    _LEAST_LOG = -(2.0**60)  # far past what this tier is trusted with, and far from overflowing

    def __init__(self, mantissas: Real) -> None:
        super().__init__(mantissas, 1)

    def of(self, x: Value) -> Number:
        lift = 64  # makes a subnormal normal
        exponent = x.like(-lift).where(x > 0.0, -math.inf)
        return self.settle((*self.mantissas.of(x * 2.0**lift), exponent))

    def exp(self, a: Value, b: Value | None = None, rate: Value | None = None) -> Number:
        x = difference(a, b).at_least(self._LEAST_LOG).at_most(-self._LEAST_LOG)
        exponent = floats.nearest_exponent(x)
        rest = exponent.fused(-LN2_REST, exponent.fused(-LN2, x))
        is_zero = a.equals(-math.inf)
        if b is not None:
            rest = rest + exact_sum(a, -b)[1]
            is_zero = is_zero | (b.equals(math.inf) & (a < math.inf))
        mantissa = floats.small_exp(rest.at_least(-1.0).at_most(1.0), self.mantissas.degree)
        exponent = exponent.where(~is_zero, -math.inf)
        return *self.mantissas.growing(mantissa, x if rate is None else rate), exponent

    def add(self, a: Number, b: Number) -> Number:
        (x, (p,)), (y, (q,)), inner = self.split(a), self.split(b), self.mantissas
        top = p.at_least(q)
        return *inner.add(inner.scaled(x, power_of_two(p - top)), inner.scaled(y, power_of_two(q - top))), top

    def settle(self, a: Number) -> Number:
        mantissa, (exponent,) = self.split(a)
        shift = exponent_of(mantissa[0])
        return *self.mantissas.scaled(mantissa, power_of_two(-shift)), exponent + shift

    def floats(self, a: Number) -> Number:
        # Two factors reach the subnormals and infinity, which one power of two cannot.
        mantissa, (exponent,) = self.split(a)
        bias = floats.largest_exponent(exponent)
        first = exponent.at_least(1 - bias).at_most(bias)
        second = (exponent - first).at_least(-bias).at_most(bias)
        return self.mantissas.scaled(
            self.mantissas.scaled(mantissa, power_of_two(second)), power_of_two(first)
        )

    def log(self, a: Number) -> tuple[Value, Value]:
        exponent = a[-1].to(F64)
        high = exponent * LN2
        low = exponent.times_plus(LN2_REST, exponent.fused(LN2, -high) + self.mantissas.log(a))
        return high * (1 / LARGE_UNIT), low

    def entropy(self, a: Number) -> Value:
        high, low = self.log(a)
        return high * LARGE_UNIT - (a[1] / a[0]).to(F64) + low


class Vast(Ranged):
    """A mantissa times e to a whole power. The power is held in limbs, so that its sums never round.

    When tempered, a derivative leaves out the part that comes from the power. That part would cancel in
    an entropy, and take every digit with it.
    """

    def __init__(self, mantissas: Real, bits: int, tempered: bool) -> None:
        self._limbs, self._tempered = bits // _LIMB_BITS, tempered
        super().__init__(mantissas, self._limbs)

    def of(self, x: Value) -> Number:
        top = self.zeros.where(x > 0.0, -math.inf)
        return self.settle((*self.mantissas.of(x), *[self.zeros] * (self._limbs - 1), top))

    def exp(self, a: Value, b: Value | None = None, rate: Value | None = None) -> Number:
        fraction, *limbs = _limbs_of_difference(a, b, self._limbs)
        return *self.mantissas.any_exp(fraction, rate), *limbs

    def add(self, a: Number, b: Number) -> Number:
        (x, p), (y, q) = self.split(a), self.split(b)
        lead = _total(_subtracted(p, q))
        ahead = lead > 0.0
        shrunk = self.mantissas.multiply(choose(ahead, y, x), self._power(-abs(lead)))
        return *self.mantissas.add(choose(ahead, x, y), shrunk), *choose(ahead, p, q)

    def settle(self, a: Number) -> Number:
        mantissa, (lowest, *others) = self.split(a)
        shift = (exponent_of(mantissa[0]) * LN2).intrinsic("rint").at_least(-700.0)
        return *self.mantissas.multiply(mantissa, self._power(-shift)), lowest + shift, *others

    def floats(self, a: Number) -> Number:
        mantissa, limbs = self.split(a)
        return self.mantissas.multiply(mantissa, self._power(_total(limbs)))

    def log(self, a: Number) -> tuple[Value, Value]:
        lowest, *others = self.split(a)[1]
        high, low = exact_sum(_total(others) * (2.0**_LIMB_BITS / LARGE_UNIT), lowest * (1 / LARGE_UNIT))
        return high, low * LARGE_UNIT + self.mantissas.log(a)

    def entropy(self, a: Number) -> Value:
        return self.mantissas.log(a) - a[1] / a[0]

    def _power(self, whole: Value) -> Number:
        return self.mantissas.any_exp(whole, rate=None if self._tempered else self.zeros)


class VastMaxPlus(Best):
    """A logarithm as a fraction, and then the limbs of a whole number."""

    def __init__(self, zeros: Value, bits: int) -> None:
        super().__init__(zeros)
        self.parts = 1 + bits // _LIMB_BITS

    @property
    def zero(self) -> Number:
        return *self.one[:-1], self.zeros.like(-math.inf)

    @property
    def one(self) -> Number:
        return (self.zeros,) * self.parts

    def exp(self, a: Value, b: Value | None = None, rate: Value | None = None) -> Number:
        return _limbs_of_difference(a, b, self.parts - 1)

    def multiply(self, a: Number, b: Number) -> Number:
        return _added(a, b)

    def divide(self, a: Number, b: Number) -> Number:
        return _subtracted(a, b)

    def add(self, a: Number, b: Number) -> Number:
        return choose(self.lead(b, a) > 0.0, b, a)

    def is_zero(self, a: Number) -> Value:
        return a[-1].equals(-math.inf)

    def lead(self, a: Number, b: Number) -> Value:
        fraction, *limbs = _subtracted(a, b)
        return _total(limbs) + fraction

    def reaches(self, a: Number, b: Number) -> Value:
        return ~(self.lead(a, b) < 0.0)


def _added(a: Number, b: Number) -> Number:
    return tuple(x + y for x, y in zip(a, b, strict=True))


def _subtracted(a: Number, b: Number) -> Number:
    return tuple(x - y for x, y in zip(a, b, strict=True))


def _total(limbs: Sequence[Value]) -> Value:
    """From the top down, so that it rounds only once it is too large for lower limbs to cancel it."""
    total = limbs[-1]
    for limb in reversed(limbs[:-1]):
        total = total.times_plus(2.0**_LIMB_BITS, limb)
    return total


def _limbs_of(x: Value, count: int) -> Number:
    """The fraction of a finite x, then its limbs from the lowest."""
    limbs = []
    for place in reversed(range(count)):
        limbs.append((x * 2.0 ** (-_LIMB_BITS * place)).intrinsic("trunc"))
        x = limbs[-1].times_plus(-(2.0 ** (_LIMB_BITS * place)), x)
    return x, *reversed(limbs)


def _limbs_of_difference(a: Value, b: Value | None, count: int) -> Number:
    b = a.like(0.0) if b is None else b
    are_finite = (abs(a) < math.inf) & (abs(b) < math.inf)
    *lower, top = _subtracted(*(_limbs_of(x.where(are_finite, 0.0), count) for x in (a, b)))
    return *lower, top.where(are_finite | a.equals(b), -math.inf)
