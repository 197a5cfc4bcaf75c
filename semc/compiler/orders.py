"""Linear variable orders, for rules that are compiled by sweeping across their variables."""

import math
from typing import NamedTuple

import numpy as np

from semc.compiler.elimination import Adjacency
from semc.compiler.lowered import Leaf
from semc.compiler.machines.graphs import argument_order
from semc.compiler.problem import Problem, literals_of
from semc.compiler.structure import Structure, columns_of, tied_arguments
from semc.logic.formula import Formula, Linear, Not, fold, postorder
from semc.logic.graph_rules import GraphRule

MOST_SWEPT_STATES = 2**26  # up to here, a sweep is known in advance to finish
_HUB_DEGREE = 32  # a sweep through a vertex with more neighbours than this would lose its direction


class LinearOrder(NamedTuple):
    states: float  # an estimate, summed over the cuts between neighbours
    columns: list[int]


def best_linear_order(structure: Structure) -> LinearOrder:
    """The declared order, a sweep or a forest's order: whichever keeps the fewest states in flight."""
    problem = structure.problem
    if structure.aligned is not None:
        return _scored(problem, structure.aligned)
    sweep = [vertex for vertex in _sweep(structure.graph) if vertex < problem.variables]
    orders = [list(range(problem.variables)), sweep, structure.forest(centred=False).preorder()]
    best = min((_scored(problem, order) for order in orders), key=lambda order: order.states)
    if rules := [part for part in postorder(problem.formulas) if isinstance(part, GraphRule)]:
        along = _scored(problem, _along_graphs(rules, sweep))
        # The estimate flatters a diagonal sweep, whose frontier nodes each have two edges behind them.
        best = along if along.states <= 4 * best.states else best
    return best


def _scored(problem: Problem, order: list[int]) -> LinearOrder:
    return LinearOrder(2 ** min(_log_states(problem, order), 1000), order)


def _along_graphs(rules: list[GraphRule], rest: list[int]) -> list[int]:
    """Each rule's columns in the order that suits it, the largest rule first."""
    rules = sorted(rules, key=lambda rule: -len(rule.args))
    args = (rule.args[index] for rule in rules for index in argument_order(rule))
    return list(dict.fromkeys([*(column for arg in args for column in columns_of(literals_of(arg))), *rest]))


def _sweep(graph: Adjacency) -> list[int]:
    """Breadth first from a far end of each component."""
    neighbours = graph.neighbours()

    def reached_from(start: int) -> list[int]:
        queue, seen = [start], {start}
        for vertex in queue:
            for near in neighbours[vertex]:
                if near not in seen and len(neighbours[near]) <= _HUB_DEGREE >= len(neighbours[vertex]):
                    seen.add(near)
                    queue.append(near)
        return queue

    order: dict[int, None] = {}
    for vertex in range(graph.vertices):
        if vertex not in order:
            order |= dict.fromkeys(reached_from(reached_from(vertex)[-1])[::-1])
    return list(order)


def _log_states(problem: Problem, order: list[int]) -> float:
    """A cut between two variables has to carry the rules that cross it, or else their earlier variables."""
    position = np.argsort(order).tolist()
    crossings: list[tuple[int, int, float]] = []  # first position, last position, bits of state
    needed_until = list(range(len(order)))

    def tie(spans: list[tuple[int, int]], bits: float) -> None:
        if spans:
            last = max(span[1] for span in spans)
            crossings.append((min(spans)[0], last, bits))
            for first, _ in spans:
                needed_until[first] = max(needed_until[first], last)

    def span_of(formula: Formula, args: list[tuple[int, int] | None]) -> tuple[int, int] | None:
        if isinstance(formula, Leaf):
            return (position[formula.column],) * 2
        bits = math.log2(2 + formula.bounds.high) if isinstance(formula, Linear) else 1.0
        for tied in tied_arguments(formula) if not isinstance(formula, Not) else ():
            tie([span for index in tied if (span := args[index])], bits)
        spans = [span for span in args if span]
        return (min(spans)[0], max(span[1] for span in spans)) if spans else None

    for columns in dict.fromkeys(tuple(columns_of(part)) for part in problem.clauses + problem.groups):
        tie([(position[column],) * 2 for column in columns], 1.0)
    fold(problem.formulas, span_of)
    by_rules = _coverage(crossings, len(order))
    by_variables = _coverage([(first, last, 1.0) for first, last in enumerate(needed_until)], len(order))
    return float(np.logaddexp2.reduce(np.minimum(by_rules, by_variables)))


def _coverage(spans: list[tuple[int, int, float]], length: int) -> np.ndarray:
    first, last, weight = np.array(spans).reshape(-1, 3).T
    opened, closed = (np.bincount(ends.astype(np.int64), weight, length) for ends in (first, last))
    return np.cumsum(opened - closed)
