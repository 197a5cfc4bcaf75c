"""Reading one model per lane off an evaluated program: the best, or a random one."""

from functools import partial

from llvmlite import ir

from semc.engine.cpu.code import SCALE_RUN
from semc.engine.cpu.emit import F64, I64, Array, Value
from semc.engine.cpu.numbers import Best, Field, Number
from semc.engine.cpu.passes import Passes


def descend(passes: Passes, rows: Value, seed: Value) -> None:
    """Walk from the root, taking one term of each sum. A slot's visits hold a bit for each lane."""
    machine = passes.machine
    function, numbers, size = machine.function, machine.numbers, machine.size
    visits, lanes = machine.visits, machine.spec.lanes
    streams = _mixed(_mixed(rows) ^ seed)
    none = function.constant(I64, 0)

    def bits(flags: Value) -> Value:
        return flags.reinterpret(ir.IntType(lanes)).to(I64)

    def visited(slot: Value) -> Value:
        return visits[slot].to(ir.IntType(lanes)).reinterpret(ir.VectorType(ir.IntType(1), lanes))

    def is_enough(part: Number, whole: Number, draw: Value) -> Value:
        if isinstance(numbers, Best):
            return numbers.reaches(part, whole)
        assert isinstance(numbers, Field)
        return numbers.floats(numbers.divide(numbers.settle(part), whole))[0] > draw

    with function.loop(0, size["leaves"] + size["forward"]) as slot:
        visits[slot] = none
    visits[size["root"]] = ~none

    def visits_at(offset: Value) -> Array:
        return visits.at(offset // machine.slot_length)

    def share_out(word: Value, terms: Value | int) -> None:
        """Pass an instruction's visits on to its terms."""
        output = machine.entry("stream", word)
        waiting = function.variable(visits_at(output)[0])

        def pass_on(taken: Value, a: Value, b: Value) -> None:
            for cell in (visits_at(a), visits_at(b)):
                cell[0] = cell[0] | taken

        if isinstance(terms, int):  # one, so there is no choice
            pass_on(waiting.value, machine.entry("stream", word + 1), machine.entry("stream", word + 2))
            return
        with function.when(~waiting.value.equals(0)):
            total, draw = machine.read(output), _uniform(streams, output // machine.slot_length)

            def take(running: Number, a: Value, b: Value) -> None:
                # The last running total is the total, bit for bit, so every lane takes a term.
                taken = waiting.value & bits(is_enough(running, total, draw))
                waiting.set(waiting.value ^ taken)
                pass_on(taken, a, b)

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
    with machine.pairs(0, size["pairs"]) as (column, leaf):
        false_if_free = is_enough(machine[leaf + 1], numbers.one, _uniform(streams, leaf))
        machine.results[column] = (visited(leaf) | ~(false_if_free | visited(leaf + 1))).to(machine.element)
    with machine.members(machine.span(0, size["groups"])) as (column, leaf):
        machine.results[column] = visited(leaf).to(machine.element)


def _mixed(x: Value) -> Value:
    """The SplitMix64 finaliser."""
    x = (x ^ x >> 30) * (0xBF58476D1CE4E5B9 - 2**64)
    x = (x ^ x >> 27) * (0x94D049BB133111EB - 2**64)
    return x ^ x >> 31


def _uniform(streams: Value, counter: Value) -> Value:
    """In (0, 1). It depends only on the seed, the row and the counter, and so not on threads or tiles."""
    random = _mixed(streams + counter * (0x9E3779B97F4A7C15 - 2**64))
    return (random >> 12 | 1023 << 52).reinterpret(ir.VectorType(F64, streams.type.count)) - (1 - 2.0**-53)
