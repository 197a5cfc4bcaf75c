"""The number systems in which a kernel can run a program. A number is a tuple of vectors."""

import math

from llvmlite import ir

from semc.engine.cpu.emit import F32, F64, I32, I64, Value

Number = tuple[Value, ...]

# ln 2 in two parts, so that an exponent times the first is exact.
_LN2 = {F32: (0.693359375, -2.12194440e-4), F64: (6.93147180369123816490e-01, 1.90821492927058770002e-10)}


def _layout(x: Value) -> tuple[ir.VectorType, int, int]:
    """The integer vector of the same size, the bits of the mantissa, and the bias of the exponent."""
    single = x.type.element == F32
    return ir.VectorType(I32 if single else I64, x.type.count), 23 if single else 52, 127 if single else 1023


def power_of_two(exponent: Value) -> Value:
    """For a whole exponent in range. It is 0 below the range, and for NaN."""
    integers, bits, bias = _layout(exponent)
    return ((exponent.at_least(-bias) + (2.0**bits + bias)).reinterpret(integers) << bits).reinterpret(
        exponent.type
    )


def split_exp(x: Value, degree: int) -> tuple[Value, Value]:
    """exp(x) as a mantissa and a whole power of two, for any x ≤ 0."""
    exponent = (x * math.log2(math.e)).intrinsic("rint")
    high, low = _LN2[x.type.element]
    rest = exponent.times_plus(-low, exponent.times_plus(-high, x)).at_least(-1.0).at_most(1.0)
    mantissa = x.like(1 / math.factorial(degree))
    for power in reversed(range(degree)):
        mantissa = mantissa.times_plus(rest, 1 / math.factorial(power))
    return mantissa, exponent


class Plain:
    """Floats."""

    parts = 1

    def of(self, x: Value) -> Number:
        return (x,)

    def scaled(self, mantissa: Value, exponent: Value) -> Number:
        return (mantissa * power_of_two(exponent),)

    def constants(self, like: Value) -> tuple[Number, Number]:
        return self.of(like.like(0.0)), self.of(like.like(1.0))

    def multiply(self, a: Number, b: Number) -> Number:
        return (a[0] * b[0],)

    def add_product(self, total: Number, a: Number, b: Number) -> Number:
        return (a[0].times_plus(b[0], total[0]),)

    def settle(self, a: Number) -> Number:
        """The form in which a number is stored."""
        return a

    def divide(self, a: Number, b: Number) -> Number:
        return (a[0] / b[0],)

    def floats(self, a: Number) -> Number:
        return a

    def log(self, a: Number) -> Value:
        return a[0].to(F64).intrinsic("log")


class Wide(Plain):
    """A mantissa and an exponent of two, both floats, so that nothing underflows. Zero has exponent -inf."""

    parts = 2

    def of(self, x: Value) -> Number:
        lift = 64  # makes a subnormal normal
        return self.scaled(x * 2.0**lift, x.like(-lift))

    def scaled(self, mantissa: Value, exponent: Value) -> Number:
        return self.settle((mantissa, exponent.where(~mantissa.equals(0.0), -math.inf)))

    def multiply(self, a: Number, b: Number) -> Number:
        return a[0] * b[0], a[1] + b[1]

    def add_product(self, total: Number, a: Number, b: Number) -> Number:
        mantissa, exponent = self.multiply(a, b)
        top = exponent.at_least(total[1])
        return mantissa.times_plus(power_of_two(exponent - top), total[0] * power_of_two(total[1] - top)), top

    def settle(self, a: Number) -> Number:
        integers, bits, bias = _layout(a[0])
        raw, field = a[0].reinterpret(integers), (2 * bias + 1) << bits
        mantissa = (raw & ~field | bias << bits).reinterpret(a[0].type)
        shift = ((raw & field) >> bits | (bias + bits) << bits).reinterpret(a[0].type) - (2.0**bits + bias)
        return mantissa, a[1] + shift

    def divide(self, a: Number, b: Number) -> Number:
        return a[0] / b[0], a[1] - b[1]

    def floats(self, a: Number) -> Number:
        # Two factors reach the subnormals and infinity, which one power of two cannot.
        bias = _layout(a[0])[2]
        first = a[1].at_least(1 - bias).at_most(bias)
        return (a[0] * power_of_two((a[1] - first).at_least(-bias).at_most(bias)) * power_of_two(first),)

    def log(self, a: Number) -> Value:
        return a[0].to(F64).intrinsic("log") + a[1].to(F64) * math.log(2)


class Dual(Plain):
    """A number of another system, then its derivative along one direction."""

    def __init__(self, base: Plain) -> None:
        self._base, self.parts = base, 2 * base.parts

    def halves(self, a: Number) -> tuple[Number, Number]:
        return a[: self._base.parts], a[self._base.parts :]

    def of(self, x: Value) -> Number:
        return self._base.of(x) + self._base.of(x.like(0.0))

    def multiply(self, a: Number, b: Number) -> Number:
        (x, dx), (y, dy), base = self.halves(a), self.halves(b), self._base
        return base.multiply(x, y) + base.add_product(base.multiply(x, dy), dx, y)

    def add_product(self, total: Number, a: Number, b: Number) -> Number:
        (t, dt), (x, dx), (y, dy), base = self.halves(total), self.halves(a), self.halves(b), self._base
        return base.add_product(t, x, y) + base.add_product(base.add_product(dt, x, dy), dx, y)

    def settle(self, a: Number) -> Number:
        x, dx = self.halves(a)
        return self._base.settle(x) + self._base.settle(dx)

    def divide(self, a: Number, b: Number) -> Number:
        (x, dx), (y, dy), base = self.halves(a), self.halves(b), self._base
        quotient = base.divide(x, y)
        return quotient + base.divide(base.add_product(dx, (-quotient[0], *quotient[1:]), dy), y)

    def floats(self, a: Number) -> Number:
        x, dx = self.halves(a)
        return self._base.floats(x) + self._base.floats(dx)

    def log(self, a: Number) -> Value:
        return self._base.log(self.halves(a)[0])


class MaxPlus(Plain):
    """Logarithms, with the maximum in place of the sum."""

    def constants(self, like: Value) -> tuple[Number, Number]:
        return (like.like(-math.inf),), (like.like(0.0),)

    def multiply(self, a: Number, b: Number) -> Number:
        return (a[0] + b[0],)

    def add_product(self, total: Number, a: Number, b: Number) -> Number:
        return ((a[0] + b[0]).at_least(total[0]),)

    def log(self, a: Number) -> Value:
        return a[0].to(F64)
