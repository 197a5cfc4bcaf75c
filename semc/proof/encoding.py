"""Formulas, theories and circuits as gates and clauses in a solver."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce

from semc.circuit.circuit import AND, Circuit
from semc.logic.expand import expanded
from semc.logic.formula import (
    And,
    Formula,
    Iff,
    Implies,
    Linear,
    Not,
    Or,
    Variable,
    Xor,
    fold,
)
from semc.logic.graph_rules import GraphRule
from semc.logic.structured import DEAD, Arithmetic, Regular, Table
from semc.logic.theory import Rule, Theory
from semc.proof.numbers import count_within, total_within
from semc.proof.solver import FALSE, TRUE, Solver


def formula_symbols(solver: Solver, formulas: Sequence[Formula], symbols: Mapping[str, int]) -> list[int]:
    def gate(formula: Formula, args: list[int]) -> int:
        return symbols[formula.name] if isinstance(formula, Variable) else gate_symbol(solver, formula, args)

    return fold(formulas, gate)


def rule_clauses(solver: Solver, rules: Sequence[Rule], symbols: Mapping[str, int]) -> list[list[int]]:
    """One for each rule."""
    return [[root] for root in formula_symbols(solver, [rule.formula for rule in rules], symbols)]


def own_clauses(theory: Theory, symbols: Mapping[str, int]) -> list[list[int]]:
    if not len(theory.clauses):
        return []
    by_column = [0, *(symbols[name] for name in theory.columns)]
    return [[by_column[x] if x > 0 else -by_column[-x] for x in clause] for clause in theory.clauses]


def theory_clauses(solver: Solver, theory: Theory, symbols: Mapping[str, int]) -> list[list[int]]:
    """The theory's own clauses, then one for each hard rule."""
    return own_clauses(theory, symbols) + rule_clauses(solver, theory.hard_rules, symbols)


def circuit_symbol(solver: Solver, circuit: Circuit, symbols: Sequence[int], holds: bool) -> int:
    """A symbol that can be true just where the circuit holds, or just where it fails."""
    sign = 1 if holds else -1
    nodes = [sign * leaf for leaf in leaf_symbols(symbols)]
    for kind, left, right in circuit.gates.tolist():
        gate, a, b = solver.fresh(), nodes[left], nodes[right]
        solver.require([[-gate, a], [-gate, b]] if (kind == AND) == holds else [[-gate, a, b]])
        nodes.append(gate)
    return nodes[circuit.root]


def leaf_symbols(symbols: Sequence[int]) -> list[int]:
    """For each leaf of a circuit whose columns have these symbols."""
    return [FALSE, TRUE, *(side * symbol for symbol in symbols for side in (1, -1))]


def gate_symbol(solver: Solver, formula: Formula, args: list[int]) -> int:
    match formula:
        case Not():
            return -args[0]
        case And():
            return solver.all(args)
        case Or():
            return solver.any(args)
        case Xor():
            return reduce(solver.differ, args, FALSE)
        case Implies():
            return solver.any([-args[0], args[1]])
        case Iff():
            return -solver.differ(*args)
        case Linear():
            return count_within(solver, formula.bounds, args)
        case Arithmetic():
            return total_within(solver, formula, args)
        case Table():
            blocks = formula.blocks(args)
            rows = ([block[index] for block, index in zip(blocks, row, strict=True)] for row in formula.rows)
            return solver.any(map(solver.all, rows))
        case Regular():
            return _accepted(solver, formula, args)
        case GraphRule():
            return _obeyed(solver, formula, args)
    raise TypeError(f"no encoding for {type(formula).__name__}")


def _accepted(solver: Solver, formula: Regular, args: list[int]) -> int:
    moves, accepting = formula.automaton
    values_of_move: dict[tuple[int, int], list[int]] = defaultdict(list)
    for state, targets in enumerate(moves):
        for value, target in enumerate(targets):
            if target != DEAD:
                values_of_move[state, target].append(value)
    is_in = [TRUE] + [FALSE] * (len(moves) - 1)
    is_alive = []  # acceptance implies each, but with them a wrong step fails at once, and not at the end
    for block in formula.blocks(args):
        is_skipped = -solver.any(block)
        ways_in = [[solver.all([here, is_skipped])] for here in is_in]
        for (state, target), values in values_of_move.items():
            ways_in[target].append(solver.all([is_in[state], solver.any([block[value] for value in values])]))
        is_in = [solver.any(ways) for ways in ways_in]
        is_alive.append(solver.any(is_in))
    is_accepted = solver.any([here for here, accepts in zip(is_in, accepting, strict=True) if accepts])
    return solver.all([*is_alive, is_accepted])


def _obeyed(solver: Solver, rule: GraphRule, args: list[int]) -> int:
    symbols = {str(index): arg for index, arg in enumerate(args)}
    return formula_symbols(solver, [expanded(rule.with_args(map(Variable, symbols)))], symbols)[0]
