"""What a known constraint makes rare by itself.

The searches allow for known clauses and counts. Any other rule, such as a path, also makes some combinations
so rare that a sample lacks them. Labels drawn from the known constraint show which.
"""

import math
from collections.abc import Sequence

import numpy as np

from semc.api import constraint_from
from semc.constraint import Constraint
from semc.logic.theory import Theory
from semc.mining.caps import Found, has_only_caps
from semc.mining.chance import LEAST_COST, needed_of_subset
from semc.mining.costs import fitted_logits
from semc.mining.rowsets import RowCounts, row_sets
from semc.mining.sample import Sample
from semc.mining.trial import known_work

_DRAWS, _MOST_CELLS = 20_000, 2**24


class Baseline:
    def __init__(self, subject: Constraint | Theory, known: Theory, sample: Sample) -> None:
        self._rows: list[int] = []  # of the draws, by literal
        self._draws = min(_DRAWS, _MOST_CELLS // sample.width)
        if has_only_caps(known):
            return
        if subject.exact if isinstance(subject, Constraint) else known_work(known) is not None:
            alpha = constraint_from(subject)
            drawn = alpha.sample(self._draws, logits=fitted_logits(alpha, sample), seed=0)
            literals = np.stack([drawn == 1, drawn != 1], axis=2)
            self._rows = row_sets(literals.reshape(self._draws, -1))

    def beyond_chance(self, rules: Sequence[Found], sample: Sample) -> list[Found]:
        return [found for found in rules if not self._rows or self._is_beyond_chance(found, sample)]

    def _is_beyond_chance(self, found: Found, sample: Sample) -> bool:
        cap = found.cap
        counts = RowCounts((1 << self._draws) - 1, (self._rows[literal] for literal in cap.literals))
        expected = counts.at_and_above(cap.most)[1].bit_count() / self._draws * sample.size
        seen = sample.full_and_broken(cap)[1].bit_count()
        if not expected or seen > math.exp(-LEAST_COST) * expected:
            return False
        evidence = expected - seen + (seen and seen * math.log(seen / expected))  # of a Poisson count
        return evidence >= needed_of_subset(len(cap.literals), sample.width)
