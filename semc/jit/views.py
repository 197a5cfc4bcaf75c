"""Numba types for arrays that a loop only borrows.

Numba's own arrays are seven words, count references, and test each index's sign. Loops over these
compile several times sooner, and need nothing of Numba to run. Each points into the words of a call.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global
from numba.extending import lower_builtin, lower_getattr_generic, models, register_model

from semc.jit import Kind

WORD = ir.IntType(64)
_ADDRESS, _LENGTH, _WIDTH, _ARRAY_WORDS = range(4)


class View(types.Type):
    words = _ARRAY_WORDS

    def __init__(self, element: str, axes: int) -> None:
        self.stored, self.axes = from_dtype(np.dtype(element)), axes
        self.loaded = types.int64 if isinstance(self.stored, types.Integer) else self.stored
        super().__init__(f"{self.stored}[{axes}]")


class Views(types.Type):
    """A named tuple of them."""

    def __init__(self, fields: tuple[Any, ...]) -> None:
        self.fields = {name: View(*kind) for name, kind in fields}
        self.words = _ARRAY_WORDS * len(fields)
        super().__init__(f"views{hash(fields) & 0xFFFFFFFF}")

    @property
    def key(self) -> object:
        return tuple(self.fields.items())


def type_of(kind: Kind) -> Any:
    return types.int64 if kind is None else View(*kind) if isinstance(kind[0], str) else Views(kind)


@register_model(View)
@register_model(Views)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, own_type: Any) -> None:
        super().__init__(manager, own_type, WORD.as_pointer())


def _takes_index(view: Any, index: Any) -> bool:
    indices = list(index) if isinstance(index, types.BaseTuple) else [index]
    return isinstance(view, View) and len(indices) == view.axes


def _index_type(view: View) -> Any:
    return types.int64 if view.axes == 1 else types.UniTuple(types.int64, 2)


@infer_global(operator.getitem)
class _Reading(AbstractTemplate):
    def generic(self, args: tuple[Any, ...], keywords: Any) -> Any:
        return args[0].loaded(args[0], _index_type(args[0])) if _takes_index(*args) else None


@infer_global(operator.setitem)
class _Writing(AbstractTemplate):
    def generic(self, args: tuple[Any, ...], keywords: Any) -> Any:
        return types.none(args[0], _index_type(args[0]), args[0].loaded) if _takes_index(*args[:2]) else None


@infer_global(len)
class _Measuring(AbstractTemplate):
    def generic(self, args: tuple[Any, ...], keywords: Any) -> Any:
        return types.int64(*args) if isinstance(args[0], View) else None


@infer_getattr
class _Fields(AttributeTemplate):
    key = Views

    def generic_resolve(self, views: Views, name: str) -> View | None:
        return views.fields.get(name)


def word(builder: ir.IRBuilder, words: ir.Value, at: int) -> ir.Value:
    """No loop writes to these, which lets LLVM keep them in registers."""
    loaded = builder.load(builder.gep(words, [WORD(at)]))
    loaded.set_metadata("invariant.load", builder.module.add_metadata([]))
    return loaded


def _element(context: Any, builder: ir.IRBuilder, view: View, words: ir.Value, index: ir.Value) -> ir.Value:
    if view.axes == 2:
        row, column = (builder.extract_value(index, axis) for axis in range(2))
        index = builder.add(builder.mul(row, word(builder, words, _WIDTH)), column)
    first = builder.inttoptr(word(builder, words, _ADDRESS), context.get_data_type(view.stored).as_pointer())
    return builder.gep(first, [index], inbounds=True)


@lower_builtin(operator.getitem, View, types.Any)
def _read(context: Any, builder: ir.IRBuilder, signature: Any, args: list[ir.Value]) -> ir.Value:
    view = signature.args[0]
    stored = context.unpack_value(builder, view.stored, _element(context, builder, view, *args))
    return context.cast(builder, stored, view.stored, view.loaded)


@lower_builtin(operator.setitem, View, types.Any, types.Any)
def _write(context: Any, builder: ir.IRBuilder, signature: Any, args: list[ir.Value]) -> None:
    view = signature.args[0]
    stored = context.cast(builder, args[2], view.loaded, view.stored)
    context.pack_value(builder, view.stored, stored, _element(context, builder, view, *args[:2]))


@lower_builtin(len, View)
def _length(context: Any, builder: ir.IRBuilder, signature: Any, args: list[ir.Value]) -> ir.Value:
    return word(builder, args[0], _LENGTH)


@lower_getattr_generic(Views)
def _field(context: Any, builder: ir.IRBuilder, views: Views, words: ir.Value, name: str) -> ir.Value:
    return builder.gep(words, [WORD(_ARRAY_WORDS * list(views.fields).index(name))])
