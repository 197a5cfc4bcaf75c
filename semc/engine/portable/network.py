"""Evaluating a network of sums of terms level by level, and passing derivatives back through it.

What a term and a sum mean is up to an `Arithmetic`. The way back is the same for all of them: a sum says
how its result moves with each of its terms, and the chain rule is a network again, of plain products.
Arrays have the shape (planes, nodes, rows), where a number takes as many planes as its arithmetic likes.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from semc.circuit.circuit import FALSE, TRUE, Ints
from semc.engine.engine import Array
from semc.engine.portable.backend import Backend, backend_of
from semc.engine.portable.memory import Blocks, Buffer, end_to_end
from semc.engine.portable.schedule import MOST_UNROLLED_LEVELS, Indices, Level, Rolled, Schedule
from semc.engine.program import assign_levels, drop_copies, in_order, narrowed
from semc.forks import no_fork

_CONSTANTS = TRUE + 1


class Arithmetic(Protocol):
    """It may overwrite its operands."""

    def product(self, left: Array, right: Array) -> Array:
        """A sum of one term, whose slope is 1."""

    def total(self, left: Array, right: Array) -> tuple[Array, Array]:
        """The sums along axis 1, and each term's slope, or None if there is to be no way back."""


class _Sweep(NamedTuple):
    schedule: Schedule
    outputs: Indices  # their places


class Network:
    """`terms` has rows (result, left, right) in an order of evaluation. Nodes 0 and 1 are constants: the
    term (0, 1) must add nothing to a sum."""

    def __init__(self, inputs: int, terms: Ints, outputs: Indices) -> None:
        self.inputs, self._outputs = inputs, np.asarray(outputs)
        self._terms, self._nodes = narrowed(terms, max(inputs, int(terms.max(initial=0)) + 1))
        self._forward: dict[bool, _Sweep] = {}
        self._backward: dict[bool, _Sweep] = {}

    def forward(self, inputs: Array, arithmetic: Arithmetic) -> tuple[Array, list[Array]]:
        """The outputs, and the slopes."""
        backend = backend_of(inputs)
        return _run(backend, self._forward_sweep(backend.makes_graph), [inputs], arithmetic)

    def backward(self, seeds: Array, slopes: list[Array]) -> Array:
        """From the derivatives by the outputs, those by the inputs. A second plane is the first's rate."""
        backend, (planes, _, rows) = backend_of(seeds), seeds.shape
        zero, one = (backend.full((1, 1, rows), value, seeds.dtype) for value in (0, 1))
        constants = backend.xp.concat([zero, one, zero, zero][: 2 * planes], axis=1)
        inputs = [backend.xp.reshape(constants, (planes, 2, rows)), seeds, *slopes]
        return _run(backend, self._backward_sweep(backend.makes_graph), inputs, _ChainRule(backend))[0]

    def _forward_sweep(self, with_loops: bool) -> _Sweep:
        if with_loops not in self._forward:
            with no_fork():
                level = _levels(self._terms, self._nodes, with_loops)
                schedule = Schedule(self.inputs, self._terms, level, with_loops)
                self._forward[with_loops] = _Sweep(schedule, schedule.places[self._outputs])
        return self._forward[with_loops]

    def _backward_sweep(self, with_loops: bool) -> _Sweep:
        if with_loops not in self._backward:
            with no_fork():
                self._backward[with_loops] = self._reversed(
                    self._forward_sweep(with_loops).schedule, with_loops
                )
        return self._backward[with_loops]

    def _reversed(self, forward: Schedule, with_loops: bool) -> _Sweep:
        """Its inputs are the constants, the seeds and the slopes."""
        results, left, right = self._terms.T
        first_slope = _CONSTANTS + len(self._outputs)
        inputs = first_slope + forward.term_size
        derivative = np.zeros(self._nodes, np.int32)  # numbered from the last node computed to the first
        computed = np.append(np.arange(self.inputs), results[np.diff(results, prepend=-1) != 0])
        derivative[computed[::-1]] = inputs + np.arange(len(computed))
        slopes = np.where(np.bincount(results)[results] > 1, first_slope + forward.term_places, TRUE)
        seeded = np.column_stack(
            [self._outputs, np.arange(_CONSTANTS, first_slope), np.full_like(self._outputs, TRUE)]
        )
        uses = [np.column_stack([operand, derivative[results], slopes]) for operand in (left, right)]
        terms = np.concatenate([seeded, *uses]).astype(np.int32)
        terms = terms[terms[:, 0] > TRUE]
        terms[:, 0] = derivative[terms[:, 0]]

        same = np.arange(inputs + len(computed), dtype=np.int32)
        same[np.setdiff1d(same[inputs:], terms[:, 0])] = FALSE
        terms = drop_copies(in_order(terms), same)
        # The inputs' own sums wait until the end, where they make a few wide levels.
        is_inner = terms[:, 0] < derivative[self.inputs - 1]
        inner, nodes = narrowed(terms[is_inner], len(same))
        last, nodes = narrowed(terms[~is_inner], nodes)
        level = np.zeros(nodes, np.int32)
        assign_levels(len(last))(last, level, assign_levels(len(inner))(inner, level, 0))
        schedule = Schedule(inputs, np.concatenate([inner, last]), level, with_loops)
        return _Sweep(schedule, schedule.places[same[derivative[: self.inputs]]])


