"""A soft rule whose exceptions all have something in common is part of a hard one."""

import numpy as np

from semc.mining.caps import Cap, Found, column_of, signed
from semc.mining.chance import Floats, Meetings, needed_among
from semc.mining.counts import accept_widest
from semc.mining.knowledge import Knowledge
from semc.mining.rowsets import RowSet
from semc.mining.sample import Sample

_MOST_RULES = 100


def harden(knowledge: Knowledge, sets: list[list[int]]) -> None:
    for soft in [found for found in knowledge.found if not found.is_hard][:_MOST_RULES]:
        if hard := _with_missing_literal(knowledge, soft.cap):
            knowledge.retract(soft)
            if hard.cap.trues and hard.cap.falses:
                knowledge.accept(hard)
            else:
                accept_widest(knowledge, hard, sets)


def _with_missing_literal(knowledge: Knowledge, cap: Cap) -> Found | None:
    """With a literal that no exception has, the cap can be one higher, and hold."""
    sample, counts = knowledge.sample, knowledge.sample.counted(cap.literals)
    if counts.highest() > cap.most + 1:
        return None
    full, broken = counts.at_and_above(cap.most)
    needed = needed_among(2 * knowledge.choices * _MOST_RULES)
    signs = (True, False) if cap.is_clause else (bool(cap.trues),)
    is_linked = knowledge.implies[cap.columns].any(axis=0)  # what a member implies is no news
    columns = np.sort(knowledge.searched)
    literals = np.column_stack([signed(columns[~is_linked[columns]], sign) for sign in signs]).ravel()
    literals, scope = literals[sample.counts_in(broken)[literals] == 0], full | broken
    candidates = literals[_most_evidence(sample, literals, scope, broken) >= needed].tolist()
    evidence = Meetings.of(
        [(scope & sample.known(column_of(literal)), sample.rows[literal], broken) for literal in candidates]
    ).evidence()
    if evidence.max(initial=0) < needed:
        return None
    return Found(Cap.of([*cap.literals, candidates[evidence.argmax()]], cap.most + 1), float(evidence.max()))


def _most_evidence(sample: Sample, literals: np.ndarray, scope: RowSet, broken: RowSet) -> Floats:
    """What each literal would show if all its rows lay in the scope. This needs no pass over the rows."""
    rows, exceptions = scope.bit_count(), broken.bit_count()
    own = np.minimum(sample.counts[literals], rows - exceptions)
    unknown = np.repeat(sample.size - sample.true_counts - sample.false_counts, 2)[literals]
    fewest_rows = np.maximum(rows - unknown, own + exceptions)
    return Meetings(fewest_rows, own, np.full_like(own, exceptions), np.zeros_like(own)).evidence()
