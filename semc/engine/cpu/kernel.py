"""A whole kernel: for each tile of rows, load the weights, run the program, and read off the answer."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from llvmlite import ir

from semc.engine.cpu.descent import descend
from semc.engine.cpu.emit import F64, I32, I64, POINTER, Function, Value, call
from semc.engine.cpu.machine import Machine, Spec, data_of
from semc.engine.cpu.numbers import Dual, Number, Wide, power_of_two, split_exp
from semc.engine.tasks import (
    DESCENDING,
    DIRECTIONAL,
    MAXIMISING,
    TWO_INPUTS,
    VALUE_ONLY,
    Task,
    Tier,
    smallest_trusted,
)

NAME = "kernel"
ARRAYS, INTEGERS = 7, 4
_FLUSH_TO_ZERO = 0x8040


def kernel_module(spec: Spec, x86: bool) -> ir.Module:
    """`kernel(code, scratch, first, second, values, results, rows, start, stop, repeat, seed)`.

    It answers rows `start` to `stop`, or those entries of `rows` unless it is [-1]. Answer r reads input
    row `r // repeat`. A row that it cannot answer in this tier gets the value NaN; it returns their count.
    """
    function = Function(NAME, [POINTER] * ARRAYS + [I64] * INTEGERS)
    code, scratch, first, second, values, results, rows, start, stop, repeat, seed = function.arguments
    machine = Machine(function, spec, code, scratch)
    task, lanes, element = spec.task, spec.lanes, machine.element
    chosen, sources = function.local(I64, lanes), function.local(I64, lanes)
    answers = function.local(element, lanes)
    failures = function.variable(function.constant(I64, 0))
    machine[0], machine[1] = machine.numbers.constants(machine.zeros)

    with _flushing(function, x86 and spec.tier is not Tier.WIDE), function.loop(start, stop, lanes) as tile:
        with function.loop(0, lanes) as lane:
            chosen[lane] = (tile + lane).at_most(stop - 1)  # spare lanes repeat the last row
            with function.when(data_of(rows, I64)[0] >= 0):
                chosen[lane] = data_of(rows, I64)[chosen[lane]]
            sources[lane] = chosen[lane] // repeat if task is Task.SAMPLE else chosen[lane]
        machine.transpose(data_of(first, element), sources, machine.first, inward=True)
        if task in TWO_INPUTS:
            machine.transpose(data_of(second, element), sources, machine.second, inward=True)

        inputs = _load_weights(machine)
        machine.run(0, machine.first_scaled)
        parts = _scale_parts(machine)
        machine.run(machine.first_scaled, machine.forward)
        value, trusted = _value(machine, inputs, *parts)
        answered = inputs.valid & trusted
        if task not in VALUE_ONLY:
            with function.when(~answered.reinterpret(ir.IntType(lanes)).equals(0)):
                if task in DESCENDING:
                    descend(machine, chosen.at(0, ir.VectorType(I64, lanes))[0], seed)
                else:
                    machine.run(machine.forward, machine.instructions)
                    _store_results(machine)
                machine.transpose(data_of(results, element), chosen, machine.first, inward=False)

        answers.at(0, ir.VectorType(element, lanes))[0] = value.where(answered, math.nan).to(element)
        with function.loop(0, (stop - tile).at_most(lanes)) as lane:
            data_of(values, element)[chosen[lane]] = answer = answers[lane]
            failures.set(failures.value + (~answer.equals(answer)).to(I64))
    function.builder.ret(failures.value.ir)
    return function.module


@contextmanager
def _flushing(function: Function, enabled: bool) -> Iterator[None]:
    """Subnormals are slow on x86, and a result that they could touch moves to a wider tier anyway."""
    if not enabled:
        yield
        return
    usual, flushing = function.local(I32), function.local(I32)
    call(function.builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), [usual.address.ir])
    flushing[0] = usual[0] | _FLUSH_TO_ZERO
    call(function.builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), [flushing.address.ir])
    yield
    call(function.builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), [usual.address.ir])


class _Inputs(NamedTuple):
    """Per lane."""

    valid: Value
    log_scale: Value  # of the product over variables of 1 + exp(-|z|)
    surprise: Value  # with `log_scale`, this makes up the entropy of the independent outputs


def _load_weights(machine: Machine) -> _Inputs:
    function, spec, base, zeros = machine.function, machine.spec, machine.spec.base, machine.zeros
    valid, surprise = function.variable(zeros.equals(0.0)), function.variable(zeros)
    wide = Wide()
    scale = function.variable(*wide.of(zeros.like(1.0)))
    with function.loop(0, machine.variables) as variable:
        x = machine.first[variable].to(machine.real)
        second = machine.second[variable].to(machine.real) if spec.task in TWO_INPUTS else None
        valid.set(valid.value & (x.equals(x) if spec.logits else (x >= 0.0) & (x <= 1.0)))
        if spec.task in MAXIMISING:
            true: Number = (x.at_most(0.0) + (second or zeros),)
            false: Number = ((-x).at_most(0.0) + (second or zeros),)
        elif not spec.logits:
            true, false = base.of(x), base.of(1.0 - x)
        else:
            mantissa, exponent = split_exp(-abs(x), 7 if spec.single else 13)
            power = power_of_two(exponent)
            total, likely = mantissa.times_plus(power, 1.0), base.of(zeros.like(1.0))
            if not spec.relative:
                mantissa = mantissa / total
                likely = base.of(1.0 - mantissa * power)
            unlikely = base.scaled(mantissa, exponent)
            true = tuple(a.where(x > 0.0, b) for a, b in zip(likely, unlikely, strict=True))
            false = tuple(b.where(x > 0.0, a) for a, b in zip(likely, unlikely, strict=True))
            if spec.relative or spec.task in DIRECTIONAL:
                scale.set(*wide.settle(wide.multiply(scale.values, (total, zeros))))
            if spec.task in DIRECTIONAL:
                finite = x.where(abs(x) < 1e30, 0.0)
                slope = base.settle(base.multiply(base.multiply(true, false), base.of(second or finite)))
                true, false = true + slope, (*false, -slope[0], *slope[1:])
                surprise.set(abs(finite).times_plus(mantissa * power, surprise.value))
        machine[2 * variable + 2], machine[2 * variable + 3] = true, false
    return _Inputs(valid.value, wide.log(scale.values), surprise.value.to(F64))


def _scale_parts(machine: Machine) -> tuple[Value, Value]:
    """Bring each large part to 1. Returns the sum of the logs that this takes out, and the least of them."""
    spec, nothing = machine.spec, machine.zeros.to(F64)
    logs = machine.function.variable(nothing, nothing.like(math.inf))
    if spec.tier is Tier.DOUBLE and spec.task not in MAXIMISING | {Task.WMC_GRADIENT}:
        with machine.function.loop(0, machine.parts) as index:
            part = machine[machine.scales[2 * index].to(I64)]
            machine[machine.scales[2 * index + 1].to(I64)] = machine.numbers.of(1.0 / part[0])
            (total, least), log = logs.values, machine.numbers.log(part)
            logs.set(total + log, log.at_most(least))
    total, least = logs.values
    return total, least


def _value(machine: Machine, inputs: _Inputs, log_parts: Value, least_part: Value) -> tuple[Value, Value]:
    """Each lane's value, and whether this tier can be trusted with it."""
    spec, numbers, root = machine.spec, machine.numbers, machine[machine.root]
    log_root = numbers.log(root)
    loss = (inputs.log_scale if spec.relative else 0.0) - log_parts - log_root
    if spec.task in (Task.ENTROPY, Task.ENTROPY_GRADIENT):
        assert isinstance(numbers, Dual)
        wmc, slope = numbers.halves(root)
        along_logits = spec.base.floats(spec.base.divide(slope, wmc))[0].to(F64)
        entropy = inputs.log_scale + inputs.surprise - loss - along_logits
        value = entropy.at_least(0.0).where(loss < math.inf, math.inf)
    else:
        value = loss.at_least(0.0)
    if spec.tier is Tier.WIDE or spec.task in MAXIMISING or spec.task is Task.HOLDS:
        return value, machine.zeros.equals(0.0)
    terms = (machine.terms + machine.variables).to(F64)
    floor = log_root.like((terms * smallest_trusted(spec.tier)).intrinsic("log"))
    least = least_part.at_most(log_root)  # NaN if the root is
    if not spec.relative:
        return value, least >= floor
    # Values and derivatives can now exceed 1, but neither the number of models nor the scale.
    largest = inputs.log_scale.at_most(machine.log_models.to(F64))
    return value, (least >= floor + largest) & (largest < -floor)


