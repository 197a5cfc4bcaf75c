"""DataFrames and Series of pandas or Polars, whose columns are matched by name. Neither is imported."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from semc.errors import InputError, suggestion
from semc.formats.tables.cells import places_by_name


class Frame(NamedTuple):
    """What results copy from the table that went in."""

    table: Any
    labels: list[Any]  # of its column for each output

    @property
    def index(self) -> Any:
        return getattr(self.table, "index", None) if hasattr(self.table, "columns") else None

    def per_row(self, values: Any) -> Any:
        if self.index is None:
            return values
        return type(self.table.iloc[:, 0])(values, index=self.index)

    def per_column(self, matrix: np.ndarray, further: Sequence[str] = ()) -> Any:
        labels, make = [*self.labels, *further], type(self.table)
        if not hasattr(self.table, "columns"):
            return make(matrix, index=labels)
        if self.index is None:
            return make(matrix, schema=labels, orient="row")
        return make(matrix, index=self.index, columns=labels)


def is_table(value: Any) -> bool:
    """A DataFrame, or a pandas Series that holds one row under its columns' names."""
    if hasattr(value, "columns"):
        return True
    return hasattr(value, "iloc") and len(value) > 0 and all(isinstance(label, str) for label in value.index)


def labels_of(table: Any) -> list[Any]:
    return list(table.columns if hasattr(table, "columns") else table.index)


def matched(table: Any, names: Sequence[str], what: str) -> dict[str, Any]:
    """For each name that the table has, its column's label: as spelt, or but for letter case and spaces."""
    labels = labels_of(table)
    matches = list(map(places_by_name([str(label) for label in labels], set(names)), names))
    for name, columns in zip(names, matches, strict=True):
        if len(columns) > 1:
            raise InputError(f"{what} have two columns for {name!r}")
    return {name: labels[columns[0]] for name, columns in zip(names, matches, strict=True) if columns}


def is_unnamed(table: Any, width: int) -> bool:
    """Whether it has only the labels that its library gives to the columns of a bare matrix."""
    labels = labels_of(table)
    return labels in (list(range(width)), [f"column_{number}" for number in range(width)])


def missing_column(table: Any, name: str, found: dict[str, Any], what: str) -> InputError:
    spare = {str(label) for label in labels_of(table)} - {str(label) for label in found.values()}
    hint = suggestion(name, spare) or "; to take columns by position, pass .to_numpy()"
    return InputError(f"{what} have no column for {name!r}{hint}")


def read_outputs(table: Any, names: Sequence[str], what: str) -> tuple[np.ndarray, Frame]:
    found = matched(table, names, what)
    if len(found) == len(names):
        labels = list(found.values())
    elif is_unnamed(table, len(names)):
        labels = labels_of(table)
    else:
        raise missing_column(table, next(name for name in names if name not in found), found, what)
    return cells_of(table, labels), Frame(table, labels)


def cells_of(table: Any, labels: list[Any]) -> np.ndarray:
    cells = table[labels].to_numpy()
    try:  # columns of several types, or of pandas' nullable ones, come as objects
        return cells.astype(np.float64) if cells.dtype == object else cells
    except (TypeError, ValueError):
        return cells


def in_order(value: Any, frame: Frame | None, what: str) -> Any:
    """Rows that carry an index, in the order of the inputs' own."""
    index = None if frame is None else frame.index
    if index is None or not hasattr(value, "iloc") or value.index.equals(index):
        return value
    if not (value.index.is_unique and index.isin(value.index).all()):
        raise InputError(
            f"{what} and the inputs have different indexes; to pair rows by position, pass .to_numpy()"
        )
    return value.loc[index]
