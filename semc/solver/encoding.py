"""A theory as a CP-SAT model. The gates of the proofs give its meaning, but for what CP-SAT takes whole."""

from collections.abc import Sequence

import numpy as np

from semc.logic.formula import Formula, Linear, Variable, conjuncts, fold
from semc.logic.graph_rules import GraphRule
from semc.logic.signature import Declaration
from semc.logic.structured import Arithmetic, Regular
from semc.logic.theory import Theory, Transitions
from semc.proof.encoding import gate_symbol, own_clauses
from semc.proof.scores import counted_symbols
from semc.proof.solver import FALSE, TRUE
from semc.query.batch import Spans
from semc.query.columns import Columns
from semc.solver.chains import define_steps, require_accepted, require_equation
from semc.solver.model import Model
from semc.solver.paths import PATHS, require_path
from semc.solver.trees import Tree, require_joined

_LARGEST_SUM = 2**48  # CP-SAT's integers have 64 bits, and it needs room to combine sums


class Encoding:
    """For sequences of at most these lengths."""

    def __init__(self, theory: Theory, columns: Columns, spans: Spans) -> None:
        self.theory, self.model = theory, Model()
        self.trees: list[Tree] = []
        signature = theory.signature
        # For each column, its symbol. A position past the spans has ended.
        self.symbols = np.full(len(signature.names), FALSE, np.int64)
        self.symbols[signature.visible : signature.visible + signature.ends] = TRUE
        free = [*columns.kept(spans), *range(signature.visible + signature.ends, len(signature.names))]
        self.symbols[free] = [self.model.fresh() for _ in free]
        self._named = dict(zip(signature.names, self.symbols.tolist(), strict=True))

        counts = [score.counts for score in theory.scores.values()]
        for name in sorted({own.declaration for own in counts if isinstance(own, Transitions)}):
            self._define_steps(signature.declarations[name])
        self.model.require(own_clauses(theory, self._named))
        self._require([rule.formula for rule in theory.hard_rules])
        # For each weight of a score, the symbols that it counts.
        self.counted: list[list[int]] = [[] for _ in range(signature.score_weights)]
        for name, score in signature.scores.items():
            counted = counted_symbols(self.model, theory, name, self._named)
            self.counted[score.start : score.stop] = [[s for s in own if s != FALSE] for own in counted]

    def _define_steps(self, array: Declaration) -> None:
        positions = self.symbols[array.start : array.stop].reshape(array.column_shape).tolist()
        ends = [FALSE] * len(positions)
        if array.first_end is not None:
            ends = self.symbols[array.first_end :][: len(positions)].tolist()
        define_steps(self.model, positions, ends)

    def _require(self, formulas: list[Formula]) -> None:
        parts = [part for formula in formulas for part in conjuncts(formula)]
        for rule in [part for part in parts if isinstance(part, GraphRule)]:
            parts += [part for condition in self._require_graph_rule(rule) for part in conjuncts(condition)]
        parts = [part for part in parts if not isinstance(part, GraphRule)]
        whole = [part for part in parts if _is_taken_whole(part)]
        gates = [part for part in parts if not _is_taken_whole(part)]
        symbols = iter(self._symbols_of([*gates, *(arg for part in whole for arg in part.args)]))
        self.model.require([[next(symbols)] for _ in gates])
        for part in whole:
            self._require_whole(part, [next(symbols) for _ in part.args])

    def _require_whole(self, formula: Formula, args: list[int]) -> None:
        if isinstance(formula, Regular):
            require_accepted(self.model, formula, args)
        elif isinstance(formula, Arithmetic) and _has_carries(formula):
            require_equation(self.model, formula, args)
        else:
            weights = _weights(formula)
            assert weights is not None
            if set(weights) == {1}:
                self.model.require_count(args, *_range(formula, weights))
            else:
                self.model.require_sum(zip(weights, args, strict=True), *_range(formula, weights))

    def _require_graph_rule(self, rule: GraphRule) -> list[Formula]:
        """Returns the ordinary formulas that must hold besides."""
        if isinstance(rule, PATHS):
            require_path(self.model, rule, [self._symbols_of(block) for block in rule.blocks])
            return []
        conditions, links, members = rule.meaning()
        if tree := require_joined(self.model, rule.graph, self._symbols_of(links), self._symbols_of(members)):
            self.trees.append(tree)
        return conditions

    def _symbols_of(self, formulas: Sequence[Formula]) -> list[int]:
        return fold(formulas, self._gate)

    def _gate(self, formula: Formula, args: list[int]) -> int:
        if isinstance(formula, Variable):
            return self._named[formula.name]
        if (weights := _weights(formula)) is not None:
            return self.model.sum_within(zip(weights, args, strict=True), *_range(formula, weights))
        return gate_symbol(self.model, formula, args)


def _is_taken_whole(formula: Formula) -> bool:
    has_carries = isinstance(formula, Arithmetic) and _has_carries(formula)
    return isinstance(formula, Regular) or has_carries or _weights(formula) is not None


def _has_carries(formula: Arithmetic) -> bool:
    """Whether it is an equation of several places, each of which CP-SAT can hold."""
    last = max((place for _, place in formula.addends), default=0)
    sizes = [formula.base, formula.low // formula.base**last, *(v for own, _ in formula.addends for v in own)]
    is_equation = formula.low == formula.high and not formula.modulus
    return is_equation and last > 0 and sum(map(abs, sizes)) <= _LARGEST_SUM


def _weights(formula: Formula) -> list[int] | None:
    """Of each argument, if the formula bounds a sum that CP-SAT can hold."""
    if isinstance(formula, Linear):
        weights = list(formula.bounds.weights)
    elif isinstance(formula, Arithmetic) and not formula.modulus:
        weights = [value * formula.base**place for values, place in formula.addends for value in values]
    else:
        return None
    return weights if sum(map(abs, weights)) <= _LARGEST_SUM else None


def _range(formula: Formula, weights: list[int]) -> tuple[int, int]:
    """The bounds of that sum, brought near enough to fit a machine integer."""
    assert isinstance(formula, Linear | Arithmetic)
    bounds = formula.bounds if isinstance(formula, Linear) else formula
    beyond = 1 + sum(map(abs, weights))
    low, high = (min(max(bound, -beyond), beyond) for bound in (bounds.low, bounds.high))
    return (low, high) if low <= high else (beyond, beyond)
