"""Checking a gradient against central differences."""

import numpy as np

from semc.engine import queries
from semc.query.batch import Batch
from semc.query.distribution import Distribution

STEP, TOLERANCE = 1e-5, 1e-6


def gradient_error(
    distribution: Distribution, batch: Batch, gradient: np.ndarray, of: str, are_probs: bool
) -> float:
    """The largest error over the scores' weights and the outputs, relative where a derivative is above 1.

    For an output, it is the WMC that is differenced. That is linear in each probability, so a step cut short
    at 0 or 1 is still exact, and a steep logarithm cannot fail a gradient that is right. For a weight it is
    the loss, since a large count makes the WMC steep.
    """
    query = queries.LOSS_OF_PROBS if are_probs else queries.LOSS
    loss = distribution.run(query, batch)[0]
    checked = np.isfinite(loss) | (of == "wmc")  # with no mass, the loss has no derivative
    batch, gradient, loss = batch.map(lambda matrix: matrix[checked]), gradient[checked], loss[checked]
    twice, worst = batch.map(lambda matrix: np.vstack([matrix, matrix])), 0.0
    for column, x in enumerate(batch.inputs.T):
        is_weight = column < distribution.columns.signature.score_weights
        bounds = (0, 1) if are_probs and not is_weight else (-np.inf, np.inf)
        ends = np.clip(x + np.array([[STEP], [-STEP]]), *bounds)
        twice.inputs[:, column] = ends.ravel()
        above, below = distribution.run(query, twice)[0].reshape(2, -1)
        twice.inputs[:, column] = np.tile(x, 2)
        with np.errstate(invalid="ignore"):
            step = ends[0] - ends[1]
            if is_weight:
                rise = np.where(loss < np.inf, above - below, 0) * (1 if of == "loss" else -np.exp(-loss))
            elif of == "loss":
                rise = np.exp(loss - below) - np.exp(loss - above)
            else:
                rise = np.exp(-above) - np.exp(-below)
        slope = rise / np.where(step > 0, step, 1)
        worst = max(
            worst, (np.abs(slope - gradient[:, column]) / np.maximum(1, np.abs(slope))).max(initial=0)
        )
    return float(worst)
