"""Features and labels from CSV, `.npy`, `.npz` and hierarchical ARFF files."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from semc.errors import InputError, Place, suggestion
from semc.formats.hierarchies.arff import read_arff_data
from semc.formats.names import suffix
from semc.formats.stored import reading
from semc.formats.tables.numbers import Accept, other_columns, read_columns
from semc.query.arrays import UNKNOWN
from semc.train.data.rows import Rows, numbered

LABEL = Accept(
    lambda values: np.isin(values, (0, 1, UNKNOWN)) | np.isnan(values),
    "is not a label: write 0, 1, or for unknown -1 or nothing",
)
_FEATURE = Accept(lambda values: ~np.isinf(values), "is not a finite number")


def read_rows(path: Path, variables: Sequence[str], features: Sequence[str] | None) -> Rows:
    """With no `features`, they are every column that is no variable."""
    if suffix(path) == ".arff":
        rows = read_arff(path).with_variables(variables)
    elif suffix(path) == ".npz":
        values = _npz_array(path, "features", _FEATURE)
        states = read_labels(path, variables) if variables else np.empty((len(values), 0), np.int8)
        if len(states) != len(values):
            raise Place(str(path)).error(f"'features' has {len(values)} rows, and 'labels' {len(states)}")
        rows = Rows(str(path), numbered("x", values.shape[1]), values, tuple(variables), states)
    else:
        return _read_table(path, variables, features)
    return rows if features is None else rows.with_features(features)


def read_labels(path: Path, variables: Sequence[str], accept: Accept = LABEL) -> np.ndarray:
    if suffix(path) == ".arff":
        return read_arff(path).with_variables(variables).states
    if suffix(path) != ".npz":
        return _states(read_columns(str(path), variables, accept))
    labels = _npz_array(path, "labels", accept)
    if labels.shape[1] != len(variables):
        raise Place(str(path)).error(
            f"'labels' needs {len(variables)} columns, one for each variable, and has {labels.shape[1]}"
        )
    return _states(labels)


def read_arff(path: Path) -> Rows:
    data = read_arff_data(path)
    if not len(data.features):
        raise Place(str(path)).error("the file has no rows after @DATA")
    _FEATURE.check(data.features, str(path))
    return Rows(str(path), data.feature_names, data.features, data.classes, data.labels.astype(np.int8))


def _read_table(path: Path, variables: Sequence[str], features: Sequence[str] | None) -> Rows:
    file = str(path)
    if features is None and suffix(path) == ".npy":
        raise Place(file).error("a .npy file names no columns: save 'features' and 'labels' in a .npz file")
    names = tuple(other_columns(file, variables) if features is None else features)
    if leaked := [name for name in names if name in variables]:
        raise Place(file).error(f"{leaked[0]!r} is a variable: to use it as an input, list it as evidence")

    def test(values: np.ndarray) -> np.ndarray:
        return np.hstack([_FEATURE.test(values[:, : len(names)]), LABEL.test(values[:, len(names) :])])

    cause = "is out of range: a feature is finite, and a label is 0, 1, or for unknown -1 or nothing"
    try:
        table = read_columns(file, [*names, *variables], Accept(test, cause))
    except InputError as error:
        if features is not None:
            raise
        read_labels(path, variables)  # a fault in the labels needs no advice about features
        raise InputError(f"{error}; if this column is no feature, list the others in data.features") from None
    return Rows(file, names, table[:, : len(names)], tuple(variables), _states(table[:, len(names) :]))


def _states(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values, nan=UNKNOWN).astype(np.int8)


def _npz_array(path: Path, name: str, accept: Accept) -> np.ndarray:
    try:
        with reading(path), path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
            names, array = archive.files, archive.get(name)
    except InputError:
        raise
    except (ValueError, zipfile.BadZipFile) as error:
        raise Place(str(path)).error(f"not a .npz file of numbers: {error}") from None
    if not isinstance(array, np.ndarray):
        hint = suggestion(name, names) or f"; it has {', '.join(names) or 'none'}"
        raise Place(str(path)).error(f"no array is named {name!r}{hint}")
    if array.dtype.kind not in "biuf" or array.ndim < 2 or not array.size:
        raise Place(str(path)).error(
            f"{name!r} must be rows of real numbers, and is {array.dtype} of shape {array.shape}"
        )
    values = array.reshape(len(array), -1).astype(np.float64)
    accept.check(values, f"{path}, {name!r}")
    return values
