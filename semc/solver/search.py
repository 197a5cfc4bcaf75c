"""The search for one row: its cheapest solution within a limit on work, or just any solution."""

from typing import NamedTuple

import numpy as np
from ortools.sat.python.cp_model import INFEASIBLE, MODEL_INVALID, OPTIMAL, UNKNOWN, CpModel, CpSolver, Domain

from semc.errors import LimitError
from semc.solver.costs import LARGEST_COST, Costs, Solution, coarsened, total
from semc.solver.model import add_facts, add_sum, by_variable
from semc.solver.workers import Workers

MOST_WORK_FOR_ANY = 300.0  # of a search for any solution at all, unless the caller allows more

_NO_PREPARATION = "cp_model_presolve: false cp_model_probing_level: 0 symmetry_level: 0"
# The whole linear relaxation comes first: where its optimum is a solution, that ends the search.
_RELAXATION = (
    f"{_NO_PREPARATION} linearization_level: 2 add_lp_constraints_lazily: false root_lp_iterations: 100000"
)
# CP-SAT's searches, with those of a solution's neighbourhoods, in turns that do not depend on the clock.
_PORTFOLIO = "interleave_search: true"
_CLAUSES = f"{_NO_PREPARATION} linearization_level: 0"
_SHARE_OF_RELAXATION = 0.3


class Outcome(NamedTuple):
    solution: Solution | None
    is_proved: bool  # to be the cheapest; or, with no solution, that there is none


class Search:
    """It owns its model, and adds to it."""

    def __init__(self, model: CpModel, workers: Workers, work: float) -> None:
        self._model, self._workers, self._work_left = model, workers, work
        self._work_for_any = max(work, MOST_WORK_FOR_ANY)

    def any(self) -> Solution | None:
        """None if there is none. The limit on work does not apply."""
        self._model.clear_objective()
        self._model.clear_hints()
        # Clause learning is quickest, but only the relaxation sees that ten pigeons cannot have nine holes.
        for parameters, share in ((_CLAUSES, 0.001), (_RELAXATION, 0.003), ("", 0.996)):
            outcome = self._run(parameters, share * self._work_for_any)
            if outcome.solution is not None or outcome.is_proved:
                return outcome.solution
        raise LimitError(
            f"a search of {self._work_for_any:g} units of work neither found a state that obeys the "
            "constraint, nor proved that there is none"
        )

    def cheapest(self, costs: Costs) -> Outcome:
        """Costs that are too large, as masks are, are settled from their leading digits down."""
        left, is_proved = costs, True
        found: list[Solution] = []
        most: dict[int, int] = {}  # of each integer among the costs
        while True:
            is_last = max(map(abs, left.values()), default=0) <= LARGEST_COST
            unit, coarse, rests = (1, left, {}) if is_last else coarsened(left)
            outcome = self._minimise(coarse, self._work_left / (1 if is_last else 2), found[-1:])
            if outcome.solution is None:
                return outcome
            found.append(outcome.solution)
            is_proved &= outcome.is_proved
            if is_last:
                return Outcome(min(found, key=lambda solution: total(costs, solution)), is_proved)
            if len(affordable := self._affordable(left, most, found[-1])) < len(left):
                left = affordable
                continue
            # A cheaper solution can exceed this one's coarse cost only by what it saves on the rest.
            slack = (total(rests, found[-1]) - _least(rests, most)) // unit
            excess = self._excess(coarse, total(coarse, found[-1]), slack)
            found[-1], most[excess] = np.append(found[-1], 0), slack
            left = (rests | {excess: unit}) if slack else rests

    def _affordable(self, costs: Costs, most: dict[int, int], solution: Solution) -> Costs:
        """Rule out whatever by itself costs more than this solution does."""
        budget = total(costs, solution) - _least(costs, most)
        add_facts(self._model, [-s for s, cost in costs.items() if cost > budget and s not in most])
        return {symbol: cost for symbol, cost in costs.items() if cost <= budget or symbol in most}

    def _excess(self, costs: Costs, least: int, slack: int) -> int:
        """A new integer, from 0 to the slack: how far the costs' total is above the least."""
        excess = self._model.new_int_var(0, slack, "").index + 1
        terms = [(cost, symbol) for symbol, cost in costs.items()]
        add_sum(self._model, [*terms, (-1, excess)], Domain(least, least))
        return excess

    def _minimise(self, costs: Costs, work: float, earlier: list[Solution]) -> Outcome:
        """With no solution only if there is none."""
        found, work_at_end = list(earlier), self._work_left - work
        for parameters, share in ((_RELAXATION, _SHARE_OF_RELAXATION), (_PORTFOLIO, 1)):
            self._aim(costs, found)
            outcome = self._run(parameters, share * (self._work_left - work_at_end))
            if outcome.is_proved:
                return outcome
            if outcome.solution is not None:
                found.append(outcome.solution)
            elif not found:
                if (solution := self.any()) is None:
                    return Outcome(None, True)
                found.append(solution)
            found = [min(found, key=lambda solution: total(costs, solution))]
        return Outcome(found[0], not costs)

    def _aim(self, costs: Costs, hints: list[Solution]) -> None:
        self._model.clear_objective()
        self._model.clear_hints()
        if costs:
            weights, _ = by_variable((cost, symbol) for symbol, cost in costs.items())
            self._model.proto.objective.vars.extend(list(weights))
            self._model.proto.objective.coeffs.extend(list(weights.values()))
        for hint in hints:
            self._model.proto.solution_hint.vars.extend(range(len(hint)))
            self._model.proto.solution_hint.values.extend(hint.tolist())

    def _run(self, parameters: str, work: float) -> Outcome:
        if work <= 0:
            return Outcome(None, False)
        solver = CpSolver()
        solver.parameters.parse_text_format(parameters)
        solver.parameters.num_workers = 1
        solver.parameters.absolute_gap_limit = 0
        solver.parameters.max_deterministic_time = work
        status = self._workers.solve(solver, self._model)
        assert status != MODEL_INVALID, self._model.validate()
        if self._model.has_objective():
            self._work_left -= solver.deterministic_time
        if status in (INFEASIBLE, UNKNOWN):
            return Outcome(None, status == INFEASIBLE)
        return Outcome(np.array(solver.response_proto.solution, np.int64), status == OPTIMAL)


def _least(costs: Costs, most: dict[int, int]) -> int:
    """That the total could be, whatever the rules."""
    return sum([cost * most.get(symbol, 1) for symbol, cost in costs.items() if cost < 0])
