"""Rows for a saved model to predict."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from semc.errors import InputError
from semc.formats.names import suffix
from semc.formats.tables.columns import state_columns
from semc.formats.tables.examples import Examples
from semc.formats.tables.options import TableOptions
from semc.formats.tables.read import check_options, is_text, read_examples, read_features_and_labels
from semc.formats.tables.states import label_columns, read_labelled_examples, whole_states
from semc.logic.signature import Signature
from semc.query.arrays import UNKNOWN
from semc.train.model import Model
from semc.train.states import past_the_end, state_names

_NEEDS_LENGTHS = "Each row needs its length: pass --lengths, or give the sequence's columns, with -1 in them"


def read_new_rows(
    model: Model, path: Path, options: TableOptions, lengths: Callable[[int], np.ndarray] | None = None
) -> Examples:
    """They need the features and the evidence, and no labels.

    `lengths` takes the number of rows, and gives (rows, sequences). Without it, the file must tell them.
    """
    constraint, given = model.method.constraint, model.encoder.given
    signature, variables = constraint.signature, state_names(constraint)
    needed = given[: signature.visible].copy()
    for sequence in signature.sequences.values() if lengths is None else ():
        needed[sequence.start : sequence.stop] = True
    try:
        found = _with_states(path, signature, needed, model.encoder.features, options)
    except InputError as error:
        if lengths is None and any(f"'{name}[0]" in str(error) for name in signature.sequences):
            raise InputError(f"{error}. {_NEEDS_LENGTHS}") from None
        raise
    states = np.where(given, found.states, UNKNOWN)
    if lengths is not None:
        spans = zip(constraint.forms.columns.declared, lengths(len(found)).T, strict=True)
        states[:, signature.visible :] = np.hstack([np.arange(span) >= own[:, None] for span, own in spans])
    elif (states[:, signature.visible :] == UNKNOWN).any():
        raise InputError(f"{found.file}: {_NEEDS_LENGTHS}")
    states = past_the_end(constraint, states, UNKNOWN)
    empty = np.flatnonzero(
        np.isnan(found.features).all(axis=1) & (states[:, : signature.visible] == UNKNOWN).all(axis=1)
    )
    if len(empty):
        logging.getLogger("semc").warning(
            "%s: rows with no values: %d, from row %d; each is predicted from the training means",
            found.file,
            len(empty),
            empty[0] + 1,
        )
    return replace(found, variables=variables, states=states)


def _with_states(
    path: Path, signature: Signature, needed: np.ndarray, features: Sequence[str], options: TableOptions
) -> Examples:
    """Whole states, in which at least the needed columns are read."""
    names = [name for name, is_needed in zip(signature.names, needed, strict=False) if is_needed]
    check_options(path, options)
    if suffix(path) == ".npz" and names:
        return read_labelled_examples(path, signature, features, options)
    columns = state_columns(names, signature)
    if is_text(path):
        # A sequence's columns are read even where they are not needed, since a line may stop among them.
        in_sequences = {column.name: column for column in label_columns(signature) if column.place}
        columns = [in_sequences.pop(column.name, column) for column in columns]
        columns += [column._replace(is_optional=True) for column in in_sequences.values()]
        found, columns, labels = read_features_and_labels(path, columns, features, options)
    else:
        found = read_examples(path, names, features, options, signature)
        labels = found.states
    return replace(found, states=whole_states(signature, columns, labels, found.file, is_text(path)))
