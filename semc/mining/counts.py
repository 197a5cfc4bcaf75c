"""Bounds on how many of some columns are true."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from semc.mining.caps import Cap, Found, Literal, column_of, false, is_true, negated, true
from semc.mining.chance import LEAST_COST, MOST_EXCEPTIONS, Meetings, needed_among, needed_of_subset
from semc.mining.clusters import grown_cluster
from semc.mining.knowledge import Knowledge
from semc.mining.rowsets import RowSet, thinned
from semc.mining.sample import Sample

# In standard errors: a pair must repel by more than this to help a cluster. Tight clusters come first,
# since a low threshold joins those that overlap.
_THRESHOLDS = (6.0, 2.5, 0.8)
_MOST_CLUSTERS = 200
_SOFT_BOUNDS_TRIED = 4
_ROWS_TO_PROPOSE = 4096  # a cover's next member, which is then tested on all rows
_PROMISING = 5.0  # the evidence at which a corner is worth widening


def natural_sets(knowledge: Knowledge) -> list[list[int]]:
    """Those that anyone would think of: siblings, an array or one of its lines, and all the labels."""
    signature, width = knowledge.known.signature, knowledge.sample.width
    is_boolean = knowledge.is_eligible & (np.bincount(knowledge.variable)[knowledge.variable] == 1)
    sets = [*knowledge.families().values(), list(range(width))]
    for found in signature.declarations.values():
        if found.values is None and found.stop <= width:
            cells = np.arange(found.start, found.stop).reshape(found.shape)
            sets.append(cells.ravel().tolist())
            sets += [*cells.tolist(), *cells.T.tolist()] if cells.ndim == 2 else []
    distinct = dict.fromkeys(tuple(column for column in own if is_boolean[column]) for own in sets)
    return sorted((list(own) for own in distinct if len(own) > 2), key=len)


def find_natural_bounds(knowledge: Knowledge, sets: list[list[int]]) -> None:
    for columns in sets:
        needed = needed_among(4 * len(sets) * len(columns))
        _accept_both(
            knowledge, *(_bound(knowledge, list(map(sign, columns)), needed) for sign in (true, false))
        )


def find_clustered_bounds(knowledge: Knowledge, sets: list[list[int]]) -> None:
    """Columns under one bound repel each other, if only faintly."""
    columns = knowledge.searched
    correlations = knowledge.unexplained_correlations(columns)
    tried = set[tuple[int, ...]]()  # since the last rule was found
    for threshold in _THRESHOLDS:
        for places in _clusters(correlations, threshold):
            if (cluster := tuple(places.tolist())) in tried:
                continue
            tried.add(cluster)
            before = len(knowledge.found)
            _accept_any_bound(knowledge, columns[places].tolist(), sets)
            for found in knowledge.found[before:]:
                tried.clear()
                is_member = np.isin(columns, found.cap.columns)
                correlations[np.ix_(is_member, is_member)] = 0


def _clusters(correlations: NDArray[np.float32], threshold: float) -> Iterator[np.ndarray]:
    affinity = -correlations - np.float32(threshold)
    np.fill_diagonal(affinity, 0)
    is_spent = np.zeros(len(affinity), np.bool_)
    for start in np.argsort(-np.square(affinity.clip(0)).sum(axis=1), kind="stable")[:_MOST_CLUSTERS]:
        if is_spent[start]:
            continue
        places = grown_cluster(affinity, start)
        others = max(len(places) - 1, 1)
        pull = (affinity[np.ix_(places, places)].sum(axis=1) + others * threshold) / math.sqrt(others)
        places = places[pull > math.sqrt(2 * math.log(len(affinity))) + 1]  # more than any bystander's
        is_spent[places] = True
        if len(places) > 2:
            yield places


def _accept_any_bound(knowledge: Knowledge, columns: list[int], sets: list[list[int]]) -> None:
    for sign in (true, false):
        literals = _without_bystanders(knowledge, list(map(sign, columns)))
        if found := _bound(knowledge, literals, _needed(knowledge, len(literals))):
            accept_widest(knowledge, found, sets)
            return
    cover = _completed_cover(knowledge, columns)
    if cover and (found := _judged(knowledge, cover, _needed(knowledge, len(cover.literals)))):
        accept_widest(knowledge, found, sets)


def _completed_cover(knowledge: Knowledge, columns: list[int]) -> Cap | None:
    """One missing member breaks "some of these", but it is then common in the rows that have none."""
    sample, members, candidates = knowledge.sample, list(columns), knowledge.searched
    empty = sample.full_and_broken(Cap.never_all(map(false, members)))[1]
    while empty:
        best = _most_enriched(sample, candidates, thinned(empty, _ROWS_TO_PROPOSE))
        meetings = Meetings.of([(sample.known(best), sample.rows[false(best)], empty)])
        if meetings.joint_evidence() < math.log(len(candidates)) + 2:
            return None
        members.append(best)
        empty &= sample.rows[false(best)]
    for column in list(members):
        rest = Cap.never_all(false(other) for other in members if other != column)
        if len(members) > 2 and not sample.full_and_broken(rest)[1]:
            members.remove(column)
    return Cap.never_all(map(false, members))


def _most_enriched(sample: Sample, candidates: np.ndarray, empty: RowSet) -> int:
    """The first candidate that stands out most in these rows."""
    expected = sample.true_counts[candidates] * empty.bit_count() / sample.size
    seen = sample.counts_in(empty)[::2][candidates]
    return int(candidates[((seen - expected) / np.sqrt(expected + 1)).argmax()])


def bound_around(knowledge: Knowledge, corner: Cap) -> Found | None:
    """No corner of a wide bound need stand out from chance, though the whole does."""
    if knowledge.sample.full_and_broken(corner)[1] or not _judged(knowledge, corner, _PROMISING):
        return None
    wider = _widened(knowledge, corner, [])
    return None if wider == corner else _judged(knowledge, wider, _needed(knowledge, len(wider.literals)))


def accept_widest(knowledge: Knowledge, found: Found, sets: list[list[int]]) -> None:
    """With every further column that the bound takes in, and with the opposite bound on them all."""
    if (wider := _widened(knowledge, found.cap, sets)) != found.cap:
        found = _judged(knowledge, wider, 0) or found
    if not found.is_hard:  # its exceptions may be the rows in which a missing member is absent
        literals = found.cap.literals
        wider = _widened(knowledge, Cap(literals, knowledge.sample.counted(literals).highest()), sets)
        if wider.literals != literals:
            found = _judged(knowledge, wider, _needed(knowledge, len(wider.literals))) or found
    while found.is_hard and (stronger := _strengthened(knowledge, found.cap)):
        found = found._replace(cap=_widened(knowledge, stronger, sets))
    opposite = list(map(negated, found.cap.literals))
    _accept_both(
        knowledge, found, _bound(knowledge, opposite, needed_among(knowledge.choices * len(opposite)))
    )


def _accept_both(knowledge: Knowledge, *sides: Found | None) -> None:
    """Both are judged first: under a fixed count, either would leave no column free to show the other."""
    for found in filter(None, sides):
        knowledge.accept(found)


def _needed(knowledge: Knowledge, size: int) -> float:
    variants = 4 * size  # either side, hard or soft, any bound
    return needed_of_subset(size, knowledge.choices) + math.log(variants)


def _bound(knowledge: Knowledge, literals: list[Literal], needed: float) -> Found | None:
    """A soft bound where the counts fall off a cliff, or else a hard one at the highest count."""
    highest = knowledge.sample.counted(literals).highest()
    tighter = (
        _judged(knowledge, Cap.of(literals, most), needed) for most in _soft_bounds(knowledge, literals)
    )
    if soft := max(filter(None, tighter), key=lambda found: found.evidence, default=None):
        return soft
    return _judged(knowledge, Cap.of(literals, highest), needed) if 0 < highest < len(literals) else None


def _soft_bounds(knowledge: Knowledge, literals: list[Literal]) -> Iterator[int]:
    counts, tried = knowledge.sample.counted(literals), 0
    for most in range(counts.highest() - 1, 0, -1):
        full, broken = (rows.bit_count() for rows in counts.at_and_above(most))
        if broken > MOST_EXCEPTIONS * knowledge.sample.size or tried == _SOFT_BOUNDS_TRIED:
            return
        if broken <= MOST_EXCEPTIONS * full and full >= knowledge.min_support:
            tried += 1
            yield most


def _judged(knowledge: Knowledge, cap: Cap, needed: float) -> Found | None:
    full = knowledge.sample.full_and_broken(cap)[0].bit_count()
    if full < knowledge.min_support:
        return None
    return knowledge.judged(
        cap, knowledge.in_turn(cap, knowledge.free_scope(cap)), needed, MOST_EXCEPTIONS * full
    )


def _without_bystanders(knowledge: Knowledge, literals: list[Literal]) -> list[Literal]:
    """A literal that holds in every fullest row only adds one to a bound on the others."""
    sample, kept = knowledge.sample, list(literals)
    while True:
        counts = sample.counted(kept)
        fullest, _ = counts.at_and_above(counts.highest())
        bystanders = [literal for literal in kept if fullest & sample.rows[literal] == fullest]
        if not bystanders or fullest.bit_count() < knowledge.min_support:
            return kept
        # The rarest goes first, since the others may hold in those rows only because it implies them.
        kept.remove(min(bystanders, key=sample.counts.__getitem__))
        if len(kept) < 3:
            return literals


def _widened(knowledge: Knowledge, cap: Cap, sets: list[list[int]]) -> Cap:
    sample, needed = knowledge.sample, needed_among(knowledge.choices)
    is_hard = not sample.full_and_broken(cap)[1]
    sign = true if is_true(cap.literals[0]) else false
    for columns in reversed(sets) if is_hard else ():
        whole = Cap.of(map(sign, columns), cap.most)
        if set(cap.columns) < set(columns) and not sample.full_and_broken(whole)[1]:
            cap = whole
    literals, counts = list(cap.literals), sample.counted(cap.literals)
    waiting = deque(x for x in map(sign, np.flatnonzero(knowledge.varies).tolist()) if x not in cap.literals)
    while True:  # round and round the waiting ones, until none joins
        meetings = sample.meetings(counts.at_and_above(cap.most)[0])
        meets_too_often = meetings.both > (0 if is_hard else MOST_EXCEPTIONS * sample.counts)
        stands_out = meetings.evidence() >= needed
        for _ in range(len(waiting)):
            if meets_too_often[literal := waiting.popleft()]:
                continue
            if stands_out[literal] and (
                not meetings.both[literal] or meetings.take([literal]).cost() >= LEAST_COST
            ):
                literals.append(literal)
                counts.add(sample.rows[literal])
                break
            waiting.append(literal)
        else:
            return Cap.of(literals, cap.most)


def _strengthened(knowledge: Knowledge, cap: Cap) -> Cap | None:
    """A literal may owe its place to a commoner one that it implies, which then takes that place."""
    sample, needed = knowledge.sample, needed_among(knowledge.sample.width)
    for literal in cap.literals:
        if not (commoner := [x for x in knowledge.consequences(literal) if x not in cap.literals]):
            continue
        others = [other for other in cap.literals if other != literal]
        full, _ = sample.counted(others).at_and_above(cap.most)
        for other in commoner:
            scope = sample.rows[negated(literal)] & sample.known(column_of(other))
            if not sample.rows[other] & full and (
                Meetings.of([(scope, sample.rows[other], full)]).joint_evidence() >= needed
            ):
                return Cap.of([*others, other], cap.most)
    return None
