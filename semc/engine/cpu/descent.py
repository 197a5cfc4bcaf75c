"""Reading one model per lane off an evaluated program: the best, or a random one."""

from llvmlite import ir

from semc.engine.cpu.emit import F64, I64, Value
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
    scales_left = function.variable(size["scales"])
    with function.loop(0, size["forward"]) as step:
        instruction = size["forward"] - 1 - step
        slot = machine.entry("outputs", instruction)
        last_scale = machine.entry("scales", (scales_left.value - 1).at_least(0))
        is_scale = (scales_left.value > 0) & last_scale.equals(instruction)  # a constant, with no model in it
        scales_left.set(scales_left.value - is_scale.to(I64))
        waiting = function.variable(visits[slot])
        with function.when(~waiting.value.equals(0) & ~is_scale):
            total, draw = machine[slot], _uniform(streams, slot)

            def take(running: Number, a: Value, b: Value) -> None:
                # The last running total is the total, bit for bit, so every lane takes a term.
                taken = waiting.value & bits(is_enough(running, total, draw))
                waiting.set(waiting.value ^ taken)
                visits[a] = visits[a] | taken
                visits[b] = visits[b] | taken

            machine.sum_up(instruction, passes.floor, take)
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
