"""The columns that lie past the end of a row's sequences."""

from collections.abc import Sequence

import numpy as np

from semc.query.batch import Spans
from semc.query.columns import Columns, Run


def dropped_outputs(columns: Columns, spans: Spans, states: np.ndarray) -> np.ndarray:
    return dropped_in(columns.outputs, spans, states)


def dropped_in(runs: Sequence[Run], spans: Spans, states: np.ndarray) -> np.ndarray:
    """For each row and column, whether its position is dropped. `states` need only the ends' columns."""
    ends = np.split(states[:, states.shape[1] - sum(spans) :] == 1, np.cumsum(spans, dtype=int)[:-1], axis=1)
    return np.hstack(
        [
            np.zeros((len(states), run.width), np.bool_)
            if run.sequence is None
            else np.repeat(ends[run.sequence], run.width, axis=1)
            for run in runs
        ]
    )
