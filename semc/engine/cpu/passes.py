"""The primitive: with weights on the leaves, find the total and its derivatives, and say if they hold.

Each tier has a test of trust, made for each row alone. The class of each says why its test is sound.
"""

import math
from abc import ABC, abstractmethod
from functools import partial
from typing import NamedTuple

from semc.engine.cpu.code import SCALE_RUN
from semc.engine.cpu.emit import Value, Variable
from semc.engine.cpu.floats import exponent_of, largest_exponent, power_of_two
from semc.engine.cpu.machine import Machine
from semc.engine.cpu.numbers import MaxPlus, Number, Real
from semc.engine.cpu.ranges import Ranged, Wide
from semc.engine.program import WIDEST_SUM
from semc.engine.queries import Readout, Tier

UNROLLED = (1, 2)  # the commonest numbers of terms


class Outcome(NamedTuple):
    """Per lane."""

    root: Number  # which derivatives are to be divided by
    total: Number  # the root with its rescaling undone, in the system `totals_of`
    trusted: Value
    noise: Value  # the most that underflow can have added to a flow
    noise_in_advance: Value  # a looser bound that holds for every derivative too, or inf


class Passes(ABC):
    floor: Number | None = None  # what is added to every weight and to every result

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.tolerance = 2.0**-20 if machine.spec.tier is Tier.SINGLE else 2.0**-50

    @abstractmethod
    def run(self, wanted: Value, largest_score: Value) -> Outcome:
        """The forward pass, and the backward pass if derivatives are wanted in some lane."""

    def floored(self, weight: Number) -> Number:
        numbers = self.machine.numbers
        return numbers.settle(weight if self.floor is None else numbers.add(weight, self.floor))

    def _runs(self, first: Value | int, stop: Value, largest: Variable | None) -> None:
        machine, function = self.machine, self.machine.function
        with function.loop(first, stop) as run:
            own_terms, start, end = machine.run_of(run)

            def instructions(terms: Value | int) -> None:
                with function.loop(start, end, 1 + 2 * terms) as word:
                    result = machine.numbers.settle(machine.sum_up(word, terms, self.floor))
                    machine.write(machine.entry("stream", word), result)
                    if largest:
                        largest.set(result[0].at_least(largest.value))

            def scale() -> None:
                offset = machine.entry("stream", start)
                machine.write(offset, self._scale(machine.read(offset)))

            unrolled = UNROLLED if machine.spec.tier in (Tier.SINGLE, Tier.DOUBLE) else ()
            cases = {terms: partial(instructions, terms) for terms in unrolled}
            function.switch(own_terms, {SCALE_RUN: scale, **cases}, partial(instructions, own_terms))

    def _forward(self, largest: Variable | None = None) -> Number:
        """The root."""
        self._runs(0, self.machine.entry("passes", 0), largest)
        return self.machine[self.machine.size["root"]]

    def _backward(self, wanted: Value, largest: Variable | None = None) -> None:
        with self.machine.function.when(wanted.any()):
            self._runs(self.machine.entry("passes", 0), self.machine.entry("passes", 1), largest)

    def _scale(self, cut_total: Number) -> Number:
        return self.machine.numbers.one


