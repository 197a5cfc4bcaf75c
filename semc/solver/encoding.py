"""A theory as a CP-SAT model. The gates of the proofs give its meaning, but for what CP-SAT takes whole."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from semc.logic.formula import Formula, Linear, Variable, conjuncts, fold
from semc.logic.graph_rules import GraphRule
from semc.logic.structured import Arithmetic
from semc.logic.theory import Theory, Transitions
from semc.proof.encoding import gate_symbol, own_clauses
from semc.proof.scores import counted_symbols
from semc.proof.solver import FALSE, TRUE
from semc.query.batch import Spans
from semc.query.columns import Columns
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

        self.model.require(own_clauses(theory, self._named))
        self._require([rule.formula for rule in theory.hard_rules])
        # For each weight of a score, the symbols that it counts.
        self.counted: list[list[int]] = [[] for _ in range(signature.score_weights)]
        for name, score in signature.scores.items():
            counted = counted_symbols(self.model, theory, name, self._named)
            self.counted[score.start : score.stop] = [[s for s in own if s != FALSE] for own in counted]
            if isinstance(counts := theory.scores[name].counts, Transitions):
                self._balance_steps(counts.declaration)

    def _require(self, formulas: list[Formula]) -> None:
        parts = [part for formula in formulas for part in conjuncts(formula)]
        for rule in [part for part in parts if isinstance(part, GraphRule)]:
            parts += [part for condition in self._require_graph_rule(rule) for part in conjuncts(condition)]
        sums = [(part, weights) for part in parts if (weights := _weights(part)) is not None]
        gates = [part for part in parts if not isinstance(part, GraphRule) and _weights(part) is None]
        symbols = iter(self._symbols_of([*gates, *(arg for part, _ in sums for arg in part.args)]))
        self.model.require([[next(symbols)] for _ in gates])
        for part, weights in sums:
            args = [next(symbols) for _ in part.args]
            if set(weights) == {1}:
                self.model.require_count(args, *_range(part, weights))
            else:
                self.model.require_sum(zip(weights, args, strict=True), *_range(part, weights))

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

    def _balance_steps(self, declaration: str) -> None:
        """One step leaves each value and one enters it. The gates imply that; their relaxation does not."""
        model, array = self.model, self.theory.signature.declarations[declaration]
        positions = self.symbols[array.start : array.stop].reshape(array.column_shape).tolist()
        for place, (before, after) in enumerate(pairwise(positions), 1):
            if after[0] == FALSE:
                break
            end = FALSE if array.first_end is None else int(self.symbols[array.first_end + place])
            for a in before:
                model.require_count([-a, *(model.all([a, b]) for b in [*after, end])], 1, 1)
            for b in after:
                model.require_count([-b, *(model.all([a, b]) for a in before)], 1, 1)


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
