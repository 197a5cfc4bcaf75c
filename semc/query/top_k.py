"""The K most probable models, and their log-probabilities."""

import math

import numpy as np

from semc.engine import queries
from semc.query.batch import Batch
from semc.query.distribution import Distribution


def top_k(distribution: Distribution, k: int, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """(rows, k, columns) states, and their log-probabilities. A row with fewer repeats its best at -inf."""
    rows, largest = len(batch.inputs), np.finfo(batch.inputs.dtype).max
    shortfalls, states = distribution.conditioned(queries.RANKED, batch, repeat=k)
    states = states.reshape(rows, k, states.shape[1])
    best_cost = distribution.run(queries.LABEL_COST, batch._replace(labels=states[:, 0]))[0]
    with np.errstate(over="ignore"):
        costs = np.minimum(best_cost.repeat(k) + shortfalls, largest)
    return states, np.where(shortfalls < math.inf, 0 - costs, -math.inf).reshape(rows, k)
