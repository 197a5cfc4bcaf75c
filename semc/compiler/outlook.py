"""Whether PySDD is worth trying. Its work follows the states in the bags of a tree decomposition."""

import math

from semc.compiler.orders import MOST_SWEPT_STATES, best_linear_order
from semc.compiler.structure import WIDEST_CLIQUE, Structure

# Few variables, with as many exclusive pairs, can be tied so tightly that most states of a bag never occur.
_FEW_VARIABLES = 300
_MOST_BITS_IF_TIGHT, _MOST_BITS = 44, 23
_BITS_OF_ANY_RULE = 8  # a clause or a group fills a bag, and yet has only a few states
_DENSE_PAIRS = 4  # for each variable: one value then settles much of a bag


def sdd_may_finish(structure: Structure) -> bool:
    """Only clauses and groups are judged. Any other rule brings a budget of its own."""
    problem = structure.problem
    if problem.formulas or structure.aligned is not None:
        return True
    open_variables = problem.variables - len(problem.fixed)
    binary = sum(len(clause) == 2 for clause in problem.clauses)
    pairs = binary + sum(math.comb(len(group), 2) for group in problem.groups)
    if binary == len(problem.clauses) and pairs >= _DENSE_PAIRS * open_variables:
        return True
    widths = [len(part) for part in problem.clauses + problem.groups]
    widest_rule = max((width for width in widths if width <= WIDEST_CLIQUE), default=0)
    bits = math.log2(structure.eliminations(1)[0].cost) - max(0, widest_rule - _BITS_OF_ANY_RULE)
    is_tight = open_variables <= min(pairs, _FEW_VARIABLES)
    if bits <= (_MOST_BITS_IF_TIGHT if is_tight else _MOST_BITS):
        return True
    return problem.widest_group > 2 and best_linear_order(structure).states <= MOST_SWEPT_STATES
