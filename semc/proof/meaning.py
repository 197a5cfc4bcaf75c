"""Finding a state that one constraint allows and another does not, or proving that there is none."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from semc import semiring
from semc.circuit.circuit import AND, Circuit, literal_node
from semc.circuit.queries import accepts, implies_clauses, model_breaking
from semc.logic.formula import And
from semc.logic.signature import Signature
from semc.logic.theory import Clauses, Rule, Theory
from semc.proof.derived import definitions
from semc.proof.descent import RecordingSat, descend
from semc.proof.encoding import circuit_symbol, formula_symbols, own_clauses, rule_clauses
from semc.proof.solver import FALSE, TRUE, Solver, State, Symbols, assuming
from semc.proof.space import View
from semc.proof.summaries import unproved

_MOST_CASES = 4096
_FEWEST_GATES_WALKED = 20_000  # the solver takes fewer whole in less time than Numba takes for the walk


@dataclass(frozen=True)
class Side:
    """A theory, or a circuit over its columns. It allows a shared state that private values can complete."""

    theory: Theory
    view: View
    circuit: Circuit | None = None

    @property
    def private(self) -> list[str]:
        """The columns that are neither shared, nor indicators, which follow from the others."""
        signature = self.theory.signature
        hidden = signature.hidden if self.circuit is None else ()
        visible = signature.names[: signature.visible + signature.ends]
        return [*(name for name in visible if name not in self.view.shared), *hidden]

    def own_symbols(self, solver: Solver, shared: Symbols, private: Symbols) -> Symbols:
        symbols = {name: shared[other] for name, other in self.view.shared.items()} | private
        signature = self.theory.signature
        indicators = signature.names[signature.compiled - signature.indicators : signature.compiled]
        return symbols | dict(
            zip(indicators, formula_symbols(solver, self.theory.indicated, symbols), strict=True)
        )

    def require(self, solver: Solver, shared: Symbols) -> Symbols:
        """Returns the symbols of its own columns."""
        symbols = self.own_symbols(solver, shared, solver.named(self.private))
        solver.require([literal] for literal in assuming(shared, self.view.bounds))
        if self.circuit is None:
            solver.require(own_clauses(self.theory, symbols))
            solver.require([root] for root in self._rule_symbols(solver, symbols))
        else:
            solver.require(
                [[circuit_symbol(solver, self.circuit, self.circuit_symbols(symbols), holds=True)]]
            )
        return symbols

    def conditions(self, solver: Solver, shared: Symbols, private: State) -> list[int]:
        """Symbols of which one can be false just where, with these private values, the side fails."""
        constants = {name: TRUE if value else FALSE for name, value in private.items()}
        symbols = self.own_symbols(solver, shared, constants)
        bounds = assuming(shared, self.view.bounds)
        if self.circuit is not None:
            return [
                *bounds,
                -circuit_symbol(solver, self.circuit, self.circuit_symbols(symbols), holds=False),
            ]
        clauses = [solver.any(clause) for clause in own_clauses(self.theory, symbols)]
        return [*bounds, *clauses, *solver.conjuncts(self._rule_symbols(solver, symbols))]

    def _rule_symbols(self, solver: Solver, symbols: Symbols) -> list[int]:
        rules = (*self.theory.domain_rules, *self.theory.rules)
        return formula_symbols(solver, [rule.formula for rule in rules], symbols)

    def circuit_symbols(self, symbols: Symbols) -> list[int]:
        signature = self.theory.signature
        return [symbols[name] for name in signature.names[: signature.compiled]]


def solver_over(space: Signature, sat: RecordingSat | None = None) -> tuple[Solver, Symbols]:
    """A solver whose solutions are the states of the signature."""
    solver = Solver(sat)
    symbols = solver.named(space.names)
    solver.require(rule_clauses(solver, Theory(space).domain_rules, symbols))
    return solver, symbols


def only_in(side: Side, other: Side, space: Signature) -> State | None:
    """A state that one side allows and the other does not.

    Each candidate that some private values of the other rescue rules out every state that those rescue.
    """
    search, symbols = solver_over(space)
    side.require(search, symbols)
    private = other.private
    if not private:
        return counterexample(search, other.conditions(search, symbols, {}), symbols)
    rescue, rescue_symbols = solver_over(space)
    own = other.require(rescue, rescue_symbols)
    while (state := search.model(symbols)) is not None:
        values = rescue.model({name: own[name] for name in private}, assuming(rescue_symbols, state))
        if values is None:
            break
        search.require([[-condition for condition in other.conditions(search, symbols, values)]])
    return state


def counterexample(solver: Solver, conditions: list[int], symbols: Symbols) -> State | None:
    """A solution that breaks a condition. They are proved in turn, so that each rests on those before it."""
    size = 1 + len(conditions) // _MOST_CASES
    for start in range(0, len(conditions), size):
        case = solver.all(conditions[start : start + size])
        if (state := solver.model(symbols, [-case])) is not None:
            return state
        solver.require([[case]])
    return None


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
    return only_in(side, replace(source, theory=rest), space)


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
    if side.private or len(circuit.gates) < _FEWEST_GATES_WALKED:
        return only_in(source, side, space)
    sat = RecordingSat()
    solver, shared = solver_over(space, sat)
    source.require(solver, shared)
    columns = side.circuit_symbols(side.own_symbols(solver, shared, {}))
    is_implied = descend(solver, sat.clauses, circuit, columns)
    if is_implied:
        return counterexample(solver, assuming(shared, side.view.bounds), shared)
    if is_implied is not None:
        values = solver.last_model({str(column): symbol for column, symbol in enumerate(columns)})
        if not accepts(circuit, np.array([list(values.values())], np.bool_))[0]:
            return solver.last_model(shared)
    return only_in(source, side, space)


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
