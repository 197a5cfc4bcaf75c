"""The variables below each node.

A scope is a bit set over the positions of the circuit's order, stored as runs of equal 32-bit words:
each entry is `first word << 32 | bits`, and holds until the next. So a scope takes little room both
when it is scattered over a few words and when it is a long range.
"""

from typing import NamedTuple

import numpy as np

from semc.circuit.circuit import Circuit, Ints
from semc.jit import Loop, helper, lean_helper

WORD, BITS = 32, 0xFFFFFFFF
EVERYTHING = 1  # where the scope of all variables starts
_END = 2**30
_REMEMBERED = 2**12


class Scopes(NamedTuple):
    start: np.ndarray  # per node: where its scope begins in `entries`
    size: Ints  # per node: how many variables it mentions
    entries: np.ndarray  # each scope's entries, then an end mark


def scopes_of(circuit: Circuit) -> Scopes:
    return Scopes(*_scopes(6 * len(circuit.gates) + circuit.leaves)(circuit.gates, circuit.positions()))


@lean_helper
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


@lean_helper
def _count(bits: int) -> int:
    bits -= bits >> 1 & 0x55555555
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333)
    return ((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24 & 255


@helper
def _with_room(entries: np.ndarray, used: int) -> np.ndarray:
    grown = np.empty(4 * len(entries), np.int64)  # pages that are never touched cost nothing
    for index in range(used):
        grown[index] = entries[index]
    return grown


@Loop
def _scopes(gates: Ints, positions: Ints) -> tuple[np.ndarray, Ints, np.ndarray]:
    leaves = len(positions)
    start = np.zeros(leaves + len(gates), np.int64)
    size = np.zeros(len(start), np.int32)
    entries = np.empty(4 * (len(start) + 8), np.int64)
    entries[: 3 * leaves] = _END << 32
    whole, rest = divmod(leaves // 2 - 1, WORD)
    used = EVERYTHING + (whole > 0)
    entries[EVERYTHING] = BITS
    entries[used], entries[used + 1] = whole << 32 | (1 << rest) - 1, whole + 1 << 32
    used += 3
    for leaf in range(2, leaves, 2):
        word, bit = divmod(int(positions[leaf]), WORD)
        start[leaf] = start[leaf + 1] = used
        size[leaf] = size[leaf + 1] = 1
        entries[used], entries[used + 1] = word << 32 | 1 << bit, word + 1 << 32
        used += 3
    # Recent unions, by their two operands. In a structured circuit, most gates repeat one.
    recent = np.zeros((_REMEMBERED, 3), np.int64)
    for gate in range(len(gates)):
        node, left, right = leaves + gate, gates[gate, 1], gates[gate, 2]
        memo = recent[(start[left] * 31 + start[right]) % _REMEMBERED]
        known = memo[2] if memo[0] == start[left] and memo[1] == start[right] else -1
        if known < 0:
            if used + leaves > len(entries):
                entries = _with_room(entries, used)
            end = merge(entries, start[left], start[right], False, entries, used)
            for index in range(used, end - 1):
                size[node] += _count(int(entries[index]) & BITS) * (
                    (entries[index + 1] >> 32) - (entries[index] >> 32)
                )
            known = left if size[node] == size[left] else right if size[node] == size[right] else node
            if known == node:
                start[node], used = used, end + 1
            memo[0], memo[1], memo[2] = start[left], start[right], known
        start[node], size[node] = start[known], size[known]
    return start, size, entries
