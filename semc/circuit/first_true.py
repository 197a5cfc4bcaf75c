"""Telling the two sides of a sum apart by where each has its first true variable.

That settles a choice among the n values of a variable in n steps, where comparing pairs takes n².
What is known of a node holds in each of its models, and speaks of positions in the circuit's order:

- all is false from `first` up to `earliest`;
- something is true from `first` through `latest`, unless that is _NEVER;
- the first true position from `first` on is `first + i` for some bit i of `offsets`, unless that is 0.
"""

import numpy as np

from semc.circuit.circuit import AND, Circuit, Ints
from semc.jit import Loop

_NEVER = 2**31 - 1
_OFFSET_BITS = 63


def unsettled_sums(circuit: Circuit) -> np.ndarray:
    """For each gate, whether it is a sum that this does not prove deterministic."""
    positions, leaves = circuit.positions(), circuit.leaves
    first, earliest, latest = np.full((3, circuit.nodes), _NEVER, np.int32)
    first[2:leaves] = earliest[2:leaves] = positions[2:]
    latest[2:leaves:2] = positions[2::2]
    earliest[3:leaves:2] += 1
    offsets = np.zeros(circuit.nodes, np.int64)
    offsets[2:leaves:2] = 1
    unsettled = np.zeros(len(circuit.gates), np.bool_)
    _find_unsettled(2 * len(circuit.gates))(circuit.gates, first, earliest, latest, offsets, unsettled)
    return unsettled


@Loop
def _find_unsettled(
    gates: Ints, first: Ints, earliest: Ints, latest: Ints, offsets: np.ndarray, unsettled: np.ndarray
) -> None:
    leaves = len(first) - len(gates)
    for gate in range(len(gates)):
        node, a, b = leaves + gate, gates[gate, 1], gates[gate, 2]
        if first[b] < first[a]:
            a, b = b, a
        first[node] = start = first[a]
        if gates[gate, 0] == AND:
            earliest[node] = low = max(earliest[a], earliest[b]) if first[b] <= earliest[a] else earliest[a]
            latest[node] = high = min(latest[a], latest[b])
            is_pinned = low == high != _NEVER and high - start < _OFFSET_BITS
            offsets[node] = 1 << int(high - start) if is_pinned else offsets[a]
            continue
        latest[node] = max(latest[a], latest[b])
        if first[b] != start:
            earliest[node], unsettled[gate] = start, latest[b] >= earliest[a]
            continue
        earliest[node] = min(earliest[a], earliest[b])
        if offsets[a] and offsets[b]:
            offsets[node], unsettled[gate] = offsets[a] | offsets[b], offsets[a] & offsets[b] != 0
        else:
            unsettled[gate] = latest[b] >= earliest[a] and latest[a] >= earliest[b]
