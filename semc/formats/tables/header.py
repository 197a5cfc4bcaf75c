"""Finding the separator and header of a table of text, and the wanted columns in it."""

import logging
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from semc.errors import InputError, Place, suggestion
from semc.formats.tables.cells import folded, number_in, unescaped
from semc.formats.tables.columns import FEATURE, Column, first_refused, flat_columns
from semc.formats.tables.delimited import (
    SAMPLE_ROWS,
    SEPARATORS,
    Row,
    declared_separator,
    find_separator,
    split_rows,
)
from semc.formats.tables.identifiers import is_identifier, note_left_out
from semc.formats.tables.options import TableOptions

QUOTE_ADVICE = "if quotes are plain text in this file, pass --no-quotes"


class Layout(NamedTuple):
    """Where the wanted columns stand in a file."""

    separator: str
    header: list[str] | None
    skipped: int  # lines before the data
    width: int
    picks: list[int]  # the file's column for each of `columns`
    columns: list[Column]  # as wanted, but flat where the file has a column for each value
    sample: list[Row]  # the first rows of data
    note: str = ""


class _TwoReadingsError(InputError):
    pass


def find_layout(
    lines: Callable[[], Iterator[str]],
    file: str,
    wanted: Sequence[Column],
    options: TableOptions,
    others_are_features: bool,
) -> Layout:
    """The separator is the one that shows the wanted columns. `lines` gives the start of the file."""

    def under(separator: str) -> Layout:
        # Quotes that swallow rows are looked for later, when it is known what a row looks like.
        quotes = options.quotes is not False
        found = split_rows(lines(), separator, file, quotes=quotes, quote_advice=QUOTE_ADVICE)
        sample = list(islice((row for row in found if any(row[1])), SAMPLE_ROWS))
        return _Finder(sample, separator, file, wanted, options.header, others_are_features).layout()

    start = list(islice(filter(str.strip, lines()), SAMPLE_ROWS))
    if not start:
        raise Place(file).error("the file has no rows")
    stated = options.separator or declared_separator(start[0])
    layout = under(stated) if stated else _under_any_separator(under, start, file)
    if layout.note:
        logging.getLogger("semc").warning("%s: %s", file, layout.note)
    return _with_features(layout, file) if others_are_features and layout.header else layout


def _under_any_separator(under: Callable[[str], Layout], start: list[str], file: str) -> Layout:
    present = [separator for separator in SEPARATORS if any(separator in line for line in start)]
    layouts = []
    for separator in present:
        try:
            layouts.append(under(separator))
        except _TwoReadingsError:
            raise
        except InputError:
            continue
    splitting = [layout for layout in layouts if layout.width > 1]
    if len(splitting) > 1:
        signs = " or ".join(repr(layout.separator) for layout in splitting)
        raise Place(file).error(f"the cells may be separated by {signs}: say which with --separator")
    if splitting:
        return splitting[0]
    # Spaces are tried last, since they also stand after other separators, and in names.
    last_words = start[-1].split()
    if len(last_words) > 1 and all(number_in(word) is not None for word in last_words) and not present:
        return under(" ")
    try:
        return under(find_separator(start))
    except InputError as error:
        if len(last_words) > 1:
            with suppress(InputError):
                spaced = under(" ")
                if all(len(cells) >= spaced.width > 1 for _, cells in spaced.sample):
                    return spaced
        raise error from None


