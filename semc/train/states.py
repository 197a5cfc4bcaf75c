"""The trainer's states: the outputs, then the derived columns, then the ends of sequences."""

import math
from dataclasses import replace

import numpy as np

from semc.constraint import Constraint
from semc.engine import queries
from semc.formats.tables.examples import Examples
from semc.query.arrays import UNKNOWN
from semc.query.batch import Batch
from semc.query.dropped import dropped_outputs


def state_names(constraint: Constraint) -> tuple[str, ...]:
    signature = constraint.signature
    return signature.names[: signature.visible + signature.ends]


def as_whole_states(constraint: Constraint, rows: Examples) -> Examples:
    """From rows that label each output, if they are not whole already."""
    names, outputs = state_names(constraint), constraint.variables
    if rows.variables == names:
        return rows
    states = np.full((len(rows), len(names)), UNKNOWN, np.int8)
    states[:, : len(outputs)] = rows.with_variables(outputs).states
    states[:, constraint.signature.visible :] = 0
    return replace(rows, variables=names, states=states)


def past_the_end(constraint: Constraint, states: np.ndarray, fill: int) -> np.ndarray:
    """A copy in which the positions that a row does not have hold `fill`."""
    columns, states = constraint.forms.columns, states.copy()
    if columns.sequences:
        states[:, : len(constraint.variables)][dropped_outputs(columns, columns.declared, states)] = fill
    return states


def outputs_in_use(constraint: Constraint, states: np.ndarray) -> int:
    """How many outputs there are, up to the last one that some row has."""
    columns = constraint.forms.columns
    is_used = ~dropped_outputs(columns, columns.declared, states).all(axis=0)
    return int(np.flatnonzero(is_used).max(initial=-1)) + 1


def are_valid(constraint: Constraint, states: np.ndarray) -> np.ndarray:
    """Whether some model agrees with each state."""
    known = states.astype(np.float32)
    batch = Batch(known[:, :0], known, spans=constraint.forms.columns.declared)
    return constraint.distribution.run(queries.HOLDS, batch)[0] < math.inf
