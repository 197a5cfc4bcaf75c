"""Running a program on a batch: tiers, tiles, threads and scratch memory."""

import threading
from typing import NamedTuple

import numpy as np

from semc.engine.cpu import threads
from semc.engine.cpu.machine import Spec, packed
from semc.engine.cpu.native import Kernel, native_kernel
from semc.engine.program import Program
from semc.engine.tasks import VALUE_ONLY, Task, Tier, tiers

_TILE_BYTES = 128  # of one slot: enough work per instruction to hide its decoding
_LARGE_SCRATCH = 2**27
_WORK_PER_THREAD = 4_000_000  # terms times bytes: about 100 µs, the cost of waking a thread
_ALL_ROWS = np.array([-1], np.int64)

_local = threading.local()


class _Plan(NamedTuple):
    kernel: Kernel
    scratch_bytes: int
    lanes: int
    rows_per_thread: int


class Runner:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._code = packed(program)
        self._plans: dict[tuple[Task, int, bool, int, bool], _Plan | None] = {}

    def run(
        self,
        task: Task,
        first: np.ndarray,
        logits: bool,
        second: np.ndarray | None = None,
        repeat: int = 1,
        seed: int = 0,
    ) -> tuple[np.ndarray, np.ndarray, int]:
        """Values, results, and how many rows were not valid input: their values are NaN.

        Inputs must be C-contiguous (rows, variables) arrays of one float type.
        """
        count, variables = first.shape
        count *= repeat
        dtype = first.dtype
        values = np.empty(count, dtype)
        results = values if task in VALUE_ONLY else np.empty((count, variables), dtype)
        rows, attempt = _ALL_ROWS, 0
        while count:
            key = task, dtype.itemsize, logits, attempt, count > 2
            plan = self._plans.get(key) or self._plan(*key)
            if plan is None:
                break
            if attempt:
                rows = np.flatnonzero(values != values)
            if count < 2 * plan.rows_per_thread or threads.count == 1:
                scratch = _scratch(plan.scratch_bytes)
                count = plan.kernel(
                    self._code, scratch, first, second, values, results, rows, 0, count, repeat, seed
                )
            else:
                count = self._run_shared(plan, (first, second, values, results, rows), count, repeat, seed)
            attempt += 1
        return values, results, count

    def _run_shared(
        self, plan: _Plan, arrays: tuple[np.ndarray | None, ...], count: int, repeat: int, seed: int
    ) -> int:
        workers = min(threads.count, count // plan.rows_per_thread)
        step = max(plan.rows_per_thread, count // (8 * workers) // plan.lanes * plan.lanes)

        def work(start: int) -> int:
            scratch = _scratch(plan.scratch_bytes)
            return plan.kernel(self._code, scratch, *arrays, start, min(count, start + step), repeat, seed)

        return threads.share(work, range(0, count, step), workers)

    def _plan(self, task: Task, itemsize: int, logits: bool, attempt: int, tiled: bool) -> _Plan | None:
        program = self.program
        ladder = tiers(task, program.variables, itemsize == 4)
        if attempt == len(ladder):
            return None
        lanes = _TILE_BYTES // (4 if ladder[attempt] is Tier.SINGLE else 8) if tiled else 1
        relative = logits and task in (Task.LOSS, Task.GRADIENT, Task.MARGINALS) and program.log_models >= 0
        spec = Spec(task, ladder[attempt], itemsize == 4, logits, lanes, relative)
        spec = spec._replace(lanes=max(1, lanes // spec.numbers.parts))
        while spec.lanes > 4 and spec.scratch_bytes(program) > _LARGE_SCRATCH:
            spec = spec._replace(lanes=spec.lanes // 2)
        work_per_tile = (len(program.operands) + 10 * program.variables) * spec.bytes_per_lane * spec.lanes
        rows_per_thread = spec.lanes * -(-_WORK_PER_THREAD // work_per_tile)
        plan = _Plan(native_kernel(spec), spec.scratch_bytes(program), spec.lanes, rows_per_thread)
        self._plans[task, itemsize, logits, attempt, tiled] = plan
        return plan


def _scratch(size: int) -> np.ndarray:
    """This thread's scratch memory. It follows the largest program run, never the batch."""
    scratch = getattr(_local, "scratch", None)
    if scratch is None or len(scratch) < size:
        scratch = _local.scratch = np.empty(size, np.uint8)
    return scratch