class Bounded(Passes):
    """In floats, which can underflow and overflow.

    A tiny floor, above anything that underflow can lose, is added to every weight and every result. So each
    value is an upper bound on the true one, and so is each derivative. The total is then too large by at
    most the floor times the sum of the derivatives, and a flow by at most that, or the floor times the sum
    of the values. The row is trusted if this *noise* is negligible beside the total. An overflow makes the
    noise infinite.

    Without scores, no value or derivative exceeds the product of the scales above 1, because each is a
    probability. That bound is often enough, and it needs no backward pass.
    """

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        assert isinstance(machine.numbers, Real)
        self._numbers, zeros = machine.numbers, machine.zeros
        self._limit = largest_exponent(zeros) - 8
        self.tiny = WIDEST_SUM * 2.0 ** (1 - largest_exponent(zeros))  # each term can lose the least normal
        self.floor = self._numbers.of(zeros.like(self.tiny))
        # What the scales took out in all, and what those above 1 put in.
        self._exponents = machine.function.variable(zeros, zeros)

    def run(self, wanted: Value, largest_score: Value) -> Outcome:
        machine, zeros = self.machine, self.machine.zeros
        self._exponents.set(zeros, zeros)
        largest = machine.function.variable(self._numbers.any_exp(largest_score)[0])
        root = self._forward(largest)
        taken_out, put_in = self._exponents.values
        in_advance = power_of_two(put_in.at_most(self._limit + 1)).where(
            machine.size["scores"].equals(0), math.inf
        )
        places = (machine.size["instructions"] + machine.size["leaves"]).to(machine.real)

        def noise(bound: Value) -> Value:
            return bound / root[0] * zeros.like(places * self.tiny)  # in this order, it cannot underflow

        def holds(bound: Value) -> Value:
            return (noise(bound) <= self.tolerance) & (bound <= 2.0**self._limit)

        backward = holds(largest.value) & (wanted | ~holds(in_advance))
        self._backward(backward, largest)
        bound = largest.value.where(backward, in_advance)
        if machine.query.readout is Readout.STATE:  # it reads the values, whose slots that pass has reused
            with machine.function.when(backward.any()):
                self._forward()
        total = Wide(self._numbers).settle((*root, taken_out))
        trusted = holds(bound) & (backward | ~wanted)
        return Outcome(root, total, trusted, noise(bound), noise(in_advance))

    def _scale(self, cut_total: Number) -> Number:
        exponent = exponent_of(cut_total[0]).at_least(-self._limit).at_most(self._limit)
        taken_out, put_in = self._exponents.values
        self._exponents.set(taken_out + exponent, put_in - exponent.at_most(0.0))
        return self._numbers.of(power_of_two(-exponent))


class Unbounded(Passes):
    """In a system that neither underflows nor overflows, though its logarithms may round.

    Scores aside, no weight exceeds 1. So while scores are moderate, whatever contributes to a moderate total
    is moderate too, and its logarithm has kept the digits that matter. The vast systems never round.
    """

    def run(self, wanted: Value, largest_score: Value) -> Outcome:
        machine, numbers, zeros = self.machine, self.machine.numbers, self.machine.zeros
        if isinstance(numbers, MaxPlus):
            largest = machine.function.variable(numbers.any_exp(largest_score)[0])
            root = self._forward(largest)
            moderate = largest_exact_log(machine) / numbers.UNIT
            trusted = ((root[0] > -moderate) & (largest.value < moderate)) | numbers.is_zero(root)
        else:
            root, trusted = self._forward(), machine.always
        if isinstance(numbers, Wide):
            trusted = ((abs(root[-1]) < 2.0**40) & (largest_score < 2.0**16)) | numbers.is_zero(root)
        self._backward(wanted & trusted)
        return Outcome(root, root, trusted, zeros, zeros)


def largest_exact_log(machine: Machine) -> float:
    """Below this, the sums of a system of maxima keep the digits that the inputs' type promises."""
    if machine.spec.tier is Tier.VAST:
        return math.inf
    return 2.0**24 if machine.spec.single else 2.0**12


def passes_for(machine: Machine) -> Passes:
    return Bounded(machine) if isinstance(machine.numbers, Real) else Unbounded(machine)


def totals_of(machine: Machine) -> Ranged:
    """The system of a sum's total, and of any other product over all the variables."""
    numbers = machine.numbers
    assert isinstance(numbers, Real | Ranged)
    return numbers if isinstance(numbers, Ranged) else Wide(numbers)


def as_total(machine: Machine, number: Number) -> Number:
    return number if isinstance(machine.numbers, Ranged) else (*number, machine.zeros)
