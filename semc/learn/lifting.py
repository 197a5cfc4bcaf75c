"""Giving each class the highest score among it and those below it: by loops, or in tensor operations."""

from collections.abc import Callable

import numpy as np

from semc.circuit.circuit import TRUE
from semc.engine.engine import Array
from semc.engine.portable.backend import Backend, backend_of
from semc.engine.portable.layout import filled, joined
from semc.engine.portable.limbs import first_best
from semc.engine.portable.network import Network
from semc.forks import cached_property
from semc.jit import Loop


class Lifting:
    """`edges` has rows (below, above), and each class's edges upwards come after those from below it.

    Of equal scores, a class takes its own, and then that of its first edge.
    """

    def __init__(self, edges: np.ndarray, classes: int) -> None:
        self._edges, self._classes = np.ascontiguousarray(edges), classes

    def sources(self, scores: Array) -> Array:
        """For each class, the column whose score it takes."""
        if isinstance(scores, np.ndarray):
            sources, highest = np.empty(scores.shape, np.int32), np.empty(self._classes, scores.dtype)
            _highest_below(scores.size)(np.ascontiguousarray(scores), self._edges, highest, sources)
            return sources
        backend = backend_of(scores)
        columns = backend.xp.zeros_like(scores) + backend.xp.astype(
            backend.arange(self._classes), scores.dtype
        )
        return self._forward(scores, columns)[0][1].T

    def lifted(self, scores: Array, within: Array) -> tuple[Array, Callable[[Array], Array]]:
        """A class that is `within` looks only at others that are. Also gives the way back for derivatives."""
        backend = backend_of(scores)
        xp, inner = backend.xp, backend.xp.where(within, scores, -np.inf)
        if isinstance(scores, np.ndarray):
            sources = np.where(within, self.sources(inner), self.sources(scores))
            cells = (sources + self._classes * np.arange(len(scores))[:, None]).ravel()

            def added_up(by_lifted: np.ndarray) -> np.ndarray:
                return (
                    np.bincount(cells, by_lifted.ravel(), scores.size)
                    .reshape(scores.shape)
                    .astype(scores.dtype)
                )

            return scores.take(cells).reshape(scores.shape), added_up
        (of_inner, inner_slopes), (of_all, slopes) = self._forward(inner), self._forward(scores)

        def passed_back(by_lifted: Array) -> Array:
            seeds = backend.transposed(xp.where(within, by_lifted, 0))[None]
            others = self._network.backward(backend.transposed(by_lifted)[None] - seeds, slopes)
            return (self._network.backward(seeds, inner_slopes) + others)[0, TRUE + 1 :].T

        return xp.where(within, of_inner[0].T, of_all[0].T), passed_back

    def any_below(self, flags: Array) -> Array:
        if isinstance(flags, np.ndarray):
            flags = flags.copy(order="C")
            _any_below(len(flags) * len(self._edges))(flags, self._edges)
            return flags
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


@Loop
def _highest_below(scores: np.ndarray, edges: np.ndarray, highest: np.ndarray, sources: np.ndarray) -> None:
    for row in range(len(scores)):
        for column in range(len(highest)):
            highest[column], sources[row, column] = scores[row, column], column
        for edge in range(len(edges)):
            child, parent = edges[edge, 0], edges[edge, 1]
            # In arithmetic, since no processor could predict this branch.
            sources[row, parent] += (sources[row, child] - sources[row, parent]) * (
                highest[child] > highest[parent]
            )
            highest[parent] = max(highest[parent], highest[child])


@Loop
def _any_below(flags: np.ndarray, edges: np.ndarray) -> None:
    for row in range(len(flags)):
        for edge in range(len(edges)):
            flags[row, edges[edge, 1]] |= flags[row, edges[edge, 0]]
