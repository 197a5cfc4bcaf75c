"""The constraint, and data that has been checked against it and split."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from semc import api
from semc.auditing import check_labels
from semc.constraint import Constraint
from semc.errors import InputError, Place
from semc.forks import cached_property
from semc.formats.names import suffix
from semc.formats.tables.examples import Examples
from semc.formats.tables.options import UNSTATED, TableOptions
from semc.formats.tables.read import is_text
from semc.formats.tables.states import read_labelled_examples
from semc.query.arrays import UNKNOWN
from semc.train.config import Config, DataConfig
from semc.train.data import blobs, grid, hierarchy, rankings
from semc.train.data.data_set import DataSet
from semc.train.mined import MinedRules
from semc.train.states import are_valid, as_whole_states, past_the_end, state_names

_KINDS = {"grid": grid, "rankings": rankings, "hierarchy": hierarchy}


@dataclass(frozen=True)
class Splits:
    constraint: Constraint
    train: Examples
    validation: Examples  # labelled rows only, as is `test`
    test: Examples
    given: np.ndarray  # for each column of a state: whether it is evidence or an end, and so not predicted
    scored: np.ndarray  # for each column of a state: whether AU(PRC) counts it
    mined: MinedRules | None = None

    @cached_property
    def one_hot(self) -> bool:
        """Whether the labels pick one class out of several, though the variables are Booleans."""
        signature = self.constraint.signature
        if signature.groups or signature.derived or signature.sequences:
            return False
        states = self.train.joined(self.test).states[:, ~self.given]
        whole = states[(states != UNKNOWN).all(axis=1)]
        return states.shape[1] > 1 and len(whole) > 0 and bool((whole.sum(axis=1) == 1).all())


def labelled(rows: Examples, given: np.ndarray) -> np.ndarray:
    return (rows.states[:, ~given] != UNKNOWN).any(axis=1)


def load_splits(config: Config, seed: int, constraint: Constraint | None = None) -> Splits:
    """`constraint` is the config's own, when an earlier call has compiled it."""
    data = replace(config.data, seed=config.data.seed + seed) if config.data.resample else config.data
    if data.nonempty and (config.constraint or data.kind != "hierarchy"):
        raise InputError("data.nonempty adds to a hierarchy's own constraint: in any other, write any(...)")
    _check_table_options(data)
    if constraint is None and config.constraint:
        constraint = api.constraint_from(config.constraint)
    data_set = _data_set(data, constraint)
    constraint = constraint or api.compile(data_set.constraint)
    train = _group(as_whole_states(constraint, data_set.examples), data)
    given = _columns(constraint, (*data_set.evidence, *data.evidence), "data.evidence")
    given[constraint.signature.visible :] = True
    if given[: len(constraint.variables)].all():
        raise InputError("data.evidence lists every variable, which leaves nothing to predict")
    if not train.feature_names and not given.any():
        raise Place(train.file).error("there are no features: every column is a variable of the constraint")

    def part(path: Path | None, included: Examples | None) -> Examples | None:
        if path:
            options, signature = _table_options(data, path), constraint.artifact.signature
            return read_labelled_examples(path, signature, train.feature_names, options)
        if included is None:
            return None
        return as_whole_states(constraint, included).with_features(train.feature_names)

    validation, test = part(data.validation_path, data_set.validation), part(data.test_path, data_set.test)
    for rows in filter(None, (train, validation, test)):
        if not are_valid(constraint, rows.states).all():
            check_labels(constraint, rows.states, rows.file)
        rows.states[:] = past_the_end(constraint, rows.states, UNKNOWN)
    scored = ~given & ~_columns(constraint, data.unscored, "data.unscored")
    # Empty rows were kept until now only so that messages count rows as the file does.
    has_state = (train.states[:, : constraint.signature.visible] != UNKNOWN).any(axis=1)
    train = train.take(~np.isnan(train.features).all(axis=1) | has_state)
    train, validation, test = _split(data, given, train, validation, test)
    parts = {"train": train, "validation": validation, "test": test}
    mined = MinedRules.of(constraint, parts, given) if config.mine else None
    return Splits(constraint, train, validation, test, given, scored, mined)


