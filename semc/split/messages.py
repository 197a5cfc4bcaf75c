"""Belief propagation between parts, each of which answers with its exact marginals. All is in logarithms.

The loss is the Bethe free energy. Where the messages have settled, its gradient is the prior less the belief,
and where the parts form no loop, both are exact.
"""

import math
from typing import NamedTuple

import numpy as np

from semc.split.network import Layer, Network

_LEAST_KEPT_WEIGHT, _RULED_OUT = -1e10, -1e11  # so that a message can be taken out of a belief again
_STEP_PER_E_FOLD = 1e8  # float64's lowest number then comes to -7.9e10
_LEAST_BELIEF = -50.0  # that a part can impose. Loops count evidence many times, and must be able to recant.
_SETTLED = 1e-6  # the change of any belief in a sweep
_UNDAMPED_SWEEPS = 2
_DAMPED_STEP = 0.7
_FEWEST_SWEEPS, _MOST_SWEEPS = 8, 60
_COST_OF_ALL_SWEEPS = 3_000_000  # in edges


class Estimate(NamedTuple):
    loss: np.ndarray
    beliefs: np.ndarray  # the probability of each state
    counts: np.ndarray  # for each score weight, how many of its formulas hold on average


def lower_bound(network: Network, priors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The largest loss of one part, less the most that the scores of the others could add."""
    gains, bound, all_gains = np.maximum(weights, 0), np.zeros(len(priors)), np.zeros(len(priors))
    for layer in network.layers:
        own_gains = gains[:, layer.weights] @ np.array(layer.factor.formulas, np.float64)
        losses = layer.factor.losses(_inputs(layer, priors.take(layer.states, axis=1), weights))
        bound = np.maximum(bound, (losses + own_gains).max(axis=1))
        all_gains += own_gains.sum(axis=1)
    is_empty = np.maximum.reduceat(priors, network.starts, axis=1) == -math.inf
    return np.where(is_empty.any(axis=1), math.inf, bound - all_gains)


def estimate(network: Network, priors: np.ndarray, weights: np.ndarray) -> Estimate:
    """`priors` has a log-weight for each state. A row without mass has an infinite loss, and zeros."""
    bound = lower_bound(network, priors, weights)
    found = Estimate(bound.copy(), np.zeros(priors.shape), np.zeros(weights.shape))
    rows = np.flatnonzero(bound < math.inf)
    state = _Messages(network, _finite(priors[rows]), _finite(weights[rows]))
    sweeps = _sweeps(network)
    # Each row stops on its own, so its result does not depend on the others.
    for sweep in range(1, sweeps + 1):
        if not len(rows):
            break
        change = state.sweep(1.0 if sweep <= _UNDAMPED_SWEEPS else _DAMPED_STEP)
        is_done = (change <= _SETTLED) | (sweep == sweeps)
        if is_done.any():
            done = rows[is_done]
            loss, found.beliefs[done], found.counts[done] = state.take(is_done).estimate()
            found.loss[done] = np.maximum(loss, bound[done])
            rows, state = rows[~is_done], state.take(~is_done)
    return found


def _sweeps(network: Network) -> int:
    """As many as are cheap. But where news has to cross many parts, too few would mislead a gradient."""
    needed = _FEWEST_SWEEPS * max(1, network.diameter - 1)
    return min(max(_COST_OF_ALL_SWEEPS // max(1, network.cost), needed), _MOST_SWEEPS)


class _Messages:
    """A state's belief is its prior plus the message of each part that has it."""

    def __init__(self, network: Network, priors: np.ndarray, weights: np.ndarray) -> None:
        self._network, self._beliefs, self._weights = network, priors, weights
        self._messages = [np.zeros((len(priors), *layer.states.shape)) for layer in network.layers]
        self._probabilities, self._counts = np.exp(priors), np.zeros(weights.shape)

    def take(self, is_kept: np.ndarray) -> "_Messages":
        if is_kept.all():
            return self
        taken = _Messages(self._network, self._beliefs[is_kept], self._weights[is_kept])
        taken._messages = [messages[is_kept] for messages in self._messages]
        taken._counts = self._counts[is_kept]
        return taken

    def sweep(self, step: float) -> np.ndarray:
        """Move the beliefs that far towards each part's marginals. Returns each row's largest change."""
        self._counts[:] = 0
        for layer, messages in zip(self._network.layers, self._messages, strict=True):
            beliefs = self._beliefs.take(layer.states, axis=1)
            flows = layer.factor.flows(_inputs(layer, beliefs - messages, self._weights))
            if layer.weights.size:
                np.add.at(self._counts.T, layer.weights.T, flows[..., layer.factor.width :].T)
            with np.errstate(divide="ignore"):
                move = np.log(flows[..., : layer.factor.width])
            np.maximum(move, np.minimum(beliefs, _LEAST_BELIEF), out=move)
            move -= beliefs
            move *= step
            messages += move
            beliefs += move
            self._beliefs[:, layer.states] = beliefs
        before, self._probabilities = self._probabilities, np.exp(self._beliefs)
        return np.abs(self._probabilities - before).max(axis=1)

    def estimate(self) -> Estimate:
        network, beliefs = self._network, self._beliefs
        sizes = np.diff(network.starts, append=network.states)
        tops = np.maximum.reduceat(beliefs, network.starts, axis=1)
        shares = np.exp(beliefs - tops.repeat(sizes, axis=1))
        totals = np.add.reduceat(shares, network.starts, axis=1)
        # A derived variable that no part determines still has only one value.
        surplus = np.where(network.is_output | (network.degrees > 0), network.degrees - 1, 0)
        loss = ((tops + np.log(totals)) * surplus).sum(axis=1)
        for layer, messages in zip(network.layers, self._messages, strict=True):
            others = beliefs.take(layer.states, axis=1) - messages
            loss += layer.factor.losses(_inputs(layer, others, self._weights)).sum(axis=1)
        return Estimate(loss, shares / totals.repeat(sizes, axis=1), self._counts)


def _inputs(layer: Layer, by_state: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.concatenate([by_state, weights[:, layer.weights]], axis=2) if layer.weights.size else by_state


def _finite(log_weights: np.ndarray) -> np.ndarray:
    """Those below the least that is kept are pressed together, and stay in order."""
    is_low = log_weights < _LEAST_KEPT_WEIGHT
    pressed = _LEAST_KEPT_WEIGHT - _STEP_PER_E_FOLD * np.log(log_weights[is_low] / _LEAST_KEPT_WEIGHT)
    found = log_weights.copy()
    found[is_low] = np.maximum(pressed, _RULED_OUT)
    return found
