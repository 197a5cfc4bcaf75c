"""The variables below each node.

A scope is a bit set over the positions of the circuit's order, stored as runs of equal 32-bit words:
each entry is `first word << 32 | bits`, and holds until the next. So a scope takes little room both
when it is scattered over a few words and when it is a long range.
"""

from typing import NamedTuple

import numpy as np

from semc.circuit.circuit import Circuit, Ints
from semc.jit import Loop, helper

WORD, BITS = 32, 0xFFFFFFFF
EVERYTHING = 1  # where the scope of all variables starts
_END = 2**30
_REMEMBERED = 2**12


class Scopes(NamedTuple):
    start: np.ndarray  # per node: where its scope begins in `entries`
    size: Ints  # per node: how many variables it mentions
    entries: np.ndarray  # each scope's entries, then an end mark


def scopes_of(circuit: Circuit) -> Scopes:
    leaves, variables = circuit.leaves, circuit.variables
    # Pages that are never touched cost nothing.
    scopes = Scopes(
        np.zeros(circuit.nodes, np.int64),
        np.zeros(circuit.nodes, np.int32),
        np.empty(8 * (circuit.nodes + 8), np.int64),
    )
    whole, rest = divmod(variables, WORD)
    everything = [BITS] * (whole > 0) + [whole << 32 | (1 << rest) - 1, whole + 1 << 32, _END << 32]
    first_leaf = EVERYTHING + len(everything)
    scopes.entries[:first_leaf] = _END << 32, *everything
    word, bit = np.divmod(circuit.positions()[2::2].astype(np.int64), WORD)
    of_leaves = np.column_stack([word << 32 | 1 << bit, word + 1 << 32, np.full(variables, _END << 32)])
    scopes.entries[first_leaf : first_leaf + of_leaves.size] = of_leaves.ravel()
    scopes.start[2:leaves], scopes.size[2:leaves] = first_leaf + 3 * np.arange(variables).repeat(2), 1

    done, recent = np.array([0, first_leaf + of_leaves.size], np.int64), np.zeros((_REMEMBERED, 3), np.int64)
    while _add_gates(6 * len(circuit.gates))(circuit.gates, scopes, recent, done) < len(circuit.gates):
        grown = np.empty(4 * len(scopes.entries), np.int64)
        grown[: done[1]] = scopes.entries[: done[1]]
        scopes = scopes._replace(entries=grown)
    return scopes


@helper
def merge(entries: np.ndarray, left: int, right: int, subtract: bool, out: np.ndarray, at: int) -> int:
    """Write the union or difference of two scopes at `out[at:]`; return the index of its end mark."""
    in_left = in_right = written = 0
    while True:
        a, b = int(entries[left]), int(entries[right])
        word = min(a, b) >> 32
        if word == _END:
            out[at] = a
            return at
        in_left = a & BITS if a >> 32 == word else in_left
        in_right = b & BITS if b >> 32 == word else in_right
        left += a >> 32 == word
        right += b >> 32 == word
        bits = in_left & ~in_right if subtract else in_left | in_right
        out[at] = word << 32 | bits
        at += bits != written
        written = bits


@helper
def _count(bits: int) -> int:
    """How many of 32 bits are set."""
    bits -= bits >> 1 & 0x55555555
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333)
    return ((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24 & 255


@Loop
def _add_gates(gates: Ints, scopes: Scopes, recent: np.ndarray, done: np.ndarray) -> int:
    """`done` counts the gates and the entries so far. Returns the former, once the entries are full.

    `recent` has some unions, after their two operands. In a structured circuit, most gates repeat one.
    """
    start, size, entries = scopes.start, scopes.size, scopes.entries
    leaves, gate, used = len(start) - len(gates), done[0], done[1]
    while gate < len(gates) and used + leaves <= len(entries):
        node, left, right = leaves + gate, gates[gate, 1], gates[gate, 2]
        slot = (start[left] * 31 + start[right]) & (_REMEMBERED - 1)
        known = recent[slot, 2]
        if recent[slot, 0] != start[left] or recent[slot, 1] != start[right]:
            end = merge(entries, start[left], start[right], False, entries, used)
            for index in range(used, end - 1):
                words = (entries[index + 1] >> 32) - (entries[index] >> 32)
                size[node] += _count(int(entries[index]) & BITS) * words
            known = left if size[node] == size[left] else right if size[node] == size[right] else node
            if known == node:
                start[node], used = used, end + 1
            recent[slot, 0], recent[slot, 1], recent[slot, 2] = start[left], start[right], known
        start[node], size[node] = start[known], size[known]
        gate += 1
    done[0], done[1] = gate, used
    return gate
