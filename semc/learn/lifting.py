"""Giving each class the highest score among it and those below it: by a kernel, or in tensor operations."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from semc.circuit.circuit import TRUE
from semc.engine.engine import Array
from semc.engine.portable.backend import Backend, backend_of
from semc.engine.portable.layout import filled, joined
from semc.engine.portable.limbs import first_best
from semc.engine.portable.network import Network
from semc.forks import cached_property

if TYPE_CHECKING:
    from semc.engine.cpu.lifting import Lifter


class Lifting:
    """`edges` has rows (below, above), and each class's edges upwards come after those from below it.

    Of equal scores, a class takes its own, and then that of its first edge.
    """

    def __init__(self, edges: np.ndarray, classes: int) -> None:
        self._edges, self._classes = edges, classes

    @cached_property
    def on_host(self) -> Lifter:
        from semc.engine.cpu.lifting import Lifter

        return Lifter(self._edges, self._classes)

    def sources(self, scores: Array) -> Array:
        """For each class, the column whose score it takes."""
        if isinstance(scores, np.ndarray):
            return self.on_host.sources(scores)
        backend = backend_of(scores)
        columns = backend.xp.zeros_like(scores) + backend.xp.astype(
            backend.arange(self._classes), scores.dtype
        )
        return self._forward(scores, columns)[0][1].T

    def lifted(self, scores: Array, within: Array) -> tuple[Array, Callable[[Array], Array]]:
        """A class that is `within` looks only at others that are. Also gives the way back for derivatives."""
        backend = backend_of(scores)
        xp, inner = backend.xp, backend.xp.where(within, scores, -np.inf)
        (of_inner, inner_slopes), (of_all, slopes) = self._forward(inner), self._forward(scores)

        def passed_back(by_lifted: Array) -> Array:
            seeds = backend.transposed(xp.where(within, by_lifted, 0))[None]
            others = self._network.backward(backend.transposed(by_lifted)[None] - seeds, slopes)
            return (self._network.backward(seeds, inner_slopes) + others)[0, TRUE + 1 :].T

        return xp.where(within, of_inner[0].T, of_all[0].T), passed_back

    def any_below(self, flags: Array) -> Array:
        if isinstance(flags, np.ndarray):
            return self.on_host.highest(flags.astype(np.float32)) > 0
        xp = backend_of(flags).xp
        return self._forward(xp.astype(flags, xp.float32))[0][0].T > 0

    def _forward(self, *planes: Array) -> tuple[Array, list[Array]]:
        backend, zero = backend_of(planes[0]), filled(planes[0], 1, 0)
        inputs = [joined(zero - np.inf, zero, plane).T for plane in planes[:1]]
        inputs += [joined(zero, zero, plane).T for plane in planes[1:]]
        return self._network.forward(backend.xp.stack(inputs), _Highest(backend))

    @cached_property
    def _network(self) -> Network:
        (below, above), inputs = self._edges.T, TRUE + 1 + self._classes
        last_edge = np.full(self._classes, -1)
        np.maximum.at(last_edge, above, np.arange(len(above)))
        inner = np.argsort(last_edge)[np.count_nonzero(last_edge < 0) :]
        node = np.arange(TRUE + 1, inputs)
        node[inner] = inputs + np.arange(len(inner))
        results, operands = np.append(node[inner], node[above]), np.append(TRUE + 1 + inner, node[below])
        terms = np.column_stack([results, operands, np.full_like(results, TRUE)]).astype(np.int32)
        return Network(inputs, terms[np.argsort(results, kind="stable")], node)


class _Highest:
    """A score, and perhaps in a second plane its column. The right side of every term is 0."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def product(self, left: Array, right: Array) -> Array:
        return left

    def total(self, left: Array, right: Array) -> tuple[Array, Array]:
        xp, (scores, *columns) = self._backend.xp, self._backend.xp.unstack(left)
        top = xp.max(scores, axis=0)
        is_taken = first_best(self._backend, scores, top)
        return xp.stack([top, *(xp.sum(is_taken * own, axis=0) for own in columns)]), is_taken[None]
