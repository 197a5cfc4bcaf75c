"""Regrouping a long, narrow circuit so that its levels are fewer and wider.

A level takes a GPU about as long whether it holds three gates or three hundred, and a rule such as
exactly-one compiles to a level for each variable. Cut such a circuit into bands of depth. A gate is a
weighted sum of the few gates through which its band is entered, and the weights need nothing from the
bands below. So all bands work out their weights together, and then each band takes one level.
"""

import math
from functools import partial, reduce

import numpy as np

from semc.circuit.circuit import AND, FALSE, OR, TRUE, Circuit
from semc.circuit.gates import pruned
from semc.engine.program import Program, lower
from semc.engine.weighted import Weighted, without_free_variables

_NARROW = 256  # instructions to a level
_MOST_GATES = 300_000  # about two seconds of this pass
_MOST_WEIGHTS = 12  # that a gate reads, on average

_Sum = dict[int, int]  # the weight of each entry, both as nodes of the new circuit


def shallow_program(source: Weighted, every_leaf: bool) -> Program:
    """The regrouped circuit's program, if its levels fall by more than its terms grow.

    Regrouping keeps the polynomial in the leaves, and so their flows. Smoothing stays if they need it.
    """
    usual = lower(source, every_leaf)
    circuit = source.circuit if every_leaf else without_free_variables(*source)
    if usual.forward > _NARROW * usual.forward_levels or len(circuit.gates) > _MOST_GATES:
        return usual
    regrouped = in_bands(circuit)
    programs = [usual, lower(source._replace(circuit=regrouped), every_leaf)] if regrouped else [usual]
    return min(programs, key=lambda program: len(program.levels) * len(program.operands))


def in_bands(circuit: Circuit) -> Circuit | None:
    """An equivalent circuit of about twice the root of the depth. None if the bands have many entries."""
    depth = [0] * circuit.leaves  # counts products alone, since a chain of sums becomes one instruction
    for kind, left, right in circuit.gates.tolist():
        depth.append(max(depth[left], depth[right]) + (kind == AND))
    height, allowance = max(1, math.isqrt(depth[circuit.root])), _MOST_WEIGHTS * len(circuit.gates)
    gates: dict[tuple[int, int, int], int] = {}  # outside Numba, quicker than `add_gate`
    sums: list[_Sum] = [{TRUE: leaf} for leaf in range(circuit.leaves)]

    def gate(kind: int, left: int, right: int) -> int:
        neutral = TRUE if kind == AND else FALSE
        if neutral in (left, right):
            return left + right - neutral
        return gates.setdefault((kind, left, right), circuit.leaves + len(gates))

    def value(node: int) -> int:
        return reduce(partial(gate, OR), [gate(AND, weight, entry) for entry, weight in sums[node].items()])

    def sum_in(band: int, node: int) -> _Sum:
        return sums[node] if depth[node] // height in (0, band) else {value(node): TRUE}

    for node, (kind, *children) in enumerate(circuit.gates.tolist(), circuit.leaves):
        band, (near, far) = depth[node] // height, sorted(children, key=depth.__getitem__)
        own = dict(sum_in(band, far))
        if kind == AND:
            factor = value(near)
            own = {entry: gate(AND, factor, weight) for entry, weight in own.items()}
        else:
            for entry, weight in sum_in(band, near).items():
                own[entry] = gate(OR, weight, own.get(entry, FALSE))
        sums.append(own)
        allowance -= len(sums[far]) + len(sums[near])
        if allowance < 0:
            return None
    root = value(circuit.root)
    return pruned(np.array(list(gates), np.int32).reshape(-1, 3), root, circuit.order)
