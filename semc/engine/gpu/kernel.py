"""The kernel, which is the primitive. A block of threads takes a tile of ROWS rows through the whole program.

Its threads span ROWS rows and WIDTH instructions, so a large batch fills the card with rows, and a
small one with the independent instructions of a level. A barrier ends each level. A slot is ROWS
numbers in the block's own scratch memory. The arrays are those of `Weights`, `Counted` and `Outcome`.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from semc.engine.gpu.leaves import (
    LARGE_RANK,
    Pair,
    Survey,
    read_other,
    read_sigmoid,
    row_max,
    store_others,
    store_sigmoids,
    survey_masks,
)
from semc.engine.gpu.masks import LOSS_COLUMNS
from semc.engine.gpu.numbers import Number, add, load, multiply, store
from semc.engine.queries import Readout

_NOTHING, _FLOWS = constexpr(Readout.NOTHING.name), constexpr(Readout.FLOWS.name)
_PARTS = constexpr(LOSS_COLUMNS)
SIZES = ["count", "sigmoids", "others", "slots", "root", "forward_chunks", "all_chunks"]
# The entries of `bounds`. The first two are the least totals that float32 and float64 are trusted with.
_LIFTS, _LEAST_LOSS, _LARGEST_LOSS = constexpr(2), constexpr(3), constexpr(4)


@triton.jit(do_not_specialize=SIZES)
def evaluate(
    logits: tensor, labels: tensor, direction: tensor, by_sigmoids: tensor,
    factors: tensor, wholes: tensor, masks: tensor, rates: tensor, flows: tensor,
    losses: tensor, scratch: tensor, chunks: tensor, code: tensor, derivatives: tensor, bounds: tensor,
    count: tensor, sigmoids: tensor, others: tensor, slots: tensor, root: tensor,
    forward_chunks: tensor, all_chunks: tensor,
    READOUT: constexpr, LABELLED: constexpr, DUAL: constexpr, IN_PARTS: constexpr,
    TIERS: constexpr, ROWS: constexpr, WIDTH: constexpr,
) -> None:  # fmt: skip
    """TIERS is 3 to start in float32, 2 in float64, and 1 in wide numbers."""
    plane = tl.multiple_of(slots * ROWS, ROWS)
    own = scratch + tl.program_id(0).to(tl.int64) * plane * (4 if DUAL else 3)
    tile = tl.program_id(0).to(tl.int64) * ROWS
    while tile < count:
        row = tile + tl.arange(0, WIDTH * ROWS) % ROWS
        pending, at, other_at = row < count, row * sigmoids, row * others
        for tier in tl.static_range(3 - TIERS, 3):
            if tl.max(pending.to(tl.int32)) != 0:
                cells = own.to(tl.pointer_type(tl.float32)) if tier == 0 else own
                pending = _run_tier(
                    logits + at, labels + at, direction + at, by_sigmoids + at,
                    factors + other_at, wholes + other_at, masks + other_at, rates + other_at,
                    flows + other_at, losses + row * (_PARTS if IN_PARTS else 1),
                    cells, plane, chunks, code, derivatives, bounds,
                    pending, sigmoids, others, root, forward_chunks, all_chunks,
                    READOUT, LABELLED, DUAL, IN_PARTS, tier, ROWS, WIDTH,
                )  # fmt: skip
        tile += tl.num_programs(0) * ROWS


@triton.jit
def _run_tier(
    logits: tensor, labels: tensor, direction: tensor, by_sigmoids: tensor,
    factors: tensor, wholes: tensor, masks: tensor, rates: tensor, flows: tensor, losses: tensor,
    cells: tensor, plane: tensor, chunks: tensor, code: tensor, derivatives: tensor, bounds: tensor,
    pending: tensor, sigmoids: tensor, others: tensor, root: tensor,
    forward_chunks: tensor, all_chunks: tensor,
    READOUT: constexpr, LABELLED: constexpr, DUAL: constexpr, IN_PARTS: constexpr,
    TIER: constexpr, ROWS: constexpr, WIDTH: constexpr,
) -> tensor:  # fmt: skip
    """Answer the pending rows that this tier can be trusted with, and return the rest."""
    WIDE: constexpr = TIER == 2
    place = tl.arange(0, WIDTH * ROWS) // ROWS
    cells += tl.arange(0, WIDTH * ROWS) % ROWS
    zero = tl.zeros([WIDTH * ROWS], tl.float64)
    if WIDE:
        large_mask, small_mask, has_no_third = survey_masks(
            logits, masks, sigmoids, others, place, pending, ROWS, WIDTH
        )
    else:
        large_mask, small_mask, has_no_third = zero, zero, pending
    tl.debug_barrier()
    for constant in tl.static_range(2):
        store(cells + constant * ROWS, plane, place == 0, (zero + constant, zero, zero, zero), WIDE, DUAL)
    nans = store_sigmoids(
        cells, plane, logits, labels, direction, sigmoids, place, pending, small_mask,
        LABELLED, WIDE, DUAL, ROWS, WIDTH,
    )  # fmt: skip
    other_nans, largest_whole = store_others(
        cells, plane, factors, wholes, masks, rates, sigmoids, others, place, pending, small_mask,
        WIDE, DUAL, ROWS, WIDTH,
    )  # fmt: skip
    failed = row_max(nans | other_nans, ROWS, WIDTH) != 0
    tl.debug_barrier()

    _run_chunks(cells, plane, chunks, code, forward_chunks * 0, forward_chunks, place, WIDE, DUAL, ROWS)
    total = load(cells + root * ROWS, plane, pending, WIDE, DUAL)
    if WIDE:
        gain = (row_max(largest_whole, ROWS, WIDTH) + 1.0) * tl.load(bounds + _LIFTS)
        failed |= ~_is_exact(total, gain, (large_mask, small_mask, has_no_third))
        answered = pending
    else:
        # Floats run only without scores, so no value or derivative exceeds 1. An underflow then costs the
        # total, and any flow, at most the least normal float. The bound is far above all that they can cost.
        answered = pending & ((total[0].to(tl.float64) >= tl.load(bounds + TIER)) | failed)
    _store_loss(losses, bounds, answered & (place == 0), failed, total, large_mask, small_mask, IN_PARTS)

    if READOUT != _NOTHING:  # noqa: SIM102 - the first test is settled at compile time
        if tl.max(answered.to(tl.int32)) != 0:
            tl.debug_barrier()
            _run_chunks(cells, plane, chunks, code, forward_chunks, all_chunks, place, WIDE, DUAL, ROWS)
            first = 0
            while first < sigmoids:
                index, wanted = first + place, (first + place < sigmoids) & answered
                result = read_sigmoid(
                    cells, plane, derivatives, index, wanted, total, READOUT == _FLOWS, WIDE, DUAL, ROWS
                )
                tl.store(by_sigmoids + index, tl.where(failed, float("nan"), result), wanted)
                first += WIDTH
            first = 0
            while first < others:
                other, needed = first + place, (first + place < others) & answered
                flow = read_other(cells, plane, derivatives, sigmoids, other, needed, total, WIDE, DUAL, ROWS)
                tl.store(flows + other, tl.where(failed, float("nan"), flow), needed)
                first += WIDTH
    return pending & ~answered


@triton.jit
def _is_exact(total: "Number", gain: tensor, survey: "Survey") -> tensor:
    """Whether wide numbers can be trusted. Masks aside, no value or derivative exceeds exp(gain).

    So whatever contributes to the total has an exponent within `reach`, where whole numbers are exact. And
    what was dropped for its rank is negligible if one more mask outweighs that reach: a small mask alone,
    and a large one beside all the small ones that the total has. A mask of a third size is ranked as one of
    the two, which is right as long as the total has none.
    """
    _, exponent, rank, _ = total
    large_mask, small_mask, has_no_third = survey
    reach = 2.0 * (tl.abs(exponent) + gain) + 4096.0
    _, small_count = _counts(rank)
    large_outweighs = (large_mask == small_mask) | (small_count * small_mask + reach < large_mask * 0.9921875)
    ranks_hold = (large_mask == 0) | ((reach < small_mask) & large_outweighs & (has_no_third | (rank == 0)))
    return (rank == float("-inf")) | ((reach < 4503599627370496.0) & ranks_hold)  # 2^52


@triton.jit
def _counts(rank: tensor) -> "Pair":
    """Of large masks and of small ones."""
    large_count = tl.floor(rank * (-1.0 / LARGE_RANK))
    return large_count, -rank - large_count * LARGE_RANK


@triton.jit
def _store_loss(
    losses: tensor, bounds: tensor, active: tensor, failed: tensor, total: "Number",
    large_mask: tensor, small_mask: tensor, IN_PARTS: constexpr,
) -> None:  # fmt: skip
    mantissa, exponent, rank, _ = total
    has_mass = rank > float("-inf")
    rest = 0.0 - tl.log(mantissa.to(tl.float64))
    halvings = tl.where(has_mass, -exponent.to(tl.float64), 0.0)
    large_count, small_count = _counts(tl.where(has_mass, rank.to(tl.float64), 0.0))
    if IN_PARTS:
        tl.store(losses + 1, halvings, active)
        tl.store(losses + 2, large_count, active)
        tl.store(losses + 3, small_count, active)
        tl.store(losses + 4, large_mask, active)
        tl.store(losses + 5, small_mask, active)
        loss = rest
    else:
        loss = rest + halvings * 0.6931471805599453 + large_count * large_mask + small_count * small_mask
        # A loss past the largest float becomes that float, since infinity means that there is no mass.
        loss = tl.minimum(tl.maximum(loss, tl.load(bounds + _LEAST_LOSS)), tl.load(bounds + _LARGEST_LOSS))
    tl.store(losses, tl.where(failed, float("nan"), tl.where(has_mass, loss, float("inf"))), active)


@triton.jit
def _run_chunks(
    cells: tensor, plane: tensor, chunks: tensor, code: tensor, chunk: tensor, stop: tensor, place: tensor,
    WIDE: constexpr, DUAL: constexpr, ROWS: constexpr,
) -> None:  # fmt: skip
    """`launch.chunked` writes each chunk: its outputs, then each term's two operands."""
    AT_ONCE: constexpr = 2 if WIDE or DUAL else 4  # terms whose loads are in flight together
    upcoming = tl.load(chunks + chunk)
    while chunk < stop:
        words, size = code + (upcoming >> 32) + place, ((upcoming >> 8) & 0xFFFFFF).to(tl.int32)
        terms, ends_level = ((upcoming >> 1) & 127).to(tl.int32), upcoming & 1
        chunk += 1
        upcoming = tl.load(chunks + chunk)
        active = place < size
        output = cells + tl.load(words, active, 0) * ROWS
        total = load(cells, plane, place < 0, WIDE, DUAL)
        term = 0
        while term < terms:
            for ahead in tl.static_range(AT_ONCE):
                used = place < tl.where(term + ahead < terms, size, 0)
                left = cells + tl.load(words + (2 * (term + ahead) + 1) * size, used, 0) * ROWS
                right = cells + tl.load(words + (2 * (term + ahead) + 2) * size, used, 0) * ROWS
                a, b = load(left, plane, used, WIDE, DUAL), load(right, plane, used, WIDE, DUAL)
                total = add(total, multiply(a, b, WIDE, DUAL), WIDE, DUAL)
            term += AT_ONCE
        store(output, plane, active, total, WIDE, DUAL)
        if ends_level != 0:
            tl.debug_barrier()
