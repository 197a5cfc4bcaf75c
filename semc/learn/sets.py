"""The layer that chooses between the conditioned distribution and the label sets known from training.

    P(y) = sigmoid(-gate) × P(y | first logits, constraint) + sigmoid(gate) × P(y | second logits, known sets)

In the second part, a set's weight is also multiplied by its count. Scores and evidence apply within each
part. One that the evidence leaves no state gives its share to the other.
"""

import math
from typing import NamedTuple

import numpy as np

from semc.constraint import Constraint
from semc.engine import queries
from semc.engine.engine import Array
from semc.engine.portable.backend import backend_of, constant
from semc.engine.queries import LARGE_UNIT, Query
from semc.errors import InputError
from semc.learn.known_sets import KnownSets
from semc.learn.mixture import mixed_cost, reweighed
from semc.learn.operation import Decoder, Head, Loss
from semc.learn.set_circuit import set_distribution
from semc.query.arrays import check_numbers, log_softmax, namespace, refuse, unless_nan
from semc.query.batch import Batch, in_blocks
from semc.query.distribution import BROKEN_LABEL, NO_MASS


def sets_layer(constraint: Constraint, sets: KnownSets | None) -> Head:
    """Outputs are the logits of each part in turn, and then the gate. Without sets, it has only a width."""
    if not constraint.exact:
        raise constraint.artifact.needs_whole("the form 'sets'")
    model = _Model(constraint, sets)
    return Head(
        constraint.forms,
        loss=_Loss(model),
        predict=_Decoder(model),
        marginals=_Marginals(model),
        width=2 * len(constraint.variables) + 1,
    )


class _Parts(NamedTuple):
    layer: Batch
    known: Batch
    gate: Array  # (rows, 1)


class _Model:
    def __init__(self, constraint: Constraint, sets: KnownSets | None) -> None:
        self.scores, self.outputs = constraint.signature.score_weights, len(constraint.variables)
        self.layer, self._has_sets = constraint.distribution, sets is not None
        if sets is not None:
            self.known, self.count = set_distribution(constraint, sets), len(sets.counts)
            self._log_counts = np.log(np.array(sets.counts, np.float64))

    def parts(self, batch: Batch) -> _Parts:
        if not self._has_sets:
            raise InputError("the form 'sets' needs the training labels: pass them as sets=")
        inputs, middle = batch.inputs, self.scores + self.outputs
        gate = inputs[:, -1:]
        if isinstance(gate, np.ndarray) and np.isnan(gate).any():  # the engine checks the others
            check_numbers(np.pad(gate, [(0, 0), (2 * self.outputs, 0)]))
        known = self.on_sets(batch, constant(self._log_counts, gate), inputs[:, middle:-1])
        return _Parts(batch._replace(inputs=inputs[:, :middle]), known, gate)

    def on_sets(self, batch: Batch, set_weights: Array, logits: Array) -> Batch:
        """The batch as the circuit of the known sets takes it."""
        xp = namespace(logits)
        set_weights = xp.broadcast_to(xp.astype(set_weights, logits.dtype), (logits.shape[0], self.count))
        return batch._replace(inputs=xp.concat([batch.inputs[:, : self.scores], set_weights, logits], axis=1))

    def run(self, query: Query, parts: _Parts) -> tuple[Array, Array, Array]:
        """The values, with an axis for the two parts; and the results of each."""
        first, of_layer = self.layer.run(query, parts.layer)
        second, of_known = self.known.run(query, parts.known)
        return namespace(first).stack([first, second], axis=1), of_layer, of_known


def _log_shares(gate: Array, losses: Array) -> Array:
    """Of the two parts, given the loss of each."""
    xp = namespace(gate)
    logits = xp.astype(xp.concat([xp.zeros_like(gate), gate], axis=1), losses.dtype)
    shares, total = log_softmax(xp.where(losses[..., 0] < math.inf, logits, -math.inf))
    is_invalid = xp.any(xp.isnan(losses[..., 0]) | xp.isnan(logits), axis=1)  # only on a device
    return refuse((total == -math.inf) | is_invalid, NO_MASS, shares)


def _scaled(results: Array, share: Array) -> Array:
    """A part with no share may have no meaningful results."""
    xp = namespace(results)
    return xp.where(share == 0, 0, results) * xp.astype(share, results.dtype)


class _OnSets:
    def __init__(self, model: _Model) -> None:
        self._model, self.on_device = model, model.layer.on_device


