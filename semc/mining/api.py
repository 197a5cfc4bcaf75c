"""`semc.mine`."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from semc.auditing.api import states_from, subject_from
from semc.errors import InputError
from semc.formats.notes import log_notes
from semc.formats.tables.in_memory import survey_table
from semc.formats.tables.options import UNSTATED, TableOptions
from semc.formats.tables.survey import survey_file
from semc.logic.theory import Theory
from semc.mining.result import Mined
from semc.mining.steps import MIN_SUPPORT, mine_states


def mine(
    labels: Any,
    constraint: Any = None,
    *,
    soft: bool = True,
    min_support: int = MIN_SUPPORT,
    ignore: Collection[str] = (),
    estimate: bool = True,
    table: TableOptions = UNSTATED,
) -> Mined:
    """The rules that the labels obey beyond chance, added to any `constraint` that is known already.

    `labels` is an array, a DataFrame or a file, with -1 or a missing value for unknown. Without `soft`,
    rules that have exceptions are left out. A rule must apply to `min_support` rows. `ignore` names columns
    that are no labels. Without `estimate`, the result has no `held_out`, which saves mining again.

    >>> import semc
    >>> rows = [[0, 0], [0, 1], [1, 1]] * 100
    >>> mined = semc.mine(rows)
    >>> [rule.text for rule in mined.found]
    ['y[0] -> y[1]']
    >>> semc.compile(mined).model_count
    3
    """
    if min_support < 1:
        raise InputError(f"min_support must be at least 1, not {min_support}")
    ignore = [ignore] if isinstance(ignore, str) else list(ignore)
    if constraint is not None:
        if ignore:
            raise InputError("a known constraint says which columns are labels, so there are none to ignore")
        subject = subject_from(constraint)
        states = states_from(labels, subject.signature, table)
    else:
        if isinstance(labels, str | os.PathLike):
            signature, states = survey_file(Path(labels), table, ignore)
        else:
            signature, states = survey_table(labels, ignore=ignore)
        subject = Theory(signature)
    if states.min(initial=0) < 0 and not (states == 0).any():
        log_notes(["no label is 0, so nothing can be learnt: -1 and an empty cell mean unknown, not false"])
    return mine_states(states, subject, soft=soft, min_support=min_support, estimate=estimate)
