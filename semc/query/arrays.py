"""Array helpers that work alike on NumPy arrays and CUDA tensors."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from semc.engine.engine import Array
from semc.errors import InputError, RowError

UNKNOWN = -1  # in labels and evidence
_BLOCK_VALUES = 2**17
_FEWEST_BLOCK_ROWS = 64  # enough tiles for the kernel and its threads


def namespace(x: Array) -> Any:
    if isinstance(x, np.ndarray):
        return np
    from array_api_compat import array_namespace

    return array_namespace(x)


def floats(x: ArrayLike, what: str) -> np.ndarray:
    """float32 stays float32, half precision becomes it, and everything else becomes float64."""
    try:
        array = np.asarray(x)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"they are of type {array.dtype}")
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be an array of real numbers: {error}") from None
    return array.astype(
        np.float32 if array.dtype.kind == "f" and array.itemsize <= 4 else np.float64, copy=False
    )


def check_width(shape: tuple[int, ...], width: int, what: str) -> None:
    if not shape or shape[-1] != width:
        raise InputError(f"{what} have shape {tuple(shape)}, but their last axis must have length {width}")


def check_labels_shape(labels: tuple[int, ...], outputs: tuple[int, ...], variables: int) -> None:
    if tuple(labels) != (*outputs[:-1], variables):
        expected = (*outputs[:-1], variables)
        raise InputError(
            f"labels have shape {tuple(labels)}, but outputs of shape {tuple(outputs)} need {expected}"
        )


def as_rows(x: Array) -> Array:
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def in_blocks(
    function: Callable[..., tuple[Array, Array]], width: int, *arrays: Array
) -> tuple[Array, Array]:
    """Apply a function to a few NumPy rows at a time, so that its temporaries stay in cache."""
    step, rows = max(_FEWEST_BLOCK_ROWS, _BLOCK_VALUES // max(1, width)), len(arrays[0])
    if rows <= step or not isinstance(arrays[0], np.ndarray):
        return function(*arrays)
    outputs: list[np.ndarray] = []
    for start in range(0, rows, step):
        try:
            parts = function(*(None if array is None else array[start : start + step] for array in arrays))
        except RowError as error:
            raise RowError(start + error.row, error.cause) from None
        outputs = outputs or [np.empty((rows, *part.shape[1:]), part.dtype) for part in parts]
        for output, part in zip(outputs, parts, strict=True):
            output[start : start + step] = part
    return outputs[0], outputs[1]


def refuse(bad: Array, cause: str, values: Array) -> Array:
    """Raise for the first bad row. On a GPU, where looking would stall the step, make its value NaN."""
    if not isinstance(bad, np.ndarray):
        return namespace(bad).where(bad, math.nan, values)
    if bad.any():
        raise RowError(int(bad.argmax()), cause)
    return values


def check_states(states: Array, what: str) -> None:
    """On the host. On a GPU, `fix_logits` turns a bad state into NaN."""
    if isinstance(states, np.ndarray):
        refuse(~_is_state(states).all(axis=-1), f"{what} must be 0, 1, or -1 for unknown", None)


def _is_state(x: Array) -> Array:
    return (x == 0) | (x == 1) | (x == UNKNOWN)


def fix_logits(logits: Array, states: Array) -> Array:
    """Make the known states certain. A logit that is certain of the opposite is overruled."""
    if states is None:
        return logits
    xp = namespace(logits)
    certain = xp.where(states == 1, math.inf, xp.where(states == 0, -math.inf, logits))
    check_states(states, "given values")
    return certain if xp is np else xp.where(_is_state(states), certain, math.nan)


def softplus(x: Array) -> Array:
    """To an absolute rounding error, which is all that a sum of them needs: log1p is not vectorised."""
    xp = namespace(x)
    result = xp.log(1 + xp.exp(-xp.abs(x)))
    result += xp.clip(x, 0, None)
    return result


def sigmoid(x: Array) -> Array:
    xp = namespace(x)
    with np.errstate(over="ignore"):
        return 1 / (1 + xp.exp(-x))


def cross_entropy(logits: Array, labels: Array) -> Array:
    """Summed over each row's known labels."""
    xp = namespace(logits)
    costs = softplus(logits * (1 - 2 * labels))
    return xp.sum(xp.where(labels == UNKNOWN, 0, costs), axis=-1)


def log_softmax(x: Array) -> tuple[Array, Array]:
    """Along the last axis; and the log of the sum. Where every entry is -inf, so is every result."""
    xp = namespace(x)
    top = xp.max(x, axis=-1, keepdims=True)
    shifted = xp.where(x == -math.inf, -math.inf, xp.where(x == top, 0, x - xp.where(xp.isinf(top), 0, top)))
    shifted = xp.where((top == math.inf) & (x < top), -math.inf, shifted)
    log_sum = xp.log(xp.clip(xp.sum(xp.exp(shifted), axis=-1, keepdims=True), 1, None))
    return shifted - log_sum, (top + log_sum)[..., 0]
