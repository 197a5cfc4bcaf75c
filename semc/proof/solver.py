"""A SAT solver that is given gates. Each gate's symbol is true exactly when the gate is."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pysat.solvers import Cadical195

TRUE, FALSE = 1, -1

Symbols = dict[str, int]  # by column name; a negative symbol is a negation
State = dict[str, int]  # 0 or 1, by column name


class Solver:
    def __init__(self, sat: Any = None) -> None:
        """`sat` takes the clauses in CaDiCaL's place, through `add_clause` and `append_formula`."""
        self._sat = Cadical195() if sat is None else sat
        self._sat.add_clause([TRUE])
        self._symbols = 1
        self._gates: dict[frozenset[int], int] = {}
        self._inputs: dict[int, frozenset[int]] = {}

    def fresh(self) -> int:
        self._symbols += 1
        return self._symbols

    def named(self, names: Iterable[str]) -> Symbols:
        return {name: self.fresh() for name in names}

    def all(self, inputs: Iterable[int]) -> int:
        key = frozenset(inputs) - {TRUE}
        if FALSE in key:
            return FALSE
        if len(key) < 2:
            return next(iter(key), TRUE)
        if key not in self._gates:
            gate = self._gates[key] = self.fresh()
            self._inputs[gate] = key
            self._sat.add_clause([gate, *[-symbol for symbol in key]])
            for symbol in key:
                self._sat.add_clause([-gate, symbol])
        return self._gates[key]

    def any(self, inputs: Iterable[int]) -> int:
        return -self.all([-symbol for symbol in inputs])

    def choose(self, test: int, if_true: int, if_false: int) -> int:
        if if_true == if_false:
            return if_true
        return self.any([self.all([test, if_true]), self.all([-test, if_false])])

    def differ(self, a: int, b: int) -> int:
        if abs(a) == abs(b):
            return FALSE if a == b else TRUE
        return self.any([self.all([a, -b]), self.all([-a, b])])

    def conjuncts(self, symbols: Iterable[int]) -> list[int]:
        """What the outermost conjunctions among the symbols join, oldest first."""
        seen, stack = {TRUE}, list(symbols)
        while stack:
            symbol = stack.pop()
            if symbol not in seen:
                seen.add(symbol)
                stack += self._inputs.get(symbol, ())
        return sorted(seen - self._inputs.keys() - {TRUE}, key=abs)

    def require(self, clauses: Iterable[list[int]]) -> None:
        self._sat.append_formula([clause or [FALSE] for clause in clauses])

    def is_satisfiable(self, assumptions: Sequence[int], conflicts: int) -> bool | None:
        """None if the solver passes that many conflicts."""
        self._sat.conf_budget(max(1, conflicts))
        return self._sat.solve_limited(assumptions)

    def model(self, symbols: Mapping[str, int], assumptions: Sequence[int] = ()) -> State | None:
        """The values of the named symbols in some solution, or None if there is none."""
        return self.last_model(symbols) if self._sat.solve(assumptions) else None

    def last_model(self, symbols: Mapping[str, int]) -> State:
        true = set(self._sat.get_model())
        return {name: int(symbol in true) for name, symbol in symbols.items()}

    def last_core(self) -> set[int]:
        """Assumptions that were enough for the last call to find no solution."""
        return set(self._sat.get_core() or ())

    @property
    def conflicts(self) -> int:
        return self._sat.accum_stats()["conflicts"]


def assuming(symbols: Mapping[str, int], state: Mapping[str, int]) -> list[int]:
    return [symbols[name] if value else -symbols[name] for name, value in state.items()]
