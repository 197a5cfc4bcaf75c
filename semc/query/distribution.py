"""The conditioned distribution: independent outputs, restricted to a constraint's models.

Methods take (rows, variables) logits. Evidence has the same shape, and holds 0, 1 or -1 for not given.
"""

import math
from functools import cached_property

import numpy as np

from semc.circuit.circuit import Circuit
from semc.circuit.smooth import without_smoothing
from semc.engine.engine import Array, Engine, check_input
from semc.engine.tasks import Task
from semc.query.arrays import (
    UNKNOWN,
    check_states,
    cross_entropy,
    fix_logits,
    namespace,
    refuse,
    sigmoid,
    softplus,
)
from semc.query.softmax import Groups

NO_MASS = "no state that obeys the constraint has any probability, so nothing can be conditioned on it"


class Distribution:
    def __init__(self, circuit: Circuit, groups: Groups | None = None) -> None:
        self.circuit, self.groups, self.variables = circuit, groups, circuit.variables

    @cached_property
    def engine(self) -> Engine:
        return Engine(without_smoothing(self.circuit))

    @cached_property
    def smooth_engine(self) -> Engine:
        """For the queries in which a free variable's two values do not sum away."""
        return Engine(self.circuit)

    def independent(self, logits: Array, evidence: Array = None) -> Array:
        """Logits of independent outputs that give this distribution, conditioned on the constraint alone."""
        fixed = fix_logits(logits, evidence)
        if self.groups is None:
            return fixed
        if isinstance(fixed, np.ndarray):
            check_input(fixed, logits=True)
        return self.groups.normalise(fixed)

    def logits_of(self, probs: np.ndarray, evidence: Array) -> np.ndarray:
        probs = probs if evidence is None else np.where(evidence == UNKNOWN, probs, 0.5)
        check_input(probs, logits=False)
        with np.errstate(divide="ignore"):
            log_probs = np.log(probs)
            logits = log_probs - np.log1p(-probs)
        return logits if self.groups is None else self.groups.scatter(self.groups.gather(log_probs), logits)

    def loss(self, logits: Array, evidence: Array, gradient: bool) -> tuple[Array, Array]:
        z = self.independent(logits, evidence)
        loss, slope = self.engine.run(Task.GRADIENT if gradient else Task.LOSS, z)
        if self.groups is None:
            return loss, slope
        xp = namespace(z)
        members, has_mass = xp.clip(self.groups.gather(z), None, 0), loss < math.inf
        loss = xp.clip(loss - xp.sum(softplus(members), axis=(1, 2)), 0, None)
        if gradient:
            shift = self.groups.scatter(xp.exp(members) - sigmoid(members), xp.zeros_like(z))
            slope = xp.where(has_mass[:, None], slope + shift, 0)
        return loss, slope

    def loss_by_probs(self, probs: np.ndarray, evidence: Array, task: Task) -> tuple[np.ndarray, np.ndarray]:
        """The loss, and for a gradient task that gradient with respect to the probabilities."""
        if evidence is not None:
            check_states(evidence, "given values")
            probs = np.where(evidence == UNKNOWN, probs, evidence)
        if self.groups is None:
            loss, slope = self.engine.run(task, probs, logits=False)
            return loss, slope if evidence is None or task is Task.LOSS else np.where(
                evidence == UNKNOWN, slope, 0
            )
        check_input(probs, logits=False)
        # A member with probability s acts as an independent output with odds s.
        odds = self.groups.gather(probs, 0)
        chosen = self.groups.gather(evidence, UNKNOWN) == 1 if evidence is not None else odds < 0
        ruled_out = chosen.any(axis=-1, keepdims=True) & ~chosen
        odds = np.where(ruled_out, 0, odds)
        total = odds.sum(axis=-1, keepdims=True)
        total[total == 0] = 1
        loss, slope = self.engine.run(
            Task.GRADIENT, self.groups.scatter(odds / (1 + odds), probs), logits=False
        )
        loss = np.maximum(loss + (np.log(total[..., 0]) - np.log1p(odds).sum(axis=-1)).sum(axis=-1), 0)
        by_odds = self.groups.gather(slope, 0) / (1 + odds) ** 2 - 1 / (1 + odds) + 1 / total
        slope = self.groups.scatter(np.where(ruled_out, 0, by_odds), slope)
        slope[loss == math.inf] = 0
        if evidence is not None:
            slope[evidence != UNKNOWN] = 0
        return loss, slope if task is not Task.WMC_GRADIENT else -np.exp(-loss)[:, None] * slope

    def curvature(self, logits: Array, evidence: Array, direction: Array, of_loss: bool) -> Array:
        """The derivative along a direction of the loss's gradient, or else of the marginals."""
        z = self.independent(logits, evidence)
        xp, (loss, bend) = namespace(z), self.engine.run(Task.CURVATURE, z, second=direction)
        covariance = sigmoid(z) * sigmoid(-z) * direction - bend
        if of_loss and self.groups is not None:
            probs, along = xp.exp(xp.clip(self.groups.gather(z), None, 0)), self.groups.gather(direction, 0)
            prior = probs * (along - xp.sum(probs * along, axis=-1, keepdims=True))
            bend = self.groups.scatter(prior - self.groups.gather(covariance, 0), bend)
        return xp.where((loss == math.inf)[:, None], 0, bend if of_loss else covariance)

    def conditioned(self, task: Task, z: Array, repeat: int = 1, seed: int = 0) -> tuple[Array, Array]:
        """Run a task on `independent` logits, refusing a row with nothing to condition on."""
        value, result = self.engine.run(task, z, repeat=repeat, seed=seed)
        return refuse(value[::repeat] == math.inf, NO_MASS, value[::repeat]), result

    def label_cost(self, z: Array, labels: Array) -> tuple[Array, Array]:
        """-log P(labels and constraint) under `independent` logits, and the marginals given the labels."""
        if isinstance(z, np.ndarray) and ((labels == 0) | (labels == 1)).all():
            loss, marginals = self.engine.run(Task.HOLDS, labels, logits=False)[0], labels
        else:
            check_states(labels, "labels")
            loss, marginals = self.engine.run(Task.MARGINALS, fix_logits(z, labels))
        return cross_entropy(z, labels) + loss, marginals

    def log_prob(self, z: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Of (rows, count, variables) states, each whole or partial."""
        rows, count, variables = states.shape
        cost = self.label_cost(np.repeat(z, count, axis=0), states.reshape(-1, variables))[0]
        return np.minimum(self.conditioned(Task.LOSS, z)[0][:, None] - cost.reshape(rows, count), 0)
