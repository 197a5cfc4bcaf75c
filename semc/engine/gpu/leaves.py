"""The kernel's first and last steps: storing the leaves' weights, and reading their flows.

Every pointer into a batch is each lane's own, to the start of its row.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from semc.engine.gpu.masks import LEAST_MASK, LN2_REST, SHORT_LN2, SHORT_WHOLE
from semc.engine.gpu.numbers import Number, load, multiply, power_of_two, share, store
from semc.engine.leaves import FIRST_LEAF

Pair = tuple[tensor, tensor]
Survey = tuple[tensor, tensor, tensor]

LARGE_RANK = constexpr(2.0**26)  # of a row's large mask. The small one has 1, and no model meets so many.
_FIRST_LEAF, _LEAST_MASK = constexpr(FIRST_LEAF), constexpr(LEAST_MASK)
_SHORT_LN2, _LN2_REST, _SHORT_WHOLE = constexpr(SHORT_LN2), constexpr(LN2_REST), constexpr(SHORT_WHOLE)


@triton.jit
def row_max(x: tensor, ROWS: constexpr, WIDTH: constexpr) -> tensor:
    return tl.max(x.reshape(WIDTH, ROWS), 0)[None, :].broadcast_to(WIDTH, ROWS).reshape(WIDTH * ROWS)


@triton.jit
def survey_masks(
    logits: tensor, masks: tensor, sigmoids: tensor, others: tensor, place: tensor, pending: tensor,
    ROWS: constexpr, WIDTH: constexpr,
) -> "Survey":  # fmt: skip
    """Each row's largest and smallest mask, or 0, and whether all its masks are exactly one of the two."""
    large = tl.zeros([WIDTH * ROWS], tl.float64)
    small = large + float("inf")
    first = 0
    while first < sigmoids + others:
        size = tl.abs(_mask_at(logits, masks, sigmoids, others, first + place, pending))
        large = tl.maximum(large, size)
        small = tl.where((size > 0) & (size < small), size, small)
        first += WIDTH
    large = row_max(large, ROWS, WIDTH)
    small = tl.minimum(-row_max(-small, ROWS, WIDTH), large)
    strays = tl.zeros([WIDTH * ROWS], tl.int32)
    first = 0
    while first < sigmoids + others:
        mask = _mask_at(logits, masks, sigmoids, others, first + place, pending)
        strays |= ((mask != 0) & (mask != large) & (mask != small)).to(tl.int32)
        first += WIDTH
    return large, small, row_max(strays, ROWS, WIDTH) == 0


@triton.jit
def _mask_at(
    logits: tensor, masks: tensor, sigmoids: tensor, others: tensor, index: tensor, pending: tensor
) -> tensor:
    size = tl.abs(tl.load(logits + index, pending & (index < sigmoids), 0.0).to(tl.float64))
    other = index - sigmoids
    mask = tl.load(masks + other, pending & (other >= 0) & (other < others), 0.0)
    return tl.where((size >= _LEAST_MASK) & (size < float("inf")), size, mask)


@triton.jit
def store_sigmoids(
    cells: tensor, plane: tensor, logits: tensor, labels: tensor, direction: tensor, sigmoids: tensor,
    place: tensor, pending: tensor, small_mask: tensor,
    LABELLED: constexpr, WIDE: constexpr, DUAL: constexpr, ROWS: constexpr, WIDTH: constexpr,
) -> tensor:  # fmt: skip
    """Returns 1 in the lanes that met a NaN."""
    invalid, zero = tl.zeros([WIDTH * ROWS], tl.int32), tl.zeros([WIDTH * ROWS], tl.float64)
    first = 0
    while first < sigmoids:
        index, inside = first + place, first + place < sigmoids
        z = tl.load(logits + index, inside & pending, 0.0).to(tl.float64)
        invalid |= (z != z).to(tl.int32)
        size, is_masked = tl.abs(z), tl.abs(z) >= _LEAST_MASK
        odds, exponent = _exponential(tl.where(is_masked, 0.0, -size), WIDE)
        scale = tl.where(is_masked, 0.0, power_of_two(exponent))
        unlikely = odds / (1.0 + odds * scale)
        plain = unlikely * scale
        likely = 1.0 - plain
        unlikely = tl.where(size == float("inf"), 0.0, unlikely) if WIDE else plain
        rank = _rank(tl.where(is_masked, size, 0.0), small_mask)
        rate = zero  # of the likely side's log-odds
        if DUAL:
            rate = tl.load(direction + index, inside & pending, 0.0).to(tl.float64)
            rate = tl.where(z > 0, rate, -rate)
        likely_side = tl.where(z > 0, 0, 1)
        if LABELLED:
            label = tl.load(labels + index, inside & pending, -1.0)
            is_known, is_likely = label >= 0, (label > 0) == (z > 0)
            likely = tl.where(is_known & ~is_likely, 0.0, likely)
            unlikely = tl.where(is_known & is_likely, 0.0, unlikely)
        leaf = _FIRST_LEAF + 2 * index
        slope = likely * rate
        store(
            cells + (leaf + likely_side) * ROWS,
            plane,
            inside,
            (likely, zero, zero, slope * plain),
            WIDE,
            DUAL,
        )
        weight = unlikely, exponent, rank, -slope * unlikely
        store(cells + (leaf + 1 - likely_side) * ROWS, plane, inside, weight, WIDE, DUAL)
        first += WIDTH
    return invalid


