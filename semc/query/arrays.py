"""Array helpers that work alike on NumPy arrays and CUDA tensors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from semc.engine.engine import Array
from semc.engine.states import IGNORED, UNKNOWN
from semc.errors import RowError
from semc.forks import once

__all__ = ["UNKNOWN"]


def namespace(x: Array) -> Any:
    return np if isinstance(x, np.ndarray) else _array_api_compat().array_namespace(x)


@once
def _array_api_compat() -> Any:
    import array_api_compat

    return array_api_compat


def as_rows(x: Array) -> Array:
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def side_by_side(xp: Any, matrices: Sequence[Array]) -> Array:
    return matrices[0] if len(matrices) == 1 else xp.concat(matrices, axis=-1)


def refuse(bad: Array, cause: str, values: Array = None) -> Array:
    """Raise for the first bad row. On a GPU, where looking would stall the step, make its value NaN."""
    if not isinstance(bad, np.ndarray):
        return namespace(bad).where(bad.reshape(-1, *[1] * (values.ndim - 1)), math.nan, values)
    if np.count_nonzero(bad):  # a microsecond sooner than `any`
        raise RowError(int(bad.argmax()), cause)
    return values


def is_state(x: Array) -> Array:
    return (x == 0) | (x == 1) | (x == UNKNOWN) | (x == IGNORED)


def check_states(states: np.ndarray, what: str) -> None:
    refuse(~is_state(states).all(axis=-1), f"{what} must be 0, 1, or -1 for unknown")


def check_numbers(x: np.ndarray, are_probs: bool = False) -> None:
    invalid = ~((x >= 0) & (x <= 1)) if are_probs else np.isnan(x)
    if invalid.any():
        row, column = map(int, np.argwhere(invalid)[0])
        value = x[row, column]
        advice = "which is not a probability; if these are logits, pass logits="
        raise RowError(
            row, f"column {column} {'is NaN' if np.isnan(value) else f'holds {value:g}, {advice}'}"
        )


def fix_logits(logits: np.ndarray, states: np.ndarray | None) -> np.ndarray:
    """Make the known states of independent outputs certain, whatever their logits held."""
    if states is None:
        return logits
    check_states(states, "given values")
    return np.where(states == 1, math.inf, np.where(states == 0, -math.inf, logits))


def softplus(x: np.ndarray) -> np.ndarray:
    """To an absolute rounding error, which is all that a sum of them needs: log1p is not vectorised."""
    result = np.log(1 + np.exp(-np.abs(x)))
    result += np.maximum(x, 0)
    return result


def sigmoid(x: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-x))


def cross_entropy(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Of independent outputs, summed over each row's known labels."""
    with np.errstate(over="ignore"):
        return np.where(labels < 0, 0, softplus(logits * (1 - 2 * (labels == 1).astype(logits.dtype)))).sum(
            axis=-1
        )


def log_softmax(x: Array) -> tuple[Array, Array]:
    """Along the last axis; and the log of the sum. Where every entry is -inf, so is every result."""
    xp = namespace(x)
    top = xp.max(x, axis=-1, keepdims=True)
    with np.errstate(invalid="ignore", over="ignore"):
        shifted = xp.where((x == top) & (x > -math.inf), 0, x - xp.where(top == -math.inf, 0, top))
    log_sum = xp.log(xp.clip(xp.sum(xp.exp(shifted), axis=-1, keepdims=True), 1, None))
    return shifted - log_sum, (top + log_sum)[..., 0]
