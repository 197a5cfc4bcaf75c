"""A mixture of independent outputs, times the constraint.

Conditioned on the constraint, it is a mixture of conditioned layers, in which each component's share is
its mixing weight times its WMC.
"""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from semc.constraint import Constraint
from semc.engine import queries
from semc.engine.engine import Array
from semc.engine.portable.backend import backend_of
from semc.engine.queries import LARGE_UNIT, Query
from semc.engine.rounding import exact_sum
from semc.errors import InputError, RowError
from semc.learn.operation import Decoder, Head, Loss
from semc.query.arrays import check_numbers, log_softmax, namespace, refuse, unless_nan
from semc.query.batch import Batch, in_blocks
from semc.query.distribution import BROKEN_LABEL, NO_MASS


def mixture_layer(constraint: Constraint, components: int) -> Head:
    """Outputs are each component's logits in turn, then one mixing logit per component."""
    if components < 1:
        raise InputError(f"a mixture needs at least 1 component, not {components}")
    return Head(
        constraint.forms,
        loss=_Loss(constraint, components),
        predict=_Decoder(constraint, components),
        marginals=_Marginals(constraint, components),
        width=components * (len(constraint.variables) + 1),
    )


class _OnMixture:
    def __init__(self, constraint: Constraint, components: int) -> None:
        self._distribution, self._components = constraint.distribution, components
        self.on_device = self._distribution.on_device
        self._scores, self._outputs = constraint.signature.score_weights, len(constraint.variables)

    def _split(self, batch: Batch) -> tuple[Batch, Array]:
        """A row for each component of each row, and the (rows, components) mixing logits."""
        xp, (rows, _), count = namespace(batch.inputs), batch.inputs.shape, self._components
        mixing = batch.inputs[:, -count:]
        if xp is np and np.isnan(mixing).any():  # the engine checks the others, unless given or dropped
            check_numbers(np.pad(mixing, [(0, 0), (count * self._outputs, 0)]))
        scores = batch._replace(inputs=batch.inputs[:, : self._scores]).map(self._for_each)
        logits = batch.inputs[:, self._scores : -count].reshape(rows * count, self._outputs)
        inputs = xp.concat([scores.inputs, logits], axis=1) if self._scores else logits
        return scores._replace(inputs=inputs), _by_component(mixing)

    def _for_each(self, matrix: Array) -> Array:
        (rows, width), count = matrix.shape, self._components
        return (
            namespace(matrix).broadcast_to(matrix[:, None], (rows, count, width)).reshape(rows * count, width)
        )

    def _run(self, query: Query, components: Batch) -> tuple[Array, Array]:
        """With an axis for the components."""
        try:
            found = self._distribution.run(query, components)
        except RowError as error:
            rows = [row // self._components for row in error.rows]
            raise RowError(error.row // self._components, error.cause, rows) from None
        count = components.inputs.shape[0] // self._components
        value, results = (part.reshape(count, self._components, *part.shape[1:]) for part in found)
        return _by_component(value), results

    def _log_shares(self, mixing: Array, losses: Array) -> Array:
        xp = namespace(mixing)
        shares, is_empty = reweighed(xp.astype(mixing, losses.dtype), losses)
        is_invalid = xp.any(xp.isnan(losses[..., 0]) | xp.isnan(mixing), axis=1)  # only on a device
        return refuse(is_empty | is_invalid, NO_MASS, shares)


def _by_component(values: Array) -> Array:
    """The same, laid out so that NumPy reduces over the few components many rows at a time."""
    return np.asfortranarray(values) if isinstance(values, np.ndarray) else values


def reweighed(mixing: Array, *losses: Array) -> tuple[Array, Array]:
    """The log-softmax of the mixing logits less the losses, and which rows have no possible component.

    A loss is a pair of floats. The large parts cancel between components before anything small is added.
    """
    xp = namespace(mixing)
    with np.errstate(invalid="ignore", over="ignore"):
        large, small = -log_softmax(mixing)[0] / LARGE_UNIT, 0
        is_possible = large < math.inf
        for loss in losses:
            large, rounding = exact_sum(large, loss[..., 0])
            small = small + rounding * LARGE_UNIT + loss[..., 1]
            is_possible = is_possible & (loss[..., 0] < math.inf)
        least = xp.min(xp.where(is_possible, large, math.inf), axis=1, keepdims=True)
        shares, total = log_softmax(xp.where(is_possible, (least - large) * LARGE_UNIT - small, -math.inf))
    return shares, total == -math.inf


def mixed_cost(log_shares: Array, costs: Array, dtype: Any) -> Array:
    """Minus the log of the labels' probability, from that in each component as a pair of floats."""
    xp = namespace(log_shares)
    with np.errstate(over="ignore"):
        log_likelihood = log_softmax(log_shares - costs[..., 0] * LARGE_UNIT - costs[..., 1])[1]
    return xp.astype(xp.clip(-log_likelihood, 0, float(xp.finfo(dtype).max)), dtype)


class _Loss(_OnMixture, Loss):
    def with_gradient(self, batch: Batch) -> tuple[Array, Array]:
        if self.on_device and isinstance(batch.inputs, np.ndarray) and not batch.spans:
            # The CPU kernel does it all in one pass. Only the steps below say why a row has no answer.
            with suppress(RowError):
                query = queries.mixture_gradient(self._components)
                value, gradient = self._distribution.engine().run(query, *batch[:3])
                if not np.count_nonzero(value == math.inf):
                    return value, gradient
        value, gradient = in_blocks(self._with_gradient, batch, 2 * self._outputs)
        return value, gradient

    def _with_gradient(self, batch: Batch) -> tuple[Array, Array]:
        xp, dtype, (components, mixing) = namespace(batch.inputs), batch.inputs.dtype, self._split(batch)
        losses, by_loss = self._run(queries.COMPONENT_GRADIENT, components)
        costs, by_cost = self._run(queries.COMPONENT_LABEL_GRADIENT, components)
        log_prior = self._log_shares(mixing, losses)
        log_posterior, is_broken = reweighed(xp.astype(mixing, losses.dtype), losses, costs)
        posterior = xp.exp(log_posterior)
        posterior, by_mixing = xp.astype(posterior, dtype), xp.astype(xp.exp(log_prior) - posterior, dtype)
        by_cost *= posterior[..., None]
        by_loss *= by_mixing[..., None]
        by_cost -= by_loss
        by_scores = xp.sum(by_cost[..., : self._scores], axis=1)
        by_logits = by_cost[..., self._scores :].reshape(mixing.shape[0], self._components * self._outputs)
        gradient = xp.concat([by_scores, by_logits, by_mixing], axis=1)
        value = refuse(is_broken, BROKEN_LABEL, mixed_cost(log_prior, costs, dtype))
        return value, unless_nan(value[:, None], gradient)


class _Marginals(_OnMixture, Decoder):
    def decode(self, batch: Batch) -> Array:
        return in_blocks(self._decode, batch)[0]

    def _decode(self, batch: Batch) -> tuple[Array]:
        xp, (components, mixing) = namespace(batch.inputs), self._split(batch)
        losses, flows = self._run(queries.COMPONENT_MARGINALS, components)
        shares = xp.astype(xp.exp(self._log_shares(mixing, losses)), flows.dtype)
        return (xp.sum(shares[..., None] * flows[..., self._scores :], axis=1),)


class _Decoder(_OnMixture, Decoder):
    """The best model of a mixture is NP-hard to find. This takes the likeliest of the components' best."""

    def decode(self, batch: Batch) -> Array:
        return in_blocks(self._decode, batch)[0]

    def _decode(self, batch: Batch) -> tuple[Array]:
        xp, (components, mixing) = namespace(batch.inputs), self._split(batch)
        log_shares = self._log_shares(mixing, self._run(queries.COMPONENT_LOSS, components)[0])
        states = self._run(queries.BEST, components)[1]
        rows, count, width = states.shape
        candidates = batch.map(self._for_each)._replace(labels=states.reshape(rows * count, width))
        costs = in_blocks(self._costs, candidates)[0].reshape(rows, count, count)
        with np.errstate(over="ignore"):
            likelihoods = log_softmax(log_shares[:, None] - costs)[1]
        best = xp.broadcast_to(xp.argmax(likelihoods, axis=1)[:, None, None], (rows, 1, width))
        return (unless_nan(likelihoods, backend_of(states).pick(states, best)[:, 0]),)

    def _costs(self, candidates: Batch) -> tuple[Array]:
        return (self._run(queries.LABEL_COST, self._split(candidates)[0])[0],)
