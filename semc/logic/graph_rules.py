"""Rules about graphs, kept whole so that they compile from their structure.

Each means some small conditions, and that certain nodes are joined. Whatever judges a rule without
compiling it reads that `meaning`, so the compiler's machines are checked against what they do not share.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import ClassVar, NamedTuple

from semc.logic.folded import all_of, any_of, count_of, only_if
from semc.logic.formula import FALSE, TRUE, Formula, Graph, negation
from semc.logic.topology import (
    distances_from,
    edges_at,
    narrow_order,
    neighbours_of,
    positions_in,
    short_cycles,
)

Local = tuple[Sequence[int], Formula]  # a formula, after the nodes that it is about


class Meaning(NamedTuple):
    """All the conditions hold, and the true links, taken either way, join all the true members."""

    conditions: list[Formula]
    links: Sequence[Formula]  # one for each edge
    members: Sequence[Formula]  # one for each node


class GraphRule(Formula):
    """Its arguments are one for each edge, if it `has_edges`, then `node_blocks` times one for each node."""

    __slots__ = __match_args__ = ("graph",)
    operator: ClassVar[str]  # in artifacts
    has_edges: ClassVar[bool] = True
    node_blocks: ClassVar[int] = 1
    is_directed: ClassVar[bool] = False
    is_acyclic: ClassVar[bool] = True

    def __init__(self, args: Iterable[Formula], graph: Graph) -> None:
        self.args, self.graph = tuple(args), graph

    @property
    def touched(self) -> list[tuple[int, ...]]:
        """For each argument, the nodes that it is about."""
        nodes = [(node,) for node in range(self.graph.nodes)]
        return [*(self.graph.edges if self.has_edges else ()), *nodes * self.node_blocks]

    @property
    def blocks(self) -> list[tuple[Formula, ...]]:
        """The arguments: any of the edges, and then each block of the nodes."""
        first, nodes = len(self.graph.edges) * self.has_edges, self.graph.nodes
        starts = [first + block * nodes for block in range(self.node_blocks)]
        return [self.args[:first]] * self.has_edges + [self.args[start : start + nodes] for start in starts]

    def meaning(self) -> Meaning:
        conditions = [*(formula for _, formula in self._degrees()), *self._totals()]
        return Meaning([each for each in conditions if each is not TRUE], self._links(), self._members())

    def implied(self) -> list[Formula]:
        """Ordinary formulas that hold wherever the rule does, which is all that they promise.

        First come those about a few nodes, with neighbours together. Cuts and totals follow.
        """
        position = positions_in(narrow_order(neighbours_of(self.graph)))
        local = [*self._degrees(), *self._no_islands(), *self.no_short_cycles()]
        local.sort(key=lambda each: min(position[node] for node in each[0]))
        formulas = [*(formula for _, formula in local), *self._cuts(), *self._totals()]
        return [formula for formula in formulas if formula is not TRUE]

    def _degrees(self) -> Iterable[Local]:
        return ()

    def _totals(self) -> Iterable[Formula]:
        return ()

    def _links(self) -> Sequence[Formula]:
        if self.has_edges:
            return self.blocks[0]
        return [all_of([self.args[u], self.args[v]]) for u, v in self.graph.edges]

    def _members(self) -> Sequence[Formula]:
        """Unless the rule says otherwise, the nodes that any true argument is about."""
        return [any_of(args) for args in self._args_at_nodes()]

    def _args_at_nodes(self) -> list[list[Formula]]:
        meeting: list[list[Formula]] = [[] for _ in range(self.graph.nodes)]
        for arg, nodes in zip(self.args, self.touched, strict=True):
            for node in nodes:
                meeting[node].append(arg)
        return meeting

    def _anchors(self) -> list[int]:
        """The nodes that are members whatever the variables are."""
        return [node for node, member in enumerate(self._members()) if member is TRUE]

    def _no_islands(self) -> Iterator[Local]:
        """A member has a way out, if there is another member to reach."""
        if any(self._degrees()):
            return  # they say more
        members, anchors, neighbours = self._members(), self._anchors()[:2], neighbours_of(self.graph)
        for node, edges in enumerate(edges_at(self.graph)):
            if self.has_edges:
                ways_out, others = [self.args[edge] for edge in edges], set(neighbours[node])
            else:
                ways_out = [members[near] for near in neighbours[node]]
                others = {far for near in neighbours[node] for far in neighbours[near]} - {*neighbours[node]}
            has_company = any_of(members[other] for other in sorted({*others, *anchors} - {node}))
            yield (node,), only_if(all_of([members[node], has_company]), any_of(ways_out))

    def no_short_cycles(self) -> Iterator[Local]:
        """Fewer than k edges among k nodes are true; or fewer than k nodes of a cycle of k."""
        if not self.is_acyclic:
            return
        cycles = short_cycles(neighbours_of(self.graph))
        if not self.has_edges:
            for cycle in cycles:
                yield cycle, count_of([self.args[node] for node in cycle], None, len(cycle) - 1)
            return
        between: dict[tuple[int, ...], list[Formula]] = defaultdict(list)
        for edge, arg in zip(self.graph.edges, self.args, strict=False):
            between[tuple(sorted(edge))].append(arg)
        for nodes in (*between, *cycles):
            inside = [arg for pair in combinations(sorted(nodes), 2) for arg in between.get(pair, ())]
            yield nodes, count_of(inside, None, len(nodes) - 1)

    def _cuts(self) -> list[Formula]:
        """On the way from the first anchor to the furthest, something is true at each distance."""
        if len(anchors := self._anchors()) < 2:
            return []
        distance = distances_from(anchors[:1], neighbours_of(self.graph))
        if not all(anchor in distance for anchor in anchors):
            return [FALSE]
        arrivals: dict[int, list[Formula]] = defaultdict(list)
        if self.has_edges:
            for (u, v), arg in zip(self.graph.edges, self.args, strict=False):
                if distance.get(u) != distance.get(v):
                    arrivals[max(distance[u], distance[v])].append(arg)
        else:
            for node, steps in distance.items():
                arrivals[steps].append(self.args[node])
        return [any_of(arrivals[steps]) for steps in range(1, 1 + max(map(distance.__getitem__, anchors)))]


class SimplePath(GraphRule):
    """The true edges form one path between the two true ends. Arguments: edges, ends."""

    __slots__ = ()
    operator = "path"

    def _degrees(self) -> Iterator[Local]:
        for node, args in enumerate(self._args_at_nodes()):  # an end counts as an edge
            yield (node,), any_of([count_of(args, 0, 0), count_of(args, 2, 2)])

    def _totals(self) -> list[Formula]:
        return [count_of(self.blocks[1], 2, 2)]


class DirectedPath(GraphRule):
    """The true edges lead from the one true source to another node, the one true target.

    Arguments: edges, sources, targets.
    """

    __slots__ = ()
    operator, node_blocks, is_directed = "directed_path", 2, True

    def _degrees(self) -> Iterator[Local]:
        edges, sources, targets = self.blocks
        for node, meeting in enumerate(edges_at(self.graph)):
            ins = [sources[node], *(edges[edge] for edge in meeting if self.graph.edges[edge][1] == node)]
            outs = [targets[node], *(edges[edge] for edge in meeting if self.graph.edges[edge][0] == node)]
            is_both_ends = all_of([sources[node], targets[node]])
            flows = [count_of(ins, None, 1), count_of(ins, 0, 0, less=outs), negation(is_both_ends)]
            yield (node,), all_of(flows)

    def _totals(self) -> list[Formula]:
        return [count_of(ends, 1, 1) for ends in self.blocks[1:]]

    def _cuts(self) -> list[Formula]:
        return []  # a flow crosses every cut by itself


class NodePath(GraphRule):
    """The true nodes, with all the edges between them, form one path between the two true ends.

    Arguments: nodes, ends.
    """

    __slots__ = ()
    operator, has_edges, node_blocks = "node_path", False, 2

    def _degrees(self) -> Iterator[Local]:
        nodes, ends = self.blocks
        for node, near in enumerate(neighbours_of(self.graph)):  # an end counts as a neighbour
            has_two = count_of([ends[node], *(nodes[other] for other in near)], 2, 2)
            is_member = any_of([ends[node], nodes[node]])
            yield (node,), all_of([only_if(ends[node], nodes[node]), only_if(is_member, has_two)])

    def _totals(self) -> list[Formula]:
        return [count_of(self.blocks[1], 2, 2)]


class SpanningTree(GraphRule):
    """The true edges join all the nodes, with no cycle. Arguments: edges."""

    __slots__ = ()
    operator, node_blocks = "spanning_tree", 0

    def _totals(self) -> list[Formula]:
        return [count_of(self.args, self.graph.nodes - 1, self.graph.nodes - 1)]

    def _members(self) -> list[Formula]:
        return [TRUE] * self.graph.nodes


class Connected(GraphRule):
    """The true edges join all the true terminals. Arguments: edges, terminals."""

    __slots__ = ()
    operator, is_acyclic = "connected", False

    def _members(self) -> Sequence[Formula]:
        return self.blocks[1]

    def _cuts(self) -> list[Formula]:
        edges, terminals = self.blocks
        return [*super()._cuts(), count_of(edges, -1, None, less=terminals)]


class Region(GraphRule):
    """The true nodes, with all the edges between them, form at most one piece. Arguments: nodes."""

    __slots__ = ()
    operator, has_edges, is_acyclic = "region", False, False


GRAPH_RULES: dict[str, type[GraphRule]] = {
    kind.operator: kind for kind in (SimplePath, DirectedPath, NodePath, SpanningTree, Connected, Region)
}
