"""Formulas and circuits as clauses in a SAT solver. Each gate's symbol is true exactly when the gate is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

from pysat.solvers import Cadical195

from semc.circuit.circuit import AND, Circuit
from semc.logic.formula import (
    And,
    Bounds,
    Formula,
    Graph,
    Iff,
    Implies,
    Linear,
    Not,
    Or,
    SimplePath,
    Variable,
    Xor,
    fold,
)
from semc.logic.theory import Theory

TRUE, FALSE = 1, -1
_MOST_COUNTER_CELLS = 500_000


class Encoding:
    def __init__(self) -> None:
        self.solver = Cadical195(bootstrap_with=[[TRUE]])
        self._symbols = 1
        self._gates: dict[frozenset[int], int] = {}

    def fresh(self) -> int:
        self._symbols += 1
        return self._symbols

    def named(self, names: Iterable[str]) -> dict[str, int]:
        return {name: self.fresh() for name in names}

    def model(self, symbols: Mapping[str, int], assumptions: Sequence[int] = ()) -> dict[str, int] | None:
        """The values of the named symbols in some solution, or None if there is none."""
        if not self.solver.solve(assumptions):
            return None
        true = set(self.solver.get_model())
        return {name: int(symbol in true) for name, symbol in symbols.items()}

    def all(self, inputs: Iterable[int]) -> int:
        key = frozenset(inputs) - {TRUE}
        if FALSE in key or len(key) < 2:
            return FALSE if FALSE in key else next(iter(key), TRUE)
        if key not in self._gates:
            gate = self._gates[key] = self.fresh()
            self.solver.append_formula(
                [[gate, *(-symbol for symbol in key)], *([-gate, symbol] for symbol in key)]
            )
        return self._gates[key]

    def any(self, inputs: Iterable[int]) -> int:
        return -self.all(-symbol for symbol in inputs)

    def differ(self, a: int, b: int) -> int:
        return self.any([self.all([a, -b]), self.all([-a, b])])

    def clauses(self, theory: Theory, symbols: Mapping[str, int]) -> list[list[int]]:
        """The theory as clauses over the symbols: its own, then one for each rule."""
        by_column = [0, *(symbols[name] for name in theory.columns)]
        own = [[by_column[x] if x > 0 else -by_column[-x] for x in clause] for clause in theory.clauses]

        def gate(formula: Formula, args: list[int]) -> int:
            return symbols[formula.name] if isinstance(formula, Variable) else self._gate(formula, args)

        return own + [[root] for root in fold([rule.formula for rule in theory.rules], gate)]

    def require(self, clauses: Iterable[list[int]]) -> None:
        self.solver.append_formula([clause or [FALSE] for clause in clauses])

    def circuit(self, circuit: Circuit, symbols: Sequence[int], holds: bool) -> None:
        """Require the circuit to hold, or to fail. A gate's symbol only has to imply that of it."""
        sign = 1 if holds else -1
        nodes = [-sign * TRUE, sign * TRUE, *(sign * side * symbol for symbol in symbols for side in (1, -1))]
        for kind, left, right in circuit.gates.tolist():
            gate, a, b = self.fresh(), nodes[left], nodes[right]
            self.solver.append_formula(
                [[-gate, a], [-gate, b]] if (kind == AND) == holds else [[-gate, a, b]]
            )
            nodes.append(gate)
        self.require([[nodes[circuit.root]]])

    def _gate(self, formula: Formula, args: list[int]) -> int:
        match formula:
            case Not():
                return -args[0]
            case And():
                return self.all(args)
            case Or():
                return self.any(args)
            case Xor():
                return reduce(self.differ, args, FALSE)
            case Implies():
                return self.any([-args[0], args[1]])
            case Iff():
                return -self.differ(*args)
            case Linear():
                return self._within(formula.bounds, args)
            case SimplePath():
                return self._path(formula.graph, args)
        raise TypeError(f"no encoding for {type(formula).__name__}")

    def _within(self, bounds: Bounds, args: list[int]) -> int:
        terms = [(abs(w), arg if w > 0 else -arg) for w, arg in zip(bounds.weights, args, strict=True) if w]
        shift, total = -sum(w for w in bounds.weights if w < 0), sum(w for w, _ in terms)
        low, past = bounds.low + shift, bounds.high + shift + 1
        largest = max([0, *(bound for bound in (low, past) if bound <= total)])
        by_counter = len(terms) * largest <= _MOST_COUNTER_CELLS
        cells = self._counter(terms, largest) if by_counter else self._binary_sum(terms)

        def reaches(bound: int) -> int:
            if not 0 < bound <= total:
                return FALSE if bound > 0 else TRUE
            if by_counter:
                return cells[bound]
            enough = TRUE
            for place, digit in enumerate(cells):
                enough = self.all([digit, enough]) if bound >> place & 1 else self.any([digit, enough])
            return enough

        return self.all([reaches(low), -reaches(past)])

    def _counter(self, terms: list[tuple[int, int]], largest: int) -> list[int]:
        """Entry s says that the sum is at least s."""
        cells = [TRUE] + [FALSE] * largest
        for weight, symbol in terms:
            cells = [
                self.any([cell, self.all([symbol, cells[max(0, s - weight)]])])
                for s, cell in enumerate(cells)
            ]
        return cells

    def _binary_sum(self, terms: list[tuple[int, int]]) -> list[int]:
        """The sum's digits, lowest first."""
        digits, carries = [], [FALSE]
        for place in range(sum(weight for weight, _ in terms).bit_length()):
            column, carries = (
                [FALSE, *carries, *(symbol for weight, symbol in terms if weight >> place & 1)],
                [],
            )
            while len(column) > 1:
                a, b, c = (column.pop() if column else FALSE for _ in range(3))
                column.append(self.differ(self.differ(a, b), c))
                carries.append(self.any([self.all([a, b]), self.all([c, self.differ(a, b)])]))
            digits.append(column[0])
        return digits

    def _path(self, graph: Graph, args: list[int]) -> int:
        """Two ends; each node has no link or two, counting its end as one; and the ends reach every link."""
        ends = args[len(graph.edges) :]
        links: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for (u, v), edge in zip(graph.edges, args, strict=False):
            links[u].append((edge, v))
            links[v].append((edge, u))
        reached = ends
        for _ in range(graph.nodes // 2):
            reached = [
                self.any([own, *(self.all([edge, reached[other]]) for edge, other in links[node])])
                for node, own in enumerate(reached)
            ]
        conditions = [self._within(Bounds((1,) * len(ends), 2, 2), ends)]
        for node, end in enumerate(ends):
            _, one, two, three = self._counter([(1, end), *((1, edge) for edge, _ in links[node])], 3)
            conditions.append(self.any([-one, self.all([two, -three, reached[node]])]))
        return self.all(conditions)
