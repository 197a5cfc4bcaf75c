"""From a kernel's specification to machine code for this CPU, kept on disk between runs."""

import ctypes
from collections.abc import Callable

from llvmlite import binding as llvm

from semc.caches import code_fingerprint
from semc.engine.cpu.kernel import INTEGERS, NAME, OBJECT_LAYOUT, kernel_module
from semc.engine.cpu.machine import Spec
from semc.forks import once
from semc.jit.machine_code import address_in, cached_code, keep_code, optimised, target_machine

Kernel = Callable[..., int]

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.py_object, *[ctypes.c_int64] * len(INTEGERS))


@once
def native_kernel(spec: Spec) -> Kernel:
    """The kernel as a function that releases the GIL."""
    key = spec, OBJECT_LAYOUT, code_fingerprint("engine")
    if (code := cached_code(key)) is None:
        target = target_machine()
        module = llvm.parse_assembly(str(kernel_module(spec, target.triple.startswith("x86_64"))))
        keep_code(key, code := optimised(module, target, vectorises=False))
    return _SIGNATURE(address_in(code, NAME))
