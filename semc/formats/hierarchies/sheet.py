"""The cells of a table that holds a hierarchy, and its header if it has one."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from semc import limits
from semc.errors import Place, suggestion
from semc.formats.hierarchies import headings
from semc.formats.hierarchies.splitting import split_table
from semc.formats.tables.delimited import SAMPLE_ROWS, Row
from semc.options import Options

_DIGITS = re.compile(r"\d+")


@dataclass(frozen=True)
class Sheet:
    file: str
    header: list[str]  # empty if there is none
    rows: list[Row]  # as written, so their lengths may differ
    columns: list[list[str]]  # all of one length

    @property
    def lines(self) -> list[int]:
        return [line for line, _ in self.rows]

    def used(self) -> list[int]:
        """The columns that hold anything."""
        return [column for column, cells in enumerate(self.columns) if any(cells)]

    def heading(self, column: int) -> str:
        return self.header[column] if column < len(self.header) else ""

    def is_index(self, column: int) -> bool:
        """Whether the column only counts the rows. One with a heading of its own may be an id."""
        counts = all(cell.isdecimal() for cell in self.columns[column])
        return counts and bool(self.header) and headings.is_index(self.heading(column))

    def describe(self, column: int) -> str:
        return repr(self.heading(column)) if self.heading(column) else f"column {column + 1}"

    def find(self, wanted: str | int, option: str) -> int:
        """The column with this heading, or else with this number, counting from 1."""
        if isinstance(wanted, str):
            found = [column for column, heading in enumerate(self.header) if heading == wanted]
            found = found or [c for c, heading in enumerate(self.header) if _same(heading, wanted)]
            if len(found) > 1:
                raise Place(self.file).error(f"{option}: two columns are named {wanted!r}; give its number")
            if found:
                return found[0]
            if not _is_column_number(wanted):
                hint = suggestion(wanted, self.header) if self.header else ", since the file has no header"
                raise Place(self.file).error(f"{option}: no column is named {wanted!r}{hint}")
        if not 1 <= int(wanted) <= len(self.columns):
            raise Place(self.file).error(f"{option} {wanted}: the columns are 1 to {len(self.columns)}")
        return int(wanted) - 1


def read_sheet(text: str, file: str, options: Options) -> Sheet:
    rows, commented = split_table(text, file, options)
    if not rows:
        raise Place(file).error("the file has no classes")
    header: list[str] = []
    if options.header is not False:
        header, rows = _take_header(rows, commented, file, options)
    rows = [(line, cells) for line, cells in rows if cells != header]  # files joined end to end repeat it
    if not rows:
        raise Place(file).error("the file has no classes")
    for line, cells in rows:
        if header and any(cells[len(header) :]):
            raise Place(file, line).error(
                f"expected {len(header)} cells, and found {len(cells)}; quote a name that holds the separator"
            )
    width = len(header) or max(len(cells) for _, cells in rows)
    limits.FILE_BYTES.check(width * len(rows), Place(file))
    columns = [[cells[column] if column < len(cells) else "" for _, cells in rows] for column in range(width)]
    return Sheet(file, header, rows, columns)


def refuse_doubtful_start(rows: Sequence[tuple[int, Sequence[str]]], file: str) -> None:
    """Refuse a first row that shares no name with the rest, unless it is plainly one of them."""
    names = [set(cells) - {""} for _, cells in rows]
    uses = Counter(name for row in names for name in row)
    is_apart = [all(uses[name] == 1 for name in row) for row in names]
    is_usual = len(rows) == 1 or 2 * sum(is_apart[1:]) > len(rows)
    if not is_apart[0] or is_usual:
        return
    shapes = {_shape(name) for row in names[1:SAMPLE_ROWS] for name in row}
    if all(_DIGITS.search(name) and _shape(name) in shapes for name in names[0]):
        return
    line, cells = rows[0]
    raise Place(file, line).error(
        f"{', '.join(repr(cell[:60]) for cell in cells[:6] if cell)} occurs in no other row, so may be a "
        "header: pass --header if it is, or --no-header if it holds classes; start a title with '# '"
    )


def _take_header(
    rows: list[Row], commented: list[str], file: str, options: Options
) -> tuple[list[str], list[Row]]:
    """The header, and the rows below it. What stands above it is a title."""
    stated = [
        column
        for column in (options.child_column, options.parent_column)
        if isinstance(column, str) and not _is_column_number(column)
    ]
    width = max(_filled(cells) for _, cells in rows[:SAMPLE_ROWS])
    uses = Counter(cell for cells in {tuple(cells) for _, cells in rows} for cell in set(cells) if cell)
    for position, (_, cells) in enumerate(rows[:SAMPLE_ROWS]):
        is_apart = all(uses[cell] == 1 for cell in cells if cell)
        if _holds(cells, stated) or _names_both_ends(cells) or (is_apart and _has_headings(cells, width)):
            return cells, rows[position + 1 :]
        if not is_apart and _filled(cells) > 1:
            break  # the data has begun
    if len(commented) >= width and (
        _holds(commented, stated) or (width > 1 and all(map(headings.is_known, commented)))
    ):
        return commented, rows
    first = next(position for position, (_, cells) in enumerate(rows) if _filled(cells) >= min(width, 2))
    if options.header or stated or (first == 0 and _stands_out(rows, uses)):
        return rows[first][1], rows[first + 1 :]
    return [], rows


def _names_both_ends(cells: list[str]) -> bool:
    has_child = any(headings.is_child(cell) or headings.names_a_class(cell) for cell in cells)
    return has_child and any(map(headings.is_parent, cells))


def _has_headings(cells: list[str], width: int) -> bool:
    known = sum(map(headings.is_known, cells))
    if width == 1:
        return any(headings.is_path(cell) or headings.subdivisions(cell) == 0 for cell in cells)
    is_telling = any(
        headings.mentions_parent(c) or headings.is_child(c) or headings.is_path(c) for c in cells
    )
    return (
        known > 1 or (is_telling and _filled(cells) > 1) or (is_telling and len(cells) > 1 and not cells[0])
    )


def _stands_out(rows: list[Row], uses: Counter[str]) -> bool:
    """Whether the first row has words above numbered ids, or pandas' default headings above words."""
    first, below = rows[0][1], [cells for _, cells in rows[1:SAMPLE_ROWS]]
    if len(below) < 2 or len(first) < 2:
        return False
    if first == ["", *map(str, range(len(first) - 1))] and len(first) > 2:
        return True
    if any(uses[cell] > 1 for cell in first):
        return False
    if first == list(map(str, range(len(first)))):
        return not any(cell.isdecimal() for cells in below for cell in cells)
    return not any(map(_DIGITS.search, first)) and any(
        all(column < len(cells) and _DIGITS.search(cells[column]) for cells in below)
        for column in range(len(first))
    )


def _holds(cells: list[str], names: Iterable[str]) -> bool:
    return any(_same(cell, name) for name in names for cell in cells)


def _same(heading: str, name: str) -> bool:
    return heading.casefold() == name.strip().casefold()


def _is_column_number(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,9}", text))


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _shape(name: str) -> str:
    return _DIGITS.sub("0", name)
