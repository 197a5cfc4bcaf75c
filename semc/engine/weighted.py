"""A circuit as arithmetic: a leaf in place of each literal, and a factor at each mark."""

from typing import NamedTuple

import numpy as np

from semc.circuit.circuit import AND, FALSE, OR, TRUE, Circuit, Ints
from semc.circuit.gates import pruned
from semc.engine.leaves import FIRST_LEAF, Leaves
from semc.jit import Loop

SCALE = 2  # a third kind of gate: a constant that brings its child near 1. See `rescaling`.


class Weighted(NamedTuple):
    """A smooth circuit whose leaves are those of `leaves`."""

    circuit: Circuit
    leaves: Leaves


def weighted(circuit: Circuit, leaves: Leaves, literals: Ints, factors: Ints) -> Weighted:
    """`literals` gives each column's two leaves or constants. `factors` has rows (node, leaf)."""
    became = np.empty(circuit.nodes, np.int32)
    became[: circuit.leaves] = np.append([FALSE, TRUE], literals)
    factor = np.full(circuit.nodes, TRUE, np.int32)
    factor[factors[:, 0]] = factors[:, 1]
    gates = np.empty((len(circuit.gates) + len(factors), 3), np.int32)
    count = _substitute(2 * circuit.nodes)(circuit.gates, became, factor, gates, leaves.count)
    order = np.arange((leaves.count - FIRST_LEAF) // 2, dtype=np.int32)
    return Weighted(pruned(gates[:count], became[circuit.root], order), leaves)


@Loop
def _substitute(old: Ints, became: Ints, factor: Ints, new: Ints, first_gate: int) -> int:
    """Fill `new` with the gates that constants do not settle, and return how many there are."""
    old_leaves, count = len(became) - len(old), 0
    for node in range(len(became)):
        if node >= old_leaves:
            gate = node - old_leaves
            kind, left, right = old[gate, 0], became[old[gate, 1]], became[old[gate, 2]]
            neutral = TRUE if kind == AND else FALSE
            if left == neutral or right == neutral:
                became[node] = left + right - neutral
            elif left == FALSE or right == FALSE:
                became[node] = FALSE
            else:
                new[count, 0], new[count, 1], new[count, 2] = kind, left, right
                became[node] = first_gate + count
                count += 1
        if factor[node] != TRUE and became[node] != FALSE:
            new[count, 0], new[count, 1], new[count, 2] = AND, became[node], factor[node]
            became[node] = first_gate + count
            count += 1
    return count


def equal_values(circuit: Circuit, leaves: Leaves) -> Ints:
    """For each node, the earliest one of the same value, given that a sigmoid's two weights sum to 1."""
    same = np.arange(circuit.nodes, dtype=np.int32)
    _find_equal(len(circuit.gates))(circuit.gates, leaves.first_derived_pair, same)
    return same


def without_free_variables(circuit: Circuit, leaves: Leaves) -> Circuit:
    """The circuit without its smoothing, which is 1."""
    same = equal_values(circuit, leaves)
    gates = circuit.gates.copy()
    gates[:, 1:] = same[gates[:, 1:]]
    return pruned(gates, same[circuit.root], circuit.order)


@Loop
def _find_equal(gates: Ints, past_sigmoids: int, same: Ints) -> None:
    first_gate = len(same) - len(gates)
    for gate in range(len(gates)):
        kind, left, right = gates[gate, 0], same[gates[gate, 1]], same[gates[gate, 2]]
        if kind == OR and left < past_sigmoids and left == right ^ 1:
            same[first_gate + gate] = TRUE
        elif kind == AND and (left == TRUE or right == TRUE):
            same[first_gate + gate] = left + right - TRUE
