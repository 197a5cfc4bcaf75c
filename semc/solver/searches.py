"""The rows of a batch that need CP-SAT. Each has a model and a search of its own, so none affects another."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from ortools.sat.python.cp_model import CpModel

from semc.forks import no_fork
from semc.logic.evaluate import Bools
from semc.logic.theory import Theory
from semc.query.batch import Spans
from semc.query.columns import Columns
from semc.solver.costs import UNITS_IN_A_NAT, known_symbols, problem_of, total
from semc.solver.encoding import Encoding
from semc.solver.model import add_clause, add_facts, copy_of, values_of
from semc.solver.scaling import cheapest
from semc.solver.search import any_solution
from semc.solver.workers import Workers

_LARGEST_SHORTFALL = int(np.finfo(np.float64).max) * UNITS_IN_A_NAT


class Ranked(NamedTuple):
    state: Bools  # of all the theory's columns
    shortfall: float  # of its log-weight below the first's
    is_proved: bool


class Searches:
    def __init__(self, theory: Theory, columns: Columns) -> None:
        self._theory, self._columns = theory, columns
        self._encodings: dict[Spans, Encoding] = {}

    def completions(self, known: NDArray[np.int8]) -> list[Bools | None]:
        """For each row, a model that agrees with it, if there is one."""
        workers, encodings = Workers(), [self._encoding(row) for row in known]

        def complete(row: int) -> Bools | None:
            model = _with_facts(encodings[row], known_symbols(encodings[row], known[row]))
            solution = any_solution(model, workers)
            return None if solution is None else values_of(encodings[row].symbols, solution) == 1

        return workers.map(complete, range(len(known)))

    def best(
        self, k: int, known: NDArray[np.int8], logits: np.ndarray, weights: np.ndarray, work: float
    ) -> list[list[Ranked]]:
        """For each row, its best k models, or all that it has. Each search rules out the earlier states."""
        workers, encodings = Workers(), [self._encoding(row) for row in known]

        def rank(row: int) -> list[Ranked]:
            encoding = encodings[row]
            facts, costs = problem_of(encoding, known[row], logits[row], weights[row])
            model, outputs = _with_facts(encoding, facts), encoding.symbols[: logits.shape[1]]
            found: list[tuple[int, Bools]] = []
            ranks_proved = 0  # a rank is proved only if all before it are
            for _ in range(k):
                solution, is_proved, _ = cheapest(model, encoding.trees, workers, costs, work)
                if solution is None:
                    break
                if is_proved and ranks_proved == len(found):
                    ranks_proved += 1
                state = values_of(encoding.symbols, solution) == 1
                found.append((total(costs, solution), state))
                add_clause(model, np.where(state[: len(outputs)], -outputs, outputs).tolist())
            found.sort(key=lambda pair: pair[0])
            return [
                Ranked(state, _in_nats(cost - found[0][0]), is_proved=place < ranks_proved)
                for place, (cost, state) in enumerate(found)
            ]

        return workers.map(rank, range(len(known)))

    def _encoding(self, known: NDArray[np.int8]) -> Encoding:
        """Lengths are rounded up to a power of two, so that a few encodings serve all rows."""
        spans = []
        for name, declared in zip(self._columns.sequences, self._columns.declared, strict=True):
            ends = known[self._theory.signature.sequences[name].first_end :][:declared]
            longest = max(1, int(np.count_nonzero(ends != 1)))
            spans.append(min(declared, 1 << (longest - 1).bit_length()))
        key = tuple(spans)
        if key not in self._encodings:
            with no_fork():
                self._encodings.setdefault(key, Encoding(self._theory, self._columns, key))
        return self._encodings[key]


def _in_nats(shortfall: int) -> float:
    return min(shortfall, _LARGEST_SHORTFALL) / UNITS_IN_A_NAT


def _with_facts(encoding: Encoding, facts: list[int]) -> CpModel:
    model = copy_of(encoding.model.cp_model)
    add_facts(model, facts)
    return model
