"""Arrays whose operators add nodes to a graph."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from onnx import helper

from semc.onnx.graph import ROWS

if TYPE_CHECKING:
    from semc.onnx.tracer import Tracer


def _binary(operator: str, is_reflected: bool = False) -> Any:
    return lambda self, other: self.backend.elementwise(
        operator, *((other, self) if is_reflected else (self, other))
    )


class Value:
    """Its shape is known, with `ROWS` for the batch size."""

    __array_ufunc__ = None  # so that NumPy leaves an operator to this side

    def __init__(self, backend: Tracer, name: str, shape: tuple[int, ...], dtype: Any) -> None:
        self.backend, self.name, self.shape, self.dtype = backend, name, tuple(shape), np.dtype(dtype)
        self.ndim = len(shape)

    __add__, __radd__ = _binary("Add"), _binary("Add", True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", True)
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")
    __eq__, __and__, __or__ = _binary("Equal"), _binary("And"), _binary("Or")

    def __ne__(self, other: Any) -> Any:
        return ~(self == other)

    def __invert__(self) -> Value:
        return self.apply("Not")

    def __neg__(self) -> Value:
        return self.apply("Neg")

    def __mod__(self, other: int) -> Value:
        return self.backend.elementwise("Mod", self, other, fmod=int(self.dtype.kind == "f"))

    def __bool__(self) -> bool:
        raise TypeError("a graph cannot look at a value")

    def __getitem__(self, key: Any) -> Value:
        """By integers, slices of any axis but the batch's, None and an ellipsis."""
        parts = list(key) if isinstance(key, tuple) else [key]
        if ... not in parts:
            parts.append(...)
        gap = parts.index(...)
        parts[gap : gap + 1] = [slice(None)] * (self.ndim + 1 - sum(part is not None for part in parts))
        found, shape, axis = self, [], 0
        for part in parts:
            if part is None:
                shape.append(1)
                continue
            picked = range(self.shape[axis])[part]
            if isinstance(picked, range):
                shape.append(len(picked))
            else:
                picked = range(picked, picked + 1)
            if len(picked) < self.shape[axis]:
                bounds = [[own] for own in (picked.start, picked.stop, axis, picked.step)]
                found = found.apply("Slice", *bounds, shape=replaced(found.shape, axis, len(picked)))
            axis += 1
        return found.reshape(shape)

    @property
    def T(self) -> Value:
        return self.backend.permute_dims(self, (1, 0))

    def reshape(self, shape: Any) -> Value:
        if tuple(shape) == self.shape:
            return self
        if not math.prod(shape):
            return self.backend.full(shape, 0, self.dtype)
        return self.apply("Reshape", [-1 if size == ROWS else size for size in shape], shape=shape)

    def sum(self, axis: int) -> Value:
        return self.backend.sum(self, axis=axis)

    def cast(self, dtype: Any) -> Value:
        if dtype == self.dtype:
            return self
        return self.apply("Cast", dtype=dtype, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def apply(
        self, operator: str, *others: Any, shape: Any = None, dtype: Any = None, **attributes: Any
    ) -> Value:
        """The result is like this value, unless told otherwise."""
        (name,) = self.backend.add(operator, [self, *others], **attributes)
        return Value(
            self.backend, name, self.shape if shape is None else shape, self.dtype if dtype is None else dtype
        )


def replaced(shape: tuple[int, ...], axis: int, *sizes: int) -> tuple[int, ...]:
    axis %= len(shape)
    return (*shape[:axis], *sizes, *shape[axis + 1 :])
