"""Linear variable orders, for rules that are compiled by sweeping across their variables."""

import math

import numpy as np

from semc.compiler.elimination import Graph
from semc.compiler.problem import Problem
from semc.compiler.structure import Structure, columns_of, tied_arguments
from semc.logic.formula import Formula, Op, fold

_HUB_DEGREE = 32  # a sweep through a vertex with more neighbours than this would lose its direction


def best_linear_order(structure: Structure) -> tuple[float, list[int]]:
    """Of the declared order, a sweep and a forest's order, the one with the fewest states, after their log2."""
    problem = structure.problem
    sweep = [vertex for vertex in _sweep(structure.graph) if vertex < problem.variables]
    orders = [list(range(problem.variables)), sweep, structure.forest(centred=False).preorder()]
    return min(((_log_states(problem, order), order) for order in orders), key=lambda scored: scored[0])


def _sweep(graph: Graph) -> list[int]:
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
        if formula.op is Op.VAR:
            return (position[(formula.data >> 1) - 1],) * 2
        bits = math.log2(2 + formula.data.high) if formula.op is Op.LINEAR else 1.0
        for tied in tied_arguments(formula) if formula.op is not Op.NOT else ():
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
