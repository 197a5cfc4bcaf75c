"""Classes in a hierarchy: ARFF files, or a generated tree."""

import re
from pathlib import Path

import numpy as np

from semc.errors import Place
from semc.formats.hierarchies.read import hierarchy
from semc.formats.names import suffix
from semc.formats.tables.examples import Examples, numbered
from semc.formats.tables.read import read_arff, without_identifiers
from semc.logic import builders
from semc.logic.declarations import variables
from semc.logic.formula import Formula
from semc.train.config import DataConfig
from semc.train.data.data_set import DataSet

_BRANCHES, _DEPTH, _FEATURES, _NOISE = 3, 3, 20, 2.0
_SECOND_LEAF = 0.2  # the share of rows that belong to two leaves
_TRAIN = re.compile(r"(?<=[._-])train(?:valid)?(?=\.arff)", re.IGNORECASE)


def data_set(config: DataConfig) -> DataSet:
    found = _read(config, config.path) if config.path else _generate(config)
    if not config.nonempty:
        return found
    tree = found.constraint if isinstance(found.constraint, Formula) else hierarchy(found.constraint)
    some_class = builders.any(variables(found.examples.variables))
    return found._replace(constraint={"hierarchy": tree, "nonempty": some_class})


def _read(config: DataConfig, path: Path) -> DataSet:
    if suffix(path) != ".arff":
        raise Place(str(path)).error("expected an .arff file; for other tables, set data.kind: table")
    examples = read_arff(path)
    has_validation_rows = "trainvalid" in path.name.lower()  # so the file of those alone would repeat them
    return DataSet(
        examples if config.features else without_identifiers(examples, kept=[config.group or ""]),
        path,
        validation=None if config.validation_path or has_validation_rows else _sibling(path, "valid"),
        test=None if config.test_path else _sibling(path, "test"),
    )


def _sibling(train: Path, part: str) -> Examples | None:
    """`a.test.arff` beside `a.train.arff`, or `a_Test.arff` beside `a_Train.arff`."""
    path = train.with_name(_TRAIN.sub(lambda word: part.title() if word[0].istitle() else part, train.name))
    return read_arff(path) if path != train and path.exists() else None


def _generate(config: DataConfig) -> DataSet:
    """Each class adds its own direction to the features of its members."""
    rng = np.random.default_rng(config.seed)
    names = [
        "/".join(chr(ord("a") + branch) for branch in path)
        for depth in range(1, _DEPTH + 1)
        for path in np.ndindex((_BRANCHES,) * depth)
    ]
    leaves = np.array([[leaf.startswith(name) for name in names] for leaf in names[-(_BRANCHES**_DEPTH) :]])
    first, second = leaves[rng.integers(len(leaves), size=(2, config.rows))]
    states = (first | (second & (rng.random((config.rows, 1)) < _SECOND_LEAF))).astype(np.int8)
    features = rng.normal(states @ rng.normal(size=(len(names), _FEATURES)), _NOISE)
    rows = Examples("the generated classes", numbered("x", _FEATURES), features, tuple(names), states)
    return DataSet(rows, hierarchy((name, name.rpartition("/")[0]) for name in names if "/" in name))
