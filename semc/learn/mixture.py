"""The conditioned layer, and its generalisation: a mixture of independent outputs times the constraint."""

import math

import numpy as np

from semc.constraint import Constraint
from semc.engine.engine import Array, check_input
from semc.engine.tasks import Task
from semc.errors import InputError
from semc.learn.losses import BestState, Marginals, OnDistribution
from semc.learn.operation import Operation, ProbabilisticLayer, quietly
from semc.query.arrays import check_states, cross_entropy, log_softmax, namespace, refuse, sigmoid
from semc.query.distribution import NO_MASS

BROKEN_LABEL = "the label breaks the constraint, or contradicts what is given"


class ConditionedLayer(ProbabilisticLayer):
    """One logit per variable. The loss is the negative log-likelihood; the prediction is the best model."""

    def __init__(self, constraint: Constraint) -> None:
        self.loss, self.predict = _ConditionedLoss(constraint), BestState(constraint)
        self.marginals = Marginals(constraint)


class _ConditionedLoss(OnDistribution):
    on_gpu = True

    def rows(self, x: Array, labels: Array, evidence: Array) -> tuple[Array, Array]:
        z = self.distribution.independent(x, evidence)
        loss, marginals = self.distribution.conditioned(Task.MARGINALS, z)
        cost, labelled = self.distribution.label_cost(z, labels)
        return refuse(
            cost == math.inf, BROKEN_LABEL, namespace(z).clip(cost - loss, 0, None)
        ), marginals - labelled


class MixtureLayer(ProbabilisticLayer):
    """Outputs are each component's logits in turn, then one mixing logit per component."""

    def __init__(self, constraint: Constraint, components: int) -> None:
        if components < 1:
            raise InputError(f"a mixture needs at least 1 component, not {components}")
        self.loss, self.predict = (
            _MixtureLoss(constraint, components),
            _MixtureDecoder(constraint, components, len(constraint.variables)),
        )
        self.marginals = _MixtureMarginals(constraint, components, len(constraint.variables))


class _OnMixture(Operation):
    def __init__(self, constraint: Constraint, components: int, result_width: int | None = None) -> None:
        super().__init__(constraint.names, components * (len(constraint.variables) + 1), result_width)
        self.distribution, self.components = constraint.distribution, components

    def each(self, per_row: Array) -> Array:
        """One copy of each row for each component."""
        if per_row is None:
            return None
        rows, width = per_row.shape
        return (
            namespace(per_row)
            .broadcast_to(per_row[:, None], (rows, self.components, width))
            .reshape(-1, width)
        )

    def split(self, x: Array, evidence: Array) -> tuple[Array, Array]:
        """(rows × components, variables) independent logits, and (rows, components) mixing logits."""
        if isinstance(x, np.ndarray):
            check_input(x, logits=True)
        if evidence is not None:
            check_states(evidence, "given values")
        logits = x[:, : -self.components].reshape(-1, self.distribution.variables)
        return self.distribution.independent(logits, self.each(evidence)), x[:, -self.components :]


class _MixtureLoss(_OnMixture):
    on_gpu = True

    def rows(self, x: Array, labels: Array, evidence: Array) -> tuple[Array, Array]:
        xp = namespace(x)
        z, mixing = self.split(x, evidence)
        check_states(labels, "labels")
        loss, marginals = self.distribution.engine.run(Task.MARGINALS, z)
        cost, labelled = self.distribution.label_cost(z, self.each(labels))
        log_prior, log_total = log_softmax(mixing - loss.reshape(mixing.shape))
        log_posterior, log_joint = log_softmax(mixing - cost.reshape(mixing.shape))
        prior, posterior, probs = xp.exp(log_prior), xp.exp(log_posterior), sigmoid(z)
        by_logits = posterior.reshape(-1, 1) * (probs - labelled) - prior.reshape(-1, 1) * (probs - marginals)
        with quietly():
            value = refuse(log_total == -math.inf, NO_MASS, xp.clip(log_total - log_joint, 0, None))
        gradient = xp.concat(
            [by_logits.reshape(len(x), self.width - self.components), prior - posterior], axis=1
        )
        return refuse(log_joint == -math.inf, BROKEN_LABEL, value), gradient


class _MixtureMarginals(_OnMixture):
    on_gpu = True

    def rows(self, x: Array, labels: Array, evidence: Array) -> tuple[Array, Array]:
        xp, (z, mixing) = namespace(x), self.split(x, evidence)
        loss, marginals = self.distribution.engine.run(Task.MARGINALS, z)
        log_shares, log_total = log_softmax(mixing - loss.reshape(mixing.shape))
        weighted = xp.exp(log_shares)[..., None] * marginals.reshape(*mixing.shape, self.result_width)
        return refuse(log_total == -math.inf, NO_MASS, log_total), xp.sum(weighted, axis=1)


class _MixtureDecoder(_OnMixture):
    """The best model of a mixture is NP-hard to find. This takes the likeliest of the components' best."""

    def rows(self, x: Array, labels: Array, evidence: Array) -> tuple[Array, Array]:
        z, mixing = self.split(x, evidence)
        shortfall, states = self.distribution.engine.run(Task.BEST, z)
        shape = (*mixing.shape, self.distribution.variables)
        z, states = z.reshape(shape), states.reshape(shape)
        scores = [
            log_softmax(mixing - cross_entropy(z, states[:, [own]]))[1] for own in range(self.components)
        ]
        possible = np.where(shortfall.reshape(mixing.shape) < math.inf, np.stack(scores, axis=1), -math.inf)
        best = possible.max(axis=1)
        return refuse(best == -math.inf, NO_MASS, best), states[np.arange(len(x)), possible.argmax(axis=1)]
