"""The best models of each lane in order, read off a program that has been evaluated once.

Any model is the best one after some *detours*: at a sum, a term other than the best; at a free variable,
its less likely value. Without its last detour, in the order of the descent, it is a model at least as
good: its *base*. So each model that has been found offers its best detour that comes after its own and
has not been taken yet, and a tournament among those offers gives the next model.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from llvmlite import ir

from semc.engine.cpu.descent import Route, descend
from semc.engine.cpu.emit import I32, I64, Array, Value
from semc.engine.cpu.machine import Machine
from semc.engine.cpu.numbers import Best, Number, choose
from semc.engine.cpu.passes import Passes
from semc.engine.program import Program

_STEP_SHIFT = 32
_TERM_MASK = 2**_STEP_SHIFT - 1
_BEFORE_ANY_STEP = 2**63 - 1
_INTEGERS = 3  # of a model, beside its weight
_RECORDS_PER_RANK = 3  # the model, and two nodes of the tournament


class _Model(NamedTuple):
    """Per lane. A model is known by its rank, and the best has neither base nor detour."""

    weight: Number  # beside that of the best; zero if there is no such model
    base: Value
    detour: Value  # the place of its step in the descent, and in the low bits that of its term
    elder: Value  # the last model found before it on the same base, or 0

    @property
    def fields(self) -> tuple[Value, ...]:
        return *self.weight, self.base, self.detour, self.elder

    @classmethod
    def of(cls, fields: tuple[Value, ...]) -> _Model:
        *weight, base, detour, elder = fields
        return cls(tuple(weight), base, detour, elder)

    def where(self, condition: Value, otherwise: _Model) -> _Model:
        return self.of(choose(condition, self.fields, otherwise.fields))


def ranking_bytes(bytes_per_number: int, lanes: int, program: Program, ranks: int) -> int:
    """What it needs beyond a machine's own scratch memory."""
    words = program.forward + 2 * int(program.starts[program.forward]) + len(program.scales)
    records = _RECORDS_PER_RANK * ranks * (bytes_per_number + 8 * _INTEGERS)
    return lanes * records + 4 * (words + program.leaves.count)


class _Table:
    """Models in memory, with a row in each lane."""

    def __init__(self, machine: Machine, memory: Array) -> None:
        self._memory = memory.at(0, machine.zeros.type)
        self._integers, self._parts = ir.VectorType(I64, machine.spec.lanes), machine.numbers.parts

    def after(self, models: Value) -> Array:
        return self._memory.at(models * (self._parts + _INTEGERS))

    def __getitem__(self, index: Value | int) -> _Model:
        return _Model.of(tuple(cell[0] for cell in self._cells(index)))

    def __setitem__(self, index: Value | int, model: _Model) -> None:
        for cell, field in zip(self._cells(index), model.fields, strict=True):
            cell[0] = field

    def in_lane(self, index: Value, lane: Value) -> _Model:
        """Its integers are scalars."""
        return _Model((), *(cell.at(0, I64)[lane] for cell in self._cells(index)[self._parts :]))

    def _cells(self, index: Value | int) -> list[Array]:
        kinds = [self._memory.kind] * self._parts + [self._integers] * _INTEGERS
        return [self._memory.at(index * len(kinds) + field, kind) for field, kind in enumerate(kinds)]


