"""The total of the models that agree with a tile's labels, and the flows among them.

Whole labels without scores leave one model at most. Its weight is a product and its flows are the labels,
so the program runs only on bits, to see that it is a model. Other labels condition the weights, and it runs
in full.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from llvmlite import ir

from semc.engine.cpu.code import SCALE_RUN
from semc.engine.cpu.emit import I64, Value
from semc.engine.cpu.numbers import Field, Number, Real, choose
from semc.engine.cpu.passes import UNROLLED, Passes, as_total, totals_of
from semc.engine.cpu.readouts import Flows
from semc.engine.cpu.weights import Weights
from semc.engine.queries import Tier

TakeFlow = Callable[[Value, Value], None]  # an input's column, and its flow under the labels


class Labelled(NamedTuple):
    """Per lane."""

    total: Number
    trusted: Value


class Labels:
    """Made once the labels are staged. It serves any number of loads of the weights."""

    def __init__(self, passes: Passes) -> None:
        assert isinstance(passes.machine.numbers, Field)
        self._passes, self._machine, self._numbers = passes, passes.machine, passes.machine.numbers
        self._function, self._totals = passes.machine.function, totals_of(passes.machine)
        self._is_partial = self._mark_leaves()
        is_model = self._function.variable(self._machine.always)
        with self._function.when((~self._is_partial).any()):
            is_model.set(self._run_on_bits())
        self._is_model = is_model.value

    def weigh(self, weights: Weights, take_flow: TakeFlow | None) -> Labelled:
        """It may overwrite the weights and all that was computed from them."""
        machine, totals, is_partial = self._machine, self._totals, self._is_partial
        probability, least = self._probability()
        tolerance = least * self._passes.tolerance  # each weight was raised by the floor
        is_exact = machine.always if self._passes.floor is None else self._passes.floor[0] <= tolerance
        total = self._function.variable(*choose(self._is_model, probability, totals.zero))
        trusted = self._function.variable(is_exact | ~self._is_model)

        def label(column: Value) -> Value:
            return machine.second[column].to(machine.real)

        with self._function.either(is_partial.any()) as (some_partial, all_whole):
            with some_partial:
                self._condition()
                outcome = self._passes.run(
                    is_partial if take_flow else ~machine.always, weights.largest_score.value
                )
                total.set(*choose(is_partial, totals.multiply(outcome.total, probability), total.values))
                # Conditioning divided some weights, and their noise with them.
                trusted.set((outcome.trusted & (outcome.noise <= tolerance)).where(is_partial, trusted.value))
                if take_flow:
                    flows = Flows(machine, outcome)
                    flows.gradients(
                        lambda column, prior, gradient: take_flow(
                            column, flows.cleaned(prior - gradient).where(is_partial, label(column))
                        )
                    )
            with all_whole:
                if take_flow:
                    with self._function.loop(0, machine.size["inputs"]) as column:
                        take_flow(column, label(column))
        if machine.spec.tier is Tier.WIDE:  # a masked label is in no total, and its exponent rounds
            trusted.set(trusted.value & ((abs(probability[-1]) < 2.0**40) | totals.is_zero(total.values)))
        return Labelled(total.values, trusted.value)

    def _mark_leaves(self) -> Value:
        """Give each leaf a bit for each lane that allows it. Returns whether an input's flow is left open."""
        machine, size, bits = self._machine, self._machine.size, self._machine.visits
        lowest = self._function.variable(self._function.constant(machine.second.kind, 0.0))
        with self._function.loop(0, size["inputs"]) as column:
            lowest.set(machine.second[column].at_most(lowest.value))

        def unless(column: Value, state: float) -> Value:
            is_out = machine.second[column].equals(state) | machine.given[column].equals(state)
            return (~is_out).reinterpret(ir.IntType(machine.spec.lanes)).to(I64)

        bits[0], bits[1] = self._function.constant(I64, 0), self._function.constant(I64, -1)
        with machine.pairs(0, size["pairs"]) as (column, leaf):
            bits[leaf], bits[leaf + 1] = unless(column, 0.0), unless(column, 1.0)
        with machine.members(machine.span(0, size["groups"])) as (column, leaf):
            bits[leaf] = unless(column, 0.0)
        return lowest.value < 0.0  # as it is for a score, which has no label

    def _run_on_bits(self) -> Value:
        machine, function, bits = self._machine, self._function, self._machine.visits

        def slot(word: Value) -> Value:
            return machine.entry("stream", word) // machine.slot_length

        with function.loop(0, machine.entry("passes", 0)) as run:
            own_terms, start, end = machine.run_of(run)

            def instructions(terms: Value | int) -> None:
                with function.loop(start, end, 1 + 2 * terms) as word:
                    holds = function.variable(bits[slot(word + 1)] & bits[slot(word + 2)])
                    with function.loop(word + 3, word + 2 * terms, 2) as at:
                        holds.set(holds.value | bits[slot(at)] & bits[slot(at + 1)])
                    bits[slot(word)] = holds.value

            def scale() -> None:
                bits[slot(start)] = bits[1]

            cases = {terms: partial(instructions, terms) for terms in UNROLLED}
            function.switch(own_terms, {SCALE_RUN: scale, **cases}, partial(instructions, own_terms))
        return bits[machine.size["root"]].to(ir.IntType(machine.spec.lanes)).reinterpret(machine.always.type)

    def _probability(self) -> tuple[Number, Value]:
        """Of the labels before the constraint; and its least factor, in the tiers that can underflow."""
        machine, totals, one = self._machine, self._totals, self._numbers.one
        product = self._function.variable(*totals.one)
        least = self._function.variable(machine.zeros.like(1.0))

        def record(factor: Number, turn: Value) -> None:
            # Settling each factor, and the product only now and then, leaves one step in the chain.
            product.set(*totals.multiply(product.values, totals.settle(as_total(machine, factor))))
            with self._function.when((turn & 31).equals(0)):
                product.set(*totals.settle(product.values))
            if isinstance(self._numbers, Real):
                least.set(factor[0].at_most(least.value))

        with machine.pairs(0, machine.size["sigmoids"]) as (column, leaf):
            label = machine.second[column]
            record(choose(label < 0.0, one, choose(label > 0.0, machine[leaf], machine[leaf + 1])), leaf >> 1)
        with self._function.loop(0, machine.size["softmaxes"]) as group:
            record(self._allowed(group), group)
        return totals.settle(product.values), least.value

    def _allowed(self, group: Value) -> Number:
        """The weight of a softmax's values that its label does not rule out."""
        machine, numbers = self._machine, self._numbers
        total = self._function.variable(*numbers.zero)
        with machine.members(machine.span(group, group + 1)) as (column, leaf):
            own = choose(machine.second[column].equals(0.0), numbers.zero, machine[leaf])
            total.set(*numbers.add(total.values, own))
        return total.values

    def _condition(self) -> None:
        """Each variable's weights, given its label. They sum to 1 again, as the program needs."""
        machine, size, numbers = self._machine, self._machine.size, self._numbers
        zero, one = numbers.zero, numbers.one
        with machine.pairs(0, size["sigmoids"]) as (column, leaf):
            is_open, is_true = machine.second[column] < 0.0, machine.second[column] > 0.0
            machine[leaf] = choose(is_open, machine[leaf], choose(is_true, one, zero))
            machine[leaf + 1] = choose(is_open, machine[leaf + 1], choose(is_true, zero, one))
        with self._function.loop(0, size["softmaxes"]) as group:
            allowed = self._allowed(group)
            inverse = numbers.divide(one, choose(numbers.is_zero(allowed), one, allowed))
            with machine.members(machine.span(group, group + 1)) as (column, leaf):
                label = machine.second[column]
                share = numbers.settle(numbers.multiply(machine[leaf], inverse))
                machine[leaf] = choose(label < 0.0, share, choose(label > 0.0, one, zero))
        with machine.pairs(size["sigmoids"], size["pairs"]) as (column, leaf):
            machine[leaf] = choose(machine.second[column].equals(0.0), zero, machine[leaf])
            machine[leaf + 1] = choose(machine.second[column].equals(1.0), zero, machine[leaf + 1])
        with machine.members(machine.span(size["softmaxes"], size["groups"])) as (column, leaf):
            machine[leaf] = choose(machine.second[column].equals(0.0), zero, machine[leaf])
