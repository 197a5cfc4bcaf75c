"""The kernel. A block of threads takes a tile of ROWS rows through the whole program.

Its threads span ROWS rows and WIDTH instructions, so a large batch fills the card with rows, and a
small one with the independent instructions of a level. A barrier ends each level. A slot is ROWS
numbers in the block's own scratch memory, whose planes hold mantissas, exponents, and the same two
for the derivative along a direction.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from semc.engine.gpu.numbers import Pair, add, load, power_of_two, store, times
from semc.engine.tasks import Task

_LOSS, _MARGINALS, _CURVATURE = (
    constexpr(task.value) for task in (Task.LOSS, Task.MARGINALS, Task.CURVATURE)
)
SIZES = ["count", "variables", "slots", "root", "forward_chunks", "all_chunks"]


@triton.jit(do_not_specialize=SIZES)
def evaluate(
    logits: tensor, direction: tensor, values: tensor, results: tensor, scratch: tensor,
    chunks: tensor, code: tensor, derivatives: tensor, floors: tensor,
    count: tensor, variables: tensor, slots: tensor, root: tensor, forward_chunks: tensor, all_chunks: tensor,
    TASK: constexpr, TIERS: constexpr, ROWS: constexpr, WIDTH: constexpr,
) -> None:  # fmt: skip
    """TIERS is 3 to start in float32, and 2 in float64. `floors` has each tier's least trusted WMC."""
    plane = tl.multiple_of(slots * ROWS, ROWS)
    own = scratch + tl.program_id(0).to(tl.int64) * plane * (4 if TASK == _CURVATURE else 2)
    tile = tl.program_id(0).to(tl.int64) * ROWS
    while tile < count:
        pending = tile + tl.arange(0, WIDTH * ROWS) % ROWS < count
        for tier in tl.static_range(3 - TIERS, 3):
            if tl.max(pending.to(tl.int32)) != 0:
                cells = own.to(tl.pointer_type(tl.float32)) if tier == 0 else own
                pending = _run_tier(
                    logits + tile * variables, direction + tile * variables, values + tile,
                    results + tile * variables, cells, plane, chunks, code, derivatives,
                    tl.load(floors + tier), pending, variables, root, forward_chunks, all_chunks,
                    TASK, tier == 2, ROWS, WIDTH,
                )  # fmt: skip
        tile += tl.num_programs(0) * ROWS


@triton.jit
def _run_tier(
    logits: tensor, direction: tensor, values: tensor, results: tensor, cells: tensor, plane: tensor,
    chunks: tensor, code: tensor, derivatives: tensor, floor: tensor, pending: tensor,
    variables: tensor, root: tensor, forward_chunks: tensor, all_chunks: tensor,
    TASK: constexpr, WIDE: constexpr, ROWS: constexpr, WIDTH: constexpr,
) -> tensor:  # fmt: skip
    """Answer the pending rows that this tier can be trusted with, and return the rest."""
    DUAL: constexpr = TASK == _CURVATURE
    place, row = tl.arange(0, WIDTH * ROWS) // ROWS, tl.arange(0, WIDTH * ROWS) % ROWS
    cells += row
    zero = tl.zeros([WIDTH * ROWS], tl.float64)
    tl.debug_barrier()
    for constant in tl.static_range(2):
        store(cells + constant * ROWS, plane, place == 0, zero + constant, zero, WIDE)
        if DUAL:
            store(cells + constant * ROWS + 2 * plane, plane, place == 0, zero, zero, WIDE)
    invalid = tl.zeros([WIDTH * ROWS], tl.int32)
    first = 0
    while first < variables:
        variable, inside = first + place, first + place < variables
        z = tl.load(logits + row * variables + variable, inside & pending, 0.0).to(tl.float64)
        invalid |= (z != z).to(tl.int32)
        small, exponent = _smaller_weight(z, WIDE)
        large = 1.0 - small * power_of_two(exponent)
        leaf = cells + (2 * variable + 2) * ROWS
        store(leaf, plane, inside, tl.where(z > 0, large, small), tl.where(z > 0, 0.0, exponent), WIDE)
        store(leaf + ROWS, plane, inside, tl.where(z > 0, small, large), tl.where(z > 0, exponent, 0.0), WIDE)
        if DUAL:
            slope = small * large * tl.load(direction + row * variables + variable, inside & pending, 0.0)
            store(leaf + 2 * plane, plane, inside, slope, exponent, WIDE)
            store(leaf + 2 * plane + ROWS, plane, inside, -slope, exponent, WIDE)
        first += WIDTH
    invalid = tl.max(invalid.reshape(WIDTH, ROWS), 0)[None, :].broadcast_to(WIDTH, ROWS).reshape(WIDTH * ROWS)
    tl.debug_barrier()

    _run_chunks(cells, plane, chunks, code, forward_chunks * 0, forward_chunks, place, WIDE, DUAL, ROWS)
    wmc, wmc_exponent = load(cells + root * ROWS, plane, pending, WIDE)
    wmc, wmc_exponent = wmc.to(tl.float64), wmc_exponent.to(tl.float64)
    answered = pending & ((wmc >= floor) | (invalid != 0))  # a wide mantissa is at least 1
    loss = tl.maximum(0.0 - tl.log(wmc) - wmc_exponent * 0.6931471805599453, 0.0)
    tl.store(values + row, tl.where(invalid != 0, float("nan"), loss), answered & (place == 0))

    if TASK != _LOSS:  # noqa: SIM102 - the first test is settled at compile time
        if tl.max(answered.to(tl.int32)) != 0:
            tl.debug_barrier()
            _run_chunks(cells, plane, chunks, code, forward_chunks, all_chunks, place, WIDE, DUAL, ROWS)
            inverse = 1.0 / wmc
            first = 0
            while first < variables:
                wanted, at = (first + place < variables) & answered, row * variables + first + place
                result = _result(
                    cells,
                    plane,
                    derivatives,
                    direction + at,
                    first + place,
                    wanted,
                    root,
                    inverse,
                    -wmc_exponent,
                    TASK,
                    WIDE,
                    ROWS,
                )
                result = tl.where(loss < float("inf"), result, 0.0)
                tl.store(results + at, tl.where(invalid != 0, float("nan"), result), wanted)
                first += WIDTH
    return pending & ~answered


