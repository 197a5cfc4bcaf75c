"""What share of future labels will break the hard rules: mine without some rows, and try those."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from semc.auditing.labels import all_columns, are_allowed
from semc.logic.theory import Rule, Theory
from semc.mining.caps import Found
from semc.mining.rowsets import as_mask, union
from semc.mining.sample import Sample
from semc.mining.vocabulary import Vocabulary

_FOLDS = 5
_ENOUGH_ROWS = 10_000  # held out; more would hardly sharpen the estimate
_Z = 1.96


class HeldOut(NamedTuple):
    rows: int  # each was tried on rules mined without it
    broken: int

    @property
    def share(self) -> float:
        return self.broken / self.rows

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        middle = self.broken + _Z**2 / 2
        margin = _Z * math.sqrt(self.broken * (1 - self.share) + _Z**2 / 4)
        total = self.rows + _Z**2
        return max(0.0, (middle - margin) / total), min(1.0, (middle + margin) / total)


def held_out(
    sample: Sample, known: Theory, hard_rules: Callable[[Sample], Sequence[Found]]
) -> HeldOut | None:
    if sample.size < _FOLDS:
        return None
    order = np.random.default_rng(0).permutation(sample.size)
    rows = broken = 0
    for fold in np.array_split(order, _FOLDS):
        is_held = np.zeros(sample.size, np.bool_)
        is_held[fold[:_ENOUGH_ROWS]] = True
        held = Sample(sample.states[is_held])
        rules = hard_rules(Sample(sample.states[~is_held], sample.pairs.less(held.pairs)))
        rows, broken = rows + held.size, broken + _count_broken(held, known, rules)
        if rows >= _ENOUGH_ROWS:
            break
    return HeldOut(rows, broken)


def _count_broken(held: Sample, known: Theory, rules: Sequence[Found]) -> int:
    is_broken = as_mask(union(held.full_and_broken(found.cap)[1] for found in rules), held.size)
    is_open = ~is_broken & (held.states < 0).any(axis=1)
    if rules and is_open.any():  # rules that each can hold in such a row may not do so together
        words = Vocabulary(known.signature)
        added = tuple(Rule("", words.cap(found.cap)) for found in rules)
        theory = Theory(known.signature, known.clauses, known.rules + added, known.scores, known.indicated)
        is_broken[is_open] = ~are_allowed(theory, all_columns(known.signature, held.states[is_open]))
    return int(is_broken.sum())
