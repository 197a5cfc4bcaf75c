"""torch's tensors, on any device or on their way into an exported program."""

import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import array_api_compat.torch
import numpy as np
import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from semc.engine.portable.backend import Backend, Body


class _Torch(Backend):
    xp = array_api_compat.torch

    def __init__(self, device: torch.device, makes_graph: bool) -> None:
        self._device, self.makes_graph, self.has_float64 = device, makes_graph, device.type != "mps"
        if device.type == "xpu":
            self.has_float64 = torch.xpu.get_device_properties(device).has_fp64
        if device.type == "cpu":
            self.most_gates_at_once = 2**20  # to stay in cache
        self._constants: dict[int, Tensor] = {}

    def constant(self, table: np.ndarray) -> Tensor:
        """Another thread makes the copy. What this one makes may be a tracer's fake, or belong to a CUDA
        graph that `torch.compile` is warming up, and must not outlive the call."""
        if id(table) not in self._constants:
            dtype = torch.float32 if table.dtype == np.float64 and not self.has_float64 else None
            with ThreadPoolExecutor(1) as pool:
                copy = pool.submit(
                    torch.tensor, np.ascontiguousarray(table), dtype=dtype, device=self._device
                )
            self._constants[id(table)] = copy.result()
            weakref.finalize(table, self._constants.pop, id(table), None)
        return self._constants[id(table)]

    def take(self, array: Tensor, index: Tensor, axis: int) -> Tensor:
        if index.ndim == 1:
            return array.index_select(axis, index)
        return array.index_select(axis, index.view(-1)).unflatten(axis, index.shape)

    def pick(self, array: Tensor, index: Tensor) -> Tensor:
        return array.gather(1, index)  # `take_along_dim` would fix an exported program's sizes

    def least(self, keys: Tensor, count: int) -> Tensor:
        return keys.topk(count, largest=False).indices

    def transposed(self, matrix: Tensor) -> Tensor:
        return matrix.T.clone(memory_format=torch.contiguous_format)

    def flattened(self, array: Tensor) -> Tensor:
        """By way of one axis, since torch 2.11 would otherwise fix an exported program's batch size."""
        planes, outer, inner, rows = array.shape
        return array.contiguous().view(-1).view(planes, outer * inner, rows)

    def full(self, shape: Sequence[int], value: float, dtype: Any) -> Tensor:
        return torch.full(shape, value, dtype=dtype, device=self._device)

    def arange(self, count: int) -> Tensor:
        return torch.arange(count, device=self._device)

    def scan(self, body: Body, carried: Tensor, stacked: Sequence[Tensor]) -> Sequence[Tensor]:
        def flat_body(carried: Tensor, *slices: Tensor) -> list[Tensor]:
            carried, results = body(carried, slices)
            return [carried, *results]

        return torch.ops.higher_order.scan(flat_body, [carried], list(stacked), ())[1:]

    def most_positions(self, span: int, declared: int) -> int:
        """The `max` of the exporter's `Dim`, if that is below the declared length."""
        return next((most for most in range(declared) if statically_known_true(span <= most)), declared)


_backend = cache(_Torch)


def backend_for(tensor: Tensor) -> Backend:
    return _backend(tensor.device, torch.compiler.is_exporting())
