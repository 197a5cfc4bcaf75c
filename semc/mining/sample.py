"""Rows of labels in the two forms that the searches read: a set for each literal, and counts of pairs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semc.forks import cached_property
from semc.mining.caps import Cap, Literal, false, true
from semc.mining.chance import Meetings
from semc.mining.rowsets import Overlaps, RowCounts, RowSet, row_sets

States = NDArray[np.int8]  # rows × columns: 0, 1, or -1 for unknown
_CHUNK_CELLS = 2**22  # with fewer than 2**24 rows in a chunk, float32 counts them exactly


class PairCounts(NamedTuple):
    """For each two columns, among the rows that know both."""

    rows: NDArray[np.int32]
    first: NDArray[np.int32]  # in which the first is true
    both: NDArray[np.int32]

    @classmethod
    def of(cls, states: States) -> PairCounts:
        width, is_partial = states.shape[1], states.min(initial=0) < 0
        shapes = [(width, width)] * 3 if is_partial else [(1, 1), (width, 1), (width, width)]
        rows, first, both = (np.zeros(shape, np.int32) for shape in shapes)
        step = _CHUNK_CELLS // max(width, 1) + width
        for start in range(0, len(states), step):
            chunk = states[start : start + step]
            are_true = (chunk == 1).astype(np.float32)
            both += (are_true.T @ are_true).astype(np.int32)
            if is_partial:
                are_known = (chunk >= 0).astype(np.float32)
                first += (are_true.T @ are_known).astype(np.int32)
                rows += (are_known.T @ are_known).astype(np.int32)
        if not is_partial:
            rows[:], first[:, 0] = len(states), both.diagonal()
        return cls(rows, first, both)

    def less(self, part: PairCounts) -> PairCounts:
        return PairCounts(*(whole - own for whole, own in zip(self, part, strict=True)))

    def meetings(
        self, ones: np.ndarray | int, others: np.ndarray | int, signs: tuple[bool, bool]
    ) -> Meetings:
        """How often these columns have these signs together. The two indices are broadcast."""
        both = self.both[ones, others]
        if self.first.shape == self.both.shape:
            total, own, full = self.rows[ones, others], self.first[ones, others], self.first[others, ones]
        else:  # every label is known
            zeros = np.zeros_like(both)
            total, own, full = (
                zeros + self.rows[0, 0],
                zeros + self.first[ones, 0],
                zeros + self.first[others, 0],
            )
        if not signs[0]:
            own, both = total - own, full - both
        if not signs[1]:
            full, both = total - full, own - both
        return Meetings(total, own, full, both)


class Sample:
    def __init__(self, states: States, pairs: PairCounts | None = None) -> None:
        self.states, self._pairs = states, pairs
        self.size, self.width = states.shape
        self.every_row: RowSet = (1 << self.size) - 1
        self.is_partial = bool(states.min(initial=0) < 0)
        trues = row_sets(states == 1)
        falses = row_sets(states == 0) if self.is_partial else [self.every_row ^ rows for rows in trues]
        self.rows: list[RowSet] = [rows for pair in zip(trues, falses, strict=True) for rows in pair]
        self.counts = np.array([rows.bit_count() for rows in self.rows], np.int64)  # by literal
        self.true_counts, self.false_counts = self.counts[::2], self.counts[1::2]
        self._latest: tuple[Cap, tuple[RowSet, RowSet]] | None = None

    @property
    def pairs(self) -> PairCounts:
        if self._pairs is None:
            self._pairs = PairCounts.of(self.states)
        return self._pairs

    def known(self, column: int) -> RowSet:
        return self.rows[true(column)] | self.rows[false(column)] if self.is_partial else self.every_row

    def counts_in(self, rows: RowSet) -> NDArray[np.int64]:
        """For each literal, in how many of these rows it holds."""
        counts = self._overlaps.of(rows)
        return counts if self.is_partial else np.column_stack([counts, rows.bit_count() - counts]).ravel()

    def meetings(self, full: RowSet) -> Meetings:
        """Of each literal with the full rows, among the rows that know its column."""
        both = self.counts_in(full)
        return Meetings(_with_negations(self.counts), self.counts, _with_negations(both), both)

    @cached_property
    def _overlaps(self) -> Overlaps:
        return Overlaps(self.rows if self.is_partial else self.rows[::2], self.size)

    def counted(self, literals: tuple[Literal, ...] | list[Literal]) -> RowCounts:
        return RowCounts(self.every_row, (self.rows[literal] for literal in literals))

    def full_and_broken(self, cap: Cap) -> tuple[RowSet, RowSet]:
        """The rows whose known labels reach the cap, and those that pass it."""
        if self._latest is None or self._latest[0] != cap:  # a cap is asked about several times in a row
            self._latest = cap, self.counted(cap.literals).at_and_above(cap.most)
        return self._latest[1]


def _with_negations(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.repeat(counts[::2] + counts[1::2], 2)
