"""The gates of a sweep, level by level from the last. They are smooth as they are made."""

import numpy as np

from semc import limits
from semc.circuit.circuit import AND, FALSE, OR, TRUE, Circuit, Ints, leaf_count, true_leaf
from semc.circuit.gates import pruned
from semc.compiler.machines.frontier import distinct_rows
from semc.compiler.sweep.mdd import Level
from semc.compiler.sweep.product import UNMARKED


class Layers:
    def __init__(self, columns: int) -> None:
        self._leaves = self._nodes = leaf_count(columns)
        self._gates = [np.empty((0, 3), np.int32)]
        self._marks = [np.empty((0, 2), np.int32)]

    def circuit(self, root: int, order: list[int]) -> Circuit:
        return pruned(
            np.concatenate(self._gates), root, np.array(order, np.int32), np.concatenate(self._marks)
        )

    def tests(self, level: Level) -> Ints:
        """For each value, the node that says "this value, and no other"."""
        true = true_leaf(np.array(level.columns, np.int32))
        if level.is_boolean:
            return np.append(true + 1, true)
        if len(true) > 1:
            none_before = self._running(AND, true[:-1] + 1)
            none_after = self._running(AND, true[:0:-1] + 1)[::-1]
            true[1:] = self._add(AND, true[1:], none_before)
            true[:-1] = self._add(AND, true[:-1], none_after)
        return true

    def marked(self, nodes: Ints, weights: Ints) -> Ints:
        """The nodes, each times its weight if it has one."""
        has_weight = weights != UNMARKED
        pairs = np.column_stack([nodes[has_weight], weights[has_weight]])
        kept, numbers = distinct_rows(pairs)
        copies = self._add(AND, pairs[kept, 0], TRUE)
        self._marks.append(np.column_stack([copies, pairs[kept, 1]]))
        nodes = nodes.copy()
        nodes[has_weight] = copies[numbers]
        return nodes

    def decide(self, tests: Ints, children: Ints, marks: Ints) -> Ints:
        """For each state, the sum over the values of test × child × marks.

        `children` is (states, values), and `marks` has a further axis of weights.
        """
        marks = np.where(children[..., None] == FALSE, UNMARKED, marks)
        tests, values = self._merged(tests, np.concatenate([children[..., None], marks], axis=2))
        children, marks = children[:, values], marks[:, values]
        alive = children != FALSE
        pairs = np.column_stack([np.broadcast_to(tests, alive.shape)[alive], children[alive]])
        kept, numbers = distinct_rows(pairs)
        products, below = pairs[kept, 0], pairs[kept, 1]
        products[below != TRUE] = self._add(AND, products[below != TRUE], below[below != TRUE])
        live_terms = products[numbers]
        for weights in marks[alive].T:
            live_terms = self.marked(live_terms, weights)

        # The terms that most states have come first, so that their partial sums are shared.
        _, kinds, counts = np.unique(live_terms, return_inverse=True, return_counts=True)
        terms, uses = np.zeros(alive.shape, np.int32), np.zeros(alive.shape, np.int64)
        terms[alive], uses[alive] = live_terms, counts[kinds]
        return self._sums(np.take_along_axis(terms, np.argsort(-uses, axis=1, kind="stable"), axis=1))

    def _merged(self, tests: Ints, outcomes: Ints) -> tuple[Ints, np.ndarray]:
        """One test for each set of values that no state tells apart, and one value of each set."""
        kept, kinds = distinct_rows(outcomes.transpose(1, 0, 2).reshape(len(tests), -1))
        if len(kept) == len(tests):
            return tests, np.arange(len(tests))
        sets = np.split(np.argsort(kinds, kind="stable"), np.cumsum(np.bincount(kinds))[:-1])
        sets.sort(key=lambda values: values[0])
        merged = [self._running(OR, tests[values])[-1] for values in sets]
        return np.array(merged, np.int32), np.array([values[0] for values in sets])

    def _sums(self, terms: Ints) -> Ints:
        """The sum of each row, whose false terms come last. Rows that start alike share gates."""
        order = np.lexsort(terms.T[::-1])
        terms = terms[order]
        is_new = terms != FALSE
        lengths = is_new.sum(axis=1)
        is_new[1:] &= np.logical_or.accumulate(terms[1:] != terms[:-1], axis=1)
        is_new[:, 0] = False
        partial = np.zeros(terms.shape, np.int32)
        partial[is_new] = np.arange(self._nodes, self._nodes + is_new.sum())
        partial = np.maximum.accumulate(partial, axis=0)  # a shared sum is the newest above it
        partial[:, 0] = terms[:, 0]
        self._add(OR, terms[is_new], partial[:, :-1][is_new[:, 1:]])
        sums = np.empty(len(terms), np.int32)
        sums[order] = partial[np.arange(len(terms)), np.maximum(lengths - 1, 0)]
        return sums

    def _running(self, kind: int, nodes: Ints) -> Ints:
        """The first node, the first two joined, the first three, and so on."""
        joined = np.arange(self._nodes - 1, self._nodes - 1 + len(nodes), dtype=np.int32)
        joined[0] = nodes[0]
        if len(nodes) > 1:
            self._add(kind, nodes[1:], joined[:-1])
        return joined

    def _add(self, kind: int, left: Ints, right: Ints | int) -> Ints:
        gates = np.empty((len(left), 3), np.int32)
        gates[:, 0], gates[:, 1], gates[:, 2] = kind, left, right
        self._gates.append(gates)
        self._nodes += len(gates)
        limits.CIRCUIT_EDGES.check(2 * (self._nodes - self._leaves))
        return np.arange(self._nodes - len(gates), self._nodes, dtype=np.int32)
