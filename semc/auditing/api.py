"""`semc.audit`."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from semc.api import constraint_from, theory_from
from semc.artifact import is_artifact
from semc.auditing.findings import Audit
from semc.auditing.labels import audit_labels
from semc.auditing.predictions import audit_predictions
from semc.constraint import Constraint
from semc.errors import InputError
from semc.formats.tables.in_memory import table_states
from semc.formats.tables.options import UNSTATED, TableOptions
from semc.formats.tables.states import read_states
from semc.logic.signature import Signature
from semc.logic.theory import Theory
from semc.query.forms import Context
from semc.query.libraries import NUMPY


def audit(
    constraint: Any, labels: Any = None, *, probs: Any = None, logits: Any = None, examples: int = 3
) -> Audit:
    """Which rules the labels break; or, for `probs` or `logits`, which rules carry the loss.

    `constraint` may be a source, which labels need no compile of. `labels` is an array, a DataFrame, a
    mapping by name or a file, with -1 or a missing value for unknown. Rows are counted from 0.

    >>> import semc
    >>> a, b = semc.variables("a b")
    >>> report = semc.audit({"a needs b": semc.implies(a, b)}, [[1, 1], [1, 0], [1, -1]])
    >>> report.broken.tolist(), report.findings[0].rule
    ([1], 'a needs b')
    """
    if sum(given is not None for given in (labels, probs, logits)) != 1:
        raise InputError("pass exactly one of labels, probs= and logits=")
    if examples < 1:
        raise InputError(f"examples must be at least 1, not {examples}")
    if labels is not None:
        subject = subject_from(constraint)
        return audit_labels(subject, states_from(labels, subject.signature), examples)
    alpha = constraint_from(constraint)
    return audit_predictions(alpha, _flat_logits(alpha, probs, logits), examples)


def subject_from(source: Any) -> Constraint | Theory:
    """Compiled if it is so already, since a circuit judges partial labels sooner than a solver does."""
    return (
        constraint_from(source)
        if isinstance(source, Constraint) or is_artifact(source)
        else theory_from(source)
    )


def states_from(labels: Any, signature: Signature, options: TableOptions = UNSTATED) -> np.ndarray:
    if isinstance(labels, str | os.PathLike):
        return read_states(Path(labels), signature, options)
    if options != UNSTATED:
        raise InputError(f"{options.stated()} is for files of text")
    return table_states(labels, signature)


def _flat_logits(alpha: Constraint, probs: Any, logits: Any) -> np.ndarray:
    given, what = (logits, "logits") if probs is None else (probs, "probs")
    alpha.loss(**{what: given})  # refuses what is no probability or logit
    batch, form = alpha.forms.read(NUMPY, given, what, Context())
    if not len(batch.inputs):
        raise InputError(f"{what} have no rows, so there is no mean loss to rank the rules by")
    if form.spans != alpha.forms.columns.declared:
        raise InputError(f"to be audited, {what} need every position of a sequence")
    batch = batch if probs is None else alpha.distribution.logits_of(batch)
    return np.asarray(batch.inputs[:, alpha.signature.score_weights :], np.float64)
