"""What a circuit costs to evaluate, for choosing between two."""

import numpy as np

from semc.circuit.circuit import AND, TRUE, Circuit, Ints, true_leaf
from semc.jit import Loop
from semc.logic.signature import Signature


def edges_evaluated(circuit: Circuit, signature: Signature) -> int:
    """The edges left of a smooth circuit without what weighs 1: "not this value", and a free Boolean."""
    is_one = np.zeros(circuit.nodes, np.bool_)
    is_one[TRUE] = True
    is_one[[true_leaf(column) ^ 1 for group in signature.groups for column in group]] = True
    is_marked = np.zeros(circuit.nodes, np.bool_)
    is_marked[circuit.marks[:, 0]] = True
    return 2 * int(_gates_evaluated(len(circuit.gates))(circuit.gates, is_one, is_marked))


@Loop
def _gates_evaluated(gates: Ints, is_one: np.ndarray, is_marked: np.ndarray) -> int:
    leaves, count = len(is_one) - len(gates), 0
    for gate in range(len(gates)):
        node, left, right = leaves + gate, gates[gate, 1], gates[gate, 2]
        if is_marked[node]:
            count += 1
        elif gates[gate, 0] == AND and (is_one[left] or is_one[right]):
            is_one[node] = is_one[left] and is_one[right]
        elif left < leaves and left == right ^ 1:
            is_one[node] = not (is_one[left] or is_one[right] or is_marked[left] or is_marked[right])
        else:
            count += 1
    return count
