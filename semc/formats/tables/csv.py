"""Streaming the numbers of a CSV file.

Polars reads each block. A block that it refuses or leaves gaps in is read again cell by cell,
which either understands it or says where it is wrong.
"""

import io
import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from semc import limits
from semc.errors import InputError, Place
from semc.formats.stored import decode, decoded_lines
from semc.formats.tables.delimited import SAMPLE_ROWS, find_separator, is_number, rows
from semc.formats.tables.header import WORDS, find_layout

Table = NDArray[np.float64]
BLOCK_BYTES = 2**24
_TAIL_BYTES = 2**16
_DECIMAL_MARK = re.compile(r"[-+]?\d*([.,])\d+([eE][-+]?\d+)?")
_SUMMARY = re.compile(rb'\n"?((?:grand )?totals?|sum|mean|average):?"?[,;\t|].*\s*\Z', re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class Accept(NamedTuple):
    """Which values a table may hold."""

    test: Callable[[Table], NDArray[np.bool_]]  # of each value in an array of rows
    cause: str  # follows the value in a message: "is not a probability"

    def check(self, table: Table, file: str, first_row: int = 0) -> None:
        """For a file that has rows and no lines."""
        if not (accepted := self.test(table)).all():
            row, column = np.argwhere(~accepted)[0]
            where = f"{file}, row {first_row + row + 1}, column {column + 1}"
            raise InputError(f"{where}: {table[row, column]} {self.cause}")


class CsvReader:
    """With `gaps`, missing values are NaN."""

    def __init__(
        self,
        stream: BinaryIO,
        file: str,
        variables: Sequence[str],
        accept: Accept | None,
        gaps: bool = False,
    ):
        self._file, self._accept, self._gaps = file, accept, gaps
        self._blocks = _blocks(stream, file)
        self._first = next(self._blocks, b"")
        self._separator = find_separator(decoded_lines(self._first, file), spaces=True)
        sample = list(islice(rows(decoded_lines(self._first, file), self._separator, file), SAMPLE_ROWS))
        self.layout = find_layout(sample, variables, file)
        cells = (cells[c] for _, cells in sample for c in self.layout.picks if c < len(cells))
        self._decimal_mark = next(filter(None, map(self._sure_mark, cells)), None)

    def __iter__(self) -> Iterator[Table]:
        start = sum(map(len, islice(io.BytesIO(self._first), self.layout.skipped)))
        line = self.layout.skipped + 1
        for block in chain([self._first[start:]], self._blocks):
            table, lines = self._read_quickly(block) or (self._read_cells(block, line), block.count(b"\n"))
            if self._accept and not (accepted := self._accept.test(table)).all():
                row, pick = np.argwhere(~accepted)[0]
                number, cells = next(islice(self._rows(block, line), row, None))
                column = self.layout.picks[pick]
                raise self._place(number, column).error(f"{cells[column]} {self._accept.cause}")
            line += lines
            if len(table):
                yield table
        if summary := _SUMMARY.search(block[-_TAIL_BYTES:]):
            place = Place(self._file, line - summary[0].count(b"\n") + 1)
            raise place.error(f"the last row, {summary[1].decode()!r}, looks like a summary: remove it")

    def _read_quickly(self, block: bytes) -> tuple[Table, int] | None:
        """The block's values and its number of lines, if it is plain."""
        import polars as pl

        decimal_comma = self._decimal_mark == "," != self._separator
        if decimal_comma and b"." in block:  # polars would take it for a decimal mark too
            return None
        _, _, width, picks = self.layout
        wanted = set(picks)
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                separator=self._separator,
                schema={str(c): pl.Float64 if c in wanted else pl.String for c in range(width)},
                decimal_comma=decimal_comma,
                null_values=["?", "NA"] if self._gaps else None,
            )
        except pl.exceptions.PolarsError:
            return None
        lines = block.count(b"\n") if b'"' in block else frame.height - (not block.endswith(b"\n"))
        if any(frame.null_count().row(0)):
            # Polars pads short rows, and keeps empty ones.
            frame = frame.filter(~pl.all_horizontal(pl.all().is_null()))
            if self._is_ragged(block, frame.height) or (width == 1 and self._gaps):
                return None
        if len(frame.columns) != width or not picks:
            return None
        table = np.require(frame[:, picks].to_numpy(order="c"), np.float64, ["C", "W"])
        return (table, lines) if self._gaps or not np.isnan(table).any() else None

    def _is_ragged(self, block: bytes, filled_rows: int) -> bool:
        return block.count(self._separator.encode()) != filled_rows * (self.layout.width - 1)

    def _rows(self, block: bytes, line: int) -> Iterator[tuple[int, list[str]]]:
        return rows(io.StringIO(decode(block, self._file, line)), self._separator, self._file, line)

    def _read_cells(self, block: bytes, first_line: int) -> Table:
        header, _, width, picks = self.layout
        needed = width if header and header[-1] else max(picks, default=-1) + 1
        values = []
        for line, cells in self._rows(block, first_line):
            if len(cells) < needed or any(cells[width:]):
                raise Place(self._file, line).error(f"expected {width} cells, and found {len(cells)}")
            values.append([self._number(cells[column], line, column) for column in picks])
        return np.array(values, np.float64).reshape(len(values), len(picks))

    def _number(self, cell: str, line: int, column: int) -> float:
        text = cell.replace("\N{MINUS SIGN}", "-")
        if is_number(text):
            if match := _DECIMAL_MARK.fullmatch(text):
                self._decimal_mark = self._decimal_mark or self._sure_mark(text)
                if match[1] != self._decimal_mark:
                    cause = f"the {match[1]!r} in {cell!r} may mark decimals or thousands"
                    raise self._place(line, column).error(f"{cause}: write every number like 1234.5")
            value = float(text.replace(",", "."))
        elif text.lower() in WORDS:
            value = WORDS[text.lower()]
        else:
            raise self._place(line, column).error(f"{cell[:40]!r} is not a number")
        if math.isnan(value) and not self._gaps:
            raise self._place(line, column).error(
                f"{cell!r} is not a number" if cell else "the cell is empty"
            )
        return value

    def _sure_mark(self, cell: str) -> str | None:
        """The cell's decimal mark, unless it could be the thousands separator of `1,234`."""
        match = _DECIMAL_MARK.fullmatch(cell)
        return match[1] if match and (self._separator == ";" or not _THOUSANDS.fullmatch(cell)) else None

    def _place(self, line: int, column: int) -> Place:
        return Place(self._file, line, column + 1)


def _block_size(stream: BinaryIO) -> int:
    """For a plain file, a size that ends at a line's end, which saves copying the block to complete it."""
    if not isinstance(stream, io.BufferedReader) or not stream.seekable():
        return BLOCK_BYTES
    start = stream.tell()
    stream.seek(start + BLOCK_BYTES)
    rest = stream.readline(BLOCK_BYTES)
    stream.seek(start)
    return BLOCK_BYTES + len(rest)


def _blocks(stream: BinaryIO, file: str) -> Iterator[bytes]:
    """Whole rows, about BLOCK_BYTES at a time."""
    while block := stream.read(_block_size(stream)):
        parts = [block, b"" if block.endswith(b"\n") else stream.readline(limits.FILE_BYTES.most)]
        quotes = sum(part.count(b'"') for part in parts if b'"' in part)
        size = sum(map(len, parts))
        # A quoted cell can hold line breaks.
        while quotes % 2 and size < 2 * BLOCK_BYTES and (line := stream.readline(BLOCK_BYTES)):
            parts.append(line)
            quotes, size = quotes + line.count(b'"'), size + len(line)
        limits.FILE_BYTES.check(size, Place(file))
        block = b"".join(parts) if size > len(block) else block
        yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
