"""A network's probabilities or logits, in which a sequence may have fewer positions than are declared."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from semc.errors import InputError, Place
from semc.formats.names import suffix
from semc.formats.tables.arrays import array_batches, npy_array
from semc.formats.tables.columns import Column, Content, Floats, cut_to_width, places_in_sequences
from semc.formats.tables.csv import CsvReader
from semc.formats.tables.options import TableOptions
from semc.formats.tables.read import check_options, is_text, opened, read_batches
from semc.logic.signature import Signature


class Outputs(NamedTuple):
    """Some rows of a file. Each sequence is listed under its name."""

    values: Floats  # flat, with the positions that the file has
    positions: dict[str, int]
    lengths: dict[str, np.ndarray]  # of each row, where empty cells tell them


def output_columns(signature: Signature, content: Content) -> list[Column]:
    places = places_in_sequences(signature)
    or_missing = content._replace(
        test=lambda values: content.test(values) | np.isnan(values), may_be_missing=True
    )
    return [
        Column(name, or_missing, is_optional=places[name].position > 0, place=places[name])
        if name in places
        else Column(name, content)
        for name in signature.outputs
    ]


def positions_in(columns: Sequence[Column]) -> dict[str, int]:
    return {column.place.sequence: column.place.position + 1 for column in columns if column.place}


def read_outputs(
    path: Path, signature: Signature, content: Content, options: TableOptions
) -> Iterator[Outputs]:
    """In batches of bounded size."""
    wanted, file = output_columns(signature, content), str(path)
    check_options(path, options)
    if suffix(path) == ".npy":
        array = _with_rows_first(npy_array(path), signature, file)
        columns = cut_to_width(wanted, array[0].size if array.ndim > 1 else len(array)) or wanted
        return (Outputs(batch, positions_in(columns), {}) for batch in array_batches(array, columns, file))
    if signature.sequences and is_text(path):
        if all(column.place for column in wanted):  # so that an empty row is refused, as in any other table
            wanted[0] = wanted[0]._replace(content=content)
        return _read_sequences(path, wanted, options)
    return (Outputs(batch, {}, {}) for batch in read_batches(path, signature.outputs, content, options))


def _with_rows_first(array: NDArray[Any], signature: Signature, file: str) -> NDArray[Any]:
    """Refuse a shape that has the right number of values in the wrong order, or can mean two things."""
    width = len(signature.outputs)
    declared = {name: found for name, found in signature.declarations.items() if found.start < width}
    sizes = {len(found.values) for found in declared.values() if found.values is not None}
    if not sizes:
        return array
    name, first = min(declared.items(), key=lambda item: item[1].start)
    if first.stop - first.start < width or not first.shape:
        if array.ndim > 2 and array.shape[-1] != 1 and sizes != {array.shape[-1]}:
            raise Place(file).error(f"the array has shape {array.shape}, but needs (rows, {width})")
        return array
    own, is_sequence = first.column_shape, first.first_end is not None
    if is_sequence:
        fits = array.ndim == 3 and array.shape[2] == own[1] and array.shape[1] <= own[0]
        is_flat = array.ndim == 1 or (array.ndim == 2 and (array.shape[1] != own[1] or own[0] == 1))
    elif array.shape == own and own[-1] != width:
        return array[None]
    else:
        fits, is_flat = array.shape[1:] == own, array.ndim < 3
    if not (fits or is_flat):
        needed = ", ".join([f"up to {own[0]}" if is_sequence else str(own[0]), *map(str, own[1:])])
        raise Place(file).error(f"the array has shape {array.shape}, but {name} needs (rows, {needed})")
    return array


def _read_sequences(path: Path, wanted: list[Column], options: TableOptions) -> Iterator[Outputs]:
    with opened(path) as (stream, file):
        reader = CsvReader(stream, file, wanted, options)
        columns, rows_before = reader.layout.columns, 0
        positions, present = positions_in(columns), {column.name for column in columns}
        for column in wanted:
            is_before_end = column.place and column.place.position < positions[column.place.sequence]
            if is_before_end and column.name not in present:
                cause = f"the header has no column for variable {column.name!r}"
                raise Place(file, reader.layout.skipped).error(cause)
        cells = {
            name: [at for at, column in enumerate(columns) if column.place and column.place.sequence == name]
            for name in positions
        }
        for batch in reader:
            lengths = {
                name: _lengths(batch[:, cells[name]].reshape(len(batch), count, -1), name, file, rows_before)
                for name, count in positions.items()
            }
            yield Outputs(batch, positions, lengths)
            rows_before += len(batch)


def _lengths(cells: Floats, name: str, file: str, rows_before: int) -> np.ndarray:
    """From (rows, positions, values)."""
    is_empty = np.isnan(cells)
    lengths = np.max(~is_empty.all(axis=2) * np.arange(1, cells.shape[1] + 1), axis=1)
    if (gaps := is_empty.any(axis=2) & (np.arange(cells.shape[1]) < lengths[:, None])).any():
        row, position = np.argwhere(gaps)[0]
        raise InputError(
            f"{file}, data row {rows_before + row + 1}: {name}[{position}] lacks a number, and only "
            "whole positions past a row's end may be empty"
        )
    return lengths
