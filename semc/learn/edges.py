"""The layer that puts per-example weights on the constraint circuit's own sum edges.

Each sum has a logit that chooses between its two sides. A model has exactly one set of choices, and its
probability is the product of theirs.
"""

import math

from semc.constraint import Constraint
from semc.engine import queries
from semc.engine.engine import Array
from semc.learn.losses import LabelCost, OnDistribution
from semc.learn.operation import Decoder, Head
from semc.query.arrays import check_numbers, namespace, refuse, softplus
from semc.query.batch import Batch, in_blocks
from semc.query.distribution import BROKEN_LABEL, CircuitDistribution
from semc.query.weighing import by_choices, by_sides, count_sums


def edge_layer(constraint: Constraint) -> Head:
    """One logit per sum gate, in the order of the artifact's gates. Decoding is exact."""
    circuit, columns = constraint.circuit, constraint.forms.columns
    choices = CircuitDistribution(circuit, columns, by_choices)
    sides = CircuitDistribution(circuit, columns, by_sides)
    return Head(
        constraint.forms,
        _EdgeLoss(choices),
        _EdgeDecoder(sides),
        _EdgeMarginals(choices),
        width=count_sums(circuit),
    )


class _EdgeLoss(LabelCost):
    def with_gradient(self, batch: Batch) -> tuple[Array, Array]:
        if batch.given is not None or self.distribution.columns.signature.scores:
            return super().with_gradient(batch)
        # The models' probabilities sum to 1 already, which saves a pass.
        cost, gradient = self.distribution.run(queries.GRADIENT, Batch(batch.inputs, batch.labels))
        return refuse(cost == math.inf, BROKEN_LABEL, cost), refuse(cost == math.inf, BROKEN_LABEL, gradient)


class _EdgeMarginals(OnDistribution, Decoder):
    def decode(self, batch: Batch) -> Array:
        return self.distribution.conditioned(queries.MARGINALS, batch)[1][:, batch.inputs.shape[1] :]


class _EdgeDecoder(OnDistribution, Decoder):
    """A choice that a model never meets must cost it nothing, so each side takes its log-probability."""

    def decode(self, batch: Batch) -> Array:
        return in_blocks(self._decode, batch)[0]

    def _decode(self, batch: Batch) -> tuple[Array]:
        xp, scores = namespace(batch.inputs), self.distribution.columns.signature.score_weights
        logits = batch.inputs[:, scores:]
        check_numbers(logits)
        sides = -softplus(xp.stack([-logits, logits], axis=-1).reshape(logits.shape[0], 2 * logits.shape[1]))
        inputs = xp.concat([batch.inputs[:, :scores], sides], axis=1)
        return (self.distribution.conditioned(queries.BEST, batch._replace(inputs=inputs))[1],)
