"""Groups of columns that exclude each other, and groups of which some member is true."""

import math
from functools import cache

import numpy as np

from semc.mining.caps import Cap, Found, false, true
from semc.mining.chance import LEAST_COST, MOST_EXCEPTIONS, Meetings, needed_among, needed_of_subset
from semc.mining.clusters import grown_cluster
from semc.mining.knowledge import Knowledge, Scope
from semc.mining.rowsets import RowSet, without

_MEETING_RATE = 0.1  # at which the members of a group are taken to meet, against independent columns
_SMALL_GROUP = 16
_NOISE = 0.01  # a share of exceptions that slips in labelling explain


def find_groups(knowledge: Knowledge) -> None:
    """Siblings as a whole, which needs the least evidence; then any group below each parent."""
    families = knowledge.families()
    needed = needed_among(4 * len(families))
    for children in families.values():
        if len(children) < 2:
            continue
        exceptions = knowledge.sample.full_and_broken(_exclusion(children))[1].bit_count()
        is_noise = exceptions <= _NOISE * knowledge.any_true(children).bit_count()
        if not exceptions:
            _accept(knowledge, _judged_exclusion(knowledge, children, needed))
        elif is_noise and _proven_members(knowledge, children) == children:
            # The search would mix noisy siblings with their cousins, and such groups compile badly.
            _accept_group(knowledge, children)
    for parent, children in families.items():
        if len(children) > 1:
            _search_below(knowledge, parent, children)
    candidates = [(parent, tuple(children)) for parent, children in families.items()]
    for cap in [*knowledge.known_caps, *(found.cap for found in knowledge.found)]:
        if cap.is_exclusion:
            candidates.append((_nearest_common_parent(knowledge, cap.columns), tuple(cap.columns)))
    for parent, members in dict.fromkeys(candidates):
        if len(members) > 1:
            _accept(knowledge, _judged_cover(knowledge, parent, list(members), needed_among(len(candidates))))


def find_late_covers(knowledge: Knowledge, earlier_hierarchy: np.ndarray) -> None:
    """An implication that a later search found may give a group the common parent that it lacked."""
    groups = [found.cap.columns for found in knowledge.found if found.cap.is_exclusion]
    for members in groups:
        parent = _nearest_common_parent(knowledge, members)
        if parent is not None and not earlier_hierarchy[members, parent].all():
            _accept(knowledge, _judged_cover(knowledge, parent, members, needed_among(len(groups))))


def _accept(knowledge: Knowledge, found: Found | None) -> bool:
    if found:
        knowledge.accept(found)
    return found is not None


def _exclusion(columns: list[int]) -> Cap:
    return Cap.of(map(true, columns), 1)


def _exclusion_scope(knowledge: Knowledge, columns: list[int]) -> Scope:
    """A member's context, less the rows in which it is already known to give way to another."""
    members, sample = np.array(columns), knowledge.sample
    scopes, rows_of_rivals = {}, cache(knowledge.any_true)  # cousins have the same rivals
    for column, is_rival in zip(columns, knowledge.excludes[np.ix_(members, members)], strict=True):
        rivals = rows_of_rivals(tuple(members[is_rival].tolist()))
        scopes[true(column)] = without(knowledge.context(column), rivals & sample.rows[false(column)])
    return scopes.__getitem__


def _judged_exclusion(knowledge: Knowledge, columns: list[int], needed: float) -> Found | None:
    cap, applies = _exclusion(columns), knowledge.any_true(columns).bit_count()
    if applies < knowledge.min_support:
        return None
    meetings = knowledge.in_turn(cap, _exclusion_scope(knowledge, columns))
    return knowledge.judged(cap, meetings, needed, MOST_EXCEPTIONS * applies)


def _search_below(knowledge: Knowledge, parent: int | None, children: list[int]) -> None:
    sample, columns, share = knowledge.sample, knowledge.searched, 1.0
    if parent is not None:
        columns = columns[knowledge.implies[columns, parent] & (columns != parent)]
        share = max(sample.true_counts[parent], 1) / max(sample.known(parent).bit_count(), 1)
    # The log-likelihood ratio of "these two seldom meet" against "they are independent in this context".
    affinity = np.empty((len(columns), len(columns)), np.float32)
    for row, column in zip(affinity, columns, strict=True):
        meetings = sample.pairs.meetings(column, columns, (True, True))
        row[:] = (1 - _MEETING_RATE) * meetings.expected() / share + math.log(_MEETING_RATE) * meetings.both
        row[knowledge.excludes[column, columns]] = 0
    np.fill_diagonal(affinity, 0)
    is_spent = sample.true_counts[columns] < knowledge.min_support
    is_spent |= ~np.isin(columns, children) & (parent is not None)
    for start in range(len(columns)):
        while not is_spent[start] and len(places := grown_cluster(affinity, start)) > 1:
            if not _accept_group(knowledge, columns[places].tolist()):
                # Each member of a large group that chance made would lead to much the same one.
                is_spent[places if len(places) > _SMALL_GROUP else []] = True
                break
            below = np.flatnonzero(knowledge.implies[np.ix_(columns, columns[places])].any(axis=1))
            affinity[np.ix_(below, below)] *= ~knowledge.excludes[np.ix_(columns[below], columns[below])]


