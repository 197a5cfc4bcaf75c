"""The little that reading and writing users' arrays needs from NumPy, torch or JAX."""

import math
from abc import ABC, abstractmethod
from functools import cache
from typing import Any

import numpy as np

from semc.engine.engine import Array
from semc.engine.states import IGNORED, UNKNOWN
from semc.errors import InputError


def not_real(what: str, cause: object) -> InputError:
    return InputError(f"{what} must be an array of real numbers: {cause}")


_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
_MOST_TABLED_VALUES = 256


class Library(ABC):
    xp: Any

    @abstractmethod
    def floats(self, value: Any, what: str) -> Array:
        """float32 stays float32, and half precision becomes it."""

    @abstractmethod
    def beside(self, value: Any, like: Array, what: str) -> Array:
        """As an array on the same device, of its own type."""

    @abstractmethod
    def cast(self, array: Array, dtype: Any) -> Array: ...

    def float_matrix(self, value: Any, width: int) -> Array:
        """The value, if it plainly is rows of so many floats; else None."""
        return None

    def joined(self, matrices: list[Array]) -> Array:
        """Side by side. One with a single row stands for as many as the last has."""
        if len(matrices) == 1:
            return matrices[0]
        rows = matrices[-1].shape[0]
        return self.xp.concat(
            [self.xp.broadcast_to(part, (rows, part.shape[1])) for part in matrices], axis=1
        )

    def dropped(self, mask: Array, like: Array) -> Array:
        """1 where the mask is false and 0 where it is true. Anything else is NaN, for the kernel to find."""
        kept = self.cast(mask, like.dtype)
        return self.xp.where((kept == 0) | (kept == 1), 1 - kept, math.nan)

    def placement(self, like: Array) -> dict[str, Any]:
        """The keywords that make a new array beside this one."""
        return {}

    def full(self, shape: tuple[int, ...], number: float, like: Array) -> Array:
        return self.xp.full(shape, number, dtype=like.dtype, **self.placement(like))

    def arange(self, count: int, like: Array) -> Array:
        return self.xp.arange(count, **self.placement(like))

    def one_hot(self, values: Array, domain: range, like: Array) -> Array:
        """A last axis of zeros and a one; of -1 for unknown; or invalid, for the kernel to find."""
        xp = self.xp
        offsets = self.arange(len(domain), like).reshape((*[1] * values.ndim, len(domain)))
        values = values[..., None] + offsets[..., :1]  # adding 0 widens a byte, in which -100 is 156
        cells = values == domain.start + offsets
        inside = (values >= domain.start) & (values < domain.stop) & (values % 1 == 0)
        return xp.where(inside, self.cast(cells, like.dtype), self._outside(values, like))

    def known(self, cells: Array, otherwise: float = UNKNOWN) -> Array:
        """A bad row's are NaN, which no integer can hold."""
        return self.xp.where(self.xp.isnan(cells), otherwise, cells)

    def integers(self, array: Array) -> Array:
        return self.cast(array, self.arange(0, array).dtype)

    def chosen(self, cells: Array) -> Array:
        """The position of the one along the last axis, or -1 if there is none."""
        return (self.integers(cells) * (1 + self.arange(cells.shape[-1], cells))).sum(-1) - 1

    def _outside(self, values: Array, like: Array) -> Array:
        """A stray value is kept for the message, unless it would pass for a cell."""
        cells = self.xp.where(values == IGNORED, UNKNOWN, self.cast(values, like.dtype))
        return self.xp.where((values == 0) | (values == 1), math.nan, cells)


class NumPy(Library):
    xp = np

    def floats(self, value: Any, what: str) -> np.ndarray:
        array = self.beside(value, None, what)
        return array.astype(
            np.float32 if array.dtype.kind == "f" and array.itemsize <= 4 else np.float64, copy=False
        )

    def beside(self, value: Any, like: Array, what: str) -> np.ndarray:
        try:
            array = np.asarray(value)
            if array.dtype.kind not in "biuf":
                raise TypeError(f"they are of type {array.dtype}")
        except (TypeError, ValueError) as error:
            raise not_real(what, error) from None
        return array

    def cast(self, array: np.ndarray, dtype: Any) -> np.ndarray:
        return array.astype(dtype, copy=False)

    def float_matrix(self, value: Any, width: int) -> np.ndarray | None:
        is_matrix = type(value) is np.ndarray and value.shape[1:] == (width,)
        return value if is_matrix and value.dtype in _FLOATS else None

    def joined(self, matrices: list[np.ndarray]) -> np.ndarray:
        if len(matrices) == 1:
            return matrices[0]
        last, start = matrices[-1], 0
        whole = np.empty((len(last), sum([part.shape[1] for part in matrices])), last.dtype)
        for part in matrices:
            whole[:, start : start + part.shape[1]] = part
            start += part.shape[1]
        return whole

    def known(self, cells: np.ndarray, otherwise: float = UNKNOWN) -> np.ndarray:
        return cells  # a bad row has raised

    def dropped(self, mask: np.ndarray, like: Array) -> np.ndarray:
        return (~mask).astype(like.dtype) if mask.dtype.kind == "b" else super().dropped(mask, like)

    def one_hot(self, values: np.ndarray, domain: range, like: Array) -> np.ndarray:
        """Comparing with every value would take longer than the kernel does."""
        if values.dtype.kind not in "iu":
            with np.errstate(invalid="ignore"):
                return super().one_hot(values, domain, like)
        flat, size = values.reshape(-1).astype(np.int64, copy=False), len(domain)
        positions = flat - domain.start if domain.start else flat
        outside = positions.view(np.uint64) >= size  # a negative one wraps round
        if size <= _MOST_TABLED_VALUES:
            cells = _identity(size, like.dtype).take(positions, axis=0, mode="clip")
        else:
            cells = np.zeros((values.size, size), like.dtype)
            cells[np.arange(values.size), np.where(outside, 0, positions)] = 1
        if np.count_nonzero(outside):
            cells[outside] = self._outside(flat[outside], like)[:, None]
        return cells.reshape(*values.shape, size)

    def chosen(self, cells: np.ndarray) -> np.ndarray:
        """NumPy is slow to sum along a short axis, and quick to multiply matrices."""
        return np.asarray((cells @ np.arange(1, cells.shape[-1] + 1, dtype=cells.dtype)).astype(np.int64) - 1)


@cache
def _identity(size: int, dtype: np.dtype) -> np.ndarray:
    return np.eye(size, dtype=dtype)


NUMPY = NumPy()
