"""What portable code needs from a library beyond the array API: constants, gathers and loops."""

import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from semc.engine.engine import Array
from semc.forks import once

# From what is carried and one slice of each stacked array: what to carry on, and what to stack.
Body = Callable[[Array, Sequence[Array]], tuple[Array, list[Array]]]
Branch = Callable[[], Sequence[Array]]


class Operators(NamedTuple):
    add: Callable[[Array, Array], Array]
    subtract: Callable[[Array, Array], Array]
    multiply: Callable[[Array, Array], Array]


_COPYING = Operators(operator.add, operator.sub, operator.mul)
_IN_PLACE = Operators(operator.iadd, operator.isub, operator.imul)


class _Preference(threading.local):
    def __init__(self) -> None:
        self.is_portable, self.allows_float64 = False, True


preference = _Preference()


@contextmanager
def portable(float64: bool = True) -> Iterator[None]:
    """Inside, this thread evaluates in plain tensor operations, even where semc has a kernel.

    With `float64=False`, float32 inputs never meet a float64, as on a device that has none.
    """
    before = preference.is_portable, preference.allows_float64
    preference.is_portable, preference.allows_float64 = True, float64
    try:
        yield
    finally:
        preference.is_portable, preference.allows_float64 = before


class Backend:
    """This one is NumPy's."""

    xp: Any = np
    makes_graph = False  # then nothing is written in place, and a deep circuit becomes a loop
    has_float64 = True
    most_gates_at_once = 2**25  # times rows. Each takes some tens of bytes.

    @property
    def overwriting(self) -> Operators:
        """These may write into their first operand, which is in the cache already."""
        return _COPYING if self.makes_graph else _IN_PLACE

    def widest(self, dtype: Any) -> Any:
        """The type to compute in, for inputs of this one."""
        return self.xp.float64 if self.has_float64 and preference.allows_float64 else dtype

    def constant(self, table: np.ndarray) -> Array:
        """Beside the batch. A device keeps its copy for as long as the table lives."""
        return table

    def take(self, array: Array, index: Array, axis: int) -> Array:
        """The index has any shape, and is within bounds."""
        return self.xp.take(array, index, axis=axis)

    def pick(self, array: Array, index: Array) -> Array:
        """Along axis 1, by an index that has the array's other axes."""
        return self.xp.take_along_axis(array, index, axis=1)

    def least(self, keys: Array, count: int) -> Array:
        """The columns of each row's smallest keys, in order. No two keys are equal."""
        return self.xp.argsort(keys, axis=1, stable=False)[:, :count]

    def transposed(self, matrix: Array) -> Array:
        """And laid out so in memory."""
        return matrix.T

    def flattened(self, array: Array) -> Array:
        """The two middle axes of four, as one."""
        planes, outer, inner, rows = array.shape
        return self.xp.reshape(array, (planes, outer * inner, rows))

    def full(self, shape: Sequence[int], value: float, dtype: Any) -> Array:
        return self.xp.full(tuple(shape), value, dtype=dtype)

    def arange(self, count: int) -> Array:
        return self.xp.arange(count)

    def scan(self, body: Body, carried: Array, stacked: Sequence[Array]) -> Sequence[Array]:
        """A loop in the graph, along the first axes. The body reads no array but its arguments."""
        raise NotImplementedError

    def either(self, holds: Callable[[], Array], quick: Branch, general: Branch) -> Sequence[Array]:
        """The results of `general`, which are those of `quick` if something holds for every row.

        Only a graph that runs on the host chooses. A device would have to stop and tell.
        """
        return general()

    def most_positions(self, span: int, declared: int) -> int:
        """How long a sequence can be when the graph runs, if its length is a symbol."""
        return span


_NUMPY = Backend()


def backend_of(array: Array) -> Backend:
    return _NUMPY if isinstance(array, np.ndarray) else _finder(type(array))(array)


def namespace(array: Array) -> Any:
    """The array API of its library."""
    return np if isinstance(array, np.ndarray) else backend_of(array).xp


def constant(table: np.ndarray, like: Array) -> Array:
    """An array of the library and device of `like`. A table of floats takes its type too."""
    backend = backend_of(like)
    if table.dtype.kind != "f":
        return backend.constant(table)
    return backend.xp.astype(backend.constant(table), like.dtype, copy=False)


@once
def _finder(kind: type) -> Callable[[Array], Backend]:
    if any(base.__module__ == "torch" for base in kind.__mro__):
        from semc.engine.portable.in_torch import backend_for

        return backend_for
    if kind.__module__.startswith("jax"):
        from semc.engine.portable.in_jax import JAX_BACKEND

        return lambda _: JAX_BACKEND
    return lambda array: array.backend
