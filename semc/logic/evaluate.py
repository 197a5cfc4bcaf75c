"""The truth of formulas in given states, straight from their definitions."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from semc.logic.connectivity import are_joined
from semc.logic.formula import (
    And,
    Formula,
    Graph,
    Iff,
    Implies,
    Linear,
    Not,
    Or,
    Variable,
    Xor,
    fold,
)
from semc.logic.graph_rules import GRAPH_RULES, GraphRule
from semc.logic.structured import DEAD, Arithmetic, Automaton, Regular, Table
from semc.logic.theory import Clauses, Tally, Theory, Transitions

Bools = NDArray[np.bool_]


def clauses_hold(clauses: Clauses, states: Bools) -> Bools:
    """(clauses, rows), for states of shape (rows, columns)."""
    packed = np.packbits(states.T, axis=1)
    true = packed[np.abs(clauses.literals) - 1] ^ (255 * (clauses.literals < 0)).astype(np.uint8)[:, None]
    filled = np.diff(clauses.starts) > 0
    holds = np.zeros((len(clauses), packed.shape[1]), np.uint8)
    holds[filled] = np.bitwise_or.reduceat(true, clauses.starts[:-1][filled])
    return np.unpackbits(holds, axis=1, count=len(states)).view(np.bool_)


def formulas_hold(formulas: Sequence[Formula], columns: Mapping[str, int], states: Bools) -> Bools:
    """(formulas, rows), for states of shape (rows, columns)."""
    by_column, rows = np.ascontiguousarray(states.T), len(states)

    def truth(formula: Formula, values: list[Bools]) -> Bools:
        match formula:
            case Variable(name):
                return by_column[columns[name]]
            case Not():
                return ~values[0]
            case Implies():
                return ~values[0] | values[1]
            case Iff():
                return values[0] == values[1]
        args = np.array(values, np.bool_).reshape(len(values), rows)
        match formula:
            case Linear((weights, low, high)):
                total = _weighted(weights, args)
                return np.asarray((low <= total) & (total <= high), np.bool_)
            case GraphRule():
                return _obeys(formula, args)
            case Arithmetic():
                return _is_within(formula, formula.blocks(values), rows)
            case Table():
                return _is_listed(formula, args)
            case Regular(automaton):
                return _is_accepted(automaton, args)
        return {And: np.logical_and, Or: np.logical_or, Xor: np.logical_xor}[type(formula)].reduce(args)

    return np.array(fold(formulas, truth), np.bool_).reshape(len(formulas), rows)


def rules_hold(theory: Theory, states: Bools) -> Bools:
    """(rules, rows): the user's rules alone."""
    return formulas_hold([rule.formula for rule in theory.rules], theory.columns, states)


def holds(theory: Theory, states: Bools) -> Bools:
    """(rows,): whether every clause and hard rule holds."""
    rules = formulas_hold([rule.formula for rule in theory.hard_rules], theory.columns, states)
    return np.asarray(clauses_hold(theory.clauses, states).all(0) & rules.all(0))


def score_counts(theory: Theory, states: Bools) -> NDArray[np.int64]:
    """(rows, score weights): how many of each weight's formulas hold."""
    signature = theory.signature
    counts = np.zeros((len(states), signature.score_weights), np.int64)
    for name, score in signature.scores.items():
        counted = theory.scores[name].counts
        if isinstance(counted, Tally):
            owners = [weight for weight, own in enumerate(counted.formulas, score.start) for _ in own]
            held = formulas_hold(list(chain.from_iterable(counted.formulas)), theory.columns, states)
            np.add.at(counts.T, np.array(owners, np.int64), held)
            continue
        array = signature.declarations[counted.declaration]
        chosen = (
            states[:, array.start : array.stop].reshape(len(states), *array.column_shape).astype(np.int64)
        )
        if isinstance(counted, Transitions):
            found = np.einsum("rti,rtj->rij", chosen[:, :-1], chosen[:, 1:])
        else:
            is_last = -np.diff(chosen.sum(axis=2), append=0)
            found = np.einsum("rt,rti->ri", is_last, chosen)
        counts[:, score.start : score.stop] = found.reshape(len(states), score.stop - score.start)
    return counts


def _weighted(weights: Sequence[int], args: Bools) -> NDArray[Any]:
    return np.array(weights, np.int64 if sum(map(abs, weights)) < 2**63 else object) @ args


def _is_within(formula: Arithmetic, blocks: list[Sequence[Bools]], rows: int) -> Bools:
    total = np.zeros(rows, object)
    for addend, block in zip(formula.addends, blocks, strict=True):
        total += _weighted(addend.values, np.array(block)).astype(object) * formula.base**addend.place
    above = total - formula.low
    if formula.modulus:
        above %= formula.modulus
    return np.asarray((above >= 0) & (above <= formula.high - formula.low), np.bool_)


def _is_listed(table: Table, args: Bools) -> Bools:
    starts = np.cumsum((0, *table.widths[:-1]))
    found = np.zeros(args.shape[1], np.bool_)
    for row in table.rows:
        found |= args[starts + row].all(axis=0)
    return found


def _is_accepted(automaton: Automaton, args: Bools) -> Bools:
    values = len(automaton.moves[0])
    moves = np.array([*automaton.moves, [DEAD] * values])  # DEAD indexes the last row
    state = np.zeros(args.shape[1], np.int64)
    for block in args.reshape(len(args) // values, values, len(state)):
        state = np.where(block.any(axis=0), moves[state, block.argmax(axis=0)], state)
    return np.array([*automaton.accepting, False])[state]


def _obeys(rule: GraphRule, args: Bools) -> Bools:
    formulas, columns = _meaning_over_columns(rule.operator, rule.graph, len(args))
    nodes, edges = rule.graph.nodes, len(rule.graph.edges)
    members, links, conditions = np.split(formulas_hold(formulas, columns, args.T), [nodes, nodes + edges])
    return np.asarray(conditions.all(axis=0) & are_joined(rule.graph, links, members))


@lru_cache(maxsize=8)
def _meaning_over_columns(
    operator: str, graph: Graph, arguments: int
) -> tuple[list[Formula], dict[str, int]]:
    """The members, links and conditions of such a rule, with a column for each argument."""
    columns = {str(column): column for column in range(arguments)}
    conditions, links, members = GRAPH_RULES[operator](map(Variable, columns), graph).meaning()
    return [*members, *links, *conditions], columns
