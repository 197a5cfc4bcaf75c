"""Running a program on a batch: tiers, tiles, threads and scratch memory."""

import threading
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from semc.engine.cpu import threads
from semc.engine.cpu.code import packed
from semc.engine.cpu.machine import Spec
from semc.engine.cpu.native import Kernel, native_kernel
from semc.engine.program import Program
from semc.engine.queries import MOST_COLUMNS_IN_SINGLE, Query, Readout, Tier, tiers

_TILE_BYTES = 128  # of one slot: enough work per instruction to hide its decoding
_HALF_TILE = 8  # lanes of float64
_TERMS_WORTH_A_KERNEL = 20_000  # below this, idle lanes cost less than generating a narrower one
_FEWEST_TILE_LANES = 4
_LARGE_SCRATCH = 2**27
_WORK_PER_THREAD = 4_000_000  # terms times bytes: about 100 µs, the cost of waking a thread
_WORK_PER_MEMBER = 600_000
_ALL_ROWS = np.array([-1], np.int64)

_local = threading.local()
_packed: WeakKeyDictionary[Program, dict[int, np.ndarray]] = WeakKeyDictionary()


class _Plan(NamedTuple):
    """How one tier runs. Its kernel is generated only if a row reaches it."""

    kernel: Kernel
    code: np.ndarray
    scratch_bytes: int
    lanes: int
    rows_per_thread: int
    rows_per_member: int  # of a team, which is awake already


class Runner:
    """Runs one query. It reads raw memory: `Engine` checks what it is given."""

    def __init__(self, program: Program, query: Query) -> None:
        self._program, self._query = program, query
        self.input_shape = (query.input_width(program.leaves),)
        self._result_width = query.result_width(program.leaves)
        self._plans: dict[tuple[np.dtype, bool, int, int], _Plan | None] = {}

    def run(
        self,
        inputs: np.ndarray,
        given: np.ndarray | None,
        second: np.ndarray | None,
        repeat: int,
        seed: int,
    ) -> tuple[np.ndarray, np.ndarray, int]:
        """Values, results, and how many rows were not valid input: their values are NaN."""
        count, dtype, two_floats = len(inputs) * repeat, inputs.dtype, self._query.two_floats
        values = np.empty((count, 2)) if two_floats else np.empty(count, dtype)
        results = np.empty((count, self._result_width), dtype)
        given_width = 0 if given is None else given.shape[1]
        rows, attempt = _ALL_ROWS, 0
        while count:
            key = (
                dtype,
                given_width > 0,
                1 if count <= 2 else _HALF_TILE if count <= _HALF_TILE else 0,
                attempt,
            )
            plan = self._plans.get(key) or self._plan(*key)
            if plan is None:
                break
            kernel, code, scratch_bytes, _, rows_per_thread, rows_per_member = plan
            if attempt:
                rows = np.flatnonzero(np.isnan(values[:, 0] if two_floats else values))
            if count >= 2 * rows_per_member and (members := threads.members(count // rows_per_member)) > 1:
                arrays = inputs, given, second, values, results, rows
                count = _run_on_team(plan, arrays, count, members, (given_width, repeat, seed))
            elif count < 2 * rows_per_thread or threads.count == 1:
                own = code, _scratch(scratch_bytes), inputs, given, second, values, results, rows
                count = kernel(own, 0, count, given_width, repeat, seed)
            else:
                count = self._run_shared(
                    plan, (inputs, given, second, values, results, rows), count, (given_width, repeat, seed)
                )
            attempt += 1
        return values, results, count

    def _run_shared(
        self, plan: _Plan, arrays: tuple[np.ndarray | None, ...], count: int, integers: tuple[int, ...]
    ) -> int:
        workers = min(threads.count, count // plan.rows_per_thread)
        step = max(plan.rows_per_thread, count // (8 * workers) // plan.lanes * plan.lanes)

        def work(start: int) -> int:
            own = plan.code, _scratch(plan.scratch_bytes), *arrays
            return plan.kernel(own, start, min(count, start + step), *integers)

        return threads.share(work, range(0, count, step), workers)

    def _plan(self, dtype: np.dtype, has_given: bool, few_rows: int, attempt: int) -> _Plan | None:
        """`few_rows` is how many lanes are enough, or 0 for a whole tile."""
        program, query, leaves = self._program, self._query, self._program.leaves
        # A score's rounding counts once for each of its formulas. And float32 cannot tell a flow that
        # evidence made 0 from one that underflowed.
        rounds_little = leaves.columns <= MOST_COLUMNS_IN_SINGLE and not leaves.scores
        has_zero_flows = has_given and query.readout is Readout.FLOWS
        ladder = tiers(query, may_use_single=dtype == np.float32 and rounds_little and not has_zero_flows)
        if attempt == len(ladder):
            return None
        spec = Spec(query, ladder[attempt], single=dtype == np.float32, lanes=1)
        if spec.tier in (Tier.WIDE, Tier.VAST):  # too rare to be worth a second kernel for single rows
            spec = spec._replace(lanes=8 if spec.tier is Tier.WIDE else _FEWEST_TILE_LANES)
        elif few_rows != 1:
            is_worth_halving = few_rows and len(program.operands) > _TERMS_WORTH_A_KERNEL
            spec = spec._replace(
                lanes=min(_TILE_BYTES // spec.bytes_per_lane, few_rows if is_worth_halving else _TILE_BYTES)
            )
        fewest_lanes = 1 if spec.tier is Tier.VAST else _FEWEST_TILE_LANES
        while spec.lanes > fewest_lanes and spec.scratch_bytes(program) > _LARGE_SCRATCH:
            spec = spec._replace(lanes=spec.lanes // 2)
        runs_backward = query.readout not in (Readout.NOTHING, Readout.STATE)
        terms = len(program.operands) if runs_backward else int(program.starts[program.forward])
        work_per_tile = (
            (terms + 10 * leaves.columns) * max(1, query.components) * spec.bytes_per_lane * spec.lanes
        )
        rows_per_thread = spec.lanes * -(-_WORK_PER_THREAD // work_per_tile)
        plan = _Plan(
            native_kernel(spec),
            _code_of(program, spec.parts * spec.lanes),
            spec.scratch_bytes(program),
            spec.lanes,
            rows_per_thread,
            spec.lanes * -(-_WORK_PER_MEMBER // work_per_tile),
        )
        self._plans[dtype, has_given, few_rows, attempt] = plan
        return plan


def _run_on_team(
    plan: _Plan, arrays: tuple[np.ndarray | None, ...], count: int, members: int, integers: tuple[int, ...]
) -> int:
    assert threads.team
    step, scratch = -(-count // (members * plan.lanes)) * plan.lanes, _scratch(members * plan.scratch_bytes)
    shares = {
        start: (plan.code, scratch[start // step * plan.scratch_bytes :], *arrays)
        for start in range(0, count, step)
    }
    calls = [(id(own), start, min(count, start + step), *integers) for start, own in shares.items()]
    return threads.team.run(plan.kernel, calls)


def _code_of(program: Program, slot_length: int) -> np.ndarray:
    """One copy serves every query."""
    known = _packed.setdefault(program, {})
    if slot_length not in known:
        known[slot_length] = packed(program, slot_length)
    return known[slot_length]


def _scratch(size: int) -> np.ndarray:
    """This thread's scratch memory. It follows the largest program run, never the batch."""
    scratch = getattr(_local, "scratch", None)
    if scratch is None or len(scratch) < size:
        scratch = _local.scratch = np.empty(size, np.uint8)
    return scratch
