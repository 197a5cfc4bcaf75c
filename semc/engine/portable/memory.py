"""The values that a sweep has computed so far, as arrays of shape (planes, places, rows).

They have the type of the first block of inputs.
"""

from collections.abc import Sequence

import numpy as np

from semc.engine.engine import Array
from semc.engine.portable.backend import Backend
from semc.engine.portable.schedule import Indices


class Buffer:
    """One array, written in place."""

    def __init__(self, backend: Backend, inputs: Sequence[Array], size: int) -> None:
        like = inputs[0]
        self._array = backend.xp.empty(
            (like.shape[0], size, like.shape[2]), dtype=like.dtype, device=like.device
        )
        self._backend, self._used = backend, 0
        self.append(inputs)

    def append(self, blocks: Sequence[Array]) -> None:
        for block in blocks:
            start, self._used = self._used, self._used + block.shape[1]
            self._array[:, start : self._used] = block

    def read(self, places: Sequence[Indices]) -> list[Array]:
        return [self._backend.take(self._array, self._backend.constant(own), 1) for own in places]


class Blocks:
    """An array for each stage. In a graph, each write to one buffer would copy the whole of it."""

    def __init__(self, backend: Backend, inputs: Sequence[Array]) -> None:
        self._backend, self._starts = backend, [0]
        self._blocks: list[Array] = []
        self.append([backend.xp.astype(block, inputs[0].dtype, copy=False) for block in inputs])

    def append(self, blocks: Sequence[Array]) -> None:
        self._blocks.append(end_to_end(self._backend, blocks))
        self._starts.append(self._starts[-1] + self._blocks[-1].shape[1])

    def read(self, places: Sequence[Indices]) -> list[Array]:
        """What is needed of each block is pooled first."""
        needed = np.unique(np.concatenate([own.ravel() for own in places]))
        by_block = np.split(needed, np.searchsorted(needed, self._starts[1:-1]))
        sources = [each for each in zip(self._blocks, self._starts, by_block, strict=False) if len(each[2])]
        pieces, pooled = [], []
        for block, start, own in sources:
            is_whole = len(sources) == 1 or 2 * len(own) >= block.shape[1]
            pieces.append(block if is_whole else self._take(block, own - start))
            pooled.append(start + np.arange(block.shape[1]) if is_whole else own)
        pool, order = end_to_end(self._backend, pieces), np.concatenate(pooled)
        return [self._take(pool, np.searchsorted(order, own)) for own in places]

    def _take(self, array: Array, places: Indices) -> Array:
        return self._backend.take(array, self._backend.constant(places.astype(np.int32)), 1)


def end_to_end(backend: Backend, blocks: Sequence[Array]) -> Array:
    return blocks[0] if len(blocks) == 1 else backend.xp.concat(list(blocks), axis=1)
