"""The K most probable models, exactly.

The models found so far each own a cell: the models that agree with some fixed columns. A cell's
runner-up differs from its best in some column, and the margins tell which change costs least. The next
model is the best runner-up, and fixing that column both ways splits its cell in two.
"""

import math

import numpy as np

from semc.engine import queries
from semc.engine.queries import LARGE_UNIT
from semc.query.arrays import UNKNOWN
from semc.query.batch import Batch
from semc.query.distribution import Distribution


def top_k(distribution: Distribution, k: int, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """(rows, k, columns) states, and their log-probabilities. A row with fewer repeats its best at -inf."""
    columns, (rows, _) = distribution.columns, batch.inputs.shape
    each, outputs, dtype = np.arange(rows), columns.output_width(batch.spans), batch.inputs.dtype
    best = distribution.conditioned(queries.BEST, batch)[1]
    states = np.repeat(best[:, None], k, axis=1)
    cells = np.full(states.shape, UNKNOWN, dtype)
    if batch.given is not None:
        cells[..., best.shape[1] - batch.given.shape[1] :] = batch.given[:, None]
    is_member = columns.is_member(batch.spans) if columns.signature.groups else None

    shortfall = np.zeros((rows, k))  # of each model's log-probability below the best, in LARGE_UNIT
    runner_up, flip = np.full((rows, k), math.inf), np.zeros((rows, k), np.int64)
    split = np.zeros(rows, np.int64)
    for found in range(1, k if outputs else 1):
        for cell in (split, np.full(rows, found - 1))[: min(found, 2)]:
            margins = distribution.run(queries.MARGINS, batch._replace(given=cells[each, cell]))[1][
                :, :outputs
            ]
            if is_member is not None:  # a variable changes when another of its values becomes true
                margins[is_member & (states[each, cell, :outputs] == 1)] = math.inf
            flip[each, cell] = margins.argmin(axis=1)
            runner_up[each, cell] = (
                shortfall[each, cell] + margins.min(axis=1).astype(np.float64) / LARGE_UNIT
            )
        split = runner_up[:, :found].argmin(axis=1)
        shortfall[:, found] = runner_up[each, split]
        alive = each[shortfall[:, found] < math.inf]
        if not len(alive):
            shortfall[:, found:] = math.inf
            break
        parent, column = split[alive], flip[alive, split[alive]]
        kept = states[alive, parent, column]
        cells[alive, found] = cells[alive, parent]
        cells[alive, parent, column], cells[alive, found, column] = kept, 1 - kept
        states[:, found] = distribution.run(queries.BEST, batch._replace(given=cells[:, found]))[1]
    if not outputs:
        shortfall[:, 1:] = math.inf
    best_cost = distribution.run(queries.LABEL_COST, batch._replace(labels=best))[0]
    costs = np.minimum(
        shortfall + best_cost[:, None].astype(np.float64) / LARGE_UNIT,
        np.finfo(dtype).max / np.float64(LARGE_UNIT),
    )
    return states, np.where(shortfall < math.inf, 0 - costs * LARGE_UNIT, -math.inf).astype(dtype)
