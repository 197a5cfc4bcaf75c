"""The losses and results of the conditioned distribution, each of which is one query of the engine."""

from semc.constraint import Constraint
from semc.engine import queries
from semc.engine.engine import Array
from semc.learn.operation import Decoder, Head, Loss
from semc.query.batch import Batch
from semc.query.distribution import Distribution


def semantic_loss(constraint: Constraint) -> Head:
    return Head(constraint.forms, SemanticLoss(constraint.distribution))


def entropy_loss(constraint: Constraint) -> Head:
    return Head(constraint.forms, Entropy(constraint.distribution))


def conditioned_layer(constraint: Constraint) -> Head:
    """One logit per column. The loss is the negative log-likelihood; the prediction is the best model."""
    distribution = constraint.distribution
    return Head(constraint.forms, LabelCost(distribution), BestState(distribution), Marginals(distribution))


class OnDistribution:
    has_exact_curvature = False

    def __init__(self, distribution: Distribution) -> None:
        self.distribution, self.on_device = distribution, distribution.on_device
        self.has_curvature = self.has_exact_curvature and distribution.on_device


class SemanticLoss(OnDistribution, Loss):
    has_exact_curvature = True

    def with_gradient(self, batch: Batch) -> tuple[Array, Array]:
        return self.distribution.run(queries.GRADIENT, batch)

    def value(self, batch: Batch) -> Array:
        return self.distribution.run(queries.LOSS, batch)[0]

    def curvature(self, batch: Batch, direction: Array) -> Array:
        return self.distribution.run(queries.CURVATURE, batch, direction)[1]


class Entropy(OnDistribution, Loss):
    def with_gradient(self, batch: Batch) -> tuple[Array, Array]:
        return self.distribution.conditioned(queries.ENTROPY_GRADIENT, batch)

    def value(self, batch: Batch) -> Array:
        return self.distribution.conditioned(queries.ENTROPY, batch)[0]


class LabelCost(OnDistribution, Loss):
    def with_gradient(self, batch: Batch) -> tuple[Array, Array]:
        return self.distribution.label_cost(queries.LABEL_GRADIENT, batch)

    def value(self, batch: Batch) -> Array:
        return self.distribution.label_cost(queries.LABEL_COST, batch)[0]


class BestState(OnDistribution, Decoder):
    def decode(self, batch: Batch) -> Array:
        return self.distribution.conditioned(queries.BEST, batch)[1]


class Marginals(OnDistribution, Decoder):
    has_exact_curvature = has_scores = True

    def decode(self, batch: Batch) -> Array:
        return self.distribution.conditioned(queries.MARGINALS, batch)[1]

    def curvature(self, batch: Batch, direction: Array) -> Array:
        return self.distribution.run(queries.COVARIANCE, batch, direction)[1]
