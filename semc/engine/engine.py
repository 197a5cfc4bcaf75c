"""The one way in to the kernels, for the arrays of any library."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from semc.engine.program import Program, lower
from semc.engine.queries import Query, Readout
from semc.engine.rescaling import with_rescaling
from semc.engine.weighted import Weighted
from semc.errors import RowError
from semc.forks import cached_property, no_fork

if TYPE_CHECKING:
    from semc.engine.cpu.runner import Runner
    from semc.engine.devices import DeviceRunner

Array = Any  # a NumPy array or a tensor, in code that serves both

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


class Engine:
    def __init__(self, source: Weighted) -> None:
        self.source, self.leaves = source, source.leaves
        self._programs: dict[tuple[bool, bool], Program] = {}
        self._runners: dict[Query, Runner] = {}

    def program(self, every_leaf: bool = False, false_leaves: bool = True) -> Program:
        """What the CPU runs."""
        if (every_leaf, false_leaves) not in self._programs:
            self._programs[every_leaf, false_leaves] = lower(self._rescaled, every_leaf, false_leaves)
        return self._programs[every_leaf, false_leaves]

    def run(
        self,
        query: Query,
        inputs: Array,
        given: Array = None,
        second: Array = None,
        repeat: int = 1,
        seed: int = 0,
    ) -> tuple[Array, Array]:
        """A value and some results for each row. `leaves` numbers the columns of the matrices.

        `given` holds the last columns of a state, as many as it likes, and always the ends of sequences.
        `second` holds labels or a direction. Invalid NumPy input raises, and any other gives NaN.
        """
        if not isinstance(inputs, np.ndarray):
            return self._devices.run(query, inputs, given, second)
        # The kernel reads raw memory, so what it is given is checked here and nowhere else.
        runner, inputs = self._runners.get(query) or self._runner(query), np.ascontiguousarray(inputs)
        if inputs.shape[1:] != runner.input_shape or inputs.dtype not in _FLOATS:
            raise TypeError(f"the engine cannot take {inputs.dtype} of shape {inputs.shape}")
        if given is not None:
            given = _like(inputs, given, min(given.shape[-1], self.leaves.state_columns))
        if query.has_second_input:
            second = _like(inputs, second, query.second_width(self.leaves))
        values, results, invalid = runner.run(inputs, given, second, repeat, seed)
        if invalid:
            rows = np.unique(np.nonzero(np.isnan(values))[0] // repeat).tolist()
            raise RowError(rows[0], "the result is not a number", rows)
        return values, results

    @cached_property
    def _rescaled(self) -> Weighted:
        return self.source._replace(circuit=with_rescaling(*self.source))

    def _runner(self, query: Query) -> Runner:
        with no_fork():
            from semc.engine.cpu.runner import Runner

            program = self.program(query.needs_every_leaf, false_leaves=query.readout is not Readout.FLOWS)
            return self._runners.setdefault(query, Runner(program, query))

    @cached_property
    def _devices(self) -> DeviceRunner:
        from semc.engine.devices import DeviceRunner

        return DeviceRunner(self.source)


def _like(inputs: np.ndarray, matrix: np.ndarray, width: int) -> np.ndarray:
    if matrix.shape != (len(inputs), width):
        raise TypeError(f"the engine needs shape {(len(inputs), width)}, and got {matrix.shape}")
    return np.ascontiguousarray(matrix, inputs.dtype)