@triton.jit
def _smaller_weight(z: tensor, WIDE: constexpr) -> "Pair":
    """sigmoid(-|z|)."""
    exponent = tl.floor(tl.abs(z) * -1.4426950408889634 + 0.5) if WIDE else tl.zeros_like(z)
    rest = -tl.abs(z)
    if WIDE:
        rest = rest - exponent * 6.93147180369123816490e-01 - exponent * 1.90821492927058770002e-10
        rest = tl.where(tl.abs(rest) < 1.0, rest, 0.0)
    mantissa = tl.exp(rest)
    return mantissa / (1.0 + mantissa * power_of_two(exponent)), exponent


@triton.jit
def _run_chunks(
    cells: tensor, plane: tensor, chunks: tensor, code: tensor, chunk: tensor, stop: tensor, place: tensor,
    WIDE: constexpr, DUAL: constexpr, ROWS: constexpr,
) -> None:  # fmt: skip
    """`runner.chunked` writes each chunk: its outputs, then each term's two operands."""
    AT_ONCE: constexpr = 2 if WIDE or DUAL else 4  # terms whose loads are in flight together
    upcoming = tl.load(chunks + chunk)
    while chunk < stop:
        words, size = code + (upcoming >> 32) + place, ((upcoming >> 8) & 0xFFFFFF).to(tl.int32)
        terms, ends_level = ((upcoming >> 1) & 127).to(tl.int32), upcoming & 1
        chunk += 1
        upcoming = tl.load(chunks + chunk)
        active = place < size
        output = cells + tl.load(words, active, 0) * ROWS
        total, exponent = load(cells, plane, place < 0, WIDE)
        slope, slope_exponent = total, exponent
        term = 0
        while term < terms:
            for ahead in tl.static_range(AT_ONCE):
                used = place < tl.where(term + ahead < terms, size, 0)
                left = cells + tl.load(words + (2 * (term + ahead) + 1) * size, used, 0) * ROWS
                right = cells + tl.load(words + (2 * (term + ahead) + 2) * size, used, 0) * ROWS
                a, a_exponent = load(left, plane, used, WIDE)
                b, b_exponent = load(right, plane, used, WIDE)
                total, exponent = add(total, exponent, a * b, a_exponent + b_exponent, WIDE)
                if DUAL:
                    d, d_exponent = load(left + 2 * plane, plane, used, WIDE)
                    slope, slope_exponent = add(slope, slope_exponent, d * b, d_exponent + b_exponent, WIDE)
                    d, d_exponent = load(right + 2 * plane, plane, used, WIDE)
                    slope, slope_exponent = add(slope, slope_exponent, a * d, a_exponent + d_exponent, WIDE)
            term += AT_ONCE
        store(output, plane, active, total, exponent, WIDE)
        if DUAL:
            store(output + 2 * plane, plane, active, slope, slope_exponent, WIDE)
        if ends_level != 0:
            tl.debug_barrier()


@triton.jit
def _result(
    cells: tensor, plane: tensor, derivatives: tensor, direction: tensor, variable: tensor, wanted: tensor,
    root: tensor, inverse: tensor, inverse_exponent: tensor,
    TASK: constexpr, WIDE: constexpr, ROWS: constexpr,
) -> tensor:  # fmt: skip
    true, true_exponent = load(cells + (2 * variable + 2) * ROWS, plane, wanted, WIDE)
    false, false_exponent = load(cells + (2 * variable + 3) * ROWS, plane, wanted, WIDE)
    scale, exponent = inverse * true * false, inverse_exponent + true_exponent + false_exponent
    by_true = cells + tl.load(derivatives + 2 * variable, wanted, 0) * ROWS
    by_false = cells + tl.load(derivatives + 2 * variable + 1, wanted, 0) * ROWS
    result = times(by_false, plane, wanted, scale, exponent, WIDE) - times(
        by_true, plane, wanted, scale, exponent, WIDE
    )
    result = tl.minimum(tl.maximum(result, -1.0), 1.0)  # exponents past 2^53 are rounded
    p = true.to(tl.float64) * power_of_two(true_exponent.to(tl.float64))
    if TASK == _MARGINALS:
        result = tl.minimum(tl.maximum(p - result, 0.0), 1.0)
    if TASK == _CURVATURE:
        growth = times(cells + root * ROWS + 2 * plane, plane, wanted, inverse, inverse_exponent, WIDE)
        result *= tl.load(direction, wanted, 0.0) * (1.0 - 2.0 * p) - growth
        result += times(by_false + 2 * plane, plane, wanted, scale, exponent, WIDE)
        result -= times(by_true + 2 * plane, plane, wanted, scale, exponent, WIDE)
    return result
