"""Which variables a problem ties together, and the forests that its tree decompositions give."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from semc.circuit.circuit import column_of
from semc.compiler.elimination import Adjacency, Elimination, eliminate, graph_of
from semc.compiler.lowered import Leaf
from semc.compiler.machines.graphs import tied_in
from semc.compiler.problem import Problem
from semc.logic.formula import Formula, Not, fold
from semc.logic.graph_rules import GraphRule

WIDEST_CLIQUE = 32
_VARIABLES_THAT_STATES_WEIGH = 300
_MOST_ELIMINATION_WORK = 100_000_000


class Forest(NamedTuple):
    """Trees over the columns, in which branches are independent once their ancestors are set."""

    children: list[list[int]]  # per column, smallest subtree first; the last entry lists the roots
    depth: list[int]  # per column: how many bags lie above its own

    def preorder(self) -> list[int]:
        order, stack = [], self.children[-1][::-1]
        while stack:
            order.append(stack.pop())
            stack += reversed(self.children[order[-1]])
        return order


class Structure:
    """A problem's graph and its decompositions, worked out once for both back ends."""

    def __init__(self, problem: Problem, aligned: list[int] | None = None) -> None:
        """`aligned` is the order of the columns, where sequences or numbers dictate one."""
        self.problem, self.aligned = problem, aligned
        self.graph = tie_graph(problem, WIDEST_CLIQUE)
        self._eliminations: list[Elimination] = []

    def eliminations(self, trials: int) -> list[Elimination]:
        """Those of the first trials, cheapest first. Large graphs get fewer trials."""
        found = self._eliminations
        while len(found) < trials and sum(elimination.work for elimination in found) < _MOST_ELIMINATION_WORK:
            found.append(eliminate(self.graph, len(found)))
        return sorted(found[:trials], key=lambda elimination: elimination.cost)

    def forest(self, centred: bool, trials: int = 1) -> Forest:
        return forest_of(self.eliminations(trials)[0], self.problem.variables, centred)


def columns_of(literals: list[int]) -> list[int]:
    return [(literal >> 1) - 1 for literal in literals]


def tie_graph(problem: Problem, widest_clique: int) -> Adjacency:
    """Columns, then one vertex for each gate and for each clause or group too wide to be a clique."""
    by_width = defaultdict(list)
    for part in problem.clauses + problem.groups:
        by_width[len(part)].append(part)
    edges, vertices = [np.empty((0, 2), np.int64)], problem.variables
    for width, parts in by_width.items():
        columns = column_of(np.array(parts, np.int64))
        if width <= widest_clique:
            edges.append(columns[:, np.transpose(np.triu_indices(width, 1))].reshape(-1, 2))
        else:
            hubs = np.repeat(vertices + np.arange(len(parts)), width)
            edges.append(np.stack([columns.ravel(), hubs], axis=1))
            vertices += len(parts)
    spokes: list[tuple[int, int]] = []

    def vertex_of(formula: Formula, args: list[int]) -> int:
        nonlocal vertices
        if isinstance(formula, Leaf):
            return formula.column
        if isinstance(formula, Not):
            return args[0]
        for tied in tied_arguments(formula):
            spokes.extend((args[index], vertices) for index in tied)
            vertices += 1
        return vertices - 1 if args else -1

    fold(problem.formulas, vertex_of)
    edges.append(np.array([spoke for spoke in spokes if spoke[0] >= 0], np.int64).reshape(-1, 2))
    return graph_of(np.concatenate(edges), vertices)


def tied_arguments(formula: Formula) -> list[list[int]]:
    """The sets of arguments that a gate compares: for a graph rule, those that meet at each node."""
    if isinstance(formula, GraphRule):
        return tied_in(formula)
    return [list(range(len(formula.args)))] if formula.args else []


def forest_of(elimination: Elimination, variables: int, centred: bool) -> Forest:
    """Hang each column from the highest bag that holds it. `centred` roots each tree at its centroid."""
    order, bags = elimination.order.tolist(), elimination.bags.neighbours()
    step_of = np.argsort(elimination.order).tolist()
    top = len(order)
    above = [min(map(step_of.__getitem__, bag)) if bag else top for bag in bags]
    below: list[list[int]] = [[] for _ in range(top + 1)]
    # Each step of the search scans its component, so a large graph is best cut where its variables balance.
    # In a small one, it is the states that count.
    states = 1.25 ** np.minimum(np.diff(elimination.bags.starts), 64)
    sizes = [*(1 + _VARIABLES_THAT_STATES_WEIGH * states / states.sum()).tolist(), 0.0]
    for step, parent in enumerate(above):
        below[parent].append(step)
        sizes[parent] += sizes[step]
    roots = [_centroid(root, below, sizes) if centred else root for root in below[top]]

    children: list[list[int]] = [[] for _ in range(variables + 1)]
    depth, placed, visited = [0] * variables, [False] * top, [False] * top + [True]
    queue = [(root, variables, 0) for root in roots]
    for step, parent, level in queue:
        visited[step] = True
        fresh = [v for v in (order[step], *bags[step]) if not placed[v] and v < variables]
        for vertex in sorted(fresh, key=step_of.__getitem__, reverse=True):
            placed[vertex], depth[vertex] = True, level
            children[parent].append(vertex)
            parent = vertex
        queue += [
            (near, parent, level + bool(fresh)) for near in (*below[step], above[step]) if not visited[near]
        ]
    weight = [1] * (variables + 1)
    for column in [*reversed(Forest(children, depth).preorder()), variables]:
        if children[column]:
            children[column].sort()
            children[column].sort(key=weight.__getitem__)
            weight[column] += sum(map(weight.__getitem__, children[column]))
    return Forest(children, depth)


def _centroid(root: int, below: list[list[int]], sizes: list[float]) -> int:
    step = root
    while below[step] and 2 * sizes[heaviest := max(below[step], key=sizes.__getitem__)] > sizes[root]:
        step = heaviest
    return step
