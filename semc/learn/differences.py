"""Checking a gradient against central differences."""

from typing import Any

import numpy as np

from semc.constraint import Constraint
from semc.query.states import Given

STEP, TOLERANCE = 1e-5, 1e-6


def gradient_error(alpha: Constraint, gradient: np.ndarray, of: str, given: Given, **inputs: Any) -> float:
    """The largest error, relative where a derivative is above 1. `inputs` is `probs=` or `logits=`.

    It is the WMC that is differenced. That is linear in each probability, so a step cut short at 0 or 1
    is still exact, and a steep logarithm cannot fail a gradient that is right.
    """
    ((keyword, x),) = inputs.items()
    loss = alpha.loss(**inputs, given=given)
    checked = np.isfinite(loss) | (of == "wmc")  # with no mass, the loss has no derivative
    x, gradient, scale = x[checked], gradient[checked], loss[checked] if of == "loss" else 0
    bounds = (0, 1) if keyword == "probs" else (-np.inf, np.inf)
    worst = 0.0
    for column in range(x.shape[1]):
        ends = np.stack([x, x])
        ends[..., column] = np.clip(x[:, column] + [[STEP], [-STEP]], *bounds)
        inputs[keyword] = ends
        above, below = np.exp(scale - alpha.loss(**inputs, given=given))
        with np.errstate(invalid="ignore"):
            step = ends[0, :, column] - ends[1, :, column]
        slope = (above - below) / np.where(step > 0, step, 1) * (-1 if of == "loss" else 1)
        worst = max(
            worst, (np.abs(slope - gradient[:, column]) / np.maximum(1, np.abs(slope))).max(initial=0)
        )
    return float(worst)
