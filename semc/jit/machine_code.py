"""Machine code for this CPU: making it from LLVM's, keeping it on disk between runs, and loading it."""

import os

from llvmlite import binding as llvm

from semc.caches import cached_bytes, code_fingerprint, keep_bytes
from semc.forks import once

_engines: list[llvm.ExecutionEngine] = []  # each owns the memory of its code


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


def target_machine() -> llvm.TargetMachine:
    name, features = _processor()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        name, features, opt=2, codemodel="jitdefault", jit=True
    )


def optimised(module: llvm.ModuleRef, target: llvm.TargetMachine, vectorises: bool) -> bytes:
    module.triple, module.data_layout = target.triple, str(target.target_data)
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_unrolling = tuning.loop_interleaving = False
    tuning.loop_vectorization = vectorises
    passes = llvm.create_pass_builder(target, tuning)
    passes.getModulePassManager().run(module, passes)
    return target.emit_object(module)


def address_in(code: bytes, function: str) -> int:
    """The code stays loaded for good."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append(engine)
    return engine.get_function_address(function)


def cached_code(key: object) -> bytes | None:
    """`key` is all that decides the code, but for the machine."""
    return cached_bytes("kernels", _whole_key(key))


def keep_code(key: object, code: bytes) -> None:
    keep_bytes("kernels", _whole_key(key), code)


def _whole_key(key: object) -> object:
    return key, _processor(), llvm.get_process_triple(), llvm.llvm_version_info, code_fingerprint("jit")
