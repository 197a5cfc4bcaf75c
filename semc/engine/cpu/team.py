"""Running calls of machine code on another library's OpenMP threads.

Those spin for a while after each of that library's operations. Threads of our own would find the cores taken,
while these are awake, and start within microseconds.
"""

import ctypes
import threading
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir

from semc.engine.cpu.emit import I64, POINTER, Array, Function
from semc.forks import once
from semc.jit.machine_code import address_in, optimised, target_machine

ARGUMENTS = 6  # at most, each an integer or an address
_NAME = "take_calls"
_FUNCTION, _CALLS, _CLAIMED, _TOTAL, _HEAD = range(5)


class Team:
    def __init__(self, parallel: Any, size: Callable[[], int]) -> None:
        """`parallel` is the runtime's `GOMP_parallel`, and `size` tells how many threads the library uses."""
        parallel.argtypes, parallel.restype = [ctypes.c_void_p] * 2 + [ctypes.c_uint] * 2, None
        self._parallel, self._size, self._owner = parallel, size, threading.main_thread().ident

    def size(self) -> int:
        """Each thread would get a team of its own, and it is the main one's that is spinning."""
        return self._size() if threading.get_ident() == self._owner else 1

    def run(self, function: Any, calls: Sequence[Sequence[int]]) -> int:
        """The sum of a ctypes function's results. The caller keeps alive what the addresses point at."""
        words = [ctypes.c_size_t.from_buffer(function).value, len(calls), 0, 0]
        for call in calls:
            words += *call, *[0] * (ARGUMENTS - len(call))
        job = (ctypes.c_int64 * len(words))(*words)
        threads = self._size()  # with any other number, they would be made anew
        self._parallel(_take_calls(), job, threads, 0)
        return job[_TOTAL]


@once
def _take_calls() -> int:
    """The address of what each thread runs: it claims calls until none is left."""
    function = Function(_NAME, [POINTER])
    builder, job = function.builder, Array(function.arguments[0], I64)

    def add(word: int, amount: ir.Value) -> ir.Value:
        return builder.atomic_rmw("add", job.at(word).address.ir, amount, "seq_cst")

    with function.loop(0, job[_CALLS]) as turn:
        claimed = turn.wrap(add(_CLAIMED, I64(1)))
        with function.when(claimed < job[_CALLS]):
            own = job.at(claimed * ARGUMENTS + _HEAD)
            callee = builder.inttoptr(job[_FUNCTION].ir, ir.FunctionType(I64, [I64] * ARGUMENTS).as_pointer())
            add(_TOTAL, builder.call(callee, [own[at].ir for at in range(ARGUMENTS)]))
    builder.ret(I64(0))
    module = llvm.parse_assembly(str(function.module))
    return address_in(optimised(module, target_machine(), vectorises=False), _NAME)
