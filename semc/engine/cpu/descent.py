"""Reading one model per lane off an evaluated program: the best, or a random one."""

from llvmlite import ir

from semc.engine.cpu.emit import F64, I64, Value
from semc.engine.cpu.machine import Machine
from semc.engine.cpu.numbers import Number
from semc.engine.tasks import Task


def descend(machine: Machine, rows: Value, seed: Value) -> None:
    """Walk from the root, taking one term of each sum. A slot's visits hold a bit for each lane."""
    function, numbers, visits, lanes = machine.function, machine.numbers, machine.visits, machine.spec.lanes
    sampling = machine.spec.task is Task.SAMPLE
    streams = _mixed(_mixed(rows) ^ seed)
    none = function.constant(I64, 0)

    def bits(flags: Value) -> Value:
        return flags.reinterpret(ir.IntType(lanes)).to(I64)

    def flags(slot: Value) -> Value:
        return visits[slot].to(ir.IntType(lanes)).reinterpret(ir.VectorType(ir.IntType(1), lanes))

    with function.loop(0, 2 * machine.variables + 2 + machine.forward) as slot:
        visits[slot] = none
    visits[machine.root] = ~none
    with function.loop(0, machine.forward) as step:
        instruction = machine.forward - 1 - step
        slot = machine.outputs[instruction].to(I64)
        waiting = function.variable(visits[slot])
        with function.when(~waiting.value.equals(0)):
            total, threshold = machine[slot], _uniform(streams, slot)

            def take(running: Number, a: Value, b: Value) -> None:
                # The last running total is the total, bit for bit, so every lane takes a term.
                enough = (
                    numbers.floats(numbers.divide(running, total))[0] > threshold
                    if sampling
                    else running[0] >= total[0]
                )
                taken = waiting.value & bits(enough)
                waiting.set(waiting.value ^ taken)
                visits[a] = visits[a] | taken
                visits[b] = visits[b] | taken

            machine.sum_up(instruction, take)
    with function.loop(0, machine.variables) as variable:
        true, false = 2 * variable + 2, 2 * variable + 3
        if sampling:
            if_free = numbers.floats(machine[true])[0] > _uniform(streams, true)
        else:
            if_free = machine[true][0] > machine[false][0]
        machine.first[variable] = (flags(true) | (if_free & ~flags(false))).to(machine.element)


def _mixed(x: Value) -> Value:
    """The SplitMix64 finaliser."""
    x = (x ^ x >> 30) * (0xBF58476D1CE4E5B9 - 2**64)
    x = (x ^ x >> 27) * (0x94D049BB133111EB - 2**64)
    return x ^ x >> 31


def _uniform(streams: Value, counter: Value) -> Value:
    """In [0, 1). It depends only on the seed, the row and the counter, and so not on threads or tiles."""
    random = _mixed(streams + counter * (0x9E3779B97F4A7C15 - 2**64))
    return (random >> 12 | 1023 << 52).reinterpret(ir.VectorType(F64, streams.type.count)) - 1.0
