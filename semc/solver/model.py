"""A CP-SAT model that is given gates, as the SAT solver of the proofs is, and also sums and circuits."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from ortools.sat.python.cp_model import CpModel, Domain

from semc.proof.solver import FALSE, TRUE, Solver

Solution = NDArray[np.int64]  # the value of each of CP-SAT's variables
Arc = tuple[int, int, int]  # a tail, a head, and the symbol that says it is taken
Terms = Iterable[tuple[int, int]]  # a weight, and the symbol or integer that it multiplies


class Model(Solver):
    """Symbol s is CP-SAT's variable s - 1. An integer is a symbol with a wider domain, never negated."""

    def __init__(self) -> None:
        self.cp_model = CpModel()
        self._proto = self.cp_model.proto
        self._proto.variables.add().domain.extend([1, 1])  # TRUE
        super().__init__(_Clauses(self.cp_model))

    def fresh(self) -> int:
        return self.integer(0, 1)

    def integer(self, least: int, most: int) -> int:
        self._proto.variables.add().domain.extend([least, most])
        return super().fresh()

    def bare_gate(self, inputs: Sequence[int]) -> int:
        """What `all` gives for these from now on, with no clauses: the caller must tie it to them."""
        return FALSE if FALSE in inputs else self._gates.setdefault(frozenset(inputs), self.fresh())

    def require_sum(self, terms: Terms, low: int, high: int, only_if: Sequence[int] = ()) -> None:
        terms = [(weight, symbol) for weight, symbol in terms if weight and symbol != FALSE]
        add_sum(self.cp_model, terms, Domain(low, high), only_if)

    def require_count(self, symbols: Sequence[int], low: int, high: int) -> None:
        """CP-SAT reasons best about the common counts when it is told which they are."""
        symbols = [symbol for symbol in symbols if symbol != FALSE]
        are_distinct = 0 < len(set(map(abs, symbols))) == len(symbols)
        if are_distinct and low <= 1 and high == 1:
            constraint = self._proto.constraints.add()
            count = constraint.exactly_one if low == 1 else constraint.at_most_one
            count.literals.extend(literals(symbols))
        else:
            self.require_sum([(1, symbol) for symbol in symbols], low, high)

    def sum_within(self, terms: Terms, low: int, high: int) -> int:
        terms, gate, within = list(terms), self.fresh(), Domain(low, high)
        add_sum(self.cp_model, terms, within, only_if=[gate])
        add_sum(self.cp_model, terms, within.complement(), only_if=[-gate])
        return gate

    def require_circuit(self, arcs: Sequence[Arc]) -> None:
        """The true arcs are one cycle, and a loop at each other node."""
        possible = [(tail, head, symbol) for tail, head, symbol in arcs if symbol != FALSE or tail == head]
        tails, heads, symbols = zip(*possible, strict=True)
        circuit = self._proto.constraints.add().circuit
        circuit.tails.extend(tails)
        circuit.heads.extend(heads)
        circuit.literals.extend(literals(symbols))


class _Clauses:
    """Stands where the SAT solver would."""

    def __init__(self, cp_model: CpModel) -> None:
        self._cp_model = cp_model

    def add_clause(self, clause: Sequence[int]) -> None:
        add_clause(self._cp_model, clause)

    def append_formula(self, clauses: Iterable[Sequence[int]]) -> None:
        for clause in clauses:
            self.add_clause(clause)


def copy_of(cp_model: CpModel) -> CpModel:
    twin = CpModel()
    twin.proto.copy_from(cp_model.proto)
    return twin


def values_of(symbols: Sequence[int] | NDArray[np.int64], solution: Solution) -> NDArray[np.int64]:
    symbols = np.asarray(symbols, np.int64)
    values = solution[np.abs(symbols) - 1]
    return np.where(symbols > 0, values, 1 - values)


def literals(symbols: Iterable[int]) -> list[int]:
    """CP-SAT writes the negation of variable v as -v - 1."""
    return [symbol - 1 if symbol > 0 else symbol for symbol in symbols]


def set_value(cp_model: CpModel, symbol: int, value: int) -> None:
    """Whatever its domain was."""
    domain = cp_model.proto.variables[symbol - 1].domain
    domain[0] = domain[1] = value


def add_clause(cp_model: CpModel, symbols: Iterable[int]) -> None:
    cp_model.proto.constraints.add().bool_or.literals.extend(literals(symbols) or literals([FALSE]))


def add_facts(cp_model: CpModel, symbols: Iterable[int]) -> None:
    cp_model.proto.constraints.add().bool_and.literals.extend(literals([TRUE, *symbols]))


def add_sum(cp_model: CpModel, terms: Terms, allowed: Domain, only_if: Sequence[int] = ()) -> None:
    weights, constant = by_variable(terms)
    constraint = cp_model.proto.constraints.add()
    constraint.enforcement_literal.extend(literals(only_if))
    constraint.linear.vars.extend(list(weights))
    constraint.linear.coeffs.extend(list(weights.values()))
    constraint.linear.domain.extend(allowed.addition_with(Domain(-constant, -constant)).flattened_intervals())


def by_variable(terms: Terms) -> tuple[dict[int, int], int]:
    """The same sum as a weight for each of CP-SAT's variables, and a constant."""
    weights: dict[int, int] = defaultdict(int)
    constant = 0
    for weight, symbol in terms:
        if symbol > 0:
            weights[symbol - 1] += weight
        else:
            weights[-symbol - 1] -= weight
            constant += weight
    return weights, constant
