"""Writing a table, one batch of rows at a time: CSV, `.npy`, or `-` for CSV on standard output."""

from __future__ import annotations

import csv
import io
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from semc.files import is_stream, replacing
from semc.formats import names
from semc.formats.stored import through_codec
from semc.formats.tables.cells import escaped
from semc.formats.tables.columns import Column, state_columns
from semc.logic.signature import Signature

if TYPE_CHECKING:
    import polars as pl


def write_batches(
    path: Path, header: Sequence[str], batches: Iterable[NDArray[Any]], states_of: Signature | None = None
) -> int:
    """Write flat rows in the format that the suffix names, and return how many there were.

    If the rows hold states of a signature, text gives a variable with several values one column of them.
    """
    columns = state_columns(header, states_of)
    if str(path) == "-":
        return _write_csv(sys.stdout.buffer, columns, batches)
    is_compressed = path != names.uncompressed(path)
    with ExitStack() as files:
        stream = files.enter_context(replacing(path))
        if is_compressed:
            stream = files.enter_context(through_codec(stream, path, "wb"))
        if names.suffix(path) != ".npy":
            return _write_csv(stream, columns, batches)
        if not is_compressed and not is_stream(path):
            return _write_npy(stream, len(header), batches)
        # The number of rows comes first in the file, and is known last.
        spool = files.enter_context(tempfile.TemporaryFile())
        count = _write_npy(spool, len(header), batches)
        spool.seek(0)
        shutil.copyfileobj(spool, stream)
        return count


def _write_csv(stream: IO[bytes], columns: Sequence[Column], batches: Iterable[NDArray[Any]]) -> int:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(escaped(column.name) for column in columns)
    header, count = line.getvalue().encode(), 0
    for batch in batches:
        text = io.BytesIO()
        _frame(batch, columns).write_csv(text, include_header=False)
        stream.write(header)  # not before the first batch, so that bad input leaves a pipe empty
        stream.write(text.getbuffer())
        header, count = b"", count + len(batch)
    stream.write(header)
    return count


def _frame(batch: NDArray[Any], columns: Sequence[Column]) -> pl.DataFrame:
    import polars as pl

    batch = batch.astype(np.uint8) if batch.dtype == np.bool_ else batch
    if all(column.values is None and not column.place for column in columns):
        return pl.from_numpy(batch, orient="row")
    series, start = [], 0
    for column in columns:
        if column.values is None:
            cells = pl.Series(str(start), batch[:, start])
            series.append(cells.replace(-1, None) if column.place else cells)  # it is past the end
            start += 1
            continue
        is_chosen = batch[:, start : start + len(column.values)] == 1
        texts = [*(escaped(str(value)) for value in column.values), None]  # the last is for no value
        positions = np.where(is_chosen.any(axis=1), is_chosen.argmax(axis=1), len(column.values))
        series.append(pl.Series(str(start), texts).gather(positions))
        start += len(column.values)
    return pl.DataFrame(series)


def _write_npy(stream: IO[bytes], width: int, batches: Iterable[NDArray[Any]]) -> int:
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
