"""From a batch's inputs to the weights of its leaves: one step for each kind of weight."""

import math
from typing import NamedTuple

from semc.engine.engine import Array
from semc.engine.portable.backend import backend_of, namespace
from semc.engine.portable.layout import Layout, filled, joined
from semc.engine.portable.primitive import Weights
from semc.engine.states import IGNORED, UNKNOWN


class States(NamedTuple):
    """What is given, or labels, by kind of leaf."""

    sigmoids: Array
    derived_pairs: Array
    members: Array
    is_valid: Array  # (rows, 1)


class _Split(NamedTuple):
    """As in `Weights`."""

    factors: Array
    logs: Array
    tops: Array


def read_states(layout: Layout, last_columns: Array) -> States:
    """A value that is true makes the others of its variable false."""
    xp, leaves = namespace(last_columns), layout.leaves
    is_state = (
        (last_columns == 0) | (last_columns == 1) | (last_columns == UNKNOWN) | (last_columns == IGNORED)
    )
    states = joined(filled(last_columns, leaves.columns - last_columns.shape[1], UNKNOWN), last_columns)
    members = layout.members(states)
    if len(leaves.members):
        chosen = xp.astype(members == 1, members.dtype)
        members = xp.where(layout.groups.sum(chosen) == chosen, members, 0.0)
    is_valid = xp.all(is_state, axis=1, keepdims=True)
    return States(layout.sigmoids(states), layout.derived_pairs(states), members, is_valid)


def weigh(layout: Layout, inputs: Array, given: States | None) -> tuple[Weights, Array]:
    """Also the softmaxes' probabilities. What is given is certain, whatever its inputs held."""
    xp, leaves = namespace(inputs), layout.leaves
    logits = layout.sigmoids(inputs)
    if given is not None and leaves.sigmoids:
        logits = xp.where(given.sigmoids == 1, math.inf, xp.where(given.sigmoids == 0, -math.inf, logits))
        logits = xp.where(given.is_valid, logits, math.nan)
    wide = backend_of(inputs).widest(inputs.dtype)
    priors = xp.astype(inputs[:, :0], wide)
    if leaves.sigmoids == leaves.columns:
        return Weights(logits), priors

    kinds = [_unweighted(priors, 2 * (len(leaves.pairs) - leaves.sigmoids))]
    if leaves.softmaxes:
        softmaxes, priors = _softmaxes(layout, xp.astype(inputs, wide, copy=False), given)
        kinds.append(softmaxes)
    kinds.append(_unweighted(priors, len(leaves.members) - layout.softmax_width))
    if leaves.scores:
        kinds.append(_scores(xp.astype(inputs[:, : leaves.scores], wide)))
    factors, logs, tops = (joined(*parts) for parts in zip(*kinds, strict=True))
    if given is not None:
        factors = _restricted(layout, factors, given)
    return Weights(logits, factors, logs, tops), priors


def labelled(layout: Layout, weights: Weights, labels: States) -> Weights:
    """Leaves that contradict the labels weigh 0. The others keep their weights."""
    logits = namespace(weights.logits).where(labels.is_valid, weights.logits, math.nan)
    factors = None if weights.factors is None else _restricted(layout, weights.factors, labels)
    return weights._replace(logits=logits, factors=factors, labels=labels.sigmoids)


def moving(layout: Layout, weights: Weights, direction: Array) -> Weights:
    """Along a direction for the first columns. A softmax's divisor can stay still, since flows ignore it."""
    xp, leaves = namespace(direction), layout.leaves
    weights = weights._replace(direction=layout.sigmoids(direction))
    if weights.factors is None:
        return weights
    rates = xp.astype(
        joined(direction, filled(direction, leaves.columns - direction.shape[1], 0)), weights.factors.dtype
    )
    of_true = layout.derived_pairs(rates)
    of_pairs = _in_turn(of_true, xp.zeros_like(of_true))
    return weights._replace(rates=joined(of_pairs, layout.members(rates), rates[:, : leaves.scores]))


def _unweighted(like: Array, width: int) -> _Split:
    zeros = filled(like, width, 0)
    return _Split(filled(like, width, 1), zeros, zeros)


def _softmaxes(layout: Layout, inputs: Array, given: States | None) -> tuple[_Split, Array]:
    """Subtracting the largest logit first lets a mask on every value cancel."""
    xp, leaves = namespace(inputs), layout.leaves
    # The end of a sequence is no input, and yet it is a value of a softmax.
    logits = layout.softmax_members(joined(inputs, filled(inputs, leaves.columns - leaves.inputs, 0)))
    if given is not None:
        states = given.members[:, : layout.softmax_width]
        logits = xp.where(states == 1, 0.0, xp.where(states == 0, -math.inf, logits))
    split = _exponential(logits, layout.softmaxes.max(logits))
    terms = split.factors * xp.exp(split.logs - split.tops)
    totals = layout.softmaxes.sum(terms)
    totals = xp.where(totals == 0, 1.0, totals)
    return split._replace(factors=split.factors / totals), terms / totals


def _scores(weights: Array) -> _Split:
    xp = namespace(weights)
    return _exponential(xp.where(weights < math.inf, weights, math.nan), xp.zeros_like(weights))


def _exponential(x: Array, top: Array) -> _Split:
    """exp(x - top), which is 1 between two of +inf."""
    xp = namespace(x)
    is_zero = (x == -math.inf) | ((top == math.inf) & (x < math.inf))
    is_invalid = xp.isnan(x) | xp.isnan(top)
    is_settled = is_zero | is_invalid | (x == top)
    factors = xp.where(is_invalid, math.nan, xp.astype(~is_zero, x.dtype))
    return _Split(factors, xp.where(is_settled, 0.0, x), xp.where(is_settled, 0.0, top))


def _restricted(layout: Layout, factors: Array, states: States) -> Array:
    xp = namespace(factors)
    pairs = _in_turn(states.derived_pairs, 1 - states.derived_pairs)
    is_allowed = joined(pairs, states.members, filled(pairs, layout.leaves.scores, 1)) != 0
    return xp.where(states.is_valid, xp.where(is_allowed, factors, 0.0), math.nan)


def _in_turn(of_true: Array, of_false: Array) -> Array:
    xp, (rows, pairs) = namespace(of_true), of_true.shape
    return xp.reshape(xp.stack([of_true, of_false], axis=2), (rows, 2 * pairs))
