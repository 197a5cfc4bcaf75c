"""From a tile's inputs to the weights of its leaves: one step for each kind of weight."""

import math

from semc.engine.cpu.emit import Array, Value
from semc.engine.cpu.machine import Group
from semc.engine.cpu.numbers import Field, Number, Real, choose
from semc.engine.cpu.passes import Passes, as_total, totals_of
from semc.engine.cpu.staging import fill
from semc.engine.queries import Algebra, Input, Measure
from semc.engine.states import IGNORED, UNKNOWN


def is_state(x: Value) -> Value:
    return x.equals(0.0) | x.equals(1.0) | x.equals(UNKNOWN) | x.equals(IGNORED)


class Weights:
    """After `load`, its variables describe the tile, lane by lane."""

    def __init__(self, passes: Passes) -> None:
        self.machine = machine = passes.machine
        self._floored, self._function, self._numbers = passes.floored, machine.function, machine.numbers
        self._input = machine.query.input
        self.valid = self._function.variable(machine.always)
        self.largest_score = self._function.variable(machine.zeros)
        self.least = self._function.variable(machine.zeros.like(1.0))  # of the weights that are probabilities
        if machine.query.measure is Measure.ENTROPY:
            self.normaliser = self._function.variable(*totals_of(machine).one)  # what weights were divided by

    def check_states(self, states: Array, first: Value) -> None:
        """Of the columns from `first` on. A value that is true makes the others of its variable false."""
        machine = self.machine
        with self._function.loop(first, machine.size["columns"]) as column:
            self._require(is_state(states[column]))
        with (
            machine.groups(0, machine.size["groups"]) as group,
            self._function.when(machine.entry("members", group.stop - 1) >= first),
        ):
            chosen = self._function.variable(self._function.constant(states.kind, 0.0))
            with machine.members(group) as (column, _):
                chosen.set(chosen.value + states[column].at_least(0.0))
            with self._function.when((chosen.value > 0.0).any()), machine.members(group) as (column, _):
                state = states[column]
                states[column] = state.where(chosen.value.equals(state.at_least(0.0)), 0.0)

    def drop_ended_labels(self) -> None:
        """Past the end of a sequence, the label is what is given, whatever it held."""
        machine = self.machine
        with self._function.when(self._has_ends()), machine.groups(0, machine.size["softmaxes"]) as group:
            last = machine.entry("members", group.stop - 1)
            has_ended = machine.given[last].equals(1.0) & (last >= machine.size["inputs"])
            with self._function.when(has_ended.any()), machine.members(group) as (column, _):
                machine.second[column] = machine.given[column].where(has_ended, machine.second[column])

    def _has_ends(self) -> Value:
        """The end of a sequence is no input, and yet it is a value of a softmax."""
        size = self.machine.size
        return (
            size["scores"] + size["sigmoids"] + self.machine.span(0, size["softmaxes"]).stop > size["inputs"]
        )

    def _give(self, first: Value) -> None:
        """Make the inputs certain of what is given, whatever they held."""
        machine, probs = self.machine, self._input is Input.PROBS

        def overrule(column: Value, if_true: float) -> None:
            x, state = machine.inputs[column], machine.given[column]
            certain = x.like(1.0 if probs else if_true).where(state > 0.0, 0.0 if probs else -math.inf)
            machine.inputs[column] = x.where(state < 0.0, certain)

        size, softmaxes = machine.size, machine.span(0, machine.size["softmaxes"])
        with self._function.when(self._has_ends() | (first < size["inputs"])):
            with machine.pairs(0, size["sigmoids"]) as (column, _):
                overrule(column, math.inf)
            with machine.members(softmaxes) as (column, _):
                overrule(column, 0.0)

    def load(self, first_given: Value) -> None:
        machine, size = self.machine, self.machine.size
        has_inputs = self._input is not Input.NOTHING
        if has_inputs:
            with self._function.when(first_given < size["columns"]):
                fill(machine, machine.inputs, size["inputs"], size["columns"], 0.0)
                self._give(first_given)
            with machine.pairs(0, size["sigmoids"]) as (column, leaf):
                self._sigmoid(column, leaf)
            with machine.groups(0, size["softmaxes"]) as group:
                self._softmax(group)
        with machine.pairs(size["sigmoids"] if has_inputs else 0, size["pairs"]) as (column, leaf):
            state = machine.given[column]
            machine[leaf] = choose(state.equals(0.0), self._numbers.zero, self._unweighted(column))
            machine[leaf + 1] = choose(state.equals(1.0), self._numbers.zero, self._numbers.one)
        unweighted_groups = machine.span(size["softmaxes"] if has_inputs else 0, size["groups"])
        with machine.members(unweighted_groups) as (column, leaf):
            is_ruled_out = machine.given[column].equals(0.0)
            machine[leaf] = choose(is_ruled_out, self._numbers.zero, self._unweighted(column))
        with machine.scores() as (column, leaf):
            machine[leaf] = self._score(column) if has_inputs else self._numbers.one

    def _sigmoid(self, column: Value, leaf: Value) -> None:
        numbers, x = self._numbers, self._checked(column)
        if self._input is Input.PROBS:
            assert isinstance(numbers, Field)
            true, false = numbers.of(x), numbers.of(1.0 - x)
            self.least.set(x.at_most(1.0 - x).at_most(self.least.value))
        else:
            rate = self._rate(column)
            unlikely = numbers.exp(-abs(x), rate=None if rate is None else (-rate).where(x > 0.0, rate))
            likely = numbers.one
            if isinstance(numbers, Field):
                total = numbers.add(numbers.one, unlikely)
                self._record(total, settles=(leaf & 63).equals(0))  # a product of 32 is at most 2^32
                likely, unlikely = numbers.divide(likely, total), numbers.divide(unlikely, total)
            if isinstance(numbers, Real):  # one rounding, where the quotient has had two
                likely = numbers.add(numbers.one, numbers.scaled(unlikely, x.like(-1.0)))
            true, false = choose(x > 0.0, likely, unlikely), choose(x > 0.0, unlikely, likely)
        self.machine[leaf], self.machine[leaf + 1] = self._floored(true), self._floored(false)

    def _softmax(self, group: Group) -> None:
        """Subtracting the largest logit first lets a mask on every value cancel."""
        machine, numbers, probs = self.machine, self._numbers, self._input is Input.PROBS
        top = self._function.variable(machine.zeros.like(-machine.largest_element))  # so that -inf weighs 0
        with machine.members(group) as (column, _):
            top.set(self._checked(column).at_least(top.value))
        total = self._function.variable(*numbers.zero)
        with machine.members(group) as (column, leaf):
            x = machine.inputs[column].to(machine.real)
            if probs:
                assert isinstance(numbers, Field)
                weight = numbers.of(x)
                self.least.set(x.at_most(self.least.value))
            else:
                weight = numbers.exp(x, top.value, self._rate(column))
            machine[leaf] = weight
            if isinstance(numbers, Field):
                total.set(*numbers.add(total.values, weight))
        if isinstance(numbers, Field):
            normaliser = choose(numbers.is_zero(total.values), numbers.one, total.values)
            self._record(normaliser, settles=machine.always.any())
            inverse = numbers.divide(numbers.one, normaliser)
            with machine.members(group) as (_, leaf):
                machine[leaf] = self._floored(numbers.multiply(machine[leaf], inverse))

    def _score(self, column: Value) -> Number:
        weight = self.machine.inputs[column].to(self.machine.real)
        self._require(weight < math.inf)
        self.largest_score.set(weight.at_least(self.largest_score.value))
        return self._floored(self._numbers.any_exp(weight, self._rate(column)))

    def _unweighted(self, column: Value) -> Number:
        """1, which still moves along a direction."""
        rate = self._rate(column)
        return self._numbers.one if rate is None else self._numbers.exp(self.machine.zeros, rate=rate)

    def _record(self, normaliser: Number, settles: Value) -> None:
        if self.machine.query.measure is Measure.ENTROPY:
            totals = totals_of(self.machine)
            self.normaliser.set(*totals.multiply(self.normaliser.values, as_total(self.machine, normaliser)))
            with self._function.when(settles):
                self.normaliser.set(*totals.settle(self.normaliser.values))

    def _rate(self, column: Value) -> Value | None:
        machine = self.machine
        return machine.second[column].to(machine.real) if machine.query.algebra is Algebra.ALONG else None

    def _checked(self, column: Value) -> Value:
        x = self.machine.inputs[column].to(self.machine.real)
        self._require((x >= 0.0) & (x <= 1.0) if self._input is Input.PROBS else x.equals(x))
        return x

    def _require(self, condition: Value) -> None:
        self.valid.set(self.valid.value & condition)
