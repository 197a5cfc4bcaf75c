"""Labels that a Python caller holds. A DataFrame is read as CSV is, and an array as a `.npy` file is."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from semc import limits
from semc.errors import InputError, suggestion
from semc.formats.tables.columns import (
    END,
    LABEL,
    Column,
    Floats,
    first_refused,
    positions_to_flat,
    state_columns,
)
from semc.formats.tables.delimited import SAMPLE_ROWS
from semc.formats.tables.kinds import (
    columns_for,
    labels_among,
    signature_of,
    unnamed_columns,
    why_no_label,
    why_no_values,
)
from semc.formats.tables.matching import find_columns
from semc.formats.tables.read import as_states
from semc.formats.tables.states import array_states, label_columns, named_array_states, whole_states
from semc.logic.signature import Signature
from semc.query.frames import is_unnamed

SOURCE = "the labels"
_MISSING_OBJECTS = ("None", "nan", "<NA>")  # as `str` shows them


class _Coded(NamedTuple):
    """A column, as the text of its distinct cells, and each row's place among those. Missing is empty."""

    distinct: list[str]
    codes: np.ndarray
    is_numeric: bool

    @classmethod
    def of(cls, column: Any) -> "_Coded":
        cells = np.asarray(column)
        if cells.dtype.kind in "biuf":
            distinct = np.unique(cells)
            codes = np.searchsorted(distinct, cells).astype(np.min_scalar_type(len(distinct)))
            return cls(["" if np.isnan(cell) else str(cell) for cell in distinct], codes, is_numeric=True)
        texts = cells.astype(object).astype(str)
        rows = np.flatnonzero(np.isin(texts, _MISSING_OBJECTS))
        texts[[row for row in rows if not isinstance(cells[row], str)]] = ""
        distinct, codes = np.unique(texts, return_inverse=True)
        return cls([str(cell).strip() for cell in distinct], codes, is_numeric=False)

    def first_cells(self) -> list[str]:
        return [self.distinct[code] for code in self.codes[:SAMPLE_ROWS]]

    def why_no_label(self, name: str) -> str:
        if reason := why_no_label(name, self.first_cells()):
            return reason
        return why_no_values(dict(zip(self.distinct, np.bincount(self.codes).tolist(), strict=True)))

    def read(self, column: Column, source: str) -> Floats:
        numbers = [column.read(cell) for cell in self.distinct]
        if None in numbers and self.is_numeric and isinstance(column.values, tuple):
            by_position = column._replace(values=range(len(column.values) - (END in column.values)))
            numbers = [(by_position if cell else column).read(cell) for cell in self.distinct]
        for code, (cell, number) in enumerate(zip(self.distinct, numbers, strict=True)):
            if number is None or first_refused(np.array([[number]], np.float64), [column]):
                cause = (
                    f"{cell!r} {column.content.cause}"
                    if column.values is None
                    else column.no_such_value(cell)
                )
                row = int((self.codes == code).argmax())
                raise InputError(f"{source}, column {column.name!r}, position {row}: {cause}")
        return np.array(numbers, np.float64)[self.codes]


def table_states(table: Any, signature: Signature, source: str = SOURCE) -> np.ndarray:
    """As `read_states` gives them, from a DataFrame, an array, or a mapping from names to arrays."""
    if isinstance(table, Mapping):
        keys = dict.fromkeys([*signature.declarations, *signature.names[: signature.visible], "lengths"])
        for name in table:
            if name not in keys:
                raise InputError(f"{source}: no variable is named {name!r}{suggestion(str(name), keys)}")
        return named_array_states(list(table), lambda name: _array(table[name], source), signature, source)
    if (named := _named_columns(table, source)) is not None:
        return _frame_states({name: _Coded.of(column) for name, column in named.items()}, signature, source)
    array = _array(table, source)
    if not len(array):
        return np.empty((0, signature.visible + signature.ends), np.int8)
    if array.dtype.kind in "biuf":
        return array_states(array, signature, source)
    names = [column.name for column in state_columns(signature.outputs, signature)]
    rows = array.reshape(len(array), -1)
    if rows.shape[1] != len(names):
        raise InputError(
            f"{source}: expected {len(names)} columns, one for each variable, and found {rows.shape[1]}"
        )
    return _frame_states(dict(zip(names, map(_Coded.of, rows.T), strict=True)), signature, source)


