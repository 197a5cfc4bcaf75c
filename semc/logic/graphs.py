"""The graphs that rules are about, and the hierarchies that classes form."""

from collections.abc import Hashable, Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np

from semc import limits
from semc.errors import InputError
from semc.logic.formula import FALSE, TRUE, Formula, Graph
from semc.logic.terms import kind_of, small_integer
from semc.logic.written import Keyword, Part, Written, written_call

_LONGEST_CYCLE_SHOWN = 20


def grid(rows: int, columns: int, *, diagonals: bool = False, directed: bool = False) -> Graph:
    """Nodes are numbered row by row. Horizontal edges come row by row, then vertical ones by column.

    With `diagonals`, those that run down to the right follow row by row, then those down to the left.
    A `directed` grid has all those edges, from the lower node to the higher, and then each in reverse.
    """
    rows, columns = small_integer(rows), small_integer(columns)
    diagonals, directed = as_switch(diagonals, "diagonals"), as_switch(directed, "directed")
    if min(rows, columns) < 1:
        raise InputError(f"a grid needs at least one row and column, and this is {rows} by {columns}")
    straight, squares = 2 * rows * columns - rows - columns, (rows - 1) * (columns - 1)
    limits.VARIABLES.check((straight + 2 * squares * diagonals) * (1 + directed))
    edges = [(r * columns + c, r * columns + c + 1) for r in range(rows) for c in range(columns - 1)]
    edges += [(r * columns + c, (r + 1) * columns + c) for c in range(columns) for r in range(rows - 1)]
    if diagonals:
        corners = [r * columns + c for r in range(rows - 1) for c in range(columns - 1)]
        edges += [(corner, corner + columns + 1) for corner in corners]
        edges += [(corner + 1, corner + columns) for corner in corners]
    if directed:
        edges += [(v, u) for u, v in edges]
    return Graph(rows * columns, tuple(edges), directed, (rows, columns))


def as_switch(value: object, name: str) -> bool:
    """An option that is on or off. In a constraint file, `true` and `false` are formulas."""
    if not isinstance(value, bool | np.bool_) and value is not TRUE and value is not FALSE:
        raise InputError(f"{name} is true or false, and this is {kind_of(value)}")
    return value is TRUE if isinstance(value, Formula) else bool(value)


class EdgeList:
    """Pairs of node numbers, checked as they come."""

    def __init__(self, directed: bool | None, parallel: bool = False) -> None:
        self._directed, self._parallel = directed, parallel
        self._edges: list[tuple[int, int]] = []
        self._seen: set[tuple[int, int]] = set()

    def add(self, pair: Sequence[int]) -> None:
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError("an edge is a pair of node numbers, such as [0, 1]")
        u, v = map(small_integer, pair)
        if min(u, v) < 0 or u == v:
            raise InputError(f"edge [{u}, {v}] must join two different nodes, numbered from 0")
        if (u, v) in self._seen:
            raise InputError(f"edge [{u}, {v}] is listed twice; a graph that means it says parallel=true")
        if (v, u) in self._seen and self._directed is False:
            raise InputError(
                f"edge [{u}, {v}] is listed twice; only for directed_path do edges have a direction"
            )
        limits.VARIABLES.check(max(u, v))
        self._edges.append((u, v))
        if not self._parallel:
            self._seen.add((u, v))

    def graph(self, nodes: int | None = None) -> Graph:
        """By default, on the nodes from 0 to the highest that an edge mentions."""
        if nodes is None and not self._edges:
            raise InputError("a graph needs at least one edge")
        mentioned = 1 + max(map(max, self._edges), default=0)
        nodes = mentioned if nodes is None else small_integer(nodes)
        if nodes < mentioned:
            raise InputError(f"this graph needs at least {mentioned} nodes, numbered from 0, and not {nodes}")
        limits.VARIABLES.check(nodes - 1)
        return Graph(nodes, tuple(self._edges), self._directed, parallel=self._parallel)


def graph_of(
    pairs: Iterable[Sequence[int]], directed: bool | None, nodes: int | None = None, parallel: bool = False
) -> Graph:
    edges = EdgeList(directed, parallel)
    for pair in pairs:
        edges.add(pair)
    return edges.graph(nodes)


def graph_text(graph: Graph) -> Written:
    """As a rule with the graph's direction would read it."""
    if graph.shape:
        rows, columns = graph.shape
        has_diagonals = len(graph.edges) > (2 * rows * columns - rows - columns) * (
            2 if graph.directed else 1
        )
        switches = {"diagonals": has_diagonals, "directed": graph.directed}
        return written_call(
            "grid", rows, columns, *(Keyword(name, TRUE) for name in switches if switches[name])
        )
    options = []
    if not graph.edges or graph.nodes != 1 + max(map(max, graph.edges)):
        options.append(Keyword("nodes", graph.nodes))
    if len(set(graph.edges if graph.directed else map(frozenset, graph.edges))) < len(graph.edges):
        options.append(Keyword("parallel", TRUE))
    if not options:
        return Written([Part(graph.edges)])
    return written_call(
        "graph", graph.edges, *options, Keyword("directed", TRUE if graph.directed else FALSE)
    )


def find_cycle[Class: Hashable](edges: Iterable[tuple[Class, Class]]) -> list[Class]:
    """Classes that lead from child to parent and back to the first, or nothing."""
    sorter: TopologicalSorter[Class] = TopologicalSorter()
    for child, parent in edges:
        sorter.add(parent, child)
    try:
        sorter.prepare()
    except CycleError as error:
        return error.args[1]
    return []


def cycle_cause(cycle: list[str]) -> str:
    if len(cycle) > _LONGEST_CYCLE_SHOWN:
        cycle = [*cycle[: _LONGEST_CYCLE_SHOWN - 2], "...", cycle[-1]]
    return f"the hierarchy has a cycle: {' -> '.join(cycle)}"
