"""The names under which arrays go in and come out, and the columns that each one stands for."""

import math
from itertools import product
from typing import NamedTuple

from semc.errors import InputError, suggestion
from semc.logic.signature import Declaration, Signature, Values
from semc.query.batch import Spans
from semc.query.columns import Columns


class Port(NamedTuple):
    """An array of variables, one variable, or one column."""

    name: str
    start: int  # in the signature
    shape: tuple[int, ...] = ()
    values: Values | None = None
    sequence: int | None = None  # whose span takes the place of the declared length
    was_boolean: bool = False  # its last axis became its values through `with_softmax`

    @property
    def domain(self) -> range:
        """What stands for each value in an array."""
        return self.values if isinstance(self.values, range) else range(len(self.values or ()))

    def state_shape(self, spans: Spans) -> tuple[int, ...]:
        return self.shape if self.sequence is None else (spans[self.sequence],)

    def column_shape(self, spans: Spans) -> tuple[int, ...]:
        shape = self.state_shape(spans)
        return shape if self.values is None else (*shape, len(self.values))

    def width(self, spans: Spans) -> int:
        return math.prod(self.column_shape(spans))


class Ports:
    def __init__(self, columns: Columns) -> None:
        signature = self._signature = columns.signature
        self._columns, self._numbers = columns, signature.columns
        groups = set(signature.softmax)
        self._declared = {
            name: _port(name, found, columns, groups) for name, found in signature.declarations.items()
        }
        self._elements = {
            element.name: element for port in self._declared.values() for element in _elements(port)
        }
        outputs = len(signature.outputs)
        self.derived = self.covering(outputs, signature.visible)
        whole = [port for port in self._declared.values() if port.start == 0]
        is_whole = whole and whole[0].width(columns.declared) == outputs
        self.only_output = whole[0] if is_whole else None

    def has(self, name: str) -> bool:
        is_column = self._numbers.get(name, self._signature.visible) < self._signature.visible
        return name in self._declared or name in self._elements or is_column

    def find(self, name: str) -> Port:
        if name in self._declared:
            return self._declared[name]
        for spelling in (name, str(name).replace(" ", "")):
            if self.has(spelling):
                found = self._declared.get(spelling) or self._elements.get(spelling)
                return found or Port(spelling, self._numbers[spelling])
        signature = self._signature
        if name in signature.hidden or str(name).partition("[")[0] in signature.hidden_declarations:
            raise InputError(f"{name!r} is hidden, so it can be neither given nor queried")
        hint = suggestion(str(name), [*self._declared, *signature.outputs, *signature.derived])
        raise InputError(f"no variable or array is named {name!r}{hint}")

    def covering(self, start: int, stop: int) -> list[Port]:
        """The declarations and lone Booleans that have these columns of the signature."""
        declared, found = {port.start: port for port in self._declared.values()}, []
        while start < stop:
            found.append(declared.get(start) or Port(self._signature.names[start], start))
            start += found[-1].width(self._columns.declared)
        return found

    def variables(self) -> list[Port]:
        """Each single variable, outputs first."""
        ports = self.covering(0, self._signature.visible)
        return [single for port in ports for single in _singles(port, self._signature)]

    def position(self, port: Port, spans: Spans) -> int:
        """Where its columns start in a state."""
        for run in self._columns.outputs:
            cut = run.start + run.size(spans) <= port.start < run.start + run.size(self._columns.declared)
            if cut and port.sequence is None:
                raise InputError(f"{port.name!r} lies past the positions that the arrays have")
        return self._columns.position(port.start, spans)


def _port(name: str, found: Declaration, columns: Columns, groups: set[tuple[int, ...]]) -> Port:
    if found.first_end is not None:
        return Port(name, found.start, found.shape, found.values, columns.sequences.index(name))
    if found.values is None and groups:
        classes = found.shape[-1]
        if all(
            tuple(range(first, first + classes)) in groups
            for first in range(found.start, found.stop, classes)
        ):
            return Port(name, found.start, found.shape[:-1], range(classes), was_boolean=True)
    return Port(name, found.start, found.shape, found.values)


def _elements(port: Port) -> list[Port]:
    """Of an array with values. Those of a Boolean one are columns, and have names already."""
    if port.values is None or port.was_boolean or not port.shape:
        return []
    indices = product(*([str(index) for index in range(size)] for size in port.shape))
    return [
        Port(f"{port.name}[{','.join(index)}]", port.start + number * len(port.values), (), port.values)
        for number, index in enumerate(indices)
    ]


def _singles(port: Port, signature: Signature) -> list[Port]:
    if port.values is None or port.was_boolean:
        columns = range(port.start, port.start + math.prod(port.shape) * len(port.values or [None]))
        return [Port(signature.names[column], column) for column in columns]
    return _elements(port) or [port]
