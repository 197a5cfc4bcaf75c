"""Calling a kernel on a batch: its scratch memory, and the threads that share its rows."""

import threading
from typing import NamedTuple

import numpy as np

from semc.engine.cpu import threads
from semc.engine.cpu.native import Kernel

Arrays = tuple[np.ndarray | None, ...]

_WORK_PER_THREAD = 4_000_000  # about 100 µs, the cost of waking a thread
_WORK_PER_MEMBER = 600_000  # of a team, which is awake already

_local = threading.local()


class Plan(NamedTuple):
    """The kernel's first two arrays are the code and the scratch memory."""

    kernel: Kernel
    code: np.ndarray
    scratch_bytes: int
    lanes: int
    bytes_per_lane: int  # of one number
    work_per_tile: int  # terms times bytes
    keeps_scratch: bool = True  # which it should only if the size follows the constraint alone

    def rows_for(self, work: int) -> int:
        return self.lanes * -(-work // self.work_per_tile)

    def scratch(self, callers: int = 1) -> np.ndarray:
        """That of this thread."""
        scratch, size = getattr(_local, "scratch", None), callers * self.scratch_bytes
        if scratch is None or len(scratch) < size:
            scratch = np.empty(size, np.uint8)
            if self.keeps_scratch:
                _local.scratch = scratch
        return scratch


def run_rows(plan: Plan, arrays: Arrays, count: int, integers: tuple[int, int, int]) -> int:
    """The sum of what the kernel's calls return."""
    if count > plan.lanes:
        if (members := threads.members(count // plan.rows_for(_WORK_PER_MEMBER))) > 1:
            return _on_team(plan, arrays, count, members, integers)
        if (workers := min(threads.count, count // plan.rows_for(_WORK_PER_THREAD))) > 1:
            return _on_own_threads(plan, arrays, count, workers, integers)
    return plan.kernel((plan.code, plan.scratch(), *arrays), 0, count, *integers)


def _on_team(plan: Plan, arrays: Arrays, count: int, members: int, integers: tuple[int, ...]) -> int:
    assert threads.team
    step, scratch = -(-count // (members * plan.lanes)) * plan.lanes, plan.scratch(members)
    shares = {
        start: (plan.code, scratch[start // step * plan.scratch_bytes :], *arrays)
        for start in range(0, count, step)
    }
    calls = [(id(own), start, min(count, start + step), *integers) for start, own in shares.items()]
    return threads.team.run(plan.kernel, calls)


def _on_own_threads(plan: Plan, arrays: Arrays, count: int, workers: int, integers: tuple[int, ...]) -> int:
    step = max(plan.rows_for(_WORK_PER_THREAD), count // (8 * workers) // plan.lanes * plan.lanes)

    def work(start: int) -> int:
        return plan.kernel((plan.code, plan.scratch(), *arrays), start, min(count, start + step), *integers)

    return threads.share(work, range(0, count, step), workers)
