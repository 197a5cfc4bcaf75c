"""Declaring variables for a table that comes with no constraint, from its names and the cells under them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, product
from typing import NamedTuple

from semc.errors import InputError
from semc.formats.notes import log_notes
from semc.formats.tables.cells import folded, number_in, unescaped
from semc.formats.tables.columns import LABEL, UNKNOWN_LABELS, Column
from semc.formats.tables.identifiers import is_identifier
from semc.logic.declarations import declare, named_values, variables
from semc.logic.layout import signature_for
from semc.logic.signature import Signature, Values

UNNAMED = "y"  # the array of columns that have no names
_INDEXED = re.compile(r"(.+)\[(\d+(?:,\d+)*)\]")
_FEW_ROWS = 10  # below this, labels too may differ in every row


class Declared(NamedTuple):
    name: str
    shape: tuple[int, ...]
    values: Values | None


def is_boolean(cells: Sequence[str]) -> bool:
    numbers = map(number_in, set(cells))
    return all(x is not None and (math.isnan(x) or x in (0, 1, *UNKNOWN_LABELS)) for x in numbers)


def why_no_label(name: str, cells: Sequence[str]) -> str:
    """Empty if the column may hold labels. `cells` are those of some rows, repeats and all."""
    if is_boolean(cells):
        return ""
    numbers = [number for number in map(number_in, cells) if number is not None and not math.isnan(number)]
    if is_identifier(name, numbers):
        return "looks like an id"
    if any(not number.is_integer() or (number < 0 and number not in UNKNOWN_LABELS) for number in numbers):
        return "holds fractions or negative numbers"
    return "differs in every row" if len(set(cells)) == len(cells) > _FEW_ROWS else ""


def label_column(name: str, distinct: Sequence[str]) -> Column:
    """From every distinct cell of the column. Of spellings that differ in case or spaces, the first wins."""
    if is_boolean(distinct):
        return Column(name, LABEL)
    integers, words = set[int](), dict[str, str]()
    for cell in dict.fromkeys(distinct):
        if (number := number_in(cell)) is None or not (math.isnan(number) or number.is_integer()):
            if (first := words.setdefault(folded(word := unescaped(cell)), word)) != word:
                log_notes([f"in the column {name!r}, {word!r} is read as {first!r}"])
        elif not math.isnan(number) and number not in UNKNOWN_LABELS:
            integers.add(int(number))
    _note_near_twins(name, words.values())
    if integers and integers <= {0, 1} and words:
        return Column(name, LABEL)  # with a stray word, whose place the reader will name
    if not words and integers and min(integers) >= 0 and max(integers) - min(integers) < 2 * len(integers):
        return Column(name, LABEL, range(min(integers), max(integers) + 1))
    if not words and len(integers) == 3 and integers > {0, 1}:
        return Column(name, LABEL)  # likewise with a stray number, such as a closing total
    return Column(name, LABEL, named_values(name, [*map(str, sorted(integers)), *sorted(words.values())]))


def _note_near_twins(name: str, words: Iterable[str]) -> None:
    """They stay apart, since `A` and `A+` may well be two values."""
    first_of: dict[str, str] = {}
    for word in words:
        letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", word))).casefold()
        if letters and (first := first_of.setdefault(letters, word)) != word:
            log_notes([f"in the column {name!r}, {first!a} and {word!a} look alike, and are two values"])
            return


def note_left_out(reasons: dict[str, str], source: str) -> None:
    for reason in dict.fromkeys(reasons.values()):
        first, *others = (name for name in reasons if reasons[name] == reason)
        more = f"; so are {len(others):,} more like it" if others else ""
        log_notes([f"{source}: the column {first!r} {reason}, and is left out{more}"])


def signature_of(columns: Sequence[Column], source: str) -> Signature:
    if not columns:
        raise InputError(f"{source}: no column holds labels, which are 0 and 1, whole numbers or words")
    declared = [
        variables([name])[0] if not shape and values is None else declare(name, shape, values)
        for name, shape, values in gathered(columns)
    ]
    return signature_for([], declared)


def gathered(columns: Sequence[Column]) -> Iterator[Declared]:
    """Columns such as `y[0]`, `y[1]` that fill an array in order, as that array; and the others singly."""

    def array_of(column: Column) -> tuple[str, Values | None]:
        indexed = _INDEXED.fullmatch(column.name)
        return indexed[1] if indexed else "", column.values

    for (stem, values), run in groupby(columns, array_of):
        names = [column.name for column in run]
        shape = tuple(int(index) + 1 for index in names[-1][len(stem) + 1 : -1].split(",")) if stem else ()
        cells = (f"{stem}[{','.join(map(str, index))}]" for index in product(*map(range, shape)))
        if stem and math.prod(shape) == len(names) and list(cells) == names:
            yield Declared(stem, shape, values)
        else:
            yield from (Declared(name, (), values) for name in names)


def unnamed_columns(columns: Sequence[Column]) -> list[Column]:
    """One array if they are all of a kind, and else `y0`, `y1` and so on."""
    values = [column.values for column in columns]
    is_array = len(set(values)) == 1
    return [
        column._replace(name=f"{UNNAMED}[{at}]" if is_array else f"{UNNAMED}{at}")
        for at, column in enumerate(columns)
    ]
