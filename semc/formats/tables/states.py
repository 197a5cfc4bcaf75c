"""Labels for everything that a constraint speaks of: outputs, derived variables and lengths."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from semc.errors import InputError, Place
from semc.formats.names import suffix
from semc.formats.tables.arrays import array_batches, columns_in, npy_array, npz_array, npz_names
from semc.formats.tables.columns import (
    END,
    LABEL,
    LENGTH,
    Column,
    Content,
    Floats,
    flat_columns,
    state_columns,
)
from semc.formats.tables.csv import CsvReader
from semc.formats.tables.examples import Examples
from semc.formats.tables.options import UNSTATED, TableOptions
from semc.formats.tables.read import (
    UNKNOWN_STATE,
    as_states,
    check_options,
    is_text,
    note_unlabelled,
    opened,
    read_examples,
    read_features_and_labels,
    read_labels,
)
from semc.formats.tables.written import written_states
from semc.logic.signature import Declaration, Signature


def read_states(
    path: Path, signature: Signature, options: TableOptions = UNSTATED, content: Content = LABEL
) -> np.ndarray:
    """The signature's outputs, derived columns and ends: 0, 1, or -1 for unknown.

    Text may leave out the derived variables, or all the outputs. A sequence ends where its columns stop, at
    an empty cell, or at a position with no true value.
    """
    check_options(path, options)
    if suffix(path) == ".npz":
        return named_array_states(npz_names(path), partial(npz_array, path), signature, str(path), content)
    if suffix(path) == ".npy":
        array = npy_array(path)
        if written := written_states(array, signature, str(path)):
            return whole_states(signature, *written, str(path), is_text=False)
        return array_states(array, signature, str(path), content)
    if is_text(path):
        with opened(path) as (stream, file):
            return text_states(stream, file, signature, options, content)
    labels = read_labels(path, signature.outputs, options, signature, content)
    return whole_states(signature, state_columns(signature.outputs, signature, content), labels, str(path))


def text_states(
    stream: BinaryIO, file: str, signature: Signature, options: TableOptions, content: Content = LABEL
) -> np.ndarray:
    wanted = label_columns(signature, content)
    reader = CsvReader(
        stream, file, wanted, options, instead=_derived_alone(signature, content), as_bytes=True
    )
    found = _joined(reader, signature)
    note_unlabelled(as_states(found), file)
    return whole_states(signature, reader.layout.columns, found, file)


def array_states(array: np.ndarray, signature: Signature, file: str, content: Content = LABEL) -> np.ndarray:
    columns = columns_in(array, state_columns(signature.outputs, signature, content))
    return whole_states(
        signature, columns, _flat_labels(array, columns, signature, file), file, is_text=False
    )


def _flat_labels(array: np.ndarray, columns: Sequence[Column], signature: Signature, file: str) -> np.ndarray:
    is_flat = array.ndim == 2 and array.shape[1] == len(flat_columns(columns))
    if is_flat and array.dtype.kind in "biu" and array.min() >= UNKNOWN_STATE and array.max() <= 1:
        return np.array(array, np.int8)
    return _joined(array_batches(array, columns, file), signature)


def _joined(batches: Iterable[Floats], signature: Signature) -> np.ndarray:
    """At a byte a label, unless a sequence needs an empty cell to be told from an unknown one."""
    return np.concatenate(list(batches if signature.sequences else map(as_states, batches)))


def read_labelled_examples(
    path: Path,
    signature: Signature,
    features: Sequence[str] | None,
    options: TableOptions,
    also: Sequence[str] = (),
) -> Examples:
    """Features as `read_examples` finds them, and states as `read_states` does."""
    if is_text(path) or suffix(path) == ".npy":
        check_options(path, options)
        labels = label_columns(signature) if is_text(path) else state_columns(signature.outputs, signature)
        examples, columns, found = read_features_and_labels(
            path, labels, features, options, also, _derived_alone(signature, LABEL)
        )
        states = whole_states(signature, columns, found, examples.file, is_text(path))
    elif suffix(path) == ".npz":
        examples, states = (
            read_examples(path, (), features, options, None, also),
            read_states(path, signature),
        )
        if len(states) != len(examples):
            raise Place(str(path)).error(f"'features' has {len(examples)} rows, and 'labels' {len(states)}")
    else:
        examples = read_examples(path, signature.outputs, features, options, signature, also)
        states = whole_states(signature, list(map(Column, signature.outputs)), examples.states, examples.file)
    return replace(examples, variables=signature.names[: states.shape[1]], states=states)


def label_columns(signature: Signature, content: Content = LABEL) -> list[Column]:
    """Of a table of text: the outputs, then the derived variables."""
    wanted = []
    for column in state_columns(signature.outputs, signature, content):
        if column.place and column.values is not None:
            column = column._replace(values=(*map(str, column.values), END))
        wanted.append(column._replace(is_optional=bool(column.place and column.place.position)))
    derived = state_columns(signature.derived, signature, content)
    return wanted + [column._replace(is_optional=True) for column in derived]


def whole_states(
    signature: Signature, columns: Sequence[Column], found: np.ndarray, file: str, is_text: bool = True
) -> np.ndarray:
    """From the flat labels of some columns. In an array, NaN is unknown, and ends no sequence."""
    places = [signature.columns[column.name] for column in flat_columns(columns)]
    if not signature.ends and places == list(range(signature.visible)):
        return np.ascontiguousarray(as_states(found))
    states = np.full((len(found), signature.visible + signature.ends), UNKNOWN_STATE, np.int8)
    states[:, places] = as_states(found)
    is_read = np.isin(np.arange(states.shape[1]), places)
    for name, sequence in signature.sequences.items():
        assert sequence.first_end is not None
        if is_text and sequence.values is None:
            for at, place in enumerate(places):
                if sequence.start <= place < sequence.stop:
                    states[:, sequence.first_end + place - sequence.start] = np.isnan(found[:, at])
        if is_read[sequence.start]:
            _set_ends(states, sequence, is_read, file, name)
    return states


def _derived_alone(signature: Signature, content: Content) -> list[Column]:
    """Labels that will do in place of the outputs'. A sequence's are needed, since they tell its length."""
    derived = [] if signature.sequences else state_columns(signature.derived, signature, content)
    return [column._replace(is_optional=True) for column in derived]


def named_array_states(
    names: Sequence[str],
    array_named: Callable[[str], np.ndarray],
    signature: Signature,
    file: str,
    content: Content = LABEL,
) -> np.ndarray:
    """From `labels` for all the outputs, or an array for each declaration; and from `lengths`."""
    arrays: dict[str, Sequence[str]] = {}
    for name in names:
        if declared := signature.declarations.get(name):
            arrays[name] = signature.names[declared.start : declared.stop]
        elif signature.columns.get(name, signature.visible) < signature.visible:
            arrays[name] = [name]
    if "labels" in names or not arrays:
        arrays = {name: flat for name, flat in arrays.items() if flat[0] in signature.derived}
        arrays["labels"] = signature.outputs
    arrays.pop("features", None)
    columns: list[Column] = []
    tables: dict[str, np.ndarray] = {}
    for name, flat in arrays.items():
        array = array_named(name)
        own = columns_in(array, state_columns(flat, signature, content))
        tables[name] = _flat_labels(array, own, signature, f"{file}, {name!r}")
        columns += own
    if signature.sequences and "lengths" in names:
        batches = array_batches(array_named("lengths"), [Column("length", LENGTH)], f"{file}, 'lengths'")
        tables["lengths"] = np.concatenate(list(batches))
    if len({len(table) for table in tables.values()}) > 1:
        counts = ", ".join(f"{name!r} has {len(table)}" for name, table in tables.items())
        raise Place(file).error(f"the arrays differ in their number of rows: {counts}")
    lengths = tables.pop("lengths", None)
    states = whole_states(signature, columns, np.hstack(list(tables.values())), file, is_text=False)
    for name, sequence in signature.sequences.items() if lengths is not None else ():
        assert sequence.first_end is not None and lengths is not None
        ends = states[:, sequence.first_end : sequence.first_end + sequence.shape[0]]
        if (too_long := lengths[:, 0] > (ends != 1).sum(axis=1)).any():
            row = too_long.argmax() + 1
            raise InputError(f"{file}, 'lengths', row {row}: {name} does not have so many positions")
        ends[:] = np.arange(sequence.shape[0]) >= lengths
        per_position = (sequence.stop - sequence.start) // sequence.shape[0]
        states[:, sequence.start : sequence.stop][np.repeat(ends == 1, per_position, axis=1)] = 0
    return states


def _set_ends(states: np.ndarray, sequence: Declaration, is_read: np.ndarray, file: str, name: str) -> None:
    assert sequence.first_end is not None
    length = sequence.shape[0]
    values = states[:, sequence.start : sequence.stop].reshape(len(states), length, -1).copy()
    ends = states[:, sequence.first_end : sequence.first_end + length]
    has_column = is_read[sequence.start : sequence.stop].reshape(length, -1).any(axis=1)
    has_ended = (ends == 1) | ~has_column
    if sequence.values is not None:
        has_ended |= (values == 0).all(axis=2)
    if (resumes := has_ended[:, :-1] & ~has_ended[:, 1:]).any():
        row, position = np.argwhere(resumes)[0]
        raise InputError(
            f"{file}, row {row + 1}: {name} has no value at {position}, which ends it, and goes on; "
            "write an unknown value as -1"
        )
    values[has_ended] = 0
    ends[:] = has_ended
    states[:, sequence.start : sequence.stop] = values.reshape(len(states), -1)
