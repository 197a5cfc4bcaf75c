"""The part of a kernel that every query shares: a tile of rows, its slots, and the instruction loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from semc.engine.cpu.code import SIZES, TABLES
from semc.engine.cpu.emit import F32, F64, I32, I64, Array, Function, Value, size_of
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
    def parts(self) -> int:
        return self.numbers(Function("sizing", []).constant(F64, 0.0)).parts

    @property
    def bytes_per_lane(self) -> int:
        return self.parts * (4 if self.tier is Tier.SINGLE else 8)

    def scratch_bytes(self, program: Program) -> int:
        components = self.query.components
        columns = (_STAGED_MATRICES + 2 * components + (components > 0)) * program.leaves.columns
        staged = (columns + components * (3 + 2 * self.parts)) * self.lanes * 8
        return 3 * _ALIGNMENT + program.slots * (self.lanes * self.bytes_per_lane + 8) + staged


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
        self.size = {name: words[index].to(I64) for index, name in enumerate(SIZES)}
        self._tables = {name: words.at(words[index]) for index, name in enumerate(TABLES, len(SIZES))}

        aligned = scratch.aligned(_ALIGNMENT).address
        self._alignment = min(_ALIGNMENT, size_of(self.zeros.type))
        self._slots = Array(aligned, self.zeros.type, self._alignment)
        self._floats = Array(aligned, self.real)
        self.slot_length = self.numbers.parts * spec.lanes
        # Per column: the tile's rows of each matrix. Results overwrite the inputs.
        column = ir.VectorType(self.element, spec.lanes)
        self.inputs = self.results = self._slots.at(self.size["slots"] * self.numbers.parts, column)
        self.given = self.inputs.at(self.size["columns"])
        self.second = self.given.at(self.size["columns"])
        self.visits = self.second.at(self.size["columns"], I64)  # per slot: one bit per lane
        self.spare = self.visits.at((self.size["slots"] + 7) & -8, column)  # for a mixture or a ranking

    def __getitem__(self, slot: Value | int) -> Number:
        return self.read(slot * self.slot_length)

    def __setitem__(self, slot: Value | int, number: Number) -> None:
        self.write(slot * self.slot_length, number)

    def read(self, offset: Value | int) -> Number:
        cell = self._cell(offset)
        return tuple(cell[part] for part in range(self.numbers.parts))

    def write(self, offset: Value | int, number: Number) -> None:
        cell = self._cell(offset)
        for part, value in enumerate(number):
            cell[part] = value

    def _cell(self, offset: Value | int) -> Array:
        return Array(self._floats.at(offset).address, self.zeros.type, self._alignment)

    def entry(self, table: str, index: Value | int) -> Value:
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

    def run_of(self, run: Value) -> tuple[Value, Value, Value]:
        """Its instructions' number of terms, and where its words start and stop."""
        return self.entry("run_terms", run), self.entry("run_starts", run), self.entry("run_starts", run + 1)

    def factors(self, term: Value) -> tuple[Number, Number]:
        """Of the term at a word of the stream."""
        return self.read(self.entry("stream", term)), self.read(self.entry("stream", term + 1))

    def sum_up(
        self,
        word: Value,
        terms: Value | int,
        floor: Number | None,
        each: Callable[[Number, Value], None] | None = None,
    ) -> Number:
        """The result, plus `floor`, of the instruction at a word of the stream.

        `each` sees every running total, and the word of the term just added.
        """

        def with_term(total: Number | None, at: Value) -> Number:
            a, b = self.factors(at)
            total = self.numbers.multiply(a, b) if total is None else self.numbers.add_product(total, a, b)
            if each:
                each(total, at)
            return total

        total = with_term(floor, word + 1)
        if isinstance(terms, int):
            for term in range(1, terms):
                total = with_term(total, word + (1 + 2 * term))
            return total
        running = self.function.variable(*total)
        with self.function.loop(word + 3, word + 2 * terms, 2) as at:
            running.set(*with_term(running.values, at))
        return running.values
