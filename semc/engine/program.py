"""Lowering: a circuit and its derivative, as one straight list of sums of products.

The derivative of a sum of products is again a sum of products, so the backward pass is written out
here, once, and a kernel needs a single instruction: `slot[out] = Σ slot[a] * slot[b]`. A leaf's weight
times its derivative, divided by the total, is its *flow*: the share of the total that passes through it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from semc.circuit.circuit import AND, FALSE, TRUE, Circuit, Ints
from semc.engine.leaves import FIRST_LEAF, Leaves
from semc.engine.weighted import SCALE, Weighted, equal_values, without_free_variables
from semc.jit import Loop

WIDEST_SUM = 16  # wider ones become trees, which round less and do not wait on one addition


@dataclass(frozen=True, eq=False)
class Program:
    """Slots start as 0, 1 and the leaves' weights. Those of a sigmoid must sum to 1."""

    leaves: Leaves
    slots: int
    outputs: Ints  # per instruction: the slot that it writes
    starts: Ints  # instruction i sums the products of operands[starts[i]:starts[i + 1]]
    operands: Ints  # (terms, 2)
    levels: Ints  # where each run of mutually independent instructions starts, then the end
    forward_levels: int  # these compute the total, each into a slot of its own; the rest, the derivatives
    root: int  # the slot of the total
    derivatives: Ints  # per leaf: the slot of the total's derivative by its weight
    scales: Ints  # the instructions, in order, whose result is to be replaced by 1 or by about its inverse

    @property
    def forward(self) -> int:
        return int(self.levels[self.forward_levels])

    @property
    def edges(self) -> int:
        """How many values are read to evaluate one row, constants aside."""
        return int((self.operands[: self.starts[self.forward]] > TRUE).sum())


class _Terms(NamedTuple):
    """Rows (result, factor, factor), in an order of evaluation."""

    forward: Ints
    backward: Ints
    root: int
    derivatives: Ints
    scales: Ints
    values: int  # numbered as the circuit's nodes, then their derivatives in reverse, then partial sums


def lower(source: Weighted, every_leaf: bool = False, false_leaves: bool = True) -> Program:
    """Unless `every_leaf`, flows leave out the derived variables, and the models in which one is free.

    A gradient needs neither: a free variable's flows are its own weights, and cancel. Marginals need no
    `false_leaves`.
    """
    circuit, leaves = source
    circuit = circuit if every_leaf else without_free_variables(circuit, leaves)
    terms = _terms(circuit, leaves, every_leaf, false_leaves)
    level = np.zeros(terms.values, np.int32)
    forward_levels = int(assign_levels(len(terms.forward))(terms.forward, level, 0))
    assign_levels(len(terms.backward))(terms.backward, level, forward_levels)
    results, starts, operands = _scheduled(np.concatenate([terms.forward, terms.backward]), level)
    levels = np.searchsorted(level[results], np.arange(1, level.max() + 2)).astype(np.int32)

    slot = np.full(terms.values, FALSE, np.int32)  # a derivative that nothing computes is 0
    slot[: leaves.count] = np.arange(leaves.count)
    last_use = np.full(terms.values, -1, np.int32)
    np.maximum.at(last_use, operands.ravel(), np.repeat(level[results] - 1, 2 * np.diff(starts)))
    last_use[: leaves.count] = last_use[terms.root] = last_use[terms.derivatives] = -1
    slots = _assign_slots(2 * len(operands))(
        results,
        starts,
        operands,
        levels,
        forward_levels,
        last_use,
        slot,
        np.empty_like(results),
        leaves.count,
    )
    return Program(
        leaves=leaves,
        slots=int(slots),
        outputs=slot[results],
        starts=starts,
        operands=slot[operands],
        levels=levels,
        forward_levels=forward_levels,
        root=int(slot[terms.root]),
        derivatives=slot[terms.derivatives],
        scales=np.flatnonzero(np.isin(results, terms.scales)).astype(np.int32),
    )


