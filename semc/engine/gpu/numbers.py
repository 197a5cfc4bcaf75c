"""Numbers in scratch memory, as a mantissa and an exponent of two. Unless WIDE, the exponent is 0."""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

Pair = tuple[tensor, tensor]


@triton.jit
def power_of_two(exponent: tensor) -> tensor:
    """In float64. It is 0 below the range, and for NaN."""
    whole = tl.where(exponent > -1023.0, tl.minimum(exponent, 1023.0), -1023.0).to(tl.int32)
    return ((whole + 1023).to(tl.int64) << 52).to(tl.float64, bitcast=True)


@triton.jit
def load(cells: tensor, plane: tensor, mask: tensor, WIDE: constexpr) -> "Pair":
    """A masked number is zero."""
    mantissa = tl.load(cells, mask, 0.0)
    exponent = tl.load(cells + plane, mask, float("-inf")) if WIDE else tl.zeros_like(mantissa)
    return mantissa, exponent


@triton.jit
def store(
    cells: tensor, plane: tensor, mask: tensor, mantissa: tensor, exponent: tensor, WIDE: constexpr
) -> None:
    if WIDE:
        bits = mantissa.to(tl.int64, bitcast=True)
        shift = ((bits >> 52) & 2047) - 1023
        tl.store(cells + plane, tl.where(mantissa == 0, float("-inf"), exponent + shift.to(tl.float64)), mask)
        mantissa = (bits - (shift << 52)).to(tl.float64, bitcast=True)
    tl.store(cells, mantissa.to(cells.dtype.element_ty), mask)


@triton.jit
def add(mantissa: tensor, exponent: tensor, other: tensor, other_exponent: tensor, WIDE: constexpr) -> "Pair":
    if WIDE:
        top = tl.maximum(exponent, other_exponent)
        mantissa = mantissa * power_of_two(exponent - top) + other * power_of_two(other_exponent - top)
        exponent = top
    else:
        mantissa += other
    return mantissa, exponent


@triton.jit
def times(
    cells: tensor, plane: tensor, mask: tensor, mantissa: tensor, exponent: tensor, WIDE: constexpr
) -> tensor:
    """A stored number times another, as a plain float64."""
    own, own_exponent = load(cells, plane, mask, WIDE)
    product = own.to(tl.float64) * mantissa
    if WIDE:
        product *= power_of_two(own_exponent + exponent)
    return product
