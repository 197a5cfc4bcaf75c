"""Saying what is wrong with a row that a kernel could not answer. Only then is it worth looking."""

import numpy as np

from semc.engine.queries import Input, Measure, Query
from semc.errors import RowError
from semc.logic.signature import Signature, Values
from semc.query.arrays import UNKNOWN, check_numbers, is_state
from semc.query.batch import Batch
from semc.query.columns import Columns
from semc.query.dropped import dropped_in

_MOST_VALUES_SHOWN = 12


def explain(error: RowError, query: Query, batch: Batch, columns: Columns, has_logits: bool) -> RowError:
    labels = batch.labels if query.measure is Measure.LABEL_COST else None
    row = Batch(batch.inputs, batch.given, labels, batch.spans).map(lambda matrix: matrix[error.row])
    try:
        cause = fault_in(row, columns, query.input, has_logits)
    except RowError as found:
        cause = found.cause
    return RowError(error.row, cause or error.cause, error.rows)


def fault_in(row: Batch, columns: Columns, inputs: Input, has_logits: bool) -> str:
    given_as = "states" if inputs is Input.NOTHING else "given values"
    signature, kept = columns.signature, columns.kept(row.spans)
    given = np.full(len(kept), float(UNKNOWN))
    if row.given is not None:
        given[len(kept) - len(row.given) :] = row.given
    is_dropped = dropped_in(columns.state, row.spans, given[None])[0]
    for states, what in ((given, given_as), (row.labels, "labels")):
        if states is not None and len(bad := np.flatnonzero(~is_state(states) & ~is_dropped)):
            return _bad_state(signature, int(kept[bad[0]]), states[bad[0]], what)
    for name, score in signature.scores.items():
        if len(row.inputs) and not (row.inputs[score.start : score.stop] < np.inf).all():
            return (
                f"the {'cost' if score.is_cost else 'weight'} of {name!r} is NaN, or infinitely in its favour"
            )
    numbers = row.inputs[signature.score_weights :]
    if has_logits and inputs is not Input.NOTHING:
        numbers = np.where(((given >= 0) | is_dropped)[: len(numbers)], 0, numbers)
        if (signature.groups or row.spans) and np.isnan(numbers).any():  # its number would say little
            column = int(np.isnan(numbers).argmax())
            return f"column {column} is NaN ({signature.names[kept[column]]})"
    check_numbers(numbers[None], are_probs=inputs is Input.PROBS)
    return ""


def _domain_text(values: Values) -> str:
    if isinstance(values, range):
        return f"an integer in {values.start}..{values[-1]}"
    shown = ", ".join(values[:_MOST_VALUES_SHOWN]) + ", ..." * (len(values) > _MOST_VALUES_SHOWN)
    return f"a position from 0 to {len(values) - 1} in [{shown}]"


def _bad_state(signature: Signature, column: int, value: float, what: str) -> str:
    if column >= signature.visible:
        return "a length must be a whole number from 0 to the number of positions, and a mask true or false"
    name, held = signature.names[column], "" if np.isnan(value) else f", not {value:g}"
    for found in signature.declarations.values():
        if found.values is not None and found.start <= column < found.stop:
            variable = name.removesuffix(f"={found.values[(column - found.start) % len(found.values)]}")
            return f"in the {what}, {variable} must be {_domain_text(found.values)}, or -1 for unknown{held}"
    classes = [len(group) for group in signature.softmax if column in group]
    as_class = f", or else a class below {classes[0]}" if classes else ""
    return f"{what} must be 0, 1, or -1 for unknown{as_class}{held} ({name})"