@triton.jit
def store_others(
    cells: tensor, plane: tensor, factors: tensor, wholes: tensor, masks: tensor, rates: tensor,
    sigmoids: tensor, others: tensor, place: tensor, pending: tensor, small_mask: tensor,
    WIDE: constexpr, DUAL: constexpr, ROWS: constexpr, WIDTH: constexpr,
) -> "Pair":  # fmt: skip
    """Returns 1 in the lanes that met a NaN, and the largest whole that each met, or 0."""
    invalid, largest = tl.zeros([WIDTH * ROWS], tl.int32), tl.zeros([WIDTH * ROWS], tl.float64)
    first = 0
    while first < others:
        index, inside = first + place, first + place < others
        factor, whole = (
            tl.load(factors + index, inside & pending, 0.0),
            tl.load(wholes + index, inside & pending, 0.0),
        )
        mask = tl.abs(tl.load(masks + index, inside & pending, 0.0))
        invalid |= (factor != factor).to(tl.int32)
        largest = tl.maximum(largest, whole)
        mantissa, exponent = _exponential(whole if WIDE else whole - mask, WIDE)
        mantissa *= factor
        slope = mantissa * tl.load(rates + index, inside & pending, 0.0) if DUAL else mantissa
        weight = mantissa, exponent, _rank(mask, small_mask), slope
        store(cells + (_FIRST_LEAF + 2 * sigmoids + index) * ROWS, plane, inside, weight, WIDE, DUAL)
        first += WIDTH
    return invalid, largest


@triton.jit
def _rank(mask: tensor, small_mask: tensor) -> tensor:
    return tl.where(mask > small_mask, -LARGE_RANK, tl.where(mask > 0, -1.0, 0.0)).to(tl.float64)


@triton.jit
def _exponential(x: tensor, WIDE: constexpr) -> "Pair":
    """A mantissa and an exponent. The products with the short ln 2 are exact, fused or not."""
    exponent = tl.floor(x * 1.4426950408889634 + 0.5) if WIDE else tl.zeros_like(x)
    if WIDE:
        many = tl.floor(exponent * (1.0 / _SHORT_WHOLE) + 0.5) * _SHORT_WHOLE
        x = x - many * _SHORT_LN2 - (exponent - many) * _SHORT_LN2 - exponent * _LN2_REST
    return tl.exp(x), exponent


@triton.jit
def read_sigmoid(
    cells: tensor, plane: tensor, derivatives: tensor, index: tensor, wanted: tensor, total: "Number",
    FLOWS: constexpr, WIDE: constexpr, DUAL: constexpr, ROWS: constexpr,
) -> tensor:  # fmt: skip
    """The flow of true; or the gradient, which holds whether or not flows count models where it is free."""
    leaf = _FIRST_LEAF + 2 * index
    true = _flow(cells, plane, derivatives, leaf, wanted, WIDE, DUAL, ROWS)
    if FLOWS:
        result = share(true, total, WIDE, DUAL)
        if not DUAL:
            result = tl.minimum(result, 1.0)
    else:
        false = _flow(cells, plane, derivatives, leaf + 1, wanted, WIDE, DUAL, ROWS)
        rise = multiply(true, load(cells + (leaf + 1) * ROWS, plane, wanted, WIDE, DUAL), WIDE, DUAL)
        fall = multiply(false, load(cells + leaf * ROWS, plane, wanted, WIDE, DUAL), WIDE, DUAL)
        result = share(fall, total, WIDE, DUAL) - share(rise, total, WIDE, DUAL)
    return result


@triton.jit
def read_other(
    cells: tensor, plane: tensor, derivatives: tensor, sigmoids: tensor, index: tensor, wanted: tensor,
    total: "Number", WIDE: constexpr, DUAL: constexpr, ROWS: constexpr,
) -> tensor:  # fmt: skip
    flow = _flow(cells, plane, derivatives, _FIRST_LEAF + 2 * sigmoids + index, wanted, WIDE, DUAL, ROWS)
    return share(flow, total, WIDE, DUAL)


@triton.jit
def _flow(
    cells: tensor, plane: tensor, derivatives: tensor, leaf: tensor, wanted: tensor,
    WIDE: constexpr, DUAL: constexpr, ROWS: constexpr,
) -> "Number":  # fmt: skip
    """Not yet divided by the total."""
    derivative = load(cells + tl.load(derivatives + leaf, wanted, 0) * ROWS, plane, wanted, WIDE, DUAL)
    return multiply(derivative, load(cells + leaf * ROWS, plane, wanted, WIDE, DUAL), WIDE, DUAL)
