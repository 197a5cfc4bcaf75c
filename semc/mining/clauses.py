"""Combinations of values that never occur, and that no group or hierarchy accounts for."""

import math
from collections.abc import Iterator

import numpy as np

from semc.mining.caps import Cap, Found, Literal, column_of, false, true
from semc.mining.chance import LEAST_COST, MOST_EXCEPTIONS, needed_of_subset
from semc.mining.counts import accept_widest, bound_around
from semc.mining.implications import needed_of_pair
from semc.mining.knowledge import Knowledge
from semc.mining.rowsets import as_mask, without

Combination = tuple[Literal, ...]

_MOST_PAIRS = 5000
# The beam search reads only so many rows and columns. What it proposes is judged on all rows.
_ROWS, _COLUMNS, _BEAM = 4096, 256, 512
_BEAM_CELLS = 2**16  # combinations × literals, which narrows the beam where there are many columns
_LONGEST = 10
_PROPOSALS = 100  # for each length
_ROUNDS = 4
_FEWEST_EXPECTED = 6


def find_remaining_pairs(knowledge: Knowledge) -> None:
    """Any two values that never meet. The strongest come first, and may account for the others."""
    columns, needed = knowledge.searched, needed_of_pair(knowledge)
    candidates: list[tuple[float, Cap]] = []
    for at, column in enumerate(columns.tolist()):
        earlier = columns[:at]
        for signs, is_implied in (
            ((True, True), knowledge.excludes[column, earlier]),
            ((False, False), knowledge.variable[earlier] == knowledge.variable[column]),
            ((True, False), knowledge.implies[column, earlier]),
        ):
            meetings = knowledge.sample.pairs.meetings(column, earlier, signs)
            rarer = np.minimum(meetings.own, meetings.full)
            is_near = (
                ~is_implied & (meetings.both <= MOST_EXCEPTIONS * rarer) & (rarer >= knowledge.min_support)
            )
            evidence = meetings.take(is_near).evidence()
            own, other = (true if sign else false for sign in signs)
            for partner, strength in zip(
                earlier[is_near][evidence >= needed], evidence[evidence >= needed], strict=True
            ):
                candidates.append((-strength, Cap.never_all([own(column), other(partner)])))
    for _, cap in sorted(candidates)[:_MOST_PAIRS]:
        if found := _judged(knowledge, cap):
            knowledge.accept(found)


def find_clauses(knowledge: Knowledge, sets: list[list[int]]) -> None:
    columns = knowledge.searched
    if len(columns) > _COLUMNS:
        strongest = np.abs(knowledge.unexplained_correlations(columns)).max(axis=1)
        columns = columns[np.argsort(-strongest, kind="stable")[:_COLUMNS]]
    for _ in range(_ROUNDS if len(columns) > 2 else 0):
        before = len(knowledge.found)
        proposals = _Beam(knowledge, columns).proposals()
        for cap in _distinct(_shortest(knowledge, Cap.never_all(own)) for own in proposals):
            found = _judged(knowledge, cap)
            if cap.trues and cap.falses:
                if found:
                    knowledge.accept(found)
            elif found := found or bound_around(knowledge, cap):  # it may be one corner of a bound on a count
                accept_widest(knowledge, found, sets)
        if len(knowledge.found) == before:
            return


def _distinct(caps: Iterator[Cap]) -> Iterator[Cap]:
    seen = set[Cap]()
    for cap in caps:
        if cap not in seen:
            seen.add(cap)
            yield cap


def _judged(knowledge: Knowledge, cap: Cap) -> Found | None:
    sample, size = knowledge.sample, len(cap.literals)
    full, broken = sample.full_and_broken(cap)
    # Any literal's negation can be read as the conclusion, and the rule must be reliable every way.
    applies = min((without(full, sample.rows[literal]) | broken).bit_count() for literal in cap.literals)
    if applies < knowledge.min_support or broken.bit_count() > MOST_EXCEPTIONS * applies:
        return None
    needed = needed_of_subset(size, knowledge.choices) + size * math.log(2)
    return knowledge.judged(cap, knowledge.in_turn(cap, knowledge.free_scope(cap)), needed, sample.size)


