"""Declaring variables: one by one, as arrays, or as sequences."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, product
from numbers import Integral
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from semc import limits
from semc.errors import InputError
from semc.logic.choices import Cases, Choice
from semc.logic.formula import Formula, Variable
from semc.logic.quoting import quoted
from semc.logic.signature import END, MOST_AXES, Values
from semc.logic.terms import Sum, Term, Total, as_integer, kind_of, small_integer
from semc.logic.written import Part, Written, written_call

Shape = int | Sequence[int]
Cell = Variable | Choice
_serials = count()
_INDICES_IN_YAML = re.compile(r"(\[[0-9:, ]+\])*")


@dataclass(frozen=True, eq=False)
class Origin:
    """Variables that were declared together, and so have their columns together."""

    serial: int
    columns: tuple[str, ...]
    name: str = ""  # empty for lone Booleans
    shape: tuple[int, ...] = ()
    values: Values | None = None
    is_sequence: bool = False


class Array:
    """Variables on a grid, indexed and sliced as in NumPy. `weights @ array` is a weighted sum."""

    __array_ufunc__ = None  # so that NumPy leaves `weights @ array` to us

    def __init__(self, origin: Origin, cells: NDArray[np.object_], suffix: str = "") -> None:
        self.origin, self.name = origin, origin.name
        self._cells, self._suffix = cells, suffix

    @property
    def shape(self) -> tuple[int, ...]:
        return self._cells.shape

    @property
    def values(self) -> Values | None:
        """Those of each variable, or None for Booleans."""
        return self.origin.values

    @property
    def is_whole(self) -> bool:
        """Whether this is all that was declared, in its order."""
        return not self._suffix

    @property
    def written(self) -> Written | None:
        """Its variables one by one, if only Python can index it so: `rank.T`, `x[::-1]`."""
        return None if _INDICES_IN_YAML.fullmatch(self._suffix) else Written([Part(self._cells.tolist())])

    @property
    def flat(self) -> list[Any]:
        """The variables, row by row."""
        return self._cells.ravel().tolist()

    @property
    def T(self) -> Array:
        return Array(self.origin, self._cells.T, f"{self._suffix}.T")

    def __getitem__(self, index: Any) -> Any:
        try:
            picked = self._cells[index]
        except (IndexError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{self.name} has shape {list(self.shape)}: {error}") from None
        if not isinstance(picked, np.ndarray):
            return picked
        axes = ", ".join(map(_index_text, index if isinstance(index, tuple) else [index]))
        return Array(self.origin, picked, f"{self._suffix}[{axes}]")

    def __eq__(self, other: object) -> bool:
        if self.values is not None and isinstance(other, str | int | Term):
            raise InputError(f"compare one variable at a time, as in any(v == ... for v in {self!r})")
        return self is other

    __hash__ = object.__hash__

    def __len__(self) -> int:
        return len(self._cells)

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        return quoted(self.name) + self._suffix

    def sum(self) -> Sum:
        total = Total(*((1, variable) for variable in self.flat))
        total.written = written_call("sum", self)
        return total

    def __matmul__(self, weights: Sequence[int]) -> Sum:
        if len(self.shape) != 1 or np.shape(weights) != self.shape:
            raise InputError(f"@ needs two vectors of one length, not {np.shape(weights)} and {self.shape}")
        total = Total(*zip(map(as_integer, weights), self.flat, strict=True))
        if self.origin.is_sequence:  # a bare + would need every position
            total.written = written_call("sum", Sum(*total.parts))
        return total

    __rmatmul__ = __matmul__


def _index_text(index: Any) -> str:
    if not isinstance(index, slice):
        return "..." if index is Ellipsis else str(index)
    fields = [index.start, index.stop] if index.step is None else [index.start, index.stop, index.step]
    return ":".join("" if field is None else str(field) for field in fields)


def variables(names: str | Iterable[str]) -> tuple[Variable, ...]:
    """New Boolean variables: `a, b, c = variables("a b c")`. Names that hold spaces go in a list."""
    listed = tuple(names.replace(",", " ").split() if isinstance(names, str) else names)
    check_names(listed)
    origin = Origin(next(_serials), listed)
    return tuple(Variable(name, origin) for name in listed)


def array(name: str, *shape: int) -> Array:
    """A new array of Booleans: `array("rank", 4, 4)` holds `rank[0,0]` to `rank[3,3]`."""
    sizes = shape[0] if shape and isinstance(shape[0], tuple | list) else shape
    if not sizes:
        raise InputError(f"array {name!r} needs 1 to {MOST_AXES} sizes, each at least 1")
    return declare(name, sizes, None)


def categorical(name: str, values: str | Iterable[str], shape: Shape = ()) -> Any:
    """A new variable with named values, or an array of them: `categorical("colour", ["red", "green"])`."""
    return declare(name, shape, named_values(name, values))


def integer(name: str, low: int, high: int, shape: Shape = ()) -> Any:
    """A new variable from `low` to `high` inclusive, or an array of them: `integer("a", 0, 9, shape=4)`."""
    return declare(name, shape, integer_values(name, low, high))


def sequence(name: str, max_length: int, values: str | Iterable[str] | range | None = None) -> Array:
    """A new sequence of up to `max_length` variables: named values, a `range` of integers, or Booleans."""
    domain: Values | None = None
    if isinstance(values, range) and values.step == 1:
        domain = integer_values(name, values.start, values.stop - 1)
    elif values is not None:
        domain = named_values(name, values)
    if isinstance(max_length, Iterable):
        raise InputError('the length comes before the values, as in sequence("tag", 512, ["O", "B", "I"])')
    return declare(name, max_length, domain, is_sequence=True)


def named_values(name: str, values: str | Iterable[Any]) -> tuple[str, ...]:
    if not isinstance(values, Iterable) or isinstance(values, set | frozenset):
        raise InputError(
            f"the values of {name!r} are a list of names in order, and this is {kind_of(values)}"
        )
    listed = values.replace(",", " ").split() if isinstance(values, str) else values
    if isinstance(listed, range):
        limits.VARIABLES.check(len(listed[: limits.VARIABLES.most + 1]))
    names = tuple(str(value) if isinstance(value, Integral | str) else value for value in listed)
    if not names:
        raise InputError(f"{name!r} needs at least one value")
    for value in names:
        if not isinstance(value, str) or not value.strip() or value == END:
            raise InputError(f"a value of {name!r} must be a name or an integer, and this is {value!r}")
    if len(set(names)) < len(names):
        raise InputError(f"{name!r} has the value {Counter(names).most_common(1)[0][0]!r} twice")
    return names


def integer_values(name: str, low: int, high: int) -> range:
    low, high = small_integer(low), small_integer(high)
    if low < 0:
        raise InputError(f"{name!r} cannot be negative, since -1 means unknown: count from 0, and subtract")
    if high < low:
        raise InputError(f"{name!r} has no value from {low} to {high}: the lower bound comes first")
    return range(low, high + 1)


def declare(name: str, shape: Shape, values: Values | None, is_sequence: bool = False) -> Any:
    """An array, or for the shape () one variable with values."""
    check_name(name)
    sizes = tuple(map(small_integer, shape if isinstance(shape, Iterable) else [shape]))
    if len(sizes) > MOST_AXES or min(sizes, default=1) < 1:
        raise InputError(f"array {name!r} needs 1 to {MOST_AXES} sizes, each at least 1")
    limits.VARIABLES.check(math.prod(sizes) * ((1 if values is None else len(values)) + is_sequence))
    indices = product(*([str(i) for i in range(size)] for size in sizes))
    names = tuple(f"{name}[{','.join(index)}]" for index in indices) if sizes else (name,)
    columns = names if values is None else tuple(f"{cell}={value}" for cell in names for value in values)
    origin = Origin(next(_serials), columns, name, sizes, values, is_sequence)
    cells: list[Any] = [Variable(column, origin) for column in columns]
    if values is not None:
        tests, width = cells, len(values)
        cells = [
            Choice(cell, values, Cases(tests[row * width : (row + 1) * width], _end(cell, origin)))
            for row, cell in enumerate(names)
        ]
    return Array(origin, np.fromiter(cells, object, len(cells)).reshape(sizes)) if sizes else cells[0]


def _end(cell: str, origin: Origin | None) -> Variable | None:
    return Variable(f"{cell}={END}", origin) if origin and origin.is_sequence else None


def is_cell(value: object) -> TypeGuard[Cell]:
    """Whether it is a variable itself. A test such as `tag[0] == O` is a `Variable` too, and is none."""
    return isinstance(value, Choice) or (isinstance(value, Variable) and not hasattr(value, "written"))


def end_of(cell: Cell) -> Formula | None:
    """For a position of a sequence: whether the sequence has ended before it."""
    return cell.cases.end if isinstance(cell, Choice) else _end(cell.name, cell.origin)


def check_name(name: object) -> None:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"a variable's name must be text that is not empty, and this is {name!r}")


def check_names(names: Sequence[str]) -> None:
    limits.VARIABLES.check(len(names))
    for name in names:
        check_name(name)
    if len(set(names)) < len(names):
        raise InputError(f"variable {Counter(names).most_common(1)[0][0]!r} is declared twice")
