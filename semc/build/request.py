"""Getting an artifact's bytes: from the cache, or else from the worker."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from semc.artifact.cache import Cache
from semc.artifact.header import Header
from semc.build.adviser import Adviser
from semc.build.memory import address_space_limit
from semc.build.worker import Budget, CrashError, Progress, StoppedError, run_in_child
from semc.errors import LimitError, NoStackError
from semc.forks import no_fork
from semc.options import Options

if TYPE_CHECKING:
    from semc.logic.theory import Theory

_STEPS = "semc.build.steps"


class Built(NamedTuple):
    data: bytes
    header: Header
    notes: list[str]
    by_accident: bool = False  # PySDD was missing or failed, so another machine would get other bytes
    cached: bool = False


def build_file(
    path: Path, options: Options, budget: Budget, cache_folder: Path | None, progress: Progress | None = None
) -> Built:
    cache = Cache(cache_folder, path, options) if cache_folder and path.is_file() else None
    if cache and (entry := cache.get()):
        return Built(*entry, cached=True)
    built = _build(path, str(path), options, budget, progress)
    if cache and not built.by_accident:
        cache.put(built.data, built.header, built.notes)
    return built


def build_theory(theory: Theory, options: Options | None = None, budget: Budget | None = None) -> Built:
    with no_fork():
        from semc.logic.flat import to_arrays

    return _build(to_arrays(theory), "the formula", options or Options(), budget or Budget(), None)


def sdd_texts(data: bytes, name: str) -> tuple[str, str]:
    return run_in_child(_STEPS, "export_sdd", (data, name), name, Budget())


def _build(given: Any, name: str, options: Options, budget: Budget, progress: Progress | None) -> Built:
    """Unless it may split, a compile that is long or reaches a limit says what is hard."""
    if options.split:
        return _attempts(given, name, options, budget, progress)
    adviser = Adviser(given, name, options, budget, progress)
    try:
        return _attempts(given, name, options, budget, adviser.watch)
    except LimitError as error:
        if not isinstance(error, NoStackError | StoppedError):
            error.args = (f"{error}{adviser.at_limit()}",)
        raise
    finally:
        adviser.close()


def _attempts(given: Any, name: str, options: Options, budget: Budget, progress: Progress | None) -> Built:
    started = time.monotonic()

    def attempt(sdd_fault: str) -> Built:
        arguments = given, name, options, sdd_fault
        return Built(*run_in_child(_STEPS, "build", arguments, name, budget, progress, started=started))

    try:
        return attempt("")
    except CrashError as crash:
        # Address space that PySDD has reserved may be missed only in a later stage.
        is_crowded_out = address_space_limit() and crash.stage in ("smoothing", "certifying")
        if options.backend in ("sdd", "shannon") or not (crash.stage == "sdd" or is_crowded_out):
            raise
        fault = "PySDD left too little address space" if is_crowded_out else "PySDD crashed"
    except NoStackError:
        if options.backend == "sdd":
            raise
        fault = "PySDD could not get its stack"
    return attempt(fault)
