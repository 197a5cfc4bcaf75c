"""The graphs that paths run on, and the hierarchies that classes form."""

from collections.abc import Hashable, Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from semc import limits
from semc.errors import InputError
from semc.logic.formula import Graph
from semc.logic.terms import small_integer

Class = TypeVar("Class", bound=Hashable)
_LONGEST_CYCLE_SHOWN = 20


def grid(rows: int, columns: int) -> Graph:
    """Nodes are numbered row by row. Horizontal edges come row by row, then vertical ones by column."""
    rows, columns = small_integer(rows), small_integer(columns)
    if min(rows, columns) < 1:
        raise InputError(f"a grid needs at least one row and column, and this is {rows} by {columns}")
    limits.VARIABLES.check(2 * rows * columns - rows - columns)
    across = [(r * columns + c, r * columns + c + 1) for r in range(rows) for c in range(columns - 1)]
    down = [(r * columns + c, (r + 1) * columns + c) for c in range(columns) for r in range(rows - 1)]
    return Graph(rows * columns, (*across, *down))


def add_edge(edges: dict[frozenset[int], tuple[int, int]], pair: Sequence[int]) -> None:
    if not hasattr(pair, "__len__") or len(pair) != 2:
        raise InputError("an edge is a pair of node numbers, such as [0, 1]")
    u, v = map(small_integer, pair)
    if min(u, v) < 0 or u == v:
        raise InputError(f"edge [{u}, {v}] must join two different nodes, numbered from 0")
    if frozenset((u, v)) in edges:
        raise InputError(f"edge [{u}, {v}] is listed twice; edges have no direction")
    limits.VARIABLES.check(max(u, v))
    edges[frozenset((u, v))] = u, v


def graph_of(pairs: Iterable[Sequence[int]]) -> Graph:
    """The graph with these edges, on the nodes from 0 to the highest that they mention."""
    edges: dict[frozenset[int], tuple[int, int]] = {}
    for pair in pairs:
        add_edge(edges, pair)
    if not edges:
        raise InputError("a graph needs at least one edge")
    return Graph(1 + max(map(max, edges)), tuple(edges.values()))


def find_cycle(edges: Iterable[tuple[Class, Class]]) -> list[Class]:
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
