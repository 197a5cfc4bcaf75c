"""From a draft to a circuit: drop constants, share conjunctions and merge equal gates."""

from typing import NamedTuple

import numpy as np

from semc.circuit.circuit import AND, FALSE, OR, TRUE, Circuit, Draft, Ints, column_of, leaf_count
from semc.circuit.gates import (
    COUNT,
    LEAVES,
    NODE_BITS,
    GateTable,
    add_conjunction,
    add_gate,
    new_table,
    pruned,
)
from semc.jit import Loop, helper

_RARE_FACTORS = 4
_TAKEN = 2**62


class _Work(NamedTuple):
    kinds: Ints  # these three are the draft's
    starts: Ints
    children: Ints
    uses: np.ndarray  # per node of the draft
    became: Ints
    first_position: Ints  # of its variables
    keyed: np.ndarray  # the children of one gate, each as `first position << 32 | node`
    rare: np.ndarray  # the least used gates among them, each as `uses << 32 | index`


def tidy(draft: Draft) -> Circuit:
    kinds, starts, children = (
        np.frombuffer(a, np.int32) for a in (draft.kinds, draft.starts, draft.children)
    )
    order = _order_of_appearance(children, draft.variables) if draft.order is None else draft.order
    positions = Circuit(np.empty((0, 3), np.int32), TRUE, order).positions()
    leaves, nodes = len(positions), len(positions) + len(kinds)
    work = _Work(
        kinds,
        starts,
        children,
        uses=np.bincount(children, minlength=nodes).astype(np.int64, copy=False),
        became=np.arange(nodes, dtype=np.int32),
        first_position=np.append(positions, np.zeros(len(kinds), np.int32)),
        keyed=np.empty(np.diff(starts).max(initial=0), np.int64),
        rare=np.empty(_RARE_FACTORS + 1, np.int64),
    )
    table = new_table(leaves, len(children))
    _binary_gates(3 * len(children))(work, table)
    return pruned(table.gates[: table.n[COUNT]], work.became[draft.root], order)


def _order_of_appearance(children: Ints, variables: int) -> Ints:
    columns = column_of(children[(children > TRUE) & (children < leaf_count(variables))])
    first_seen = np.unique(np.append(columns, np.arange(variables)), return_index=True)[1]
    return np.argsort(first_seen).astype(np.int32)


@Loop
def _binary_gates(work: _Work, table: GateTable) -> None:
    leaves, became = table.n[LEAVES], work.became
    for gate in range(len(work.kinds)):
        node = neutral = TRUE if work.kinds[gate] == AND else FALSE
        count, rare, first_position = 0, 0, leaves
        for edge in range(work.starts[gate], work.starts[gate + 1]):
            child = work.children[edge]
            if became[child] > TRUE:
                work.keyed[count] = int(work.first_position[child]) << 32 | int(became[child])
                first_position = min(first_position, work.first_position[child])
                if became[child] >= leaves:
                    work.rare[rare] = work.uses[child] << 32 | count
                    _sort(work.rare, rare + 1)
                    rare = min(rare + 1, _RARE_FACTORS)
                count += 1
            elif became[child] != neutral:
                node = neutral ^ 1
        if node == neutral and count:
            work.first_position[leaves + gate] = first_position
            if neutral == TRUE:
                node = _conjunction(table, work.keyed, count, work.rare, rare)
            else:
                node = _disjunction(table, work.keyed, count)
        became[leaves + gate] = node


@helper
def _conjunction(table: GateTable, keyed: np.ndarray, count: int, last: np.ndarray, last_count: int) -> int:
    """The least used gates are joined last.

    What is left, mostly implied literals, then recurs from one conjunction to the next and is built once. A
    leading literal is a decision, and stays leftmost so that the checker sees at a glance that a sum is
    deterministic.
    """
    first = keyed[0] & NODE_BITS
    if count <= 2:
        return add_gate(table, AND, first, keyed[1] & NODE_BITS) if count == 2 else first
    for index in range(last_count):
        at = last[index] & NODE_BITS
        last[index], keyed[at] = keyed[at] & NODE_BITS, _TAKEN
    decides = first < table.n[LEAVES]
    if decides:
        keyed[0] = _TAKEN
    _sort(keyed, count)
    if count > last_count + decides:
        last[last_count] = add_conjunction(table, keyed, count - last_count - decides)
        last_count += 1
    node = first if decides else last[last_count - 1]
    for index in range(last_count - 2 + decides, -1, -1):
        node = add_gate(table, AND, node, last[index])
    return node


@helper
def _disjunction(table: GateTable, keyed: np.ndarray, count: int) -> int:
    node = keyed[count - 1] & NODE_BITS
    for index in range(count - 2, -1, -1):
        other = keyed[index] & NODE_BITS
        if node == TRUE or (node < table.n[LEAVES] and other == node ^ 1):
            node = TRUE
        else:
            node = add_gate(table, OR, other, node)
    return node


@helper
def _sort(values: np.ndarray, count: int) -> None:
    """Shell sort, since most lists are short."""
    gap = 1
    while gap < count // 9:
        gap = 3 * gap + 1
    while gap:
        for index in range(gap, count):
            value, hole = values[index], index
            while hole >= gap and values[hole - gap] > value:
                values[hole] = values[hole - gap]
                hole -= gap
            values[hole] = value
        gap //= 3
