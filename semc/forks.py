"""Keeping a fork from copying work that another thread has half done.

A forked child has only the thread that forked. A lock that any other thread held stays held there for
good: one of ours, of an import, of llvmlite or of Numba. So all work that takes a lock runs under
`no_fork`, and a fork waits until no other thread is inside it.
"""

import concurrent.futures.thread  # noqa: F401 (see the hooks below)
import functools
import logging  # noqa: F401
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_changed = threading.Condition()
_inside: dict[object, int] = {}  # for each open `no_fork`, its thread


@contextmanager
def no_fork() -> Iterator[None]:
    """Make other threads' forks wait for this block. It nests, and any number of threads may be in one."""
    entry = object()
    try:
        with _changed:
            _inside[entry] = threading.get_ident()
        yield
    finally:
        with _changed:
            _inside.pop(entry, None)
            _changed.notify_all()


class cached_property[R](functools.cached_property[R]):
    """Computed under `no_fork`. Threads that ask at once may each compute it; all get the first result."""

    def __get__(self, instance: Any, owner: type[Any] | None = None) -> Any:
        if instance is None:
            return self
        with no_fork():
            return instance.__dict__.setdefault(self.attrname, self.func(instance))


def once[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Keep the result for each set of arguments. One thread at a time computes, under `no_fork`."""
    remembered: Any = functools.cache(function)
    lock = threading.RLock()

    def compute(*arguments: Any, **keywords: Any) -> Any:
        with no_fork(), lock:
            return remembered(*arguments, **keywords)

    # The outer cache answers every later call with no lock at all.
    fast: Any = functools.cache(functools.wraps(function)(compute))
    return fast


def _wait_for_other_threads() -> None:
    _changed.acquire()
    _changed.wait_for(lambda: set(_inside.values()) <= {threading.get_ident()})


def _resume_parent() -> None:
    _changed.release()


def _resume_child() -> None:
    global _changed
    _changed = threading.Condition()


# Hooks run newest first. Those of logging and concurrent.futures hold a lock across the fork, which the
# work that ours waits for may need: so both are imported first.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_wait_for_other_threads, after_in_parent=_resume_parent, after_in_child=_resume_child
    )
