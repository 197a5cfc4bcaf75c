"""Building gates so that equal ones are made once."""

import numpy as np

from semc import limits
from semc.circuit.circuit import AND, Circuit, Ints
from semc.jit import Loop, helper

# Each gate packed into one number; the previous gate in its bucket; and each bucket's last gate.
GateTable = tuple[list[int], list[int], list[int]]
_WINDOW = 4095


@helper
def new_table(leaves: int) -> GateTable:
    return [0][:0], [0][:0], [-1] * (leaves + _WINDOW)


@helper
def add_gate(table: GateTable, leaves: int, kind: int, left: int, right: int) -> int:
    gates, previous, last = table
    packed = (int(left) << 32) + (int(right) << 1) + int(kind)
    # Buckets near the newer child's number are recent ones, and so still in the CPU's cache.
    bucket = max(left, right) + (int(min(left, right)) * 2654435761 >> 13 & _WINDOW)
    gate = last[bucket]
    while gate >= 0 and gates[gate] != packed:
        gate = previous[gate]
    if gate < 0:
        gate = len(gates)
        gates.append(packed)
        previous.append(last[bucket])
        last[bucket] = gate
        last.append(-1)
    return leaves + gate


@helper
def add_conjunction(table: GateTable, leaves: int, keyed: list[int], scratch: Ints) -> int:
    """Conjoin nodes, each packed as `position << 32 | node` and sorted.

    They are paired as in a binary trie on the positions, so two long conjunctions share a gate
    wherever they agree on an aligned range of variables.
    """
    height = 0
    node = keyed[0] & 0xFFFFFFFF
    for index in range(1, len(keyed) + 1):
        distance = (keyed[index - 1] ^ keyed[index]) >> 32 if index < len(keyed) else 2**31 - 1
        while height and scratch[height - 1, 1] <= distance:
            height -= 1
            node = add_gate(table, leaves, AND, scratch[height, 0], node)
        if index < len(keyed):
            scratch[height, 0] = node
            scratch[height, 1] = distance
            height += 1
            node = keyed[index] & 0xFFFFFFFF
    return node


@helper
def gate_array(table: GateTable) -> Ints:
    gates = np.empty((len(table[0]), 3), np.int32)
    for index, packed in enumerate(table[0]):
        gates[index, 0] = packed & 1
        gates[index, 1] = packed >> 32
        gates[index, 2] = (packed & 0xFFFFFFFF) >> 1
    return gates


@Loop
def _reached(gates: Ints, leaves: int, root: int) -> np.ndarray:
    reached = np.zeros(leaves + len(gates), np.bool_)
    reached[root] = True
    for gate in range(len(gates) - 1, -1, -1):
        if reached[leaves + gate]:
            reached[gates[gate, 1]] = True
            reached[gates[gate, 2]] = True
    return reached


def pruned(gates: Ints, root: int, order: Ints, marks: Ints | None = None) -> Circuit:
    """The circuit of the gates that `root` reaches."""
    leaves = 2 + 2 * len(order)
    reached = _reached(len(gates) // 2)(gates, leaves, int(root))
    reached[:leaves] = True
    renumbered = np.cumsum(reached, dtype=np.int32) - np.int32(1)
    kept = gates[reached[leaves:]]
    kept[:, 1:] = renumbered[kept[:, 1:]]
    limits.CIRCUIT_EDGES.check(2 * len(kept))
    if marks is None:
        return Circuit(kept, int(renumbered[root]), order)
    marks = marks[reached[marks[:, 0]]]
    marks[:, 0] = renumbered[marks[:, 0]]
    return Circuit(kept, int(renumbered[root]), order, marks)
