"""Gates that keep the values of a large circuit within the range of a float.

A *cut* is a set of edges of which every model's proof tree has exactly one. Multiplying them all by one
number multiplies the total by that number and changes no flow, so a kernel may choose it row by row.

Each node's *anchor* is its first variable, in an order that starts with the deepest. In a smooth circuit,
a proof tree has one path from the root to each variable x. Going down it, nodes come to have x as their
anchor and to be no larger than some size, and then stay so. The edges on which that happens are a cut.
A chain is cut every few links, and each large independent part is cut at its root.
"""

from dataclasses import replace

import numpy as np

from semc.circuit.circuit import AND, OR, Circuit, Ints
from semc.engine.leaves import FIRST_LEAF, Leaves
from semc.engine.queries import MOST_COLUMNS_IN_SINGLE
from semc.engine.weighted import SCALE
from semc.jit import Loop

# Sizes are in bits: what the variables below a node cost a model when all values are equally likely.
_BITS_BETWEEN_CUTS_IN_SINGLE = 48
_BITS_BETWEEN_CUTS = 160
_MOST_CUT_SHARE = 0.03  # nodes scaled, for each gate
_NO_ANCHOR = 2**31 - 1


def with_rescaling(circuit: Circuit, leaves: Leaves) -> Circuit:
    """The circuit with a SCALE gate for each cut that is cheap enough."""
    step = _BITS_BETWEEN_CUTS_IN_SINGLE if leaves.columns <= MOST_COLUMNS_IN_SINGLE else _BITS_BETWEEN_CUTS
    variable, bits = _variables(leaves)
    if bits.sum() <= 2 * step or not len(circuit.gates):
        return circuit
    anchor, size = _anchors(circuit, variable, bits)
    band = np.maximum(size - 1, 0) // step

    # An anchor has one cut above each band of sizes. They are numbered children first.
    large = np.unique(anchor[size > step])[::-1]
    if not len(large):
        return circuit
    own = np.minimum(np.searchsorted(-large, -anchor), len(large) - 1)
    cuts = np.zeros(len(large), np.int64)
    has_cuts = large[own] == anchor
    np.maximum.at(cuts, own[has_cuts], band[has_cuts] + 1)
    past_last = np.cumsum(cuts)[own]
    first_above = past_last - cuts[own] + band  # for each node: the first cut that lies above it

    children, parents = circuit.gates[:, 1:], np.arange(circuit.leaves, circuit.nodes)[:, None]
    first_not_crossed = np.where(
        anchor[parents] == anchor[children], first_above[parents], past_last[children]
    )
    crosses = has_cuts[children] & (first_not_crossed > first_above[children])
    gates = circuit.gates.copy()
    added = _scaled_edges(gates, circuit, crosses, first_above, first_not_crossed[crosses])
    if not added:
        return circuit
    return _children_first(replace(circuit, gates=np.concatenate([gates, *added])))


def _variables(leaves: Leaves) -> tuple[Ints, Ints]:
    """For each leaf: the first leaf of its variable, or 0 if a model need not have it; and its bits."""
    variable, bits = np.zeros((2, leaves.count), np.int32)
    in_state = np.repeat(leaves.pairs >= leaves.first_state, 2)
    pair_leaves = np.arange(FIRST_LEAF, leaves.first_member)[in_state]
    variable[pair_leaves], bits[pair_leaves] = pair_leaves & ~1, 1
    sizes, members = np.diff(leaves.starts), slice(leaves.first_member, leaves.first_score)
    variable[members] = np.repeat(leaves.first_member + leaves.starts[:-1], sizes)
    bits[members] = np.repeat(np.ceil(np.log2(sizes + 1)), sizes)
    return variable, bits


def _anchors(circuit: Circuit, variable: Ints, bits: Ints) -> tuple[Ints, Ints]:
    """For each node: the rank of its anchor, and its size."""
    depth = np.zeros(circuit.nodes, np.int32)
    _fill_depths(len(circuit.gates))(circuit.gates, depth)
    deepest = np.zeros(circuit.leaves, np.int32)
    np.maximum.at(deepest, variable, depth[: circuit.leaves])
    rank = np.argsort(np.argsort(-deepest, kind="stable"))
    anchor, size = np.empty((2, circuit.nodes), np.int32)
    anchor[: circuit.leaves], size[: circuit.leaves] = np.where(variable, rank[variable], _NO_ANCHOR), bits
    _fill_anchors(len(circuit.gates))(circuit.gates, anchor, size)
    return anchor, size


