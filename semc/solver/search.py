"""The search for one row: a solution, or the cheapest that a limit on work allows."""

from typing import NamedTuple

import numpy as np
from ortools.sat.python.cp_model import INFEASIBLE, MODEL_INVALID, OPTIMAL, UNKNOWN, CpModel, CpSolver

from semc.errors import LimitError
from semc.solver.costs import Costs, total
from semc.solver.model import Solution, add_clause, by_variable, copy_of, set_value
from semc.solver.strategies import CLAUSES, GREEDY, NEIGHBOURHOODS, RELAXATION, THOROUGH
from semc.solver.trees import Tree
from semc.solver.workers import Workers

MOST_WORK_FOR_ANY = 300.0  # of the search for a first solution, unless a row is allowed more than that
_QUICK_TRY = 0.3
_LEAST_WORK_OF_A_ROUND = 0.002  # CP-SAT does not count the reading of a model


class Outcome(NamedTuple):
    solution: Solution | None
    is_proved: bool  # to be the cheapest; or, with no solution, that there is none
    work: float = 0.0


def any_solution(model: CpModel, workers: Workers, work: float = 0.0) -> Solution | None:
    """None if there is none."""
    limit = max(work, MOST_WORK_FOR_ANY)
    # Clause learning is quickest, but only the relaxation sees that ten pigeons cannot have nine holes.
    for strategy, allowed in ((CLAUSES, _QUICK_TRY), (RELAXATION, _QUICK_TRY), (THOROUGH, limit)):
        outcome = _run(model, workers, strategy, allowed)
        if outcome.solution is not None or outcome.is_proved:
            return outcome.solution
    raise LimitError(
        f"a search of {limit:g} units of work neither found a state that obeys the constraint and what is "
        "given, nor proved that there is none"
    )


def minimise(
    model: CpModel, trees: list[Tree], workers: Workers, costs: Costs, work: float, start: Solution | None
) -> Outcome:
    """With no solution only if there is none: the limit on work is for improving one, and for the proof."""
    if not costs:
        return Outcome(any_solution(model, workers, work) if start is None else start, True)
    best, spent = start, 0.0
    if trees:
        model = copy_of(model)
        outcome = _by_cuts(model, trees, workers, costs, 0.2 * work)
        if outcome.is_proved:
            return outcome
        spent = outcome.work
    # Each strategy runs until this share of the work has been spent in all.
    for strategy, share in ((RELAXATION, 0.3), (NEIGHBOURHOODS, 0.7), (THOROUGH, 1.0)):
        outcome = _run(_aimed(model, costs, best), workers, strategy, share * work - spent)
        spent += outcome.work
        if outcome.is_proved:
            return outcome._replace(work=spent)
        best = _cheapest_of([best, outcome.solution], costs)
        if strategy is RELAXATION:
            greedy = _run(_ordered(model, costs), workers, GREEDY, _QUICK_TRY)
            best = _cheapest_of([best, greedy.solution], costs)
        if best is None and (best := any_solution(model, workers, work)) is None:
            return Outcome(None, True, spent)
    return Outcome(best, False, spent)


def _by_cuts(model: CpModel, trees: list[Tree], workers: Workers, costs: Costs, work: float) -> Outcome:
    """Allow the trees cycles, and cut off each that the best solution has. The model keeps the cuts."""
    loose, spent = _aimed(model, costs, None), 0.0
    for tree in trees:
        set_value(loose, tree.has_depths, 0)
    while True:
        solution, is_proved, used = _run(loose, workers, RELAXATION, work - spent)
        spent += max(used, _LEAST_WORK_OF_A_ROUND)
        if solution is None or not is_proved:
            return Outcome(None, is_proved, spent)
        cuts = [cut for tree in trees for cut in tree.cuts(solution)]
        if not cuts:
            for tree in trees:
                tree.write_depths(solution)
            return Outcome(solution, True, spent)
        for cut in cuts:
            add_clause(model, cut)
            add_clause(loose, cut)


def _cheapest_of(solutions: list[Solution | None], costs: Costs) -> Solution | None:
    found = [solution for solution in solutions if solution is not None]
    return min(found, key=lambda solution: total(costs, solution), default=None)


def _aimed(model: CpModel, costs: Costs, hint: Solution | None) -> CpModel:
    aimed, (weights, _) = copy_of(model), by_variable((cost, symbol) for symbol, cost in costs.items())
    aimed.proto.objective.vars.extend(list(weights))
    aimed.proto.objective.coeffs.extend(list(weights.values()))
    if hint is not None:
        aimed.proto.solution_hint.vars.extend(range(len(hint)))
        aimed.proto.solution_hint.values.extend(hint.tolist())
    return aimed


def _ordered(model: CpModel, costs: Costs) -> CpModel:
    """The greatest cost is avoided first."""
    ordered = copy_of(model)
    decisions = ordered.proto.search_strategy.add().exprs
    for symbol in sorted(costs, key=lambda symbol: -abs(costs[symbol])):
        to_lower = decisions.add()
        to_lower.vars.append(abs(symbol) - 1)
        to_lower.coeffs.append(1 if symbol * costs[symbol] > 0 else -1)
    return ordered


def _run(model: CpModel, workers: Workers, strategy: str, work: float) -> Outcome:
    if work <= 0:
        return Outcome(None, False)
    solver = CpSolver()
    is_understood = solver.parameters.parse_text_format(strategy)
    assert is_understood, strategy
    solver.parameters.num_workers = 1
    solver.parameters.absolute_gap_limit = 0
    solver.parameters.max_deterministic_time = work
    status = workers.solve(solver, model)
    assert status != MODEL_INVALID, model.validate()
    if status in (INFEASIBLE, UNKNOWN):
        return Outcome(None, status == INFEASIBLE, solver.deterministic_time)
    solution = np.array(solver.response_proto.solution, np.int64)
    return Outcome(solution, status == OPTIMAL, solver.deterministic_time)
