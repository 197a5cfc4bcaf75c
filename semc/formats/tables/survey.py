"""Reading labels that come with no constraint, so that the file alone must say what the variables are."""

import io
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from semc import limits
from semc.errors import InputError, Place
from semc.formats.names import suffix
from semc.formats.notes import log_notes
from semc.formats.stored import decoded_lines
from semc.formats.tables.arrays import npy_array, npz_array
from semc.formats.tables.cells import folded, number_in
from semc.formats.tables.columns import LABEL, Column
from semc.formats.tables.csv import BLOCK_BYTES, CsvReader
from semc.formats.tables.delimited import SAMPLE_ROWS, Row, find_separator, split_rows
from semc.formats.tables.header import QUOTE_ADVICE, is_spaced
from semc.formats.tables.in_memory import refuse_ignoring_unnamed, survey_table, without_ignored
from semc.formats.tables.kinds import (
    columns_for,
    is_boolean,
    labels_among,
    signature_of,
    unnamed_columns,
    why_no_label,
    why_no_values,
)
from semc.formats.tables.matching import header_names
from semc.formats.tables.options import UNSTATED, TableOptions
from semc.formats.tables.read import check_options, opened, read_arff
from semc.formats.tables.states import text_states
from semc.formats.tables.written import without_row_numbers
from semc.logic.signature import Signature

_ANY_VALUE = ("", "?")  # makes a column one of text, whose values are yet to be found
_BOOLEAN = LABEL._replace(
    advice="; a column of 0, 1 and other values needs a --constraint that declares them"
)


def survey_file(
    path: Path, options: TableOptions = UNSTATED, ignore: Collection[str] = ()
) -> tuple[Signature, np.ndarray]:
    """The variables, and their states. `ignore` names columns that are no labels."""
    check_options(path, options)
    if suffix(path) == ".npy":
        return survey_table(without_row_numbers(npy_array(path), str(path)), str(path), ignore)
    if suffix(path) == ".npz":
        return survey_table(npz_array(path, "labels"), f"{path}, 'labels'", ignore)
    if suffix(path) == ".arff":
        examples = read_arff(path)
        examples = examples.with_variables(without_ignored(examples.variables, ignore, str(path)))
        return signature_of([Column(name, LABEL) for name in examples.variables], str(path)), examples.states
    with opened(path) as (stream, file):
        data = stream.read(limits.FILE_BYTES.most + 1)  # it is read twice, which a pipe does not allow
    limits.FILE_BYTES.check(len(data), Place(file))
    return _Text(data, file, options, ignore).read()


class _Text:
    def __init__(self, data: bytes, file: str, options: TableOptions, ignore: Collection[str]) -> None:
        self._data, self._file = data, file
        separator, rows = _first_rows(data, file, options)
        header = _header(rows, separator, file, options.header)
        body = [cells for _, cells in (rows if header is None else rows[1:])]
        self._is_named = header is not None and not _is_numbering(header)
        self._options = options._replace(separator=separator, header=header is not None)
        width = max(at for cells in [header or [], *body] for at, cell in enumerate(cells, 1) if cell)
        if width == 1 and options.separator is None:
            log_notes([f"{file}: it is read as one column; if it has more, pass --separator"])
        columns = [[cells[at] if at < len(cells) else "" for cells in body] for at in range(width)]
        if header is not None and self._is_named:
            by_name = _named_cells(header, columns, ignore, file)
        else:
            refuse_ignoring_unnamed(ignore, file)
            columns = columns[1:] if header and not header[0] else columns  # pandas' index
            by_name = {f"column {at}": cells for at, cells in enumerate(columns, 1)}
        reasons = {name: why_no_label(name, cells) for name, cells in by_name.items()}
        self._first_cells = {name: by_name[name] for name in labels_among(reasons, file, self._is_named)}

    def read(self) -> tuple[Signature, np.ndarray]:
        """Finding a column's values is slow, so one that starts with zeros and ones is taken on trust."""
        with_values = {name for name, cells in self._first_cells.items() if not is_boolean(cells)}
        try:
            return self._read(with_values)
        except InputError:
            return self._read(set(self._first_cells))

    def _read(self, with_values: Collection[str]) -> tuple[Signature, np.ndarray]:
        wanted = [
            Column(name, LABEL, _ANY_VALUE if name in with_values else None) for name in self._first_cells
        ]
        counts = {}
        if with_values:
            counts = CsvReader(io.BytesIO(self._data), self._file, wanted, self._options).cell_counts()
        reasons = {name: why_no_values(counts.get(name, {})) for name in self._first_cells}
        names = labels_among(reasons, self._file, self._is_named)
        columns = columns_for(
            {name: self._first_cells[name] + sorted(counts.get(name, ())) for name in names}
        )
        signature = signature_of(columns if self._is_named else unnamed_columns(columns), self._file)
        return signature, text_states(io.BytesIO(self._data), self._file, signature, self._options, _BOOLEAN)