def _data_set(data: DataConfig, constraint: Constraint | None) -> DataSet:
    if data.kind == "blobs":
        return blobs.data_set(data, constraint.variables if constraint else ())
    if data.kind != "table":
        return _KINDS[data.kind].data_set(data)
    if data.path is None:
        raise InputError("the config names no data: set data.path, or pass --data PATH")
    if suffix(data.path) == ".arff":
        return hierarchy.data_set(data)
    if constraint is None:
        raise InputError(
            "the config names no constraint: set 'constraint' to a source file or an artifact. "
            "With no rule to give, a file that names the labels will do: 'variables: [a, b, c]'"
        )
    examples = read_labelled_examples(
        data.path,
        constraint.signature,
        data.features,
        _table_options(data, data.path),
        also=[data.group] if data.group else [],
    )
    return DataSet(examples)


def _table_options(data: DataConfig, path: Path) -> TableOptions:
    return data.table_options if is_text(path) else UNSTATED


def _check_table_options(data: DataConfig) -> None:
    tables = [data.path if data.kind == "table" else None, data.validation_path, data.test_path]
    if data.table_options != UNSTATED and not any(path and is_text(path) for path in tables):
        raise InputError(
            f"{data.table_options.stated()} is for tables of text, and this experiment reads none"
        )


def _group(rows: Examples, data: DataConfig) -> Examples:
    """Turn the group's column into groups, and keep the features that the config names."""
    if data.group and rows.groups is None:
        groups = np.unique(rows.with_features([data.group]).features[:, 0], return_inverse=True)[1]
        others = [name for name in rows.feature_names if name != data.group]
        return replace(rows.with_features(data.features or others), groups=groups)
    return rows if data.features is None else rows.with_features(data.features)


def _columns(constraint: Constraint, names: Sequence[str], key: str) -> np.ndarray:
    """For each column of a state: whether it belongs to one of the named variables or arrays."""
    chosen = np.zeros(len(state_names(constraint)), np.bool_)
    for name in names:
        try:
            port = constraint.forms.ports.find(name)
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
        chosen[port.start : port.start + port.width(constraint.forms.columns.declared)] = True
    return chosen


def _split(
    data: DataConfig, given: np.ndarray, rows: Examples, validation: Examples | None, test: Examples | None
) -> tuple[Examples, Examples, Examples]:
    """Parts that have no file are drawn from the labelled rows. Unlabelled rows go to training."""
    has_label = labelled(rows, given)
    groups = np.arange(len(rows)) if rows.groups is None else rows.groups
    # RandomState, unlike Generator, gives the splits that published experiments use.
    order = np.random.RandomState(data.seed).permutation(np.unique(groups[has_label]))
    test_share = data.test if test is None else 0
    shares = test_share + (data.validation if validation is None else 0), test_share
    first, second = (max(0, math.floor(round(len(order) * (1 - share), 6))) for share in shares)
    train = rows.take(np.flatnonzero(~np.isin(groups, order[first:])))
    if validation is None:
        validation = rows.take(np.flatnonzero(np.isin(groups, order[first:second])))
    if test is None:
        test = rows.take(np.flatnonzero(np.isin(groups, order[second:])))
    for part, name in ((train, "train"), (test, "test")):
        if not labelled(part, given).any():
            raise Place(part.file).error(
                f"no labelled row is left to {name} on: add labels, or change data.validation and data.test"
            )
    if data.keep_labels:
        candidates = np.random.RandomState(data.seed).permutation(np.flatnonzero(labelled(train, given)))
        train.states[np.ix_(candidates[data.keep_labels :], ~given)] = UNKNOWN
    return train, validation.take(labelled(validation, given)), test.take(labelled(test, given))
