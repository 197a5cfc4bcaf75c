"""The part of a kernel that every query shares: a tile of rows, its slots, and the instruction loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from semc.engine.cpu.emit import F32, F64, I8, I32, I64, Array, Function, Value, size_of
from semc.engine.cpu.numbers import Dual, MaxPlus, Number, Real, Semiring
from semc.engine.cpu.ranges import Vast, VastMaxPlus, Wide
from semc.engine.leaves import FIRST_LEAF
from semc.engine.program import Program
from semc.engine.queries import Algebra, Query, Tier

_ALIGNMENT = 64
_STAGED_MATRICES = 3


class Spec(NamedTuple):
    """Everything that a kernel is specialised on. The program is data, so one kernel serves every circuit."""

    query: Query
    tier: Tier
    single: bool  # whether inputs and outputs are float32
    lanes: int

    def numbers(self, zeros: Value) -> Semiring:
        exponent_bits = 128 if self.single else 1024  # of the largest logit
        if self.query.algebra is Algebra.BEST:
            return VastMaxPlus(zeros, exponent_bits) if self.tier is Tier.VAST else MaxPlus(zeros)
        mantissas = (Dual if self.query.has_derivatives else Real)(zeros, degree=7 if self.single else 13)
        if self.tier is Tier.VAST:
            return Vast(mantissas, exponent_bits, tempered=self.query.algebra is Algebra.TEMPERED)
        return Wide(mantissas) if self.tier is Tier.WIDE else mantissas

    @property
    def bytes_per_lane(self) -> int:
        placeholder = Function("sizing", []).constant(F64, 0.0)
        return self.numbers(placeholder).parts * (4 if self.tier is Tier.SINGLE else 8)

    def scratch_bytes(self, program: Program) -> int:
        staged = _STAGED_MATRICES * program.leaves.columns * self.lanes * 8
        return 2 * _ALIGNMENT + program.slots * (self.lanes * self.bytes_per_lane + 8) + staged


_SIZES: dict[str, Callable[[Program], int]] = {
    "slots": lambda program: program.slots,
    "root": lambda program: program.root,
    "forward": lambda program: program.forward,
    "instructions": lambda program: len(program.outputs),
    "scales": lambda program: len(program.scales),
    "leaves": lambda program: program.leaves.count,
    "scores": lambda program: program.leaves.scores,
    "inputs": lambda program: program.leaves.inputs,
    "first_state": lambda program: program.leaves.first_state,
    "columns": lambda program: program.leaves.columns,
    "pairs": lambda program: len(program.leaves.pairs),
    "sigmoids": lambda program: program.leaves.sigmoids,
    "groups": lambda program: len(program.leaves.starts) - 1,
    "softmaxes": lambda program: program.leaves.softmaxes,
    "first_member": lambda program: program.leaves.first_member,
    "first_score": lambda program: program.leaves.first_score,
}
_TABLES: dict[str, Callable[[Program], np.ndarray]] = {
    "pairs": lambda program: program.leaves.pairs,
    "members": lambda program: program.leaves.members,
    "group_starts": lambda program: program.leaves.starts,
    "scales": lambda program: program.scales,
    "derivatives": lambda program: program.derivatives,
    "outputs": lambda program: program.outputs,
    "starts": lambda program: program.starts,
    "operands": lambda program: program.operands.ravel(),
}


def packed(program: Program) -> np.ndarray:
    """The program in one array, as `Machine` reads it: the sizes, where each table starts, and the tables."""
    sizes, tables = (
        [size(program) for size in _SIZES.values()],
        [table(program) for table in _TABLES.values()],
    )
    offsets = np.cumsum([len(sizes) + len(tables), *map(len, tables[:-1])])
    return np.concatenate([sizes, offsets, *tables], dtype=np.int32)


class Group(NamedTuple):
    """Where a variable's values lie among the members of all groups."""

    start: Value
    stop: Value


