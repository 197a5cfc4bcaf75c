"""Tree decompositions by min-fill elimination."""

import heapq
from typing import NamedTuple

import numpy as np

from semc.circuit.circuit import Ints
from semc.jit import Loop, helper

_WIDEST_BAG = 400  # past this the rest of the graph becomes one bag: no order would rescue it


class Adjacency(NamedTuple):
    starts: np.ndarray  # vertex v's neighbours are targets[starts[v]:starts[v + 1]]
    targets: Ints

    @property
    def vertices(self) -> int:
        return len(self.starts) - 1

    def neighbours(self) -> list[list[int]]:
        starts, targets = self.starts.tolist(), self.targets.tolist()
        return [targets[starts[vertex] : starts[vertex + 1]] for vertex in range(self.vertices)]


class Elimination(NamedTuple):
    order: Ints  # vertices, first eliminated first
    bags: Adjacency  # in that order: each vertex's neighbours at the time
    work: int

    @property
    def width(self) -> int:
        return int(np.diff(self.bags.starts).max(initial=0))

    @property
    def cost(self) -> float:
        """The number of states in all bags: a bound on the size of the circuit."""
        return float(np.ldexp(1.0, np.diff(self.bags.starts)).sum())


def graph_of(edges: np.ndarray, vertices: int) -> Adjacency:
    edges = edges[edges[:, 0] != edges[:, 1]].astype(np.int64)
    arcs = np.sort(np.append(edges[:, 0] << 32 | edges[:, 1], edges[:, 1] << 32 | edges[:, 0]))
    arcs = arcs[np.diff(arcs, prepend=-1) != 0]
    return Adjacency(
        np.searchsorted(arcs >> 32, np.arange(vertices + 1)), (arcs & 0xFFFFFFFF).astype(np.int32)
    )


def eliminate(graph: Adjacency, trial: int = 0) -> Elimination:
    """Trial 0 breaks ties by number. Later trials break them at random and weigh each vertex's fill."""
    rng = np.random.default_rng(trial)
    ties = rng.permutation(graph.vertices) if trial else np.arange(graph.vertices)[::-1].copy()
    weights = 16 + rng.integers(0, 1 + 4 * (trial % 3), graph.vertices)
    order, starts, members, work = _min_fill(12 * len(graph.targets))(
        graph.starts, graph.targets, ties, weights
    )
    return Elimination(order, Adjacency(starts, members), work)


@helper
def _initial_fill(starts: np.ndarray, targets: Ints) -> np.ndarray:
    """For each vertex, how many pairs of its neighbours are not joined."""
    degree = starts[1:] - starts[:-1]
    unjoined = degree * (degree - 1)
    mark = np.full(len(degree), -1)
    for vertex in range(len(degree)):
        mark[targets[starts[vertex] : starts[vertex + 1]]] = vertex
        for other in targets[starts[vertex] : starts[vertex + 1]]:
            if degree[other] < degree[vertex] or (degree[other] == degree[vertex] and other < vertex):
                for third in targets[starts[other] : starts[other + 1]]:
                    if mark[third] == vertex:
                        unjoined[vertex] -= 1
                        unjoined[other] -= 1
    return unjoined // 2


@helper
def _drop_gone(neighbours: list[int], gone: np.ndarray) -> None:
    kept = 0
    for vertex in neighbours:
        if not gone[vertex]:
            neighbours[kept] = vertex
            kept += 1
    while len(neighbours) > kept:
        neighbours.pop()


@Loop
def _min_fill(
    starts: np.ndarray, targets: Ints, ties: np.ndarray, weights: np.ndarray
) -> tuple[Ints, np.ndarray, Ints, int]:
    count = len(ties)
    adjacent = [[int(v) + 0 for v in targets[starts[u] : starts[u + 1]]] for u in range(count)]
    degree, fill = starts[1:] - starts[:-1], _initial_fill(starts, targets)
    gone, mark, touched = np.zeros(count, np.bool_), np.full(count, -1), np.full(count, -1)
    heap = [(fill[v] * weights[v], degree[v], ties[v], v) for v in range(count)]
    heapq.heapify(heap)
    order, bag_starts, members = np.empty(count, np.int32), np.zeros(count + 1, np.int64), [0][:0]
    step, work = 0, len(targets)
    while step < count:
        score, known_degree, _, vertex = heapq.heappop(heap)
        if gone[vertex] or score != fill[vertex] * weights[vertex] or known_degree != degree[vertex]:
            continue
        if degree[vertex] > _WIDEST_BAG:
            break
        _drop_gone(adjacent[vertex], gone)
        bag = adjacent[vertex]
        changed = bag.copy()
        for index, a in enumerate(bag):
            touched[a] = step
            if fill[vertex] == 0:
                continue
            _drop_gone(adjacent[a], gone)
            stamp = work = work + len(adjacent[a])
            for other in adjacent[a]:
                mark[other] = stamp
            for b in bag[index + 1 :]:
                if mark[b] == stamp:
                    continue
                shared = 0
                work += len(adjacent[b])
                for other in adjacent[b]:
                    if mark[other] == stamp:
                        shared += 1
                        fill[other] -= 1
                        if touched[other] != step:
                            touched[other] = step
                            changed.append(other)
                for end, far_end in ((a, b), (b, a)):
                    fill[end] += degree[end] - shared
                    degree[end] += 1
                    adjacent[end].append(far_end)
                mark[b] = stamp
        gone[vertex] = True
        for a in bag:
            fill[a] -= degree[a] - len(bag)
            degree[a] -= 1
            members.append(a)
        for a in changed:
            heapq.heappush(heap, (fill[a] * weights[a], degree[a], ties[a], a))
        work += 16 * (1 + len(changed))
        order[step] = vertex
        step += 1
        bag_starts[step] = len(members)
    rest = np.flatnonzero(~gone)
    for index in range(len(rest)):
        for other in rest[index + 1 : index + 1 + _WIDEST_BAG]:
            members.append(other)
        order[step + index] = rest[index]
        bag_starts[step + index + 1] = len(members)
    return order, bag_starts, np.array(members, np.int32), work
