"""Building gates so that equal ones are made once."""

from typing import NamedTuple

import numpy as np

from semc import limits
from semc.circuit.circuit import AND, FALSE, Circuit, Ints, leaf_count
from semc.jit import Loop, helper

COUNT, LEAVES = range(2)
NODE_BITS = 0xFFFFFFFF
_WINDOW = 4095
_DEEPEST_TRIE = 64


class GateTable(NamedTuple):
    """A hash table of nodes. Once `gates` is full, what it returns means nothing."""

    n: np.ndarray  # COUNT, the gates so far; and LEAVES
    gates: Ints
    previous: Ints  # per gate: the node before it in its bucket, or 0
    last: Ints  # per bucket: its last node, or 0
    trie: Ints  # the stack of `add_conjunction`


def new_table(leaves: int, room: int) -> GateTable:
    """Pages that are never touched cost nothing, so `room` can be generous."""
    return GateTable(
        np.array([0, leaves], np.int64),
        np.empty((room, 3), np.int32),
        np.empty(room, np.int32),
        np.zeros(leaves + room + _WINDOW + 1, np.int32),
        np.empty((_DEEPEST_TRIE, 2), np.int32),
    )


@helper
def add_gate(table: GateTable, kind: int, left: int, right: int) -> int:
    gates, leaves = table.gates, table.n[LEAVES]
    # Buckets near the newer child's number are recent ones, and so still in the CPU's cache.
    bucket = max(left, right) + (int(min(left, right)) * 2654435761 >> 13 & _WINDOW)
    node = table.last[bucket]
    while node:
        gate = node - leaves
        if gates[gate, 1] == left and gates[gate, 2] == right and gates[gate, 0] == kind:
            return node
        node = table.previous[gate]
    gate = table.n[COUNT]
    if gate == len(gates):
        return FALSE
    gates[gate, 0], gates[gate, 1], gates[gate, 2] = kind, left, right
    table.previous[gate], table.last[bucket] = table.last[bucket], leaves + gate
    table.n[COUNT] += 1
    return leaves + gate


@helper
def add_conjunction(table: GateTable, keyed: np.ndarray, count: int) -> int:
    """Conjoin the first nodes, each packed as `position << 32 | node` and sorted.

    They are paired as in a binary trie on the positions, so two long conjunctions share a gate
    wherever they agree on an aligned range of variables.
    """
    height, trie = 0, table.trie
    node = keyed[0] & NODE_BITS
    for index in range(1, count + 1):
        distance = (keyed[index - 1] ^ keyed[index]) >> 32 if index < count else 2**31 - 1
        while height and trie[height - 1, 1] <= distance:
            height -= 1
            node = add_gate(table, AND, trie[height, 0], node)
        if index < count:
            trie[height, 0], trie[height, 1] = node, distance
            height += 1
            node = keyed[index] & NODE_BITS
    return node


@Loop
def _prune(gates: Ints, root: int, renumbered: Ints, kept: Ints) -> int:
    """Copy the gates that the root reaches, and return how many. `renumbered` stays 0 for the others."""
    leaves = len(renumbered) - len(gates)
    renumbered[root] = 1
    for node in range(root, leaves - 1, -1):
        if renumbered[node]:
            renumbered[gates[node - leaves, 1]] = renumbered[gates[node - leaves, 2]] = 1
    for leaf in range(leaves):
        renumbered[leaf] = leaf
    count = 0
    for gate in range(root + 1 - leaves):
        if renumbered[leaves + gate]:
            renumbered[leaves + gate], kept[count, 0] = leaves + count, gates[gate, 0]
            kept[count, 1], kept[count, 2] = renumbered[gates[gate, 1]], renumbered[gates[gate, 2]]
            count += 1
    return count


def pruned(gates: Ints, root: int, order: Ints, marks: Ints | None = None) -> Circuit:
    """The circuit of the gates that `root` reaches."""
    leaves = leaf_count(len(order))
    renumbered, kept = np.zeros(leaves + len(gates), np.int32), np.empty((len(gates), 3), np.int32)
    kept = kept[: _prune(2 * len(gates))(np.ascontiguousarray(gates, np.int32), root, renumbered, kept)]
    limits.CIRCUIT_EDGES.check(2 * len(kept))
    if marks is None:
        return Circuit(kept, int(renumbered[root]), order)
    marks = marks[(marks[:, 0] < leaves) | (renumbered[marks[:, 0]] > 0)]
    marks[:, 0] = renumbered[marks[:, 0]]
    return Circuit(kept, int(renumbered[root]), order, marks)
