"""The input of a query, and the delivery of its answers, one batch of rows at a time."""

from __future__ import annotations

import shutil
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import click
import numpy as np

from semc.api import load
from semc.cli.conditions import Conditions
from semc.cli.guard import refuse_shared_output
from semc.cli.options import split_names
from semc.cli.output import json_text, listed, note, print_table, write_table
from semc.cli.states import StateView
from semc.errors import InputError, RowError
from semc.formats.tables.columns import LOGIT, PROBABILITY, cut_to_width
from semc.formats.tables.options import UNSTATED, TableOptions
from semc.formats.tables.outputs import Outputs, output_columns, positions_in, read_outputs
from semc.formats.tables.read import is_text
from semc.logic.signature import Signature
from semc.logic.weight_names import weight_names
from semc.query.batch import Batch, Spans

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
    names: dict[str, Sequence[str]]  # JSON keys that name the columns of the answers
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
        scores: tuple[str, ...],
        lengths: tuple[str, ...],
        softmax: tuple[str, ...],
        output: Path | None,
        table: TableOptions,
        as_json: bool,
    ) -> None:
        if sum(source is not None for source in (inline, probs, logits)) > 1:
            raise click.UsageError("give only one of -p, --probs and --logits")
        refuse_shared_output(output, as_json)
        self.alpha = load(artifact)
        if softmax:
            groups = [split_names(group) for group in softmax]
            self.alpha = self.alpha.with_softmax(*(group if len(group) > 1 else group[0] for group in groups))
        self.distribution, self._columns = self.alpha.distribution, self.alpha.forms.columns
        self.conditions = Conditions(self.alpha, table, given, scores, lengths)
        self.inline, self.file, self.output, self.as_json = inline, probs or logits, output, as_json
        self.are_probs, self.has_input = logits is None, (inline, probs, logits) != (None, None, None)
        if table != UNSTATED and not self.file and not self.conditions.reads_text:
            raise click.UsageError(f"{table.stated()} is for a table given with --probs or --logits")
        is_for_others = self.file and not is_text(self.file) and self.conditions.reads_text
        self._table = UNSTATED if is_for_others else table

    @cached_property
    def weight_names(self) -> list[str]:
        return weight_names(self.alpha.theory) if self.alpha.signature.scores else []

    @cached_property
    def view(self) -> StateView:
        return StateView(self.alpha, self._spans)

    def in_logits(self, batch: Batch) -> Batch:
        return self.distribution.logits_of(batch) if self.are_probs else batch

    def answer(
        self,
        compute: Callable[[Batch], Answer],
        presentation: Presentation,
        copies: int = 1,
        summary: Callable[[], dict[str, Any]] = dict,
    ) -> None:
        """`compute` answers a batch, with up to `copies` states for each row."""
        self.deliver(self._answers(compute, copies), presentation, self.view.outputs, summary)

    def deliver(
        self,
        answers: Answers,
        presentation: Presentation,
        variables: Sequence[str],
        summary: Callable[[], dict[str, Any]] = dict,
    ) -> None:
        """`summary` gives the JSON keys that speak of all rows, once they are answered."""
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
                fields = {"variables": variables} | ({} if self.alpha.exact else {"exact": False})
                _print_spooled(fields | presentation.names | summary(), spools)

    @cached_property
    def _input(self) -> tuple[Outputs, Iterator[Outputs]]:
        """The first rows, which tell how many positions each sequence has; and the rest."""
        if self.inline is not None:
            return _inline_row(self.inline, self.alpha.signature), iter(())
        if self.file is None:
            raise click.UsageError("give the input with -p, --probs or --logits")
        content = PROBABILITY if self.are_probs else LOGIT
        rows = read_outputs(self.file, self.alpha.signature, content, self._table)
        return next(rows), rows

    @cached_property
    def _spans(self) -> Spans:
        return tuple(self._input[0].positions[name] for name in self._columns.sequences)

    def _answers(self, compute: Callable[[Batch], Answer], copies: int) -> Answers:
        width = len(self.view.columns) + self.alpha.signature.score_weights
        step, done = max(1, _VALUES_PER_BATCH // (copies * width)), 0
        first, rest = self._input
        for outputs in chain([first], rest):
            for start in range(0, len(outputs.values), step):
                batch = self._batch(outputs, slice(start, start + step), done)
                try:
                    answer = compute(batch)
                except RowError as error:
                    raise InputError(
                        f"{self.file or '-p'}, data row {done + error.row + 1}: {error.cause}"
                    ) from None
                yield answer, done + 1
                done += len(batch.inputs)
        self.conditions.check_count(done)

    def _batch(self, outputs: Outputs, rows: slice, done: int) -> Batch:
        """`done` rows of the input come before these."""
        values, conditions, spans = outputs.values[rows], self.conditions, self._spans
        count, given = len(values), []
        if conditions.given:
            given.append(conditions.evidence(done, count, self.view.columns[: len(self.view.names)]))
        if spans:
            most = np.tile(spans, (count, 1))
            for name, filled in outputs.lengths.items():
                most[:, self._columns.sequences.index(name)] = filled[rows]
            lengths = conditions.lengths(done, count, most)
            given += [np.arange(span) >= lengths[:, [at]] for at, span in enumerate(spans)]
        if self.alpha.signature.scores:
            values = np.hstack([conditions.weights(done, count), values])
        return Batch(values, np.hstack(given, dtype=np.float64) if given else None, spans=spans)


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


def _inline_row(text: str, signature: Signature) -> Outputs:
    words, wanted = text.replace(",", " ").split(), output_columns(signature, PROBABILITY)
    columns = cut_to_width(wanted, len(words)) or wanted
    if len(words) != len(columns):
        cause = f"the constraint has {len(columns)} variables"
        if any(found.values for found in signature.declarations.values()) or signature.sequences:
            shorter = ", or fewer by whole positions" * (len(signature.sequences) == 1)
            cause = f"needs {len(columns)}{shorter}: {listed(signature.outputs, 6)}"
        raise InputError(f"-p has {len(words)} values, but {cause}")
    row = []
    for word, column in zip(words, columns, strict=True):
        try:
            row.append(float(word))
        except ValueError:
            raise InputError(f"-p: {word!r}, the value of {column.name}, is not a number") from None
        if not PROBABILITY.test(np.array(row[-1])):
            raise InputError(f"-p: {word}, the value of {column.name}, {PROBABILITY.cause}")
    return Outputs(np.array([row]), positions_in(columns), {})
