"""Laying out the levels of a network as rectangles of terms, each of which is a few tensor operations.

Every value has a *place*, in the order in which values are computed, and so has each term of a sum. A graph
would grow with every level, so there a long run of levels is padded to one shape and becomes a loop.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semc.circuit.circuit import FALSE, TRUE

Indices = NDArray[np.integer]

MOST_UNROLLED_LEVELS = 32
_MOST_RUNS = 8
_LEAST_GAIN_OF_A_RUN = 0.1  # as a share of the padded terms
_OVERHEAD = 48  # of a rectangle of sums, in terms
_WIDEST_IN_LOOP_CLASS = 1, 2, 2**31
_PAD = -1


class Level(NamedTuple):
    """The places of each rectangle's left operands, then of its right: (width, count), or (count,) if 1."""

    operands: list[Indices]


class Rolled(NamedTuple):
    """Each array has a first axis of levels. A *window* carries the values that later levels read."""

    outside: Indices  # the places of the earlier values that the level reads
    operands: list[Indices]  # as in `Level`, but into the window followed by those
    kept: Indices  # the next window, from this one followed by the level's results


class Schedule:
    """`terms` has rows (result, left, right), grouped by result. The first `inputs` nodes are given."""

    def __init__(self, inputs: int, terms: Indices, level: Indices, with_loops: bool) -> None:
        self._firsts = np.flatnonzero(np.diff(terms[:, 0], prepend=-1))
        self._widths, self._results = np.diff(self._firsts, append=len(terms)), terms[self._firsts, 0]
        self._operands = np.vstack([terms[:, 1:], [[FALSE, TRUE]]])  # the last is what pads
        self.places, self.term_places = np.arange(len(level)), np.zeros(len(terms), np.int64)
        self.size, self.term_size = inputs, 0

        order = np.lexsort((self._widths, level[self._results]))
        starts = np.flatnonzero(np.diff(level[self._results[order]], prepend=-1))
        levels = np.split(order, starts)[1:]
        self.stages: list[Level | Rolled] = []
        for start, stop in self._runs(levels) if with_loops else pairwise(range(len(levels) + 1)):
            if stop - start > 2:
                self.stages.append(self._rolled(levels[start:stop]))
            else:
                self.stages += map(self._level, levels[start:stop])

    def _level(self, instructions: Indices) -> Level:
        operands = []
        for start, stop in _cheapest_classes(self._widths[instructions]):
            own = instructions[start:stop]
            terms = self._terms(own, int(self._widths[own[-1]]))
            operands += [_squeezed(self.places[self._operands[terms, side]]) for side in (0, 1)]
            self._place(own, [terms])
        return Level(operands)

    def _rolled(self, levels: Sequence[Indices]) -> Rolled:
        steps, first_place, rectangles, classes = len(levels), self.size, [], []
        for narrowest, widest in pairwise((0, *_WIDEST_IN_LOOP_CLASS)):
            own = [each[(self._widths[each] > narrowest) & (self._widths[each] <= widest)] for each in levels]
            if any(map(len, own)):
                classes.append(_padded(own, _PAD))
                rectangles.append(self._terms(classes[-1], int(self._widths[np.concatenate(own)].max())))
        instructions = np.hstack(classes)
        self._place(instructions.ravel(), rectangles)
        places = [self.places[self._operands[terms, side]] for terms in rectangles for side in (0, 1)]
        read = np.hstack([own.reshape(steps, -1) for own in places])

        last_read = np.zeros(self.size, np.int64)
        np.maximum.at(last_read, read, np.arange(steps)[:, None])
        made, windows = np.arange(first_place, self.size).reshape(steps, -1), [np.zeros(0, np.int64)]
        for step in range(steps):
            candidates = np.append(windows[-1], made[step])
            windows.append(candidates[last_read[candidates] > step])
        outside = [np.unique(own[own < first_place]) for own in read]

        width, local, kept = max(1, *map(len, windows)), np.zeros(self.size, np.int64), []
        for step in range(steps):
            local[windows[step]] = np.arange(len(windows[step]))
            local[outside[step]] = width + np.arange(len(outside[step]))
            local[made[step]] = width + np.arange(made.shape[1])
            kept.append(local[windows[step + 1]])
            for own in places:
                own[step] = local[own[step]]
        return Rolled(_padded(outside, FALSE), [*map(_squeezed, places)], _padded(kept, 0))

    def _terms(self, instructions: Indices, width: int) -> Indices:
        """With an axis of this width before the last."""
        offsets, own = np.arange(width)[:, None], instructions[..., None, :]
        return np.where((own != _PAD) & (offsets < self._widths[own]), self._firsts[own] + offsets, _PAD)

    def _place(self, instructions: Indices, rectangles: list[Indices]) -> None:
        real = np.flatnonzero(instructions != _PAD)
        self.places[self._results[instructions[real]]] = self.size + real
        self.size += len(instructions)
        sums = [terms.reshape(*terms.shape[:-2], -1) for terms in rectangles if terms.shape[-2] > 1]
        if sums:
            terms = np.concatenate(sums, axis=-1).ravel()
            self.term_places[terms[terms != _PAD]] = self.term_size + np.flatnonzero(terms != _PAD)
            self.term_size += len(terms)

    def _runs(self, levels: Sequence[Indices]) -> list[tuple[int, int]]:
        """Cut the levels, each time where that saves the most padding."""
        if len(levels) <= MOST_UNROLLED_LEVELS:
            return list(pairwise(range(len(levels) + 1)))
        shapes = np.zeros((len(levels), 2, len(_WIDEST_IN_LOOP_CLASS)), np.int64)  # counts and widths
        for shape, instructions in zip(shapes, levels, strict=True):
            classes = np.searchsorted(_WIDEST_IN_LOOP_CLASS, self._widths[instructions])
            np.add.at(shape[0], classes, 1)
            np.maximum.at(shape[1], classes, self._widths[instructions])

        def costs(run: np.ndarray) -> np.ndarray:
            """Of each beginning of the run."""
            return np.maximum.accumulate(run).prod(axis=1).sum(axis=1) * np.arange(1, len(run) + 1)

        cuts = [0, len(levels)]
        while len(cuts) <= _MOST_RUNS:
            gains, total = np.zeros(len(levels)), 0
            for start, stop in pairwise(cuts):
                before, after = costs(shapes[start:stop]), costs(shapes[start:stop][::-1])[::-1]
                gains[start + 1 : stop] = before[-1] - before[:-1] - after[1:]
                total += before[-1]
            if gains.max() <= _LEAST_GAIN_OF_A_RUN * total:
                break
            cuts = sorted([*cuts, int(gains.argmax())])
        return list(pairwise(cuts))


def _cheapest_classes(widths: Indices) -> list[tuple[int, int]]:
    """Runs of the sorted widths. Each is padded to its widest, and has an overhead."""
    stops = [*(np.flatnonzero(np.diff(widths)) + 1).tolist(), len(widths)]
    best: dict[int, tuple[float, list[int]]] = {0: (0, [0])}
    for stop in stops:
        width = int(widths[stop - 1])
        weight = 1 if width > 1 else 1 / 3  # a lone product needs no reduction
        best[stop] = min(
            (cost + weight * (_OVERHEAD + width * (stop - start)), [*cuts, stop])
            for start, (cost, cuts) in best.items()
        )
    return list(pairwise(best[len(widths)][1]))


def _squeezed(rectangle: Indices) -> Indices:
    return rectangle[..., 0, :].copy() if rectangle.shape[-2] == 1 else rectangle


def _padded(rows: Sequence[Indices], filler: int) -> Indices:
    matrix = np.full((len(rows), max(1, *map(len, rows))), filler)
    for cells, row in zip(matrix, rows, strict=True):
        cells[: len(row)] = row
    return matrix
