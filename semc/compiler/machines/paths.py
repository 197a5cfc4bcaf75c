"""Paths. What is taken so far forms pieces, and each piece's open tip knows where the piece leads."""

from collections.abc import Sequence

import numpy as np

from semc.compiler.machines.frontier import Bools
from semc.compiler.machines.slots import Visit

# What a slot says of its node.
_UNUSED, _PASSED, _LEADS_TO_AN_END, _LEADS_TO_SLOT = range(4)  # the last, plus the number of that slot
_IS_COMPLETE = -1  # the last entry of a state
_ENTERED, _LEFT, _IS_AN_END = 1, 2, 4  # the bits that a directed path has beside each slot


class PathMachine:
    """Over edges and ends."""

    entries_per_slot = 1

    def __init__(self, visits: Sequence[Visit], width: int) -> None:
        self._visits, self._width = visits, width
        self.start = np.zeros(self.entries_per_slot * width + 1, np.min_scalar_type(_LEADS_TO_SLOT + width))

    def step(self, level: int, states: np.ndarray) -> tuple[np.ndarray, Bools]:
        visit = self._visits[level]
        following = np.stack([states, states], axis=1)
        alive = np.column_stack([self._may_skip(states, visit), self._take(following[:, 1], visit)])
        alive[:, 1] &= states[:, _IS_COMPLETE] == 0
        for slot in visit.freed:
            alive &= following[..., slot] < _LEADS_TO_AN_END  # an open tip would be stranded
            following[..., slot] = _UNUSED
        return following, alive

    def accepts(self, states: np.ndarray) -> Bools:
        return np.asarray(states[:, _IS_COMPLETE] == 1)

    def _may_skip(self, states: np.ndarray, visit: Visit) -> Bools:
        return np.ones(len(states), np.bool_)

    def _take(self, states: np.ndarray, visit: Visit) -> Bools:
        """Make the argument true, in place. Returns where that is allowed."""
        return self._link(states, visit.slots)

    def _link(self, states: np.ndarray, slots: Sequence[int]) -> Bools:
        """Add an edge between two slots, or make one slot an end, in place. Returns where that is allowed."""
        tips = states[:, : self._width]
        allowed = states[:, _IS_COMPLETE] == 0
        far_tips = []  # where the piece on each side leads; an unused node is a piece that leads to itself
        for slot in slots:
            entry = tips[:, slot]
            allowed &= entry != _PASSED
            far_tips.append(np.where(entry == _UNUSED, entry.dtype.type(_LEADS_TO_SLOT + slot), entry))
        if len(slots) == 2:
            allowed &= far_tips[0] != _LEADS_TO_SLOT + slots[1]  # that would close a cycle
        else:
            allowed &= (tips == _LEADS_TO_AN_END).sum(axis=1) < 2
            far_tips.append(np.full(len(tips), _LEADS_TO_AN_END, tips.dtype))
        tips[:, slots] = _PASSED
        for tip, other_tip in (far_tips, far_tips[::-1]):
            rows = np.flatnonzero(tip >= _LEADS_TO_SLOT)
            tips[rows, tip[rows] - _LEADS_TO_SLOT] = other_tip[rows]
        joined = np.flatnonzero((far_tips[0] == _LEADS_TO_AN_END) & (far_tips[1] == _LEADS_TO_AN_END))
        allowed[joined] &= (tips[joined] < _LEADS_TO_AN_END).all(axis=1)
        states[joined] = _UNUSED
        states[joined, _IS_COMPLETE] = 1
        return np.asarray(allowed)


class DirectedPathMachine(PathMachine):
    """Each open tip also knows whether the path has entered it or left it. A source counts as entered."""

    entries_per_slot = 2

    def _take(self, states: np.ndarray, visit: Visit) -> Bools:
        ways = states[:, self._width : _IS_COMPLETE]
        added = ([_LEFT, _ENTERED], [_ENTERED | _IS_AN_END], [_LEFT | _IS_AN_END])[visit.block]
        bits = np.array(added, states.dtype)
        allowed = ((ways[:, visit.slots] & bits) == 0).all(axis=1)
        ways[:, visit.slots] |= bits
        allowed &= self._link(states, visit.slots)
        ways[:, visit.slots] *= states[:, visit.slots] != _PASSED
        return np.asarray(allowed)


class NodePathMachine(PathMachine):
    """A true node is linked to each true neighbour. Until then it is a piece that leads to itself."""

    def _may_skip(self, states: np.ndarray, visit: Visit) -> Bools:
        is_an_end = states[:, visit.slots[0]] != _UNUSED
        return np.asarray(~is_an_end | (visit.block == 1))

    def _take(self, states: np.ndarray, visit: Visit) -> Bools:
        (slot,) = visit.slots
        is_unused = states[:, slot] == _UNUSED
        if visit.block == 1:
            return self._link(states, visit.slots) & ~(is_unused & visit.is_decided)
        states[is_unused, slot] = _LEADS_TO_SLOT + slot
        allowed = np.ones(len(states), np.bool_)
        for near, is_true in zip(visit.beside, (states[:, visit.beside] != _UNUSED).T, strict=True):
            rows = np.flatnonzero(is_true & allowed)
            linked = states[rows]
            allowed[rows] = self._link(linked, [slot, near])
            states[rows] = linked
        return allowed
