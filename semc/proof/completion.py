"""Whether the unknown values of a state can be chosen so that a formula, or a whole theory, holds."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from semc.errors import LimitError
from semc.logic.evaluate import Bools, formulas_hold
from semc.logic.formula import Formula, variables_in
from semc.logic.theory import Theory
from semc.proof.conflict import MOST_CONFLICTS
from semc.proof.derived import definitions
from semc.proof.encoding import formula_symbols, theory_clauses
from semc.proof.solver import Solver, Symbols

States = NDArray[np.int8]  # (rows, all of a theory's columns): 0, 1, or -1 for unknown


def have_models(theory: Theory, states: States) -> Bools:
    solver = Solver()
    symbols = solver.named(theory.columns)
    solver.require(theory_clauses(solver, theory, symbols))
    return _are_satisfiable(solver, symbols, states)


def known_literals(symbols: Symbols, state: States) -> list[int]:
    numbers = np.fromiter(symbols.values(), np.int64)
    return np.where(state == 1, numbers, -numbers)[state >= 0].tolist()


class Completion:
    """Takes one formula at a time, in a solver that holds only it and the domain rules that touch it."""

    def __init__(self, theory: Theory) -> None:
        self._theory = theory
        self._domain_rules: dict[str, list[Formula]] = defaultdict(list)
        for rule in theory.domain_rules:
            for variable in variables_in([rule.formula]):
                self._domain_rules[variable.name].append(rule.formula)

    def can_hold(self, formula: Formula, states: States) -> Bools:
        names = list(dict.fromkeys(variable.name for variable in variables_in([formula])))
        own = states[:, self._columns(names)]
        result = formulas_hold([formula], {name: column for column, name in enumerate(names)}, own == 1)[0]
        partial = np.flatnonzero((own < 0).any(axis=1))
        if len(partial):
            solver, symbols = self._solver_of(formula)
            result[partial] = _are_satisfiable(solver, symbols, states[partial][:, self._columns(symbols)])
        return result

    def with_defined_values(self, states: States) -> States:
        """With each unknown derived or hidden value that a definition gives from known ones."""
        states = states.copy()
        for formula, defined in definitions(self._theory):
            names = sorted(defined)
            inputs = self._columns({variable.name for variable in variables_in([formula])} - defined)
            outputs = self._columns(names)
            solver, symbols = self._solver_of(formula)
            wanted, columns = {name: symbols[name] for name in names}, self._columns(symbols)
            is_due = (states[:, inputs] >= 0).all(axis=1) & (states[:, outputs] < 0).any(axis=1)
            for row in np.flatnonzero(is_due):
                if found := solver.model(wanted, known_literals(symbols, states[row, columns])):
                    states[row, outputs] = list(found.values())
        return states

    def _columns(self, names: Iterable[str]) -> list[int]:
        return [self._theory.columns[name] for name in names]

    def _solver_of(self, formula: Formula) -> tuple[Solver, Symbols]:
        formulas, waiting = {id(formula): formula}, [formula]
        names: dict[str, None] = {}
        while waiting:
            for variable in variables_in([waiting.pop()]):
                names[variable.name] = None
                unseen = [rule for rule in self._domain_rules[variable.name] if id(rule) not in formulas]
                formulas |= {id(rule): rule for rule in unseen}
                waiting += unseen
        solver = Solver()
        symbols = solver.named(names)
        roots = formula_symbols(solver, list(formulas.values()), symbols)
        solver.require([root] for root in roots)
        return solver, symbols


def _are_satisfiable(solver: Solver, symbols: Symbols, states: States) -> Bools:
    verdicts: dict[bytes, bool | None] = {}
    result = np.empty(len(states), np.bool_)
    for row, state in enumerate(states):
        key = state.tobytes()
        if key not in verdicts:
            verdicts[key] = solver.is_satisfiable(known_literals(symbols, state), MOST_CONFLICTS)
        if verdicts[key] is None:
            raise LimitError(
                f"a search of {MOST_CONFLICTS:,} conflicts could not tell whether any values for a row's "
                "unknown labels satisfy the constraint"
            )
        result[row] = verdicts[key]
    return result
