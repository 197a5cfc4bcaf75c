"""Whether a circuit and a source have the same models. The solver gets what quicker methods leave."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from semc import semiring
from semc.circuit.circuit import AND, OR, Circuit, literal_node
from semc.circuit.queries import accepts, implies_clauses, model_breaking
from semc.logic.formula import And
from semc.logic.signature import Signature
from semc.logic.theory import Clauses, Rule, Theory
from semc.proof.derived import definitions
from semc.proof.descent import RecordingSat, descend
from semc.proof.encoding import circuit_symbol, formula_symbols
from semc.proof.frontier import along_order, has_graph_rule
from semc.proof.meaning import Side, counterexample, only_in, solver_over
from semc.proof.solver import TRUE, Solver, State, assuming
from semc.proof.summaries import unproved

# The solver takes a smaller circuit whole, in less time than Numba takes for the walk.
_FEWEST_GATES_WALKED, _FEWEST_GATES_WALKED_FOR_A_GRAPH = 20_000, 300


def only_in_circuit(side: Side, certified: Circuit | None, source: Side, space: Signature) -> State | None:
    """As `only_in`, but the certified form of the circuit answers for the source's clauses and plainer rules.

    The circuit must be known to obey its own domain rules.
    """
    assert side.circuit is not None
    theory, own = source.theory, side.theory.columns
    column_of = {shared: own[name] for name, shared in side.view.shared.items()}
    if certified is None or source.private or column_of.keys() != space.columns.keys():
        return only_in(side, source, space)
    columns = {name: column_of[shared] for name, shared in source.view.shared.items()}
    clauses = _renumbered(theory.clauses, (columns.get(name, 0) for name in theory.columns))
    broken = np.flatnonzero(~implies_clauses(side.circuit, clauses))
    if len(broken):
        state = model_breaking(side.circuit, clauses[broken[0]])
        return {name: int(state[column]) for name, column in column_of.items()}
    left = unproved(certified, [rule.formula for rule in theory.rules], columns)
    if not left and not source.view.bounds and (theory is side.theory or not theory.domain_rules):
        return None
    rest = replace(theory, clauses=Clauses.of(), rules=(Rule("the rest", And(left)),))
    source = replace(source, theory=rest)
    # Other rules are not spelt in the circuit's order, so their contexts would seldom recur.
    if has_graph_rule(rest) and _suits_a_walk(side, source) and _fails_where_source_does(side, source, space):
        return None
    return only_in(side, source, space)


def has_every_input(certified: Circuit, theory: Theory) -> bool:
    """Whether a circuit that implies the theory has as many models as that can have, and so all of them.

    If the rules define each derived variable, there is at most one model for each state of the variables.
    """
    signature = theory.signature
    if not signature.derived or signature.sequences:
        return False
    defined = {name for definition in definitions(theory) for name in definition.columns}
    if not defined.issuperset(signature.derived):
        return False
    groups = [group for group in signature.groups if max(group) < len(signature.outputs)]
    inputs = math.prod(map(len, groups)) * 2 ** (len(signature.outputs) - len(set().union(*groups)))
    return semiring.evaluate(certified, semiring.COUNTING) == inputs


def only_in_source(source: Side, side: Side, space: Signature) -> State | None:
    """As `only_in`, but a large circuit is first walked, which settles it if its sums are decisions."""
    circuit = side.circuit
    assert circuit is not None
    if not _suits_a_walk(side, source):
        return only_in(source, side, space)
    sat = RecordingSat()
    solver, shared = solver_over(space, sat)
    _in_order_of(side, source).require(solver, shared)
    columns = side.circuit_symbols(side.own_symbols(solver, shared, {}))
    is_implied = descend(solver, sat.clauses, circuit, columns)
    if is_implied:
        return counterexample(solver, assuming(shared, side.view.bounds), shared)
    if is_implied is not None:
        values = solver.last_model({str(column): symbol for column, symbol in enumerate(columns)})
        if not accepts(circuit, np.array([list(values.values())], np.bool_))[0]:
            return solver.last_model(shared)
    return only_in(source, side, space)


def _fails_where_source_does(side: Side, source: Side, space: Signature) -> bool:
    """True with proof, from a walk of the circuit's negation. Neither side may have a private column."""
    assert side.circuit is not None
    sat = RecordingSat()
    solver, shared = solver_over(space, sat)
    all_hold = TRUE  # a chain, so that one literal of a context speaks for all the earlier conditions
    for condition in _in_order_of(side, source).conditions(solver, shared, {}):
        all_hold = solver.all([all_hold, condition])
    solver.require([[-all_hold]])
    columns = side.circuit_symbols(side.own_symbols(solver, shared, {}))
    return bool(descend(solver, sat.clauses, _negation(side.circuit), columns))


def _negation(circuit: Circuit) -> Circuit:
    """By De Morgan's laws."""
    gates = circuit.gates.copy()
    gates[:, 0] = np.where(gates[:, 0] == AND, OR, AND)
    gates[:, 1:] ^= gates[:, 1:] < circuit.leaves
    return Circuit(gates, circuit.root ^ (circuit.root < circuit.leaves), circuit.order)


def _suits_a_walk(side: Side, source: Side) -> bool:
    assert side.circuit is not None
    fewest_gates = _FEWEST_GATES_WALKED_FOR_A_GRAPH if has_graph_rule(source.theory) else _FEWEST_GATES_WALKED
    return not side.private and len(side.circuit.gates) >= fewest_gates


def _in_order_of(side: Side, source: Side) -> Side:
    """The source, with its graph rules spelt in the order of the side's circuit."""
    assert side.circuit is not None
    if not has_graph_rule(source.theory):
        return source
    names = side.theory.signature.names
    position = {names[column]: place for place, column in enumerate(side.circuit.order.tolist())}
    return replace(source, theory=along_order(source.theory, position))


def malformed_model(circuit: Circuit, is_certified: bool, theory: Theory) -> State | None:
    """A model of the circuit that breaks a domain rule, or whose indicators are wrong."""
    signature = theory.signature
    shown = replace(theory, signature=replace(signature, hidden=(), hidden_declarations={}), rules=())
    formulas = [rule.formula for rule in shown.hard_rules]
    if is_certified and signature.groups and _has_one_of_each(circuit, signature.groups):
        formulas = formulas[len(signature.groups) :]
    if is_certified:
        formulas = unproved(circuit, formulas, shown.columns)
    if not formulas:
        return None
    solver = Solver()
    symbols = solver.named(shown.columns)
    solver.require([[circuit_symbol(solver, circuit, list(symbols.values()), holds=True)]])
    return counterexample(solver, formula_symbols(solver, formulas, symbols), symbols)


def _has_one_of_each(circuit: Circuit, groups: list[tuple[int, ...]]) -> bool:
    """Every model has a true column in each group, and no more true ones in all than there are groups."""
    most_true = [0] * circuit.leaves
    for group in groups:
        for column in group:
            most_true[literal_node(column + 1)] += 1
    for kind, left, right in circuit.gates.tolist():
        a, b = most_true[left], most_true[right]
        most_true.append(a + b if kind == AND else max(a, b))
    some_value = Clauses.of([[column + 1 for column in group] for group in groups])
    return most_true[circuit.root] <= len(groups) and bool(implies_clauses(circuit, some_value).all())


def _renumbered(clauses: Clauses, columns: Iterable[int]) -> Clauses:
    numbers = np.array([-1, *columns], np.int32) + 1
    return replace(clauses, literals=np.sign(clauses.literals) * numbers[np.abs(clauses.literals)])
