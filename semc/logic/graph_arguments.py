"""Reading what the graph rules are given: a graph in any form, and formulas for its edges and nodes."""

import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from semc.errors import InputError
from semc.logic.arguments import as_formula, flatten, formulas_in
from semc.logic.declarations import Array
from semc.logic.formula import FALSE, TRUE, Formula, Graph
from semc.logic.graphs import graph_of
from semc.logic.terms import Term, kind_of


def is_networkx_graph(given: Any) -> bool:
    networkx = sys.modules.get("networkx")  # unless it is imported, nobody has made one
    return networkx is not None and isinstance(given, networkx.Graph)


def stated_direction(pairs: Any, otherwise: bool | None) -> bool | None:
    """Whether the pairs are directed. A NetworkX graph's `edges` know."""
    views = sys.modules.get("networkx.classes.reportviews")
    if views is None or not isinstance(pairs, views.OutEdgeView | views.OutEdgeDataView):
        return otherwise
    undirected = views.EdgeView | views.EdgeDataView | views.MultiEdgeView | views.MultiEdgeDataView
    return not isinstance(pairs, undirected)


def pairs_in(given: Any, function: str) -> Iterable[Sequence[int]]:
    if not isinstance(given, Iterable) or isinstance(given, Array | str | dict):
        raise InputError(f"{function} needs a graph first, and this is {kind_of(given)}")
    return given


class GraphArguments:
    """`graph` has the direction that the rule needs. Unlike a rule's own, it may have loops."""

    def __init__(self, rule: str, given: Any, directed: bool = False) -> None:
        self._rule = rule
        self._numbers: dict[Hashable, int] | None = None  # of a NetworkX graph's nodes, if they have names
        if is_networkx_graph(given):
            graph = self._from_networkx(given)
        elif not isinstance(given, Graph):
            graph = graph_of(pairs_in(given, rule), stated_direction(given, otherwise=directed))
        elif given.directed is None:
            graph = graph_of(given.edges, directed, given.nodes, given.parallel)
        else:
            graph = given
        if graph.directed and not directed:
            other = "use directed_path, or " if rule.endswith("path") else ""
            raise InputError(
                f"{rule} needs an undirected graph, and this one is directed: {other}give one with no "
                "directions, such as NetworkX's to_undirected()"
            )
        if directed and not graph.directed:
            raise InputError(
                f"{rule} needs a directed graph, and this one is undirected: use path, or give one with an "
                "edge each way, such as grid(4, 4, directed=true) or NetworkX's to_directed()"
            )
        self.graph = graph

    def _from_networkx(self, given: Any) -> Graph:
        nodes = list(given)
        if not nodes:
            raise InputError("a graph needs at least one node")
        if set(nodes) != set(range(len(nodes))):
            self._numbers = {node: number for number, node in enumerate(nodes)}
        number = self._numbers or {node: int(node) for node in nodes}
        return Graph(len(nodes), tuple((number[u], number[v]) for u, v in given.edges()), given.is_directed())

    def for_edges(self, edges: Any, advice: str = "") -> list[Formula]:
        """`advice` is for one who gave a formula for each node."""
        if isinstance(edges, Mapping):
            raise InputError(f"{self._rule} takes the edges' formulas as a list, in the order of the edges")
        found = formulas_in(edges)
        if len(found) != len(self.graph.edges):
            cause = f"the graph has {len(self.graph.edges)} edges, but {self._rule} got {len(found)}"
            raise InputError(f"{cause} variables for them{advice * (len(found) == self.graph.nodes)}")
        return found

    def for_nodes(self, given: Any, what: str) -> list[Formula]:
        """From a formula or a constant for each node: in their order, or in a mapping by node."""
        if isinstance(given, Mapping):
            by_number = {self._number(node): formula for node, formula in given.items()}
            given = [by_number[number] for number in sorted(by_number)]
        found = flatten(given)
        if len(found) != self.graph.nodes:
            cause = f"the graph has {self.graph.nodes} nodes, but {self._rule} got {len(found)} variables"
            raise InputError(f"{cause} for {what}")
        return [_flag(item) for item in found]

    def for_cells(self, given: Any, what: str) -> list[Formula]:
        """Likewise, but an array with rows and columns must have those of the grid."""
        shape = getattr(given, "shape", ())
        if self.graph.shape and len(shape) > 1 and tuple(shape) != self.graph.shape:
            cause = f"the grid has shape {list(self.graph.shape)}, but {self._rule} got an array of shape"
            raise InputError(f"{cause} {list(shape)} for {what}")
        return self.for_nodes(given, what)

    def is_node(self, item: Any) -> bool:
        """Whether it names a node or tries to, and so is no formula or constant, nor a list of those."""
        if isinstance(item, Term | Array | bool | np.bool_):
            return False
        if self._numbers is None:
            return isinstance(item, Integral | str) or (self.graph.nodes > 4 and self._is_cell(item))
        if isinstance(item, tuple):
            return all(map(self.is_node, item))
        return isinstance(item, str | frozenset) or not isinstance(item, Iterable)

    def _is_cell(self, item: Any) -> bool:
        """A row and a column. On four nodes, two of them could as well be a constant for each node."""
        if not self.graph.shape or not _is_pair(item):
            return False
        return all(isinstance(part, Integral) and not isinstance(part, bool) for part in item)

    def is_node_list(self, items: Any) -> bool:
        is_list = isinstance(items, Iterable) and not isinstance(items, Mapping)
        return is_list and all(map(self.is_node, items))

    def pair_in(self, ends: Any) -> Sequence[Any] | None:
        """The two nodes that `ends` names, if it does."""
        if isinstance(ends, Mapping):
            return None
        for items in (ends, flatten(ends)):
            if _is_pair(items) and all(map(self.is_node, items)):
                if self._number(items[0]) == self._number(items[1]):
                    raise InputError(f"a path's ends are two different nodes, not {list(items)}")
                return items
        # To `path`, two pairs on four nodes are a constant for each node.
        if self._rule != "path" and _is_pair(ends) and all(map(self._is_cell, ends)):
            raise InputError("on so small a grid, give the ends as node numbers, or as true and false")
        return None

    def marking(self, nodes: Iterable[Any]) -> list[Formula]:
        """For each node, whether it is one of these."""
        numbers = set(map(self._number, nodes))
        return [TRUE if number in numbers else FALSE for number in range(self.graph.nodes)]

    def _number(self, node: Any) -> int:
        if self._numbers is not None:
            if node not in self._numbers:
                raise InputError(f"the graph has no node {node!r}")
            return self._numbers[node]
        if self.graph.shape and self._is_cell(node):
            (row, column), (rows, columns) = node, self.graph.shape
            if not (0 <= row < rows and 0 <= column < columns):
                raise InputError(f"a grid of shape [{rows}, {columns}] has no node [{row}, {column}]")
            return int(row * columns + column)
        if not isinstance(node, Integral) or not 0 <= int(node) < self.graph.nodes:
            raise InputError(f"the graph's nodes are from 0 to {self.graph.nodes - 1}, not {kind_of(node)}")
        return int(node)


def _is_pair(items: Any) -> bool:
    return isinstance(items, list | tuple) and len(items) == 2


def _flag(item: Any) -> Formula:
    if isinstance(item, Integral | np.bool_) and item in (0, 1):
        return TRUE if item else FALSE
    return as_formula(item)
