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
    rules = [found for found in knowledge.found if not found.is_hard][:_MOST_RULES]
    needed = needed_among(2 * knowledge.choices * len(rules))
    for soft in rules:
        if hard := _with_missing_literal(knowledge, soft.cap, needed):
            knowledge.retract(soft)
            if hard.cap.trues and hard.cap.falses:
                knowledge.accept(hard)
            else:
                accept_widest(knowledge, hard, sets)


def _with_missing_literal(knowledge: Knowledge, cap: Cap, needed: float) -> Found | None:
    """With a literal that no exception has, the cap can be one higher, and hold."""
    sample, counts = knowledge.sample, knowledge.sample.counted(cap.literals)
    if counts.highest() > cap.most + 1:
        return None
    full, broken = counts.at_and_above(cap.most)
    literals = _further_literals(knowledge, cap)
    literals, scope = literals[sample.counts_in(broken)[literals] == 0], full | broken
    candidates = literals[_most_evidence(sample, literals, scope, broken) >= needed].tolist()
    evidence = Meetings.of(
        [(scope & sample.known(column_of(literal)), sample.rows[literal], broken) for literal in candidates]
    ).evidence()
    if evidence.max(initial=0) < needed:
        return None
    return Found(Cap.of([*cap.literals, candidates[evidence.argmax()]], cap.most + 1), float(evidence.max()))


def _further_literals(knowledge: Knowledge, cap: Cap) -> np.ndarray:
    """Those that it could take in. That a clause's exceptions lack what a member rules out is no news."""
    columns = np.setdiff1d(knowledge.searched, knowledge.stand_in[cap.columns])
    if not cap.is_clause:
        return signed(columns, bool(cap.trues))
    must_be_true = knowledge.implies[cap.trues].any(axis=0)
    must_be_false = knowledge.implies[:, cap.falses].any(axis=1) | knowledge.excludes[cap.trues].any(axis=0)
    return np.union1d(
        signed(columns[~must_be_false[columns]], True), signed(columns[~must_be_true[columns]], False)
    )


def _most_evidence(sample: Sample, literals: np.ndarray, scope: RowSet, broken: RowSet) -> Floats:
    """What each literal would show if all its rows lay in the scope. This needs no pass over the rows."""
    rows, exceptions = scope.bit_count(), broken.bit_count()
    own = np.minimum(sample.counts[literals], rows - exceptions)
    unknown = np.repeat(sample.size - sample.true_counts - sample.false_counts, 2)[literals]
    fewest_rows = np.maximum(rows - unknown, own + exceptions)
    return Meetings(fewest_rows, own, np.full_like(own, exceptions), np.zeros_like(own)).evidence()