class _Loss(_OnSets, Loss):
    def with_gradient(self, batch: Batch) -> tuple[Array, Array]:
        value, gradient = in_blocks(self._with_gradient, batch)
        return value, gradient

    def _with_gradient(self, batch: Batch) -> tuple[Array, Array]:
        xp, dtype, model = namespace(batch.inputs), batch.inputs.dtype, self._model
        parts, scores = model.parts(batch), model.scores
        log_prior = _log_shares(parts.gate, model.run(queries.COMPONENT_LOSS, parts)[0])
        costs, by_layer, by_known = model.run(queries.COMPONENT_LABEL_GRADIENT, parts)
        log_posterior, is_broken = reweighed(log_prior, costs)
        posterior = xp.exp(log_posterior)
        by_layer, by_known = _scaled(by_layer, posterior[:, :1]), _scaled(by_known, posterior[:, 1:])
        blocks = [
            by_layer[:, :scores] + by_known[:, :scores],
            by_layer[:, scores:],
            by_known[:, scores + model.count :],
            xp.astype(xp.exp(log_prior[:, 1:]) - posterior[:, 1:], dtype),
        ]
        return refuse(is_broken, BROKEN_LABEL, mixed_cost(log_prior, costs, dtype)), xp.concat(blocks, axis=1)


class _Marginals(_OnSets, Decoder):
    def decode(self, batch: Batch) -> Array:
        return in_blocks(self._decode, batch)[0]

    def _decode(self, batch: Batch) -> tuple[Array]:
        model = self._model
        parts = model.parts(batch)
        losses, of_layer, of_known = model.run(queries.COMPONENT_MARGINALS, parts)
        shares = namespace(losses).exp(_log_shares(parts.gate, losses))
        return (
            _scaled(of_layer[:, model.scores :], shares[:, :1])
            + _scaled(of_known[:, model.scores + model.count :], shares[:, 1:]),
        )


class _Decoder(_OnSets, Decoder):
    """Only the first part weighs a state that is no known set. So the best is its mode, or a known set."""

    def decode(self, batch: Batch) -> Array:
        return in_blocks(self._decode, batch)[0]

    def _decode(self, batch: Batch) -> tuple[Array]:
        xp, model = namespace(batch.inputs), self._model
        parts = model.parts(batch)
        losses = model.run(queries.COMPONENT_LOSS, parts)[0]
        shares = xp.exp(_log_shares(parts.gate, losses))
        mode = model.layer.run(queries.BEST, parts.layer)[1]
        if not model.count:
            return (unless_nan(shares, mode),)
        of_mode = xp.exp(-model.layer.run(queries.LABEL_COST, parts.layer._replace(labels=mode))[0])
        of_sets = self._probs_of_sets(parts, losses[:, 0], shares)
        is_best = backend_of(of_sets).arange(model.count) == xp.argmax(of_sets, axis=1)[:, None]
        no_logits = xp.zeros_like(batch.inputs[:, model.scores : model.scores + model.outputs])
        only_best = model.on_sets(batch, xp.where(is_best, xp.zeros_like(of_sets), -math.inf), no_logits)
        is_known = xp.max(of_sets, axis=1) > shares[:, 0] * of_mode
        best_known = model.known.run(queries.BEST, only_best)[1]
        return (unless_nan(of_sets, xp.where(is_known[:, None], best_known, mode)),)

    def _probs_of_sets(self, parts: _Parts, layer_loss: Array, shares: Array) -> Array:
        """The flow through a set's own weight is its probability among the known sets."""
        xp, model = namespace(shares), self._model
        own = slice(model.scores, model.scores + model.count)
        in_known = model.known.run(queries.MARGINALS, parts.known)[1][:, own]
        as_layer = model.on_sets(
            parts.layer, xp.zeros_like(parts.gate), parts.layer.inputs[:, model.scores :]
        )
        loss, in_layer = model.known.run(queries.COMPONENT_MARGINALS, as_layer)
        with np.errstate(invalid="ignore", over="ignore"):
            log_ratio = (layer_loss[:, :1] - loss[:, :1]) * LARGE_UNIT + (layer_loss[:, 1:] - loss[:, 1:])
        covered = xp.exp(xp.where(loss[:, :1] < math.inf, log_ratio, -math.inf))  # of the first part's mass
        return _scaled(in_layer[:, own], shares[:, :1] * covered) + _scaled(in_known, shares[:, 1:])
