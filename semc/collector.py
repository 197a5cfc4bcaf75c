"""Keeping Python's collector of cycles from slowing work that makes very many objects, and no cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from semc.forks import no_fork


@contextmanager
def collector_paused() -> Iterator[None]:
    """Under `no_fork`, since a child would have it paused for good."""
    with no_fork():
        was_enabled = gc.isenabled()
        try:
            gc.disable()
            yield
        finally:
            if was_enabled:
                gc.enable()
