"""Streaming the numbers of a table of text. Each row of the file gives one row, so that answers line up.

Polars reads each block. A block that it refuses, or that is not plainly right, is read again cell by
cell, which either understands it or says where it is wrong.
"""

from __future__ import annotations

import io
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from semc import limits
from semc.errors import InputError, Place
from semc.formats.stored import decode, decoded_lines
from semc.formats.tables.columns import Column, Floats, first_refused, positions_to_flat
from semc.formats.tables.delimited import Row, split_rows
from semc.formats.tables.header import QUOTE_ADVICE, Layout, find_layout
from semc.formats.tables.matching import find_columns
from semc.formats.tables.options import TableOptions
from semc.formats.tables.summary import CLOSING_ROWS, ColumnTotals, summary_advice

if TYPE_CHECKING:
    import polars as pl

BLOCK_BYTES = 2**24
_TAIL_BYTES = 2**20
_DECIMAL_MARK = re.compile(r"[-+\N{MINUS SIGN}]?\d*([.,])\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+\N{MINUS SIGN}]?[1-9]\d{0,2},\d{3}")


class CsvReader:
    """Gives flat tables of `layout.columns`: the wanted ones, after any others that are features."""

    def __init__(
        self,
        stream: BinaryIO,
        file: str,
        wanted: Sequence[Column],
        options: TableOptions,
        others_are_features: bool = False,
        instead: Sequence[Column] = (),
        as_bytes: bool = False,
    ) -> None:
        """`instead` is a part of what is wanted, which will do if a header has none of the rest.

        With `as_bytes`, tables are int8 for as long as the numbers are, which is several times quicker.
        """
        self._file, self._options, self._as_bytes = file, options, as_bytes
        self._blocks = _blocks(stream, file, quotes=options.quotes is not False)
        self._first = first = next(self._blocks, b"")

        def layout_of(columns: Sequence[Column]) -> Layout:
            return find_layout(
                lambda: decoded_lines(first, file), file, columns, options, others_are_features
            )

        try:
            layout = layout_of(wanted)
        except InputError as error:
            part = None
            with suppress(InputError):
                part = layout_of(instead) if instead else None
            if part is None or not _lacks_all(part, wanted, instead):
                raise error from None
            layout = part
        self.layout = layout
        self._allows_missing = all(column.content.may_be_missing for column in layout.columns)
        self._held: list[int] = []  # the lines of empty rows that count only if another row follows
        cells = (cells[pick] for _, cells in layout.sample for pick in layout.picks if pick < len(cells))
        self._decimal_mark = next(filter(None, map(self._sure_mark, cells)), None)

    def __iter__(self) -> Iterator[Floats]:
        layout = self.layout
        # Only a column that is not read can hold the name of a summary.
        totals = ColumnTotals(len(layout.picks)) if layout.width > len(layout.picks) else None
        has_rows = False
        for block, line, line_breaks in self._data_blocks():
            table = None if self._held else self._read_quickly(block, line, line_breaks)
            if table is None:
                table = self._read_cells(block, line)
            if len(table):
                has_rows = True
                if totals:
                    totals.add(table)
                yield positions_to_flat(table, layout.columns)
        if not has_rows:
            raise Place(self._file).error("the file has a header, but no rows")
        if totals:
            totals.refuse_summary(self._last_rows(block, line + line_breaks), layout.picks, self._file)

    def cell_counts(self) -> dict[str, Counter[str]]:
        """How often each column of values has each cell. It takes the place of reading the rows."""
        picked = zip(self.layout.picks, self.layout.columns, strict=True)
        names = {pick: column.name for pick, column in picked if column.values is not None}
        found = {pick: Counter[str]() for pick in names}
        for block, line, _ in self._data_blocks():
            if (frame := self._frame(block)) is not None:
                for pick, cells in found.items():
                    for cell, count in frame[:, pick].drop_nulls().value_counts().iter_rows():
                        cells[cell.strip()] += count
                continue
            for _, row in self._rows(block, line):
                for pick, cells in found.items():
                    cells.update(row[pick : pick + 1])
        return {names[pick]: cells for pick, cells in found.items()}

    def _data_blocks(self) -> Iterator[tuple[bytes, int, int]]:
        """Each with the number of its first line, and how many line breaks it has."""
        start = sum(map(len, islice(io.BytesIO(self._first), self.layout.skipped)))
        line = self.layout.skipped + 1
        for block in chain([self._first[start:]], self._blocks):
            line_breaks = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            yield block, line, line_breaks
            line += line_breaks

    def _read_quickly(self, block: bytes, first_line: int, line_breaks: int) -> Floats | None:
        import polars as pl

        frame = self._frame(block)
        if frame is None and self._as_bytes:
            self._as_bytes = False
            frame = self._frame(block)
        if frame is None:
            return None
        # Polars pads short rows, keeps blank lines, and lets a stray quote swallow rows.
        lines = line_breaks + (not block.endswith(b"\n"))
        if frame.height != lines or frame[:, -1].has_nulls():
            widths = self._row_widths(block, first_line)
            is_regular = len(widths) == frame.height and np.isin(widths, (0, self.layout.width)).all()
            if not is_regular or (self.layout.width == 1 and not widths.all()):
                return None
            frame = frame.filter(widths > 0)
        if self._options.skip_empty_rows and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item():
            return None
        for pick, column in zip(self.layout.picks, self.layout.columns, strict=True):
            if column.values is not None:
                cells = frame[:, pick].fill_null("")
                positions = {cell: column.read(cell.strip()) for cell in cells.unique()}
                if None in positions.values():
                    return None
                as_floats = np.array(list(positions.values()), np.float64)
                frame = frame.with_columns(cells.replace_strict(list(positions), as_floats))
        table = frame[:, self.layout.picks].to_numpy(order="c")
        table = np.require(table, np.int8 if table.dtype == np.int8 else np.float64, ["C", "W"])
        return None if first_refused(table, self.layout.columns) else table

    def _frame(self, block: bytes) -> pl.DataFrame | None:
        import polars as pl

        layout = self.layout
        decimal_comma = self._decimal_mark == "," != layout.separator
        if not layout.picks or (decimal_comma and b"." in block):  # Polars would take that for a mark too
            return None
        picked = zip(layout.picks, layout.columns, strict=True)
        numeric = {pick for pick, column in picked if column.values is None}
        number = pl.Int8 if self._as_bytes else pl.Float64
        schema = {str(at): number if at in numeric else pl.String for at in range(layout.width)}
        may_be_values = len(numeric) < len(layout.picks)
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                separator=layout.separator,
                quote_char=None if self._options.quotes is False else '"',
                schema=schema,
                decimal_comma=decimal_comma,
                null_values=["?", "NA"] if self._allows_missing and not may_be_values else None,
            )
        except pl.exceptions.PolarsError:
            return None
        return frame if frame.width == layout.width else None

    def _row_widths(self, block: bytes, first_line: int) -> np.ndarray:
        """How many cells each row has. A blank line has none."""
        if b'"' in block:
            return np.array([len(cells) for _, cells in self._rows(block, first_line)])
        separator = self.layout.separator.encode()
        return np.array([line.count(separator) + 1 if line else 0 for line in block.splitlines()])

    def _rows(self, block: bytes, first_line: int) -> Iterator[Row]:
        advice = QUOTE_ADVICE + ("; if they are not, --quotes" if self._options.quotes is None else "")
        return split_rows(
            io.StringIO(decode(block, self._file, first_line)),
            self.layout.separator,
            self._file,
            first_line,
            quotes=self._options.quotes,
            is_whole_row=self.layout.fits,
            quote_advice=advice,
        )

    def _last_rows(self, block: bytes, last_line: int) -> list[Row]:
        filled = block[-_TAIL_BYTES:].rstrip(self.layout.separator.encode() + b" \n")
        lines = filled.rsplit(b"\n", CLOSING_ROWS)[-CLOSING_ROWS:]
        first_line = last_line - block[-_TAIL_BYTES:].count(b"\n", len(filled)) - (len(lines) - 1)
        found: list[Row] = []
        for number, line in enumerate(lines, first_line):
            with suppress(InputError):  # the line is a part of a longer row
                found += self._rows(line, number)
        return found

    def _read_cells(self, block: bytes, first_line: int) -> Floats:
        layout = self.layout
        needed = layout.width if layout.header and layout.header[-1] else max(layout.picks, default=-1) + 1
        picked, fewest = list(zip(layout.picks, layout.columns, strict=True)), layout.fewest_cells
        rows = list(self._counted(self._rows(block, first_line)))
        table = np.full((len(rows), len(picked)), math.nan)
        for row, (line, cells) in enumerate(rows):
            if not any(cells) or fewest <= len(cells) < layout.width:
                cells += [""] * (layout.width - len(cells))
            if len(cells) < needed or any(cells[layout.width :]):
                advice = "; if commas are decimal marks, pass --separator ';'" if layout.width == 1 else ""
                raise Place(self._file, line).error(
                    f"expected {layout.width} cells, and found {len(cells)}{advice}"
                )
            table[row] = [self._number(cells[pick], column, line, pick) for pick, column in picked]
        if fault := first_refused(table, layout.columns):
            (line, cells), (pick, column) = rows[fault[0]], picked[fault[1]]
            advice = summary_advice(cells) or column.content.advice
            raise self._error(line, pick, f"{cells[pick]} {column.content.cause}{advice}")
        return table

    def _counted(self, rows: Iterator[Row]) -> Iterator[Row]:
        """The rows that count. Leaving out an empty one would shift the answers to all later ones."""
        for line, cells in rows:
            if any(cells):
                if self._held and not self._allows_missing:
                    raise Place(self._file, self._held[0]).error(
                        "the row is empty, and without it later answers would not line up with their rows: "
                        "fill it in, or pass --skip-empty-rows"
                    )
                yield from ((held, []) for held in self._held)
                self._held.clear()
                yield line, cells
            elif self._options.skip_empty_rows or (not cells and self.layout.width > 1):
                continue  # a blank line is a row only where a row has no separator
            elif cells and self._allows_missing:
                yield from ((held, []) for held in (*self._held, line))
                self._held.clear()
            else:
                self._held.append(line)

    def _number(self, cell: str, column: Column, line: int, pick: int) -> float:
        value = column.read(cell)
        if column.values is not None:
            if value is None:
                raise self._error(line, pick, column.no_such_value(cell))
            return value
        if value is None or (math.isnan(value) and not column.content.may_be_missing):
            cause = f"{cell[:40]!r} is not a number" if cell else "the cell is empty"
            raise self._error(line, pick, cause + column.content.advice)
        if match := _DECIMAL_MARK.fullmatch(cell):
            self._decimal_mark = self._decimal_mark or self._sure_mark(cell)
            if match[1] != self._decimal_mark:
                cause = f"the {match[1]!r} in {cell!r} may mark decimals or thousands"
                raise self._error(line, pick, f"{cause}: write every number like 1234.5")
        return value

    def _sure_mark(self, cell: str) -> str | None:
        """The cell's decimal mark, unless it could be the thousands separator of `1,234`."""
        match = _DECIMAL_MARK.fullmatch(cell)
        is_sure = self.layout.separator == ";" or not _THOUSANDS.fullmatch(cell)
        return match[1] if match and is_sure else None

    def _error(self, line: int, pick: int, cause: str) -> InputError:
        return Place(self._file, line, pick + 1).error(cause)


