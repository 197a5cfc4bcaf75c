"""The one way in to the kernels, for NumPy arrays and CUDA tensors."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from semc.circuit.circuit import Circuit
from semc.engine.program import Program, lower
from semc.engine.tasks import Task
from semc.errors import RowError

if TYPE_CHECKING:
    from semc.engine.cpu.runner import Runner
    from semc.engine.gpu.runner import GpuRunner

Array = Any  # a NumPy array or a CUDA tensor


class Engine:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit

    def __reduce__(self) -> tuple[type, tuple[Circuit]]:
        return Engine, (self.circuit,)

    @cached_property
    def program(self) -> Program:
        return lower(self.circuit)

    @cached_property
    def _cpu(self) -> Runner:
        from semc.engine.cpu.runner import Runner

        return Runner(self.program)

    @cached_property
    def _gpu(self) -> GpuRunner:
        from semc.engine.gpu.runner import GpuRunner
        from semc.engine.gpu.shallow import shallow_program

        return GpuRunner(shallow_program(self.circuit, self.program))

    def run(
        self, task: Task, x: Array, logits: bool = True, second: Array = None, repeat: int = 1, seed: int = 0
    ) -> tuple[Array, Array]:
        """A value per row of `x`, and a result per row and variable. Invalid input on a GPU gives NaN."""
        if not isinstance(x, np.ndarray):
            return self._gpu.run(task, x, second)
        # The kernel reads raw memory, so what it is given is checked here and nowhere else.
        x = np.ascontiguousarray(x)
        if x.dtype not in _FLOATS or x.shape[1:] != self.circuit.order.shape:
            raise TypeError(f"the engine cannot take {x.dtype} of shape {x.shape}")
        if second is not None:
            second = np.ascontiguousarray(np.broadcast_to(second, x.shape), x.dtype)
        values, results, invalid = self._cpu.run(task, x, logits, second, repeat, seed)
        if invalid:
            check_input(x, logits)
            raise RowError(int(np.isnan(values).argmax()) // repeat, "the result is not a number")
        return values, results


_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


def check_input(x: np.ndarray, logits: bool) -> None:
    invalid = np.isnan(x) if logits else ~((x >= 0) & (x <= 1))
    if invalid.any():
        row, column = map(int, np.argwhere(invalid)[0])
        value = x[row, column]
        cause = (
            "is NaN"
            if np.isnan(value)
            else f"holds {value:g}, which is not a probability; if these are logits, pass logits="
        )
        raise RowError(row, f"column {column} {cause}")