def _named_cells(
    header: list[str], columns: list[list[str]], ignore: Collection[str], file: str
) -> dict[str, list[str]]:
    for at, (name, cells) in enumerate(zip(header, columns, strict=False), 1):
        if at > 1 and not name and any(cells):  # the first would be pandas' index
            log_notes([f"{file}: column {at} has no name, and is left out"])
    by_name = dict(zip(header, columns, strict=False))
    return {name: by_name[name] for name in without_ignored([*filter(None, header)], ignore, file)}


def _first_rows(data: bytes, file: str, options: TableOptions) -> tuple[str, list[Row]]:
    """The separator, and some rows from the table's first: titles and comments above it are narrower."""
    start = data[: data.find(b"\n", BLOCK_BYTES) + 1 or None].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines = list(islice(filter(str.strip, decoded_lines(start, file)), SAMPLE_ROWS))
    if not lines:
        raise Place(file).error("the file has no rows")
    separator = options.separator or (" " if is_spaced(lines[-1]) else find_separator(lines))
    quotes = options.quotes is not False
    found = split_rows(decoded_lines(start, file), separator, file, quotes=quotes, quote_advice=QUOTE_ADVICE)
    rows = list(islice((row for row in found if any(row[1])), SAMPLE_ROWS))
    if not rows:
        raise Place(file).error("the file has no values")
    [(width, _)] = Counter(len(cells) for _, cells in rows).most_common(1)

    def is_table_row(cells: list[str]) -> bool:
        names = header_names(cells, separator, [])
        is_title = sum(map(bool, names)) == 1 < width and number_in(next(filter(None, names))) is None
        is_index_and_name = width == 2 and not names[0]
        is_prose = cells[0].startswith("#") and len(names) != width
        return (not is_title or is_index_and_name) and not is_prose and 2 * len(names) > width

    return separator, rows[next((at for at, (_, cells) in enumerate(rows) if is_table_row(cells)), 0) :]


def _header(rows: list[Row], separator: str, file: str, is_stated: bool | None) -> list[str] | None:
    (line, cells), below = rows[0], [cells for _, cells in rows[1:]]
    names = header_names(cells, separator, [])
    if is_stated is not None:
        return names if is_stated else None
    if is_boolean(names) and names != ["", "0", "1"] and not (names == ["0", "1"] and below):
        return None
    columns = [[row[at] for row in below if at < len(row)] for at in range(len(names))]
    named = [(name, column) for name, column in zip(names, columns, strict=True) if name]
    above_booleans = sum(not is_boolean([name]) and is_boolean(column) for name, column in named)
    has_label = any(is_boolean([name]) for name, _ in named) and not _is_numbering(names)
    if above_booleans >= (2 if has_label else 1):  # beside a 0 or 1, one such cell may be a rare value
        return names
    recurs = [folded(name) in map(folded, column) for name, column in named]
    if not any(recurs) and any(number_in(name) is None for name, _ in named):
        return names
    if all(recurs) and not _is_numbering(names):
        return None
    raise Place(file, line).error("this row may be a header, or labels: pass --header or --no-header")


def _is_numbering(header: Sequence[str]) -> bool:
    """Whether it is the header that pandas writes for a bare matrix."""
    names = list(header if header[0] else header[1:])
    return names == [str(at) for at in range(len(names))]
