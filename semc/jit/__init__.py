"""Loops over arrays, which are interpreted while the work is small, and run as machine code once it is not.

Numba makes that code once, in seconds. After that it is loaded from the cache in milliseconds, without
Numba. Both tiers run the same source and give the same result. So that the code can stand alone:

- A loop takes integers, arrays of one or two axes, and named tuples of arrays, by position. It returns
  an integer or nothing, allocates nothing, and raises nothing.
- Of an array, it can use `a[i]`, `a[i, j]` and `len(a)`. No index is negative, and none is checked.
- An integer is read as 64 bits, whatever the array holds.
"""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from semc.caches import code_fingerprint
from semc.forks import no_fork

# The types of a call: None for an integer, (type, axes) for an array, and a field's name with each of those.
Kind = tuple[Any, ...] | None
ENTRY = "entry"

# A step is about a microsecond of interpreted work.
_STEPS_BEFORE_LOADING = 30_000
_STEPS_BEFORE_BUILDING = 400_000
_STEPS_OF_EACH_BUILT = 10_000
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)

helpers: list[Callable[..., Any]] = []
on_building: Callable[[], object] | None = None  # called before Numba starts on a loop
_lock = threading.Lock()
_interpreted_steps = 0
_builds_every_loop = False


def helper[F: Callable[..., Any]](function: F) -> F:
    """Let the loops of this folder call this function."""
    helpers.append(function)
    return function


@contextmanager
def building_every_loop() -> Iterator[None]:
    """However little work a call has."""
    global _builds_every_loop
    _builds_every_loop = True
    try:
        yield
    finally:
        _builds_every_loop = False


class Loop[**P, R]:
    """Decorates a function over arrays. Call it as `function(steps)(arguments)`."""

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        self._entries: dict[tuple[Kind, ...], Any] = {}  # None where the cache had no code
        self._steps = 0

    def __call__(self, steps: int) -> Callable[P, R]:
        """The tier that suits a call of about this many steps, given the calls so far."""
        global _interpreted_steps
        if _builds_every_loop:
            return self.compiled()
        if not self.is_compiled:
            self._steps += steps
            _interpreted_steps += steps
        return self._function if _interpreted_steps <= _STEPS_BEFORE_LOADING else self._native_if_worth_it

    @property
    def is_compiled(self) -> bool:
        return any(self._entries.values())

    def compiled(self) -> Callable[P, R]:
        return lambda *arguments, **_: self._run(arguments, builds=True)

    def _native_if_worth_it(self, *arguments: P.args, **_: P.kwargs) -> R:
        is_long = _interpreted_steps > _STEPS_BEFORE_BUILDING and self._steps > _STEPS_OF_EACH_BUILT
        return self._run(arguments, builds=is_long or self.is_compiled)

    def _run(self, arguments: tuple[Any, ...], builds: bool) -> Any:
        words: list[int] = []
        copies: list[tuple[np.ndarray, np.ndarray]] = []
        kinds = tuple([_described(argument, words, copies) for argument in arguments])
        entry = self._entries.get(kinds)
        if entry is None and (builds or kinds not in self._entries):
            with no_fork(), _lock:
                entry = self._entries[kinds] = self._entries.get(kinds) or self._entry(kinds, builds)
        if entry is None:
            return self._function(*arguments)  # type: ignore[call-arg]
        result = entry((ctypes.c_int64 * len(words))(*words))
        for array, copy in copies:
            if array.flags.writeable:
                array[...] = copy
        return result

    def _entry(self, kinds: tuple[Kind, ...], builds: bool) -> Any:
        from semc.jit.machine_code import address_in, cached_code, keep_code

        # A loop's helpers and constants lie in its own folder, or in those of circuits.
        folders = self._function.__module__.split(".")[1], "circuit"
        key = self._function.__module__, self._function.__name__, kinds, [*map(code_fingerprint, folders)]
        if (code := cached_code(key)) is None:
            if not builds:
                return None
            if on_building:
                on_building()
            from semc.jit.by_numba import object_code

            keep_code(key, code := object_code(self._function, kinds))
        return _SIGNATURE(address_in(code, ENTRY))


def _described(argument: Any, words: list[int], copies: list[tuple[np.ndarray, np.ndarray]]) -> Kind:
    """Its kind. Its words are appended: an integer itself, or an array's address, length and width."""
    if isinstance(argument, np.ndarray):
        if not (argument.flags.c_contiguous and argument.flags.aligned):
            copies.append((argument, argument := argument.copy()))
        words += argument.ctypes.data, len(argument), argument.shape[-1]
        return argument.dtype.char, argument.ndim
    if isinstance(argument, tuple):
        fields = argument._fields  # type: ignore[attr-defined]
        return tuple(
            [(name, _described(array, words, copies)) for name, array in zip(fields, argument, strict=True)]
        )
    words.append(int(argument))
    return None
