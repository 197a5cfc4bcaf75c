"""Finding a state that one constraint allows and another does not, or proving that there is none."""

from dataclasses import dataclass

from semc.circuit.circuit import Circuit
from semc.logic.signature import Signature
from semc.logic.theory import Theory
from semc.proof.descent import RecordingSat
from semc.proof.encoding import circuit_symbol, formula_symbols, own_clauses, rule_clauses
from semc.proof.solver import FALSE, TRUE, Solver, State, Symbols, assuming
from semc.proof.space import View

_MOST_CASES = 4096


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
