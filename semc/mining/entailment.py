"""Whether a rule follows from others, by SAT."""

from collections.abc import Iterable, Sequence

import numpy as np

from semc.auditing.findings import soft_rules
from semc.logic.formula import Bounds
from semc.logic.theory import Theory
from semc.mining.caps import Cap, Found, Literal, column_of, false, is_true, negated, true
from semc.proof.encoding import rule_clauses, theory_clauses
from semc.proof.numbers import count_within
from semc.proof.solver import Solver

_MOST_CONFLICTS = 2000  # past this, a rule is kept: it is true of the labels, if perhaps not needed


class Prover:
    """Holds the known constraint. A hard rule must follow from hard ones, and a soft rule from any."""

    def __init__(self, known: Theory) -> None:
        self._solver = solver = Solver()
        symbols = solver.named(known.columns)
        self._columns = list(symbols.values())
        solver.require(theory_clauses(solver, known, symbols))
        self._with_soft = solver.fresh()
        solver.require(
            [-self._with_soft, *clause] for clause in rule_clauses(solver, soft_rules(known), symbols)
        )
        self._gates: dict[Cap, int] = {}

    def require(self, rules: Iterable[Found]) -> None:
        self._solver.require(
            [self.gate(found.cap)] + [-self._with_soft] * (not found.is_hard) for found in rules
        )

    def follows(self, found: Found, further: Sequence[Found] = ()) -> bool:
        cap = found.cap
        premises = [self.gate(other.cap) for other in further if other.is_hard or not found.is_hard]
        premises.append(-self._with_soft if found.is_hard else self._with_soft)
        denial = list(map(self.symbol, cap.literals)) if cap.is_clause else [-self.gate(cap)]
        if self._solver.is_satisfiable([*denial, *premises], _MOST_CONFLICTS) is not False:
            return False
        # Soft rules may contradict each other, and then prove nothing.
        return found.is_hard or self._solver.is_satisfiable(premises, _MOST_CONFLICTS) is not False

    def conflict(self, state: np.ndarray, rules: Sequence[Found]) -> list[Found]:
        """Hard rules that no values for the state's unknown labels satisfy together, if there are such."""
        labels = [self.symbol(true(c) if state[c] else false(c)) for c in np.flatnonzero(state >= 0).tolist()]
        hard = [found for found in rules if found.is_hard]
        if self._solver.model({}, [*labels, *(self.gate(found.cap) for found in hard)]) is not None:
            return []
        core = self._solver.last_core()
        return [found for found in hard if self.gate(found.cap) in core]

    def symbol(self, literal: Literal) -> int:
        return self._columns[column_of(literal)] * (1 if is_true(literal) else -1)

    def gate(self, cap: Cap) -> int:
        if cap not in self._gates:
            if cap.is_clause:
                self._gates[cap] = self._solver.any(self.symbol(negated(x)) for x in cap.literals)
            else:
                bounds = Bounds((1,) * len(cap.literals), 0, cap.most)
                self._gates[cap] = count_within(self._solver, bounds, list(map(self.symbol, cap.literals)))
        return self._gates[cap]


def without_implied(known: Theory, rules: Sequence[Found]) -> list[Found]:
    """Of rules that imply each other, the earlier stays."""
    prover, waiting, kept = Prover(known), list(dict.fromkeys(rules)), []
    while waiting:
        if not prover.follows(found := waiting.pop(), waiting):
            kept.append(found)
            prover.require([found])
    return kept[::-1]


def without_contradicted(known: Theory, rules: Sequence[Found], states: np.ndarray) -> list[Found]:
    """A partial row can obey `a -> b` and `b -> c`, but not both. The rule with the least evidence yields."""
    prover, kept = Prover(known), list(rules)
    for state in states:
        while conflict := prover.conflict(state, kept):
            kept.remove(min(conflict, key=lambda found: found.evidence))
    return kept
