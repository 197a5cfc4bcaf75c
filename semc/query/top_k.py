"""The K most probable models, exactly.

The models found so far each own a cell: the models that agree with some fixed variables. A cell's
runner-up differs from its best in some variable, and the margins tell which flip costs least. The next
model is the best runner-up, and fixing that variable both ways splits its cell in two.
"""

import math

import numpy as np

from semc.engine.tasks import Task
from semc.query.distribution import Distribution


def top_k(distribution: Distribution, k: int, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(rows, k, variables) states, and their log-probabilities. A row with fewer repeats its best at -inf."""
    rows = len(z)
    each = np.arange(rows)
    cells = np.repeat(z.astype(np.float64)[:, None], k, axis=1)  # logits, infinite where fixed
    states = np.repeat(distribution.conditioned(Task.BEST, cells[:, 0])[1][:, None], k, axis=1)
    shortfall = np.zeros((rows, k))  # of each model's log-probability, below the best
    runner_up, flip = np.full((rows, k), math.inf), np.zeros((rows, k), np.int64)
    split = np.zeros(rows, np.int64)
    for found in range(1, k):
        for cell in (split, np.full(rows, found - 1))[: min(found, 2)]:
            margins = np.abs(distribution.smooth_engine.run(Task.MARGINS, cells[each, cell])[1])
            flip[each, cell] = margins.argmin(axis=1)
            runner_up[each, cell] = shortfall[each, cell] + margins.min(axis=1)
        split = runner_up[:, :found].argmin(axis=1)
        shortfall[:, found] = runner_up[each, split]
        alive = each[shortfall[:, found] < math.inf]
        if not len(alive):
            shortfall[:, found:] = math.inf
            break
        parent, variable = split[alive], flip[alive, split[alive]]
        kept = np.where(states[alive, parent, variable] == 1, math.inf, -math.inf)
        cells[alive, found] = cells[alive, parent]
        cells[alive, parent, variable], cells[alive, found, variable] = kept, -kept
        states[:, found] = distribution.engine.run(Task.BEST, cells[:, found])[1]
    states = states.astype(z.dtype)
    return states, np.where(shortfall < math.inf, distribution.log_prob(z, states), -math.inf)
