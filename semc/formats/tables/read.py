"""Reading a table, one row an example, for every command: text, `.npy`, `.npz`, ARFF, or `-`."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from semc.errors import InputError, Place
from semc.formats.names import suffix
from semc.formats.notes import log_notes
from semc.formats.stored import reading, through_codec
from semc.formats.tables.arrays import array_batches, array_columns, npy_array, npz_array
from semc.formats.tables.columns import (
    FEATURE,
    LABEL,
    LOGIT,
    Column,
    Content,
    Floats,
    flat_columns,
    state_columns,
)
from semc.formats.tables.csv import CsvReader
from semc.formats.tables.examples import Examples, numbered
from semc.formats.tables.identifiers import is_identifier, note_left_out
from semc.formats.tables.options import UNSTATED, TableOptions
from semc.logic.signature import Signature

UNKNOWN_STATE = -1


def is_text(path: Path) -> bool:
    """Whether this is read as rows of cells, to which `TableOptions` apply."""
    return suffix(path) not in (".npy", ".npz", ".arff")


def read_batches(
    path: Path, names: Sequence[str], content: Content = LOGIT, options: TableOptions = UNSTATED
) -> Iterator[Floats]:
    """The named columns, in batches of bounded size, so that the file may be larger than memory."""
    return _batches(path, [Column(name, content) for name in names], options)


def read_columns(path: Path, wanted: Sequence[Column], options: TableOptions) -> tuple[list[Column], Floats]:
    """Those of the columns that the file has, and all its rows, flat."""
    check_options(path, options)
    if suffix(path) == ".npy":
        return array_columns(npy_array(path), wanted, str(path))
    if not is_text(path):
        raise _not_one_table(path)
    with opened(path) as (stream, file):
        reader = CsvReader(stream, file, wanted, options)
        return reader.layout.columns, np.concatenate(list(reader))


def read_labels(
    path: Path,
    variables: Sequence[str],
    options: TableOptions = UNSTATED,
    signature: Signature | None = None,
    content: Content = LABEL,
) -> np.ndarray:
    """Flat states: 0, 1, or -1 for unknown. With `signature`, a variable may have one column of values."""
    check_options(path, options)
    columns = state_columns(variables, signature, content)
    if suffix(path) == ".arff":
        return read_arff(path).with_variables(variables).states
    if suffix(path) == ".npz":
        batches = array_batches(npz_array(path, "labels"), columns, f"{path}, 'labels'")
    else:
        batches = _batches(path, columns, options)
    states = np.concatenate(list(map(as_states, batches)))
    if is_text(path):
        note_unlabelled(states, str(path))
    return states


def note_unlabelled(states: np.ndarray, file: str) -> None:
    """A spreadsheet's empty rows look the same, and add to the count of rows."""
    if len(unlabelled := np.flatnonzero((states == UNKNOWN_STATE).all(axis=1))):
        count, first = len(unlabelled), unlabelled[0] + 1
        log_notes([f"{file}: rows with no label: {count}, from row {first}; each counts as a row"])


def read_examples(
    path: Path,
    variables: Sequence[str],
    features: Sequence[str] | None,
    options: TableOptions = UNSTATED,
    signature: Signature | None = None,
    also: Sequence[str] = (),
) -> Examples:
    """With no `features`, they are the columns that are neither variables nor ids, and those in `also`."""
    check_options(path, options)
    labels = state_columns(variables, signature)
    listed = listed_features(path, features, also, labels)
    if suffix(path) == ".arff":
        examples = read_arff(path).with_variables(variables)
        return without_identifiers(examples, also) if features is None else examples.with_features(listed)
    if suffix(path) == ".npz":
        examples = _read_npz(path, variables, signature)
        return examples if features is None else examples.with_features(listed)
    examples, _, table = read_features_and_labels(path, labels, features, options, also)
    return replace(examples, variables=tuple(variables), states=as_states(table))


def listed_features(
    path: Path, features: Sequence[str] | None, also: Sequence[str], labels: Sequence[Column]
) -> list[str]:
    listed = list(dict.fromkeys([*(features or ()), *also]))
    label_names = {column.name for column in (*labels, *flat_columns(labels))}
    if leaked := [name for name in listed if name in label_names]:
        raise Place(str(path)).error(
            f"{leaked[0]!r} is a variable: to use it as an input, list it as evidence"
        )
    return listed


