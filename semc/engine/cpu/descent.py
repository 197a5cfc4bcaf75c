"""Reading one model per lane off an evaluated program: the best, or a random one."""

from functools import partial

from llvmlite import ir

from semc.engine.cpu.code import SCALE_RUN
from semc.engine.cpu.emit import F64, I64, Array, Value
from semc.engine.cpu.numbers import Best, Field, Number
from semc.engine.cpu.passes import Passes


class Route:
    """What can steer a descent, and watch it. This one does neither. A set of lanes has a bit for each."""

    def start(self) -> None:
        """So far, only the root has been visited."""

    def undecided(self, word: Value, lanes: Value) -> Value:
        """Of the lanes that reach a sum, those that are still to take a term."""
        return lanes

    def passing_term(self, word: Value, term: Value, lanes: Value, weight: Number, best: Number) -> None:
        """These lanes take another term of the sum."""

    def flipped(self, leaf: Value, lanes: Value) -> Value:
        """Of the lanes in which a variable is free, those that give it the other value."""
        return lanes.like(0)


def descend(passes: Passes, rows: Value, seed: Value, route: Route) -> None:
    """Walk from the root, taking one term of each sum. A slot's visits hold a bit for each lane."""
    machine = passes.machine
    function, numbers, size = machine.function, machine.numbers, machine.size
    visits = machine.visits
    streams = _mixed(_mixed(rows) ^ seed)
    none = function.constant(I64, 0)

    def is_enough(part: Number, whole: Number, draw: Value) -> Value:
        if isinstance(numbers, Best):
            return numbers.reaches(part, whole)
        assert isinstance(numbers, Field)
        return numbers.floats(numbers.divide(numbers.settle(part), whole))[0] > draw

    with function.loop(0, size["leaves"] + size["forward"]) as slot:
        visits[slot] = none
    visits[size["root"]] = ~none
    route.start()

    def visits_at(offset: Value) -> Array:
        return visits.at(offset // machine.slot_length)

    def share_out(word: Value, terms: Value | int) -> None:
        """Pass an instruction's visits on to its terms."""
        output = machine.entry("stream", word)

        def pass_on(taken: Value, term: Value) -> None:
            for factor in (term, term + 1):
                cell = visits_at(machine.entry("stream", factor))
                cell[0] = cell[0] | taken

        if isinstance(terms, int):  # one, so there is no choice
            pass_on(visits_at(output)[0], word + 1)
            return
        arrived = route.undecided(word, visits_at(output)[0])
        with function.when(~arrived.equals(0)):
            total, draw = machine.read(output), _uniform(streams, output // machine.slot_length)
            waiting = function.variable(arrived)

            def take(running: Number, term: Value) -> None:
                # The last running total is the total, bit for bit, so every lane takes a term.
                taken = waiting.value & is_enough(running, total, draw).bits()
                waiting.set(waiting.value ^ taken)
                route.passing_term(
                    word, term, arrived ^ taken, numbers.multiply(*machine.factors(term)), total
                )
                pass_on(taken, term)

            machine.sum_up(word, terms, passes.floor, take)

    with function.loop(0, machine.entry("passes", 0)) as step:
        own_terms, start, end = machine.run_of(machine.entry("passes", 0) - 1 - step)

        def backwards(terms: Value | int) -> None:
            with function.loop(1 + 2 * terms, end - start + 1, 1 + 2 * terms) as words:
                share_out(end - words, terms)

        def leave_scale() -> None:
            """It is a constant, with no model in it."""
            visits_at(machine.entry("stream", start))[0] = none

        function.switch(
            own_terms, {SCALE_RUN: leave_scale, 1: partial(backwards, 1)}, partial(backwards, own_terms)
        )

    def store(column: Value, is_true: Value) -> None:
        machine.results[column] = is_true.lanes_of(machine.zeros).to(machine.element)

    with machine.pairs(0, size["pairs"]) as (column, leaf):
        false_if_free = is_enough(machine[leaf + 1], numbers.one, _uniform(streams, leaf)).bits()
        free = ~(visits[leaf] | visits[leaf + 1])
        store(column, visits[leaf] | free & ~(false_if_free ^ route.flipped(leaf, free)))
    with machine.members(machine.span(0, size["groups"])) as (column, leaf):
        store(column, visits[leaf])


def _mixed(x: Value) -> Value:
    """The SplitMix64 finaliser."""
    x = (x ^ x >> 30) * (0xBF58476D1CE4E5B9 - 2**64)
    x = (x ^ x >> 27) * (0x94D049BB133111EB - 2**64)
    return x ^ x >> 31


def _uniform(streams: Value, counter: Value) -> Value:
    """In (0, 1). It depends only on the seed, the row and the counter, and so not on threads or tiles."""
    random = _mixed(streams + counter * (0x9E3779B97F4A7C15 - 2**64))
    return (random >> 12 | 1023 << 52).reinterpret(ir.VectorType(F64, streams.type.count)) - (1 - 2.0**-53)
