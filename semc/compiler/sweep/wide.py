"""Boolean problems with one very wide rule.

On such a rule the search takes quadratic time, and so does PySDD, with 48 KiB of stack for each variable.
One ordered diagram of the whole problem takes linear time, and has the gates that the SDD would.
"""

import numpy as np

from semc.circuit.circuit import AND, OR, Draft, true_leaf
from semc.compiler.algebra import OverBudgetError, at_most_one, build_formula
from semc.compiler.effort import Effort
from semc.compiler.lowered import Leaf
from semc.compiler.orders import best_linear_order
from semc.compiler.problem import Problem, literals_of
from semc.compiler.structure import Structure
from semc.compiler.sweep.mdd import Level, Mdd
from semc.compiler.sweep.roles import projected
from semc.logic.formula import And, Or

_WIDE = 12_000  # variables in one rule
_WORK_PER_VARIABLE = 400


def has_wide_rule(problem: Problem) -> bool:
    if problem.variables <= _WIDE:
        return False
    rules = [*problem.clauses, *problem.groups, *map(literals_of, problem.formulas)]
    return max(map(len, rules), default=0) > _WIDE


def compile_wide(structure: Structure, effort: Effort) -> Draft | None:
    """None if the diagram is not narrow."""
    problem, order = structure.problem, best_linear_order(structure).columns
    mdd = Mdd([Level((column,), True) for column in order], _WORK_PER_VARIABLE * len(order), effort)
    parts = [*map(Leaf, problem.fixed), *(Or(map(Leaf, clause)) for clause in problem.clauses)]
    parts += [*map(at_most_one, problem.groups), *problem.formulas]
    try:
        root = mdd.spelt_out(build_formula(mdd, And(parts), mdd.position))
        if hidden := {level for level, column in enumerate(order) if column >= problem.shown}:
            root = projected(mdd, root, hidden)
    except OverBudgetError:
        return None

    draft, became = Draft(problem.shown), {mdd.false: mdd.false, mdd.true: mdd.true}
    for node in mdd.below(root):
        true = true_leaf(order[mdd.level_of[node]])
        branches = zip((true + 1, true), mdd.children[node], strict=True)
        became[node] = draft.gate(OR, [draft.gate(AND, (test, became[child])) for test, child in branches])
    draft.root = became[root]
    draft.order = np.array([column for column in order if column < problem.shown], np.int32)
    return draft
