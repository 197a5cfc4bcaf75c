"""The input of a query, and the delivery of its answers, one batch of rows at a time."""

from __future__ import annotations

import math
import shutil
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, NamedTuple

import click
import numpy as np

from semc.api import load
from semc.cli.guard import refuse_shared_output
from semc.cli.options import split_names
from semc.cli.output import json_text, note, print_table, write_table
from semc.errors import InputError, RowError, suggestion
from semc.formats.tables.columns import LOGIT, PROBABILITY, state_columns
from semc.formats.tables.options import UNSTATED, TableOptions
from semc.formats.tables.read import read_batches
from semc.logic.signature import Signature

Answer = dict[str, np.ndarray]  # by JSON key: one entry for each input row
Answers = Iterator[tuple[Answer, int]]  # each with its first row's number
Lines = Iterable[Sequence[object]]

_LINES_SHOWN = 20
_VALUES_PER_BATCH = 2**22


class Presentation(NamedTuple):
    """How answers look in a file, and on screen. Both functions get the batch's first row number."""

    file_columns: Sequence[str]
    file_rows: Callable[[Answer, int], np.ndarray]
    shown_columns: Sequence[str]
    shown_lines: Callable[[Answer, int], Lines]
    states_of: Signature | None = None  # if the file holds states


class Query:
    """What a query command was asked."""

    def __init__(
        self,
        artifact: Path,
        inline: str | None,
        probs: Path | None,
        logits: Path | None,
        given: tuple[str, ...],
        softmax: tuple[str, ...],
        output: Path | None,
        table: TableOptions,
        as_json: bool,
    ) -> None:
        if sum(source is not None for source in (inline, probs, logits)) > 1:
            raise click.UsageError("give only one of -p, --probs and --logits")
        if table != UNSTATED and not (probs or logits):
            raise click.UsageError(f"{table.stated()} is for a table given with --probs or --logits")
        refuse_shared_output(output, as_json)
        self.alpha, self.table = load(artifact), table
        if softmax:
            groups = [split_names(group) for group in softmax]
            self.alpha = self.alpha.with_softmax(*(group if len(group) > 1 else group[0] for group in groups))
        self.given = _evidence(given, self.alpha.artifact.signature) or None
        self.keyword = "probs" if logits is None else "logits"
        self.has_input = (inline, probs, logits) != (None, None, None)
        self.inline, self.file, self.output, self.as_json = inline, probs or logits, output, as_json

    def batches(self) -> Iterable[np.ndarray]:
        variables = self.alpha.variables
        if self.inline is not None:
            return [_inline_row(self.inline, variables)]
        if self.file is None:
            raise click.UsageError("give the input with -p, --probs or --logits")
        return read_batches(
            self.file, variables, PROBABILITY if self.keyword == "probs" else LOGIT, self.table
        )

    def answer(
        self,
        compute: Callable[..., Answer],
        presentation: Presentation,
        batches: Iterable[np.ndarray] | None = None,
        copies: int = 1,
        summary: Callable[[], dict[str, Any]] = dict,
    ) -> None:
        """`compute(probs=|logits=, given=)` answers a batch, with up to `copies` states for each row."""
        answers = self._answers(compute, self.batches() if batches is None else batches, copies)
        with ExitStack() as files:
            spools: dict[str, IO[str]] = {}
            if self.as_json:
                answers = _spooled(answers, spools, files)
            if self.output is not None:
                tables = (presentation.file_rows(*answer) for answer in answers)
                write_table(self.output, presentation.file_columns, tables, presentation.states_of)
            elif self.as_json:
                deque(answers, maxlen=0)
            else:
                _show(presentation, answers)
            if self.as_json:
                _print_spooled({"variables": self.alpha.variables} | summary(), spools)

    def _answers(self, compute: Callable[..., Answer], batches: Iterable[np.ndarray], copies: int) -> Answers:
        step, first = max(1, _VALUES_PER_BATCH // (copies * len(self.alpha.variables))), 1
        for x in (batch[start : start + step] for batch in batches for start in range(0, len(batch), step)):
            try:
                answer = compute(**{self.keyword: x}, given=self.given)
            except RowError as error:
                raise InputError(
                    f"{self.file or '-p'}, data row {first + error.row}: {error.cause}"
                ) from None
            yield answer, first
            first += len(x)


def _spooled(answers: Answers, spools: dict[str, IO[str]], files: ExitStack) -> Answers:
    """Pass the answers on, and keep each key's JSON on disk, so that memory follows the batch."""
    for answer, first in answers:
        for key, values in answer.items():
            if key not in spools:
                spools[key] = files.enter_context(tempfile.SpooledTemporaryFile(2**24, "w+"))  # noqa: SIM115
            spools[key].write(", " * (first > 1) + json_text(values)[1:-1])
        yield answer, first


def _print_spooled(fields: dict[str, Any], spools: dict[str, IO[str]]) -> None:
    sys.stdout.write(json_text(fields).removesuffix("}"))
    for key, spool in spools.items():
        sys.stdout.write(f', "{key}": [')
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout)
        sys.stdout.write("]")
    sys.stdout.write("}\n")


def _show(presentation: Presentation, answers: Answers) -> None:
    """All of one row's answer, or the start of several."""
    lines: list[Sequence[object]] = []
    rows = 0
    for answer, first in answers:
        rows += len(next(iter(answer.values())))
        if len(lines) <= _LINES_SHOWN:
            lines += presentation.shown_lines(
                {key: values[: _LINES_SHOWN + 1] for key, values in answer.items()}, first
            )
    is_cut = rows > 1 and len(lines) > _LINES_SHOWN
    print_table(presentation.shown_columns, lines[:_LINES_SHOWN] if is_cut else lines)
    if is_cut:
        note(f"the start of the answers for {rows:,} rows; -o FILE or --json gives them all")


def _evidence(assignments: Sequence[str], signature: Signature) -> dict[str, int]:
    """By flat column: `colour=red` fixes every column of `colour`."""
    columns = state_columns(signature.names[: signature.visible], signature) if assignments else []
    with_values = {column.name: column for column in columns if column.values is not None}
    evidence: dict[str, int] = {}
    for text in assignments:
        name, _, value = (part.strip() for part in text.rpartition("="))
        if column := with_values.get(name) or with_values.get(name.replace(" ", "")):
            position = column.read(value)
            if position is None or math.isnan(position):
                raise InputError(f"--given {text}: {column.no_such_value(value)}")
            fixed = {part.name: int(at == position) for at, part in enumerate(column.flat())}
        elif name and value.lower() in ("0", "1", "false", "true"):
            fixed = {name: int(value.lower() in ("1", "true"))}
        else:
            hint = suggestion(name, with_values)
            raise InputError(f"--given {text}: expected NAME=0 or NAME=1, or a variable's own value{hint}")
        if any(evidence.setdefault(key, state) != state for key, state in fixed.items()):
            raise InputError(f"--given {text} contradicts an earlier --given")
    return evidence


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
