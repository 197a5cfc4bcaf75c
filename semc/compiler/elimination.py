"""Tree decompositions by min-fill elimination."""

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


class _Graph(NamedTuple):
    """What is left of one, with a row for each vertex."""

    n: np.ndarray  # the counters named below
    vertices: np.ndarray  # the fields named below
    pool: Ints  # the lists of neighbours, which may still hold vertices that are gone
    heap: Ints  # the vertices that are left, by `_is_before`
    changed: Ints


_USED, _LEFT, _WORK = range(3)  # of the pool; the vertices in the heap; and the steps so far
# A vertex's list has a _START, _LENGTH and _ROOM in the pool. _FILL counts its unjoined pairs of neighbours.
# _MARK is the stamp of the last list that held it, and _TOUCHED the last step that changed it.
_START, _LENGTH, _ROOM, _DEGREE, _FILL, _WEIGHT, _TIE, _SCORE, _PLACE, _MARK, _TOUCHED, _FIELDS = range(12)
_GONE = -1  # as a place in the heap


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
    degrees, count = np.diff(graph.starts), graph.vertices
    room = 8 * (len(graph.targets) + count) + _WIDEST_BAG
    while True:  # with room and work in proportion, so that a dense graph does not stay interpreted
        vertices = np.full((count, _FIELDS), -1, np.int64)
        vertices[:, _START], vertices[:, _WEIGHT], vertices[:, _TIE] = graph.starts[:-1], weights, ties
        vertices[:, _LENGTH] = vertices[:, _ROOM] = vertices[:, _DEGREE] = degrees
        pool, members = np.empty(room, np.int32), np.empty(room, np.int32)
        heap, changed, order = np.empty((3, count), np.int32)
        pool[: len(graph.targets)] = graph.targets
        left = _Graph(np.zeros(3, np.int64), vertices, pool, heap, changed)
        left.n[_USED] = left.n[_WORK] = len(graph.targets)
        bags = Adjacency(np.zeros(count + 1, np.int64), members)
        if _min_fill(2 * room)(left, order, bags, 2**62 if _min_fill.is_compiled else 4 * room):
            return Elimination(order, Adjacency(bags.starts, members[: bags.starts[-1]]), int(left.n[_WORK]))
        room *= 8


@Loop
def _min_fill(g: _Graph, order: Ints, bags: Adjacency, most_work: int) -> bool:
    """Whether it finished within the work, and the room in its arrays."""
    v, members = g.vertices, 0
    _count_fill(g)
    for vertex in range(len(v)):
        g.n[_LEFT] += 1
        _settle(g, vertex, vertex)
    for step in range(len(v)):
        vertex = g.heap[0]
        if v[vertex, _DEGREE] > _WIDEST_BAG:
            return _one_bag(g, order, bags, step)
        if g.n[_WORK] > most_work or members + _WIDEST_BAG > len(bags.targets):
            return False
        g.n[_LEFT] -= 1
        _settle(g, g.heap[g.n[_LEFT]], 0)
        _drop_gone(g, vertex)
        changed = _join_neighbours(g, vertex, step)
        if changed < 0:
            return False
        v[vertex, _PLACE] = _GONE
        for at in range(v[vertex, _LENGTH]):
            bags.targets[members + at] = other = g.changed[at]
            v[other, _FILL] -= v[other, _DEGREE] - v[vertex, _LENGTH]
            v[other, _DEGREE] -= 1
        for at in range(changed):
            if g.changed[at] != vertex:
                _settle(g, g.changed[at], v[g.changed[at], _PLACE])
        g.n[_WORK] += 16 * (1 + changed)
        members += v[vertex, _LENGTH]
        order[step], bags.starts[step + 1] = vertex, members
    return True


@helper
def _count_fill(g: _Graph) -> None:
    """For each vertex, how many pairs of its neighbours are not joined."""
    v, pool = g.vertices, g.pool
    for vertex in range(len(v)):
        v[vertex, _FILL] = v[vertex, _DEGREE] * (v[vertex, _DEGREE] - 1)
    for vertex in range(len(v)):
        first, degree = v[vertex, _START], v[vertex, _DEGREE]
        for at in range(first, first + degree):
            v[pool[at], _MARK] = -2 - vertex
        for at in range(first, first + degree):
            other = pool[at]
            if v[other, _DEGREE] < degree or (v[other, _DEGREE] == degree and other < vertex):
                for third in range(v[other, _START], v[other, _START] + v[other, _DEGREE]):
                    if v[pool[third], _MARK] == -2 - vertex:
                        v[vertex, _FILL] -= 1
                        v[other, _FILL] -= 1
    for vertex in range(len(v)):
        v[vertex, _FILL] >>= 1