class Machine:
    def __init__(self, function: Function, spec: Spec, code: Array, scratch: Array) -> None:
        self.function, self.spec, self.query = function, spec, spec.query
        self.element = F32 if spec.single else F64
        self.largest_element = float(np.finfo(np.float32 if spec.single else np.float64).max)
        self.real = F32 if spec.tier is Tier.SINGLE else F64
        self.zeros = function.constant(ir.VectorType(self.real, spec.lanes), 0.0)
        self.always = self.zeros.equals(0.0)
        self.numbers = spec.numbers(self.zeros)

        words = code.at(0, I32)
        self.size = {name: words[index].to(I64) for index, name in enumerate(_SIZES)}
        self._tables = {name: words.at(words[index]) for index, name in enumerate(_TABLES, len(_SIZES))}

        address = scratch.address.wrap(function.builder.ptrtoint(scratch.address.ir, I64))
        aligned = scratch.at(0, I8).at((0 - address) & (_ALIGNMENT - 1)).address
        self._slots = Array(aligned, self.zeros.type, min(_ALIGNMENT, size_of(self.zeros.type)))
        # Per column: the tile's rows of each matrix. Results overwrite the inputs.
        column = ir.VectorType(self.element, spec.lanes)
        self.inputs = self.results = self._slots.at(self.size["slots"] * self.numbers.parts, column)
        self.given = self.inputs.at(self.size["columns"])
        self.second = self.given.at(self.size["columns"])
        self.visits = self.second.at(self.size["columns"], I64)  # per slot: one bit per lane

    def __getitem__(self, slot: Value | int) -> Number:
        cell = self._slots.at(slot * self.numbers.parts)
        return tuple(cell[part] for part in range(self.numbers.parts))

    def __setitem__(self, slot: Value | int, number: Number) -> None:
        cell = self._slots.at(slot * self.numbers.parts)
        for part, value in enumerate(number):
            cell[part] = value

    def entry(self, table: str, index: Value) -> Value:
        return self._tables[table][index].to(I64)

    def derivative(self, leaf: Value) -> Number:
        return self[self.entry("derivatives", leaf)]

    @contextmanager
    def pairs(self, start: Value | int, stop: Value) -> Iterator[tuple[Value, Value]]:
        """A loop over their columns and their leaves for true. The leaf for false is the next."""
        with self.function.loop(start, stop) as pair:
            yield self.entry("pairs", pair), FIRST_LEAF + 2 * pair

    @contextmanager
    def groups(self, start: Value | int, stop: Value) -> Iterator[Group]:
        with self.function.loop(start, stop) as group:
            yield Group(self.entry("group_starts", group), self.entry("group_starts", group + 1))

    def span(self, start: Value | int, stop: Value) -> Group:
        """The members of a run of groups."""
        return Group(self.entry("group_starts", stop.like(start)), self.entry("group_starts", stop))

    @contextmanager
    def members(self, group: Group) -> Iterator[tuple[Value, Value]]:
        """A loop over their columns and their leaves."""
        with self.function.loop(group.start, group.stop) as member:
            yield self.entry("members", member), self.size["first_member"] + member

    @contextmanager
    def scores(self) -> Iterator[tuple[Value, Value]]:
        """A loop over their columns and their leaves."""
        with self.function.loop(0, self.size["scores"]) as column:
            yield column, self.size["first_score"] + column

    def sum_up(
        self,
        instruction: Value,
        floor: Number | None,
        each: Callable[[Number, Value, Value], None] | None = None,
    ) -> Number:
        """An instruction's result, plus `floor`. `each` sees every running total, and the slots just read."""

        def slots_of(term: Value) -> tuple[Value, Value]:
            return self.entry("operands", 2 * term), self.entry("operands", 2 * term + 1)

        numbers = self.numbers
        start, stop = self.entry("starts", instruction), self.entry("starts", instruction + 1)
        a, b = slots_of(start)
        first = (
            numbers.multiply(self[a], self[b])
            if floor is None
            else numbers.add_product(floor, self[a], self[b])
        )
        total = self.function.variable(*first)
        if each:
            each(total.values, a, b)
        with self.function.loop(start + 1, stop) as term:
            a, b = slots_of(term)
            total.set(*numbers.add_product(total.values, self[a], self[b]))
            if each:
                each(total.values, a, b)
        return total.values
