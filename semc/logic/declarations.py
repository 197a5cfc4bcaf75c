"""Declaring variables, one by one or as arrays."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from semc import limits
from semc.errors import InputError
from semc.logic.formula import Variable
from semc.logic.terms import Sum, integer

_MOST_AXES = 32
_serials = count()


class Origin(NamedTuple):
    """Variables that were declared together, and so have their columns together."""

    serial: int
    names: tuple[str, ...]
    array: str = ""
    shape: tuple[int, ...] = ()


class Array:
    """Variables on a grid, indexed and sliced as in NumPy. `weights @ array` is a weighted sum."""

    __array_ufunc__ = None  # so that NumPy leaves `weights @ array` to us

    def __init__(self, name: str, cells: NDArray[np.object_]) -> None:
        self.name = name
        self._cells = cells

    @property
    def shape(self) -> tuple[int, ...]:
        return self._cells.shape

    @property
    def flat(self) -> list[Variable]:
        """The variables, row by row."""
        return self._cells.ravel().tolist()

    @property
    def T(self) -> Array:
        return Array(self.name, self._cells.T)

    def __getitem__(self, index: Any) -> Any:
        try:
            picked = self._cells[index]
        except (IndexError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{self.name} has shape {list(self.shape)}: {error}") from None
        return Array(self.name, picked) if isinstance(picked, np.ndarray) else picked

    def __len__(self) -> int:
        return len(self._cells)

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        return f"Array({self.name!r}, shape={self.shape})"

    def sum(self) -> Sum:
        return Sum(*((1, variable) for variable in self.flat))

    def __matmul__(self, weights: Sequence[int]) -> Sum:
        if len(self.shape) != 1 or np.shape(weights) != self.shape:
            raise InputError(f"@ needs two vectors of one length, not {np.shape(weights)} and {self.shape}")
        return Sum(*zip(map(integer, weights), self.flat, strict=True))

    __rmatmul__ = __matmul__


def variables(names: str | Iterable[str]) -> tuple[Variable, ...]:
    """New variables: `a, b, c = variables("a b c")`. Names that hold spaces go in a list."""
    listed = tuple(names.replace(",", " ").split() if isinstance(names, str) else names)
    check_names(listed)
    origin = Origin(next(_serials), listed)
    return tuple(Variable(name, origin) for name in listed)


def array(name: str, *shape: int) -> Array:
    """A new array of variables: `array("rank", 4, 4)` holds `rank[0,0]` to `rank[3,3]`."""
    check_names([name])
    sizes = tuple(map(integer, shape[0] if shape and isinstance(shape[0], tuple | list) else shape))
    if not 0 < len(sizes) <= _MOST_AXES or min(sizes) < 1:
        raise InputError(f"array {name!r} needs 1 to {_MOST_AXES} sizes, each at least 1")
    limits.VARIABLES.check(math.prod(sizes))
    indices = product(*([str(i) for i in range(size)] for size in sizes))
    names = tuple(f"{name}[{','.join(index)}]" for index in indices)
    origin = Origin(next(_serials), names, name, sizes)
    cells = np.fromiter((Variable(element, origin) for element in names), object, len(names))
    return Array(name, cells.reshape(sizes))


def check_names(names: Sequence[str]) -> None:
    limits.VARIABLES.check(len(names))
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"a variable's name must be text that is not empty, and this is {name!r}")
    if len(set(names)) < len(names):
        raise InputError(f"variable {Counter(names).most_common(1)[0][0]!r} is declared twice")
