"""Timing, and the tables that suites return."""

import contextlib
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import psutil


@dataclass(frozen=True)
class Setting:
    data: Path | None  # a folder with cnf/expected.tsv and the files that it lists
    seed: int
    folder: Path  # for scratch files
    against: str = ""  # a git revision of semc to compare with


@dataclass
class Table:
    name: str  # of its marker in the docs
    columns: Sequence[str]
    rows: list[Sequence[object]] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)

    def add(self, *row: object) -> None:
        self.rows.append(row)
        print(f"  {self.name}:", *map(shown, row), sep="  ", flush=True)

    def column(self, name: str) -> list[float]:
        values = (row[self.columns.index(name)] for row in self.rows)
        return [value for value in values if isinstance(value, int | float)]

    def markdown(self) -> str:
        lines = [
            self.columns,
            ["---"] * len(self.columns),
            *([shown(value) for value in row] for row in self.rows),
        ]
        text = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return "\n\n".join([text, *self.summary])


def shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def milliseconds(call: Callable[[], object], seconds: float = 0.3) -> float:
    """The median of at least three calls, after one that warms up."""
    call()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def interleaved(calls: Sequence[Callable[[], object]], turns: int = 5) -> list[float]:
    """The milliseconds of each. They take turns, so that a busy moment of the machine falls on all alike."""
    times = [[milliseconds(call, 0.1) for call in calls] for _ in range(turns)]
    return [statistics.median(own) for own in zip(*times, strict=True)]


def ratios(what: str, values: Iterable[float]) -> str:
    found = list(values)
    if not found:
        return f"{what}: no case."
    summary = statistics.geometric_mean(found), statistics.median(found), min(found), max(found)
    mean, median, low, high = (shown(float(value)) for value in summary)
    return f"{what}: geometric mean **{mean}x**, median {median}x, from {low}x to {high}x."


class Finished(NamedTuple):
    seconds: float
    mebibytes: float  # the most that the process and its children held together, sampled 20 times a second
    output: str


def command(*arguments: object, **options: Any) -> Finished:
    return timed_process([sys.executable, "-m", "semc", *map(str, arguments)], **options)


def timed_process(arguments: list[str], allowed: tuple[int, ...] = (0,), **options: Any) -> Finished:
    started, peak, finished = time.perf_counter(), 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not finished.wait(0.05):
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(member.memory_info().rss for member in [process, *process.children()]))

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(arguments, **pipes, **options) as process:
        threading.Thread(target=watch).start()
        output, errors = process.communicate()
        finished.set()
    if process.returncode not in allowed:
        raise RuntimeError(errors)
    return Finished(time.perf_counter() - started, peak / 2**20, output)
