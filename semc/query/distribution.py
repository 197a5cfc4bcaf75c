"""The conditioned distribution: weighted states, restricted to a constraint's models."""

import math
from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np

from semc.circuit.circuit import Circuit
from semc.engine import queries
from semc.engine.engine import Array, Engine
from semc.engine.leaves import Leaves
from semc.engine.queries import Input, Measure, Query, Readout
from semc.errors import RowError
from semc.forks import no_fork
from semc.query.arrays import UNKNOWN, refuse
from semc.query.batch import Batch, Spans
from semc.query.columns import Columns, Run
from semc.query.device_packing import packing_for
from semc.query.faults import explain
from semc.query.weighing import Weighing, by_outputs

NO_MASS = "no state that obeys the constraint has any probability, so nothing can be conditioned on it"
BROKEN_LABEL = "the label breaks the constraint, or contradicts what is given"


class Runner(Protocol):
    """An `Engine`, or what stands in for one."""

    @property
    def leaves(self) -> Leaves: ...

    def run(
        self,
        query: Query,
        inputs: Array,
        given: Array = ...,
        second: Array = ...,
        repeat: int = ...,
        seed: int = ...,
    ) -> tuple[Array, Array]: ...


class Distribution(ABC):
    on_device = True  # if not, it takes NumPy arrays alone, and has no second derivatives
    has_logits = True  # for the outputs, after the scores' weights
    _ends_are_values = False  # of every sequence's softmaxes, to the kernel

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self._engines: dict[Spans, Runner] = {}

    @abstractmethod
    def _new_engine(self, spans: Spans) -> Runner: ...

    def engine(self, spans: Spans = ()) -> Runner:
        """For sequences of at most these lengths."""
        if spans not in self._engines:
            with no_fork():
                self._engines.setdefault(spans, self._new_engine(spans))
        return self._engines[spans]

    def run(
        self, query: Query, batch: Batch, direction: Array = None, repeat: int = 1, seed: int = 0
    ) -> tuple[Array, Array]:
        """Each row's value and results. The value is inf where there is no mass."""
        inputs, given, labels, spans = batch
        second = labels if query.measure is Measure.LABEL_COST else direction
        try:
            if spans:
                return self._run_packed(query, batch, second, repeat, seed)
            return (self._engines.get(spans) or self.engine()).run(query, inputs, given, second, repeat, seed)
        except RowError as error:
            raise explain(error, query, batch, self.columns, self.has_logits) from None

    def conditioned(self, query: Query, batch: Batch, repeat: int = 1, seed: int = 0) -> tuple[Array, Array]:
        """As `run`, but it refuses a row with nothing to condition on."""
        value, results = self.run(query, batch, None, repeat, seed)
        return _refused((value if repeat == 1 else value[::repeat]) == math.inf, NO_MASS, value, results)

    def label_cost(self, query: Query, batch: Batch) -> tuple[Array, Array]:
        """As `run`, but it refuses labels that have no probability."""
        cost, gradient = self.run(query, batch)
        is_broken = cost == math.inf
        if isinstance(cost, np.ndarray) and np.count_nonzero(is_broken):
            self.conditioned(queries.LOSS, batch)
        return _refused(is_broken, BROKEN_LABEL, cost, gradient)

    def logits_of(self, probs: Batch) -> Batch:
        """The batch with logits in place of its outputs' probabilities."""
        scores, signature = self.columns.signature.score_weights, self.columns.signature
        p = probs.inputs[:, scores:]
        if not ((p >= 0) & (p <= 1)).all():
            self.run(queries.LOSS_OF_PROBS, probs)  # which raises, unless those are given or dropped
        with np.errstate(divide="ignore", invalid="ignore"):
            others = np.log1p(-p)
            if signature.groups:
                others[:, self.columns.is_member(probs.spans)] = 0
            return probs._replace(inputs=np.hstack([probs.inputs[:, :scores], np.log(p) - others]))

    def _run_packed(
        self, query: Query, batch: Batch, second: Array, repeat: int, seed: int
    ) -> tuple[Array, Array]:
        packing, state = packing_for(self.columns, batch.spans, batch.given), self.columns.state
        engine = self.engine(packing.spans)
        before_state = Run(0, engine.leaves.first_state)
        of_inputs = [before_state, *self.columns.outputs]
        of_results = of_inputs if query.is_gradient else [before_state, *state]

        # Once a sequence has ended, the CPU kernel ignores a softmax's logits and label, and gives no flow.
        is_simple = not query.has_derivatives and query.input is Input.LOGITS
        fill_all = not (isinstance(batch.inputs, np.ndarray) and self._ends_are_values and is_simple)

        inputs = batch.inputs
        if query.input is not Input.NOTHING and self.has_logits:
            inputs = packing.pack(inputs, of_inputs, 0 if query.input is Input.PROBS else -math.inf, fill_all)
        if query.measure is Measure.LABEL_COST:
            second = packing.pack(second, state, UNKNOWN, fill_all)
        elif second is not None and (self.has_logits or not query.is_gradient):
            second = packing.pack(second, of_results, 0)
        gives_values = batch.given.shape[1] > sum(batch.spans)
        given = packing.pack(batch.given, state, UNKNOWN, fill_all=gives_values)
        value, results = engine.run(query, inputs, given, second, repeat, seed)
        if query.readout is Readout.NOTHING or (query.is_gradient and not self.has_logits):
            return value, results
        if query.gives_states:
            of_results = state
        return value, packing.unpack(results, of_results, (0, query.gives_states), repeat, fill_all)


class CircuitDistribution(Distribution):
    def __init__(self, circuit: Circuit, columns: Columns, weighing: Weighing = by_outputs) -> None:
        super().__init__(columns)
        self._circuit, self._weighing, self.has_logits = circuit, weighing, weighing is by_outputs
        sequences = columns.signature.sequences.values()
        self._ends_are_values = self.has_logits and all(found.values is not None for found in sequences)

    def _new_engine(self, spans: Spans) -> Engine:
        return Engine(self._weighing(self._circuit, self.columns, spans))


def _refused(bad: Array, cause: str, value: Array, results: Array) -> tuple[Array, Array]:
    """On a device nothing raises, and a bad row's results must not pass for zeros."""
    return refuse(bad, cause, value), results if isinstance(bad, np.ndarray) else refuse(bad, cause, results)
