"""Finding the header of a numeric CSV file, and matching it to variables."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from semc.errors import Place, suggestion
from semc.formats.tables.delimited import Row, is_number

WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(("", "?", "na", "n/a", "#n/a", "null"), math.nan)
_FORMULA = re.compile(r"'*[-=+@\t\r]")


class Layout(NamedTuple):
    header: list[str] | None
    skipped: int  # lines before the data
    width: int
    picks: list[int]  # the file's column for each one wanted


def as_text(name: str) -> str:
    """The name, with the apostrophe that stops a spreadsheet from running it as a formula."""
    return "'" + name if _FORMULA.match(name) else name


def find_layout(sample: list[Row], variables: Sequence[str], file: str) -> Layout:
    """The layout that the first rows show."""
    if not sample:
        raise Place(file).error("the file has no rows")
    closest: tuple[int, int, list[str]] = (0, sample[0][0], sample[0][1])
    for line, cells in sample:
        header = _names(cells)
        matches = _matches(header, variables)
        if all(matches):
            for name, columns in zip(variables, matches, strict=True):
                if len(columns) > 1:
                    raise Place(file, line, columns[1] + 1).error(f"a second column for {name!r}")
            return Layout(header, line, len(header), [columns[0] for columns in matches])
        if _is_data(cells):
            break
        if (found := sum(map(bool, matches))) > closest[0]:
            closest = found, line, header
    found, line, cells = closest
    if found or (not any(map(is_number, cells)) and not _is_data(cells)):
        raise Place(file, line).error(_missing_cause(cells, variables))
    if not _filled_width(cells) <= len(variables) <= len(cells):
        raise Place(file, line).error(
            f"expected {len(variables)} values, one for each variable, and found {_filled_width(cells)}; "
            "a header of variable names lets other columns be ignored"
        )
    return Layout(None, line - 1, len(cells), list(range(len(variables))))


def _missing_cause(header: list[str], variables: Sequence[str]) -> str:
    missing = [
        name for name, columns in zip(variables, _matches(header, variables), strict=True) if not columns
    ]
    others = f" or {len(missing) - 1} more" if len(missing) > 1 else ""
    hint = suggestion(missing[0], set(header) - set(variables))
    advice = "; name each variable in a header, or start the file with its first row of numbers"
    return f"the header has no column for variable {missing[0]!r}{others}{hint or advice}"


def _matches(header: list[str], variables: Sequence[str]) -> list[list[int]]:
    """For each variable, the columns with its name: as spelt, or else but for letter case and spaces."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    known, alike = set(variables), Counter(map(_folded, variables))
    for column, name in enumerate(header):
        exact.setdefault(name, []).append(column)
        if name not in known and alike[_folded(name)] == 1:
            loose.setdefault(_folded(name), []).append(column)
    return [exact.get(name) or loose.get(_folded(name), []) for name in variables]


def _folded(name: str) -> str:
    return "".join(name.split()).casefold()


def _names(cells: list[str]) -> list[str]:
    """The header's names. One such as `rank[0,1]` is put together again if it was written unquoted."""
    names: list[str] = []
    for cell in cells:
        if names and re.search(r"\[[\d,]+$", names[-1]) and re.fullmatch(r"\d+\]?", cell):
            names[-1] += "," + cell
        else:
            names.append(cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell)
    return names


def _is_data(cells: list[str]) -> bool:
    return all(is_number(cell) or cell.lower() in WORDS for cell in cells)


def _filled_width(cells: list[str]) -> int:
    return max(column for column, cell in enumerate(cells, 1) if cell)