class Ranking(Route):
    """As a route, it leads the descent along one model, and looks out for the best detour from that."""

    def __init__(self, passes: Passes, ranks: Value) -> None:
        self._passes, self._machine, self._ranks = passes, passes.machine, ranks
        machine, self._function = passes.machine, passes.machine.function
        assert isinstance(machine.numbers, Best)
        self._numbers = machine.numbers
        self._zeros = zeros = self._function.constant(ir.VectorType(I64, machine.spec.lanes), 0)
        self._nothing = _Model(self._numbers.zero, zeros, zeros, zeros)
        self._found = _Table(machine, machine.spare)
        self._offers = _Table(machine, self._found.after(ranks))  # a binary tree, with a leaf for each rank
        self._barred = self._offers.after(2 * ranks).at(0, I32)  # per place: a bit for each lane
        self._followed, self._taken = self._function.variable(zeros), self._function.variable(zeros)
        self._last_detour = self._function.variable(zeros)
        self._best_detour = self._function.variable(*self._numbers.zero, zeros)

    def run(self, has_models: Value, store: Callable[[Value, Value], None]) -> Value:
        """`store` gets each rank, and how far its log-weight falls short. The state is in the results.

        Past its last model, a lane repeats its best, at inf. Returns each lane's largest finite shortfall.
        """
        function, numbers, zeros = self._function, self._numbers, self._zeros
        with function.loop(1, 2 * self._ranks) as node:
            self._offers[node] = self._nothing
        best = choose(has_models, numbers.one, numbers.zero)
        self._offers[1] = _Model(best, zeros, zeros.like(_BEFORE_ANY_STEP), zeros)
        shortfall = function.variable(self._machine.zeros)
        goes_on = function.variable(self._machine.always.any())
        with function.loop(0, self._ranks) as rank:
            self._found[rank] = model = self._offers[1]
            exists = numbers.lead(model.weight, numbers.zero) > 0.0  # and is not NaN
            with function.when(goes_on.value):
                self._renew_offers(rank, model.base, exists)
            goes_on.set(exists.any())
            own = numbers.lead(numbers.one, model.weight).at_most(self._machine.largest_element)
            shortfall.set(own.at_least(shortfall.value).where(exists, shortfall.value))
            store(rank, shortfall.value.where(exists, math.inf))
        return shortfall.value

    def _renew_offers(self, rank: Value, base: Value, exists: Value) -> None:
        """That of the new model's base, and then its own, which leaves its state in the results."""
        own = self._zeros.like(rank).where(exists, 0)
        needs_base = (rank > 0) & (rank < self._ranks - 1)
        with self._function.loop((~needs_base).to(I64), 2) as turn:  # a loop, to write the descent once
            is_own = turn.equals(1)
            followed = own.where(is_own, base.where(exists, 0))
            offer = self._offer(followed, taken=self._zeros.where(is_own, own))
            self._enter(offer.where(exists, self._nothing), followed)

    def _offer(self, followed: Value, taken: Value) -> _Model:
        """`taken` is the last model that was found on this base, or 0."""
        looked_up = self._function.variable(*self._nothing.fields)
        with self._each_distinct(followed) as (rank, lanes):
            looked_up.set(*self._found[rank].where(lanes, _Model.of(looked_up.values)).fields)
        base = _Model.of(looked_up.values)
        self._followed.set(followed)
        self._taken.set(taken)
        self._last_detour.set(base.detour)
        self._best_detour.set(*self._numbers.zero, self._zeros)
        descend(self._passes, self._zeros, self._function.constant(I64, 0), self)
        *factor, detour = self._best_detour.values
        return _Model(self._numbers.multiply(base.weight, tuple(factor)), followed, detour, taken)

    def _enter(self, offer: _Model, ranks: Value) -> None:
        """Of equal offers the earlier base wins, so the order does not depend on how many are asked for."""
        with self._each_distinct(ranks) as (rank, lanes):
            node = self._function.variable(self._ranks + rank)
            self._offers[node.value] = offer.where(lanes, self._offers[node.value])
            with self._function.loop_while(lambda: node.value > 1):
                node.set(node.value >> 1)
                left, right = self._offers[2 * node.value], self._offers[2 * node.value + 1]
                lead = self._numbers.lead(left.weight, right.weight)
                wins = (lead > 0.0) | (lead.equals(0.0) & (left.base < right.base))
                self._offers[node.value] = left.where(wins, right)

    def start(self) -> None:
        """Take the model's own detours in place of the best terms, and bar those that it has offered."""
        machine, function = self._machine, self._function

        def bar(place: Value, bit: Value) -> None:
            self._barred[place] = self._barred[place] | bit.to(I32)

        with function.loop(0, self._place(machine.entry("run_starts", machine.entry("passes", 0)))) as place:
            self._barred[place] = function.constant(I32, 0)
        with self._detours(self._followed.value, "base") as (detour, bit):
            bar(detour >> _STEP_SHIFT, bit)
            term = (detour & _TERM_MASK) - machine.size["leaves"]
            with function.when(term >= 0):
                for word in (term, term + 1):
                    slot = machine.entry("stream", word) // machine.slot_length
                    machine.visits[slot] = machine.visits[slot] | bit
        with self._detours(self._taken.value, "elder") as (detour, bit):
            bar(detour & _TERM_MASK, bit)

    def undecided(self, word: Value, lanes: Value) -> Value:
        return self._unbarred(self._place(word), lanes)

    def passing_term(self, word: Value, term: Value, lanes: Value, weight: Number, best: Number) -> None:
        self._consider(self._place(word), self._place(term), lanes, self._numbers.divide(weight, best))

    def flipped(self, leaf: Value, lanes: Value) -> Value:
        machine = self._machine
        step = machine.size["leaves"] - 1 - leaf
        kept = self._unbarred(step, lanes)
        unlikely = self._numbers.multiply(machine[leaf], machine[leaf + 1])  # since the likely one weighs 1
        self._consider(step, step - 1, kept, unlikely)
        return lanes ^ kept

    def _place(self, word: Value) -> Value:
        """Places count down in the descent: one for each word of the program, and then for each leaf."""
        return self._machine.size["leaves"] + word

    def _unbarred(self, place: Value, lanes: Value) -> Value:
        return lanes & ~self._barred[place].to(I64)

    def _consider(self, step: Value, term: Value, lanes: Value, factor: Number) -> None:
        numbers, (*parts, detour) = self._numbers, self._best_detour.values
        is_later = self._last_detour.value > step << _STEP_SHIFT
        is_open = self._unbarred(term, lanes).lanes_of(self._zeros) & is_later
        best, factor = tuple(parts), choose(is_open, factor, numbers.zero)
        detour = detour.where(numbers.reaches(best, factor), step << _STEP_SHIFT | term)
        self._best_detour.set(*numbers.add(best, factor), detour)

    @contextmanager
    def _detours(self, first: Value, link: str) -> Iterator[tuple[Value, Value]]:
        """A loop over each lane's chain of models, which gives their detours and the lane's bit."""
        with self._function.loop(0, self._machine.spec.lanes) as lane:
            rank = self._function.variable(first.lane(lane))
            with self._function.loop_while(lambda: rank.value > 0):
                model = self._found.in_lane(rank.value, lane)
                yield model.detour, lane.like(1) << lane
                rank.set(getattr(model, link))

    @contextmanager
    def _each_distinct(self, ranks: Value) -> Iterator[tuple[Value, Value]]:
        """A loop over the values of a vector, which also gives the lanes that hold each."""
        left = self._function.variable(self._machine.always.bits())
        with self._function.loop_while(lambda: left.value > 0):
            rank = ranks.lane(left.value.lowest_bit())
            yield rank, ranks.equals(rank)
            left.set(left.value ^ ranks.equals(rank).bits())
