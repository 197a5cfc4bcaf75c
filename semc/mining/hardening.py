"""A soft rule whose exceptions all have something in common is part of a hard one."""

import numpy as np

from semc.mining.caps import Cap, Found, false, true
from semc.mining.chance import Meetings, needed_among
from semc.mining.counts import accept_widest
from semc.mining.knowledge import Knowledge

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
    signs = (true, false) if cap.is_clause else (true,) if cap.trues else (false,)
    linked = knowledge.implies[cap.columns].any(axis=0)  # what a member implies is no news
    candidates = [
        (sign(column), (full | broken) & sample.known(column))
        for column in np.setdiff1d(knowledge.searched, np.flatnonzero(linked)).tolist()
        for sign in signs
        if not sample.rows[sign(column)] & broken
    ]
    evidence = Meetings.of([(rows, sample.rows[literal], broken) for literal, rows in candidates]).evidence()
    if evidence.max(initial=0) < needed_among(2 * knowledge.choices * _MOST_RULES):
        return None
    literal, _ = candidates[evidence.argmax()]
    return Found(Cap.of([*cap.literals, literal], cap.most + 1), float(evidence.max()))
