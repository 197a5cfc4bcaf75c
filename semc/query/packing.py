"""Moving each row's kept positions to the front of sequences that are about as long as the longest row."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from semc.engine.engine import Array
from semc.query.arrays import namespace, side_by_side
from semc.query.batch import Spans
from semc.query.columns import Columns, Run


class _Sequence(NamedTuple):
    dropped: Array  # (rows, positions as given)
    past_end: Array  # (rows, positions once packed)
    sources: Array  # for each packed position, where it was; None if no row has a hole
    targets: Array  # and the reverse


class Packing:
    """For one batch. `runs` say which columns a matrix has."""

    def __init__(self, columns: Columns, spans: Spans, given: Array) -> None:
        self._xp, self._given_spans, self._sequences = namespace(given), spans, []
        start = given.shape[1] - sum(spans)
        for span, declared in zip(spans, columns.declared, strict=True):
            self._sequences.append(self._sequence(given[:, start : start + span] == 1, declared))
            start += span
        self.spans: Spans = tuple(sequence.past_end.shape[1] for sequence in self._sequences)

    def pack(self, matrix: Array, runs: Sequence[Run], fill: float) -> Array:
        """Positions past a row's end get `fill`, and their ends are true."""
        blocks = []
        for run, block in self._blocks(matrix, runs, self._given_spans):
            if run.sequence is not None:
                sequence = self._sequences[run.sequence]
                block = self._moved(
                    block, run, sequence.sources, sequence.past_end, 1 if run.is_ends else fill
                )
            blocks.append(block)
        return side_by_side(self._xp, blocks)

    def unpack(self, matrix: Array, runs: Sequence[Run], fill: float, end_fill: float, repeat: int) -> Array:
        """Dropped positions get `fill`, and their ends `end_fill`. Each row stands `repeat` times."""
        blocks = []
        for run, block in self._blocks(matrix, runs, self.spans):
            if run.sequence is not None:
                sequence = self._sequences[run.sequence]
                targets, dropped = (_repeated(each, repeat) for each in (sequence.targets, sequence.dropped))
                block = self._moved(block, run, targets, dropped, end_fill if run.is_ends else fill)
            blocks.append(block)
        return side_by_side(self._xp, blocks)

    def _sequence(self, dropped: Array, declared: int) -> _Sequence:
        xp, span, on_host = self._xp, dropped.shape[1], isinstance(dropped, np.ndarray)
        lengths = span - xp.sum(dropped, axis=1)
        # On a GPU, looking at the lengths would stall the step.
        packed = min(declared, _rounded_up(int(lengths.max(initial=0)) if on_host else span))
        past_end = xp.arange(packed, device=dropped.device) >= lengths[:, None]
        if on_host and not (dropped[:, :-1] & ~dropped[:, 1:]).any():
            return _Sequence(dropped, past_end, None, None)
        sources = xp.argsort(xp.astype(dropped, xp.int8), axis=1, stable=True)
        targets = xp.clip(xp.cumulative_sum(xp.astype(~dropped, xp.int64), axis=1) - 1, 0, None)
        return _Sequence(dropped, past_end, sources[:, :packed], targets)

    def _moved(self, block: Array, run: Run, picks: Array, empty: Array, fill: float) -> Array:
        xp, (rows, positions) = self._xp, empty.shape
        block = block.reshape(rows, block.shape[1] // run.width, run.width)
        if picks is not None:
            block = block[xp.arange(rows, device=block.device)[:, None], picks]
        moved = xp.empty((rows, positions, run.width), dtype=block.dtype, device=block.device)
        shared = min(positions, block.shape[1])
        moved[:, :shared] = block[:, :shared]
        moved[empty] = fill
        return moved.reshape(rows, positions * run.width)

    def _blocks(self, matrix: Array, runs: Sequence[Run], spans: Spans) -> Iterator[tuple[Run, Array]]:
        """A matrix that is narrower than its runs lacks the first ones."""
        start = matrix.shape[1] - sum(run.size(spans) for run in runs)
        for run in runs:
            stop = start + run.size(spans)
            if start >= 0 and (stop > start or run.sequence is not None):
                yield run, matrix[:, start:stop]
            start = stop


def _rounded_up(length: int) -> int:
    """To 1, 2, 3, 4, 6, 8, 12 and so on. Each length needs a program, and none wastes more than a third."""
    step = max(1, (1 << (length - 1).bit_length()) // 4)
    return max(1, -(-length // step) * step)


def _repeated(matrix: Array, times: int) -> Array:
    return matrix if matrix is None or times == 1 else np.repeat(matrix, times, axis=0)