def _terms(circuit: Circuit, leaves: Leaves, every_leaf: bool, false_leaves: bool) -> _Terms:
    nodes = circuit.nodes
    is_scale = np.append(np.zeros(circuit.leaves, np.bool_), circuit.gates[:, 0] == SCALE)
    same = np.arange(2 * nodes, dtype=np.int32)
    if every_leaf:  # smoothing is not computed, but derivatives pass through it
        same[:nodes] = equal_values(circuit, leaves)
    is_computed = same[:nodes] == np.arange(nodes)
    forward = _forward_terms(circuit, never_inlined=is_scale | ~is_computed)

    needs_derivative = ~is_scale
    needs_derivative[:FIRST_LEAF] = False
    # With scales or scores, the test of trust reads every derivative, wanted or not.
    if not (false_leaves or is_scale.any() or leaves.scores):
        needs_derivative[FIRST_LEAF + 1 : leaves.first_member : 2] = False
    if not every_leaf:
        needs_derivative[leaves.first_derived_pair : leaves.first_member] = False
        needs_derivative[leaves.first_derived_member : leaves.first_score] = False
    derivative = np.arange(2 * nodes - 1, nodes - 1, -1, dtype=np.int32)
    derivative[circuit.root] = TRUE
    backward = np.concatenate([forward[:, [1, 0, 2]], forward[:, [2, 0, 1]]])
    backward = backward[needs_derivative[backward[:, 0]] & ~is_scale[backward[:, 1]]]
    backward[:, :2] = derivative[backward[:, :2]]

    backward = drop_copies(in_order(backward), same)
    forward, values = narrowed(in_order(same[forward[is_computed[forward[:, 0]]]]), 2 * nodes)
    backward, values = narrowed(backward, values)
    return _Terms(
        forward=forward,
        backward=backward,
        root=int(same[circuit.root]),
        derivatives=same[derivative[: circuit.leaves]],
        scales=np.flatnonzero(is_scale).astype(np.int32),
        values=values,
    )


def _scheduled(terms: Ints, level: Ints) -> tuple[Ints, Ints, Ints]:
    """Each instruction's result, where its operands start, and the operands.

    Within a level, instructions of one width run together, so that the CPU predicts the inner loop.
    """
    first_terms = np.flatnonzero(np.diff(terms[:, 0], prepend=-1))
    widths, results = np.diff(first_terms, append=len(terms)), terms[first_terms, 0]
    schedule = np.argsort(level[results].astype(np.int64) * (WIDEST_SUM + 1) + widths, kind="stable")
    results, widths, first_terms = results[schedule], widths[schedule], first_terms[schedule]
    starts = np.append(0, np.cumsum(widths)).astype(np.int32)
    return results, starts, terms[np.repeat(first_terms - starts[:-1], widths) + np.arange(len(terms)), 1:]


def _forward_terms(circuit: Circuit, never_inlined: np.ndarray) -> Ints:
    """(result, factor, factor) rows. A gate that only one sum uses becomes part of that sum."""
    kinds, children = circuit.gates[:, 0], circuit.gates[:, 1:]
    own = np.arange(circuit.leaves, circuit.nodes, dtype=np.int32)
    is_sum = kinds != AND
    owner = np.arange(circuit.nodes, dtype=np.int32)
    owner[children[is_sum]] = own[is_sum, None]
    is_edge = np.column_stack([np.ones_like(is_sum), kinds != SCALE])
    inlined = np.bincount(children[is_edge], minlength=circuit.nodes) == 1
    inlined[: circuit.leaves] = inlined[circuit.root] = inlined[never_inlined] = False
    inlined &= owner != np.arange(circuit.nodes)
    owner[~inlined] = np.flatnonzero(~inlined)
    while not np.array_equal(jumped := owner[owner], owner):
        owner = jumped
    products = np.column_stack([owner[own], children])[kinds == AND]
    is_addend = is_edge & is_sum[:, None]
    addends = np.column_stack([owner[own[np.nonzero(is_addend)[0]]], children[is_addend]])
    addends = addends[~inlined[addends[:, 1]]]
    return np.concatenate([products, np.insert(addends, 2, TRUE, axis=1)])


def in_order(terms: Ints) -> Ints:
    return terms[np.argsort(terms[:, 0].astype(np.int64) << 32 | terms[:, 1], kind="stable")]


def drop_copies(terms: Ints, same: Ints) -> Ints:
    """The terms that compute something new. A sum of one value times 1 is entered in `same` as that value."""
    kept = np.empty(terms.shape, terms.dtype)
    return kept[: _keep_new(len(terms))(terms, same, kept)]


@Loop
def _keep_new(terms: Ints, same: Ints, kept: Ints) -> int:
    count = 0
    for term in range(len(terms)):
        result, left, right = terms[term, 0], same[terms[term, 1]], same[terms[term, 2]]
        is_first = term == 0 or terms[term - 1, 0] != result
        is_last = term == len(terms) - 1 or terms[term + 1, 0] != result
        if is_first and is_last and (left == TRUE or right == TRUE):
            same[result] = left + right - TRUE
        else:
            kept[count, 0], kept[count, 1], kept[count, 2] = result, left, right
            count += 1
    return count


def narrowed(terms: Ints, values: int) -> tuple[Ints, int]:
    """Ordered terms, with wide sums as trees of partial sums; and the new number of values."""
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
def assign_levels(terms: Ints, level: Ints, floor: int) -> int:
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
    free: Ints,
    slots: int,
) -> int:
    """The backward pass reuses each slot from the level after its last reading, which keeps it in cache."""
    spare = 0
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
