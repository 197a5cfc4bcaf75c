"""The graph functions of the constraint language, for Python and YAML alike.

A graph is a `grid`, a list of node pairs, or a NetworkX graph. Formulas for its edges and nodes come in the
order in which it lists them.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

from semc.errors import InputError
from semc.logic.arguments import Formulas
from semc.logic.formula import FALSE, TRUE, And, Formula, Graph, as_written, negation
from semc.logic.graph_arguments import GraphArguments, is_networkx_graph, pairs_in, stated_direction
from semc.logic.graph_rules import (
    Connected,
    DirectedPath,
    GraphRule,
    NodePath,
    Region,
    SimplePath,
    SpanningTree,
)
from semc.logic.graphs import as_switch, graph_of
from semc.logic.linear import bounded
from semc.logic.topology import edges_at, narrow_order, neighbours_of
from semc.logic.written import Keyword, written_call

AnyGraph = Graph | Iterable[Any]


def graph(
    edges: Iterable[Sequence[int]],
    *,
    nodes: int | None = None,
    directed: bool | None = None,
    parallel: bool = False,
) -> Graph:
    """A graph from pairs of node numbers, where there is more to say than the pairs.

    `nodes` counts the nodes, if the last have no edge. With `directed`, a rule that needs the other kind of
    graph refuses this one. With `parallel`, several edges may join the same nodes.
    """
    if isinstance(edges, Graph) or is_networkx_graph(edges):
        raise InputError("graph takes pairs of nodes, and this is a graph already")
    if directed is not None:
        directed = as_switch(directed, "directed")
    directed = stated_direction(edges, None) if directed is None else directed
    return graph_of(pairs_in(edges, "graph"), directed, nodes, as_switch(parallel, "parallel"))


def path(graph: AnyGraph, edges: Formulas, ends: Formulas) -> Formula:
    """Exactly two of `ends` hold, and the true `edges` form one simple path between those nodes.

    `ends` has a formula or a constant for each node, or is the pair of nodes to join:
    `path(grid(4, 4), edge, [0, 15])`.
    """
    given, ends = GraphArguments("path", graph), _kept(ends)
    chosen = given.for_edges(edges, ": node_path takes one for each node")
    pair = given.pair_in(ends)
    marked = given.marking(pair) if pair else given.for_nodes(ends, "its ends")
    return _over_edges(SimplePath, given.graph, chosen, marked)


def directed_path(graph: AnyGraph, edges: Formulas, ends: Any, target: Any = None) -> Formula:
    """The true `edges` form one simple path that follows their directions, from a source to another node.

    `ends` is `[source, target]`, which may also come as two arguments. Each is a node, or has a formula
    for each node, of which exactly one holds: `directed_path([(0, 1), (1, 2)], edge, [0, 2])`.
    """
    given, edges, ends = GraphArguments("directed_path", graph, directed=True), _kept(edges), _kept(ends)
    chosen = given.for_edges(edges)
    if target is not None:
        ends = [ends, target]
    is_ordered = isinstance(ends, Iterable) and not isinstance(ends, Mapping | Set)
    both = [_kept(end) for end in ends] if is_ordered else []
    if len(both) != 2 or any(isinstance(end, Formula) for end in both):
        raise InputError(
            "directed_path must know which end is which: give [source, target], where each is a node or "
            "has a formula for each node"
        )
    given.pair_in(both)  # refuses the same node twice
    sources, targets = (
        given.marking([end]) if given.is_node(end) else given.for_cells(end, what)
        for end, what in zip(both, ("its source", "its target"), strict=True)
    )
    rule = _over_edges(DirectedPath, given.graph, chosen, sources + targets)
    return _written(rule, "directed_path", given, edges, both)


def node_path(graph: AnyGraph, nodes: Formulas, ends: Formulas) -> Formula:
    """The true `nodes`, with all the edges between them, form one simple path between the two `ends`.

    So the path never runs beside itself, and its nodes determine it. `ends` is as for `path`:
    `node_path(grid(4, 4, diagonals=True), array("cell", 4, 4), [0, 15])`.
    """
    given, nodes, ends = GraphArguments("node_path", graph), _kept(nodes), _kept(ends)
    chosen = given.for_cells(nodes, "them")
    pair = given.pair_in(ends)
    marked = given.marking(pair) if pair else given.for_cells(ends, "its ends")
    return _written(NodePath(chosen + marked, _adjacency(given.graph)), "node_path", given, nodes, ends)


def matching(graph: AnyGraph, edges: Formulas, *, perfect: bool = False) -> Formula:
    """No two true `edges` share a node. In a `perfect` matching, every node has one."""
    given, edges, perfect = GraphArguments("matching", graph), _kept(edges), as_switch(perfect, "perfect")
    proper, chosen, loops = _without_loops(given.graph, given.for_edges(edges))
    meeting = edges_at(proper)
    degrees = [
        bounded([chosen[edge] for edge in meeting[node]], [1] * len(meeting[node]), int(perfect), 1)
        for node in narrow_order(neighbours_of(proper))
    ]
    rule = And([*degrees, *map(negation, loops)])
    options = [Keyword("perfect", TRUE)] if perfect else []
    return _written(rule, "matching", given, edges, *options)


def spanning_tree(graph: AnyGraph, edges: Formulas) -> Formula:
    """The true `edges` join all the nodes, and form no cycle."""
    given, edges = GraphArguments("spanning_tree", graph), _kept(edges)
    rule = _over_edges(SpanningTree, given.graph, given.for_edges(edges), [])
    return _written(rule, "spanning_tree", given, edges)


def connected(
    graph: AnyGraph, edges: Formulas | None = None, *, terminals: Any = None, nodes: Formulas | None = None
) -> Formula:
    """The true `edges` join all the nodes; or the true `nodes` form one region, or there are none.

    With `terminals`, the edges need join only those: a list of nodes, or a formula for each node.
    """
    given = GraphArguments("connected", graph)
    edges, terminals, nodes = map(_kept, (edges, terminals, nodes))
    if (edges is None) == (nodes is None) or (nodes is not None and terminals is not None):
        raise InputError("connected takes either edges, with or without terminals=, or else nodes=")
    if nodes is not None:
        region = Region(given.for_cells(nodes, "them"), _adjacency(given.graph))
        return _written(region, "connected", given, Keyword("nodes", nodes))
    chosen = given.for_edges(edges, ": for a region of nodes, write connected(graph, nodes=...)")
    if terminals is None:
        marked = [TRUE] * given.graph.nodes
    elif given.is_node_list(terminals):
        marked = given.marking(terminals)
    else:
        marked = given.for_cells(terminals, "its terminals")
    rule = _over_edges(Connected, given.graph, chosen, marked)
    options = [] if terminals is None else [Keyword("terminals", terminals)]
    return _written(rule, "connected", given, edges, *options)


def _kept(items: Any) -> Any:
    """A generator as a list, so that it can be read twice."""
    return list(items) if isinstance(items, Iterator) else items


def _without_loops(graph: Graph, edges: Sequence[Formula]) -> tuple[Graph, list[Formula], list[Formula]]:
    """The graph of the edges between two nodes, their formulas, and those of the loops."""
    is_proper = [u != v for u, v in graph.edges]
    pairs = tuple(pair for pair, keeps in zip(graph.edges, is_proper, strict=True) if keeps)
    proper = [edge for edge, keeps in zip(edges, is_proper, strict=True) if keeps]
    loops = [edge for edge, keeps in zip(edges, is_proper, strict=True) if not keeps]
    return Graph(graph.nodes, pairs, graph.directed), proper, loops


def _over_edges(kind: type[GraphRule], graph: Graph, edges: list[Formula], others: list[Formula]) -> Formula:
    graph, edges, loops = _without_loops(graph, edges)
    rule = kind(edges + others, graph) if edges or others else TRUE if graph.nodes == 1 else FALSE
    # A loop that may be true is still mentioned, so that it gets its column.
    on_loops = [negation(loop) if kind.is_acyclic else loop | TRUE for loop in loops]
    return And([rule, *on_loops]) if loops else rule


def _adjacency(graph: Graph) -> Graph:
    """Without loops and repeated edges, which do not change whose neighbour a node is."""
    pairs = dict.fromkeys((min(u, v), max(u, v)) for u, v in graph.edges if u != v)
    return Graph(graph.nodes, tuple(pairs))


def _written(rule: Formula, function: str, given: GraphArguments, *arguments: Any) -> Formula:
    return as_written(rule, written_call(function, given.graph, *arguments))
