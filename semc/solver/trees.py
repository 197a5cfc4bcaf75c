"""Nodes that must be joined: a tree of true links grows from the first member, and reaches the others.

That each reached node has one way in still allows cycles, which the root never reaches. With few members, a
flow to each rules those out. Otherwise depths do, but they tell the relaxation nothing. So a search first
goes without them, and cuts off each cycle that it meets.
"""

from collections import defaultdict
from typing import NamedTuple

from semc.logic.formula import Graph
from semc.proof.solver import FALSE
from semc.solver.model import Arc, Model, Solution, values_of

_MOST_FLOWS = 10


class Tree(NamedTuple):
    arcs: list[Arc]
    roots: list[int]  # these have a symbol for each node
    reached: list[int]
    depths: list[int]
    has_depths: int  # a symbol that is fixed as true, and without which the depths are free

    def cuts(self, solution: Solution) -> list[list[int]]:
        """Clauses that the solution breaks: a way leads into each cycle, and into all that hangs from it."""
        parents, depths = self._grown(solution)
        hanging: dict[frozenset[int], set[int]] = defaultdict(set)
        for node in sorted(parents.keys() - depths.keys()):
            trail: dict[int, int] = {}  # each node above this one, and how far
            above = node
            while above not in trail:
                trail[above], above = len(trail), parents[above]
            hanging[frozenset(list(trail)[trail[above] :])].add(node)
        return [self._way_into(own, min(cycle)) for cycle, nodes in hanging.items() for own in (cycle, nodes)]

    def write_depths(self, solution: Solution) -> None:
        """Into one that has no cycle."""
        solution[self.has_depths - 1] = 1
        for node, depth in self._grown(solution)[1].items():
            solution[self.depths[node] - 1] = depth

    def _grown(self, solution: Solution) -> tuple[dict[int, int], dict[int, int]]:
        """The parent of each node that has one, and the depth of each that the root reaches."""
        is_taken = values_of([symbol for _, _, symbol in self.arcs], solution)
        parents = {head: tail for (tail, head, _), taken in zip(self.arcs, is_taken, strict=True) if taken}
        children = defaultdict(list)
        for node, parent in parents.items():
            children[parent].append(node)
        waiting = values_of(self.roots, solution).nonzero()[0].tolist()
        depths = dict.fromkeys(waiting, 0)
        while waiting:
            parent = waiting.pop()
            depths |= dict.fromkeys(children[parent], depths[parent] + 1)
            waiting += children[parent]
        return parents, depths

    def _way_into(self, nodes: set[int] | frozenset[int], one_of_them: int) -> list[int]:
        entering = [symbol for tail, head, symbol in self.arcs if head in nodes and tail not in nodes]
        return [-self.reached[one_of_them], *entering, *(self.roots[node] for node in sorted(nodes))]


def require_joined(model: Model, graph: Graph, links: list[int], members: list[int]) -> Tree | None:
    """Returns the tree, if a search should cut off its cycles."""
    roots, reached, has_root = [], [model.fresh() for _ in members], FALSE
    for member, is_reached in zip(members, reached, strict=True):
        roots.append(model.all([member, -has_root]))
        has_root = model.any([has_root, member])
        model.require([[-member, is_reached]])
    arcs: list[Arc] = []
    ways_in = [[root] for root in roots]
    for (u, v), link in zip(graph.edges, links, strict=True):
        there, back = model.fresh(), model.fresh()
        for needed in (link, reached[u], reached[v]):
            model.require_count([there, back, -needed], 0, 1)
        arcs += [(u, v, there), (v, u, back)]
        ways_in[v].append(there)
        ways_in[u].append(back)
    for ways, is_reached in zip(ways_in, reached, strict=True):
        model.require_count([*ways, -is_reached], 1, 1)

    possible = [node for node, member in enumerate(members) if member != FALSE]
    if len(possible) <= _MOST_FLOWS:
        for node in possible[1:]:
            _require_flow(model, arcs, roots, node, members[node])
        return None
    depths, has_depths = [model.integer(0, graph.nodes - 1) for _ in members], model.integer(1, 1)
    for tail, head, arc in arcs:
        model.require_sum([(1, depths[head]), (-1, depths[tail])], 1, graph.nodes, only_if=[arc, has_depths])
    return Tree(arcs, roots, reached, depths, has_depths)


def _require_flow(model: Model, arcs: list[Arc], roots: list[int], goal: int, is_wanted: int) -> None:
    """One unit goes from the root to the goal, along true arcs."""
    balances = [[(1, model.all([root, is_wanted]))] for root in roots]
    balances[goal].append((-1, is_wanted))
    for tail, head, arc in arcs:
        flow = model.fresh()
        model.require([[-flow, arc]])
        balances[tail].append((-1, flow))
        balances[head].append((1, flow))
    for balance in balances:
        model.require_sum(balance, 0, 0)
