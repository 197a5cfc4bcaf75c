"""Rows in the flat form that the engine, the losses and the layers take."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from semc.engine.engine import Array
from semc.errors import RowError

Spans = tuple[int, ...]  # for each sequence: how many of its positions the arrays have

_BLOCK_VALUES = 2**17
_FEWEST_BLOCK_ROWS = 64  # enough tiles for the kernel and its threads


class Batch(NamedTuple):
    """Matrices of one float type. A state has the outputs' columns, then the derived ones, then the ends."""

    inputs: Array  # the scores' weights, then the network's outputs
    given: Array = None  # the last columns of a state. An end is true where its position is dropped.
    labels: Array = None  # whole states
    spans: Spans = ()

    def map(self, change: Callable[[Array], Array]) -> Batch:
        inputs, given, labels = (None if matrix is None else change(matrix) for matrix in self[:3])
        return Batch(inputs, given, labels, self.spans)


def in_blocks(
    function: Callable[[Batch], tuple[Array, ...]], batch: Batch, width: int = 0
) -> tuple[Array, ...]:
    """Apply a function to a few NumPy rows at a time, so that its temporaries, of `width`, stay in cache."""
    if not isinstance(batch.inputs, np.ndarray):
        return function(batch)
    rows, own_width = batch.inputs.shape
    step = max(_FEWEST_BLOCK_ROWS, _BLOCK_VALUES // max(1, width or own_width))
    if rows <= step:
        return function(batch)
    outputs: list[np.ndarray] = []
    for start in range(0, rows, step):
        block = slice(start, start + step)
        try:
            parts = function(batch.map(lambda matrix, block=block: matrix[block]))  # type: ignore[misc]
        except RowError as error:
            raise RowError(start + error.row, error.cause, [start + row for row in error.rows]) from None
        outputs = outputs or [np.empty((rows, *part.shape[1:]), part.dtype) for part in parts]
        for output, part in zip(outputs, parts, strict=True):
            output[block] = part
    return tuple(outputs)
