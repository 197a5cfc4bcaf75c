"""Loops that are interpreted while the work is small, and compiled by Numba once it is not.

Importing Numba and loading one cached function takes about half a second, and the first compilation
takes many more. Both tiers run the same source and give the same result.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, ParamSpec, TypeVar

from semc.caches import code_fingerprint
from semc.forks import no_fork

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

# A step is about a microsecond of interpreted work.
_STEPS_BEFORE_IMPORTING = 600_000
_STEPS_BEFORE_LOADING = 30_000

_lock = threading.Lock()
_unregistered: list[tuple[Callable[..., Any], bool]] = []
_interpreted_steps = 0
_imported = False


def helper(function: F) -> F:
    """Let the loops of this folder call this function."""
    _unregistered.append((function, True))
    return function


def lean_helper(function: F) -> F:
    """A helper that allocates nothing, so that calls to it skip reference counting."""
    _unregistered.append((function, False))
    return function


class Loop(Generic[P, R]):
    """Decorates a function over arrays. Call it as `function(steps)(arguments)`."""

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        self._compiled: Callable[P, R] | None = None
        self._steps = 0

    def __call__(self, steps: int) -> Callable[P, R]:
        """The tier that suits a call of about this many steps, given the calls so far."""
        global _interpreted_steps
        if self._compiled is None:
            self._steps += steps
            _interpreted_steps += steps
            worth_importing = _imported or _interpreted_steps > _STEPS_BEFORE_IMPORTING
            if not (worth_importing and self._steps > _STEPS_BEFORE_LOADING):
                return self._function
        return self.compiled()

    @property
    def is_compiled(self) -> bool:
        return self._compiled is not None

    def compiled(self) -> Callable[P, R]:
        with no_fork(), _lock:
            if self._compiled is None:
                self._compiled = _by_numba(self._function)
            return self._compiled


def _by_numba(function: Callable[P, R]) -> Callable[P, R]:
    global _imported
    from numba import njit
    from numba.extending import register_jitable

    _imported = True
    while _unregistered:
        waiting, allocates = _unregistered.pop()
        register_jitable(_nrt=allocates, error_model="numpy")(waiting)
    # Numba's cache watches only the function's own file. Its helpers lie in the same folder.
    folder = "/".join(function.__module__.split(".")[1:-1])
    function.__qualname__ += f"_{code_fingerprint(folder)[:12]}"
    dispatcher = uncached = njit(nogil=True, error_model="numpy")(function)
    if _has_place_for_cache():
        with suppress(RuntimeError):  # no folder for the cache is writable
            dispatcher = njit(nogil=True, cache=True, error_model="numpy")(function)

    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        nonlocal dispatcher
        with no_fork():  # any call may be the first with its types, and so compile under Numba's locks
            known = len(dispatcher.overloads)
            try:
                return dispatcher(*arguments, **keywords)
            except OSError:
                # The cache failed before the loop began. Code that could not be saved is still in memory.
                if len(dispatcher.overloads) == known:
                    dispatcher = uncached
                return dispatcher(*arguments, **keywords)

    return call


def _has_place_for_cache() -> bool:
    """With no other place, and no known home, Numba would make a folder named `~` in the working one."""
    return (
        "NUMBA_CACHE_DIR" in os.environ
        or os.access(os.path.dirname(__file__), os.W_OK)
        or os.path.expanduser("~") != "~"
    )
