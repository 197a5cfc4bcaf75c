"""Costs too large for CP-SAT's integers, as masks are, settled exactly from their leading digits down.

Each round minimises the costs as rounded to a coarse unit. A solution that is really cheaper can exceed that
minimum only by what it saves on the remainders. So the next round has the remainders as its costs, and that
small excess as a new integer, which costs one unit each.
"""

import math

import numpy as np
from ortools.sat.python.cp_model import CpModel, Domain

from semc.solver.costs import Costs, total
from semc.solver.model import Solution, add_facts, add_sum, copy_of
from semc.solver.search import Outcome, minimise
from semc.solver.trees import Tree
from semc.solver.workers import Workers

_LARGEST_COST = 2**32
_COARSE_STEPS = 2**16

Ceilings = dict[int, int]  # of the integers among the costs


def cheapest(model: CpModel, trees: list[Tree], workers: Workers, costs: Costs, work: float) -> Outcome:
    """As `minimise`, for costs of any size."""
    left, is_proved = costs, True
    found: list[Solution] = []
    ceilings: Ceilings = {}
    while True:
        is_last = max(map(abs, left.values()), default=0) <= _LARGEST_COST
        unit, coarse, rests = (1, left, {}) if is_last else _coarsened(left)
        start = found[-1] if found else None
        outcome = minimise(model, trees, workers, coarse, work if is_last else work / 2, start)
        if outcome.solution is None:
            return outcome
        found.append(solution := outcome.solution)
        work, is_proved = work - outcome.work, is_proved and outcome.is_proved
        if is_last:
            return Outcome(min(found, key=lambda each: total(costs, each)), is_proved)

        model, budget = copy_of(model), total(left, solution) - _least(left, ceilings)
        if too_dear := {symbol for symbol, cost in left.items() if cost > budget and symbol not in ceilings}:
            add_facts(model, [-symbol for symbol in sorted(too_dear)])
            left = {symbol: cost for symbol, cost in left.items() if symbol not in too_dear}
            continue
        slack = (total(rests, solution) - _least(rests, ceilings)) // unit
        excess, least = model.new_int_var(0, slack, "").index + 1, total(coarse, solution)
        add_sum(model, [*zip(coarse.values(), coarse, strict=True), (-1, excess)], Domain(least, least))
        found[-1], ceilings[excess] = np.append(solution, 0), slack
        left = (rests | {excess: unit}) if slack else rests


def _coarsened(costs: Costs) -> tuple[int, Costs, Costs]:
    """A unit, each cost to the nearest of those, and the remainders. The unit of equal masks is a mask."""
    step = max(map(abs, costs.values())) // _COARSE_STEPS
    steps = {symbol: (cost + step // 2) // step for symbol, cost in costs.items()}
    common = math.gcd(*steps.values())
    coarse = {symbol: count // common for symbol, count in steps.items() if count}
    rests = {symbol: cost - step * steps[symbol] for symbol, cost in costs.items()}
    return step * common, coarse, {symbol: rest for symbol, rest in rests.items() if rest}


def _least(costs: Costs, ceilings: Ceilings) -> int:
    """That the total could be, whatever the rules."""
    return sum([cost * ceilings.get(symbol, 1) for symbol, cost in costs.items() if cost < 0])
