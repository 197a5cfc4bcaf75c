"""What share of future labels will break the hard rules: mine without some rows, and try those."""

import math
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from semc.auditing.labels import all_columns, are_allowed
from semc.logic.theory import Rule, Theory
from semc.mining.caps import Cap, Found
from semc.mining.rowsets import as_mask, union
from semc.mining.sample import PairCounts, Sample, States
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


class Folds:
    """A thread mines without each fold, while the caller waits for trial compiles in another process."""

    def __init__(self, sample: Sample, rules_of: Callable[[Sample], Sequence[Found]]) -> None:
        self._sample, self._rules_of = sample, rules_of
        self._is_abandoned = False
        self._mined: Future[list[tuple[States, Sequence[Found]]]] = Future()
        try:  # a daemon, since an interrupted program should not wait for it
            threading.Thread(target=self._mine, daemon=True).start()
        except RuntimeError:  # no thread can be had
            self._mine()

    def held_out(self, known: Theory, left_out: Collection[Cap]) -> HeldOut | None:
        """How the rows fare under the hard rules, other than those left out."""
        rows = broken = 0
        for held, rules in self._mined.result():
            hard = [found for found in rules if found.is_hard and found.cap not in left_out]
            rows, broken = rows + len(held), broken + _count_broken(Sample(held), known, hard)
        return HeldOut(rows, broken) if rows else None

    def close(self) -> None:
        """No further fold is begun."""
        self._is_abandoned = True

    def _mine(self) -> None:
        try:
            self._mined.set_result(list(self._each_with_its_rules()))
        except BaseException as error:
            self._mined.set_exception(error)

    def _each_with_its_rules(self) -> Iterator[tuple[States, Sequence[Found]]]:
        sample, rows = self._sample, 0
        if sample.size < _FOLDS:
            return
        for fold in np.array_split(np.random.default_rng(0).permutation(sample.size), _FOLDS):
            if rows >= _ENOUGH_ROWS or self._is_abandoned:
                return
            is_held = np.zeros(sample.size, np.bool_)
            is_held[fold[:_ENOUGH_ROWS]] = True
            held = sample.states[is_held]
            rest = Sample(sample.states[~is_held], sample.pairs.less(PairCounts.of(held)))
            yield held, self._rules_of(rest)
            rows += len(held)


def _count_broken(held: Sample, known: Theory, rules: Sequence[Found]) -> int:
    is_broken = as_mask(union(held.full_and_broken(found.cap)[1] for found in rules), held.size)
    is_open = ~is_broken & (held.states < 0).any(axis=1)
    if rules and is_open.any():  # rules that each can hold in such a row may not do so together
        words = Vocabulary(known.signature)
        added = tuple(Rule("", words.cap(found.cap)) for found in rules)
        theory = Theory(known.signature, known.clauses, known.rules + added, known.scores, known.indicated)
        is_broken[is_open] = ~are_allowed(theory, all_columns(known.signature, held.states[is_open]))
    return int(is_broken.sum())
