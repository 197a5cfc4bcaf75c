"""Printing: results to standard output, notes and progress to standard error."""

from __future__ import annotations

import json
import logging
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from semc.files import write_atomically
from semc.formats import names
from semc.formats.notes import counted

if TYPE_CHECKING:
    import numpy as np

    from semc.logic.signature import Signature

_SECONDS_BETWEEN_LINES = 10
_NOT_CSV = (".npz", ".arff", ".json", ".jsonl", ".tsv", ".parquet", ".xlsx", ".pt")

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def note(text: str) -> None:
    click.echo(text, err=True)


class _Notes(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()  # an experiment may read a file once for each seed

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self._shown:
            self._shown.add(text)
            note(f"note: {text}")


@contextmanager
def printing_notes() -> Iterator[None]:
    """Show what the library logs."""
    logger, handler = logging.getLogger("semc"), _Notes()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def json_text(value: Any) -> str:
    """Strict JSON: infinite values become "inf" and "-inf", and NaN becomes null."""
    try:
        return json.dumps(value, allow_nan=False, default=lambda array: array.tolist())
    except ValueError:
        return json.dumps(_finite(value), allow_nan=False)


def print_json(value: Any) -> None:
    click.echo(json_text(value))


def _finite(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def cell(value: object) -> str:
    """A value as a table shows it. Control characters in a user's names never reach the terminal."""
    if isinstance(value, float):
        return f"{value + 0.0:.6f}" if value == 0 or 1e-4 <= abs(value) < 1e9 else f"{value:.6e}"
    return "".join(character if character.isprintable() else " " for character in str(value))


def print_table(header: Sequence[str] | None, rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, with numbers to the right. Nothing is wrapped or cut, so it can be piped."""
    values = [list(row) for row in rows]
    lines = [[cell(value) for value in row] for row in ([header] if header else []) + values]
    if not lines:
        return
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    numeric = [
        bool(header and values) and isinstance(values[0][at], int | float) for at in range(len(widths))
    ]
    for number, line in enumerate(lines):
        padded = (
            text.rjust(w) if right else text.ljust(w)
            for text, w, right in zip(line, widths, numeric, strict=True)
        )
        click.secho("  ".join(padded).rstrip(), bold=bool(header) and number == 0)


def write_output(path: Path, content: bytes) -> None:
    """Compressed, if the name says so."""
    from semc.formats.stored import as_stored

    if str(path) == "-":
        sys.stdout.buffer.write(content)
    else:
        write_atomically(path, as_stored(content, path))


def write_table(
    path: Path, header: Sequence[str], batches: Iterable[np.ndarray], states_of: Signature | None
) -> None:
    from semc.formats.tables.write import write_batches

    count = write_batches(path, header, batches, states_of)
    if str(path) != "-":
        note(f"{path}: {counted(count, 'row')}")
    if (suffix := names.suffix(path)) in _NOT_CSV:
        note(f"note: {path} holds CSV with commas, since -o writes CSV or .npy, and no {suffix}")


def listed(items: Sequence[str], most: int = 12) -> str:
    return ", ".join(items[:most]) + (f", and {len(items) - most:,} more" if len(items) > most else "")


def sizes_text(columns: int, sizes: Mapping[str, int]) -> str:
    """From `signature_sizes`, which has nothing to say of a plain Boolean constraint."""
    nouns = {
        "variables": "variable",
        "outputs": "output",
        "derived": "derived variable",
        "sequences": "sequence",
        "scores": "score",
        "soft_rules": "soft rule",
    }
    counts = [counted(sizes[key], noun) for key, noun in nouns.items() if sizes.get(key)]
    return ", ".join(counts) or counted(columns, "variable")


def _logged_lines() -> Callable[[str, str | None], None]:
    started: dict[str, float] = {}
    due: dict[str, float] = {}

    def show(name: str, text: str | None) -> None:
        seconds = time.monotonic() - started.setdefault(name, time.monotonic())
        if text is not None and seconds >= due.get(name, _SECONDS_BETWEEN_LINES):
            due[name] = seconds + max(_SECONDS_BETWEEN_LINES, seconds / 10)
            note(cell(f"{name}: {seconds:.0f} s, {text}"))

    return show


@contextmanager
def status_lines() -> Iterator[Callable[[str, str | None], None]]:
    """`show(name, text)` keeps a live line for each job on a terminal, and None removes it.

    A log gets a line now and then, once a job has lasted.
    """
    if not sys.stderr.isatty():
        yield _logged_lines()
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    tasks: dict[str, TaskID] = {}
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:

        def show(name: str, text: str | None) -> None:
            if name not in tasks:
                tasks[name] = progress.add_task("", total=None)
            progress.update(tasks[name], description=cell(f"{name}: {text}"), visible=text is not None)

        yield show
