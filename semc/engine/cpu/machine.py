"""The part of a kernel that every task shares: a tile of rows, its slots, and the instruction loop."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from semc.engine.cpu.emit import F32, F64, I8, I32, I64, POINTER, Array, Function, Value, size_of
from semc.engine.cpu.numbers import Dual, MaxPlus, Number, Plain, Wide
from semc.engine.program import Program
from semc.engine.tasks import DIRECTIONAL, MAXIMISING, Task, Tier

_ALIGNMENT = 64
_FIELDS = 9


class Spec(NamedTuple):
    """Everything that a kernel is specialised on. The program is data, so one kernel serves every circuit."""

    task: Task
    tier: Tier
    single: bool  # whether inputs and outputs are float32
    logits: bool
    lanes: int
    relative: bool  # weights are scaled so that the larger is 1, which halves the range that they span

    @property
    def base(self) -> Plain:
        return MaxPlus() if self.task in MAXIMISING else Wide() if self.tier is Tier.WIDE else Plain()

    @property
    def numbers(self) -> Plain:
        return Dual(self.base) if self.task in DIRECTIONAL else self.base

    @property
    def bytes_per_lane(self) -> int:
        return self.numbers.parts * (4 if self.tier is Tier.SINGLE else 8)

    def scratch_bytes(self, program: Program) -> int:
        staged = 2 * program.variables * self.lanes * 8
        return _ALIGNMENT + program.slots * (self.lanes * self.bytes_per_lane + 8) + staged


def packed(program: Program) -> np.ndarray:
    """The program in one array, as `Machine` reads it."""
    sizes = [program.variables, program.slots, program.root, math.ceil(np.nan_to_num(program.log_models))]
    sizes += [
        len(program.scales),
        program.first_scaled,
        program.forward,
        len(program.outputs),
        len(program.operands),
    ]
    parts = sizes, program.scales, program.derivatives, program.outputs, program.starts, program.operands
    return np.concatenate(parts, axis=None, dtype=np.int32)


def data_of(array_object: Value, kind: ir.Type) -> Array:
    """A NumPy array's memory. In NumPy's C API, the data pointer is the field after the object's head."""
    return Array(Array(array_object, I8).at(object.__basicsize__, POINTER)[0], kind)


class Machine:
    def __init__(self, function: Function, spec: Spec, code: Value, scratch: Value) -> None:
        self.function, self.spec, self.numbers = function, spec, spec.numbers
        self.element = F32 if spec.single else F64
        self.real = F32 if spec.tier is Tier.SINGLE else F64
        self.zeros = function.constant(ir.VectorType(self.real, spec.lanes), 0.0)

        words = data_of(code, I32)
        sizes = [words[field].to(I64) for field in range(_FIELDS)]
        self.variables, slots, self.root, self.log_models, self.parts = sizes[:5]
        self.first_scaled, self.forward, self.instructions, self.terms = sizes[5:]
        self.scales = words.at(_FIELDS)
        self._derivatives = self.scales.at(2 * self.parts)
        self.outputs = self._derivatives.at(2 * self.variables)
        self._starts = self.outputs.at(self.instructions)
        self._operands = self._starts.at(self.instructions + 1)

        memory = data_of(scratch, I8)
        address = memory.address.wrap(function.builder.ptrtoint(memory.address.ir, I64))
        aligned = memory.at((0 - address) & (_ALIGNMENT - 1)).address
        self._slots = Array(aligned, self.zeros.type, min(_ALIGNMENT, size_of(self.zeros.type)))
        # Per variable: the tile's column of each input. The first is overwritten with the result.
        self.first = self._slots.at(slots * self.numbers.parts, ir.VectorType(self.element, spec.lanes))
        self.second = self.first.at(self.variables)
        self.visits = self.second.at(self.variables, I64)  # per slot: one bit per lane

    def __getitem__(self, slot: Value | int) -> Number:
        cell = self._slots.at(slot * self.numbers.parts)
        return tuple(cell[part] for part in range(self.numbers.parts))

    def __setitem__(self, slot: Value | int, number: Number) -> None:
        cell = self._slots.at(slot * self.numbers.parts)
        for part, value in enumerate(number):
            cell[part] = value

    def derivatives(self, variable: Value) -> tuple[Number, Number]:
        true, false = (self[self._derivatives[2 * variable + side].to(I64)] for side in (0, 1))
        return true, false

    def run(self, start: Value | int, stop: Value) -> None:
        with self.function.loop(start, stop) as instruction:
            self[self.outputs[instruction].to(I64)] = self.numbers.settle(self.sum_up(instruction))

    def sum_up(
        self, instruction: Value, each: Callable[[Number, Value, Value], None] | None = None
    ) -> Number:
        """An instruction's result. `each` sees every running total, with the slots just multiplied."""

        def slots_of(term: Value) -> tuple[Value, Value]:
            return self._operands[2 * term].to(I64), self._operands[2 * term + 1].to(I64)

        start, stop = self._starts[instruction].to(I64), self._starts[instruction + 1].to(I64)
        a, b = slots_of(start)
        total = self.function.variable(*self.numbers.multiply(self[a], self[b]))
        if each:
            each(total.values, a, b)
        with self.function.loop(start + 1, stop) as term:
            a, b = slots_of(term)
            total.set(*self.numbers.add_product(total.values, self[a], self[b]))
            if each:
                each(total.values, a, b)
        return total.values

    def transpose(self, matrix: Array, rows: Array, columns: Array, inward: bool) -> None:
        """Copy between the tile's rows of a matrix and `columns`, in square blocks where they fit."""
        lanes, staged = self.spec.lanes, columns.at(0, self.element)
        side = min(lanes, 32 // size_of(self.element))
        blocked = self.variables & -side
        for size, start, stop in ((side, 0, blocked), (1, blocked, self.variables)):
            block = ir.VectorType(self.element, size)
            with self.function.loop(0, lanes, size) as lane:
                row_starts = [matrix.at(rows[lane + offset] * self.variables) for offset in range(size)]
                with self.function.loop(start, stop, size) as variable:
                    in_rows = [row.at(variable, block) for row in row_starts]
                    in_columns = [
                        staged.at((variable + offset) * lanes + lane, block) for offset in range(size)
                    ]
                    sources, targets = (in_rows, in_columns) if inward else (in_columns, in_rows)
                    for target, vector in zip(
                        targets, _transposed([source[0] for source in sources]), strict=True
                    ):
                        target[0] = vector


def _transposed(vectors: list[Value]) -> list[Value]:
    size = len(vectors)
    for step in (1 << power for power in reversed(range(size.bit_length() - 1))):
        low = [size + lane - step if lane & step else lane for lane in range(size)]
        high = [size + lane if lane & step else lane + step for lane in range(size)]
        vectors = [
            vectors[i & ~step].shuffle(vectors[i | step], high if i & step else low) for i in range(size)
        ]
    return vectors
