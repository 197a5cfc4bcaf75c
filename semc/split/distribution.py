"""A split constraint's queries: messages give its numbers, a solver its states, and the rest is refused."""

import logging
import math

import numpy as np

from semc.artifact.file import Artifact
from semc.engine import queries
from semc.engine.engine import Array
from semc.engine.queries import Input, Measure, Query, Readout
from semc.errors import RowError
from semc.forks import cached_property
from semc.logic.evaluate import Bools
from semc.query.arrays import UNKNOWN, refuse
from semc.query.batch import Batch, Spans
from semc.query.columns import Columns
from semc.query.distribution import NO_MASS, Distribution
from semc.query.faults import explain
from semc.solver import StateSolver
from semc.split.engine import FAVOURITES_COST, LOWER_BOUND, MessageEngine
from semc.split.network import Network

_SUSPECT_LOSS = 1e9  # messages alone cannot tell it from infinity
_NEARLY_CERTAIN = 1e-3  # the cost of the likeliest outputs
_LARGEST_LOGIT_BY_PROBS = 30.0  # a gradient by a probability of 0 or 1 is taken this near to it

_log = logging.getLogger("semc")


class SplitDistribution(Distribution):
    on_device = False

    def __init__(self, artifact: Artifact, columns: Columns) -> None:
        assert artifact.parts
        super().__init__(columns)
        self._artifact, self._parts = artifact, artifact.parts
        self._noted: set[str] = set()

    def _new_engine(self, spans: Spans) -> MessageEngine:
        return MessageEngine(self._network, self.columns, spans)

    def run(
        self, query: Query, batch: Batch, direction: Array = None, repeat: int = 1, seed: int = 0
    ) -> tuple[Array, Array]:
        if query is queries.HOLDS:
            return np.where(self._solver.holds(batch), 0, math.inf), batch.inputs
        if query is queries.BEST:
            states, shortfall, proved = self._solver.top_k(1, batch)
            self._note_unproved(proved)
            return shortfall[:, 0], states[:, 0]
        if query.has_derivatives or query.gives_states:
            raise self._artifact.needs_whole(_refused_name(query))
        if query.input is Input.PROBS:
            return self._by_probs(query, batch)
        value, results = super().run(query, batch)
        self._note_approximate()
        is_impossible = self._proved_impossible(query, batch, value[:, 0] if query.two_floats else value)
        value[is_impossible] = (math.inf, 0) if query.two_floats else math.inf
        if query.readout is not Readout.NOTHING:  # or else they are a view of the caller's array
            results[is_impossible] = 0
        if query.measure is Measure.LOSS and not query.two_floats:
            self._settle_models(batch, value)
        return value, results

    def lower_bound(self, batch: Batch) -> np.ndarray:
        return super().run(LOWER_BOUND, batch)[0]

    def top_k(self, k: int, batch: Batch, work: float) -> tuple[np.ndarray, np.ndarray, Bools]:
        """(rows, k, columns) models, their approximate log-probabilities, and whether each rank is proved."""
        states, shortfall, proved = self.ranked(k, batch, work)
        cost = super().run(queries.LABEL_COST, batch._replace(labels=states[:, 0]))[0]
        self._note_approximate()
        self._note_unproved(proved)
        least_cost = np.logaddexp.reduce(-shortfall, axis=1)  # at which the k models have all the probability
        with np.errstate(over="ignore"):
            return states, (0 - np.maximum(cost, least_cost)[:, None] - shortfall).astype(cost.dtype), proved

    def ranked(self, k: int, batch: Batch, work: float) -> tuple[np.ndarray, np.ndarray, Bools]:
        """As `StateSolver.top_k`, but it refuses a row that has no model."""
        found = self._solver.top_k(k, batch, work)
        refuse(found[1][:, 0] == math.inf, NO_MASS)
        return found

    def logits_of(self, probs: Batch) -> Batch:
        """What is no probability becomes NaN, which is refused unless it is given or dropped."""
        is_faulty = ~((probs.inputs >= 0) & (probs.inputs <= 1))
        is_faulty[:, : self.columns.signature.score_weights] = False
        batch = super().logits_of(probs._replace(inputs=np.where(is_faulty, 0, probs.inputs)))
        if is_faulty.any():
            batch.inputs[is_faulty] = math.nan
            try:
                super().run(FAVOURITES_COST, batch)
            except RowError as error:
                raise explain(error, queries.LOSS_OF_PROBS, probs, self.columns, has_logits=True) from None
        return batch

    @cached_property
    def _network(self) -> Network:
        return Network(self._parts)

    @cached_property
    def _solver(self) -> StateSolver:
        return StateSolver(self._artifact.theory)

    def _note(self, text: str) -> None:
        if text not in self._noted:
            self._noted.add(text)
            _log.warning("%s: %s", self._artifact.name, text)

    def _note_approximate(self) -> None:
        self._note("it is split, so its losses and marginals are approximate")

    def _note_unproved(self, proved: Bools) -> None:
        if not proved.all():
            self._note(
                "some predictions are valid but not proved best: `best` and `semc predict --json` say which"
            )

    def _by_probs(self, query: Query, probs: Batch) -> tuple[Array, Array]:
        """The gradient by a logit, over the derivative of the probability by that logit."""
        batch, scores = self.logits_of(probs), self.columns.signature.score_weights
        if query.readout is Readout.NOTHING:
            return self.run(queries.LOSS, batch)
        inputs = batch.inputs.astype(np.float64)
        logits = inputs[:, scores:]
        logits.clip(-_LARGEST_LOGIT_BY_PROBS, _LARGEST_LOGIT_BY_PROBS, out=logits)
        near_loss, gradient = self.run(queries.GRADIENT, batch._replace(inputs=inputs))
        loss = near_loss if np.array_equal(inputs, batch.inputs) else self.run(queries.LOSS, batch)[0]
        slopes = np.where(
            self.columns.is_member(batch.spans), np.exp(logits), 0.25 / np.cosh(logits / 2) ** 2
        )
        gradient[:, scores:] = np.where(np.isnan(logits), 0, gradient[:, scores:] / slopes)
        if query.readout is Readout.TOTAL_BY_PROBS:
            gradient = 0 - np.exp(-near_loss)[:, None] * gradient
        else:
            gradient[loss == math.inf] = 0
        return loss.astype(probs.inputs.dtype), gradient.astype(probs.inputs.dtype)

    def _proved_impossible(self, query: Query, batch: Batch, value: np.ndarray) -> Bools:
        """No one part may see that labels or evidence have no model. Where a wrong guess would show, ask."""
        known, is_doubtful = batch.given, value >= _SUSPECT_LOSS
        if query.measure is Measure.LABEL_COST:
            known = _both(batch.labels, batch.given)
            outputs = known[:, : self.columns.output_width(batch.spans)]
            is_told_by_parts = self._parts.is_complete and not self._has_unweighted_columns
            is_doubtful |= (outputs < 0).any(axis=1) if is_told_by_parts else True
        elif query.readout is Readout.FLOWS and known is not None:
            is_doubtful |= (known[:, : known.shape[1] - sum(batch.spans)] >= 0).any(axis=1)
        is_doubtful &= value < math.inf
        if known is not None and is_doubtful.any():
            doubted = known[is_doubtful]
            is_doubtful[is_doubtful] = ~self._solver.holds(Batch(doubted[:, :0], doubted, spans=batch.spans))
            return is_doubtful
        return np.zeros(len(value), np.bool_)

    def _settle_models(self, batch: Batch, loss: np.ndarray) -> None:
        """The loss at a model is 0, even before the messages have worked out what the model determines."""
        if not self._has_unweighted_columns:
            return
        cost = super().run(FAVOURITES_COST, batch)[0]
        is_suspect = (cost < _NEARLY_CERTAIN) & (loss > cost + _NEARLY_CERTAIN) & (loss < math.inf)
        if is_suspect.any():
            # One model's own cost is at least the true loss.
            scores = self._solver.scores_of_favourites(batch.map(lambda matrix: matrix[is_suspect]))
            loss[is_suspect] = np.minimum(loss[is_suspect], cost[is_suspect] - scores)

    @property
    def _has_unweighted_columns(self) -> bool:
        signature = self._parts.helpers.signature
        return bool(signature.derived or signature.indicators)


def _both(labels: np.ndarray, given: np.ndarray | None) -> np.ndarray:
    """What is given, and the labels elsewhere. The parts see any clash between the two."""
    if given is None:
        return labels
    given = np.pad(given, [(0, 0), (labels.shape[1] - given.shape[1], 0)], constant_values=UNKNOWN)
    return np.where(given >= 0, given, labels)


def _refused_name(query: Query) -> str:
    if query.measure is Measure.ENTROPY:
        return "the entropy"
    return "an exact sample" if query is queries.SAMPLE else "a second derivative"
