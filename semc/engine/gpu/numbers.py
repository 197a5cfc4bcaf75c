"""Numbers in scratch memory: a mantissa, an exponent of two, a rank, and a slope. Each has a plane.

Unless WIDE, the exponent and the rank are 0. The rank is minus a count of masks, and a number is nothing
beside one of a higher rank. Zero has -inf for both. If DUAL, the slope is the mantissa's derivative.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

Number = tuple[tensor, tensor, tensor, tensor]


@triton.jit
def power_of_two(exponent: tensor) -> tensor:
    """In float64. It is 0 below the range, and for NaN."""
    whole = tl.where(exponent > -1023.0, tl.minimum(exponent, 1023.0), -1023.0).to(tl.int32)
    return ((whole + 1023).to(tl.int64) << 52).to(tl.float64, bitcast=True)


@triton.jit
def load(cells: tensor, plane: tensor, active: tensor, WIDE: constexpr, DUAL: constexpr) -> "Number":
    """It is zero where not active."""
    mantissa = tl.load(cells, active, 0.0)
    zero = tl.full(mantissa.shape, 0.0, mantissa.dtype)
    exponent = tl.load(cells + plane, active, float("-inf")) if WIDE else zero
    rank = tl.load(cells + 2 * plane, active, float("-inf")) if WIDE else zero
    slope = tl.load(cells + 3 * plane, active, 0.0) if DUAL else zero
    return mantissa, exponent, rank, slope


@triton.jit
def store(
    cells: tensor, plane: tensor, active: tensor, number: "Number", WIDE: constexpr, DUAL: constexpr
) -> None:
    mantissa, exponent, rank, slope = number
    if WIDE:
        bits = mantissa.to(tl.int64, bitcast=True)
        shift = ((bits >> 52) & 2047) - 1023
        tl.store(
            cells + plane, tl.where(mantissa == 0, float("-inf"), exponent + shift.to(tl.float64)), active
        )
        tl.store(cells + 2 * plane, tl.where(mantissa == 0, float("-inf"), rank), active)
        mantissa = (bits - (shift << 52)).to(tl.float64, bitcast=True)
        if DUAL:
            slope *= power_of_two(-shift.to(tl.float64))
    tl.store(cells, mantissa.to(cells.dtype.element_ty), active)
    if DUAL:
        tl.store(cells + 3 * plane, slope, active)


@triton.jit
def multiply(a: "Number", b: "Number", WIDE: constexpr, DUAL: constexpr) -> "Number":
    mantissa, exponent, rank, slope = a
    other, other_exponent, other_rank, other_slope = b
    if WIDE:
        exponent += other_exponent
        rank += other_rank
    if DUAL:
        slope = slope * other + mantissa * other_slope
    return mantissa * other, exponent, rank, slope


@triton.jit
def add(a: "Number", b: "Number", WIDE: constexpr, DUAL: constexpr) -> "Number":
    mantissa, exponent, rank, slope = a
    other, other_exponent, other_rank, other_slope = b
    if WIDE:
        exponent = tl.where(rank < other_rank, float("-inf"), exponent)
        other_exponent = tl.where(other_rank < rank, float("-inf"), other_exponent)
        top = tl.maximum(exponent, other_exponent)
        scale, other_scale = power_of_two(exponent - top), power_of_two(other_exponent - top)
        mantissa = mantissa * scale + other * other_scale
        if DUAL:
            slope = slope * scale + other_slope * other_scale
        exponent = top
        rank = tl.maximum(rank, other_rank)
    else:
        mantissa += other
        if DUAL:
            slope += other_slope
    return mantissa, exponent, rank, slope


@triton.jit
def share(part: "Number", total: "Number", WIDE: constexpr, DUAL: constexpr) -> tensor:
    """part / total as a plain float64, or if DUAL its derivative. It is 0 if the total is."""
    mantissa, exponent, rank, slope = part
    divisor, total_exponent, total_rank, total_slope = total
    inverse = 1.0 / divisor.to(tl.float64)
    quotient = mantissa.to(tl.float64) * inverse
    if DUAL:
        quotient = slope * inverse - quotient * (total_slope * inverse)
    if WIDE:
        quotient *= power_of_two(exponent - total_exponent)
        quotient = tl.where(rank - total_rank == 0, quotient, 0.0)
    return quotient