def _lacks_all(layout: Layout, wanted: Sequence[Column], kept: Sequence[Column]) -> bool:
    """Whether the header names none of the wanted columns but those kept."""
    names = {column.name for column in kept}
    others = [column._replace(is_optional=True) for column in wanted if column.name not in names]
    return layout.header is not None and not find_columns(layout.header, others)


def _block_size(stream: BinaryIO) -> int:
    """For a plain file, a size that ends at a line's end, which saves copying the block to complete it."""
    if not isinstance(stream, io.BufferedReader) or not stream.seekable():
        return BLOCK_BYTES
    start = stream.tell()
    stream.seek(start + BLOCK_BYTES)
    rest = stream.readline(BLOCK_BYTES)
    stream.seek(start)
    return BLOCK_BYTES + len(rest)


def _blocks(stream: BinaryIO, file: str, quotes: bool) -> Iterator[bytes]:
    """Whole rows, about BLOCK_BYTES at a time."""
    while block := stream.read(_block_size(stream)):
        parts = [block, b"" if block.endswith(b"\n") else stream.readline(limits.FILE_BYTES.most)]
        marks = sum(part.count(b'"') for part in parts if quotes and b'"' in part)
        size = sum(map(len, parts))
        # A quoted cell can hold line breaks.
        while marks % 2 and size < 2 * BLOCK_BYTES and (line := stream.readline(BLOCK_BYTES)):
            parts.append(line)
            marks, size = marks + line.count(b'"'), size + len(line)
        limits.FILE_BYTES.check(size, Place(file))
        block = b"".join(parts) if size > len(block) else block
        yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
