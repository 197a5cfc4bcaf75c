"""From a kernel's specification to machine code for this CPU, kept on disk between runs."""

import ctypes
import hashlib
import os
from collections.abc import Callable
from contextlib import suppress

from llvmlite import binding as llvm

from semc.caches import cache_home, code_fingerprint
from semc.engine.cpu.kernel import INTEGERS, NAME, OBJECT_LAYOUT, kernel_module
from semc.engine.cpu.machine import Spec
from semc.errors import SemcError
from semc.files import write_atomically
from semc.forks import once

Kernel = Callable[..., int]

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.py_object, *[ctypes.c_int64] * len(INTEGERS))


@once
def _processor() -> tuple[str, str]:
    """Its name and features. Numba's variables choose another, such as one with AVX2 only."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    if name := os.environ.get("NUMBA_CPU_NAME"):
        return name, os.environ.get("NUMBA_CPU_FEATURES", "")
    try:
        return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list features on every platform
        return llvm.get_host_cpu_name(), ""


def native_kernel(spec: Spec) -> Kernel:
    """The kernel as a function that releases the GIL."""
    return _loaded(spec)[0]


@once
def _loaded(spec: Spec) -> tuple[Kernel, llvm.ExecutionEngine]:
    """The engine owns the kernel's memory, so it is kept too."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
    engine.add_object_file(llvm.ObjectFileRef.from_data(_object_code(spec)))
    engine.finalize_object()
    return _SIGNATURE(engine.get_function_address(NAME)), engine


def _target() -> llvm.TargetMachine:
    name, features = _processor()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        name, features, opt=2, codemodel="jitdefault", jit=True
    )


def _object_code(spec: Spec) -> bytes:
    if (folder := cache_home()) is None:
        return _generated(spec)
    platform = _processor(), llvm.get_process_triple(), llvm.llvm_version_info, OBJECT_LAYOUT
    key = repr((spec, platform, code_fingerprint("engine")))
    path = folder / "kernels" / f"{hashlib.sha256(key.encode()).hexdigest()}.o"
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == hashlib.sha256(stored[32:]).digest():
            return stored[32:]
    code = _generated(spec)
    with suppress(SemcError):  # with nowhere to keep it, the next run generates it again
        write_atomically(path, hashlib.sha256(code).digest() + code)
    return code


def _generated(spec: Spec) -> bytes:
    target = _target()
    module = llvm.parse_assembly(str(kernel_module(spec, target.triple.startswith("x86_64"))))
    module.triple, module.data_layout = target.triple, str(target.target_data)
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_unrolling = tuning.loop_vectorization = tuning.loop_interleaving = False
    passes = llvm.create_pass_builder(target, tuning)
    passes.getModulePassManager().run(module, passes)
    return target.emit_object(module)
