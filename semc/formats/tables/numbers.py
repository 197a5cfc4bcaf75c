"""Numeric tables, one row an example: CSV, `.npy`, or `-` for standard input."""

import csv
import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from semc.errors import InputError, Place
from semc.files import replacing
from semc.formats import names
from semc.formats.stored import reading, through_codec
from semc.formats.tables.csv import Accept, CsvReader, Table
from semc.formats.tables.header import as_text

__all__ = [
    "PROBABILITY",
    "Accept",
    "other_columns",
    "read_batches",
    "read_columns",
    "write_batches",
]

PROBABILITY = Accept(
    lambda values: (values >= 0) & (values <= 1),
    "is not a probability, which lies between 0 and 1; if these are logits, use --logits",
)
_BATCH_VALUES = 2**21


def read_batches(
    source: str, variables: Sequence[str], accept: Accept | None = None, gaps: bool = False
) -> Iterator[Table]:
    """The rows in batches of bounded size, with one column for each variable. Only `gaps` allows NaN."""
    accept = Accept(*accept) if accept else None
    if names.suffix(Path(source)) == ".npy":
        yield from _npy_batches(source, len(variables), accept, gaps)
        return
    with _opened(source) as (stream, file):
        empty = True
        for batch in CsvReader(stream, file, variables, accept, gaps):
            empty = False
            yield batch
        if empty:
            raise Place(file).error("the file has a header, but no rows")


def read_columns(source: str, columns: Sequence[str], accept: Accept | None = None) -> Table:
    """Every row of the named columns. Missing values are NaN."""
    return np.concatenate(list(read_batches(source, columns, accept, gaps=True)))


def other_columns(source: str, variables: Sequence[str]) -> list[str]:
    """The names in a CSV file's header that belong to no variable."""
    with _opened(source) as (stream, file):
        header, _, _, picks = CsvReader(stream, file, variables, None).layout
    taken = set(picks)
    return [name for column, name in enumerate(header or ()) if name and column not in taken]


@contextmanager
def _opened(source: str) -> Iterator[tuple[BinaryIO, str]]:
    if source == "-":
        yield sys.stdin.buffer, "standard input"
        return
    with reading(source), open(source, "rb") as stream:
        yield through_codec(stream, Path(source)), source


def _mapped(file: str) -> NDArray[Any]:
    with reading(file):
        try:
            array = np.lib.format.open_memmap(file, mode="r")
        except (ValueError, TypeError, SyntaxError, OverflowError, TokenError) as error:
            raise Place(file).error(f"not a whole, uncompressed .npy file of numbers: {error}") from None
    if array.dtype.kind not in "biuf" or array.ndim == 0 or array.size == 0:
        raise Place(file).error(
            f"expected rows of real numbers, and found {array.dtype} of shape {array.shape}"
        )
    return array.reshape(1, -1) if array.ndim == 1 else array.reshape(len(array), -1)


def _npy_batches(file: str, width: int, accept: Accept | None, gaps: bool) -> Iterator[Table]:
    array = _mapped(file)
    if array.shape[1] != width:
        raise Place(file).error(
            f"expected {width} columns, one for each variable, and found {array.shape[1]}"
        )
    checks = [
        Accept(lambda values: gaps | ~np.isnan(values), "is not a number"),
        *([accept] if accept else []),
    ]
    step = max(1, _BATCH_VALUES // width)
    for start in range(0, len(array), step):
        with np.errstate(invalid="ignore"):  # a signalling NaN is reported below
            batch = np.array(array[start : start + step], np.float64, order="C")
        for check in checks:
            check.check(batch, file, start)
        yield batch


def write_batches(path: Path, columns: Sequence[str], batches: Iterable[NDArray[Any]]) -> int:
    """Write the rows as `.npy` or CSV, by the path's suffix, and return how many there were."""
    with replacing(path) as stored:
        if names.suffix(path) == ".npy":
            if path != names.uncompressed(path) or not stored.seekable():
                raise InputError(f"{path}: a .npy file can be neither compressed nor a pipe: write CSV")
            return _write_npy(stored, len(columns), batches)
        if path == names.uncompressed(path):
            return write_csv(stored, columns, batches)
        with through_codec(stored, path, "wb") as stream:
            return write_csv(stream, columns, batches)


def write_csv(stream: BinaryIO, columns: Sequence[str], batches: Iterable[NDArray[Any]]) -> int:
    import polars as pl

    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(map(as_text, columns))
    stream.write(header.getvalue().encode())
    count = 0
    for batch in batches:
        text = io.BytesIO()
        values = batch.astype(np.uint8) if batch.dtype == np.bool_ else batch
        pl.from_numpy(values, orient="row").write_csv(text, include_header=False)
        stream.write(text.getbuffer())
        count += len(batch)
    return count


def _write_npy(stream: BinaryIO, width: int, batches: Iterable[NDArray[Any]]) -> int:
    def write_header() -> None:
        description = {"descr": dtype.str, "fortran_order": False, "shape": (count, width)}
        np.lib.format.write_array_header_1_0(stream, description)

    count, dtype = 0, np.dtype(np.float64)
    for batch in batches:
        if not stream.tell():
            dtype = batch.dtype
            write_header()
        stream.write(batch.astype(dtype, casting="safe", copy=False).tobytes())
        count += len(batch)
    # NumPy pads the header so that the number of rows can grow in place.
    stream.seek(0)
    write_header()
    return count
