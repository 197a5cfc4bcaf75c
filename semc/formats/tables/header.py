"""Finding the separator and header of a table of text, and the wanted columns in it."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from semc.errors import InputError, Place, suggestion
from semc.formats.notes import log_notes
from semc.formats.tables.cells import number_in
from semc.formats.tables.columns import FEATURE, Column, cut_to_width, first_refused, flat_columns
from semc.formats.tables.delimited import (
    SAMPLE_ROWS,
    SEPARATORS,
    Row,
    declared_separator,
    find_separator,
    split_rows,
)
from semc.formats.tables.identifiers import is_identifier, note_left_out
from semc.formats.tables.matching import find_columns, header_names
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

    def fits(self, cells: list[str]) -> bool:
        """Whether these cells make a whole row of data."""
        return len(cells) >= self.fewest_cells and all(
            column.read(cells[pick].strip('"')) is not None
            for pick, column in zip(self.picks, self.columns, strict=True)
            if pick < len(cells)
        )

    @property
    def fewest_cells(self) -> int:
        """A row may leave out the cells of a sequence's later positions, if they are the last."""
        count, by_pick = self.width, dict(zip(self.picks, self.columns, strict=True))
        while (column := by_pick.get(count - 1)) and column.place and column.place.position:
            count -= 1
        return count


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
        log_notes([f"{file}: {layout.note}"])
    return _with_features(layout, file) if others_are_features and layout.header else layout


def _under_any_separator(under: Callable[[str], Layout], start: list[str], file: str) -> Layout:
    layouts = []
    for separator in (*SEPARATORS, " "):
        if any(separator in line for line in start):
            with suppress(InputError):
                layouts.append(under(separator))
    fitting = [
        layout
        for layout in layouts
        if layout.width > 1 and any(layout.fits(cells) for _, cells in layout.sample)
    ]
    # Spaces also stand after other separators, and so count only if no other does.
    fitting = [layout for layout in fitting if layout.separator != " "] or fitting
    if len(fitting) > 1:
        signs = " or ".join(repr(layout.separator) for layout in fitting)
        raise Place(file).error(f"the cells may be separated by {signs}: say which with --separator")
    if fitting and (fitting[0].separator != " " or fitting[0].header or is_spaced(start[-1])):
        return fitting[0]
    # The table has one column, or a fault, which is best described under the likeliest separator.
    named = (layout for layout in layouts if layout.header and layout.width > 1)
    return next(named, None) or under(" " if is_spaced(start[-1]) else find_separator(start))


