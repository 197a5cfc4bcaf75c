"""Splitting text into rows of cells, as spreadsheets save them. Every table of text is split here."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from semc.errors import Place

Row = tuple[int, list[str]]  # the line it ends on, and its cells

SAMPLE_ROWS = 50
SEPARATORS = "\t;|,"  # commas come last, since they may be decimal marks
_QUOTED = re.compile(r'"[^"]*"')
_DECLARED_SEPARATOR = re.compile(r'"?sep=([\t;|,])"?\s*')
_NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|inf|infinity|nan)", re.IGNORECASE)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def declared_separator(first_line: str) -> str | None:
    """Excel reads a first line such as `sep=;`."""
    declared = _DECLARED_SEPARATOR.fullmatch(first_line)
    return declared[1] if declared else None


def find_separator(lines: Iterable[str]) -> str:
    """The separator that most lines hold; of several, the one that splits them most evenly."""
    sample = list(islice((line for line in lines if line.strip()), SAMPLE_ROWS))
    if sample and (declared := declared_separator(sample[0])):
        return declared
    unquoted = [_QUOTED.sub("", line) for line in sample]

    def merit(separator: str) -> tuple[int, int]:
        lines_by_count = Counter(line.count(separator) for line in unquoted if separator in line)
        return lines_by_count.total(), max(lines_by_count.values(), default=0)

    best = max(SEPARATORS, key=merit)
    return best if merit(best)[0] else ","


def split_rows(
    lines: Iterable[str],
    separator: str,
    file: str,
    first_line: int = 1,
    *,
    quotes: bool | None = None,
    is_whole_row: Callable[[list[str]], bool] | None = None,
    quote_advice: str = "close the quote on its line, or remove it",
) -> Iterator[Row]:
    """Every row, with its cells trimmed. A blank line has no cells.

    A quoted cell may hold line breaks, but a stray quote swallows the rows up to the next one in just
    that way. So unless `quotes` is stated, such a cell is refused if its lines are whole rows themselves.
    """
    taken: list[str] = []  # the lines of the row being read

    def recorded() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    def swallows_rows(width: int) -> bool:
        alone = ([cell.strip() for cell in line.split(separator)] for line in taken if line.strip())
        return sum(is_whole_row(cells) if is_whole_row else len(cells) == width for cells in alone) > 1

    reader = csv.reader(
        recorded(),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if quotes is False else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    start = first_line
    try:
        for row in reader:
            end = start + len(taken) - 1
            if end > start and quotes is None and swallows_rows(len(row)):
                cause = f"a quote opens here and closes on line {end}, which makes one row of several"
                raise Place(file, start).error(f"{cause}: {quote_advice}")
            if not (start == 1 and declared_separator(taken[0])):
                is_blank = len(row) == 1 and taken[0].isspace()
                yield end, [] if is_blank else [cell.strip() for cell in row]
            start = end + 1
            taken.clear()
    except csv.Error as error:
        if quotes is not False and any('"' in line for line in taken):
            cause = "a quote opens here, and does not close at the end of a cell"
            raise Place(file, start).error(f"{cause}: {quote_advice}") from None
        raise Place(file, start).error(f"not valid CSV: {error}") from None


def rows(lines: Iterable[str], separator: str, file: str, first_line: int = 1) -> Iterator[Row]:
    """The rows that are not empty."""
    return (row for row in split_rows(lines, separator, file, first_line) if any(row[1]))


def text_rows(text: str, file: str, separator: str | None = None) -> list[Row]:
    """The rows of a whole file, without the rows and columns that are empty throughout."""
    found = list(rows(io.StringIO(text), separator or find_separator(io.StringIO(text)), file))
    used = {column for _, cells in found for column, cell in enumerate(cells) if cell}
    if all(len(cells) <= len(used) for _, cells in found):
        return found
    return [(line, [cell for column, cell in enumerate(cells) if column in used]) for line, cells in found]
