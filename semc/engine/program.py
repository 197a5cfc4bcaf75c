"""Lowering: a circuit and its derivative, as one straight list of sums of products.

The derivative of a sum of products is again a sum of products, so the backward pass is written out
here, once, and a kernel needs a single instruction: `slot[out] = Σ slot[a] * slot[b]`.
"""

from dataclasses import dataclass

import numpy as np

from semc.circuit.circuit import AND, FALSE, OR, TRUE, Circuit, Ints
from semc.jit import Loop

WIDEST_SUM = 8
_SCALED_VARIABLES = 256


@dataclass(frozen=True, eq=False)
class Program:
    """Slots start as the circuit's leaves: 0, 1, then each variable's weights for true and false."""

    variables: int
    slots: int
    outputs: Ints  # per instruction: the slot that it writes
    starts: Ints  # instruction i sums the products of operands[starts[i]:starts[i + 1]]
    operands: Ints  # (terms, 2)
    levels: Ints  # where each run of mutually independent instructions starts, then the end
    forward_levels: int  # these compute the value, each into a slot of its own; the rest, the derivatives
    root: int  # the slot of the value
    derivatives: Ints  # (variables, 2): the slots of its derivatives by each weight
    log_models: float  # if the circuit is smooth as it stands, so that weights need not sum to 1; else NaN
    scales: Ints  # (parts, 2): the slots of a large independent part and of its scale; see `_with_scales`
    first_scaled: int  # no earlier instruction reads a scale, and none from here on computes a part

    @property
    def forward(self) -> int:
        return int(self.levels[self.forward_levels])

    @property
    def edges(self) -> int:
        """How many values are read to evaluate one row, constants aside."""
        return int((self.operands[: self.starts[self.forward]] > TRUE).sum())


def lower(circuit: Circuit) -> Program:
    """Values are numbered as the circuit's nodes, then their derivatives in reverse, then partial sums."""
    size, log_count = _census(2 * len(circuit.gates))(circuit.gates, circuit.leaves)
    log_models = log_count[circuit.root] if size[circuit.root] == circuit.variables else np.nan
    own_nodes = circuit.nodes
    circuit, scales = _with_scales(circuit, size)
    nodes, leaves = circuit.nodes, circuit.leaves
    forward = _forward_terms(circuit)
    derivative = np.arange(2 * nodes - 1, nodes - 1, -1, dtype=np.int32)
    derivative[circuit.root] = TRUE
    backward = np.concatenate([forward[:, [1, 0, 2]], forward[:, [2, 0, 1]]])
    backward = backward[(backward[:, 0] > TRUE) & (backward[:, 0] != circuit.root)]
    backward[:, :2] = derivative[backward[:, :2]]

    forward, values = _narrowed(forward, 2 * nodes)
    backward, values = _narrowed(backward, values)
    level = np.zeros(values, np.int32)
    unscaled = len(forward) - (nodes - own_nodes - len(scales))  # terms before any that reads a scale
    scaled_level = _assign_levels(len(forward))(forward[:unscaled], level, 0)
    forward_levels = _assign_levels(len(scales))(forward[unscaled:], level, scaled_level)
    _assign_levels(len(backward))(backward, level, forward_levels)

    # Within a level, instructions of one width run together, so that the CPU predicts the inner loop.
    terms = np.concatenate([forward, backward])
    first_terms = np.flatnonzero(np.diff(terms[:, 0], prepend=-1))
    widths, results = np.diff(first_terms, append=len(terms)), terms[first_terms, 0]
    schedule = np.argsort(level[results].astype(np.int64) * (WIDEST_SUM + 1) + widths, kind="stable")
    results, widths, first_terms = results[schedule], widths[schedule], first_terms[schedule]
    starts = np.append(0, np.cumsum(widths)).astype(np.int32)
    operands = terms[np.repeat(first_terms - starts[:-1], widths) + np.arange(len(terms)), 1:]
    levels = np.searchsorted(level[results], np.arange(1, level.max() + 2)).astype(np.int32)

    slot = np.full(values, FALSE, np.int32)  # a derivative that nothing computes is 0
    slot[:leaves] = np.arange(leaves)
    last_use = np.full(values, -1, np.int32)
    np.maximum.at(last_use, operands.ravel(), np.repeat(level[results] - 1, 2 * widths))
    last_use[:leaves] = last_use[circuit.root] = -1
    slots = _assign_slots(2 * len(terms))(
        results, starts, operands, levels, forward_levels, last_use, slot, leaves
    )
    derivatives = slot[derivative[2:leaves]].reshape(-1, 2)
    root = int(slot[circuit.root])
    return Program(
        circuit.variables,
        int(slots),
        slot[results],
        starts,
        slot[operands],
        levels,
        int(forward_levels),
        root,
        derivatives,
        log_models,
        slot[scales],
        int(levels[scaled_level]),
    )


@Loop
def _census(gates: Ints, leaves: int) -> tuple[Ints, np.ndarray]:
    """Per node: how many variables it has, and the log of its models, or NaN unless it is smooth."""
    size, log_count = np.ones(leaves + len(gates), np.int32), np.zeros(leaves + len(gates))
    size[: TRUE + 1] = 0
    for gate in range(len(gates)):
        node, left, right = leaves + gate, gates[gate, 1], gates[gate, 2]
        a, b = log_count[left], log_count[right]
        if gates[gate, 0] == AND:
            size[node], log_count[node] = min(size[left] + size[right], leaves), a + b
        else:
            size[node] = max(size[left], size[right])
            log_count[node] = np.logaddexp(a, b) if size[left] == size[right] and a + b >= 0 else np.nan
    return size, log_count