class _Finder:
    """Reads the first rows that are not empty."""

    def __init__(
        self,
        sample: list[Row],
        separator: str,
        file: str,
        wanted: Sequence[Column],
        has_header: bool | None,
        others_are_features: bool,
    ) -> None:
        self._sample, self._separator, self._file = sample, separator, file
        self._wanted, self._flat = list(wanted), flat_columns(wanted)
        required = [column for column in wanted if not column.is_optional]
        # With no names to go by, the number of columns tells which form a file has.
        self._forms = [self._flat, self._wanted, flat_columns(required), required]
        self._has_header, self._others_are_features = has_header, others_are_features

    def layout(self) -> Layout:
        if not self._sample:
            raise Place(self._file).error("the file has no values")
        if self._has_header is False:
            return self._without_header()
        closest_matches, closest_row = 0, 0
        for row, (_, cells) in enumerate(self._sample):
            header = self._names(cells)
            matches = self._matches(header)
            if all(places for _, places in matches) and (matches or not self._wanted):
                return self._by_name(row, header, matches)
            if self._is_data(cells) and (sum(map(bool, cells)) > 1 or len(self._wanted) == 1):
                break  # a lone number may be a title
            if (count := sum(bool(places) for _, places in matches)) > closest_matches:
                closest_matches, closest_row = count, row
        if closest_matches or self._others_are_features:
            raise self._missing_column(closest_row)
        return self._with_foreign_header() if self._has_header else self._with_no_names()

    def _by_name(self, row: int, header: list[str], matches: list[tuple[Column, list[int]]]) -> Layout:
        line = self._sample[row][0]
        for column, places in matches:
            if len(places) > 1:
                raise Place(self._file, line, places[1] + 1).error(f"a second column for {column.name!r}")
        picks, columns = [places[0] for _, places in matches], [column for column, _ in matches]
        return Layout(self._separator, header, line, len(header), picks, columns, self._sample[row + 1 :])

    def _with_no_names(self) -> Layout:
        """No row names a wanted column, and nothing is stated."""
        first = self._comment_rows()
        if first and len(self._names(self._sample[first - 1][1])) in map(len, self._forms):
            raise self._missing_column(first - 1)  # NumPy writes a header as a comment
        line, cells = self._sample[first]
        if not self._is_data(cells) and not any(number_in(cell) is not None for cell in cells if cell):
            raise self._missing_column(first)
        later = [later_cells for _, later_cells in self._sample[first + 1 :]]
        if not later or not _numbers_columns(cells, later):
            return self._without_header()
        with_header = self._by_position(first + 1, header=cells)
        if len(cells) > len(with_header.columns) and not cells[0]:  # the empty name of pandas' index
            return with_header
        numbers = np.array([[number_in(cells[pick]) for pick in with_header.picks]], np.float64)
        if cells[0] == "0" and first_refused(numbers, with_header.columns):
            return with_header
        raise _TwoReadingsError(
            Place(self._file, line).describe(
                "this row may be data, or a header that numbers the columns, as pandas writes one: "
                "pass --no-header or --header"
            )
        )

    def _with_foreign_header(self) -> Layout:
        """The user says that there is a header, and it names no wanted column."""
        # It is the first row as wide as the data. Titles are narrower, or padded with empty cells.
        rows = [self._names(cells) for _, cells in self._sample]
        full = (row for row, names in enumerate(rows) if sum(map(bool, names)) >= len(self._wanted))
        row = max(next(full, 0), self._comment_rows() - 1)
        return self._by_position(row + 1, header=rows[row])

    def _without_header(self) -> Layout:
        return self._by_position(self._comment_rows(), header=None)

    def _by_position(self, first: int, header: list[str] | None) -> Layout:
        """The data start at this row of the sample."""
        line, cells = self._sample[first - 1 if header else first]
        cells = header or cells
        width = len(cells)
        filled = max((at for at, cell in enumerate(cells, 1) if cell), default=0)
        fitting = [columns for columns in self._forms if filled <= len(columns) <= width]
        start = 0
        if header and not header[0] and width - 1 in map(len, self._forms):  # after pandas' index
            start, fitting = 1, [columns for columns in self._forms if len(columns) == width - 1]
        if self._others_are_features and width > len(self._wanted):
            features = [Column(f"x[{at}]", FEATURE) for at in range(width - len(self._wanted))]
            fitting = [features + self._wanted]
        if not fitting:
            counts = " or ".join(map(str, sorted(set(map(len, self._forms)))))
            raise Place(self._file, line).error(
                f"expected {counts} values, one for each variable, and found {filled}; "
                "a header of variable names lets other columns be ignored"
            )
        columns = fitting[0]
        skipped = self._sample[first - 1][0] if first else 0
        picks = list(range(start, start + len(columns)))
        note = "the header has none of the names, so the columns are taken in order" if header else ""
        return Layout(self._separator, None, skipped, width, picks, columns, self._sample[first:], note)

    def _comment_rows(self) -> int:
        """How many rows at the start are comments, as NumPy writes them."""
        is_comment = (cells[0].startswith("#") and number_in(cells[0]) is None for _, cells in self._sample)
        return next((row for row, comment in enumerate(is_comment) if not comment), 0)

    def _is_data(self, cells: list[str]) -> bool:
        if all(number_in(cell) is not None for cell in cells):
            return True
        return len(cells) == len(self._wanted) and all(
            column.read(cell) is not None for column, cell in zip(self._wanted, cells, strict=True)
        )

    def _names(self, cells: list[str]) -> list[str]:
        """A header's names. One such as `rank[0,1]` is put together again if it was written unquoted."""
        names: list[str] = []
        for cell in cells:
            if names and re.search(r"\[[\d,]+$", names[-1]) and re.fullmatch(r"\d+(\].*)?", cell):
                names[-1] += "," + cell
            else:
                names.append(unescaped(cell))
        if names[0].startswith("#") and all(names[0] != column.name for column in self._flat):
            # NumPy writes `# ` before the header. Before any other separator, a lone `#` is a name.
            if names[0] != "#":
                names[0] = names[0].removeprefix("#").strip()
            elif self._separator == " ":
                del names[0]
        return names

    def _matches(self, header: list[str]) -> list[tuple[Column, list[int]]]:
        """Each wanted column, and the places of its name: as spelt, or else but for case and spaces."""
        known = {column.name for column in (*self._wanted, *self._flat)}
        alike = Counter(map(folded, known))
        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        for place, name in enumerate(header):
            exact.setdefault(name, []).append(place)
            if name not in known and alike[folded(name)] == 1:
                loose.setdefault(folded(name), []).append(place)

        def places(column: Column) -> list[int]:
            return exact.get(column.name) or loose.get(folded(column.name), [])

        matches = []
        for column in self._wanted:
            parts = [(part, places(part)) for part in column.flat()]
            if column.values is None:
                matches += parts
            elif places(column) and all(found for _, found in parts):
                matches.append((column, places(column) + parts[0][1]))  # the two forms might disagree
            elif places(column) or not any(found for _, found in parts):
                matches.append((column, places(column)))
            else:
                matches += parts
        return [(column, found) for column, found in matches if found or not column.is_optional]

    def _missing_column(self, row: int) -> InputError:
        line, cells = self._sample[row]
        header = self._names(cells)
        matches = self._matches(header)
        missing = [column for column, places in matches if not places]
        what = "feature" if missing[0].content is FEATURE else "variable"
        more = f" or {len(missing) - 1} more" if len(missing) > 1 else ""
        hint = suggestion(missing[0].name, set(header) - {column.name for column, _ in matches})
        if not hint and len(missing) == len(matches):
            hint = (
                "; if the variables are the last columns of a file with no header, pass --no-header"
                if self._others_are_features
                else "; name the columns, or pass --header to skip this line and take them in order"
            )
        cause = f"the header has no column for {what} {missing[0].name!r}{more}{hint}"
        return Place(self._file, line).error(cause)


