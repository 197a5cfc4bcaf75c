"""A whole kernel: for each tile of rows, stage the inputs, answer the query, and copy the answers out."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from llvmlite import ir

from semc.engine.cpu.answers import Answer, answer
from semc.engine.cpu.emit import F64, I8, I32, I64, Array, Function, Value, call
from semc.engine.cpu.machine import Machine, Spec
from semc.engine.cpu.mixture import Mixture
from semc.engine.cpu.native import kernel_function, memory_of
from semc.engine.cpu.passes import Passes, largest_exact_log, passes_for
from semc.engine.cpu.ranking import Ranking
from semc.engine.cpu.readouts import clear_given
from semc.engine.cpu.staging import fill, transpose
from semc.engine.cpu.weights import Weights
from semc.engine.queries import SAMPLE, Algebra, Input, Measure, Readout, Tier
from semc.engine.states import UNKNOWN

ARRAYS = "code", "scratch", "inputs", "given", "second", "values", "results", "rows"
INTEGERS = "given_width", "repeat", "seed"
_FLUSH_TO_ZERO = 0x8040


def kernel_module(spec: Spec, x86: bool) -> ir.Module:
    """A `kernel_function` of ARRAYS and INTEGERS.

    It answers rows `start` to `stop`, or those entries of `rows` unless it is [-1]. Sample r reads input
    row `r // repeat`, and a ranked row has `repeat` answers. A row that it cannot answer in this tier gets
    the value NaN; it returns their count.
    """
    function, argument = kernel_function(ARRAYS, INTEGERS)
    machine = Machine(function, spec, memory_of(argument["code"], I8), memory_of(argument["scratch"], I8))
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
            listed = memory_of(argument["rows"], I64)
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
            if query.readout is Readout.RANKS:
                found = found._replace(
                    high=_copy_ranks(passes, argument, chosen, found.high.where(answered, math.nan))
                )
            elif query.readout is not Readout.NOTHING:
                with function.when(answered.any()):
                    _copy_results(
                        machine, memory_of(argument["results"], machine.element), chosen, first_given
                    )
        parts = [found.high.where(answered, math.nan), *[found.low] * query.two_floats]
        failures.set(failures.value + _copy_values(machine, argument["values"], parts, chosen, stop - tile))
    function.builder.ret(failures.value.ir)
    return function.module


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
        matrix = memory_of(argument[name], machine.element)
        transpose(
            machine.function, matrix, stop - first, stop - first, sources, columns.at(first), inward=True
        )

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
        matrix, stride = memory_of(argument[name], machine.element).at(first), mixture.width
        transpose(
            machine.function, matrix, stride, stride.like(count), rows, columns, inward=name == "inputs"
        )

    return mixture.answer(weights, partial(copy, "inputs"), partial(copy, "results"))


def _copy_results(machine: Machine, matrix: Array, rows: Array, first_given: Value) -> None:
    size = machine.size
    first: Value | int = size["first_state"] if machine.query.gives_states else 0
    stop = size["inputs" if machine.query.is_gradient else "columns"]
    if machine.query.is_gradient or machine.query.has_derivatives:
        clear_given(machine, first_given)
    transpose(
        machine.function, matrix, stop - first, stop - first, rows, machine.results.at(first), inward=False
    )


def _copy_ranks(passes: Passes, argument: dict[str, Value], rows: Array, best: Value) -> Value:
    """Each row becomes that of its first answer. Returns the value of that, given the best model's."""
    machine, ranks, function = passes.machine, argument["repeat"], passes.machine.function
    lanes = function.constant(I64, machine.spec.lanes)
    by_lane = ir.VectorType(I64, machine.spec.lanes)
    rows.at(0, by_lane)[0] = first_rows = rows.at(0, by_lane)[0] * ranks
    targets, value = function.local(I64, machine.spec.lanes), function.variable(best)

    def store(rank: Value, shortfall: Value) -> None:
        targets.at(0, by_lane)[0] = first_rows + rank
        _copy_results(
            machine, memory_of(argument["results"], machine.element), targets, machine.size["columns"]
        )
        _copy_values(machine, argument["values"], [shortfall], targets, lanes)

    has_models = best < math.inf
    with function.when(has_models.any()):
        worst = Ranking(passes, ranks).run(has_models, store)
        value.set(best.like(0.0).where(has_models, best).where(worst < largest_exact_log(machine), math.nan))
    return value.value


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
            memory_of(values, element)[rows[lane] * len(parts) + offset] = cells[lane]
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
