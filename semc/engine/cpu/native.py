"""How every kernel is called; and its machine code for this CPU, which is kept on disk between runs."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir

from semc.caches import code_fingerprint
from semc.engine.cpu.emit import I8, I64, POINTER, Array, Function, Value
from semc.forks import once
from semc.jit.machine_code import address_in, cached_code, keep_code, optimised, target_machine

Kernel = Callable[..., int]

_NAME = "kernel"
_INTEGERS = 5
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.py_object, *[ctypes.c_int64] * _INTEGERS)
# Where a tuple's items and an array's data pointer lie. They differ between versions and builds of Python.
OBJECT_LAYOUT = _TUPLE_ITEMS, _ARRAY_DATA = tuple.__basicsize__, object.__basicsize__


def kernel_function(arrays: Sequence[str], integers: Sequence[str]) -> tuple[Function, dict[str, Value]]:
    """With its arguments by name: a tuple of arrays, the rows' `start` and `stop`, and three integers."""
    function = Function(_NAME, [POINTER] + [I64] * _INTEGERS)
    items = Array(function.arguments[0], I8).at(_TUPLE_ITEMS, POINTER)  # as PyTuple_GET_ITEM reads them
    argument = {name: items[index] for index, name in enumerate(arrays)}
    return function, argument | dict(zip(("start", "stop", *integers), function.arguments[1:], strict=True))


def memory_of(array_object: Value, kind: ir.Type) -> Array:
    """A NumPy array's memory. In NumPy's C API, the data pointer is the field after the object's head.

    Reading it here saves a call about a microsecond for each array.
    """
    return Array(Array(array_object, I8).at(_ARRAY_DATA, POINTER)[0], kind)


@once
def native_kernel(write: Callable[[Any, bool], ir.Module], spec: Any) -> Kernel:
    """As a function that releases the GIL. `write` gets the spec, and whether the processor is an x86."""
    key = write.__name__, spec, OBJECT_LAYOUT, code_fingerprint("engine")
    if (code := cached_code(key)) is None:
        target = target_machine()
        module = llvm.parse_assembly(str(write(spec, target.triple.startswith("x86_64"))))
        keep_code(key, code := optimised(module, target, vectorises=False))
    return _SIGNATURE(address_in(code, _NAME))
