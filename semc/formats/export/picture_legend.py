"""A circuit in its users' terms: values for one-hot columns, lengths for ends, and weights."""

from typing import NamedTuple

import numpy as np

from semc.circuit.circuit import AND, TRUE, Circuit
from semc.circuit.smooth import without_smoothing
from semc.logic.signature import Signature, end_name
from semc.logic.text import show
from semc.logic.theory import Theory

_WIDEST_FORMULA = 40


class Labelled(NamedTuple):
    circuit: Circuit
    labels: list[str]  # of each leaf


def labelled(circuit: Circuit, theory: Theory) -> Labelled:
    """Each weight becomes a column. "Not this value" goes, since the value that is chosen says it."""
    signature = theory.signature
    marked, weights = circuit.marks.T
    on_leaf = marked < circuit.leaves
    leaves = circuit.leaves + 2 * signature.score_weights
    factors = circuit.leaves + 2 * weights

    became = np.arange(circuit.nodes)
    became[circuit.leaves :] += leaves - circuit.leaves + on_leaf.sum()
    became[
        [3 + 2 * c for found in signature.declarations.values() for group in found.groups for c in group]
    ] = TRUE
    weighted_leaves = np.stack([np.full(on_leaf.sum(), AND), marked[on_leaf], factors[on_leaf]], axis=1)
    became[marked[on_leaf]] = leaves + np.arange(on_leaf.sum())
    gates = np.hstack([circuit.gates[:, :1], became[circuit.gates[:, 1:]]])
    own = marked[~on_leaf] - circuit.leaves  # each is the conjunction of a child and true
    gates[own, np.where(circuit.gates[own, 2] == TRUE, 2, 1)] = factors[~on_leaf]

    order = np.arange(leaves // 2 - 1, dtype=np.int32)
    redrawn = Circuit(np.vstack([weighted_leaves, gates]).astype(np.int32), int(became[circuit.root]), order)
    return Labelled(without_smoothing(redrawn), _labels(theory))


def _labels(theory: Theory) -> list[str]:
    signature = theory.signature
    pairs = [(name, f"¬{name}") for name in signature.names[: signature.compiled]]
    for name, sequence in signature.sequences.items():
        for position in range(sequence.shape[0]):
            end = signature.columns[end_name(name, position)]
            pairs[end] = f"length({name}) ≤ {position}", f"length({name}) > {position}"
    for column, formula in enumerate(theory.indicated, signature.compiled - signature.indicators):
        text = show(formula, _WIDEST_FORMULA)
        pairs[column] = text, f"¬({text})"
    pairs += [(factor, "") for factor in _factors(signature)]
    return ["false", "true", *(label for pair in pairs for label in pair)]


def _factors(signature: Signature) -> list[str]:
    factors = [""] * signature.score_weights
    for name, score in signature.scores.items():
        for weight, index in enumerate(np.ndindex(score.shape), score.start):
            own = f"{name}[{','.join(map(str, index))}]" if index else name
            factors[weight] = f"exp(-cost of {own})" if score.is_cost else f"exp({own})"
    return factors
