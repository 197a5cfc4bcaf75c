"""Labels for everything that a constraint speaks of: outputs, derived variables and lengths."""

from pathlib import Path

import numpy as np

from semc.errors import InputError
from semc.formats.tables.columns import END, LABEL, Column, Content, flat_columns, state_columns
from semc.formats.tables.csv import CsvReader
from semc.formats.tables.options import UNSTATED, TableOptions
from semc.formats.tables.read import UNKNOWN_STATE, as_states, is_text, note_unlabelled, opened, read_labels
from semc.logic.signature import Declaration, Signature


def read_states(
    path: Path, signature: Signature, options: TableOptions = UNSTATED, content: Content = LABEL
) -> np.ndarray:
    """The signature's outputs, derived columns and ends: 0, 1, or -1 for unknown.

    Text may leave out derived variables. A sequence ends where its columns stop, at an empty cell in a
    column of values, or at a position with no true value. An array holds the outputs alone.
    """
    if is_text(path):
        with opened(path) as (stream, file):
            reader = CsvReader(stream, file, _wanted(signature, content), options)
            found = np.concatenate(list(map(as_states, reader)))
        note_unlabelled(found, file)
        places = [signature.columns[column.name] for column in flat_columns(reader.layout.columns)]
    else:
        found = read_labels(path, signature.outputs, options, signature, content)
        places = list(range(len(signature.outputs)))
    states = np.full((len(found), signature.visible + signature.ends), UNKNOWN_STATE, np.int8)
    states[:, places] = found
    is_read = np.isin(np.arange(states.shape[1]), places)
    for name, sequence in signature.sequences.items():
        if is_read[sequence.start]:
            _set_ends(states, sequence, is_read, str(path), name)
    return states


def _wanted(signature: Signature, content: Content) -> list[Column]:
    wanted, start = [], 0
    sequences = signature.sequences.values()
    for column in state_columns(signature.names[: signature.visible], signature, content):
        sequence = next((found for found in sequences if found.start <= start < found.stop), None)
        is_later_position = sequence is not None and start > sequence.start
        column = column._replace(is_optional=is_later_position or start >= len(signature.outputs))
        start += len(column.flat())
        if sequence and column.values is not None:
            column = column._replace(values=(*map(str, column.values), END))
        wanted.append(column)
    return wanted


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
