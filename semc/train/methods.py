"""The ways to train with a constraint: each turns network outputs into a loss and into predictions."""

import math
from typing import NamedTuple

import numpy as np

from semc.constraint import Constraint
from semc.engine import queries
from semc.learn.fuzzy import FuzzyPenalty
from semc.learn.heads import spl_layer
from semc.learn.hierarchy import max_layer
from semc.learn.known_sets import KnownSets, recurring_states
from semc.learn.losses import BestState, Entropy, LabelCost, SemanticLoss, conditioned_layer
from semc.learn.operation import Head, Loss
from semc.query.arrays import UNKNOWN, fix_logits, sigmoid
from semc.query.batch import Batch
from semc.train import MethodName
from semc.train.config import MethodConfig
from semc.train.independent import Independent
from semc.train.states import past_the_end


class Minibatch(NamedTuple):
    """Rows as a network takes them. Labels and evidence are whole states."""

    inputs: np.ndarray
    labels: np.ndarray  # unknown wherever there is evidence, and past the end of a sequence
    evidence: np.ndarray | None  # with the ends of sequences

    def take(self, index: np.ndarray | slice) -> "Minibatch":
        evidence = None if self.evidence is None else self.evidence[index]
        return Minibatch(self.inputs[index], self.labels[index], evidence)

    @property
    def labelled(self) -> np.ndarray:
        return (self.labels != UNKNOWN).any(axis=1)


class Prediction(NamedTuple):
    states: np.ndarray  # whole. Where the outputs break the constraint, the derived columns are unknown.
    probs: np.ndarray | None = None  # of each column of a state, if the method has them
    wmc: np.ndarray | None = None  # the probability that the method's distribution gives the constraint


