"""From a loop's source to object code that stands alone."""

from collections.abc import Callable
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir
from numba import njit, types
from numba.extending import register_jitable

from semc import jit
from semc.jit.machine_code import optimised, target_machine
from semc.jit.views import WORD, type_of, word

_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}


def object_code(function: Callable[..., Any], kinds: tuple[jit.Kind, ...]) -> bytes:
    """Its one function, `ENTRY`, takes the address of the words that describe a call."""
    while jit.helpers:
        register_jitable(**_OPTIONS)(jit.helpers.pop())
    argument_types = tuple(map(type_of, kinds))
    dispatcher = njit(argument_types, **_OPTIONS)(function)
    module = llvm.parse_assembly(dispatcher.inspect_llvm(argument_types))
    module.link_in(llvm.parse_assembly(str(_entry(dispatcher.overloads[argument_types]))))
    for defined in (*module.functions, *module.global_variables):
        if not defined.is_declaration and defined.name != jit.ENTRY:
            defined.linkage = "internal"
    return optimised(module, target_machine(), vectorises=True)


def _entry(compiled: Any) -> ir.Module:
    context, signature = compiled.target_context, compiled.signature
    module = context.create_module(jit.ENTRY)
    entry = ir.Function(module, ir.FunctionType(WORD, [WORD.as_pointer()]), jit.ENTRY)
    builder, [words] = ir.IRBuilder(entry.append_basic_block()), entry.args
    arguments, at = [], 0
    for kind in signature.args:
        is_integer = kind == types.int64
        arguments.append(word(builder, words, at) if is_integer else builder.gep(words, [WORD(at)]))
        at += 1 if is_integer else kind.words
    _, result = context.call_internal_no_propagate(builder, compiled.fndesc, signature, arguments)
    has_result = signature.return_type != types.none
    builder.ret(context.cast(builder, result, signature.return_type, types.int64) if has_result else WORD(0))
    return module
