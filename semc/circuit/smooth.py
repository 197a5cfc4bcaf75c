"""Smoothing: making both sides of every sum, and the root, mention the same variables."""

import numpy as np

from semc.circuit.circuit import AND, FALSE, OR, TRUE, Circuit, Ints
from semc.circuit.gates import GateTable, add_conjunction, add_gate, gate_array, new_table, pruned
from semc.circuit.scopes import BITS, EVERYTHING, WORD, merge, scopes_of
from semc.jit import Loop, helper


def smooth(circuit: Circuit) -> Circuit:
    """Conjoin `x or not x` for each missing x. A run of missing variables costs O(log) shared gates."""
    if circuit.root == FALSE:
        return circuit
    steps = 5 * len(circuit.gates) + 3 * circuit.leaves
    gates, root = _smooth(steps)(circuit.gates, circuit.root, circuit.order, *scopes_of(circuit))
    return pruned(gates, root, circuit.order)


def without_smoothing(circuit: Circuit) -> Circuit:
    """The equivalent circuit with no `x or not x`, which is 1 under normalised weights."""
    core = _cores(len(circuit.gates))(circuit.gates, circuit.leaves)
    gates = circuit.gates.copy()
    gates[:, 1:] = core[gates[:, 1:]]
    return pruned(gates, core[circuit.root], circuit.order)


@Loop
def _cores(gates: Ints, leaves: int) -> Ints:
    core = np.arange(leaves + len(gates)).astype(np.int32)
    for gate in range(len(gates)):
        left, right = core[gates[gate, 1]], core[gates[gate, 2]]
        if gates[gate, 0] == OR:
            if left < leaves and left == right ^ 1:
                core[leaves + gate] = TRUE
        elif left == TRUE:
            core[leaves + gate] = right
        elif right == TRUE:
            core[leaves + gate] = left
    return core


@Loop
def _smooth(
    gates: Ints, root: int, order: Ints, start: np.ndarray, size: Ints, entries: np.ndarray
) -> tuple[Ints, int]:
    leaves = 2 + 2 * len(order)
    table = new_table(leaves)
    blocks = _free_blocks(table, order)
    became = np.arange(leaves + len(gates))
    missing = np.empty(leaves, np.int64)
    scratch = np.empty((64, 2), np.int32)
    keyed = [became[0]]
    sides = np.empty(2, np.int64)
    for gate in range(len(gates)):
        node = leaves + gate
        for side in range(2):
            child = gates[gate, 1 + side]
            sides[side] = became[child]
            if gates[gate, 0] == OR and size[child] < size[node]:
                end = merge(entries, start[node], start[child], True, missing, 0)
                sides[side] = _padded(table, leaves, became[child], missing[:end], blocks, keyed, scratch)
        became[node] = add_gate(table, leaves, gates[gate, 0], sides[0], sides[1])
    top = became[root]
    if size[root] < len(order):
        end = merge(entries, EVERYTHING, start[root], True, missing, 0)
        top = _padded(table, leaves, top, missing[:end], blocks, keyed, scratch)
    return gate_array(table), top


@helper
def _free_blocks(table: GateTable, order: Ints) -> np.ndarray:
    """A binary heap over the positions: each entry is the gate that leaves its variables free."""
    leaves, width = 2 + 2 * len(order), 1
    while width < len(order):
        width *= 2
    blocks = np.zeros(2 * width, np.int64)
    for position in range(len(order)):
        literal = 2 + 2 * order[position]
        blocks[width + position] = add_gate(table, leaves, OR, literal, literal + 1)
    for block in range(width - 1, 0, -1):
        if blocks[2 * block + 1]:
            blocks[block] = add_gate(table, leaves, AND, blocks[2 * block], blocks[2 * block + 1])
    return blocks


@helper
def _padded(
    table: GateTable,
    leaves: int,
    node: int,
    missing: np.ndarray,
    blocks: np.ndarray,
    keyed: list[int],
    scratch: Ints,
) -> int:
    keyed.clear()
    for index in range(len(missing) - 1):
        bits, first, past = (
            int(missing[index]) & BITS,
            int(missing[index]) >> 32,
            int(missing[index + 1]) >> 32,
        )
        if bits == BITS:
            _cover(WORD * first, WORD * past, blocks, keyed)
        elif bits:
            for word in range(first, past):
                run = 0
                for bit in range(WORD + 1):
                    if run and not bits >> bit & 1:
                        _cover(WORD * word + bit - run, WORD * word + bit, blocks, keyed)
                    run = (run + 1) * (bits >> bit & 1)
    free = add_conjunction(table, leaves, keyed, scratch)
    return free if node == TRUE else add_gate(table, leaves, AND, node, free)


@helper
def _cover(position: int, past: int, blocks: np.ndarray, keyed: list[int]) -> None:
    """Append the fewest blocks that make up a range of positions."""
    while position < past:
        block, length = len(blocks) // 2 + position, 1
        while block % 2 == 0 and position + 2 * length <= past:
            block, length = block // 2, 2 * length
        keyed.append(position << 32 | blocks[block])
        position += length