@helper
def _join_neighbours(g: _Graph, vertex: int, step: int) -> int:
    """Returns how many vertices it changed, with the neighbours first; or -1 if the pool is full."""
    v, pool, changed = g.vertices, g.pool, g.vertices[vertex, _LENGTH]
    for at in range(changed):
        g.changed[at] = pool[v[vertex, _START] + at]
        v[g.changed[at], _TOUCHED] = step
    for first in range(v[vertex, _LENGTH]):
        if v[vertex, _FILL] == 0:
            break
        a = g.changed[first]
        _drop_gone(g, a)
        stamp = g.n[_WORK] = g.n[_WORK] + v[a, _LENGTH]
        for at in range(v[a, _START], v[a, _START] + v[a, _LENGTH]):
            v[pool[at], _MARK] = stamp
        for second in range(first + 1, v[vertex, _LENGTH]):
            b, shared = g.changed[second], 0
            if v[b, _MARK] == stamp:
                continue
            g.n[_WORK] += v[b, _LENGTH]
            for at in range(v[b, _START], v[b, _START] + v[b, _LENGTH]):
                other = pool[at]
                if v[other, _MARK] == stamp:
                    shared += 1
                    v[other, _FILL] -= 1
                    if v[other, _TOUCHED] != step:
                        v[other, _TOUCHED], g.changed[changed] = step, other
                        changed += 1
            if not (_add_neighbour(g, a, b, shared) and _add_neighbour(g, b, a, shared)):
                return -1
            v[b, _MARK] = stamp
    return changed


@helper
def _add_neighbour(g: _Graph, vertex: int, other: int, shared: int) -> bool:
    """A list that is full moves to the end of the pool, if that has room."""
    v, start, length = g.vertices, g.vertices[vertex, _START], g.vertices[vertex, _LENGTH]
    if length == v[vertex, _ROOM]:
        v[vertex, _START], v[vertex, _ROOM] = g.n[_USED], 2 * length
        g.n[_USED] += 2 * length
        if g.n[_USED] > len(g.pool):
            return False
        for at in range(length):
            g.pool[v[vertex, _START] + at] = g.pool[start + at]
    g.pool[v[vertex, _START] + length] = other
    v[vertex, _FILL] += v[vertex, _DEGREE] - shared
    v[vertex, _DEGREE] += 1
    v[vertex, _LENGTH] += 1
    return True


@helper
def _drop_gone(g: _Graph, vertex: int) -> None:
    v, kept = g.vertices, g.vertices[vertex, _START]
    for at in range(kept, kept + v[vertex, _LENGTH]):
        if v[g.pool[at], _PLACE] != _GONE:
            g.pool[kept] = g.pool[at]
            kept += 1
    v[vertex, _LENGTH] = kept - v[vertex, _START]


@helper
def _settle(g: _Graph, vertex: int, place: int) -> None:
    """Give a vertex its new score, and move it from this place in the heap to the right one."""
    v, heap = g.vertices, g.heap
    if place == g.n[_LEFT]:
        return
    fill = min(v[vertex, _FILL] * v[vertex, _WEIGHT], 2**40)
    v[vertex, _SCORE] = fill << 20 | min(v[vertex, _DEGREE], 2**20 - 1)
    while True:
        target, child = place, 2 * place + 1
        if child + 1 < g.n[_LEFT] and _is_before(v, heap[child + 1], heap[child]):
            child += 1
        if place and _is_before(v, vertex, heap[(place - 1) >> 1]):
            target = (place - 1) >> 1
        elif child < g.n[_LEFT] and _is_before(v, heap[child], vertex):
            target = child
        else:
            break
        heap[place], v[heap[target], _PLACE], place = heap[target], place, target
    heap[place], v[vertex, _PLACE] = vertex, place


@helper
def _is_before(v: np.ndarray, a: int, b: int) -> bool:
    return v[a, _SCORE] < v[b, _SCORE] or (v[a, _SCORE] == v[b, _SCORE] and v[a, _TIE] < v[b, _TIE])


@helper
def _one_bag(g: _Graph, order: Ints, bags: Adjacency, first_step: int) -> bool:
    """Take the vertices that are left in turn, each with the next ones as its bag."""
    step, members = first_step, bags.starts[first_step]
    for vertex in range(len(order)):
        if g.vertices[vertex, _PLACE] != _GONE:
            order[step] = vertex
            step += 1
    for step in range(first_step, len(order)):
        if members + _WIDEST_BAG > len(bags.targets):
            return False
        for later in range(step + 1, min(len(order), step + 1 + _WIDEST_BAG)):
            bags.targets[members] = order[later]
            members += 1
        bags.starts[step + 1] = members
    return True
