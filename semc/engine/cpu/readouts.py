"""From the leaves' flows to a tile's results: the chain rule of each kind of weight."""

import math
from collections.abc import Callable

from semc.engine.cpu.emit import Value
from semc.engine.cpu.machine import Machine
from semc.engine.cpu.numbers import Field, Number, Real
from semc.engine.cpu.passes import Outcome, as_total, totals_of
from semc.engine.queries import Readout

# A column, its probability before the constraint (0 for a score), and the loss's gradient by it.
Use = Callable[[Value, Value, Value], None]


class Flows:
    """Reads the flows of one outcome. Where numbers have derivatives, it gives the derivatives."""

    def __init__(self, machine: Machine, outcome: Outcome) -> None:
        assert isinstance(machine.numbers, Field)
        self.machine, self._numbers, self._outcome = machine, machine.numbers, outcome
        self._has_mass = ~self._numbers.is_zero(outcome.root)
        self._inverse = self._numbers.divide(self._numbers.one, outcome.root)

    def gradients(self, use: Use) -> None:
        """For each input. It holds whether or not flows count the models in which a sigmoid is free."""
        machine, numbers = self.machine, self._numbers
        with machine.pairs(0, machine.size["sigmoids"]) as (column, leaf):
            both = numbers.multiply(machine[leaf], machine[leaf + 1])
            rise, fall = (self._float(numbers.multiply(self._share(side), both)) for side in (leaf, leaf + 1))
            use(column, self._float(machine[leaf]), fall - rise)
        with machine.members(machine.span(0, machine.size["softmaxes"])) as (column, leaf):
            prior = self._float(machine[leaf])
            use(column, prior, prior - self._float(self._flow(leaf)))
        with machine.scores() as (column, leaf):
            use(column, machine.zeros, -self._float(self._flow(leaf)))

    def store_all(self) -> Value:
        """Store each column's flow, and return the least that is not 0 by the circuit's structure."""
        machine = self.machine
        least = machine.function.variable(machine.zeros.like(1.0))

        def store(column: Value, leaf: Value, most: float) -> None:
            flow = self._float(self._flow(leaf))
            if not machine.query.has_derivatives:
                flow = flow.at_least(0.0).at_most(most)
                least.set(flow.at_most(least.value).where(machine.derivative(leaf)[0] > 0.0, least.value))
            self.store(column, flow)

        with machine.pairs(0, machine.size["pairs"]) as (column, leaf):
            store(column, leaf, 1.0)
        with machine.members(machine.span(0, machine.size["groups"])) as (column, leaf):
            store(column, leaf, 1.0)
        with machine.scores() as (column, leaf):
            store(column, leaf, math.inf)
        return least.value

    def store_by_probs(self) -> None:
        """The gradient of the loss or of the total. It needs derivatives, since a weight may be 0."""
        machine, numbers, totals = self.machine, self._numbers, totals_of(self.machine)
        of_total = machine.query.readout is Readout.TOTAL_BY_PROBS
        # What undoes the rescaling. Without mass there is no root to divide by, and no rescaling either.
        unscale = totals.divide(self._outcome.total, as_total(machine, self._outcome.root))
        unscale = unscale if isinstance(numbers, Real) else totals.one

        def slope(derivative: Number, divisor: Number | None = None) -> Value:
            number = derivative if divisor is None else numbers.divide(derivative, divisor)
            if of_total:
                return totals.floats(totals.multiply(as_total(machine, number), unscale))[0]
            return -numbers.floats(numbers.multiply(number, self._inverse))[0].where(self._has_mass, 0.0)

        def store(column: Value, value: Value) -> None:
            machine.results[column] = (value + 0.0).to(machine.element)

        with machine.pairs(0, machine.size["sigmoids"]) as (column, leaf):
            store(column, slope(machine.derivative(leaf)) - slope(machine.derivative(leaf + 1)))
        with machine.groups(0, machine.size["softmaxes"]) as group:
            total = machine.function.variable(machine.zeros)
            with machine.members(group) as (column, _):
                total.set(total.value + machine.inputs[column].to(machine.real))
            divisor = numbers.of(total.value.where(total.value > 0.0, 1.0))
            by_divisor = slope(self._outcome.root, divisor)
            with machine.members(group) as (column, leaf):
                store(column, slope(machine.derivative(leaf), divisor) - by_divisor)
        with machine.scores() as (column, leaf):
            store(column, slope(numbers.multiply(machine[leaf], machine.derivative(leaf))))

    def store(self, column: Value, result: Value) -> None:
        self.machine.results[column] = self.cleaned(result).to(self.machine.element)

    def cleaned(self, result: Value) -> Value:
        """What is within the noise is 0, as is everything in a row with no mass."""
        return result.where(self._has_mass & ~(abs(result) <= self._outcome.noise), 0.0)

    def _share(self, leaf: Value) -> Number:
        return self._numbers.multiply(self.machine.derivative(leaf), self._inverse)

    def _flow(self, leaf: Value) -> Number:
        return self._numbers.multiply(self._share(leaf), self.machine[leaf])

    def _float(self, number: Number) -> Value:
        return self._numbers.floats(number)[-1]


def clear_given(machine: Machine, first: Value) -> None:
    """Nothing depends on an input that is given."""
    with machine.function.loop(first, machine.size["inputs"]) as column:
        machine.results[column] = machine.results[column].where(machine.given[column] < 0.0, 0.0)
