"""Three overlapping Gaussian classes in the plane, of which few points are labelled."""

from collections.abc import Sequence

import numpy as np

from semc.errors import InputError
from semc.formats.tables.examples import Examples
from semc.logic.builders import exactly_one
from semc.logic.declarations import variables
from semc.query.arrays import UNKNOWN
from semc.train.config import DataConfig
from semc.train.data.data_set import DataSet

_CLASSES = ("logic", "ml", "nesy")
_RADIUS, _DEVIATION = 2.0, 1.1
_LABELLED, _UNLABELLED, _TEST = 4, 60, 60  # points of each class


def data_set(config: DataConfig, names: Sequence[str]) -> DataSet:
    """The classes take the names of the constraint's variables, if there is a constraint."""
    if config.path:
        raise InputError("the blobs are generated: to train on a file, write a config for it")
    classes = tuple(names) or _CLASSES
    if len(classes) != len(_CLASSES):
        raise InputError(f"the blobs have 3 classes, and the constraint has {len(classes):,} variables")
    rng = np.random.default_rng(config.seed)
    train, test = _points(rng, classes, _LABELLED + _UNLABELLED), _points(rng, classes, _TEST)
    train.states[_LABELLED * len(_CLASSES) :] = UNKNOWN
    no_rows = train.take(np.arange(0))
    return DataSet(train, exactly_one(variables(classes)), validation=no_rows, test=test)


def _points(rng: np.random.Generator, classes: tuple[str, ...], per_class: int) -> Examples:
    states = np.tile(np.eye(len(_CLASSES), dtype=np.int8), (per_class, 1))
    angles = np.radians([90, 210, 330])
    centres = _RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
    return Examples("the blobs", ("x", "y"), rng.normal(states @ centres, _DEVIATION), classes, states)
