"""Our own thread pool, which survives a fork; and the team that torch may lend in its place."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import TYPE_CHECKING

from semc.errors import InputError

if TYPE_CHECKING:
    from semc.engine.cpu.team import Team


def _default_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("SEMC_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() and int(asked) else min(cores, 16)


count = _default_count()
team: Team | None = None
_jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
_helpers: list[threading.Thread] = []


def set_num_threads(threads: int) -> None:
    """Set the most threads that one call may use. Results do not depend on it."""
    global count
    if threads < 1:
        raise InputError(f"the number of threads must be at least 1, not {threads}")
    count = threads


def members(wanted: int) -> int:
    """How many of the team's threads a call may use. With only one, it shares its work through `share`."""
    return min(wanted, count, team.size()) if team else 1


def share(work: Callable[[int], int], pieces: range, threads: int) -> int:
    """The sum of `work` over the pieces. The caller works too, and never waits for a helper to wake."""
    unclaimed = iter(pieces)
    outcomes: list[int | BaseException] = []
    finished = threading.Lock()
    finished.acquire()
    countdown = iter(range(len(pieces) - 1, -1, -1))

    def help_out() -> None:
        for piece in unclaimed:
            try:
                outcomes.append(work(piece))
            except BaseException as error:
                outcomes.append(error)
            if next(countdown) == 0:
                finished.release()

    while len(_helpers) < threads - 1:
        _helpers.append(threading.Thread(target=_serve, args=(_jobs,), name="semc", daemon=True))
        _helpers[-1].start()
    for _ in range(threads - 1):
        _jobs.put(help_out)
    help_out()
    finished.acquire()
    total = 0
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
        total += outcome
    return total


def _serve(jobs: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        jobs.get()()


def _forget_helpers() -> None:
    """OpenMP would wait for ever for the threads that a fork leaves behind."""
    global _jobs, team
    _jobs, team = SimpleQueue(), None
    _helpers.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_helpers)
