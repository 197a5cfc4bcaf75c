"""The truth of formulas in given states, straight from their definitions."""

import numpy as np
from numpy.typing import NDArray

from semc.logic.formula import (
    And,
    Formula,
    Graph,
    Iff,
    Implies,
    Linear,
    Not,
    Or,
    SimplePath,
    Variable,
    Xor,
    fold,
)
from semc.logic.theory import Clauses, Theory

Bools = NDArray[np.bool_]


def clauses_hold(clauses: Clauses, states: Bools) -> Bools:
    """(clauses, rows), for states of shape (rows, columns)."""
    packed = np.packbits(states.T, axis=1)
    true = packed[np.abs(clauses.literals) - 1] ^ (255 * (clauses.literals < 0)).astype(np.uint8)[:, None]
    filled = np.diff(clauses.starts) > 0
    holds = np.zeros((len(clauses), packed.shape[1]), np.uint8)
    holds[filled] = np.bitwise_or.reduceat(true, clauses.starts[:-1][filled])
    return np.unpackbits(holds, axis=1, count=len(states)).view(np.bool_)


def rules_hold(theory: Theory, states: Bools) -> Bools:
    """(rules, rows), for states of shape (rows, columns)."""
    by_column, rows = np.ascontiguousarray(states.T), len(states)

    def truth(formula: Formula, values: list[Bools]) -> Bools:
        match formula:
            case Variable():
                return by_column[theory.columns[formula.name]]
            case Not():
                return ~values[0]
            case Implies():
                return ~values[0] | values[1]
            case Iff():
                return values[0] == values[1]
        args = np.array(values, np.bool_).reshape(len(values), rows)
        if isinstance(formula, Linear):
            weights, low, high = formula.bounds
            total = np.array(weights, np.int64 if sum(map(abs, weights)) < 2**63 else object) @ args
            return np.asarray((low <= total) & (total <= high), np.bool_)
        if isinstance(formula, SimplePath):
            return _is_path(formula.graph, args)
        return {And: np.logical_and, Or: np.logical_or, Xor: np.logical_xor}[type(formula)].reduce(args)

    values = fold([rule.formula for rule in theory.rules], truth)
    return np.array(values, np.bool_).reshape(len(values), rows)


def holds(theory: Theory, states: Bools) -> Bools:
    return np.asarray(
        np.concatenate([clauses_hold(theory.clauses, states), rules_hold(theory, states)]).all(0)
    )


def _is_path(graph: Graph, args: Bools) -> Bools:
    edges, ends = args[: len(graph.edges)], args[len(graph.edges) :]
    degree = ends.astype(np.int64)
    for chosen, (u, v) in zip(edges, graph.edges, strict=True):
        degree[u] += chosen
        degree[v] += chosen
    reached, count = ends.copy(), -1
    while count != (count := reached.sum()):
        for chosen, (u, v) in zip(edges, graph.edges, strict=True):
            joined = chosen & (reached[u] | reached[v])
            reached[u] |= joined
            reached[v] |= joined
    return (ends.sum(axis=0) == 2) & (degree == 2 * reached).all(axis=0)
