"""The label cost of a mixture, and its gradient, while a tile of rows is in the cache.

A row has the scores' weights, each component's logits in turn, and then a mixing logit for each. A
component's share of the free total is its prior, and that of the labelled total its posterior.
"""

import math
from collections.abc import Callable

from semc.engine.cpu.answers import Answer, negated_log
from semc.engine.cpu.emit import Array, Value
from semc.engine.cpu.labels import Labels
from semc.engine.cpu.numbers import Number, choose
from semc.engine.cpu.passes import Passes, totals_of
from semc.engine.cpu.readouts import Flows, clear_given
from semc.engine.cpu.weights import Weights
from semc.engine.queries import Tier

# Between columns of a row, from this one on, and so many columns of a tile.
Copy = Callable[[Value | int, Value | int, Array], None]

# Between mixing logits.
_WIDEST_GAP = {Tier.SINGLE: 64.0, Tier.DOUBLE: 2.0**30, Tier.WIDE: 2.0**30, Tier.VAST: math.inf}


class Mixture:
    def __init__(self, passes: Passes, first_given: Value) -> None:
        self._passes, self._first_given = passes, first_given
        self._machine = machine = passes.machine
        self._function, self._totals = machine.function, totals_of(machine)
        self._count = machine.query.components
        self._scores = machine.size["scores"]
        self._outputs = machine.size["inputs"] - self._scores
        self.width = self._scores + (self._outputs + 1) * self._count
        self._mixing = machine.spare
        self._by_scores = self._mixing.at(self._count)
        self._slopes = self._by_scores.at(self._scores)
        self._kept_totals = self._slopes.at(machine.size["inputs"] * (2 * self._count), machine.zeros.type)

    def answer(self, weights: Weights, copy_in: Copy, copy_out: Copy) -> Answer:
        machine, function, totals = self._machine, self._function, self._totals
        labels, trusted = Labels(self._passes), function.variable(machine.always)
        copy_in(self.width - self._count, self._count, self._mixing)
        top = function.variable(machine.zeros.like(-math.inf))
        with function.loop(0, self._count) as component:
            top.set(self._mixing[component].to(machine.real).at_least(top.value))

        sums = function.variable(*totals.zero), function.variable(*totals.zero)
        with function.loop(0, self._count) as component:
            copy_in(0, self._scores, machine.inputs)
            copy_in(self._scores + component * self._outputs, self._outputs, machine.inputs.at(self._scores))
            weights.load(self._first_given)
            *own_totals, is_trusted = self._run(weights, labels, component)
            logit = self._mixing[component].to(machine.real)
            is_near = (top.value - logit <= _WIDEST_GAP[machine.spec.tier]) | (abs(logit) >= math.inf)
            trusted.set(
                trusted.value & is_trusted & logit.equals(logit) & (is_near | (top.value >= math.inf))
            )
            for side, (own, total) in enumerate(zip(own_totals, sums, strict=True)):
                own = totals.settle(totals.multiply(own, totals.exp(logit, top.value)))
                total.set(*totals.settle(totals.add(total.values, own)))
                for part, value in enumerate(own):
                    self._kept_totals[(component * 2 + side) * totals.parts + part] = value

        free, labelled = (total.values for total in sums)
        with function.when(trusted.value.any()):
            self._write_gradient(free, labelled, copy_out)
        cost = negated_log(machine, totals.divide(labelled, free), trusted.value)
        return cost._replace(high=cost.high.where(~totals.is_zero(free), math.inf))

    def _run(self, weights: Weights, labels: Labels, component: Value) -> tuple[Number, Number, Value]:
        """Its free and labelled totals, and whether they are trusted. It keeps their logarithms' slopes."""
        machine, (of_free, of_labelled) = self._machine, self._slopes_of(component)
        outcome = self._passes.run(weights.valid.value, weights.largest_score.value)
        flows = Flows(machine, outcome)

        def keep(column: Value, prior: Value, gradient: Value) -> None:
            of_free[column] = flows.cleaned(-gradient).to(machine.element)
            of_labelled[column] = (-prior).to(machine.element)

        def add_flow(column: Value, flow: Value) -> None:
            of_labelled[column] = of_labelled[column] + flow.to(machine.element)

        flows.gradients(keep)
        labelled = labels.weigh(weights, add_flow)
        return outcome.total, labelled.total, outcome.trusted & labelled.trusted

    def _write_gradient(self, free: Number, labelled: Number, copy_out: Copy) -> None:
        machine, function = self._machine, self._function
        with function.loop(0, self._scores) as column:
            self._by_scores[column] = function.constant(machine.results.kind, 0.0)
        with function.loop(0, self._count) as component:
            prior, posterior = self._share(component * 2, free), self._share(component * 2 + 1, labelled)
            of_free, of_labelled = self._slopes_of(component)
            with function.loop(0, machine.size["inputs"]) as column:
                machine.results[column] = prior * of_free[column] - posterior * of_labelled[column]
            with function.loop(0, self._scores) as column:
                self._by_scores[column] = self._by_scores[column] + machine.results[column]
            clear_given(machine, self._first_given)
            copy_out(
                self._scores + component * self._outputs, self._outputs, machine.results.at(self._scores)
            )
            self._mixing[component] = prior - posterior
        copy_out(0, self._scores, self._by_scores)
        copy_out(self.width - self._count, self._count, self._mixing)

    def _slopes_of(self, component: Value) -> tuple[Array, Array]:
        inputs = self._machine.size["inputs"]
        return self._slopes.at(component * 2 * inputs), self._slopes.at((component * 2 + 1) * inputs)

    def _share(self, kept: Value, whole: Number) -> Value:
        totals = self._totals
        own = tuple(self._kept_totals[kept * totals.parts + part] for part in range(totals.parts))
        share = totals.divide(own, choose(totals.is_zero(whole), totals.one, whole))
        return totals.floats(share)[0].to(self._machine.element)
