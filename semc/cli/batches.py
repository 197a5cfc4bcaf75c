"""The input of a query, and the delivery of its answers, one batch of rows at a time."""

from __future__ import annotations

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from semc.api import load
from semc.cli.options import split_names
from semc.cli.output import json_text, note, print_table
from semc.errors import InputError, RowError
from semc.formats.table import PROBABILITY, read_batches, write_batches, write_csv

Answer = dict[str, np.ndarray]  # by JSON key: one entry for each input row
Rows = Iterable[Sequence[object]]

_LINES_SHOWN = 20
_VALUES_PER_BATCH = 2**22


class Layout(NamedTuple):
    """How answers look in a file, and in a table for people. Both functions get the batch's first row number."""

    file_columns: Sequence[str]
    file_rows: Callable[[Answer, int], np.ndarray]
    table_columns: Sequence[str]
    table_rows: Callable[[Answer, int], Rows]


class Query:
    def __init__(
        self,
        artifact: Path,
        inline: str | None,
        probs: str | None,
        logits: str | None,
        given: tuple[str, ...],
        softmax: tuple[str, ...],
        output: Path | None,
        as_json: bool,
    ) -> None:
        if sum(source is not None for source in (inline, probs, logits)) > 1:
            raise click.UsageError("give only one of -p, --probs and --logits")
        self.alpha = load(artifact)
        if softmax:
            groups = [split_names(group) for group in softmax]
            self.alpha = self.alpha.with_softmax(*(group if len(group) > 1 else group[0] for group in groups))
        self.given = dict(map(_assignment, given)) or None
        self.keyword = "probs" if logits is None else "logits"
        self.has_input = (inline, probs, logits) != (None, None, None)
        self.inline, self.file, self.output, self.as_json = inline, probs or logits, output, as_json

    def batches(self) -> Iterable[np.ndarray]:
        variables = self.alpha.variables
        if self.inline is not None:
            return [_inline_row(self.inline, variables)]
        if self.file is None:
            raise click.UsageError("give the input with -p, --probs or --logits")
        return read_batches(self.file, variables, PROBABILITY if self.keyword == "probs" else None)

    def answer(
        self,
        compute: Callable[..., Answer],
        layout: Layout,
        batches: Iterable[np.ndarray] | None = None,
        copies: int = 1,
        summary: Callable[[], dict[str, Any]] = dict,
    ) -> None:
        """`compute(probs=|logits=, given=)` answers a batch with `copies` states or fewer for each row."""
        step = max(1, _VALUES_PER_BATCH // (copies * len(self.alpha.variables)))
        shown: list[Sequence[object]] = []
        spools: dict[str, Any] = {}
        rows = 0

        def answers(files: ExitStack) -> Iterator[tuple[Answer, int]]:
            nonlocal rows
            for batch in self.batches() if batches is None else batches:
                for start in range(0, len(batch), step):
                    x = batch[start : start + step]
                    try:
                        answer = compute(**{self.keyword: x}, given=self.given)
                    except RowError as error:
                        raise InputError(
                            f"{self.file or '-p'}, data row {rows + error.row + 1}: {error.cause}"
                        ) from None
                    if self.as_json:
                        for key, values in answer.items():  # kept on disk, so that memory follows the batch
                            if key not in spools:
                                spools[key] = files.enter_context(tempfile.SpooledTemporaryFile(2**24, "w+"))
                            spools[key].write(", " * bool(rows) + json_text(values)[1:-1])
                    elif rows < _LINES_SHOWN and len(shown) < _LINES_SHOWN:
                        shown.extend(
                            layout.table_rows(
                                {k: v[: _LINES_SHOWN - rows] for k, v in answer.items()}, rows + 1
                            )
                        )
                    yield answer, rows + 1
                    rows += len(x)

        with ExitStack() as files:
            self._write(layout, answers(files))
            if self.as_json:
                sys.stdout.write(json_text({"variables": self.alpha.variables} | summary())[:-1])
                for key, spool in spools.items():
                    sys.stdout.write(f', "{key}": [')
                    spool.seek(0)
                    shutil.copyfileobj(spool, sys.stdout)
                    sys.stdout.write("]")
                sys.stdout.write("}\n")
        if self.output is None and not self.as_json:
            limit = _LINES_SHOWN if rows > 1 else len(shown)
            print_table(layout.table_columns, shown[:limit])
            if len(shown) > limit or rows > _LINES_SHOWN:
                note(f"the start of the answers for {rows:,} rows; -o FILE or --json gives them all")

    def _write(self, layout: Layout, answers: Iterator[tuple[Answer, int]]) -> None:
        if self.output is None:
            for _ in answers:
                pass
            return
        tables = (layout.file_rows(*answer) for answer in answers)
        if str(self.output) != "-":
            note(f"{self.output}: {write_batches(self.output, layout.file_columns, tables):,} rows")
        elif self.as_json:
            raise click.UsageError("-o - and --json both write to standard output")
        else:
            write_csv(sys.stdout.buffer, layout.file_columns, tables)


def _assignment(text: str) -> tuple[str, int]:
    name, _, value = (part.strip() for part in text.rpartition("="))
    if not name or value.lower() not in ("0", "1", "false", "true"):
        raise InputError(f"--given {text}: expected NAME=0 or NAME=1")
    return name, int(value.lower() in ("1", "true"))


def _inline_row(text: str, variables: list[str]) -> np.ndarray:
    words = text.replace(",", " ").split()
    if len(words) != len(variables):
        raise InputError(f"-p has {len(words)} values, but the constraint has {len(variables)} variables")
    row = []
    for word, name in zip(words, variables, strict=True):
        try:
            row.append(float(word))
        except ValueError:
            raise InputError(f"-p: {word!r}, the value of {name}, is not a number") from None
        if not PROBABILITY.test(np.array(row[-1])):
            raise InputError(f"-p: {word}, the value of {name}, {PROBABILITY.cause}")
    return np.array([row])