def _scaled_edges(
    gates: Ints, circuit: Circuit, crosses: np.ndarray, first_above: np.ndarray, stops: np.ndarray
) -> list[Ints]:
    """Point the edges that cross cuts at scaled copies of their children, and return the new gates."""
    nodes, of_edge = np.unique(circuit.gates[:, 1:][crosses], return_inverse=True)
    starts, reach = first_above[nodes], np.zeros(len(nodes), np.int64)
    np.maximum.at(reach, of_edge, stops)
    count = int(reach.max(initial=0)) + 1
    cost = np.cumsum(np.bincount(starts, minlength=count) - np.bincount(reach, minlength=count))
    cheapest = np.argsort(cost, kind="stable")
    chosen = cheapest[np.cumsum(cost[cheapest]) <= _MOST_CUT_SHARE * len(gates)]

    latest, targets, added, unused = nodes.copy(), nodes[of_edge], [], circuit.nodes
    for cut in np.sort(chosen[cost[chosen] > 0]):
        crossing = (starts <= cut) & (cut < reach)
        below, width = latest[crossing], int(crossing.sum())
        running = np.append(below[0], unused + np.arange(width - 1))  # the sums of the first 1, 2, ...
        scale = unused + width - 1
        added += [
            _gates(OR, running[:-1], below[1:]),
            _gates(SCALE, running[-1:], running[-1:]),
            _gates(AND, below, np.full(width, scale)),
        ]
        latest[crossing] = scale + 1 + np.arange(width)
        unused = scale + 1 + width
        targets = np.where(stops > cut, latest[of_edge], targets)
    gates[:, 1:][crosses] = targets
    return added


def _gates(kind: int, left: np.ndarray, right: np.ndarray) -> Ints:
    return np.column_stack([np.full(len(left), kind), left, right]).astype(np.int32)


def _children_first(circuit: Circuit) -> Circuit:
    """Renumber gates whose children may come later."""
    order, stack = np.empty((2, len(circuit.gates) + 1), np.int32)
    seen = np.arange(circuit.nodes) < circuit.leaves
    order = order[: _postorder(4 * len(circuit.gates))(circuit.gates, circuit.root, seen, stack, order)]
    renumbered = np.arange(circuit.nodes, dtype=np.int32)
    renumbered[order] = circuit.leaves + np.arange(len(order))
    gates = circuit.gates[order - circuit.leaves]
    gates[:, 1:] = renumbered[gates[:, 1:]]
    return replace(circuit, gates=gates, root=int(renumbered[circuit.root]))


@Loop
def _fill_depths(gates: Ints, depth: Ints) -> None:
    leaves = len(depth) - len(gates)
    for gate in range(len(gates) - 1, -1, -1):
        for side in range(1, 3):
            depth[gates[gate, side]] = max(depth[gates[gate, side]], depth[leaves + gate] + 1)


@Loop
def _fill_anchors(gates: Ints, anchor: Ints, size: Ints) -> None:
    leaves = len(anchor) - len(gates)
    for gate in range(len(gates)):
        left, right = gates[gate, 1], gates[gate, 2]
        anchor[leaves + gate] = min(anchor[left], anchor[right])
        own = size[left] + size[right] if gates[gate, 0] == AND else max(size[left], size[right])
        size[leaves + gate] = min(own, 2**24)  # reached only by a circuit that is not decomposable


@Loop
def _postorder(gates: Ints, root: int, seen: np.ndarray, stack: Ints, order: Ints) -> int:
    """Returns how many gates it has put in order."""
    leaves = len(seen) - len(gates)
    stack[0], height, done = root, 1, 0
    while height:
        node = stack[height - 1]
        left, right = gates[node - leaves, 1], gates[node - leaves, 2]
        child = right if seen[left] else left
        if seen[child]:
            order[done] = node
            done += 1
            height -= 1
        else:
            seen[child] = True
            stack[height] = child
            height += 1
    return done
