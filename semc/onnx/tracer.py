"""As much of the array API as portable code uses, writing ONNX nodes."""

from collections.abc import Callable, Sequence
from functools import partialmethod
from typing import Any

import numpy as np

from semc.engine.portable.backend import Backend, Body, Branch
from semc.onnx.graph import ROWS, Graph, declaration
from semc.onnx.values import Value, replaced

_COMPARISONS = ("Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal")


class Tracer(Backend):
    """It is its own namespace. The first input says how many rows there are."""

    makes_graph = True
    float32, float64, finfo = np.float32, np.float64, np.finfo

    def __init__(self, has_float64: bool) -> None:
        self.xp, self.has_float64, self.graph = self, has_float64, Graph()
        self.inputs: list[Value] = []

    def input(self, name: str, shape: tuple[int, ...], dtype: Any) -> Value:
        self.inputs.append(Value(self, name, shape, dtype))
        return self.inputs[-1]

    def add(self, operator: str, inputs: Sequence[Any], outputs: int = 1, **attributes: Any) -> list[str]:
        """Lists of integers and arrays become constants."""
        values = [np.array(own, np.int64) if isinstance(own, list) else own for own in inputs]
        names = [own.name if isinstance(own, Value) else self.graph.constant(own) for own in values]
        return self.graph.add(operator, names, outputs, **attributes)

    def constant(self, table: np.ndarray) -> Value:
        return Value(self, self.graph.constant(table), table.shape, table.dtype)

    def arange(self, count: int) -> Value:
        return self.constant(np.arange(count))

    def full(self, shape: Sequence[int], value: float, dtype: Any) -> Value:
        return self.broadcast_to(self.constant(np.array(value, dtype)), shape)

    def zeros_like(self, array: Value) -> Value:
        return self.full(array.shape, 0, array.dtype)

    def broadcast_to(self, array: Value, shape: Sequence[int]) -> Value:
        if tuple(shape) == array.shape:
            return array
        rows = self.inputs[0].apply("Shape", shape=(1,), dtype=np.int64, end=1)
        sizes = self.concat([rows if size == ROWS else self.constant(np.array([size])) for size in shape])
        return array.apply("Expand", sizes, shape=shape)

    def elementwise(self, operator: str, *operands: Any, **attributes: Any) -> Value:
        """A Python number takes the others' type."""
        dtype = np.result_type(*(getattr(own, "dtype", own) for own in operands))
        first, *others = values = [self._of_type(own, dtype) for own in operands]
        dtype = np.dtype(np.bool_) if operator in _COMPARISONS else dtype
        return first.apply(operator, *others, shape=_broadcast(values), dtype=dtype, **attributes)

    def where(self, condition: Value, *choices: Any) -> Value:
        dtype = np.result_type(*(getattr(own, "dtype", own) for own in choices))
        values = [self._of_type(own, dtype) for own in choices]
        return condition.apply("Where", *values, shape=_broadcast([condition, *values]), dtype=dtype)

    def clip(self, array: Value, least: float | None, most: float | None) -> Value:
        """By comparisons, since runtimes differ in what `Clip` makes of NaN."""
        array = array if least is None else self.where(array < least, least, array)
        return array if most is None else self.where(array > most, most, array)

    def _unary(self, operator: str, array: Value) -> Value:
        return array.apply(operator)

    abs, exp, log, round = (
        partialmethod(_unary, "Abs"),
        partialmethod(_unary, "Exp"),
        partialmethod(_unary, "Log"),
        partialmethod(_unary, "Round"),
    )

    def isnan(self, array: Value) -> Value:
        return array.apply("IsNaN", dtype=np.bool_)

    def _reduced(self, operator: str, array: Value, axis: int, keepdims: bool = False) -> Value:
        shape = replaced(array.shape, axis, *[1] * keepdims)
        return array.apply(operator, [axis % array.ndim], shape=shape, keepdims=int(keepdims))

    sum, max = partialmethod(_reduced, "ReduceSum"), partialmethod(_reduced, "ReduceMax")

    def all(self, array: Value, axis: int, keepdims: bool = False) -> Value:
        return self.sum((~array).cast(np.float32), axis, keepdims) == 0

    def cumulative_sum(self, array: Value, axis: int) -> Value:
        return array.apply("CumSum", np.array(axis))

    def least(self, keys: Value, count: int) -> Value:
        _, columns = self.add("TopK", [keys, [count]], 2, largest=0)
        return Value(self, columns, (keys.shape[0], count), np.int64)

    def astype(self, array: Value, dtype: Any, copy: bool = True) -> Value:
        return array.cast(dtype)

    def reshape(self, array: Value, shape: Sequence[int]) -> Value:
        return array.reshape(shape)

    def permute_dims(self, array: Value, axes: Sequence[int]) -> Value:
        return array.apply("Transpose", shape=[array.shape[axis] for axis in axes], perm=list(axes))

    def concat(self, arrays: Sequence[Value], axis: int = 0) -> Value:
        first, *others = [array for array in arrays if array.shape[axis]] or arrays[:1]
        shape = replaced(first.shape, axis, sum(array.shape[axis] for array in arrays))
        return first.apply("Concat", *others, shape=shape, axis=axis) if others else first

    def stack(self, arrays: Sequence[Value], axis: int = 0) -> Value:
        return self.concat([array[(*[slice(None)] * axis, None)] for array in arrays], axis)

    def unstack(self, array: Value) -> tuple[Value, ...]:
        names = self.add("Split", [array], array.shape[0], num_outputs=array.shape[0])
        return tuple(Value(self, name, (1, *array.shape[1:]), array.dtype)[0] for name in names)

    def take(self, array: Value, index: Value, axis: int) -> Value:
        return array.apply("Gather", index, shape=replaced(array.shape, axis, *index.shape), axis=axis)

    def pick(self, array: Value, index: Value) -> Value:
        return array.apply("GatherElements", index, shape=index.shape, axis=1)

    def scan(self, body: Body, carried: Value, stacked: Sequence[Value]) -> list[Value]:
        outer = self.graph
        self.graph = inner = Graph(outer)
        shapes = [carried.shape, *(array.shape[1:] for array in stacked)]
        inputs = [
            Value(self, inner.new_name(), shape, like.dtype)
            for shape, like in zip(shapes, [carried, *stacked], strict=True)
        ]
        next_carried, results = body(inputs[0], inputs[1:])
        self.graph = outer
        loop = inner.finished(
            [declaration(own.name, own.dtype, own.shape) for own in inputs],
            [
                (own.name, declaration(inner.new_name(), own.dtype, own.shape))
                for own in (next_carried, *results)
            ],
        )
        _, *names = self.add(
            "Scan", [carried, *stacked], 1 + len(results), body=loop, num_scan_inputs=len(stacked)
        )
        steps = stacked[0].shape[0]
        return [
            Value(self, name, (steps, *own.shape), own.dtype)
            for name, own in zip(names, results, strict=True)
        ]

    def either(self, holds: Callable[[], Value], quick: Branch, general: Branch) -> list[Value]:
        condition, outer, branches = self.all(holds(), axis=0), self.graph, {}
        for name, branch in (("then_branch", quick), ("else_branch", general)):
            self.graph = inner = Graph(outer)
            results = branch()
            branches[name] = inner.finished(
                [], [(own.name, declaration(inner.new_name(), own.dtype, own.shape)) for own in results]
            )
        self.graph = outer
        names = self.add("If", [condition], len(results), **branches)
        return [Value(self, name, own.shape, own.dtype) for name, own in zip(names, results, strict=True)]

    def _of_type(self, operand: Any, dtype: np.dtype) -> Value:
        return operand.cast(dtype) if isinstance(operand, Value) else self.constant(np.array(operand, dtype))


def _broadcast(values: Sequence[Value]) -> tuple[int, ...]:
    return np.broadcast_shapes(*(value.shape for value in values))
