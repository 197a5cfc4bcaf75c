"""Exponentials and exponents of vectors of floats."""

import math

from llvmlite import ir

from semc.engine import rounding
from semc.engine.cpu.emit import F32, F64, I32, I64, Value

LN2, LN2_REST = math.log(2), 2.3190468138462996e-17
# ln 2 in two other parts, so that the exponent of any float times the first is exact.
_SHORT_LN2 = {F32: (0.693359375, -2.12194440e-4), F64: (0.6931471803691238, 1.9082149292705877e-10)}
_LAST_ODD_POWER = 21


def _layout(x: Value) -> tuple[ir.VectorType, int, int]:
    """The integer vector of the same size, the bits of the mantissa, and the bias of the exponent."""
    single = x.type.element == F32
    return ir.VectorType(I32 if single else I64, x.type.count), 23 if single else 52, 127 if single else 1023


def largest_exponent(x: Value) -> int:
    return _layout(x)[2]


def power_of_two(exponent: Value) -> Value:
    """For a whole exponent. One past the largest gives inf; below the range, and NaN, give 0."""
    integers, bits, bias = _layout(exponent)
    # Adding 2^bits leaves the biased exponent in the lowest bits.
    biased = (exponent.at_least(-bias) + (2.0**bits + bias)).reinterpret(integers)
    return (biased << bits).reinterpret(exponent.type)


def exponent_of(x: Value) -> Value:
    """floor(log2 x) for a positive x, and one below the range for 0."""
    integers, bits, bias = _layout(x)
    biased = x.reinterpret(integers) >> bits & (2 * bias + 1)
    # Under the exponent of 2^bits, a mantissa reads as a whole number.
    return (biased | (bias + bits) << bits).reinterpret(x.type) - (2.0**bits + bias)


def nearest_exponent(x: Value) -> Value:
    """The whole n for which exp(x) is nearest to 2^n."""
    return (x * math.log2(math.e)).intrinsic("rint")


def small_exp(x: Value, degree: int) -> Value:
    """By its series, for x within ln 2 / 2 of 0."""
    total = x.like(1 / math.factorial(degree))
    for power in reversed(range(degree)):
        total = total.times_plus(x, 1 / math.factorial(power))
    return total


def exp(x: Value, degree: int) -> Value:
    """For an x whose result does not overflow. It is 0 below the range of normal floats, and for NaN."""
    integers, bits, bias = _layout(x)
    x = x.at_least(-bias * LN2)
    # Adding 2^bits rounds to a whole number, and leaves the biased exponent in the lowest bits.
    shifted = x.times_plus(math.log2(math.e), 2.0**bits + bias)
    exponent = shifted - (2.0**bits + bias)
    power = (shifted.reinterpret(integers) << bits).reinterpret(x.type)
    high, low = _SHORT_LN2[x.type.element]
    return small_exp(exponent.times_plus(-low, exponent.times_plus(-high, x)), degree) * power


def log(x: Value) -> Value:
    """Of a positive normal float64. The library's would take one lane at a time."""
    exponent = exponent_of(x * math.sqrt(2))
    near_one = x * power_of_two(-exponent)
    ratio = (near_one - 1.0) / (near_one + 1.0)  # log x = 2 atanh of this, which is below 0.172
    square, series = ratio * ratio, x.like(2 / _LAST_ODD_POWER)
    for power in range(_LAST_ODD_POWER - 2, 0, -2):
        series = series.times_plus(square, 2 / power)
    return series.times_plus(ratio, exponent * LN2)


def largest_log(x: Value) -> float:
    """Its exponential is inf, and `exp` takes nothing larger."""
    return (largest_exponent(x) + 1) * LN2


def exact_sum(a: Value, b: Value) -> tuple[Value, Value]:
    """Past the floats, nothing counts as lost."""
    total, lost = rounding.exact_sum(a, b)
    return total, lost.where(lost.equals(lost), 0.0)