def _store_results(machine: Machine) -> None:
    spec, numbers = machine.spec, machine.numbers
    task, root = spec.task, machine[machine.root]
    one = machine[1]
    inverse = one if task in (Task.WMC_GRADIENT, Task.MARGINS) else numbers.divide(one, root)
    has_mass = root[1] > -math.inf if spec.tier is Tier.WIDE else machine.zeros.equals(0.0)
    with machine.function.loop(0, machine.variables) as variable:
        true, false = machine[2 * variable + 2], machine[2 * variable + 3]
        by_true, by_false = machine.derivatives(variable)
        if task is Task.MARGINS:
            result = numbers.multiply(true, by_true)[0] - numbers.multiply(false, by_false)[0]
        else:
            by_logit = spec.logits or task is Task.MARGINALS
            scale = numbers.multiply(numbers.multiply(true, false), inverse) if by_logit else inverse
            # The last part is the value of a plain number, and the derivative of a dual one.
            rise, fall = (numbers.floats(numbers.multiply(by, scale))[-1] for by in (by_true, by_false))
            result, p = rise - fall if task is Task.WMC_GRADIENT else fall - rise, numbers.floats(true)[0]
            if spec.relative:
                share = 1.0 / (p + numbers.floats(false)[0])
                result, p = result * share, p * share
            if task is Task.MARGINALS:
                result = (p - result).at_least(0.0).at_most(1.0)
            elif task is Task.ENTROPY_GRADIENT:
                result = result - numbers.floats(true)[-1]
            elif task is Task.GRADIENT and spec.logits and spec.tier is Tier.WIDE:
                result = result.at_least(-1.0).at_most(1.0)  # exponents past 2^53 are rounded
            if task is not Task.WMC_GRADIENT:
                result = result.where(has_mass, 0.0)
        machine.first[variable] = result.to(machine.element)
