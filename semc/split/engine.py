"""Message passing where an `Engine` would stand."""

import math
from dataclasses import replace

import numpy as np

from semc.engine import queries
from semc.engine.engine import Array
from semc.engine.portable.answers import answer
from semc.engine.portable.layout import Layout
from semc.engine.portable.primitive import Primitive
from semc.engine.queries import Query
from semc.query.arrays import refuse
from semc.query.batch import Batch, Spans, in_blocks
from semc.query.columns import Columns
from semc.query.weighing import leaves_for
from semc.split.network import Network
from semc.split.primitive import Propagation

LOWER_BOUND = replace(queries.LOSS, name="lower bound")
FAVOURITES_COST = replace(queries.LOSS, name="cost of the favourites")


class MessageEngine:
    def __init__(self, network: Network, columns: Columns, spans: Spans) -> None:
        scores = columns.signature.score_weights
        self.leaves = leaves_for(columns, spans, scores, scores, scores + columns.output_width(spans))
        self._layout = Layout(self.leaves)
        self._propagation = Propagation(network, columns, spans, self.leaves)
        self._primitives: dict[Query, Primitive] = {
            LOWER_BOUND: self._propagation.bound,
            FAVOURITES_COST: self._propagation.favourites,
        }
        self._width = network.states

    def run(
        self,
        query: Query,
        inputs: Array,
        given: Array = None,
        second: Array = None,
        repeat: int = 1,
        seed: int = 0,
    ) -> tuple[Array, Array]:
        primitive = self._primitives.get(query, self._propagation)

        def run_block(block: Batch) -> tuple[Array, Array]:
            with np.errstate(invalid="ignore", over="ignore"):
                return answer(primitive, self._layout, query, *block[:3])

        batch = Batch(inputs, given, second).map(lambda matrix: matrix.astype(np.float64, copy=False))
        value, results = in_blocks(run_block, batch, self._width)
        refuse(np.isnan(value[:, 0] if query.two_floats else value), "the result is not a number")
        if not query.two_floats:
            largest = np.finfo(inputs.dtype).max
            value = np.where(value == math.inf, value, value.clip(-largest, largest)).astype(inputs.dtype)
        return value, results.astype(inputs.dtype, copy=False)