def read_features_and_labels(
    path: Path,
    labels: Sequence[Column],
    features: Sequence[str] | None,
    options: TableOptions,
    also: Sequence[str] = (),
    instead: Sequence[Column] = (),
) -> tuple[Examples, list[Column], Floats]:
    """From text or `.npy`: examples with no labels, the flat label columns that the file has, and their rows.

    `instead` is a part of the labels, which will do if the file has none of the rest.
    """
    listed = [Column(name, FEATURE) for name in listed_features(path, features, also, labels)]
    if suffix(path) == ".npy":
        if features is None:
            cause = "a .npy file names no columns: save 'features' and 'labels' in a .npz file"
            raise Place(str(path)).error(cause)
        file, (columns, table) = str(path), read_columns(path, [*listed, *labels], options)
    else:
        with opened(path) as (stream, file):
            fewer = [*listed, *instead] if instead else []
            reader = CsvReader(stream, file, [*listed, *labels], options, features is None, fewer)
            columns, table = reader.layout.columns, np.concatenate(list(reader))
    names = tuple(column.name for column in columns if column.content.test is FEATURE.test)
    values, found = np.hsplit(table, [len(names)])
    examples = Examples(file, names, values, (), np.empty((len(values), 0), np.int8))
    return examples, flat_columns(columns[len(names) :]), found


def read_arff(path: Path) -> Examples:
    from semc.formats.hierarchies.arff import read_arff_data

    data = read_arff_data(path)
    log_notes(data.notes)
    if not len(data.features):
        raise Place(str(path)).error("the file has no rows after @DATA")
    features = _checked_features(data.features, data.feature_names, str(path))
    return Examples(str(path), data.feature_names, features, data.classes, data.labels)


def without_identifiers(examples: Examples, kept: Sequence[str] = ()) -> Examples:
    """A bag of words may count the word "id", so here an id must also differ in every row."""
    features = []
    for name, numbers in zip(examples.feature_names, examples.features.T, strict=True):
        if name not in kept and is_identifier(name, numbers) and len(set(numbers)) == len(numbers):
            note_left_out(examples.file, name)
        else:
            features.append(name)
    return examples.with_features(features)


def _read_npz(path: Path, variables: Sequence[str], signature: Signature | None) -> Examples:
    array = npz_array(path, "features")
    if array.ndim < 2:
        raise Place(str(path)).error(f"'features' must be rows × features, and has shape {array.shape}")
    names = numbered("x", array[0].size)
    features = _checked_features(array, names, f"{path}, 'features'")
    states = np.empty((len(features), 0), np.int8)
    if variables:
        states = read_labels(path, variables, signature=signature)
    if len(states) != len(features):
        raise Place(str(path)).error(f"'features' has {len(features)} rows, and 'labels' {len(states)}")
    return Examples(str(path), names, features, tuple(variables), states)


def _checked_features(array: np.ndarray, names: Sequence[str], file: str) -> Floats:
    columns = [Column(name, FEATURE) for name in names]
    return np.concatenate(list(array_batches(array, columns, file))) if columns else array


def _batches(path: Path, wanted: Sequence[Column], options: TableOptions) -> Iterator[Floats]:
    check_options(path, options)
    if suffix(path) == ".npy":
        yield from array_batches(npy_array(path), wanted, str(path))
    elif is_text(path):
        with opened(path) as (stream, file):
            yield from CsvReader(stream, file, wanted, options)
    else:
        raise _not_one_table(path)


def _not_one_table(path: Path) -> InputError:
    return Place(str(path)).error(f"a {suffix(path)} file holds features and labels: give CSV or .npy")


def check_options(path: Path, options: TableOptions) -> None:
    if options != UNSTATED and not is_text(path):
        raise Place(str(path)).error(f"{options.stated()} is for tables of text, not {suffix(path)} files")


@contextmanager
def opened(path: Path) -> Iterator[tuple[BinaryIO, str]]:
    if str(path) == "-":
        with reading("standard input"):
            yield sys.stdin.buffer, "standard input"
        return
    with reading(path), path.open("rb") as stream:
        yield through_codec(stream, path), str(path)


def as_states(labels: Floats) -> np.ndarray:
    return np.fmax(labels, UNKNOWN_STATE).astype(np.int8, copy=False)
