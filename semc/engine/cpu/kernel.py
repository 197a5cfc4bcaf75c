"""A whole kernel: for each tile of rows, stage the inputs, answer the query, and copy the answers out."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from llvmlite import ir

from semc.engine.cpu.answers import Answer, answer
from semc.engine.cpu.emit import F64, I8, I32, I64, POINTER, Array, Function, Value, call
from semc.engine.cpu.machine import Machine, Spec
from semc.engine.cpu.mixture import Mixture
from semc.engine.cpu.passes import Passes, passes_for
from semc.engine.cpu.readouts import clear_given
from semc.engine.cpu.staging import fill, transpose
from semc.engine.cpu.weights import Weights
from semc.engine.queries import SAMPLE, Algebra, Input, Measure, Readout, Tier
from semc.engine.states import UNKNOWN

NAME = "kernel"
ARRAYS = "code", "scratch", "inputs", "given", "second", "values", "results", "rows"
INTEGERS = "start", "stop", "given_width", "repeat", "seed"
_FLUSH_TO_ZERO = 0x8040
# Where a tuple's items and an array's data pointer lie. They differ between versions and builds of Python.
OBJECT_LAYOUT = _TUPLE_ITEMS, _ARRAY_DATA = tuple.__basicsize__, object.__basicsize__


def kernel_module(spec: Spec, x86: bool) -> ir.Module:
    """A function of a tuple of ARRAYS, and then INTEGERS.

    It answers rows `start` to `stop`, or those entries of `rows` unless it is [-1]. Answer r reads input
    row `r // repeat`. A row that it cannot answer in this tier gets the value NaN; it returns their count.
    """
    function = Function(NAME, [POINTER] + [I64] * len(INTEGERS))
    items = Array(function.arguments[0], I8).at(_TUPLE_ITEMS, POINTER)  # as PyTuple_GET_ITEM reads them
    argument = {name: items[index] for index, name in enumerate(ARRAYS)}
    argument |= zip(INTEGERS, function.arguments[1:], strict=True)
    machine = Machine(function, spec, _memory(argument["code"], I8), _memory(argument["scratch"], I8))
    query, lanes, size, stop = spec.query, spec.lanes, machine.size, argument["stop"]
    chosen, sources = function.local(I64, lanes), function.local(I64, lanes)
    failures = function.variable(function.constant(I64, 0))
    passes = passes_for(machine)
    machine[0], machine[1] = machine.numbers.zero, machine.numbers.one
    first_given = size["columns"] - argument["given_width"]
    _fill_unstaged(machine)

    flushes = x86 and spec.tier in (Tier.SINGLE, Tier.DOUBLE)
    with _flushing(function, flushes), function.loop(argument["start"], stop, lanes) as tile:
        with function.loop(0, lanes) as lane:
            chosen[lane] = (tile + lane).at_most(stop - 1)  # spare lanes repeat the last row
            listed = _memory(argument["rows"], I64)
            with function.when(listed[0] >= 0):
                chosen[lane] = listed[chosen[lane]]
            sources[lane] = chosen[lane] // argument["repeat"] if query is SAMPLE else chosen[lane]
        weights = Weights(passes)
        _stage(weights, argument, sources, first_given)
        if query.components:
            found = _mixture(passes, weights, argument, chosen, first_given)
            answered = weights.valid.value & found.trusted
        else:
            weights.load(first_given)
            found = answer(passes, weights, chosen.at(0, ir.VectorType(I64, lanes))[0], argument["seed"])
            answered = weights.valid.value & found.trusted
            if query.readout is not Readout.NOTHING:
                with function.when(answered.any()):
                    _copy_results(machine, _memory(argument["results"], machine.element), chosen, first_given)
        parts = [found.high.where(answered, math.nan), *[found.low] * query.two_floats]
        failures.set(failures.value + _copy_values(machine, argument["values"], parts, chosen, stop - tile))
    function.builder.ret(failures.value.ir)
    return function.module


def _memory(array_object: Value, kind: ir.Type) -> Array:
    """A NumPy array's memory. In NumPy's C API, the data pointer is the field after the object's head.

    Reading it here saves a call about a microsecond for each array.
    """
    return Array(Array(array_object, I8).at(_ARRAY_DATA, POINTER)[0], kind)


def _fill_unstaged(machine: Machine) -> None:
    """The columns that no matrix covers."""
    size = machine.size
    fill(machine, machine.given, 0, size["columns"], UNKNOWN)
    if machine.query.measure is Measure.LABEL_COST:
        fill(machine, machine.second, 0, size["first_state"], UNKNOWN)
    elif machine.query.algebra is Algebra.ALONG:
        fill(machine, machine.second, size["inputs"], size["columns"], 0.0)


def _stage(weights: Weights, argument: dict[str, Value], sources: Array, first_given: Value) -> None:
    machine = weights.machine
    query, size = machine.query, machine.size

    def copy_in(name: str, columns: Array, first: Value | int, stop: Value) -> None:
        matrix = _memory(argument[name], machine.element)
        transpose(machine, matrix, stop - first, stop - first, sources, columns.at(first), inward=True)

    if query.input is not Input.NOTHING and not query.components:
        copy_in("inputs", machine.inputs, 0, size["inputs"])
    with machine.function.when(first_given < size["columns"]):
        fill(machine, machine.given, 0, first_given, UNKNOWN)  # the last tile may have ruled some out
        copy_in("given", machine.given, first_given, size["columns"])
        weights.check_states(machine.given, first_given)
    if query.measure is Measure.LABEL_COST:
        copy_in("second", machine.second, size["first_state"], size["columns"])
        weights.drop_ended_labels()
        weights.check_states(machine.second, size["first_state"])
    elif query.algebra is Algebra.ALONG:
        copy_in("second", machine.second, 0, size["columns" if query.readout is Readout.FLOWS else "inputs"])


def _mixture(
    passes: Passes, weights: Weights, argument: dict[str, Value], rows: Array, first_given: Value
) -> Answer:
    machine, mixture = passes.machine, Mixture(passes, first_given)

    def copy(name: str, first: Value | int, count: Value | int, columns: Array) -> None:
        matrix, stride = _memory(argument[name], machine.element).at(first), mixture.width
        transpose(machine, matrix, stride, stride.like(count), rows, columns, inward=name == "inputs")

    return mixture.answer(weights, partial(copy, "inputs"), partial(copy, "results"))


def _copy_results(machine: Machine, matrix: Array, rows: Array, first_given: Value) -> None:
    size, readout = machine.size, machine.query.readout
    first: Value | int = size["first_state"] if readout in (Readout.STATE, Readout.MARGINS) else 0
    stop = size["inputs" if machine.query.is_gradient else "columns"]
    if machine.query.is_gradient or machine.query.has_derivatives:
        clear_given(machine, first_given)
    transpose(machine, matrix, stop - first, stop - first, rows, machine.results.at(first), inward=False)


def _copy_values(machine: Machine, values: Value, parts: list[Value], rows: Array, rows_left: Value) -> Value:
    """Returns how many are NaN."""
    function, lanes = machine.function, machine.spec.lanes
    element = F64 if machine.query.two_floats else machine.element
    by_lane = [function.local(element, lanes) for _ in parts]
    for cells, part in zip(by_lane, parts, strict=True):
        cells.at(0, ir.VectorType(element, lanes))[0] = part.to(element)
    failures = function.variable(function.constant(I64, 0))
    with function.loop(0, rows_left.at_most(lanes)) as lane:
        for offset, cells in enumerate(by_lane):
            _memory(values, element)[rows[lane] * len(parts) + offset] = cells[lane]
        failures.set(failures.value + (~by_lane[0][lane].equals(by_lane[0][lane])).to(I64))
    return failures.value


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
