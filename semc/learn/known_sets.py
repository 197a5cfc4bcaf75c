"""The labels that recur among the training rows."""

from __future__ import annotations

import math
from collections import Counter
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from semc.api import constraint_from
from semc.constraint import Constraint
from semc.engine import queries
from semc.errors import InputError
from semc.query.arrays import refuse
from semc.query.batch import Batch, Spans, in_blocks
from semc.query.dropped import dropped_outputs
from semc.query.libraries import NUMPY
from semc.query.packing import Packing
from semc.query.states import StateReader


class KnownSets(NamedTuple):
    """Whole states of one constraint, as plain data that can be hashed, pickled and written as JSON."""

    true_columns: tuple[tuple[int, ...], ...]
    counts: tuple[int, ...]
    width: int  # of a state

    def __repr__(self) -> str:
        return f"<KnownSets: {len(self.counts):,} sets, from {sum(self.counts):,} rows>"

    @classmethod
    def from_arrays(cls, states: np.ndarray, counts: np.ndarray) -> KnownSets:
        true_columns = tuple(tuple(np.flatnonzero(state).tolist()) for state in states)
        return cls(true_columns, tuple(counts.tolist()), states.shape[1])

    def states(self) -> np.ndarray:
        states = np.zeros((len(self.counts), self.width), np.int8)
        for state, columns in zip(states, self.true_columns, strict=True):
            state[list(columns)] = 1
        return states


def known_sets(constraint: Any, labels: Any, *, lengths: Any = None, mask: Any = None) -> KnownSets:
    """Count the training labels, in any form that a layer takes, for the probabilistic layer's form "sets".

    A label is known if two or more rows have it whole. So in training, as on new rows, a row's label is
    known only if another row has it, and the layer learns how often to expect a new one.
    """
    alpha = constraint_from(constraint)
    form = alpha.forms.form_of_states(labels)
    reader = StateReader(alpha.forms, form, NUMPY, np.empty((math.prod(form.batch), 0), np.float32))
    states = reader.labels(labels)
    if ends := reader.ends(lengths, mask):
        states[:, states.shape[1] - sum(form.spans) :] = np.hstack(ends)
    found = recurring_states(alpha, states, form.spans)
    if not found.counts:
        raise InputError(
            f"no two of these {len(states):,} rows have the same whole label, so no set is known: "
            "pass every training row's label, repeats included, or use the conditioned layer"
        )
    return found


def as_known_sets(constraint: Any, sets: Any) -> KnownSets | None:
    """What a layer's `sets=` holds: known sets, or the labels to count."""
    return sets if sets is None or isinstance(sets, KnownSets) else known_sets(constraint, sets)


def recurring_states(constraint: Constraint, states: np.ndarray, spans: Spans) -> KnownSets:
    """Those that two or more rows have whole, in an order that does not depend on the rows'."""
    columns, is_whole = in_blocks(partial(_completed, constraint), Batch(states, spans=spans))
    counts = Counter(state.tobytes() for state in columns[is_whole])
    kept = sorted(state for state, count in counts.items() if count > 1)
    return KnownSets.from_arrays(
        np.frombuffer(b"".join(kept), np.int8).reshape(len(kept), columns.shape[1]),
        np.array([counts[state] for state in kept]),
    )


def _completed(constraint: Constraint, rows: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Each state with its derived columns and its sequences as declared, and whether it was whole."""
    columns, spans, given = constraint.forms.columns, rows.spans, rows.inputs.astype(np.float32)
    outputs = columns.output_width(spans)
    indifferent = np.zeros((len(given), constraint.forms.score_weights + outputs), np.float32)
    shortfall, states = constraint.distribution.run(queries.BEST, Batch(indifferent, given, spans=spans))
    refuse(shortfall == math.inf, "the label breaks the constraint")
    is_whole = ((given[:, :outputs] >= 0) | dropped_outputs(columns, spans, given)).all(axis=1)

    packing = Packing(columns, spans, given)
    declared = np.zeros((len(given), columns.state_width(columns.declared)), np.int8)
    declared[:, constraint.signature.visible :] = 1
    declared[:, columns.kept(packing.spans)] = packing.pack(states, columns.state, 0)
    return declared, is_whole
