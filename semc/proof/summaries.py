"""Rules that a certified circuit proves by itself, in a pass from the leaves up.

Each pass sums up a node's models in a little that a rule cares about, and may only err towards doubt.
"""

import operator
from collections.abc import Mapping, Sequence
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from semc import semiring
from semc.circuit.circuit import AND, Circuit, Ints, literal_node
from semc.circuit.queries import implies_clauses
from semc.jit import Loop, helper
from semc.logic.formula import Formula, Implies, Linear, Not, Or, Variable, conjuncts
from semc.logic.structured import DEAD, Arithmetic, Automaton, Regular
from semc.logic.theory import Clauses

# Past these, the solver is likely to be the quicker.
MOST_SUMS = 2000
_MOST_AUTOMATA = 50
_MOST_STATES = 200

_Relation = tuple[int, ...]  # for each state of an automaton, those that it may lead to, as bits


class _Reading(NamedTuple):
    """What a node's models do to an automaton. Their true arguments lie in the blocks from first to last."""

    first: int
    last: int
    relation: _Relation


def unproved(circuit: Circuit, formulas: Sequence[Formula], columns: Mapping[str, int]) -> list[Formula]:
    """The formulas' conjuncts, less those that hold in every model by the passes of this module."""
    parts = [part for formula in formulas for part in conjuncts(formula)]
    clauses, sums, automata = {}, [], []
    for index, part in sorted(enumerate(parts), key=lambda numbered: -len(numbered[1].args)):
        if (clause := _literals(_disjuncts(part), columns)) is not None:
            clauses[index] = clause
        elif (literals := _literals(part.args, columns)) is not None:
            if isinstance(part, Linear) or (isinstance(part, Arithmetic) and not part.modulus):
                sums.append((index, part, literals))
            elif isinstance(part, Regular) and len(part.automaton.moves) <= _MOST_STATES:
                automata.append((index, part, literals))
    implied = implies_clauses(circuit, Clauses.of(list(clauses.values())))
    proved = {index for index, holds in zip(clauses, implied, strict=True) if holds}
    proved |= {index for index, rule, literals in sums[:MOST_SUMS] if _stays_within(circuit, rule, literals)}
    proved |= {
        index for index, rule, literals in automata[:_MOST_AUTOMATA] if _obeys(circuit, rule, literals)
    }
    return [part for index, part in enumerate(parts) if index not in proved]


def marks_count(
    circuit: Circuit, marked: list[int], formulas: Sequence[Formula], columns: Mapping[str, int]
) -> bool:
    """Whether the formulas are literals, and each model has as many of them as of the marked nodes."""
    literals = _literals(formulas, columns)
    if literals is None:
        return False
    weights = [1] * len(marked) + [-1] * len(literals)
    return _totals_within(circuit, [*marked, *map(literal_node, literals)], weights, 0, 0)


def _disjuncts(formula: Formula) -> Sequence[Formula]:
    if isinstance(formula, Implies):
        return [Not([formula.args[0]]), formula.args[1]]
    return formula.args if isinstance(formula, Or) else [formula]


def _literals(formulas: Sequence[Formula], columns: Mapping[str, int]) -> list[int] | None:
    """Signed and 1-based; None unless each formula is a column or its negation."""
    literals = []
    for formula in formulas:
        sign = 1
        while isinstance(formula, Not):
            sign, formula = -sign, formula.args[0]
        if not isinstance(formula, Variable) or formula.name not in columns:
            return None
        literals.append(sign * (columns[formula.name] + 1))
    return literals


def _stays_within(circuit: Circuit, rule: Linear | Arithmetic, literals: list[int]) -> bool:
    if isinstance(rule, Linear):
        weights, low, high = rule.bounds
    else:
        scales = [rule.base**addend.place for addend in rule.addends]
        weights = tuple(
            v * scale for addend, scale in zip(rule.addends, scales, strict=True) for v in addend.values
        )
        low, high = rule.low, rule.high
    return _totals_within(circuit, [*map(literal_node, literals)], weights, low, high)


def _totals_within(circuit: Circuit, nodes: list[int], weights: Sequence[int], low: int, high: int) -> bool:
    """For each model, the total of the weights of those nodes that are in its proof tree."""
    fits_a_word = sum(map(abs, weights)) < 2**63
    for sign, bound in ((1, high), (-1, -low)):
        most = np.zeros(circuit.nodes, np.int64 if fits_a_word else object)
        np.add.at(most, nodes, sign * np.array(weights, most.dtype))
        (_maximise_words(2 * len(circuit.gates)) if fits_a_word else _maximise)(circuit.gates, most)
        if int(most[circuit.root]) > bound:
            return False
    return True


@helper
def _maximise(gates: Ints, totals: np.ndarray) -> None:
    leaves = len(totals) - len(gates)
    for gate in range(len(gates)):
        left, right = totals[gates[gate, 1]], totals[gates[gate, 2]]
        totals[leaves + gate] += left + right if gates[gate, 0] == AND else max(left, right)


@Loop
def _maximise_words(gates: Ints, totals: np.ndarray) -> None:
    _maximise(gates, totals)


def _obeys(circuit: Circuit, rule: Regular, literals: list[int]) -> bool:
    """It fails too unless each product has the earlier positions on one side, and the later on the other."""
    if len(set(literals)) < len(literals):
        return False
    moves = _moves_by_value(rule.automaton)
    nothing = _Reading(len(literals), -1, tuple(1 << state for state in range(len(moves[0]))))
    readings = {
        literal: _Reading(place, place, relation)
        for place, block in enumerate(rule.blocks(literals))
        for literal, relation in zip(block, moves, strict=True)
    }
    joined, composed = cache(_joined), cache(_composed)

    def either(a: _Reading | None, b: _Reading | None) -> _Reading | None:
        return (
            a and b and _Reading(min(a.first, b.first), max(a.last, b.last), joined(a.relation, b.relation))
        )

    def both(a: _Reading | None, b: _Reading | None) -> _Reading | None:
        if a is nothing or b is nothing:
            return b if a is nothing else a
        if a is None or b is None or not (a.last < b.first or b.last < a.first):
            return None
        relation = composed(a.relation, b.relation) if a.last < b.first else composed(b.relation, a.relation)
        return _Reading(min(a.first, b.first), max(a.last, b.last), relation)

    def of_column(probs: object, column: int) -> tuple[_Reading, _Reading]:
        return readings.get(column + 1, nothing), readings.get(-column - 1, nothing)

    whole = semiring.evaluate(
        circuit, semiring.Semiring[_Reading | None](nothing, nothing, either, both, of_column)
    )
    accepting = sum(1 << state for state, accepts in enumerate(rule.automaton.accepting) if accepts)
    return whole is not None and not whole.relation[0] & ~accepting


def _moves_by_value(automaton: Automaton) -> list[_Relation]:
    """With one more state, which is dead."""
    dead = len(automaton.moves)
    return [
        tuple(1 << (dead if target == DEAD else target) for target in (*targets, DEAD))
        for targets in zip(*automaton.moves, strict=True)
    ]


def _joined(a: _Relation, b: _Relation) -> _Relation:
    return tuple(map(operator.or_, a, b))


def _composed(earlier: _Relation, later: _Relation) -> _Relation:
    def onwards(states: int) -> int:
        return reduce(operator.or_, (targets for state, targets in enumerate(later) if states >> state & 1))

    return tuple(map(cache(onwards), earlier))