class Method:
    """Its `outputs` start with the scores' weights, as the engine's inputs do."""

    def __init__(
        self, name: MethodName, config: MethodConfig, constraint: Constraint, sets: KnownSets | None = None
    ) -> None:
        self.name, self.config, self.constraint, self.sets = name, config, constraint, sets
        self.layer = _layer(name, config, constraint, sets)
        self.width = (self.layer and self.layer.width) or len(constraint.variables)
        signature, distribution = constraint.signature, constraint.distribution
        self._weights, self._spans = signature.score_weights, constraint.forms.columns.declared
        self._outputs = slice(len(signature.outputs))
        self._derived = slice(len(signature.outputs), signature.visible)
        self._independent, self._semantic = Independent(signature), SemanticLoss(distribution)

        # Only a likelihood can learn a weight: any penalty just falls as the weight rises.
        self.learned_scores = [
            name for name, score in signature.scores.items() if self.layer and not score.is_fixed
        ]
        self.source_weights = np.zeros(self._weights)
        self._is_held = np.ones(self._weights, np.bool_)
        for score_name, score in signature.scores.items():
            self.source_weights[score.start : score.stop] = score.default
            self._is_held[score.start : score.stop] = score_name not in self.learned_scores

        self._penalties: list[tuple[float, Loss]] = []
        if name in ("semantic", "entropy"):
            self._penalties.append((config.weight, self._semantic))
        if name == "entropy":
            if not constraint.exact:
                raise constraint.artifact.needs_whole("the method entropy")
            self._penalties.append((config.entropy_weight, Entropy(distribution)))
        if name == "fuzzy":
            self._penalties.append((config.weight, FuzzyPenalty(constraint.theory, config.logic)))

    def for_labels(self, states: np.ndarray) -> "Method":
        """As it trains on rows with these states, from which the form `sets` takes its known sets."""
        if self.name != "spl" or self.config.circuit != "sets":
            return self
        sets = recurring_states(self.constraint, states, self._spans)
        return Method(self.name, self.config, self.constraint, sets)

    def objective(self, outputs: np.ndarray, batch: Minibatch) -> tuple[float, np.ndarray]:
        """The supervised loss plus the weighted penalties, which average over every row; and its gradient."""
        value, gradient = self.supervised(outputs, batch)
        rows, evidence = self._penalised(batch)
        for weight, penalty in self._penalties:
            values, slope = penalty.with_gradient(self._batch(outputs[rows], evidence))
            value += weight * float(values.sum()) / len(outputs)
            gradient[rows] += weight / len(outputs) * slope
        gradient[:, np.flatnonzero(self._is_held)] = 0
        return value, gradient

    def supervised(self, outputs: np.ndarray, batch: Minibatch) -> tuple[float, np.ndarray]:
        """Summed over variables and averaged over the labelled rows; and its gradient."""
        labelled = batch.labelled
        x, rows = outputs[labelled], batch.take(labelled)
        if self.layer:
            values, slope = self.layer.loss.with_gradient(self._batch(x, rows.evidence, rows.labels))
        else:
            slope = np.zeros_like(x)
            values, slope[:, self._weights :] = self._independent.cross_entropy(
                x[:, self._weights :], rows.labels[:, self._outputs]
            )
            if self.name in ("semantic", "entropy") and (rows.labels[:, self._derived] != UNKNOWN).any():
                cost, by_cost = self._cost_of_derived_labels(x, rows)
                values, slope = values + cost, slope + by_cost
        gradient = np.zeros_like(outputs)
        gradient[labelled] = slope / len(x)
        return float(values.mean()), gradient

    def semantic_loss(self, outputs: np.ndarray, evidence: np.ndarray | None) -> np.ndarray | None:
        """Of each row, without scores. The max layer defines no distribution over states, so it has none."""
        if self.name == "max":
            return None
        if self.layer:
            return np.zeros(len(outputs))
        unscored = np.pad(outputs[:, self._weights :], [(0, 0), (self._weights, 0)])
        return self._semantic.value(Batch(unscored, evidence, spans=self._spans))

    def predict(self, outputs: np.ndarray, evidence: np.ndarray | None) -> Prediction:
        loss = self.semantic_loss(outputs, evidence)
        wmc = None if loss is None else np.exp(-loss)
        batch = self._batch(outputs, evidence)
        if self.layer is None:
            return Prediction(*self._without_layer(batch), wmc)
        assert self.layer.predict
        states, probs = self.layer.predict.decode(batch).astype(np.int8), None
        if self.layer.sources:
            logits = fix_logits(outputs, evidence)
            sources = self.layer.sources.decode(Batch(logits)).astype(np.int64)
            probs = sigmoid(np.take_along_axis(logits, sources, axis=1).astype(np.float64))
        elif self.layer.marginals:
            probs = self.layer.marginals.decode(batch)[:, -states.shape[1] :]
        return Prediction(states, probs, wmc)

    def _batch(
        self, outputs: np.ndarray, given: np.ndarray | None, labels: np.ndarray | None = None
    ) -> Batch:
        if self._is_held.any():
            outputs = outputs.copy()
            outputs[:, np.flatnonzero(self._is_held)] = self.source_weights[self._is_held]
        return Batch(outputs, given, labels, self._spans)

    def _penalised(self, batch: Minibatch) -> tuple[np.ndarray | slice, np.ndarray | None]:
        """The rows that a penalty applies to, and what it is given. A fuzzy one needs the derived labels."""
        if self.name != "fuzzy" or not self.constraint.signature.derived:
            return slice(None), batch.evidence
        given = _known(batch)
        given[:, self._outputs] = UNKNOWN if batch.evidence is None else batch.evidence[:, self._outputs]
        rows = (given[:, self._derived] != UNKNOWN).all(axis=1)
        return rows, given[rows]

    def _cost_of_derived_labels(self, outputs: np.ndarray, batch: Minibatch) -> tuple[np.ndarray, np.ndarray]:
        """Minus the log of their probability, given the constraint and all else that is known."""
        given, labels = _known(batch), batch.labels.copy()
        given[:, self._derived] = UNKNOWN if batch.evidence is None else batch.evidence[:, self._derived]
        labels[:, self._outputs] = UNKNOWN
        return LabelCost(self.constraint.distribution).with_gradient(self._batch(outputs, given, labels))

    def _without_layer(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """States and probabilities. Those of derived variables are conditioned on the constraint."""
        constraint, logits = self.constraint, batch.inputs[:, self._weights :]
        distribution, width = constraint.distribution, constraint.forms.columns.state_width(self._spans)
        known = np.full((len(logits), width), UNKNOWN, logits.dtype) if batch.given is None else batch.given
        logits = self._independent.fixed(logits, None if batch.given is None else known[:, self._outputs])
        states, probs = known.copy(), known.astype(np.float64)
        states[:, self._outputs] = self._independent.best(logits)
        probs[:, self._outputs] = self._independent.probs(logits.astype(np.float64))
        if self.config.decode:
            states = BestState(distribution).decode(batch)
        elif constraint.signature.derived:
            shortfall, whole = distribution.run(queries.BEST, batch._replace(given=states))
            states = np.where(shortfall[:, None] < math.inf, whole, states)
        if constraint.signature.derived:
            flows = distribution.conditioned(queries.MARGINALS, batch)[1][:, self._weights :]
            probs[:, self._derived] = flows[:, self._derived]
        return past_the_end(constraint, states.astype(np.int8), 0), past_the_end(constraint, probs, 0)


def takes_mined_rules(name: MethodName, config: MethodConfig) -> bool:
    """The max layer can enforce nothing but a hierarchy, and a plain baseline uses no rule."""
    return name != "max" and (name != "baseline" or config.decode)


def _known(batch: Minibatch) -> np.ndarray:
    """The labels and the evidence together."""
    return batch.labels.copy() if batch.evidence is None else np.maximum(batch.labels, batch.evidence)


def _layer(
    name: MethodName, config: MethodConfig, constraint: Constraint, sets: KnownSets | None
) -> Head | None:
    match name:
        case "layer":
            return conditioned_layer(constraint)
        case "spl":
            return spl_layer(constraint, config.circuit, config.components, sets)
        case "max":
            return max_layer(constraint.theory)
    return None
