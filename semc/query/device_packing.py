"""`Packing` with no look at the lengths, which would stall a device and which a graph does not know."""

from collections.abc import Sequence

import numpy as np

from semc.engine.engine import Array
from semc.engine.portable.backend import backend_of
from semc.engine.portable.layout import filled, joined
from semc.query.batch import Spans
from semc.query.columns import Columns, Run
from semc.query.packing import Packing, last_runs, rounded_up


class DevicePacking:
    """The program is as long as the arrays can be. Every dropped position is filled."""

    def __init__(self, columns: Columns, spans: Spans, given: Array) -> None:
        backend, self._given_spans = backend_of(given), spans
        self._xp = xp = backend.xp
        self._sources, self._targets, packed = [], [], []
        start = given.shape[1] - sum(spans)
        for span, declared in zip(spans, columns.declared, strict=True):
            most = backend.most_positions(span, declared)
            packed.append(max(1, most) if backend.makes_graph else min(declared, rounded_up(most)))
            is_dropped, start = given[:, start : start + span] == 1, start + span
            # The kept positions sort first, then the fillers that follow the arrays, then the dropped ones.
            dropped = xp.astype(is_dropped, given.dtype)
            keys = xp.concat([dropped * (2 * declared + 1), filled(given, packed[-1], 0)], axis=1)
            keys = keys + xp.astype(backend.arange(span + packed[-1]), given.dtype)
            self._sources.append(backend.least(keys, packed[-1]))
            places = xp.where(is_dropped, float(packed[-1]), xp.cumulative_sum(1 - dropped, axis=1) - 1)
            self._targets.append(xp.astype(places, self._sources[-1].dtype))
        self.spans: Spans = tuple(packed)

    def pack(self, matrix: Array, runs: Sequence[Run], fill: float, fill_all: bool = True) -> Array:
        return self._moved(matrix, runs, self._given_spans, self._sources, (fill, 1))

    def unpack(
        self,
        matrix: Array,
        runs: Sequence[Run],
        fills: tuple[float, float],
        repeat: int = 1,
        fill_all: bool = True,
    ) -> Array:
        return self._moved(matrix, runs, self.spans, self._targets, fills)

    def _moved(
        self, matrix: Array, runs: Sequence[Run], spans: Spans, picks: list[Array], fills: tuple[float, float]
    ) -> Array:
        xp, rows, start, blocks = self._xp, matrix.shape[0], 0, []
        for run in last_runs(runs, spans, matrix.shape[1]):
            block, start = matrix[:, start : start + run.size(spans)], start + run.size(spans)
            if run.sequence is not None:
                own, fillers = picks[run.sequence], self.spans[run.sequence]
                block = xp.concat(
                    [block, filled(matrix, fillers * run.width, float(fills[run.is_ends]))], axis=1
                )
                block = xp.reshape(block, (rows, spans[run.sequence] + fillers, run.width))
                index = xp.broadcast_to(own[:, :, None], (rows, own.shape[1], run.width))
                block = xp.reshape(backend_of(block).pick(block, index), (rows, own.shape[1] * run.width))
            blocks.append(block)
        return joined(*blocks)


def packing_for(columns: Columns, spans: Spans, given: Array) -> Packing | DevicePacking:
    return (Packing if isinstance(given, np.ndarray) else DevicePacking)(columns, spans, given)