def _numbers_columns(cells: list[str], later_rows: list[list[str]]) -> bool:
    """Whether the row may be a header of column numbers."""
    names = cells if cells[0] else cells[1:]
    from_zero, from_one = ([str(first + at) for at in range(len(names))] for first in (0, 1))
    if names == from_zero:
        return True
    # Counted from 1 or reordered, they are suspect only above rows that are not whole numbers.
    is_numbering = len(names) > 2 and set(names) in (set(from_zero), set(from_one))
    return is_numbering and not any(all(cell.lstrip("-").isdecimal() for cell in row) for row in later_rows)


def _with_features(layout: Layout, file: str) -> Layout:
    """Put every other named column before the wanted ones, unless it holds ids."""
    assert layout.header is not None
    taken, features = set(layout.picks), {}
    for place, name in enumerate(layout.header):
        if not name or place in taken:
            continue
        numbers = (number_in(cells[place]) for _, cells in layout.sample if place < len(cells))
        if is_identifier(name, (math.nan if number is None else number for number in numbers)):
            note_left_out(file, name)
        elif name in features:
            raise Place(file, layout.skipped, place + 1).error(f"a second column for {name!r}")
        else:
            features[name] = place
    unlisted = FEATURE._replace(advice="; if this column is no feature, list the others in data.features")
    columns = [Column(name, unlisted) for name in features]
    return layout._replace(picks=[*features.values(), *layout.picks], columns=columns + layout.columns)
