"""Equivalences and implications, which give the hierarchy that the other searches work within."""

import numpy as np

from semc.mining.caps import Cap, Found, false, true
from semc.mining.chance import MOST_EXCEPTIONS, Meetings, needed_among
from semc.mining.knowledge import Knowledge
from semc.mining.rowsets import without


def needed_of_pair(knowledge: Knowledge) -> float:
    return needed_among(2 * knowledge.choices**2)  # each two columns have four ways to meet


def implication(child: int, parent: int) -> Cap:
    return Cap.never_all([true(child), false(parent)])


def find_equivalences(knowledge: Knowledge) -> None:
    pairs, needed = knowledge.sample.pairs, needed_of_pair(knowledge)
    columns = np.flatnonzero(knowledge.varies)
    for at, column in enumerate(columns.tolist()):
        if knowledge.stand_in[column] != column:
            continue
        later = columns[at + 1 :]
        one_way = pairs.meetings(column, later, (True, False))
        is_same = (one_way.both == 0) & (pairs.meetings(column, later, (False, True)).both == 0)
        is_same &= (one_way.own >= knowledge.min_support) & (knowledge.stand_in[later] == later)
        for other, evidence in zip(later[is_same], one_way.take(is_same).evidence(), strict=True):
            if evidence >= needed:
                knowledge.stand_in[other] = column
                knowledge.accept(Found(implication(column, other), evidence))
                knowledge.accept(Found(implication(other, column), evidence))


def find_implications(knowledge: Knowledge) -> None:
    """Each column's nearest parents. Those further up follow, since parents come before their children."""
    sample, needed, columns = knowledge.sample, needed_of_pair(knowledge), knowledge.searched
    for at, child in enumerate(columns):
        # With partial labels, a parent may have been seen less often than its child.
        others = columns[::-1] if sample.is_partial else columns[:at][::-1]
        meetings = sample.pairs.meetings(child, others, (True, False))
        is_near = meetings.both <= MOST_EXCEPTIONS * np.minimum(meetings.own, meetings.full)
        is_near &= meetings.own >= knowledge.min_support
        near, evidence = others[is_near], meetings.take(is_near).evidence()
        for parent in near[np.argsort(-evidence, kind="stable")][: np.count_nonzero(evidence >= needed)]:
            is_linked = knowledge.implies[child, parent] or knowledge.implies[parent, child]
            if is_linked or knowledge.stand_in[child] != child or knowledge.stand_in[parent] != parent:
                continue
            # In its parents' rows alone: there, the child may fall within a large sibling by chance.
            within = Meetings.of(
                [(knowledge.context(child), sample.rows[true(child)], sample.rows[false(parent)])]
            )
            if found := knowledge.judged(implication(child, parent), within, needed, sample.size):
                knowledge.accept(found)
                _add_converse(knowledge, found)


def _add_converse(knowledge: Knowledge, found: Found) -> None:
    """Where two columns differ seldom, and both ways. Exceptions one way alone only show a base rate."""
    (child,), (parent,), sample = found.cap.trues, found.cap.falses, knowledge.sample
    converse = implication(parent, child)
    exceptions = sample.full_and_broken(converse)[1].bit_count()
    rarer = min(sample.true_counts[parent], sample.false_counts[child])
    if not found.is_hard and 0 < exceptions <= MOST_EXCEPTIONS * rarer:
        knowledge.stand_in[knowledge.stand_in == child] = knowledge.stand_in[parent]
        knowledge.accept(found._replace(cap=converse))


def adopt_rare_children(knowledge: Knowledge) -> None:
    """A column too rare to show that it lies within a large parent may show it where no sibling is true."""
    sample, needed, columns = knowledge.sample, needed_of_pair(knowledge), knowledge.searched
    for parent, children in knowledge.families().items():
        if parent is None:
            continue
        childless = without(sample.every_row, knowledge.any_true(children))
        meetings = sample.pairs.meetings(columns, parent, (True, False))
        is_within = (
            (meetings.both == 0) & ~knowledge.implies[columns, parent] & ~knowledge.implies[parent, columns]
        )
        for child in columns[is_within & (meetings.own > 1)]:
            rows = childless & knowledge.context(child)
            within = Meetings.of([(rows, sample.rows[true(child)], sample.rows[false(parent)])])
            found = knowledge.judged(implication(child, parent), within, needed, 0)
            if found and not knowledge.implies[child, parent]:
                knowledge.accept(found)
