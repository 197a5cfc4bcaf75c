"""Rules about graphs. A state has a slot for each node that is between its first argument and its last."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from semc.compiler.machines.diagram import Check, Diagram
from semc.compiler.machines.frontier import Bools, diagram_from
from semc.logic.formula import FALSE, TRUE, SimplePath

# What a slot of a path's state says of its node.
_UNUSED, _PASSED, _LEADS_TO_AN_END, _LEADS_TO_SLOT = range(4)  # the last, plus the number of that slot
_IS_COMPLETE = 0  # the one entry that is no slot


class Visit(NamedTuple):
    """What one argument does to the frontier."""

    slots: list[int]  # of the nodes that it touches: two for an edge, one for a node
    freed: list[int]  # of those, the ones whose nodes no later argument touches


def visits_of(touched: Sequence[Sequence[int]], first_slot: int) -> tuple[list[Visit], int]:
    """The visits of arguments that touch these nodes in turn, and the length of a state."""
    last_visit = {node: level for level, nodes in enumerate(touched) for node in nodes}
    slot_of: dict[int, int] = {}
    spare: list[int] = []
    visits, length = [], first_slot
    for level, nodes in enumerate(touched):
        for node in nodes:
            if node not in slot_of:
                slot_of[node] = spare.pop() if spare else length
                length = max(length, slot_of[node] + 1)
        freed = [slot_of[node] for node in nodes if last_visit[node] == level]
        visits.append(Visit([slot_of[node] for node in nodes], freed))
        spare += freed
    return visits, length


def path_diagram(formula: SimplePath, order: Sequence[int], check: Check) -> Diagram:
    nodes, edges = formula.graph
    touched = [*edges, *((node,) for node in range(nodes))]
    # A fixed end may be read anywhere. Just before its node's first edge, it keeps no slot waiting.
    fixed_ends = {node: len(edges) + node for node in range(nodes) if formula.args[len(edges) + node] is TRUE}
    read: dict[int, None] = {}
    for argument in order:
        if formula.args[argument] is not FALSE:
            read |= dict.fromkeys(fixed_ends[node] for node in touched[argument] if node in fixed_ends)
            read[argument] = None
    machine = _Path([touched[index] for index in read], [formula.args[index] is TRUE for index in read])
    return diagram_from(machine, [(argument,) for argument in read], check)


class _Path:
    """The edges taken so far form pieces of the path. Each piece's open tip knows where the piece leads."""

    def __init__(self, touched: Sequence[Sequence[int]], required: list[bool]) -> None:
        self._visits, length = visits_of(touched, first_slot=_IS_COMPLETE + 1)
        self._required = required
        self.start = np.zeros(length, np.min_scalar_type(_LEADS_TO_SLOT + length))

    def step(self, level: int, states: np.ndarray) -> tuple[np.ndarray, Bools]:
        slots, freed = self._visits[level]
        following = np.stack([states, states], axis=1)
        alive = np.empty((len(states), 2), np.bool_)
        alive[:, 0] = not self._required[level]
        alive[:, 1] = _take(following[:, 1], slots)
        for slot in freed:
            alive &= following[..., slot] < _LEADS_TO_AN_END  # an open tip would be stranded
            following[..., slot] = _UNUSED
        return following, alive

    def accepts(self, states: np.ndarray) -> Bools:
        return np.asarray(states[:, _IS_COMPLETE] == 1)


def _take(states: np.ndarray, slots: list[int]) -> Bools:
    """Add an edge between two slots, or make one slot an end, in place. Returns where that is allowed."""
    allowed = states[:, _IS_COMPLETE] == 0
    far_tips = []  # where the piece on each side leads; an unused node is a piece that leads to itself
    for slot in slots:
        entry = states[:, slot]
        allowed &= entry != _PASSED
        far_tips.append(np.where(entry == _UNUSED, entry.dtype.type(_LEADS_TO_SLOT + slot), entry))
    if len(slots) == 2:
        allowed &= far_tips[0] != _LEADS_TO_SLOT + slots[1]  # that would close a cycle
    else:
        allowed &= (states == _LEADS_TO_AN_END).sum(axis=1) < 2
        far_tips.append(np.full(len(states), _LEADS_TO_AN_END, states.dtype))
    states[:, slots] = _PASSED
    for tip, other_tip in (far_tips, far_tips[::-1]):
        rows = np.flatnonzero(tip >= _LEADS_TO_SLOT)
        states[rows, tip[rows] - _LEADS_TO_SLOT] = other_tip[rows]
    joined = np.flatnonzero((far_tips[0] == _LEADS_TO_AN_END) & (far_tips[1] == _LEADS_TO_AN_END))
    allowed[joined] &= (states[joined] < _LEADS_TO_AN_END).all(axis=1)
    states[joined] = _UNUSED
    states[joined, _IS_COMPLETE] = 1
    return np.asarray(allowed)
