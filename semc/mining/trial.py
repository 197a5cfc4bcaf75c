"""Keeping the result compilable: a trial compile under a budget of counted work, which no machine changes."""

from collections.abc import Callable, Sequence

import numpy as np

from semc.build.worker import Budget, CrashError, run_in_child
from semc.errors import LimitError
from semc.logic.flat import from_arrays, to_arrays
from semc.logic.theory import Theory

_STEPS = 4_000_000  # a few seconds
_STEPS_OF_KNOWN = 100_000_000
_GROWTH = 4  # of a known constraint's work, which the mined rules may multiply
_HALVINGS = 6


def compilable_count[T](rules: Sequence[T], theory_with: Callable[[Sequence[T]], Theory]) -> int | None:
    """How many of the rules, from the first, compile together. None if the known ones alone do not."""
    if not rules or _work(theory_with(rules), _STEPS) is not None:
        return len(rules)
    if (known := known_work(theory_with([]))) is None:
        return None
    budget = max(_STEPS, _GROWTH * known)
    if budget > _STEPS and _work(theory_with(rules), budget) is not None:
        return len(rules)
    fitting, too_many = 0, len(rules)
    for _ in range(_HALVINGS):
        if (middle := (fitting + too_many) // 2) == fitting:
            break
        if _work(theory_with(rules[:middle]), budget) is None:
            too_many = middle
        else:
            fitting = middle
    return fitting


def known_work(known: Theory) -> float | None:
    return _work(known, _STEPS_OF_KNOWN)


def _work(theory: Theory, budget: float) -> float | None:
    try:
        return run_in_child(
            __name__, "steps_to_compile", (to_arrays(theory), budget), "the mined rules", Budget()
        )
    except (CrashError, LimitError):
        return None


def steps_to_compile(
    report: Callable[[str, str], None], arrays: dict[str, np.ndarray], budget: float
) -> float | None:
    """This runs in the worker process."""
    from semc.compiler.backends import compile_theory
    from semc.compiler.effort import Effort, OutOfWorkError

    effort = Effort(report, budget)
    try:
        compile_theory(from_arrays(arrays), "auto", effort)
    except OutOfWorkError:
        return None
    return effort.spent
