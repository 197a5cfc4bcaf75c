"""Three overlapping Gaussian classes in the plane, of which few points are labelled."""

import numpy as np

from semc.learn.arrays import UNKNOWN
from semc.logic.builders import exactly_one
from semc.logic.declarations import variables
from semc.train.config import DataConfig
from semc.train.data.rows import Rows, Source

_CLASSES = ("logic", "ml", "nesy")
_RADIUS, _DEVIATION = 2.0, 1.1
_LABELLED, _UNLABELLED, _TEST = 4, 60, 60  # points of each class


def source(config: DataConfig) -> Source:
    rng = np.random.default_rng(config.seed)
    train, test = _points(rng, _LABELLED + _UNLABELLED), _points(rng, _TEST)
    train.states[_LABELLED * len(_CLASSES) :] = UNKNOWN
    no_rows = train.take(np.arange(0))
    return Source(train, exactly_one(variables(_CLASSES)), validation=no_rows, test=test)


def _points(rng: np.random.Generator, per_class: int) -> Rows:
    states = np.tile(np.eye(len(_CLASSES), dtype=np.int8), (per_class, 1))
    angles = np.radians([90, 210, 330])
    centres = _RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
    return Rows("the blobs", ("x", "y"), rng.normal(states @ centres, _DEVIATION), _CLASSES, states)
