"""Moving each row's kept positions to the front of sequences that are about as long as the longest row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from semc.engine.engine import Array
from semc.query.batch import Spans
from semc.query.columns import Columns, Run


class _Sequence(NamedTuple):
    dropped: Array  # (rows, positions as given)
    packed: int  # positions
    sources: Array = None  # for each packed position, where it was; None if no row has a hole
    targets: Array = None  # and the reverse


class _Move(NamedTuple):
    """For the columns of one sequence."""

    picks: Array  # for each new position, the old one; None to keep the positions
    empty: Array  # which new positions are to be filled; None for only those that are added


class Packing:
    """For one NumPy batch. `runs` say which columns a matrix has; a narrower one lacks the first runs.

    With `fill_all=False`, a dropped position may keep what it held. That saves most of the work, and all
    of it where rows have no holes and the arrays are as long as the program.
    """

    def __init__(self, columns: Columns, spans: Spans, given: Array) -> None:
        self._given_spans, self._sequences = spans, []
        start = given.shape[1] - sum(spans)
        for span, declared in zip(spans, columns.declared, strict=True):
            self._sequences.append(self._sequence(given[:, start : start + span] == 1, declared))
            start += span
        self.spans: Spans = tuple([sequence.packed for sequence in self._sequences])
        self._has_holes = any(sequence.sources is not None for sequence in self._sequences)

    def pack(self, matrix: Array, runs: Sequence[Run], fill: float, fill_all: bool = True) -> Array:
        """Positions past a row's end get `fill`, and their ends are true."""
        fills = fill_all or self._has_holes
        if not fills and self.spans == self._given_spans:
            return matrix
        moves = [
            _Move(sequence.sources, self._past_end(sequence) if fills else None)
            for sequence in self._sequences
        ]
        return self._moved(matrix, runs, (self._given_spans, self.spans), moves, (fill, 1))

    def unpack(
        self,
        matrix: Array,
        runs: Sequence[Run],
        fills: tuple[float, float],
        repeat: int = 1,
        fill_all: bool = True,
    ) -> Array:
        """Dropped positions get the first fill, and their ends the second. Each row stands `repeat` times."""
        fill_all = fill_all or self._has_holes
        if not fill_all and self.spans == self._given_spans:
            return matrix
        moves = [
            _Move(
                _repeated(sequence.targets, repeat), _repeated(sequence.dropped, repeat) if fill_all else None
            )
            for sequence in self._sequences
        ]
        return self._moved(matrix, runs, (self.spans, self._given_spans), moves, fills)

    def _sequence(self, dropped: Array, declared: int) -> _Sequence:
        span = dropped.shape[1]
        if not np.count_nonzero(dropped[:, :-1] > dropped[:, 1:]):
            longest = span - np.count_nonzero(np.logical_and.reduce(dropped))
            return _Sequence(dropped, min(declared, rounded_up(int(longest))))
        packed = min(declared, rounded_up(span - int(dropped.sum(1).min())))
        sources = np.argsort(dropped, axis=1, stable=True)
        targets = np.maximum(np.cumsum(~dropped, axis=1) - 1, 0)
        return _Sequence(dropped, packed, sources[:, :packed], targets)

    def _past_end(self, sequence: _Sequence) -> Array:
        lengths = (~sequence.dropped).sum(1)
        return np.arange(sequence.packed) >= lengths[:, None]

    def _moved(
        self,
        matrix: Array,
        runs: Sequence[Run],
        spans: tuple[Spans, Spans],
        moves: list[_Move],
        fills: tuple[float, float],
    ) -> Array:
        """From the first spans to the second."""
        (old_spans, new_spans), rows = spans, len(matrix)
        runs = last_runs(runs, old_spans, matrix.shape[1])
        width = sum([run.size(new_spans) for run in runs])
        moved, old_start, new_start = np.empty((rows, width), matrix.dtype), 0, 0
        for run in runs:
            old = matrix[:, old_start : old_start + run.size(old_spans)]
            new = moved[:, new_start : new_start + run.size(new_spans)]
            old_start, new_start = old_start + old.shape[1], new_start + new.shape[1]
            if run.sequence is None:
                new[...] = old
                continue
            picks, empty = moves[run.sequence]
            if picks is not None:
                by_position = old.reshape(rows, old_spans[run.sequence], run.width)
                old = by_position[np.arange(rows)[:, None], picks]
                old = old.reshape(rows, picks.shape[1] * run.width)
            shared = min(old.shape[1], new.shape[1])
            new[:, :shared] = old[:, :shared]
            if empty is None:
                new[:, shared:] = fills[run.is_ends]
            else:
                new.reshape(rows, new_spans[run.sequence], run.width)[empty] = fills[run.is_ends]  # a view
        return moved


def last_runs(runs: Sequence[Run], spans: Spans, width: int) -> Sequence[Run]:
    """Those that a matrix of this width has."""
    while sum([run.size(spans) for run in runs]) > width:
        runs = runs[1:]
    return runs


def rounded_up(length: int) -> int:
    """To 1, 2, 3, 4, 6, 8, 12 and so on. Each length needs a program, and none wastes more than a third."""
    step = max(1, (1 << (length - 1).bit_length()) // 4)
    return max(1, -(-length // step) * step)


def _repeated(matrix: Array, times: int) -> Array:
    return matrix if matrix is None or times == 1 else np.repeat(matrix, times, axis=0)
