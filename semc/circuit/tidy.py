"""From a draft to a circuit: drop constants, share conjunctions and merge equal gates."""

import numpy as np

from semc.circuit.circuit import AND, FALSE, OR, TRUE, Circuit, Draft, Ints
from semc.circuit.gates import GateTable, add_conjunction, add_gate, gate_array, new_table, pruned
from semc.jit import Loop, helper

_RARE_FACTORS = 4
_TAKEN = 2**62


def tidy(draft: Draft) -> Circuit:
    kinds, starts, children = (
        np.frombuffer(a, np.int32) for a in (draft.kinds, draft.starts, draft.children)
    )
    order = _order_of_appearance(children, draft.variables) if draft.order is None else draft.order
    positions = Circuit(np.empty((0, 3), np.int32), TRUE, order).positions()
    uses = np.bincount(children, minlength=len(positions) + len(kinds))
    gates, root = _binary_gates(2 * len(children))(kinds, starts, children, int(draft.root), positions, uses)
    return pruned(gates, root, order)


def _order_of_appearance(children: Ints, variables: int) -> Ints:
    columns = children[(children > TRUE) & (children < 2 + 2 * variables)] // 2 - 1
    first_seen = np.unique(np.append(columns, np.arange(variables)), return_index=True)[1]
    return np.argsort(first_seen).astype(np.int32)


@Loop
def _binary_gates(
    kinds: Ints, starts: Ints, children: Ints, root: int, positions: Ints, uses: np.ndarray
) -> tuple[Ints, int]:
    leaves = len(positions)
    table = new_table(leaves)
    became = np.arange(leaves + len(kinds))
    first_position = np.zeros(len(became), np.int64)
    first_position[:leaves] = positions
    scratch = np.empty((64, 2), np.int32)
    keyed, rare = [became[0]], [became[0]]
    for gate in range(len(kinds)):
        neutral = TRUE if kinds[gate] == AND else FALSE
        node = neutral
        keyed.clear()
        rare.clear()
        for edge in range(starts[gate], starts[gate + 1]):
            child = children[edge]
            if became[child] > TRUE:
                keyed.append(first_position[child] << 32 | became[child])
                if became[child] >= leaves:
                    rare.append(uses[child] << 32 | len(keyed) - 1)
            elif became[child] != neutral:
                node = neutral ^ 1
        if node == neutral and keyed:
            first_position[leaves + gate] = min(keyed) >> 32
            if kinds[gate] == AND:
                node = _conjunction(table, leaves, keyed, rare, scratch)
            else:
                node = _disjunction(table, leaves, keyed)
        became[leaves + gate] = node
    return gate_array(table), became[root]


@helper
def _conjunction(table: GateTable, leaves: int, keyed: list[int], rare: list[int], scratch: Ints) -> int:
    """`rare` has `uses << 32 | index` for each gate in `keyed`.

    The least used gates are joined last. What is left, mostly implied literals, then recurs from one
    conjunction to the next and is built once. A leading literal is a decision, and stays leftmost so
    that the checker sees at a glance that a sum is deterministic.
    """
    first = keyed[0] & 0xFFFFFFFF
    if len(keyed) <= 2:
        return add_gate(table, leaves, AND, first, keyed[1] & 0xFFFFFFFF) if len(keyed) == 2 else first
    _sort(rare)
    while len(rare) > _RARE_FACTORS:
        rare.pop()
    for index in range(len(rare)):
        at = rare[index] & 0xFFFFFFFF
        rare[index], keyed[at] = keyed[at] & 0xFFFFFFFF, _TAKEN
    decides = first < leaves
    if decides:
        keyed[0] = _TAKEN
    _sort(keyed)
    while keyed and keyed[-1] == _TAKEN:
        keyed.pop()
    if keyed:
        rare.append(add_conjunction(table, leaves, keyed, scratch))
    node = first if decides else rare.pop()
    while rare:
        node = add_gate(table, leaves, AND, node, rare.pop())
    return node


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
