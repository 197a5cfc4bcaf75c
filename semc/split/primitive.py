"""Message passing as the engine's one primitive: weights on the leaves in, and the total and flows out."""

import math

import numpy as np

from semc.circuit.circuit import FALSE
from semc.engine.leaves import FIRST_LEAF, Leaves
from semc.engine.portable.primitive import LossParts, Outcome, Weights
from semc.engine.queries import Readout
from semc.query.batch import Spans
from semc.query.columns import Columns
from semc.query.weighing import leaves_of_literals
from semc.split.messages import estimate, lower_bound
from semc.split.network import NO_STATE, Network


class Propagation:
    def __init__(self, network: Network, columns: Columns, spans: Spans, leaves: Leaves) -> None:
        self._network, self._leaves = network, leaves
        literals = leaves_of_literals(columns, spans, leaves, len(network.state_of))
        has_state = network.state_of != NO_STATE
        self._leaf_of = np.empty(network.states, np.int64)
        self._leaf_of[network.state_of[has_state]] = literals[has_state]
        state_of = np.zeros(leaves.count, np.int64)
        state_of[self._leaf_of] = np.arange(network.states)
        self._state_of = state_of[FIRST_LEAF : leaves.first_score]

    def __call__(self, weights: Weights, readout: Readout, *, in_parts: bool) -> Outcome:
        by_leaf, is_valid = self._log_weights(weights)
        loss, beliefs, counts = estimate(self._network, *self._split(by_leaf))
        loss = np.where(is_valid, loss, math.nan)
        flows, past_sigmoids = beliefs.take(self._state_of, axis=1), 2 * self._leaves.sigmoids
        true, false = flows[:, :past_sigmoids:2], flows[:, 1:past_sigmoids:2]
        by_sigmoids = true
        if readout is Readout.GRADIENT:
            priors = np.exp(by_leaf[:, FIRST_LEAF : FIRST_LEAF + past_sigmoids])
            by_sigmoids = priors[:, ::2] * false - priors[:, 1::2] * true
        return Outcome(
            LossParts(loss) if in_parts else loss, by_sigmoids, np.hstack([flows[:, past_sigmoids:], counts])
        )

    def bound(self, weights: Weights, readout: Readout, *, in_parts: bool) -> Outcome:
        """A primitive that gives only the loss's lower bound."""
        by_leaf, is_valid = self._log_weights(weights)
        loss = np.where(is_valid, lower_bound(self._network, *self._split(by_leaf)), math.nan)
        return Outcome(loss, None, None)

    def favourites(self, weights: Weights, readout: Readout, *, in_parts: bool) -> Outcome:
        """A primitive that gives only the cost of each output's likeliest value, whatever the rules are."""
        leaves, (by_leaf, is_valid) = self._leaves, self._log_weights(weights)
        pairs = np.arange(FIRST_LEAF, leaves.first_derived_pair, 2)
        softmaxes = leaves.first_member + leaves.starts[: leaves.softmaxes]
        of_sigmoids = np.maximum.reduceat(by_leaf[:, : leaves.first_derived_pair], pairs, axis=1)
        of_softmaxes = np.maximum.reduceat(by_leaf[:, : leaves.first_derived_member], softmaxes, axis=1)
        return Outcome(np.where(is_valid, 0 - of_sigmoids.sum(1) - of_softmaxes.sum(1), math.nan), None, None)

    def _log_weights(self, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
        """Of every leaf; and which rows are valid. The others get zeros."""
        leaves, logits = self._leaves, weights.logits
        found = np.zeros((len(logits), leaves.first_score + leaves.scores))
        found[:, FALSE] = -math.inf
        sigmoids = found[:, FIRST_LEAF : leaves.first_derived_pair]
        true, false, divisor = sigmoids[:, ::2], sigmoids[:, 1::2], np.log1p(np.exp(-np.abs(logits)))
        true[:], false[:] = np.minimum(logits, 0) - divisor, np.minimum(-logits, 0) - divisor
        if weights.factors is not None:
            found[:, leaves.first_derived_pair :] = weights.log_weights()
        is_valid = np.asarray(~np.isnan(found).any(axis=1))
        if weights.labels is not None:
            true[weights.labels == 0], false[weights.labels == 1] = -math.inf, -math.inf
        found[~is_valid] = 0
        return found, is_valid

    def _split(self, by_leaf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By state, and by score weight."""
        return by_leaf.take(self._leaf_of, axis=1), by_leaf[:, self._leaves.first_score :]
