"""The rows of a CSV file, as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from semc.errors import Place

Row = tuple[int, list[str]]  # the line it ends on, and its cells

SAMPLE_ROWS = 50
_QUOTED = re.compile(r'"[^"]*"')
_DECLARED_SEPARATOR = re.compile(r"sep=(.)\s*")
_NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|inf|infinity|nan)", re.IGNORECASE)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def find_separator(lines: Iterable[str], *, spaces: bool = False) -> str:
    """The separator that most lines hold. Commas come last, since they may be decimal marks.

    With `spaces`, numbers may also stand apart as `numpy.savetxt` writes them.
    """
    sample = list(islice((_QUOTED.sub("", line).strip(" \n") for line in lines if line.strip()), SAMPLE_ROWS))
    if sample and (declared := _DECLARED_SEPARATOR.fullmatch(sample[0])) and declared[1] in "\t;|,":
        return declared[1]
    holding = {separator: sum(separator in line for line in sample) for separator in "\t;|,"}
    most = max(holding.values())
    if spaces and not most and sample and len(last := sample[-1].split()) > 1 and all(map(is_number, last)):
        return " "
    return next((separator for separator, count in holding.items() if most and 2 * count > most), ",")


def rows(lines: Iterable[str], separator: str, file: str, first_line: int = 1) -> Iterator[Row]:
    """The rows that are not empty, with their cells trimmed."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not (reader.line_num == 1 and cells[0].startswith("sep=")):
                yield first_line - 1 + reader.line_num, cells
    except csv.Error as error:
        raise Place(file, first_line - 1 + reader.line_num).error(f"not valid CSV: {error}") from None


def text_rows(text: str, file: str) -> list[Row]:
    """The rows of a whole file, without the columns that are empty throughout."""
    found = list(rows(io.StringIO(text), find_separator(io.StringIO(text)), file))
    used = {column for _, cells in found for column, cell in enumerate(cells) if cell}
    if all(len(cells) <= len(used) for _, cells in found):
        return found
    return [(line, [cell for column, cell in enumerate(cells) if column in used]) for line, cells in found]
