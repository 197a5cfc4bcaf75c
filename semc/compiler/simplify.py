"""An equivalent problem with fewer variables and shorter clauses, and so often a far narrower one.

Everything here follows from unit propagation, whose result is the same in any solver and on any machine.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

from pysat.solvers import Minisat22

from semc.circuit.circuit import literal_node, signed_literal
from semc.compiler.problem import Problem, problem_of
from semc.logic.signature import Signature
from semc.logic.theory import Clauses, Theory

Clause = tuple[int, ...]  # signed literals, sorted

_LONGEST_TRIED = 12  # clause, for a literal that it can do without
_LEAST_GAIN = 0.02  # the share of the literals that a round must remove to earn another
_BASE_WORK, _WORK_PER_LITERAL = 300_000, 150  # in literals propagated
_WORK_PER_CALL = 20


def simplified(problem: Problem) -> Problem:
    pairs = ((a ^ 1, b ^ 1) for group in problem.groups for a, b in combinations(group, 2))
    state = _Simplifier(tuple(sorted(map(signed_literal, clause))) for clause in (*problem.clauses, *pairs))
    while state.clauses and not state.is_unsatisfiable and state.work > 0:
        before = state.literals
        state.probe()
        state.strengthen()
        if state.literals > (1 - _LEAST_GAIN) * before:
            break

    clauses = [()] if state.is_unsatisfiable else state.clauses
    signature = Signature(tuple(map(str, range(problem.variables))))
    left = problem_of(
        Theory(signature, Clauses.of([*clauses, *((literal,) for literal in sorted(state.true))]))
    )
    true, twins = set(left.fixed), {}
    for variable in sorted(state.equal):
        own, other = literal_node(variable), literal_node(state.resolved(variable))
        if other in true or other ^ 1 in true:
            true.add(own if other in true else own ^ 1)
        else:
            twins[own] = other
    return replace(left, shown=problem.shown, fixed=sorted({*problem.fixed, *true}), twins=twins)


class _Simplifier:
    def __init__(self, clauses: Iterable[Clause]) -> None:
        self.clauses = list(dict.fromkeys(clauses))
        self.true: set[int] = set()
        self.equal: dict[int, int] = {}  # a variable, and a literal of a lower one
        self.is_unsatisfiable = False
        self.work = _BASE_WORK + _WORK_PER_LITERAL * self.literals

    @property
    def literals(self) -> int:
        return sum(map(len, self.clauses))

    def resolved(self, literal: int) -> int:
        while abs(literal) in self.equal:
            literal = self.equal[literal] if literal > 0 else -self.equal[-literal]
        return literal

    def probe(self) -> None:
        """What both values of a variable imply is true. What flips with the variable is its twin."""
        units: set[int] = set()
        equal: dict[int, int] = {}
        with Minisat22(bootstrap_with=self.clauses) as solver:
            for variable in sorted({abs(literal) for clause in self.clauses for literal in clause}):
                if self.work <= 0:
                    break
                if variable in equal or variable in units or -variable in units:
                    continue
                if_true, if_false = (self._implied(solver, [side]) for side in (variable, -variable))
                if if_true is None or if_false is None:
                    units.add(-variable if if_true is None else variable)
                    continue
                shorter, longer = sorted((if_true, if_false), key=len)
                if len(shorter) > 1:
                    side, others = variable if shorter is if_true else -variable, set(longer)
                    units.update(others.intersection(shorter))
                    for literal in shorter:
                        if -literal in others and abs(literal) > variable:
                            equal.setdefault(abs(literal), side if literal > 0 else -side)
        self.equal |= equal
        if equal:
            renamed = {
                side * variable: self.resolved(side * variable) for variable in equal for side in (1, -1)
            }
            self._rename(renamed)
        self._assume({self.resolved(literal) for literal in units})

    def strengthen(self) -> None:
        """A clause does without a literal if the rest of it cannot be false."""
        shortened: list[Iterable[int]] = []
        pairs = {clause for clause in self.clauses if len(clause) == 2}
        with Minisat22(bootstrap_with=self.clauses) as solver:
            for clause in self.clauses:
                kept = clause
                if 2 < len(clause) <= _LONGEST_TRIED and self.work > 0:
                    if not pairs.isdisjoint(combinations(clause, 2)):
                        continue
                    for literal in clause:
                        negated = [-other for other in kept if other != literal]
                        if len(negated) > 1 and self._implied(solver, negated) is None:
                            kept = tuple(other for other in kept if other != literal)
                shortened.append(kept)
        self.clauses = list(dict.fromkeys(map(tuple, shortened)))

    def _implied(self, solver: Minisat22, assumed: list[int]) -> list[int] | None:
        """None after a conflict."""
        is_possible, implied = solver.propagate(assumed)
        self.work -= _WORK_PER_CALL + is_possible * len(implied)
        return implied if is_possible else None

    def _rename(self, renamed: dict[int, int]) -> None:
        clauses, touched = [], renamed.keys()
        for clause in self.clauses:
            if not touched.isdisjoint(clause):
                literals = {renamed.get(literal, literal) for literal in clause}
                if len(set(map(abs, literals))) < len(literals):
                    continue  # it always holds
                clause = tuple(sorted(literals))
            clauses.append(clause)
        self.clauses = list(dict.fromkeys(clauses))

    def _assume(self, units: set[int]) -> None:
        """After this, no clause is a unit, and none mentions a variable that is fixed."""
        units |= {clause[0] for clause in self.clauses if len(clause) == 1}
        if not units:
            return
        with Minisat22(bootstrap_with=[clause for clause in self.clauses if len(clause) > 1]) as solver:
            solver.add_clause([top := max(map(abs, units)), -top])  # so that it knows each variable
            implied = self._implied(solver, sorted(units))
        if implied is None:
            self.clauses, self.is_unsatisfiable = [], True
            return
        self.true.update(implied)
        true, false = self.true, {-literal for literal in self.true}
        open_clauses = (clause for clause in self.clauses if true.isdisjoint(clause))
        shortened = (
            c if false.isdisjoint(c) else tuple(x for x in c if x not in false) for c in open_clauses
        )
        self.clauses = list(dict.fromkeys(shortened))
