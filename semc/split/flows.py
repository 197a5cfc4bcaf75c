"""A path or tree that is too large to be a part, as a flow: each edge gets a helper for its direction.

Degrees alone are too weak for messages, since under them a path may fork into halves that meet and end each
other. A flow has to arrive: it goes on through each node of a path, and enters each node of a tree once.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from semc.logic.connectivity import run_forwards
from semc.logic.folded import all_of, any_of, count_of
from semc.logic.formula import FALSE, TRUE, Formula, Iff, negation
from semc.logic.graph_rules import GraphRule, NodePath, SimplePath, SpanningTree
from semc.logic.structured import DEAD, Automaton, Regular
from semc.logic.topology import central_node, narrow_order, neighbours_of, sparse_cycles
from semc.split.variables import Variables

Crossings = list[tuple[int, Formula]]  # at one node: a neighbour, and whether the flow crosses an edge to it
_MOST_NEIGHBOURS_PAIRED = 12
_SOURCE_THEN_TARGET = Automaton(((0, 1, DEAD), (1, DEAD, 2), (2, DEAD, DEAD)), (False, False, True))


class _Directions(NamedTuple):
    """Each field has a list for each node."""

    ins: list[Crossings]
    outs: list[Crossings]
    ties: list[list[Formula]]  # of the helpers to the rule's own arguments


def as_flow(rule: SimplePath | NodePath | SpanningTree, variables: Variables) -> list[Formula]:
    """Formulas that the rule implies, each about a few nodes, with neighbours together."""
    is_tree = isinstance(rule, SpanningTree)
    formulas = _tree_flow(rule, variables) if is_tree else _path_flow(rule, variables)
    return [formula for formula in formulas if formula is not TRUE]


def _directions(rule: GraphRule, sources: Sequence[Formula], variables: Variables) -> _Directions:
    graph, links = rule.graph, rule.meaning().links
    forwards = run_forwards(graph, links, sources)
    edges = [edge for edge, link in enumerate(links) if link is not FALSE]
    ways = variables.helpers([_three_ways(links[edge], forwards[edge]) for edge in edges])

    nodes = range(graph.nodes)
    found = _Directions(ins=[[] for _ in nodes], outs=[[] for _ in nodes], ties=[[] for _ in nodes])
    for edge, (unused, there, back) in zip(edges, ways, strict=True):
        u, v = graph.edges[edge]
        for tail, head, crossed in ((u, v, there), (v, u, back)):
            found.outs[tail].append((head, crossed))
            found.ins[head].append((tail, crossed))
        if rule.has_edges:
            found.ties[u].append(Iff([links[edge], ~unused]))
    return found


def _tree_flow(tree: GraphRule, variables: Variables) -> list[Formula]:
    """A flow misses a long cycle in a branch that is cut off. Branches are smallest round a central root."""
    neighbours = neighbours_of(tree.graph)
    root = central_node(neighbours)
    sources = [TRUE if node == root else FALSE for node in range(tree.graph.nodes)]
    ins, _, ties = _directions(tree, sources, variables)
    formulas = []
    for node in narrow_order(neighbours):
        entering = [sources[node], *(crossed for _, crossed in ins[node])]
        formulas.append(all_of([*ties[node], count_of(entering, 1, 1)]))
    return [*formulas, *(formula for _, formula in tree.no_short_cycles()), *_no_longer_cycles(tree)]


def _no_longer_cycles(tree: GraphRule) -> Iterator[Formula]:
    """Those of five and six edges. Longer ones cost much, and overlap so that messages count them twice."""
    between: dict[frozenset[int], list[Formula]] = defaultdict(list)
    for edge, arg in zip(tree.graph.edges, tree.args, strict=True):
        between[frozenset(edge)].append(arg)
    neighbours = neighbours_of(tree.graph)
    for cycle in chain(sparse_cycles(neighbours, 5), sparse_cycles(neighbours, 6)):
        sides = pairwise((*cycle, cycle[0]))
        yield negation(all_of(any_of(between[frozenset(side)]) for side in sides))


def _path_flow(path: GraphRule, variables: Variables) -> list[Formula]:
    """A formula for each node, and one for the ends."""
    ends = path.blocks[1]
    sources, targets = _ordered(ends)
    ins, outs, ties = _directions(path, sources, variables)

    of_ends: list[Formula] = []
    if not any(end is TRUE for end in ends):  # then a node's role is a helper too, so that it is local
        nodes = [node for node, end in enumerate(ends) if end is not FALSE]
        roles = variables.helpers([_three_ways(ends[node], sources[node]) for node in nodes])
        for node, (is_no_end, is_source, is_target) in zip(nodes, roles, strict=True):
            sources[node], targets[node] = is_source, is_target
            ties[node].append(Iff([ends[node], ~is_no_end]))
        of_ends = [Regular(chain.from_iterable(roles), _SOURCE_THEN_TARGET) if roles else FALSE]

    neighbours, formulas = neighbours_of(path.graph), []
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
    return formulas + of_ends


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
