"""The ways to put weights on a constraint's circuit."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from semc.circuit.circuit import AND, FALSE, OR, TRUE, Circuit, Ints
from semc.engine.leaves import Leaves
from semc.engine.weighted import Weighted, weighted
from semc.query.batch import Spans
from semc.query.columns import Columns

Weighing = Callable[[Circuit, Columns, Spans], Weighted]


def by_outputs(circuit: Circuit, columns: Columns, spans: Spans) -> Weighted:
    """The inputs are the scores' weights, and a logit for each output."""
    scores = columns.signature.score_weights
    leaves = leaves_for(
        columns, spans, scores, first_state=scores, inputs=scores + columns.output_width(spans)
    )
    return _weighted(circuit, columns, spans, leaves)


def by_literals(circuit: Circuit, columns: Columns, spans: Spans) -> Weighted:
    """The inputs are any log-weights for true and for false, for each output in turn."""
    count = 2 * len(columns.signature.outputs)
    marks = np.column_stack([TRUE + 1 + np.arange(count), np.arange(count)]).astype(np.int32)
    leaves = leaves_for(columns, spans, count, first_state=count, inputs=count)
    return _weighted(replace(circuit, marks=marks), columns, spans, leaves)


def by_choices(circuit: Circuit, columns: Columns, spans: Spans) -> Weighted:
    """After the scores' weights, each sum has a logit that chooses its first side over its second."""
    scores, sums = columns.signature.score_weights, count_sums(circuit)
    leaves = leaves_for(columns, spans, scores, first_state=scores + sums, inputs=scores + sums)
    sided, sides = _with_sides(circuit)
    return _weighted(
        sided,
        columns,
        spans,
        leaves,
        np.column_stack([sides, leaves.by_column[scores : scores + sums].ravel()]),
    )


def by_sides(circuit: Circuit, columns: Columns, spans: Spans) -> Weighted:
    """After the scores' weights, each sum has a log-weight for each of its two sides."""
    scores = columns.signature.score_weights
    sided, sides = _with_sides(circuit)
    count = scores + len(sides)
    leaves = leaves_for(columns, spans, count, first_state=count, inputs=count)
    return _weighted(
        sided, columns, spans, leaves, np.column_stack([sides, leaves.by_column[scores:count, 0]])
    )


def count_sums(circuit: Circuit) -> int:
    return int((circuit.gates[:, 0] == OR).sum())


def leaves_for(columns: Columns, spans: Spans, scores: int, first_state: int, inputs: int) -> Leaves:
    kept = columns.kept(spans)
    renumbered = (
        dict(zip(kept.tolist(), range(first_state, first_state + len(kept)), strict=True))
        if columns.signature.groups
        else {}
    )
    groups = [
        [renumbered[column] for column in group]
        for group in columns.signature.groups
        if group[0] in renumbered
    ]
    return Leaves.of(
        scores=scores, inputs=inputs, first_state=first_state, columns=first_state + len(kept), groups=groups
    )


def leaves_of_literals(columns: Columns, spans: Spans, leaves: Leaves, variables: int) -> Ints:
    """For each column's true and false. Positions past the spans have ended, and an indicator weighs 1."""
    signature = columns.signature
    literals = np.full((variables, 2), TRUE, np.int32)
    literals[: signature.visible, 0] = FALSE
    literals[signature.visible : signature.visible + signature.ends, 1] = FALSE
    literals[columns.kept(spans)] = leaves.by_column[leaves.first_state :]
    return literals


def _weighted(
    circuit: Circuit, columns: Columns, spans: Spans, leaves: Leaves, factors: np.ndarray | None = None
) -> Weighted:
    literals = leaves_of_literals(columns, spans, leaves, circuit.variables)
    marked = np.column_stack([circuit.marks[:, 0], leaves.first_score + circuit.marks[:, 1]])
    return weighted(
        circuit, leaves, literals, marked if factors is None else np.concatenate([marked, factors])
    )


def _with_sides(circuit: Circuit) -> tuple[Circuit, Ints]:
    """Put a gate that changes nothing on each edge of a sum, so that it can be weighed. Also gives those."""
    is_sum = circuit.gates[:, 0] == OR
    place = np.cumsum(1 + 2 * is_sum) - 1  # of each gate, with room before each sum for its two sides
    moved = np.append(np.arange(circuit.leaves), circuit.leaves + place)
    gates = np.tile(np.array([AND, TRUE, TRUE], np.int32), (len(is_sum) + 2 * int(is_sum.sum()), 1))
    gates[place] = np.column_stack([circuit.gates[:, 0], moved[circuit.gates[:, 1:]]])
    sides = place[is_sum, None] + [-2, -1]
    gates[sides, 1] = gates[place[is_sum], 1:]
    gates[place[is_sum], 1:] = circuit.leaves + sides
    marks = np.column_stack([moved[circuit.marks[:, 0]], circuit.marks[:, 1]]).astype(np.int32)
    return Circuit(gates, int(moved[circuit.root]), circuit.order, marks), circuit.leaves + sides.ravel()
