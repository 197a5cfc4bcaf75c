"""The steps of each query, and the chain rule of each kind of weight. Nothing here looks at a value."""

import math
from typing import NamedTuple

from semc.engine.engine import Array
from semc.engine.portable.backend import namespace
from semc.engine.portable.layout import Layout, joined
from semc.engine.portable.primitive import LossParts, Outcome, Primitive, Weights, one_float
from semc.engine.portable.weights import States, labelled, moving, read_states, weigh
from semc.engine.queries import LARGE_UNIT, Algebra, Measure, Query, Readout
from semc.engine.rounding import exact_sum


class _Results(NamedTuple):
    """By kind of leaf."""

    scores: Array
    sigmoids: Array
    derived_pairs: Array
    softmax_members: Array
    derived_members: Array


def answer(
    primitive: Primitive, layout: Layout, query: Query, inputs: Array, given: Array, second: Array
) -> tuple[Array, Array]:
    """As `Engine.run`. A row that is invalid, or that cannot be answered exactly, is NaN."""
    xp = namespace(inputs)
    known = None if given is None else read_states(layout, given)
    weights, priors = weigh(layout, inputs, known)
    if query.measure is Measure.LABEL_COST:
        cost, outcome = _label_cost(primitive, layout, weights, read_states(layout, second), query.readout)
        value = _two_floats(cost, inputs) if query.two_floats else one_float(cost, inputs.dtype)
    else:
        if query.algebra is Algebra.ALONG:
            weights = moving(layout, weights, second)
        weights = weights._replace(is_tempered=query.algebra is Algebra.TEMPERED)
        outcome = primitive(weights, query.readout, in_parts=query.two_floats)
        value = _two_floats(outcome.loss, inputs) if query.two_floats else outcome.loss
    if query.readout is Readout.NOTHING:
        return value, inputs[:, :0]
    if weights.factors is None and known is None and query.measure is Measure.LOSS:
        return value, outcome.by_sigmoids

    results = _by_kind(layout, outcome)
    if query.is_gradient:
        by_members = -results.softmax_members
        if query.measure is Measure.LOSS:
            by_members = by_members + _prior_slopes(layout, weights, priors)
        results = results._replace(scores=-results.scores, softmax_members=by_members)
    if known is not None and (query.is_gradient or query.has_derivatives):
        results = _without_given(layout, results, known)
    matrix, loss = _in_order(layout, query, results), value[:, :1] if query.two_floats else value[:, None]
    return value, xp.where(xp.isnan(loss), math.nan, xp.where(loss == math.inf, 0.0, matrix))


def _label_cost(
    primitive: Primitive, layout: Layout, weights: Weights, labels: States, readout: Readout
) -> tuple[LossParts, Outcome]:
    """Run again under the labels, and subtract. Each part is subtracted alone, so that masks cancel."""
    xp = namespace(weights.logits)
    free = primitive(weights, readout, in_parts=True)
    bound = primitive(labelled(layout, weights, labels), readout, in_parts=True)
    before, after = free.loss, bound.loss
    # A row's masks are the same in both runs. If the first met any, so did the second.
    cost = after._replace(
        rest=after.rest - xp.where(before.rest == math.inf, 0.0, before.rest),
        counts=tuple(own - other for own, other in zip(after.counts, before.counts, strict=True)),
    )
    if readout is Readout.NOTHING:
        return cost, free
    # With a leaf of weight 0, the primitive leaves out what a labelled sigmoid itself contributes.
    own = xp.where(labels.sigmoids < 0, 0.0, 1 / (1 + xp.exp(-weights.logits)) - labels.sigmoids)
    return cost, Outcome(None, bound.by_sigmoids + own - free.by_sigmoids, bound.flows - free.flows)


def _two_floats(parts: LossParts, inputs: Array) -> Array:
    """NaN where two floats are too few, which takes masks of two very different sizes."""
    xp = namespace(inputs)
    high = low = xp.zeros_like(parts.rest)
    for part in parts.in_large_units():
        high, lost = exact_sum(high, part)
        low = low + lost
    low = low * LARGE_UNIT + parts.rest
    most = 2.0**6 if low.dtype == xp.float32 else 2.0**34 if inputs.dtype == xp.float32 else 2.0**14
    high = xp.where(xp.abs(low) <= most, high, math.nan)
    has_no_mass = parts.rest == math.inf
    return xp.stack([xp.where(has_no_mass, math.inf, high), xp.where(has_no_mass, 0.0, low)], axis=1)


def _by_kind(layout: Layout, outcome: Outcome) -> _Results:
    leaves, flows = layout.leaves, outcome.flows
    members = leaves.first_member - leaves.first_derived_pair
    derived_members, scores = members + layout.softmax_width, members + len(leaves.members)
    return _Results(
        scores=flows[:, scores:],
        sigmoids=outcome.by_sigmoids,
        derived_pairs=flows[:, :members:2],
        softmax_members=flows[:, members:derived_members],
        derived_members=flows[:, derived_members:scores],
    )


def _prior_slopes(layout: Layout, weights: Weights, priors: Array) -> Array:
    """What the softmaxes' divisors add to the loss's gradient, or to its derivative along a direction."""
    if weights.rates is None:
        return priors
    start = layout.leaves.first_member - layout.leaves.first_derived_pair
    rates = weights.rates[:, start : start + layout.softmax_width]
    return priors * (rates - layout.softmaxes.sum(priors * rates))


def _without_given(layout: Layout, results: _Results, given: States) -> _Results:
    """Nothing depends on an input that is given."""
    xp, members = namespace(results.sigmoids), given.members[:, : layout.softmax_width]
    return results._replace(
        sigmoids=xp.where(given.sigmoids < 0, results.sigmoids, 0.0),
        softmax_members=xp.where(members < 0, results.softmax_members, 0.0),
    )


def _in_order(layout: Layout, query: Query, results: _Results) -> Array:
    xp, dtype = namespace(results.sigmoids), results.sigmoids.dtype
    scores, *of_states = (xp.astype(part, dtype, copy=False) for part in results)
    if query.is_gradient:
        sigmoids, _, softmax_members, _ = of_states
        return layout.as_inputs(joined(scores, sigmoids, softmax_members))
    flows = joined(*of_states)
    columns = layout.as_columns(joined(scores, flows if query.has_derivatives else xp.clip(flows, 0.0, 1.0)))
    return columns[:, layout.leaves.first_state :] if query.readout is Readout.STATE else columns
