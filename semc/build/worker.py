"""Running a job in a child process, which can be timed, measured and killed whatever it is doing.

PySDD exits or crashes on trouble and ignores Ctrl-C. The child is a plain subprocess, so it also works
from a notebook or a script with no `__main__` guard. An idle one is kept for the next job.
"""

import atexit
import math
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil

from semc.build.child import GREETING
from semc.build.memory import address_space_limit, default_budget
from semc.caches import cache_home
from semc.errors import LimitError, SemcError
from semc.forks import no_fork, once

Progress = Callable[[str, Any], None]  # the stage, and details

_POLL_SECONDS = 0.02
_REPEAT_SECONDS = 1.0  # the last report is repeated, so that its listener can act as time passes
_LARGEST_IDLE_BYTES = 2**29


@dataclass(frozen=True)
class Budget:
    seconds: float | None = None
    memory: int | None = None  # bytes; by default, see `default_budget`


class CrashError(LimitError):
    """The child died. `stage` is the last one that it reported."""

    def __init__(self, message: str, stage: str = "") -> None:
        super().__init__(message)
        self.stage = stage


class StoppedError(LimitError):
    """This process ended the child on purpose, so nothing should be tried again."""


class _Worker:
    def __init__(self) -> None:
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
            "OPENBLAS_NUM_THREADS": "1",
            "OMP_NUM_THREADS": "1",
            "NUMBA_OPT": "0",  # a loop is optimised once, as a whole, after Numba is done with it
            "MALLOC_ARENA_MAX": "1",  # glibc would reserve 64 MiB of address space for each thread
        }
        with no_fork():  # Popen waits for a pipe to close, which a fork would hold open
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "semc.build.child"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=environment,
                start_new_session=True,  # Ctrl-C reaches the parent alone, which then kills the child
            )
        self.stopped = False
        self.last_words = ""  # of a child that died while it started
        self._family: list[psutil.Process] = []
        self.replies: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        try:
            threading.Thread(target=self._listen, daemon=True).start()
        except RuntimeError as error:
            self.kill()
            raise LimitError(f"out of memory or of threads: {error}") from error

    def _listen(self) -> None:
        assert self.process.stdout
        with suppress(EOFError, pickle.UnpicklingError), self.process.stdout as stream:
            for line in stream:
                if line.endswith(GREETING):
                    self.last_words, self._family = "", self._find_family()
                    break
                self.last_words = line.decode(errors="replace").strip() or self.last_words
            while True:
                self.replies.put(pickle.load(stream))
        self.replies.put(("died", None))

    def _find_family(self) -> list[psutil.Process]:
        """In a Windows virtual environment, `python` is a launcher, and the worker is its child."""
        try:
            started = psutil.Process(self.process.pid)
            return [started, *started.children(recursive=True)]
        except psutil.Error:
            return []

    def send(self, job: object) -> None:
        assert self.process.stdin
        with suppress(OSError):  # a broken pipe: the listener reports the death
            pickle.dump(job, self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()

    def memory(self) -> int:
        try:
            return sum(member.memory_info().rss for member in self._family)
        except psutil.Error:
            return 0

    def kill(self) -> None:
        assert self.process.stdin
        self.stopped = True
        for member in (self._family or self._find_family())[1:]:
            with suppress(psutil.Error):
                member.kill()
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()
        _alive.discard(self)


_idle: list[_Worker] = []
_alive: set[_Worker] = set()
_inherited: list[_Worker] = []


def run_in_child(
    module: str,
    function: str,
    arguments: tuple[Any, ...],
    name: str,
    budget: Budget,
    progress: Progress | None = None,
    started: float | None = None,
) -> Any:
    """`function(report, *arguments)`, from the named module. Its errors are raised here.

    `started` is the `time.monotonic()` from which the budget counts, if that is not now.
    """
    worker = _take_worker()
    try:
        worker.send((os.getcwd(), module, function, arguments))
        kind, payload = _outcome(worker, name, budget, progress, started or time.monotonic())
    except BaseException:
        worker.kill()
        raise
    if worker.memory() < _LARGEST_IDLE_BYTES:
        _idle.append(worker)
    else:
        worker.kill()
    if kind == "result":
        return payload
    if isinstance(payload, MemoryError):
        raise LimitError(f"{name}: {payload}")
    if isinstance(payload, LimitError) and name not in str(payload):
        payload.args = (f"{name}: {payload}",)
    raise payload


@atexit.register
def stop_workers() -> None:
    _idle.clear()
    for worker in list(_alive):
        worker.kill()


def _take_worker() -> _Worker:
    with suppress(IndexError):
        while (worker := _idle.pop()).process.poll() is not None:
            worker.kill()
        return worker
    _alive.add(worker := _Worker())
    return worker


def _outcome(
    worker: _Worker, name: str, budget: Budget, progress: Progress | None, started: float
) -> tuple[str, Any]:
    stage, memory = "starting", budget.memory or default_budget()
    last_report, reported_at = None, started
    while True:
        with suppress(queue.Empty):
            kind, payload = worker.replies.get(timeout=_POLL_SECONDS)
            if kind == "died" and worker.stopped:
                raise StoppedError(f"{name}: stopped")
            if kind == "died":
                death = f"{name}: the worker process died (status {worker.process.wait()}) in stage {stage}"
                cause = f": {worker.last_words}" if worker.last_words else ""
                raise CrashError(f"{death}{_address_space_hint()}{cause}", stage)
            if kind == "error" and not isinstance(payload, SemcError) and address_space_limit():
                # A library that is refused address space fails with any error at all.
                cause = str(payload).splitlines()[-1]
                raise CrashError(
                    f"{name}: stage {stage} failed{_address_space_hint()}: {cause}", stage
                ) from payload
            if kind == "building":
                _start_rehearsal()
            elif kind == "progress":
                stage, last_report, reported_at = payload[0], payload, -math.inf
            else:
                return kind, payload
        if progress and last_report and time.monotonic() - reported_at > _REPEAT_SECONDS:
            reported_at = time.monotonic()
            progress(*last_report)
        if budget.seconds is not None and time.monotonic() - started > budget.seconds:
            raise LimitError(
                f"{name}: stopped at the time limit of {budget.seconds:g} s, in stage {stage}; see --timeout"
            )
        if worker.memory() > memory:
            limit = f"the memory limit of {memory / 2**20:,.0f} MiB"
            raise LimitError(f"{name}: stopped at {limit}, in stage {stage}; see --max-memory")


@once
def _start_rehearsal() -> None:
    """The cache lacks machine code. While one worker builds what it needs first, another builds the rest."""

    def rehearse() -> None:
        with suppress(Exception):  # the compile then builds it all, and reports any fault
            run_in_child("semc.build.rehearsal", "rehearse", (), "the rehearsal", Budget())

    if cache_home():
        with suppress(RuntimeError):  # no thread can be had
            threading.Thread(target=rehearse, daemon=True).start()


def _address_space_hint() -> str:
    limit = address_space_limit()
    return f", under a limit of {limit / 2**20:,.0f} MiB on address space (ulimit -v)" if limit else ""


def _disown_workers() -> None:
    """After a fork they are still the parent's: keep them referenced, and never use or close them."""
    _inherited.extend(_alive)
    _idle.clear()
    _alive.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_workers)
