"""A path that is too large to be a part, as a flow: at each node, as much enters as leaves.

Degrees alone are too weak for messages, since under them a path may fork into halves that meet and end each
other. A flow has to arrive. So each edge gets a helper that says which way it is crossed, if at all.
"""

from collections.abc import Sequence
from itertools import accumulate, chain

from semc.logic.connectivity import run_forwards
from semc.logic.folded import all_of, any_of, count_of
from semc.logic.formula import FALSE, TRUE, Formula, Iff, negation
from semc.logic.graph_rules import NodePath, SimplePath
from semc.logic.structured import DEAD, Automaton, Regular
from semc.logic.topology import narrow_order, neighbours_of
from semc.split.variables import Variables

Crossings = list[tuple[int, Formula]]  # at one node: a neighbour, and whether the path crosses an edge to it
_MOST_NEIGHBOURS_PAIRED = 12
_SOURCE_THEN_TARGET = Automaton(((0, 1, DEAD), (1, DEAD, 2), (2, DEAD, DEAD)), (False, False, True))


def as_flow(path: SimplePath | NodePath, variables: Variables) -> list[Formula]:
    """Formulas that the path implies: one for each node, with neighbours together, and one for the ends."""
    graph, links, ends = path.graph, path.meaning().links, path.blocks[1]
    sources, targets = _ordered(ends)
    forwards = run_forwards(graph, links, sources, targets)
    edges = [edge for edge, link in enumerate(links) if link is not FALSE]
    ways = variables.helpers([_three_ways(links[edge], forwards[edge]) for edge in edges])

    ins: list[Crossings] = [[] for _ in ends]
    outs: list[Crossings] = [[] for _ in ends]
    ties: list[list[Formula]] = [[] for _ in ends]  # of the helpers to the path's own arguments
    for edge, (unused, there, back) in zip(edges, ways, strict=True):
        u, v = graph.edges[edge]
        for tail, head, crossed in ((u, v, there), (v, u, back)):
            outs[tail].append((head, crossed))
            ins[head].append((tail, crossed))
        if path.has_edges:
            ties[u].append(Iff([links[edge], ~unused]))

    of_ends: list[Formula] = []
    if not any(end is TRUE for end in ends):  # then a node's role is a helper too, so that it is local
        nodes = [node for node, end in enumerate(ends) if end is not FALSE]
        roles = variables.helpers([_three_ways(ends[node], sources[node]) for node in nodes])
        for node, (is_no_end, is_source, is_target) in zip(nodes, roles, strict=True):
            sources[node], targets[node] = is_source, is_target
            ties[node].append(Iff([ends[node], ~is_no_end]))
        of_ends = [Regular(chain.from_iterable(roles), _SOURCE_THEN_TARGET) if roles else FALSE]

    neighbours, formulas = neighbours_of(graph), []
    for node in narrow_order(neighbours):
        entering = [sources[node], *(crossed for _, crossed in ins[node])]
        leaving = [targets[node], *(crossed for _, crossed in outs[node])]
        rules = [*ties[node], count_of(entering, 0, 0, less=leaving)]
        if path.has_edges:
            rules.append(count_of(entering, None, 1))
        else:
            rules.append(count_of(entering, 0, 0, less=[path.args[node]]))
            rules += _no_sharp_turn(ins[node], outs[node], neighbours)
        formulas.append(all_of(rules))
    return [formula for formula in (*formulas, *of_ends) if formula is not TRUE]


def _ordered(ends: Sequence[Formula]) -> tuple[list[Formula], list[Formula]]:
    """The source is an end that is fixed, or else the first."""
    fixed = next((node for node, end in enumerate(ends) if end is TRUE), None)
    if fixed is None:
        follows = list(accumulate(ends[:-1], lambda *either: any_of(either), initial=FALSE))
    else:
        follows = [FALSE if node == fixed else TRUE for node in range(len(ends))]
    sources = [all_of([end, negation(is_later)]) for end, is_later in zip(ends, follows, strict=True)]
    return sources, [all_of(pair) for pair in zip(ends, follows, strict=True)]


def _three_ways(is_used: Formula, is_first_way: Formula) -> list[Formula]:
    """Exactly one of these holds."""
    return [negation(is_used), all_of([is_used, is_first_way]), all_of([is_used, negation(is_first_way)])]


def _no_sharp_turn(ins: Crossings, outs: Crossings, neighbours: Sequence[Sequence[int]]) -> list[Formula]:
    """In a node path, the nodes before and after a node are not neighbours."""
    if len(ins) > _MOST_NEIGHBOURS_PAIRED:
        return []
    return [~(came & left) for before, came in ins for after, left in outs if after in neighbours[before]]
