"""The kernels of the max layer: each class takes the highest score among it and those below it."""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from semc.engine.cpu import floats
from semc.engine.cpu.emit import F32, F64, I32, I64, Array, Function, Value
from semc.engine.cpu.launch import Plan, run_rows
from semc.engine.cpu.native import kernel_function, memory_of, native_kernel
from semc.engine.cpu.staging import transpose
from semc.engine.cpu.weights import is_state

_TILE_BYTES = 64  # of one class
_PLANES = 3
_WORK_PER_CLASS = 20  # as terms of a program
_TERMS_PER_BLOCK = 32  # so few add up accurately in float32, and share one logarithm


class _Result(Enum):
    HIGHEST = auto()
    SOURCES = auto()
    GRADIENT = auto()


class _Spec(NamedTuple):
    result: _Result
    single: bool


class Lifter:
    """For matrices of float32 or float64. `edges` is as `learn.lifting.Lifting` takes it."""

    def __init__(self, edges: np.ndarray, classes: int) -> None:
        self._edges, self._classes = np.ascontiguousarray(edges, np.int32), classes
        self._plans: dict[tuple[_Result, np.dtype], Plan] = {}

    def highest(self, scores: np.ndarray) -> np.ndarray:
        return self._run(_Result.HIGHEST, scores, scores)[1]

    def sources(self, scores: np.ndarray) -> np.ndarray:
        """The columns, as floats."""
        return self._run(_Result.SOURCES, scores, scores)[1]

    def loss(self, logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
        """Each row's value and gradient; and whether there is no NaN, and no label that is not allowed."""
        return self._run(_Result.GRADIENT, logits, labels)

    def _run(
        self, result: _Result, scores: np.ndarray, labels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        shape, dtype = (len(scores), self._classes), scores.dtype
        if scores.shape != shape or labels.shape != shape or dtype not in (np.float32, np.float64):
            raise TypeError(f"the max layer cannot take {dtype} of shapes {scores.shape} and {labels.shape}")
        values, results = np.empty(len(scores), dtype), np.empty(shape, dtype)
        arrays = np.ascontiguousarray(scores), np.ascontiguousarray(labels, dtype), values, results
        plan = self._plans.get((result, dtype)) or self._plan(result, dtype)
        faults = run_rows(plan, arrays, len(scores), (self._classes, len(self._edges), 0))
        return values, results, not faults

    def _plan(self, result: _Result, dtype: np.dtype) -> Plan:
        classes, edges = self._classes, len(self._edges)
        plan = self._plans[result, dtype] = Plan(
            kernel=native_kernel(lifting_module, _Spec(result, dtype == np.float32)),
            code=self._edges,
            scratch_bytes=_TILE_BYTES * (1 + _PLANES * classes) + 8 * (classes + 2 * edges),
            lanes=_TILE_BYTES // dtype.itemsize,
            bytes_per_lane=dtype.itemsize,
            work_per_tile=_TILE_BYTES * _WORK_PER_CLASS * max(1, classes),
        )
        return plan


def lifting_module(spec: _Spec, x86: bool) -> ir.Module:
    """A `kernel_function` that returns how many of its tiles have a row that is not valid."""
    function, argument = kernel_function(
        ("edges", "scratch", "scores", "labels", "values", "results"), ("classes", "edge_count", "unused")
    )
    tile, stop = _Tile(function, argument, spec.single), argument["stop"]
    faults = function.variable(function.constant(I64, 0))
    with function.loop(argument["start"], stop, tile.lanes) as first:
        with function.loop(0, tile.lanes) as lane:
            tile.rows[lane] = (first + lane).at_most(stop - 1)  # spare lanes repeat the last row
        tile.copy("scores", tile.highest)
        if spec.result is _Result.GRADIENT:
            faults.set(faults.value + tile.lift_under_labels().any().to(I64))
            tile.cross_entropy()
            tile.pass_back()
        else:
            tile.lift(keeps_sources=spec.result is _Result.SOURCES)
        tile.copy("results", tile.inner if spec.result is _Result.SOURCES else tile.highest)
    function.builder.ret(faults.value.ir)
    return function.module


class _Tile:
    """A few rows, one in each lane. Each plane has a vector for each class, and is used again for slopes."""

    def __init__(self, function: Function, argument: dict[str, Value], single: bool) -> None:
        self._function, self._argument, self._classes = function, argument, argument["classes"]
        self._element, self._degree = (F32, 7) if single else (F64, 13)
        self.lanes = _TILE_BYTES // (4 if single else 8)
        self._zeros = function.constant(ir.VectorType(self._element, self.lanes), 0.0)
        self._edges = memory_of(argument["edges"], I32)
        self.rows = function.local(I64, self.lanes)
        self.highest = memory_of(argument["scratch"], self._zeros.type).aligned(_TILE_BYTES)
        self.inner = self.highest.at(self._classes)  # the highest among true classes, or the source
        self._labels = self.inner.at(self._classes)
        # These have a bit for each lane.
        self._has_true = self._labels.at(self._classes, I64)  # per class: whether it or one below is true
        self._raises = self._has_true.at(self._classes)  # per edge and plane: whether the child was higher

    def copy(self, name: str, plane: Array) -> None:
        matrix, classes = memory_of(self._argument[name], self._element), self._classes
        transpose(self._function, matrix, classes, classes, self.rows, plane, inward=name != "results")

    def lift(self, keeps_sources: bool) -> None:
        if keeps_sources:
            with self._function.loop(0, self._classes) as column:
                self.inner[column] = self._zeros.like(column.to(self._element))
        with self._function.loop(0, self._argument["edge_count"]) as edge:
            child, parent = self._ends(edge)
            is_raised = _raise(self.highest, child, parent)
            if keeps_sources:
                self.inner[parent] = self.inner[child].where(is_raised, self.inner[parent])

    def lift_under_labels(self) -> Value:
        """Returns the lanes that are not valid."""
        function, has_true = self._function, self._has_true
        self.copy("labels", self._labels)
        is_bad = function.variable(self._zeros > 0.0)
        with function.loop(0, self._classes) as column:
            score, label = self.highest[column], self._labels[column]
            self.inner[column] = score.where(label > 0.0, -math.inf)
            has_true[column] = (label > 0.0).bits()
            is_bad.set(is_bad.value | ~(score.equals(score) & is_state(label)))
        with function.loop(0, self._argument["edge_count"]) as edge:
            child, parent = self._ends(edge)
            for index, plane in enumerate((self.highest, self.inner)):
                self._raises[2 * edge + index] = _raise(plane, child, parent).bits()
            has_true[parent] = has_true[parent] | has_true[child]
            is_bad.set(
                is_bad.value | has_true[child].lanes_of(self._zeros) & self._labels[parent].equals(0.0)
            )
        return is_bad.value

    def cross_entropy(self) -> None:
        """Store each row's value, and put each class's slope in the plane that its score came from."""
        function, total = self._function, self._function.variable(self._zeros.to(F64))
        with function.loop(0, self._classes, _TERMS_PER_BLOCK) as first:
            # A term is max(error, 0) + log(1 + odds). The product is kept less 1, so tiny odds are not lost.
            linear, product = function.variable(self._zeros), function.variable(self._zeros)
            with function.loop(first, (first + _TERMS_PER_BLOCK).at_most(self._classes)) as column:
                label = self._labels[column]
                is_true = label > 0.0
                error = (-self.inner[column]).where(is_true, self.highest[column])
                error = error.where(label >= 0.0, -math.inf)
                odds = floats.exp(-abs(error), self._degree)
                linear.set(linear.value + error.at_least(0.0))
                product.set(product.value.times_plus(odds, product.value + odds))
                slope = odds.where(error < 0.0, 1.0) / (odds + 1.0)
                self.inner[column] = (-slope).where(is_true, 0.0)
                self.highest[column] = self._zeros.where(is_true, slope)
            total.set(total.value + linear.value.to(F64) + floats.log(product.value.to(F64) + 1.0))
        with function.loop(0, self.lanes) as lane:
            value = total.value.lane(lane).to(self._element)
            memory_of(self._argument["values"], self._element)[self.rows[lane]] = value

    def pass_back(self) -> None:
        """A class hands its slope to the last child that raised it. The gradient ends up in `highest`."""
        edges = self._argument["edge_count"]
        with self._function.loop(0, edges) as done:
            edge = edges - 1 - done
            child, parent = self._ends(edge)
            for index, plane in enumerate((self.highest, self.inner)):
                was_raised, slope = self._raises[2 * edge + index].lanes_of(self._zeros), plane[parent]
                plane[child] = plane[child] + slope.where(was_raised, 0.0)
                plane[parent] = self._zeros.where(was_raised, slope)
        with self._function.loop(0, self._classes) as column:
            self.highest[column] = self.highest[column] + self.inner[column]

    def _ends(self, edge: Value) -> tuple[Value, Value]:
        return self._edges[2 * edge], self._edges[2 * edge + 1]


def _raise(plane: Array, child: Value, parent: Value) -> Value:
    """Returns the lanes in which the child was higher."""
    below, above = plane[child], plane[parent]
    plane[parent] = below.at_least(above)
    return below > above
