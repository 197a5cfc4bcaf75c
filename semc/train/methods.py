"""The ways to train with a constraint: each turns network outputs into a loss and into predictions."""

from typing import NamedTuple

import numpy as np

from semc.constraint import Constraint
from semc.learn.fuzzy import FuzzyPenalty
from semc.learn.heads import spl_layer
from semc.learn.hierarchy import max_layer
from semc.learn.losses import Entropy, SemanticLoss, conditioned_layer
from semc.learn.operation import Head, Loss
from semc.query.arrays import UNKNOWN, cross_entropy, fix_logits, sigmoid
from semc.query.batch import Batch as Rows
from semc.train import MethodName
from semc.train.config import MethodConfig


class Batch(NamedTuple):
    inputs: np.ndarray
    labels: np.ndarray  # unknown wherever there is evidence
    evidence: np.ndarray | None

    def take(self, index: np.ndarray | slice) -> "Batch":
        evidence = None if self.evidence is None else self.evidence[index]
        return Batch(self.inputs[index], self.labels[index], evidence)

    @property
    def labelled(self) -> np.ndarray:
        return (self.labels != UNKNOWN).any(axis=1)


class Prediction(NamedTuple):
    states: np.ndarray
    probs: np.ndarray | None = None  # of each variable, if the method has them
    wmc: np.ndarray | None = None  # the probability that the method's distribution gives the constraint


class Method:
    def __init__(self, name: MethodName, config: MethodConfig, constraint: Constraint) -> None:
        self.name, self.config, self.constraint = name, config, constraint
        self.layer = _layer(name, config, constraint)
        self.width = (self.layer and self.layer.width) or len(constraint.variables)
        self._semantic = SemanticLoss(constraint.distribution)
        self._penalties: list[tuple[float, Loss]] = []
        if name in ("semantic", "entropy"):
            self._penalties.append((config.weight, self._semantic))
        if name == "entropy":
            self._penalties.append((config.entropy_weight, Entropy(constraint.distribution)))
        if name == "fuzzy":
            self._penalties.append((config.weight, FuzzyPenalty(constraint.theory, config.logic)))

    def objective(self, outputs: np.ndarray, batch: Batch) -> tuple[float, np.ndarray]:
        """The supervised loss plus the weighted penalties, which average over every row; and its gradient."""
        value, gradient = self.supervised(outputs, batch)
        for weight, penalty in self._penalties:
            values, slope = penalty.with_gradient(Rows(outputs, batch.evidence))
            value += weight * float(values.mean())
            gradient += weight / len(outputs) * slope
        return value, gradient

    def supervised(self, outputs: np.ndarray, batch: Batch) -> tuple[float, np.ndarray]:
        """Summed over variables and averaged over the labelled rows; and its gradient."""
        labelled = batch.labelled
        x, (_, labels, evidence) = outputs[labelled], batch.take(labelled)
        if self.layer:
            values, slope = self.layer.loss.with_gradient(Rows(x, evidence, labels))
        else:
            values, slope = cross_entropy(x, labels), np.where(labels == UNKNOWN, 0, sigmoid(x) - labels)
        gradient = np.zeros_like(outputs)
        gradient[labelled] = slope / len(x)
        return float(values.mean()), gradient

    def semantic_loss(self, outputs: np.ndarray, evidence: np.ndarray | None) -> np.ndarray | None:
        """Of each row. The max layer defines no distribution over states, so it has none."""
        if self.name == "max":
            return None
        return np.zeros(len(outputs)) if self.layer else self._semantic.value(Rows(outputs, evidence))

    def predict(self, outputs: np.ndarray, evidence: np.ndarray | None) -> Prediction:
        loss = self.semantic_loss(outputs, evidence)
        wmc = None if loss is None else np.exp(-loss)
        if self.layer is None:
            logits = fix_logits(outputs, evidence)
            states = self.constraint.mode(logits=logits) if self.config.decode else logits > 0
            return Prediction(states.astype(np.int8), sigmoid(logits.astype(np.float64)), wmc)
        probs, rows = None, Rows(outputs, evidence)
        if self.layer.sources:
            logits = fix_logits(outputs, evidence)
            sources = self.layer.sources.decode(Rows(logits)).astype(np.int64)
            probs = sigmoid(np.take_along_axis(logits, sources, axis=1).astype(np.float64))
        elif self.layer.marginals:
            probs = self.layer.marginals.decode(rows)
        assert self.layer.predict
        return Prediction(self.layer.predict.decode(rows).astype(np.int8), probs, wmc)


def _layer(name: MethodName, config: MethodConfig, constraint: Constraint) -> Head | None:
    match name:
        case "layer":
            return conditioned_layer(constraint)
        case "spl":
            return spl_layer(constraint, config.circuit, config.components)
        case "max":
            return max_layer(constraint.theory)
    return None
