"""From a draft to a circuit: drop constants, share conjunctions and merge equal gates."""

import numpy as np

from semc.circuit.circuit import AND, FALSE, OR, TRUE, Circuit, Draft, Ints
from semc.circuit.gates import GateTable, add_conjunction, add_gate, gate_array, new_table, pruned
from semc.jit import Loop, helper


def tidy(draft: Draft) -> Circuit:
    kinds, starts, children = (
        np.frombuffer(a, np.int32) for a in (draft.kinds, draft.starts, draft.children)
    )
    order = _order_of_appearance(children, draft.variables) if draft.order is None else draft.order
    positions = Circuit(np.empty((0, 3), np.int32), TRUE, order).positions()
    gates, root = _binary_gates(2 * len(children))(kinds, starts, children, int(draft.root), positions)
    return pruned(gates, root, order)


def _order_of_appearance(children: Ints, variables: int) -> Ints:
    columns = children[(children > TRUE) & (children < 2 + 2 * variables)] // 2 - 1
    first_seen = np.unique(np.append(columns, np.arange(variables)), return_index=True)[1]
    return np.argsort(first_seen).astype(np.int32)


@Loop
def _binary_gates(kinds: Ints, starts: Ints, children: Ints, root: int, positions: Ints) -> tuple[Ints, int]:
    leaves = len(positions)
    table = new_table(leaves)
    became = np.arange(leaves + len(kinds))
    first_position = np.zeros(len(became), np.int64)
    first_position[:leaves] = positions
    scratch = np.empty((64, 2), np.int32)
    keyed = [became[0]]
    for gate in range(len(kinds)):
        neutral = TRUE if kinds[gate] == AND else FALSE
        node = neutral
        keyed.clear()
        for edge in range(starts[gate], starts[gate + 1]):
            child = children[edge]
            if became[child] > TRUE:
                keyed.append(first_position[child] << 32 | became[child])
            elif became[child] != neutral:
                node = neutral ^ 1
        if node == neutral and keyed:
            first_position[leaves + gate] = min(keyed) >> 32
            if kinds[gate] == AND:
                node = _conjunction(table, leaves, keyed, scratch)
            else:
                node = _disjunction(table, leaves, keyed)
        became[leaves + gate] = node
    return gate_array(table), became[root]


@helper
def _conjunction(table: GateTable, leaves: int, keyed: list[int], scratch: Ints) -> int:
    first = keyed[0] & 0xFFFFFFFF
    if len(keyed) == 1:
        return first
    if len(keyed) == 2:
        return add_gate(table, leaves, AND, first, keyed[1] & 0xFFFFFFFF)
    # A leading literal is a decision. Kept outermost, it shows at a glance that a sum is deterministic.
    decides = first < leaves
    if decides:
        keyed.pop(0)
    _sort(keyed)
    rest = add_conjunction(table, leaves, keyed, scratch)
    return add_gate(table, leaves, AND, first, rest) if decides else rest


@helper
def _disjunction(table: GateTable, leaves: int, keyed: list[int]) -> int:
    node = keyed.pop() & 0xFFFFFFFF
    while keyed:
        other = keyed.pop() & 0xFFFFFFFF
        if node == TRUE or (node < leaves and other == node ^ 1):
            node = TRUE
        else:
            node = add_gate(table, leaves, OR, other, node)
    return node


@helper
def _sort(values: list[int]) -> None:
    """Shell sort, because Numba's list sort allocates on every call and most lists are short."""
    gap = 1
    while gap < len(values) // 9:
        gap = 3 * gap + 1
    while gap:
        for index in range(gap, len(values)):
            value, hole = values[index], index
            while hole >= gap and values[hole - gap] > value:
                values[hole] = values[hole - gap]
                hole -= gap
            values[hole] = value
        gap //= 3
