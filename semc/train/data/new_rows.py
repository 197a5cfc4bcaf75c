"""Rows for a saved model to predict."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from semc.formats.names import suffix
from semc.formats.tables.examples import Examples
from semc.formats.tables.options import TableOptions
from semc.formats.tables.read import read_examples
from semc.query.arrays import UNKNOWN
from semc.train.model import Model


def read_new_rows(model: Model, path: Path, options: TableOptions) -> Examples:
    """They need the features and the evidence, and no labels."""
    constraint, given = model.method.constraint, model.encoder.given
    variables = tuple(constraint.variables)
    evidence = [name for name, is_given in zip(variables, given, strict=True) if is_given]
    has_every_variable = suffix(path) == ".npz" and evidence  # its labels have no names
    wanted = variables if has_every_variable else evidence
    found = read_examples(path, wanted, model.encoder.features, options, constraint.artifact.signature)
    states = np.full((len(found), len(variables)), UNKNOWN, np.int8)
    states[:, given] = found.with_variables(evidence).states
    empty = np.flatnonzero(np.isnan(found.features).all(axis=1) & (states == UNKNOWN).all(axis=1))
    if len(empty):
        logging.getLogger("semc").warning(
            "%s: rows with no values: %d, from row %d; each is predicted from the training means",
            found.file,
            len(empty),
            empty[0] + 1,
        )
    return replace(found, variables=variables, states=states)
