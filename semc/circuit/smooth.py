"""Smoothing: making both sides of every sum, and the root, mention the same variables."""

from typing import NamedTuple

import numpy as np

from semc import limits
from semc.circuit.circuit import AND, FALSE, OR, TRUE, Circuit, Ints
from semc.circuit.gates import COUNT, LEAVES, GateTable, add_conjunction, add_gate, new_table, pruned
from semc.circuit.scopes import BITS, EVERYTHING, WORD, Scopes, merge, scopes_of
from semc.jit import Loop, helper


class _Work(NamedTuple):
    became: Ints  # per node
    blocks: Ints  # a binary heap over the positions: each entry is the gate that leaves its variables free
    missing: np.ndarray  # the scope that one node lacks
    keyed: np.ndarray  # the blocks that make that up, each as `position << 32 | node`


def smooth(circuit: Circuit) -> Circuit:
    """Conjoin `x or not x` for each missing x. A run of missing variables costs O(log) shared gates."""
    if circuit.root == FALSE:
        return circuit
    scopes, room = scopes_of(circuit), 4 * circuit.nodes
    work = _Work(
        np.arange(circuit.nodes, dtype=np.int32),
        np.zeros(2 << (circuit.variables - 1).bit_length(), np.int32),
        *np.empty((2, circuit.leaves), np.int64),
    )
    while True:
        table = new_table(circuit.leaves, room)
        root = _smooth(circuit.nodes + room)(circuit.gates, circuit.root, circuit.order, scopes, work, table)
        if table.n[COUNT] < room:
            return pruned(table.gates[: table.n[COUNT]], root, circuit.order)
        limits.CIRCUIT_EDGES.check(2 * room)
        room *= 4


def without_smoothing(circuit: Circuit) -> Circuit:
    """The equivalent circuit with no `x or not x`, which is 1 under normalised weights."""
    core, gates = np.arange(circuit.nodes, dtype=np.int32), circuit.gates.copy()
    _find_cores(len(gates))(gates, core)
    return pruned(gates, core[circuit.root], circuit.order)


@Loop
def _find_cores(gates: Ints, core: Ints) -> None:
    """Each gate's children become their cores."""
    leaves = len(core) - len(gates)
    for gate in range(len(gates)):
        gates[gate, 1] = left = core[gates[gate, 1]]
        gates[gate, 2] = right = core[gates[gate, 2]]
        if gates[gate, 0] == OR:
            if left < leaves and left == right ^ 1:
                core[leaves + gate] = TRUE
        elif left == TRUE:
            core[leaves + gate] = right
        elif right == TRUE:
            core[leaves + gate] = left


@Loop
def _smooth(gates: Ints, root: int, order: Ints, scopes: Scopes, work: _Work, table: GateTable) -> int:
    leaves, blocks, width = table.n[LEAVES], work.blocks, len(work.blocks) // 2
    for position in range(len(order)):
        true = 2 + 2 * order[position]
        blocks[width + position] = add_gate(table, OR, true, true ^ 1)
    for block in range(width - 1, 0, -1):
        if blocks[2 * block + 1]:
            blocks[block] = add_gate(table, AND, blocks[2 * block], blocks[2 * block + 1])
    for gate in range(len(gates)):
        node, left, right = leaves + gate, gates[gate, 1], gates[gate, 2]
        size = scopes.size[node] if gates[gate, 0] == OR else 0
        left = _padded(left, scopes.start[node], size, scopes, work, table)
        right = _padded(right, scopes.start[node], size, scopes, work, table)
        work.became[node] = add_gate(table, gates[gate, 0], left, right)
    return _padded(root, EVERYTHING, len(order), scopes, work, table)


@helper
def _padded(old: int, scope: int, size: int, scopes: Scopes, work: _Work, table: GateTable) -> int:
    """What a node became, with the variables that it lacks of a scope of that size."""
    node, missing, count = work.became[old], work.missing, 0
    if scopes.size[old] >= size:
        return node
    for index in range(merge(scopes.entries, scope, scopes.start[old], True, missing, 0) - 1):
        bits = int(missing[index]) & BITS
        first, past = int(missing[index]) >> 32, int(missing[index + 1]) >> 32  # the words with these bits
        if bits == BITS:
            count = _cover(WORD * first, WORD * past, work, count)
        elif bits:
            for word in range(first, past):
                run = 0
                for bit in range(WORD + 1):
                    if run and not bits >> bit & 1:
                        count = _cover(WORD * word + bit - run, WORD * word + bit, work, count)
                    run = (run + 1) * (bits >> bit & 1)
    free = add_conjunction(table, work.keyed, count)
    return free if node == TRUE else add_gate(table, AND, node, free)


@helper
def _cover(position: int, past: int, work: _Work, count: int) -> int:
    """Append the fewest blocks that make up a range of positions, and return how many there now are."""
    while position < past:
        block, length = len(work.blocks) // 2 + position, 1
        while block & 1 == 0 and position + 2 * length <= past:
            block, length = block >> 1, 2 * length
        work.keyed[count] = position << 32 | int(work.blocks[block])
        position, count = position + length, count + 1
    return count