def survey_table(
    table: Any, source: str = SOURCE, ignore: Collection[str] = ()
) -> tuple[Signature, np.ndarray]:
    """The variables that a table has, and their states."""
    named = _named_columns(table, source)
    if named is None:
        refuse_ignoring_unnamed(ignore, source)
        return _survey_array(_array(table, source), source)
    coded = {name: _Coded.of(named[name]) for name in without_ignored(list(named), ignore, source)}
    signature = signature_of(_label_columns_among(coded, source, is_named=True), source)
    return signature, _frame_states(coded, signature, source)


def column_names(table: Any) -> list[str] | None:
    """None for an array, and for a DataFrame that has only the column labels of a bare matrix."""
    if not hasattr(table, "columns") or is_unnamed(table, len(table.columns)):
        return None
    return list(map(str, table.columns))


def without_ignored(names: Sequence[str], ignore: Collection[str], source: str) -> list[str]:
    for name in ignore:
        if name not in names:
            raise InputError(f"{source}: there is no column {name!r} to ignore{suggestion(name, names)}")
    return [name for name in names if name not in ignore]


def refuse_ignoring_unnamed(ignore: Collection[str], source: str) -> None:
    if ignore:
        raise InputError(f"{source}: the columns have no names, so none can be ignored")


def _survey_array(array: np.ndarray, source: str) -> tuple[Signature, np.ndarray]:
    if not array.size:
        raise InputError(f"{source}: expected rows of labels, and found the shape {array.shape}")
    rows = array.reshape(len(array), -1)
    limits.MINED_COLUMNS.check(rows.shape[1])
    if _is_boolean_array(rows):
        signature = signature_of(
            unnamed_columns([Column("", LABEL)] * rows.shape[1], array.shape[1:]), source
        )
        return signature, array_states(rows, signature, source)
    coded = {f"column {at}": _Coded.of(column) for at, column in enumerate(rows.T, 1)}
    columns = unnamed_columns(_label_columns_among(coded, source, is_named=False), array.shape[1:])
    signature = signature_of(columns, source)
    by_name = {column.name: cells for column, cells in zip(columns, coded.values(), strict=True)}
    return signature, _frame_states(by_name, signature, source)


def _is_boolean_array(rows: np.ndarray) -> bool:
    if rows.dtype.kind not in "biuf":
        return False
    return all(LABEL.test(part).all() for part in np.array_split(rows, 1 + rows.size // 2**21))


def _label_columns_among(coded: Mapping[str, _Coded], source: str, is_named: bool) -> list[Column]:
    reasons = {name: cells.why_no_label(name) for name, cells in coded.items()}
    names = labels_among(reasons, source, is_named)
    return columns_for({name: coded[name].first_cells() + coded[name].distinct for name in names})


def _frame_states(coded: Mapping[str, _Coded], signature: Signature, source: str) -> np.ndarray:
    header, columns, blocks = list(coded), [], []
    for column, places in find_columns(header, label_columns(signature)):
        if len(places) > 1:
            raise InputError(f"{source} have two columns for {column.name!r}")
        if not places:
            hint = suggestion(column.name, header) or "; to take columns by position, pass .to_numpy()"
            raise InputError(f"{source} have no column for {column.name!r}{hint}")
        flat = positions_to_flat(coded[header[places[0]]].read(column, source)[:, None], [column])
        columns.append(column)
        blocks.append(flat.T if column.place else as_states(flat.T))  # NaN ends a sequence
    return whole_states(signature, columns, np.vstack(blocks).T, source)


def _named_columns(table: Any, source: str) -> dict[str, Any] | None:
    if isinstance(table, Mapping):
        columns = {str(name): _array(column, source) for name, column in table.items()}
        if any(column.ndim != 1 for column in columns.values()) or len(set(map(len, columns.values()))) > 1:
            raise InputError(f"{source}: with no constraint, a mapping holds columns, all of one length")
        return columns
    if (names := column_names(table)) is None:
        return None
    if len(set(names)) < len(names):
        raise InputError(f"{source} have two columns named {max(names, key=names.count)!r}")
    return {name: table[label] for name, label in zip(names, table.columns, strict=True)}


def _array(table: Any, source: str) -> np.ndarray:
    """SciPy's sparse matrices too, which scikit-learn makes of labels."""
    try:
        array = np.asarray(table.toarray() if hasattr(table, "toarray") else table)
    except ValueError:
        raise InputError(
            f"{source}: the rows differ in length; give each label a column, as MultiLabelBinarizer does"
        ) from None
    if not array.ndim:
        raise InputError(f"{source}: expected an array or a DataFrame, and found {type(table).__name__}")
    return array
