"""The steps of each query, on a tile whose inputs are staged."""

import math
from typing import NamedTuple

from semc.engine.cpu.descent import Route, descend
from semc.engine.cpu.emit import F64, Value
from semc.engine.cpu.labels import Labels
from semc.engine.cpu.machine import Machine
from semc.engine.cpu.numbers import Best, Number
from semc.engine.cpu.passes import Outcome, Passes, totals_of
from semc.engine.cpu.readouts import Flows
from semc.engine.cpu.weights import Weights
from semc.engine.queries import LARGE_UNIT, Measure, Readout, Tier

# Flows keep their relative accuracy down to these.
_SMALLEST_SINGLE_FLOW, _SMALLEST_DOUBLE_FLOW = 2.0**-126, 2.0**-500


class Answer(NamedTuple):
    """Per lane. The value is `high`, unless the query asks for two floats."""

    high: Value
    low: Value
    trusted: Value


def answer(passes: Passes, weights: Weights, rows: Value, seed: Value) -> Answer:
    """Each row's value. Its results are left in the machine, unless it has one for each rank."""
    machine, query = passes.machine, passes.machine.query
    wanted = weights.valid.value if query.needs_flows else ~machine.always
    outcome = passes.run(wanted, weights.largest_score.value)
    if query.measure is Measure.LABEL_COST:
        return _label_cost(passes, weights, outcome)
    if isinstance(machine.numbers, Best):
        found = _shortfall(machine, outcome)
    elif query.measure is Measure.ENTROPY:
        found = _entropy(machine, weights, outcome)
    else:
        found = negated_log(
            machine, outcome.total, outcome.trusted, may_be_negative=machine.size["scores"] > 0
        )
    trusted = machine.function.variable(found.trusted)
    if query.readout not in (Readout.NOTHING, Readout.RANKS):
        with machine.function.when(found.trusted.any()):
            trusted.set(found.trusted & _read_out(passes, weights, outcome, rows, seed))
    return found._replace(trusted=trusted.value)


def _read_out(passes: Passes, weights: Weights, outcome: Outcome, rows: Value, seed: Value) -> Value:
    """Store the results, and return in which lanes they are as accurate as the query promises."""
    machine, readout = passes.machine, passes.machine.query.readout
    if readout is Readout.STATE:
        descend(passes, rows, seed, Route())
    elif readout is Readout.GRADIENT:
        flows = Flows(machine, outcome)
        flows.gradients(lambda column, prior, gradient: flows.store(column, gradient))
    elif readout is Readout.NEGATED_FLOWS:
        flows = Flows(machine, outcome)
        flows.gradients(lambda column, prior, gradient: flows.store(column, gradient - prior))
    elif readout is Readout.FLOWS:
        least = Flows(machine, outcome).store_all()
        smallest = _SMALLEST_SINGLE_FLOW if machine.spec.single else _SMALLEST_DOUBLE_FLOW
        return outcome.noise <= least.at_least(smallest) * passes.tolerance
    else:
        # A derivative is a flow divided by a weight, and so is its noise.
        Flows(machine, outcome).store_by_probs()
        is_quiet = outcome.noise <= weights.least.value * passes.tolerance
        return is_quiet | (outcome.noise_in_advance <= passes.tolerance)
    return machine.always


def negated_log(
    machine: Machine, total: Number, trusted: Value, may_be_negative: Value | None = None
) -> Answer:
    totals = totals_of(machine)
    high, low = totals.log(total)
    low = low.where(abs(high) < math.inf, 0.0)
    if not machine.query.two_floats:
        log, low = _finite(machine, high * LARGE_UNIT + low), low.like(0.0)
        high = log.at_most(0.0) if may_be_negative is None else log.where(may_be_negative, log.at_most(0.0))
    return Answer((0.0 - high).where(~totals.is_zero(total), math.inf), -low, trusted)


def _finite(machine: Machine, value: Value) -> Value:
    """A value past the largest float becomes that float, since infinity means that there is no mass."""
    return value.at_least(-machine.largest_element).at_most(machine.largest_element)


def _shortfall(machine: Machine, outcome: Outcome) -> Answer:
    """How far the best model's log-weight lies below 0."""
    numbers = machine.numbers
    assert isinstance(numbers, Best)
    value = _finite(machine, numbers.lead(numbers.one, outcome.root).to(F64))
    return Answer(value.where(~numbers.is_zero(outcome.root), math.inf), value.like(0.0), outcome.trusted)


def _entropy(machine: Machine, weights: Weights, outcome: Outcome) -> Answer:
    totals = totals_of(machine)
    has_mass = ~totals.is_zero(outcome.total)
    value = totals.entropy(totals.multiply(outcome.total, weights.normaliser.values)).at_least(0.0)
    trusted = outcome.trusted
    if machine.spec.tier is not Tier.VAST:
        # It is the difference of two numbers as large as the loss, whose rounding must not show.
        rounding = 2.0**-22 if machine.spec.tier is Tier.SINGLE else 2.0**-51
        size = abs(totals.log(outcome.total)[0]) * LARGE_UNIT + weights.largest_score.value.to(F64)
        allowed = value.at_least(1.0) * (1e-5 if machine.spec.single else 1e-12)
        trusted = trusted & ((size * rounding <= allowed) | ~has_mass)
    return Answer(value.where(has_mass, math.inf), value.like(0.0), trusted)


def _label_cost(passes: Passes, weights: Weights, free: Outcome) -> Answer:
    """The labelled and the free totals are divided before any logarithm, so masks cancel."""
    machine, totals = passes.machine, totals_of(passes.machine)
    wants_gradient = machine.query.readout is Readout.GRADIENT
    found = machine.function.variable(machine.zeros.to(F64), machine.zeros.to(F64), free.trusted)

    def subtract(column: Value, flow: Value) -> None:
        machine.results[column] = machine.results[column] - flow.to(machine.element)

    with machine.function.when(free.trusted.any()):
        if wants_gradient:
            flows = Flows(machine, free)
            flows.gradients(lambda column, prior, gradient: flows.store(column, prior - gradient))
        labelled = Labels(passes).weigh(weights, subtract if wants_gradient else None)
        trusted = free.trusted & labelled.trusted
        cost = negated_log(machine, totals.divide(labelled.total, free.total), trusted)
        found.set(cost.high.where(~totals.is_zero(free.total), math.inf), cost.low, trusted)
    return Answer(*found.values)
