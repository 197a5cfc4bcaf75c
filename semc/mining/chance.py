"""How unlikely it is that independent labels would obey a rule, and how unlikely is enough.

Evidence is -log of a p-value. Every test is exact given each column's count, and so holds at any base rate.
Each kind of search gets an equal share of FALSE_ALARM, and divides it among all the rules that it could have
found, whether or not it looked at them.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semc.mining.rowsets import RowSet

FALSE_ALARM = 0.001  # the chance that independent labels give any rule at all
MOST_EXCEPTIONS = 0.1  # of a soft rule, as a share of the rows that it applies to
LEAST_COST = 2.0  # a rule that costs less is a mere tendency
_SEARCHES = 10

Floats = NDArray[np.float64]


def needed_among(candidates: float) -> float:
    """The evidence that one of so many rules needs."""
    return math.log(_SEARCHES / FALSE_ALARM) + math.log(max(candidates, 1))


def needed_of_subset(size: int, columns: int) -> float:
    """For a rule on any `size` of the columns. The sizes' shares, 1 / (size (size - 1)), add up to 1."""
    subsets = math.lgamma(columns + 1) - math.lgamma(size + 1) - math.lgamma(max(columns - size, 0) + 1)
    return needed_among(size * (size - 1)) + max(subsets, 0)


class Meetings(NamedTuple):
    """Among some rows: how many have a literal, how many are full without it, and how many are both."""

    rows: NDArray[np.integer]
    own: NDArray[np.integer]
    full: NDArray[np.integer]
    both: NDArray[np.integer]

    @classmethod
    def of(cls, triples: list[tuple[RowSet, RowSet, RowSet]]) -> "Meetings":
        """From the rows to look at, those of the literal, and the full ones."""
        counts = []
        for rows, own, full in triples:
            own, full = own & rows, full & rows
            counts.append((rows.bit_count(), own.bit_count(), full.bit_count(), (own & full).bit_count()))
        return cls(*np.array(counts, np.int64).reshape(-1, 4).T)

    def take(self, index: np.ndarray | list[int]) -> "Meetings":
        return Meetings(*(counts[index] for counts in self))

    def expected(self) -> Floats:
        return self.own.astype(np.float64) * self.full / np.maximum(self.rows, 1)

    def standard_scores(self) -> Floats:
        """How many standard errors the meetings lie above what is expected."""
        rows, expected = np.maximum(self.rows, 1), self.expected()
        return (self.both - expected) / np.sqrt(
            expected * (1 - self.own / rows) * (1 - self.full / rows) + 0.25
        )

    def evidence(self) -> Floats:
        """Of so few meetings: Fisher's test, with its tail bounded by a geometric series."""
        rows, own, full, both = (np.asarray(counts, np.int64) for counts in self)
        neither = rows - own - full + both
        log_factorials = _log_factorials(int(rows.max(initial=0)).bit_length())

        def log_choose(total: np.ndarray, chosen: np.ndarray) -> Floats:
            return log_factorials[total] - log_factorials[chosen] - log_factorials[total - chosen]

        log_chance = log_choose(full, both) + log_choose(rows - full, own - both) - log_choose(rows, own)
        ratio = both * neither / ((own - both + 1.0) * (full - both + 1.0))  # of the tail's next term
        return np.maximum(np.log(np.maximum(1 - ratio, 1e-300)) - log_chance, 0)

    def joint_evidence(self) -> float:
        """Of tests that are each made given the columns before it."""
        total, tests = float(self.evidence().sum()), int(np.count_nonzero(self.expected()))
        if not self.both.any() or tests == 1:
            return total
        return max(total - tests - tests * math.log(total / tests), 0) if total > tests else 0  # Chernoff

    def cost(self) -> float:
        """Minus the log of the pooled odds ratio (Mantel and Haenszel), kept finite."""
        rows, own, full, both = (np.asarray(counts, np.float64) for counts in self)
        weight = 1 / np.maximum(rows, 1)
        apart = ((own - both + 0.5) * (full - both + 0.5) * weight).sum()
        together = (both * (rows - own - full + both + 0.5) * weight).sum()
        return math.log(apart / together) if together else 0.0


@lru_cache
def _log_factorials(bits: int) -> Floats:
    return np.concatenate([[0], np.cumsum(np.log(np.arange(1, 2**bits)))])
