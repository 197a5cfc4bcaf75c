"""Declaring variables for a table that comes with no constraint, from its names and the cells under them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import filterfalse, groupby, product
from typing import NamedTuple

import numpy as np

from semc import limits
from semc.errors import InputError, Place
from semc.formats.notes import log_notes
from semc.formats.tables.cells import folded, number_in, unescaped
from semc.formats.tables.columns import LABEL, UNKNOWN_LABELS, Column
from semc.formats.tables.identifiers import is_identifier
from semc.formats.tables.written import ROW_HEADINGS, are_row_numbers
from semc.logic.declarations import declare, named_values, variables
from semc.logic.layout import signature_for
from semc.logic.signature import Signature, Values

UNNAMED = "y"  # the array of columns that have no names
_INDEXED = re.compile(r"(.+)\[(\d+(?:,\d+)*)\]")
_FEW_VALUES = 10  # up to so many, labels too may differ in every row
_LARGEST_EXACT = 2**53  # of the whole numbers in a float


class Declared(NamedTuple):
    name: str
    shape: tuple[int, ...]
    values: Values | None


def is_boolean(cells: Iterable[str]) -> bool:
    numbers = map(number_in, set(cells))
    return all(x is not None and (math.isnan(x) or x in (0, 1, *UNKNOWN_LABELS)) for x in numbers)


def why_no_label(name: str, first_cells: Sequence[str]) -> str:
    """Empty if the column may hold labels, to judge by its first rows."""
    numbers = [x for x in map(number_in, first_cells) if x is not None and not math.isnan(x)]
    if name in ROW_HEADINGS and len(numbers) == len(first_cells) and are_row_numbers(np.array(numbers)):
        return "numbers the rows"
    if is_boolean(first_cells):
        return ""
    if any(not number.is_integer() or (number < 0 and number not in UNKNOWN_LABELS) for number in numbers):
        return "holds fractions or negative numbers"
    is_id = is_identifier(name, numbers) or max(numbers, default=0) > _LARGEST_EXACT
    return "looks like an id" if is_id else ""


def why_no_values(counts: Mapping[str, int]) -> str:
    """Empty if the cells of a whole column recur as labels do. Its first rows may all differ by chance."""
    known = [count for cell, count in counts.items() if not _is_unknown(cell)]
    return "differs in most rows" if len(known) > max(_FEW_VALUES, sum(known) / 2) else ""


def array_name(name: str) -> str:
    """`y` for `y[3]`, and nothing for a name with no index."""
    indexed = _INDEXED.fullmatch(name)
    return indexed[1] if indexed else ""


def columns_for(distinct: Mapping[str, Sequence[str]]) -> list[Column]:
    """From every distinct cell of each column. Those of one array share their values."""
    pools: dict[str, list[str]] = {}
    pool_of = {name: f"{array}[...]" if (array := array_name(name)) else name for name in distinct}
    for name, cells in distinct.items():
        pools.setdefault(pool_of[name], []).extend(cells)
    values = {pool: _values_in(pool, cells) for pool, cells in pools.items()}
    return [Column(name, LABEL, values[pool_of[name]]) for name in distinct]


def _is_unknown(cell: str) -> bool:
    number = number_in(cell)
    return number is not None and (math.isnan(number) or number in UNKNOWN_LABELS)


def _values_in(name: str, cells: Sequence[str]) -> Values | None:
    """None for a Boolean. Of spellings that differ in case or spaces, the first wins."""
    if is_boolean(cells):
        return None
    integers, words = set[int](), dict[str, str]()
    for cell in filterfalse(_is_unknown, dict.fromkeys(cells)):
        if (number := number_in(cell)) is not None and number.is_integer():
            integers.add(int(number))
        elif (first := words.setdefault(folded(word := unescaped(cell)), word)) != word:
            log_notes([f"in the column {name!r}, {word!r} is read as {first!r}"])
    if not words:
        return _integer_values(integers)
    if integers and integers <= {0, 1}:
        return None  # with a stray word, whose place the reader will name
    _note_near_twins(name, words.values())
    if "none" in cells:  # no tool writes a missing value so
        words["none"] = "none"
    doubtful = (cell for cell in cells if cell.isalpha() and _is_unknown(cell) and folded(cell) not in words)
    if missing := next(doubtful, None):
        log_notes([f"in the column {name!r}, {missing!r} is read as unknown; if it is a value, rename it"])
    return named_values(name, [*map(str, sorted(integers)), *sorted(words.values())])


def _integer_values(integers: set[int]) -> Values | None:
    """A range, unless most of it would be unused."""
    if min(integers) >= 0 and max(integers) - min(integers) < 2 * len(integers):
        return range(min(integers), max(integers) + 1)
    if len(integers) == 3 and integers > {0, 1}:
        return None  # a Boolean with a stray number, such as a closing total
    return tuple(map(str, sorted(integers)))


def _note_near_twins(name: str, words: Iterable[str]) -> None:
    """They stay apart, since `A` and `A+` may well be two values."""
    first_of: dict[str, str] = {}
    for word in words:
        letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", word))).casefold()
        if letters and (first := first_of.setdefault(letters, word)) != word:
            log_notes([f"in the column {name!r}, {first!a} and {word!a} look alike, and are two values"])
            return


def labels_among(reasons: Mapping[str, str], source: str, is_named: bool) -> list[str]:
    """The columns with no reason against them. With no names, leaving one out would shift the others."""
    against = {name: reason for name, reason in reasons.items() if reason}
    if against and not is_named:
        name = next(iter(against))
        raise Place(source).error(
            f"{name} {against[name]}, so it holds no labels: remove it, or name the columns"
        )
    _note_left_out(against, source)
    return [name for name in reasons if name not in against]


def _note_left_out(reasons: dict[str, str], source: str) -> None:
    for reason in dict.fromkeys(reasons.values()):
        first, *others = (name for name in reasons if reasons[name] == reason)
        more = f"; so are {len(others):,} more like it" if others else ""
        log_notes([f"{source}: the column {first!r} {reason}, and is left out{more}"])


def signature_of(columns: Sequence[Column], source: str) -> Signature:
    if not columns:
        raise InputError(f"{source}: no column holds labels, which are 0 and 1, whole numbers or words")
    limits.MINED_COLUMNS.check(sum(len(column.values or [None]) for column in columns), Place(source))
    declared = [
        variables([name])[0] if not shape and values is None else declare(name, shape, values)
        for name, shape, values in gathered(columns)
    ]
    return signature_for([], declared)


def gathered(columns: Sequence[Column]) -> Iterator[Declared]:
    """Columns such as `y[0]`, `y[1]` that fill an array in order, as that array; and the others singly."""
    for (stem, values), run in groupby(columns, lambda column: (array_name(column.name), column.values)):
        names = [column.name for column in run]
        shape = tuple(int(index) + 1 for index in names[-1][len(stem) + 1 : -1].split(",")) if stem else ()
        if stem and math.prod(shape) == len(names) and list(_element_names(stem, shape)) == names:
            yield Declared(stem, shape, values)
        else:
            yield from (Declared(name, (), values) for name in names)


def unnamed_columns(columns: Sequence[Column], shape: tuple[int, ...] = ()) -> list[Column]:
    """One array if they are all of a kind, and else `y0`, `y1` and so on."""
    if len({column.values for column in columns}) == 1:
        names = list(_element_names(UNNAMED, shape or (len(columns),)))
    else:
        names = [f"{UNNAMED}{at}" for at in range(len(columns))]
    return [column._replace(name=name) for column, name in zip(columns, names, strict=True)]


def _element_names(array: str, shape: tuple[int, ...]) -> Iterator[str]:
    return (f"{array}[{','.join(map(str, index))}]" for index in product(*map(range, shape)))