def _with_scales(circuit: Circuit, size: Ints) -> tuple[Circuit, Ints]:
    """Multiply each large independent part of the root by a gate of its own, whose value is 1.

    Returns the circuit, and each part's node beside its scale's. The parts of a large constraint often
    fit in a float when their product does not, and a kernel can then set a scale to its part's inverse.
    """
    parts, stack = [], [circuit.root] if size[circuit.root] <= circuit.variables else []
    while stack:
        node = stack.pop()
        if size[node] >= _SCALED_VARIABLES and circuit.gates[node - circuit.leaves, 0] == AND:
            stack += circuit.gates[node - circuit.leaves, 1:].tolist()
        else:
            parts.append(node)
    large = [node for node in parts if size[node] >= _SCALED_VARIABLES]
    if len(large) < 2:
        return circuit, np.empty((0, 2), np.int32)
    scales = np.column_stack([large, circuit.nodes + np.arange(len(large))])
    added = [(AND, TRUE, TRUE)] * len(large) + [(AND, part, scale) for part, scale in scales.tolist()]
    factors = [node for node in parts if size[node] < _SCALED_VARIABLES] + (
        scales[:, 1] + len(large)
    ).tolist()
    for left, right in zip(*[iter(factors)] * 2, strict=False):  # grows as it goes, into a balanced tree
        factors.append(circuit.nodes + len(added))
        added.append((AND, left, right))
    gates = np.concatenate([circuit.gates, np.array(added, np.int32)])
    return Circuit(gates, factors[-1], circuit.order), scales.astype(np.int32)


def _forward_terms(circuit: Circuit) -> Ints:
    """(result, factor, factor) rows. A gate that only one sum uses becomes part of that sum."""
    kinds, children = circuit.gates[:, 0], circuit.gates[:, 1:]
    own = np.arange(circuit.leaves, circuit.nodes, dtype=np.int32)
    is_sum = kinds == OR
    owner = np.arange(circuit.nodes, dtype=np.int32)
    owner[children[is_sum]] = own[is_sum, None]
    inlined = np.bincount(children.ravel(), minlength=circuit.nodes) == 1
    inlined[: circuit.leaves] = inlined[circuit.root] = False
    inlined &= owner != np.arange(circuit.nodes)
    owner[~inlined] = np.flatnonzero(~inlined)
    while not np.array_equal(jumped := owner[owner], owner):
        owner = jumped
    products = np.column_stack([owner[own], children])[kinds == AND]
    addends = np.column_stack([np.repeat(owner[own[is_sum]], 2), children[is_sum].ravel()])
    addends = addends[~inlined[addends[:, 1]]]
    return np.concatenate([products, np.insert(addends, 2, TRUE, axis=1)])


def _narrowed(terms: Ints, values: int) -> tuple[Ints, int]:
    """The terms in an order of evaluation, with wide sums as trees of partial sums; and the value count."""
    terms = terms[np.argsort(terms[:, 0].astype(np.int64) << 32 | terms[:, 1], kind="stable")]
    done, due = [terms[:0]], [terms[:0, 0]]  # each finished term, and the result that it leads to
    while len(terms):
        first = np.flatnonzero(np.diff(terms[:, 0], prepend=-1))
        widths = np.diff(first, append=len(terms))
        is_wide = np.repeat(widths > WIDEST_SUM, widths)
        opens = ((np.arange(len(terms)) - np.repeat(first, widths)) % WIDEST_SUM == 0) & is_wide
        partial = (values - 1 + np.cumsum(opens)).astype(np.int32)
        values += int(opens.sum())
        due.append(terms[:, 0])
        done.append(np.column_stack([np.where(is_wide, partial, terms[:, 0]), terms[:, 1:]]))
        terms = np.insert(np.column_stack([terms[opens, 0], partial[opens]]), 2, TRUE, axis=1)
    return np.concatenate(done)[np.argsort(np.concatenate(due), kind="stable")], values


@Loop
def _assign_levels(terms: Ints, level: Ints, floor: int) -> int:
    highest = floor
    for term in range(len(terms)):
        result = terms[term, 0]
        level[result] = max(level[result], max(level[terms[term, 1]], level[terms[term, 2]], floor) + 1)
        highest = max(highest, int(level[result]))
    return highest


@Loop
def _assign_slots(
    results: Ints,
    starts: Ints,
    operands: Ints,
    levels: Ints,
    forward_levels: int,
    last_use: Ints,
    slot: Ints,
    slots: int,
) -> int:
    """The backward pass reuses each slot from the level after its last reading, which keeps it in cache."""
    free, spare = np.empty(len(results), np.int32), 0
    for level in range(len(levels) - 1):
        for instruction in range(levels[level], levels[level + 1]):
            if spare:
                spare -= 1
                slot[results[instruction]] = free[spare]
            else:
                slot[results[instruction]] = slots
                slots += 1
        if level >= forward_levels:
            for term in range(starts[levels[level]], starts[levels[level + 1]]):
                for side in range(2):
                    value = operands[term, side]
                    if last_use[value] == level and slot[value] > TRUE:
                        last_use[value] = -1
                        free[spare] = slot[value]
                        spare += 1
    return slots
