"""Tables in NumPy's `.npy` and `.npz` files. Their columns have no names, so they come in order."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from semc.errors import InputError, Place, suggestion
from semc.formats.names import uncompressed
from semc.formats.stored import reading, through_codec
from semc.formats.tables.columns import (
    UNKNOWN_LABELS,
    Column,
    Floats,
    cut_to_width,
    first_refused,
    flat_columns,
    positions_to_flat,
)

_BATCH_VALUES = 2**21


def npy_array(path: Path) -> NDArray[Any]:
    """Mapped, so that it may be larger than memory; unless it is compressed."""
    array: NDArray[Any]
    with reading(path):
        try:
            if path == uncompressed(path):
                array = np.lib.format.open_memmap(path, mode="r")
            else:
                with path.open("rb") as stream:
                    array = np.lib.format.read_array(through_codec(stream, path))
        except (ValueError, TypeError, SyntaxError, OverflowError, TokenError) as error:
            raise Place(str(path)).error(f"not a whole .npy file of numbers: {error}") from None
    return _of_real_numbers(array, str(path))


@contextmanager
def _npz(path: Path) -> Iterator[np.lib.npyio.NpzFile]:
    try:
        with reading(path), path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
            yield archive
    except InputError:
        raise
    except (ValueError, SyntaxError, TokenError, zipfile.BadZipFile) as error:
        raise Place(str(path)).error(f"not a .npz file of numbers: {error}") from None


def npz_names(path: Path) -> list[str]:
    with _npz(path) as archive:
        return archive.files


def npz_array(path: Path, name: str) -> NDArray[Any]:
    with _npz(path) as archive:
        names, array = archive.files, archive.get(name)
    if not isinstance(array, np.ndarray):
        hint = suggestion(name, names) or f"; it has {', '.join(names) or 'none'}"
        raise Place(str(path)).error(f"no array is named {name!r}{hint}")
    return _of_real_numbers(array, f"{path}, {name!r}")


def array_batches(array: NDArray[Any], wanted: Sequence[Column], file: str) -> Iterator[Floats]:
    """The rows, checked and flat. One axis alone is one row, unless one column is wanted."""
    flat = flat_columns(wanted)
    is_one_row = array.ndim == 1 and (len(wanted) > 1 or len(array) == len(flat) == 1)
    array = array.reshape(1 if is_one_row else len(array), -1)
    if array.shape[1] not in (len(flat), len(wanted)):
        counts = " or ".join(map(str, sorted({len(wanted), len(flat)})))
        raise Place(file).error(
            f"expected {counts} columns, one for each variable, and found {array.shape[1]}"
        )
    columns = flat if array.shape[1] == len(flat) else wanted
    step = max(1, _BATCH_VALUES // len(flat))
    for start in range(0, len(array), step):
        with np.errstate(invalid="ignore"):  # a signalling NaN is reported below
            batch = np.array(array[start : start + step], np.float64, order="C")
        if fault := first_refused(batch, columns):
            cause = "is not a number" if np.isnan(batch[fault]) else columns[fault[1]].content.cause
            raise _error(file, start + fault[0], fault[1], f"{batch[fault]} {cause}")
        for at, column in enumerate(columns):
            if column.values is not None:
                batch[:, at] = _positions(batch[:, at], column, file, start, at)
        yield positions_to_flat(batch, columns)


def array_columns(array: NDArray[Any], wanted: Sequence[Column], file: str) -> tuple[list[Column], Floats]:
    """The columns that the array has, and all its rows."""
    columns = columns_in(array, wanted)
    return columns, np.concatenate(list(array_batches(array, columns, file)))


def columns_in(array: NDArray[Any], wanted: Sequence[Column]) -> list[Column]:
    """A sequence may have fewer positions than are declared.

    Labels of a sequence are (rows, positions), or (rows, positions, values) as zeros and ones.
    """
    width = array[0].size if array.ndim > 1 or len(wanted) == 1 else len(array)
    return cut_to_width(flat_columns(wanted) if array.ndim > 2 else wanted, width) or list(wanted)


def _positions(labels: Floats, column: Column, file: str, first_row: int, at: int) -> Floats:
    """A label is an integer variable's value, or a named value's position in its list."""
    assert column.values is not None
    allowed = column.values if isinstance(column.values, range) else range(len(column.values))
    is_unknown = np.isnan(labels) | np.isin(labels, UNKNOWN_LABELS)
    if not (accepted := is_unknown | np.isin(labels, allowed)).all():
        row = int(accepted.argmin())
        cause = column._replace(values=allowed).no_such_value(f"{labels[row]:g}")
        raise _error(file, first_row + row, at, cause)
    return np.where(is_unknown, np.nan, np.searchsorted(allowed, labels))


def _of_real_numbers(array: NDArray[Any], file: str) -> NDArray[Any]:
    if array.dtype.kind not in "biuf" or array.ndim == 0 or array.size == 0:
        raise Place(file).error(
            f"expected rows of real numbers, and found {array.dtype} of shape {array.shape}"
        )
    return array


def _error(file: str, row: int, column: int, cause: str) -> InputError:
    return InputError(f"{file}, row {row + 1}, column {column + 1}: {cause}")
