"""The variables below each node.

A scope is stored as runs of consecutive positions in the circuit's order, and equal scopes are
stored once, so that memory follows the circuit's size and not its size times its variables.
"""

from typing import NamedTuple

import numpy as np

from semc.circuit.circuit import Circuit, Ints
from semc.circuit.gates import new_table
from semc.jit import Loop, helper, lean_helper

_END = 2**31 - 1


class Scopes(NamedTuple):
    start: np.ndarray  # per node: where its scope begins in `bounds`
    size: Ints  # per node: how many variables it mentions
    bounds: Ints  # per scope: first position, one past the last, and so on for each run; then an end mark


def scopes_of(circuit: Circuit) -> Scopes:
    return Scopes(*_scopes(5 * len(circuit.gates) + circuit.leaves)(circuit.gates, circuit.positions()))


@lean_helper
def merge(bounds: Ints, left: int, right: int, subtract: bool, out: Ints, at: int) -> int:
    """Write the union or difference of two scopes at `out[at:]`; return the index of its end mark."""
    in_left = in_right = inside = False
    while True:
        position = min(bounds[left], bounds[right])
        if position == _END:
            out[at] = _END
            return at
        if bounds[left] == position:
            in_left = not in_left
            left += 1
        if bounds[right] == position:
            in_right = not in_right
            right += 1
        if inside != ((in_left and not in_right) if subtract else (in_left or in_right)):
            inside = not inside
            out[at] = position
            at += 1


@helper
def _with_room(bounds: Ints, needed: int) -> Ints:
    grown = np.empty(2 * needed, np.int32)
    grown[: len(bounds)] = bounds
    return grown


@Loop
def _scopes(gates: Ints, positions: Ints) -> tuple[np.ndarray, Ints, Ints]:
    leaves = len(positions)
    start = np.zeros(leaves + len(gates), np.int64)
    size = np.zeros(len(start), np.int32)
    bounds = np.full(3 * leaves, _END, np.int32)
    used = 1
    for leaf in range(2, leaves, 2):
        start[leaf] = start[leaf + 1] = used
        size[leaf] = size[leaf + 1] = 1
        bounds[used] = positions[leaf]
        bounds[used + 1] = positions[leaf] + 1
        used += 3
    stored = new_table()
    for gate in range(len(gates)):
        node, left, right = leaves + gate, gates[gate, 1], gates[gate, 2]
        if start[left] == start[right]:
            start[node], size[node] = start[left], size[left]
            continue
        if used + leaves > len(bounds):
            bounds = _with_room(bounds, used + leaves)
        end = merge(bounds, start[left], start[right], False, bounds, used)
        digest = count = 0
        for index in range(used, end, 2):
            first, past = int(bounds[index]), int(bounds[index + 1])
            count += past - first
            digest = ((digest * 1000003 + first) * 31 + past) & 0x1FFFFFFFF
        size[node] = count
        known = stored.setdefault(digest, used)
        for offset in range(end + 1 - used):
            if bounds[known + offset] != bounds[used + offset]:
                known = used  # two scopes share a digest: store both
                break
        start[node] = known
        if known == used:
            used = end + 1
    return start, size, bounds
