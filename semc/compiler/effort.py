"""Counting a compile's work, so that a budget gives the same result on any machine; and reporting on it."""

import math
from collections.abc import Callable

from semc import limits

Report = Callable[[str, str], None]  # the stage, and a detail

_STEPS_BETWEEN_REPORTS = 200_000


class OutOfWorkError(Exception):
    """The whole compile has spent its budget. No other attempt follows, as one does an `OverBudgetError`."""


class Effort:
    """A step is about a microsecond of work, in any back end."""

    def __init__(self, report: Report = lambda stage, detail: None, budget: float = math.inf) -> None:
        self.spent, self.budget = 0.0, budget
        self._report, self._stage, self._detail = report, "", ""
        self._next_look = min(budget, _STEPS_BETWEEN_REPORTS)
        self._diagram_size = 0

    def enter(self, stage: str, detail: str = "") -> None:
        self._stage = stage
        self.describe(detail)

    def describe(self, detail: str) -> None:
        self._detail = detail
        work = f"{self.spent / 1e6:,.1f} million steps" if self.spent >= _STEPS_BETWEEN_REPORTS else ""
        self._report(self._stage, ", ".join(filter(None, (detail, work))))

    def spend(self, steps: float) -> None:
        self.spent += steps
        if self.spent > self._next_look:
            if self.spent > self.budget:
                raise OutOfWorkError
            self._next_look = min(self.budget, self.spent + _STEPS_BETWEEN_REPORTS)
            self.describe(self._detail)

    def diagram_grew(self, size: int) -> int:
        """Count the new nodes of a rule's own diagram, which now has this many, and return how many."""
        limits.DIAGRAM_NODES.check(size)
        grown = size - self._diagram_size if size >= self._diagram_size else size  # or else a new diagram
        self._diagram_size = size
        self.spend(grown)
        return grown