def _shortest(knowledge: Knowledge, cap: Cap) -> Cap:
    """Without the literals that it holds as well without."""
    for literal in cap.literals:
        shorter = Cap.never_all(set(cap.literals) - {literal})
        if shorter.most and not knowledge.sample.full_and_broken(shorter)[1]:
            cap = shorter
    return cap


class _Beam:
    """Lengthens the combinations that are rarer than the rules so far would have them."""

    def __init__(self, knowledge: Knowledge, columns: np.ndarray) -> None:
        sample = knowledge.sample
        rows = slice(None, None, math.ceil(sample.size / _ROWS))
        states = sample.states[rows, columns].T
        self._knowledge = knowledge
        self._literals = [*map(true, columns), *map(false, columns)]
        self._place = {literal: place for place, literal in enumerate(self._literals)}
        self._variables = knowledge.variable[[column_of(literal) for literal in self._literals]]
        self._holds = np.vstack([states == 1, states == 0])
        is_free = np.array([as_mask(knowledge.free(column), sample.size)[rows] for column in columns])
        holds_freely = self._holds & np.vstack([is_free, is_free])
        self._holds_then_free = np.vstack([self._holds, holds_freely]).astype(np.float32)
        totals = holds_freely.sum(axis=1, dtype=np.float32)
        self._rates = totals / np.maximum(self._with_negations(totals), 1)

    def proposals(self) -> Iterator[Combination]:
        beam: dict[Combination, float] = {(literal,): 0.0 for literal in self._literals}
        width = min(_BEAM, _BEAM_CELLS // len(self._literals))
        for length in range(2, _LONGEST + 1):
            combinations = list(beam)
            rows, observed, expected, shortfall = self._extensions(combinations)
            is_nearly_empty = (observed <= math.exp(-LEAST_COST) * expected) & (expected >= _FEWEST_EXPECTED)
            yield from self._best(combinations, np.where(is_nearly_empty, shortfall, -np.inf), _PROPOSALS)
            promise = shortfall + 0.5 * np.array(list(beam.values()))[:, None]
            promise[(rows < _FEWEST_EXPECTED) | is_nearly_empty] = -np.inf
            beam = self._best(combinations, promise, width) | self._exceptions(length)
            if not beam:
                return

    def _extensions(self, combinations: list[Combination]) -> tuple[np.ndarray, ...]:
        """By combination and further literal: its rows; then, among those in which the literal is free, how
        many were seen, how many expected, and the shortfall in standard errors."""
        places = np.array([[self._place[literal] for literal in own] for own in combinations])
        holds = self._holds[places[:, 0]]
        for further in places.T[1:]:
            holds &= self._holds[further]
        rows, observed = np.hsplit(holds.astype(np.float32) @ self._holds_then_free.T, 2)
        expected = self._with_negations(observed) * self._rates
        shortfall = (expected - observed) / np.sqrt(expected * (1 - self._rates) + 1)
        shortfall[(self._variables[places][:, :, None] == self._variables).any(axis=1)] = -np.inf
        return rows, observed, expected, shortfall

    def _with_negations(self, counts: np.ndarray) -> np.ndarray:
        return counts + np.roll(counts, len(self._literals) // 2, axis=-1)

    def _best(
        self, combinations: list[Combination], merit: np.ndarray, count: int
    ) -> dict[Combination, float]:
        flat, best = merit.ravel(), dict[Combination, float]()
        places = np.flatnonzero(flat > -np.inf)
        if len(places) > 4 * count:  # a combination can be reached in several orders
            places = places[flat[places] >= np.partition(flat[places], -4 * count)[-4 * count]]
        for place in places[np.argsort(-flat[places], kind="stable")].tolist():
            row, further = divmod(place, len(self._literals))
            best.setdefault(tuple(sorted([*combinations[row], self._literals[further]])), float(flat[place]))
            if len(best) == count:
                break
        return best

    def _exceptions(self, length: int) -> dict[Combination, float]:
        """Those of soft rules, which may all have something in common."""
        caps = (found.cap for found in self._knowledge.found if not found.is_hard and found.cap.is_clause)
        within = [cap.literals for cap in caps if all(literal in self._place for literal in cap.literals)]
        return dict.fromkeys([literals for literals in within if len(literals) == length][:_BEAM], 0.0)