def _levels(terms: Ints, nodes: int, with_loops: bool) -> Ints:
    """Each node's earliest. In a loop it is the latest, since a value has to be carried until it is read."""
    level = np.zeros(nodes, np.int32)
    last = assign_levels(len(terms))(terms, level, 0)
    if not with_loops or last <= MOST_UNROLLED_LEVELS:
        return level
    to_the_end, reads = np.zeros(nodes, np.int32), terms[::-1, [1, 0, 0, 2, 0, 0]].reshape(-1, 3)
    assign_levels(len(reads))(np.ascontiguousarray(reads), to_the_end, 0)
    return last - to_the_end


class _ChainRule:
    def __init__(self, backend: Backend) -> None:
        self._xp, self._multiply = backend.xp, backend.overwriting.multiply

    def product(self, left: Array, right: Array) -> Array:
        if left.shape[0] == 1:
            return self._multiply(left, right)
        return self._xp.stack([left[0] * right[0], left[0] * right[1] + left[1] * right[0]])

    def total(self, left: Array, right: Array) -> tuple[Array, None]:
        return self._xp.sum(self.product(left, right), axis=1), None


def _run(
    backend: Backend, sweep: _Sweep, inputs: list[Array], arithmetic: Arithmetic
) -> tuple[Array, list[Array]]:
    memory = Blocks(backend, inputs) if backend.makes_graph else Buffer(backend, inputs, sweep.schedule.size)
    all_slopes = []
    for stage in sweep.schedule.stages:
        if isinstance(stage, Level):
            values, slopes = _level(backend, memory.read(stage.operands), arithmetic)
        else:
            values, slopes = _loop(backend, stage, memory.read([stage.outside])[0], arithmetic)
        memory.append(values)
        all_slopes += slopes
    return memory.read([sweep.outputs])[0], all_slopes


def _level(
    backend: Backend, operands: list[Array], arithmetic: Arithmetic
) -> tuple[list[Array], list[Array]]:
    values, slopes = [], []
    for left, right in zip(operands[::2], operands[1::2], strict=True):
        value, slope = (
            (arithmetic.product(left, right), None) if left.ndim == 3 else arithmetic.total(left, right)
        )
        values.append(value)
        if slope is not None:
            slopes.append(backend.flattened(slope))
    return values, slopes


def _loop(
    backend: Backend, stage: Rolled, outside: Array, arithmetic: Arithmetic
) -> tuple[list[Array], list[Array]]:
    def body(window: Array, slices: Sequence[Array]) -> tuple[Array, list[Array]]:
        earlier, kept, *operands = slices
        pool = end_to_end(backend, [window, earlier])
        values, slopes = _level(backend, [backend.take(pool, own, 1) for own in operands], arithmetic)
        results = [end_to_end(backend, own) for own in (values, slopes) if own]
        return backend.take(end_to_end(backend, [window, results[0]]), kept, 1), results

    def swapped(array: Array) -> Array:
        return backend.xp.permute_dims(array, (1, 0, 2, 3))

    # Nothing reads the first window, but JAX wants it to vary over the same devices as the batch.
    window = backend.take(outside[:, 0], backend.constant(np.zeros(stage.kept.shape[1], np.int32)), 1)
    tables = [backend.constant(table.astype(np.int32)) for table in (stage.kept, *stage.operands)]
    stacked = backend.scan(body, window, [swapped(outside), *tables])
    values, *slopes = (backend.flattened(swapped(array)) for array in stacked)
    return [values], slopes