def is_spaced(line: str) -> bool:
    """Whether the line holds numbers that only spaces set apart, as `numpy.savetxt` writes them."""
    words = [] if "\t" in line else line.split()
    return len(words) > 1 and all(number_in(word) is not None and word[-1] != "," for word in words)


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
        self._has_sequence = any(column.place for column in wanted)
        if self._has_sequence:
            self._widest = max((len(cells) for _, cells in sample), default=0)
            self._forms[:0] = filter(None, [cut_to_width(self._wanted, self._widest)])
        self._has_header, self._others_are_features = has_header, others_are_features

    def layout(self) -> Layout:
        if not self._sample:
            raise Place(self._file).error("the file has no values")
        if self._has_header is False:
            return self._without_header()
        closest_matches, closest_row = 0, 0
        for row, (_, cells) in enumerate(self._sample):
            header = self._header_at(row)
            matches = find_columns(header, self._wanted)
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
        first = self._opening_rows()
        above = self._header_at(first - 1) if first else []
        is_comment = bool(first) and self._sample[first - 1][1][0].startswith("#")
        if is_comment and sum(map(bool, above)) in map(len, self._forms):
            raise self._missing_column(first - 1)  # NumPy writes a header as a comment
        line, cells = self._sample[first]
        has_number = any(number_in(cell) is not None for cell in cells if cell)
        if not self._is_data(cells) and not has_number:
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
        raise Place(self._file, line).error(
            "this row may be data, or a header that numbers the columns, as pandas writes one: "
            "pass --no-header or --header"
        )

    def _with_foreign_header(self) -> Layout:
        """The user says that there is a header, and it names no wanted column."""
        # It is the first row as wide as the data. Titles are narrower, or padded with empty cells.
        rows = [self._names(cells) for _, cells in self._sample]
        full = (row for row, names in enumerate(rows) if sum(map(bool, names)) >= len(self._wanted))
        row = max(next(full, 0), self._opening_rows() - 1)
        return self._by_position(row + 1, header=rows[row])

    def _without_header(self) -> Layout:
        return self._by_position(self._opening_rows(), header=None)

    def _by_position(self, first: int, header: list[str] | None) -> Layout:
        """The data start at this row of the sample."""
        line, cells = self._sample[first] if header is None else (self._sample[first - 1][0], header)
        width = self._widest if self._has_sequence else len(cells)  # rows may stop at their own ends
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
        # Empty rows below a title are spacing. Anywhere else, they may be rows.
        skipped = line if header else line - 1 if first else 0
        picks = list(range(start, start + len(columns)))
        note = "the header has none of the names, so the columns are taken in order" if header else ""
        return Layout(self._separator, None, skipped, width, picks, columns, self._sample[first:], note)

    def _opening_rows(self) -> int:
        """How many rows at the start are titles, or comments as NumPy writes them."""

        def is_opening(cells: list[str]) -> bool:
            filled = list(filter(None, cells))
            if self._is_data(cells):
                return False
            if cells[0].startswith("#"):  # unless it is a spreadsheet's #DIV/0! among numbers
                is_spaced = cells[0].split()[0] == "#"
                return is_spaced or all(number_in(cell) is None for cell in filled)
            is_text = not any(character.isdecimal() for character in filled[0][:2])
            return len(filled) == 1 and is_text and min(map(len, self._forms)) > 1

        return next((row for row, (_, cells) in enumerate(self._sample) if not is_opening(cells)), 0)

    def _is_data(self, cells: list[str]) -> bool:
        if all(number_in(cell) is not None for cell in cells):
            return True
        return len(cells) == len(self._wanted) and all(
            column.read(cell) is not None for column, cell in zip(self._wanted, cells, strict=True)
        )

    def _header_at(self, row: int) -> list[str]:
        """NumPy writes a header as it is given, which may be with another separator than the rows have."""
        cells = self._sample[row][1]
        below = self._sample[row + 1][1] if row + 1 < len(self._sample) else []
        if len(cells) != len(below) and (len(cells) == 1 or cells[0].startswith("#")):
            text = self._separator.join(cells).removeprefix("#")
            words = re.split(r"\s*[\t;|,]\s*| +", text.strip())
            is_in_rows = any(sign in text and sign in "".join(below) for sign in "\t;|")
            if len(names := self._names(words)) == len(below) and not is_in_rows:
                return names
        return self._names(cells)

    def _names(self, cells: list[str]) -> list[str]:
        return header_names(cells, self._separator, self._flat)

    def _missing_column(self, row: int) -> InputError:
        line, header = self._sample[row][0], self._header_at(row)
        matches = find_columns(header, self._wanted)
        missing = [column for column, places in matches if not places]
        if not missing:
            return Place(self._file, line).error("the header names no variable")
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


def _holds_words(cells: list[str]) -> bool:
    """Not `$5` or `1,200.5`, which are numbers to be written more plainly."""
    numbers = list(map(number_in, cells))
    words = [cell for cell, number in zip(cells, numbers, strict=True) if number is None]
    has_number = any(number is not None and not math.isnan(number) for number in numbers)
    return bool(words) and not has_number and all(word[0].isalpha() for word in words)


def _with_features(layout: Layout, file: str) -> Layout:
    """Put every other named column before the wanted ones, unless it holds ids or text."""
    assert layout.header is not None
    taken, features = set(layout.picks), {}
    for place, name in enumerate(layout.header):
        if not name or place in taken:
            continue
        texts = [cells[place] for _, cells in layout.sample if place < len(cells)]
        if is_identifier(name, (number for number in map(number_in, texts) if number is not None)):
            note_left_out(file, name)
        elif _holds_words(texts):
            log_notes([f"{file}: the column {name!r} holds text, and is left out"])
        elif name in features:
            raise Place(file, layout.skipped, place + 1).error(f"a second column for {name!r}")
        else:
            features[name] = place
    unlisted = FEATURE._replace(advice="; if this column is no feature, list the others in data.features")
    columns = [Column(name, unlisted) for name in features]
    return layout._replace(picks=[*features.values(), *layout.picks], columns=columns + layout.columns)
