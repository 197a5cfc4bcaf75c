"""The columns that a reader asks a table for, and what each may hold.

A variable with several values is one column of values in a file, or a column for each value. In arrays
it is always a column for each value: the *flat* form.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semc.errors import suggestion
from semc.formats.tables.cells import folded, number_in, unescaped
from semc.logic.signature import Signature, Values

Floats = NDArray[np.float64]  # rows × columns, with NaN where a value is missing
UNKNOWN_LABELS = (-1, -100)
END = "<end>"  # the last value of a position in a sequence, written as an empty cell
_VALUES_SHOWN = 12


class Content(NamedTuple):
    """Which numbers a column may hold."""

    test: Callable[[Floats], NDArray[np.bool_]]  # of each number in an array
    cause: str  # follows the number in a message
    may_be_missing: bool = False
    advice: str = ""  # ends any message about the column


def _are_labels(values: Floats) -> NDArray[np.bool_]:
    are_known = (values == 0) | (values == 1)
    return (
        are_known
        if are_known.all()
        else are_known | np.isin(values, UNKNOWN_LABELS, kind="sort") | np.isnan(values)
    )


LOGIT = Content(lambda values: ~np.isnan(values), "is not a number")
PROBABILITY = Content(
    lambda values: (values >= 0) & (values <= 1),
    "is not a probability, which lies between 0 and 1; if these are logits, use --logits",
)
LABEL = Content(
    _are_labels,
    "is not a label: write 0, 1, or for unknown -1 or nothing",
    may_be_missing=True,
)
FEATURE = Content(lambda values: ~np.isinf(values), "is not a finite number", may_be_missing=True)
WEIGHT = Content(lambda values: ~np.isnan(values), "is not a number")
LENGTH = Content(
    lambda values: (values >= 0) & (values < 2**31) & (values == np.floor(values)),
    "is not a length, which is a whole number from 0",
)


class SequencePlace(NamedTuple):
    sequence: str
    position: int


class Column(NamedTuple):
    name: str
    content: Content = LOGIT
    values: Values | None = None  # for a column of values, which is read as their positions
    is_optional: bool = False  # a file may lack it, and it is then unknown
    place: SequencePlace | None = None  # a row may stop short of such a column

    def flat(self) -> list[Column]:
        if self.values is None:
            return [self]
        return [
            Column(f"{self.name}={value}", self.content, None, self.is_optional or value == END, self.place)
            for value in self.values
        ]

    def read(self, cell: str) -> float | None:
        """The cell's number, or its value's position. NaN if it is missing, and None for other text."""
        text, number = unescaped(cell), number_in(cell)
        if self.values is None:
            return number
        if not cell and self.values[-1] == END:
            return len(self.values) - 1
        if isinstance(self.values, range):
            if number is not None and number.is_integer() and int(number) in self.values:
                return self.values.index(int(number))
        elif text in self.values:
            return self.values.index(text)
        elif number is not None and number.is_integer() and str(int(number)) in self.values:
            return self.values.index(str(int(number)))  # pandas writes 7.0 in a column with gaps
        elif len(alike := [value for value in self.values if folded(value) == folded(text)]) == 1:
            return self.values.index(alike[0])
        return math.nan if number is not None and (math.isnan(number) or number in UNKNOWN_LABELS) else None

    def no_such_value(self, text: str) -> str:
        assert self.values is not None
        if isinstance(self.values, range):
            return f"{text[:40]!r} is no value of {self.name}, which is {self.values[0]}..{self.values[-1]}"
        shown = ", ".join(self.values[:_VALUES_SHOWN]) + ", ..." * (len(self.values) > _VALUES_SHOWN)
        hint = suggestion(text, self.values)
        return f"{text[:40]!r} is no value of {self.name}, which is one of {shown}{hint}"


def flat_columns(columns: Iterable[Column]) -> list[Column]:
    return [part for column in columns for part in column.flat()]


def places_in_sequences(signature: Signature) -> dict[str, SequencePlace]:
    """By the name of each flat column that belongs to a sequence."""
    return {
        column: SequencePlace(name, at // math.prod(sequence.column_shape[1:]))
        for name, sequence in signature.sequences.items()
        for at, column in enumerate(signature.names[sequence.start : sequence.stop])
    }


def cut_to_width(columns: Sequence[Column], width: int) -> list[Column] | None:
    """So many of the columns, if that leaves whole positions of their one sequence."""
    places = [column.place for column in columns if column.place]
    kept = width - (len(columns) - len(places))
    if len({place.sequence for place in places}) != 1 or not 0 < kept < len(places):
        return None
    if places[kept] == places[kept - 1]:
        return None
    return [column for column in columns if not column.place or column.place < places[kept]]


def state_columns(
    names: Sequence[str], signature: Signature | None, content: Content = LABEL
) -> list[Column]:
    """These flat columns, with all the values of a variable, where they stand together, as one column."""
    by_first_value: dict[str, Column] = {}
    for declaration in signature.declarations.values() if signature else ():
        if signature and (values := declaration.values) is not None:
            for first in signature.names[declaration.start : declaration.stop : len(values)]:
                by_first_value[first] = Column(first.removesuffix(f"={values[0]}"), content, values)
    columns, at, places = [], 0, places_in_sequences(signature) if signature else {}
    while at < len(names):
        column = by_first_value.get(names[at], Column(names[at], content))
        parts = [part.name for part in column.flat()]
        if parts != list(names[at : at + len(parts)]):
            column, parts = Column(names[at], content), [names[at]]
        columns.append(column._replace(place=places.get(names[at])))
        at += len(parts)
    return columns


def positions_to_flat(table: Floats, columns: Sequence[Column]) -> Floats:
    """Turn each column of values into its zeros and ones. An unknown value leaves all of them unknown."""
    if all(column.values is None for column in columns):
        return table
    parts = []
    for cells, column in zip(table.T[:, :, None], columns, strict=True):
        if column.values is None:
            parts.append(cells)
        else:
            parts.append(np.where(np.isnan(cells), np.nan, cells == np.arange(len(column.values))))
    return np.hstack(parts)


def first_refused(table: Floats, columns: Sequence[Column]) -> tuple[int, int] | None:
    """The row and column of the first number that its column may not hold."""
    by_content: dict[Content, list[int]] = {}
    for at, column in enumerate(columns):
        if column.values is None:
            by_content.setdefault(column.content, []).append(at)
    faults = []
    for content, places in by_content.items():
        accepted = content.test(table if len(places) == len(columns) else table[:, places])
        if not accepted.all():
            row, place = divmod(int(accepted.argmin()), len(places))
            faults.append((row, places[place]))
    return min(faults, default=None)
