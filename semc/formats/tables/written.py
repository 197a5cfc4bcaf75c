"""Recognising the states that `predict`, `sample` and `apply` write, when they come back as labels.

They have a column for each value, with the derived variables. Several for one row of input come after
that row's number.
"""

from collections.abc import Sequence

import numpy as np

from semc.errors import Place
from semc.formats.notes import log_notes
from semc.formats.tables.columns import Column, cut_to_width, flat_columns, state_columns
from semc.logic.signature import Signature

ROW_HEADINGS = ("row", "row number")
_TELLING_POSITIONS = 64  # so many do not all look one-hot by chance


def row_heading(names: Sequence[str]) -> str:
    """For the row numbers before these flat columns."""
    usual, spare = ROW_HEADINGS
    return spare if any(name.partition("=")[0] == usual for name in names) else usual


def are_row_numbers(numbers: np.ndarray) -> bool:
    """Whether they count from 1, each any number of times."""
    return bool(len(numbers) and numbers[0] == 1 and np.isin(np.diff(numbers), (0, 1)).all())


def without_row_numbers(array: np.ndarray, file: str) -> np.ndarray:
    """With no constraint to give the width, a first column of nothing but ones may be a label, and stays."""
    is_numbered = _is_integer_table(array) and array.shape[1] > 1 and are_row_numbers(array[:, 0])
    if is_numbered and array[-1, 0] > 1 and _are_flat_states(array[:, 1:]):
        _note_row_numbers(file)
        return array[:, 1:]
    return array


def written_states(
    array: np.ndarray, signature: Signature, file: str
) -> tuple[list[Column], np.ndarray] | None:
    """The flat columns and their states, if the array has that form, and not a plainer one."""
    outputs = state_columns(signature.outputs, signature)
    if not _is_integer_table(array) or array.shape[1] == len(signature.outputs):
        return None
    visible = state_columns(signature.names[: signature.visible], signature)
    may_hold_values = array.shape[1] == len(outputs) or cut_to_width(outputs, array.shape[1])
    for states in (array, array[:, 1:]) if are_row_numbers(array[:, 0]) else (array,):
        columns = _with_flat_width(visible, states.shape[1])
        if columns is None or not _are_flat_states(states):
            continue
        if may_hold_values:
            positions = _one_hot_positions(states, columns)
            if not positions:
                continue
            if positions < _TELLING_POSITIONS:
                raise Place(file).error(
                    "a column may be one position of a sequence, or one of a position's values: "
                    "use CSV, or .npz for the first and the shape (rows, positions, values) for the second"
                )
        if states is not array:
            _note_row_numbers(file)
        return flat_columns(columns), states
    return None


def _with_flat_width(columns: list[Column], width: int) -> list[Column] | None:
    """All of them, or as many positions of their sequence as make up so many flat columns."""
    flat = flat_columns(columns)
    kept = flat if len(flat) == width else cut_to_width(flat, width)
    if kept is None:
        return None
    places = {column.place for column in kept}
    return [column for column in columns if column.place in places]


def _one_hot_positions(states: np.ndarray, columns: Sequence[Column]) -> int:
    """How many variables have one value, over all rows; or 0, if any other is not past a row's end."""
    starts = np.cumsum([0, *(len(column.flat()) for column in columns)])[:-1]
    with_values = [column for column in columns if column.values is not None]
    chosen = np.add.reduceat(states, starts, axis=1, dtype=np.int64)
    chosen = chosen[:, [column.values is not None for column in columns]]
    may_be_empty = np.array([bool(column.place and column.place.position) for column in with_values], bool)
    return int(chosen.sum()) if ((chosen == 1) | ((chosen == 0) & may_be_empty)).all() else 0


def _is_integer_table(array: np.ndarray) -> bool:
    return array.ndim == 2 and array.dtype.kind == "i"


def _are_flat_states(array: np.ndarray) -> bool:
    return bool(array.min() >= -1 and array.max() <= 1)


def _note_row_numbers(file: str) -> None:
    log_notes([f"{file}: the first column numbers the rows of a query, and is left out"])
