"""Sorting a theory into the pieces that the back ends take, with fixed variables propagated.

Literals here are circuit nodes: `2 + 2c` for column c, and that plus one for its negation.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from semc.circuit.circuit import literal_nodes
from semc.compiler.groups import find_groups
from semc.compiler.lowered import Leaf, given, lowered
from semc.logic.formula import (
    And,
    Formula,
    Linear,
    Not,
    Or,
    Xor,
    conjuncts,
    fold,
    postorder,
)
from semc.logic.theory import Theory

_MOST_CLAUSES_PER_FORMULA = 16
_MOST_PROPAGATION_ROUNDS = 50

Cnf = list[list[int]]


@dataclass
class Problem:
    variables: int
    shown: int  # columns from here on are projected away
    fixed: list[int] = field(default_factory=list)  # literals that hold in every model
    clauses: Cnf = field(default_factory=list)
    groups: list[list[int]] = field(default_factory=list)  # at most one literal of each is true
    formulas: list[Formula] = field(default_factory=list)  # the rest; over `Leaf` nodes
    # Each literal that is nowhere else, and the one that it equals.
    twins: dict[int, int] = field(default_factory=dict)
    unsatisfiable: bool = False

    @property
    def widest_group(self) -> int:
        return max(map(len, self.groups), default=0)


def problem_of(theory: Theory) -> Problem:
    problem = Problem(len(theory.columns), theory.signature.compiled)
    _add_clauses(problem, theory)
    formulas = lowered([rule.formula for rule in theory.hard_rules], theory.columns)
    true: set[int] = set()
    for _ in range(_MOST_PROPAGATION_ROUNDS):
        problem.formulas = []
        for formula in conjuncts(And(formulas)):
            _add_formula(problem, formula)
        known = len(true)
        _propagate(problem, true)
        if len(true) == known or problem.unsatisfiable:
            break
        formulas = problem.formulas = given(problem.formulas, true)
    problem.fixed = sorted(true)
    return problem


def literals_of(formula: Formula) -> list[int]:
    return [part.literal for part in postorder([formula]) if isinstance(part, Leaf)]


def _add_clauses(problem: Problem, theory: Theory) -> None:
    nodes, starts = literal_nodes(theory.clauses.literals), theory.clauses.starts
    is_pair = np.diff(starts) == 2
    pairs = nodes[starts[:-1][is_pair, None] + np.arange(2)]
    proper = pairs[:, 0] >> 1 != pairs[:, 1] >> 1
    is_pair[is_pair] = proper
    problem.groups += find_groups(pairs[proper] ^ 1)
    others = np.flatnonzero(~is_pair)
    for start, stop in zip(starts[others].tolist(), starts[others + 1].tolist(), strict=True):
        _add_clause(problem, nodes[start:stop].tolist())


def _add_clause(problem: Problem, clause: list[int]) -> None:
    distinct = set(clause)
    if not any(literal ^ 1 in distinct for literal in distinct):
        problem.clauses.append(sorted(distinct))


def _add_formula(problem: Problem, formula: Formula) -> None:
    if isinstance(formula, Linear) and _add_cardinality(problem, formula):
        return
    clauses = fold([formula], _clausal_forms)[0][0]
    if clauses is None:
        problem.formulas.append(formula)
    for clause in clauses or ():
        _add_clause(problem, clause)


def _add_cardinality(problem: Problem, formula: Linear) -> bool:
    """Add a count over distinct literals if it is a group, a clause or units; say whether it was."""
    weights, low, high = formula.bounds
    literals = [_literal(arg) for arg in formula.args]
    if (
        set(weights) != {1}
        or not all(literals)
        or len({literal >> 1 for literal in literals}) < len(literals)
    ):
        return False
    if high == 0 or low == len(literals):
        problem.clauses += [[literal ^ (high == 0)] for literal in literals]
    elif low <= 1 and high in (1, len(literals)):
        problem.clauses += [sorted(literals)] * low
        problem.groups += [sorted(literals)] * (high == 1)
    else:
        return False
    return True


def _literal(formula: Formula) -> int:
    """The literal that a simplified formula is, or 0."""
    if isinstance(formula, Not):
        return formula.args[0].literal ^ 1 if isinstance(formula.args[0], Leaf) else 0
    return formula.literal if isinstance(formula, Leaf) else 0


def _clausal_forms(
    formula: Formula, args: list[tuple[Cnf | None, Cnf | None]]
) -> tuple[Cnf | None, Cnf | None]:
    """Clauses for the formula and for its negation, where they are few."""
    holds, fails = [arg[0] for arg in args], [arg[1] for arg in args]
    match formula:
        case Leaf():
            return [[formula.literal]], [[formula.literal ^ 1]]
        case Not():
            return fails[0], holds[0]
        case And():
            return _all_of(holds), _any_of(fails)
        case Or():
            return _any_of(holds), _all_of(fails)
        case Xor():
            odd, even = args[0]
            for yes, no in args[1:]:
                odd, even = (
                    _all_of([_any_of([odd, yes]), _any_of([even, no])]),
                    _all_of([_any_of([odd, no]), _any_of([even, yes])]),
                )
            return odd, even
    return None, None


def _all_of(parts: list[Cnf | None]) -> Cnf | None:
    if any(part is None for part in parts):
        return None
    clauses = [clause for part in parts for clause in part or ()]
    return clauses if len(clauses) <= max(_MOST_CLAUSES_PER_FORMULA, 2 * len(parts)) else None


def _any_of(parts: list[Cnf | None]) -> Cnf | None:
    count = 1
    for part in parts:
        count *= len(part or ())
        if part is None or count > _MOST_CLAUSES_PER_FORMULA:
            return None
    choices = product(*(part or () for part in parts))
    return [list({literal for clause in choice for literal in clause}) for choice in choices]


def _propagate(problem: Problem, true: set[int]) -> None:
    """Unit propagation, after which the clauses and groups mention no fixed variable."""
    queue = [clause[0] for clause in problem.clauses if len(clause) == 1]
    problem.unsatisfiable = not all(problem.clauses)
    if not queue:
        return
    in_clauses, in_groups = defaultdict(list), defaultdict(list)
    for index, clause in enumerate(problem.clauses):
        for literal in clause:
            in_clauses[literal].append(index)
    for group in problem.groups:
        for literal in group:
            in_groups[literal].append(group)
    open_literals = [len(clause) for clause in problem.clauses]
    for literal in queue:
        if literal in true:
            continue
        if literal ^ 1 in true:
            problem.unsatisfiable = True
            return
        true.add(literal)
        queue += [other ^ 1 for group in in_groups[literal] for other in group if other != literal]
        for index in in_clauses[literal ^ 1]:
            open_literals[index] -= 1
            if open_literals[index] == 1:
                queue += [other for other in problem.clauses[index] if other ^ 1 not in true]

    def unfixed(parts: Cnf) -> Cnf:
        return [[x for x in part if x ^ 1 not in true] for part in parts if true.isdisjoint(part)]

    problem.clauses = unfixed(problem.clauses)
    problem.groups = [group for group in unfixed(problem.groups) if len(group) > 1]
