"""Array helpers that work alike on the arrays of every library."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from semc.engine.engine import Array
from semc.engine.portable.backend import namespace
from semc.engine.states import IGNORED, UNKNOWN
from semc.errors import RowError

__all__ = ["UNKNOWN", "namespace"]


def as_rows(x: Array) -> Array:
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def side_by_side(xp: Any, matrices: Sequence[Array]) -> Array:
    return matrices[0] if len(matrices) == 1 else xp.concat(matrices, axis=-1)


def refuse(bad: Array, cause: str, values: Array = None) -> Array:
    """Raise for the first bad row. On a device, where looking would stall the step, make its value NaN."""
    if not isinstance(bad, np.ndarray):
        return namespace(bad).where(bad[(..., *[None] * (values.ndim - 1))], math.nan, values)
    if np.count_nonzero(bad):  # a microsecond sooner than `any`
        raise RowError(int(bad.argmax()), cause, np.flatnonzero(bad).tolist())
    return values


def is_state(x: Array) -> Array:
    return (x == 0) | (x == 1) | (x == UNKNOWN) | (x == IGNORED)


def check_states(states: Array, what: str, values: Array = None) -> Array:
    """As `refuse`."""
    return refuse(
        ~namespace(states).all(is_state(states), axis=-1), f"{what} must be 0, 1, or -1 for unknown", values
    )


def unless_nan(inputs: Array, results: Array) -> Array:
    """On a device, NaN anywhere in a row spreads to all its results. For NumPy, `check_numbers` raises."""
    if isinstance(inputs, np.ndarray):
        return results
    return refuse(namespace(inputs).any(namespace(inputs).isnan(inputs), axis=1), "", results)


def check_numbers(x: Array, are_probs: bool = False) -> None:
    if not isinstance(x, np.ndarray):
        return
    invalid = ~((x >= 0) & (x <= 1)) if are_probs else np.isnan(x)
    if invalid.any():
        row, column = map(int, np.argwhere(invalid)[0])
        value = x[row, column]
        advice = "which is not a probability; if these are logits, pass logits="
        cause = f"column {column} {'is NaN' if np.isnan(value) else f'holds {value:g}, {advice}'}"
        refuse(invalid.any(axis=1), cause)


def fix_logits(logits: Array, states: Array) -> Array:
    """Make the known states of independent outputs certain, whatever their logits held."""
    if states is None:
        return logits
    xp = namespace(logits)
    fixed = xp.where(states == 1, math.inf, xp.where(states == 0, -math.inf, logits))
    return check_states(states, "given values", fixed)


def softplus(x: Array) -> Array:
    """To an absolute rounding error, which is all that a sum of them needs: log1p is not vectorised."""
    xp = namespace(x)
    result = xp.log(1 + xp.exp(-xp.abs(x)))
    result += xp.clip(x, 0, None)
    return result


def sigmoid(x: Array) -> Array:
    with np.errstate(over="ignore"):
        return 1 / (1 + namespace(x).exp(-x))


def cross_entropy(logits: Array, labels: Array) -> Array:
    """Of independent outputs, summed over each row's known labels."""
    xp = namespace(logits)
    with np.errstate(over="ignore"):
        each = softplus(logits * (1 - 2 * xp.astype(labels == 1, logits.dtype)))
        return xp.sum(xp.where(labels < 0, 0, each), axis=-1)


def log_softmax(x: Array) -> tuple[Array, Array]:
    """Along the last axis; and the log of the sum. Where every entry is -inf, so is every result."""
    xp = namespace(x)
    top = xp.max(x, axis=-1, keepdims=True)
    with np.errstate(invalid="ignore", over="ignore"):
        shifted = xp.where((x == top) & (x > -math.inf), 0, x - xp.where(top == -math.inf, 0, top))
    log_sum = xp.log(xp.clip(xp.sum(xp.exp(shifted), axis=-1, keepdims=True), 1, None))
    return shifted - log_sum, (top + log_sum)[..., 0]