def _accept_group(knowledge: Knowledge, columns: list[int]) -> bool:
    members = _proven_members(knowledge, columns)
    if len(members) < 2:
        return False
    found = _judged_exclusion(
        knowledge, members, needed_of_subset(len(members), knowledge.choices) + math.log(2)
    )
    if found and not found.is_hard and (core := _unbroken_core(knowledge, members)):
        _accept(knowledge, _judged_exclusion(knowledge, core, needed_of_subset(len(core), knowledge.choices)))
    return _accept(knowledge, found)


def _proven_members(knowledge: Knowledge, columns: list[int]) -> list[int]:
    """A real group must not carry a rare column that avoids it by chance. One that fills it up belongs."""
    members, needed = sorted(columns), needed_among(knowledge.choices)
    while len(members) > 1:
        cap = _exclusion(members)
        full, broken = knowledge.sample.full_and_broken(cap)
        if not broken and full == _rows_of(knowledge, _nearest_common_parent(knowledge, members)):
            break
        meetings = knowledge.against_the_rest(cap, _exclusion_scope(knowledge, members))
        allowed = np.minimum(MOST_EXCEPTIONS * meetings.own, math.exp(-LEAST_COST) * meetings.expected())
        excess = meetings.both - allowed - 3 * np.sqrt(allowed) * (len(members) > 2)
        evidence = meetings.evidence()
        if excess.max() > 0:  # the worst go first, since their exceptions count against the others too
            shares = np.where(excess > 0, meetings.both / np.maximum(meetings.own, 1), 0)
            is_kept = shares < 0.75 * shares.max()
            is_kept &= (evidence >= needed) | (meetings.both > 0) | (len(members) <= _SMALL_GROUP)
        else:
            is_kept = (evidence >= needed) | ((meetings.expected() == 0) & (meetings.own > 0))
        if is_kept.all():
            break
        members = np.array(members)[is_kept].tolist()
    return members


def _unbroken_core(knowledge: Knowledge, members: list[int]) -> list[int]:
    """Those members of a soft group that never meet, if its exceptions shun them beyond chance."""
    among = np.ix_(members, members)
    met = knowledge.sample.pairs.both[among] * ~np.eye(len(members), dtype=np.bool_)
    exceptions, is_kept = met.sum() / 2, np.ones(len(members), np.bool_)
    while met.any():
        worst = met.sum(axis=1).argmax()
        met[worst], met[:, worst], is_kept[worst] = 0, 0, False
    counts = knowledge.sample.true_counts[members].astype(np.float64)
    chances = np.triu(np.outer(counts, counts), 1)
    elsewhere = 1 - chances[np.ix_(is_kept, is_kept)].sum() / chances.sum()
    needed = needed_of_subset(int(is_kept.sum()), len(members))
    return np.array(members)[is_kept].tolist() if -exceptions * math.log(elsewhere) >= needed else []


def _nearest_common_parent(knowledge: Knowledge, columns: list[int]) -> int | None:
    is_common = knowledge.implies[columns].all(axis=0) & knowledge.is_eligible
    parents = np.unique(knowledge.stand_in[is_common])
    parents = parents[~np.isin(parents, columns)]
    return int(parents[knowledge.sample.true_counts[parents].argmin()]) if len(parents) else None


def _rows_of(knowledge: Knowledge, parent: int | None) -> RowSet:
    return knowledge.sample.every_row if parent is None else knowledge.sample.rows[true(parent)]


def _judged_cover(
    knowledge: Knowledge, parent: int | None, members: list[int], needed: float
) -> Found | None:
    """Some member is true wherever the parent is. The test is that of the member which shows it best."""
    sample, rows = knowledge.sample, _rows_of(knowledge, parent)
    negations = Cap.never_all(map(false, members))
    cap = negations if parent is None else Cap.never_all([true(parent), *negations.literals])
    exceptions = sample.full_and_broken(cap)[1].bit_count()
    applies = (knowledge.any_true(members) & rows).bit_count() + exceptions
    if applies < knowledge.min_support or exceptions > MOST_EXCEPTIONS * applies:
        return None
    each = knowledge.against_the_rest(
        negations, knowledge.scope(cap, lambda column: sample.known(column) & rows)
    )
    best: Meetings = each.take([int(each.evidence().argmax())])
    needed += math.log(len(members))
    if knowledge.sample.full_and_broken(_exclusion(members))[1]:
        return knowledge.judged(cap, best, needed, exceptions)
    # Among members that never meet, "none" is one more value, and only its rarity can make it a rule.
    if exceptions:
        cost = math.log((applies - exceptions) / len(members) / exceptions)
        return (
            Found(cap, best.joint_evidence(), cost)
            if cost >= LEAST_COST and best.joint_evidence() >= needed
            else None
        )
    if parent is not None and not sample.is_partial:  # they make up the parent, as an equivalent column does
        return Found(cap, max(best.joint_evidence(), math.log(applies)))
    return knowledge.judged(cap, best, needed, 0)
