"""From a batch's inputs to the weights of its leaves: one step for each kind of weight."""

import math
import sys
from typing import NamedTuple

from array_api_compat import array_namespace

from semc.engine.engine import Array
from semc.engine.portable.layout import Layout, filled, joined
from semc.engine.portable.primitive import LEAST_MASK, Weights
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
    wholes: Array
    masks: Array


def read_states(layout: Layout, last_columns: Array) -> States:
    """A value that is true makes the others of its variable false."""
    xp, leaves = array_namespace(last_columns), layout.leaves
    is_state = (
        (last_columns == 0) | (last_columns == 1) | (last_columns == UNKNOWN) | (last_columns == IGNORED)
    )
    states = joined(filled(last_columns, leaves.columns - last_columns.shape[1], UNKNOWN), last_columns)
    members = states[:, layout.members]
    if len(leaves.members):
        chosen = xp.astype(members == 1, members.dtype)
        members = xp.where(layout.groups.sum(chosen) == chosen, members, 0.0)
    is_valid = xp.all(is_state, axis=1, keepdims=True)
    return States(states[:, layout.sigmoids], states[:, layout.derived_pairs], members, is_valid)


def weigh(layout: Layout, inputs: Array, given: States | None) -> tuple[Weights, Array]:
    """Also the softmaxes' probabilities. What is given is certain, whatever its inputs held."""
    xp, leaves = array_namespace(inputs), layout.leaves
    logits = inputs[:, layout.sigmoids]
    if given is not None and leaves.sigmoids:
        logits = xp.where(given.sigmoids == 1, math.inf, xp.where(given.sigmoids == 0, -math.inf, logits))
        logits = xp.where(given.is_valid, logits, math.nan)
    priors = xp.astype(inputs[:, :0], xp.float64)
    if leaves.sigmoids == leaves.columns:
        return Weights(logits), priors

    kinds = [_unweighted(priors, 2 * (len(leaves.pairs) - leaves.sigmoids))]
    if leaves.softmaxes:
        softmaxes, priors = _softmaxes(layout, inputs, given)
        kinds.append(softmaxes)
    kinds.append(_unweighted(priors, len(leaves.members) - layout.softmax_width))
    if leaves.scores:
        kinds.append(_scores(xp.astype(inputs[:, : leaves.scores], xp.float64)))
    factors, wholes, masks = (joined(*parts) for parts in zip(*kinds, strict=True))
    if given is not None:
        factors = _restricted(layout, factors, given)
    return Weights(logits, factors, wholes, masks), priors


def labelled(layout: Layout, weights: Weights, labels: States) -> Weights:
    """Leaves that contradict the labels weigh 0. The others keep their weights."""
    logits = array_namespace(weights.logits).where(labels.is_valid, weights.logits, math.nan)
    factors = None if weights.factors is None else _restricted(layout, weights.factors, labels)
    return weights._replace(logits=logits, factors=factors, labels=labels.sigmoids)


def moving(layout: Layout, weights: Weights, direction: Array) -> Weights:
    """Along a direction for the first columns. A softmax's divisor can stay still, since flows ignore it."""
    xp, leaves = array_namespace(direction), layout.leaves
    weights = weights._replace(direction=direction[:, layout.sigmoids])
    if weights.factors is None:
        return weights
    rates = xp.astype(
        joined(direction, filled(direction, leaves.columns - direction.shape[1], 0)), xp.float64
    )
    of_true = rates[:, layout.derived_pairs]
    of_pairs = _in_turn(of_true, xp.zeros_like(of_true))
    return weights._replace(rates=joined(of_pairs, rates[:, layout.members], rates[:, : leaves.scores]))


def _unweighted(like: Array, width: int) -> _Split:
    zeros = filled(like, width, 0)
    return _Split(filled(like, width, 1), zeros, zeros)


def _softmaxes(layout: Layout, inputs: Array, given: States | None) -> tuple[_Split, Array]:
    """Subtracting the largest logit first lets a mask on every value cancel."""
    xp, leaves = array_namespace(inputs), layout.leaves
    # The end of a sequence is no input, and yet it is a value of a softmax.
    logits = joined(inputs, filled(inputs, leaves.columns - leaves.inputs, 0))[:, layout.softmax_members]
    logits = xp.astype(logits, xp.float64)
    if given is not None:
        states = given.members[:, : layout.softmax_width]
        logits = xp.where(states == 1, 0.0, xp.where(states == 0, -math.inf, logits))
    split = _exponential(logits, layout.softmaxes.max(logits))
    terms = split.factors * xp.exp(split.wholes - xp.abs(split.masks))
    totals = layout.softmaxes.sum(terms)
    totals = xp.where(totals == 0, 1.0, totals)
    return split._replace(factors=split.factors / totals), terms / totals


def _scores(weights: Array) -> _Split:
    xp = array_namespace(weights)
    return _exponential(xp.where(weights < LEAST_MASK, weights, math.nan), xp.zeros_like(weights))


def _exponential(x: Array, top: Array) -> _Split:
    """exp(x - top), where that difference would round. It is 1 between two of +inf."""
    xp = array_namespace(x)
    is_zero = (x == -math.inf) | ((top == math.inf) & (x < math.inf))
    is_settled = is_zero | (x == top)
    x, top = xp.where(is_settled, 0.0, x), xp.where(is_settled, 0.0, top)

    # Between two huge numbers, the gap is either exact or itself a mask.
    gap, are_huge = x - top, xp.minimum(xp.abs(x), xp.abs(top)) >= LEAST_MASK / 2
    is_rounded = are_huge & ((gap + top != x) | (x - gap != top))
    x, top = xp.where(are_huge, xp.clip(gap, -sys.float_info.max, None), x), xp.where(are_huge, 0.0, top)

    from_x, from_top = xp.where(x <= -LEAST_MASK, x, 0.0), xp.where(top >= LEAST_MASK, top, 0.0)
    x, top, masks = x - from_x, top - from_top, from_top - from_x
    whole_x, whole_top = xp.trunc(x), xp.trunc(top)
    factors = xp.where(is_zero, 0.0, xp.exp((x - whole_x) - (top - whole_top)))
    return _Split(factors, whole_x - whole_top, xp.where(is_rounded, -masks, masks))


def _restricted(layout: Layout, factors: Array, states: States) -> Array:
    xp = array_namespace(factors)
    pairs = _in_turn(states.derived_pairs, 1 - states.derived_pairs)
    is_allowed = joined(pairs, states.members, filled(pairs, layout.leaves.scores, 1)) != 0
    return xp.where(states.is_valid, xp.where(is_allowed, factors, 0.0), math.nan)


def _in_turn(of_true: Array, of_false: Array) -> Array:
    xp, (rows, pairs) = array_namespace(of_true), of_true.shape
    return xp.reshape(xp.stack([of_true, of_false], axis=2), (rows, 2 * pairs))
