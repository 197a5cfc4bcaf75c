"""Trees and connectivity. A state says which slots are in one piece so far, and which hold a member."""

from collections.abc import Sequence

import numpy as np

from semc.compiler.machines.frontier import Bools
from semc.compiler.machines.slots import Visit

# The last entry of a state: a piece with members has left the frontier, so no other may have one.
_IS_CLOSED = -1


class ConnectedMachine:
    """Over edges and terminals. An entry is twice the lowest slot of its piece, plus 1 for a member."""

    def __init__(self, visits: Sequence[Visit], width: int) -> None:
        self._visits = visits
        self.start = np.append(2 * np.arange(width), 0).astype(np.min_scalar_type(2 * width))

    def step(self, level: int, states: np.ndarray) -> tuple[np.ndarray, Bools]:
        visit = self._visits[level]
        following = np.stack([states, states], axis=1)
        alive = np.ones((len(states), 2), np.bool_)
        alive[:, 1] = self._take(following[:, 1], visit)
        rows = following.reshape(-1, len(self.start))
        for slot in visit.freed:
            alive &= _free(rows, slot).reshape(-1, 2)
        is_closed = rows[:, _IS_CLOSED] == 1
        alive &= ~(is_closed & (rows[:, :_IS_CLOSED] & 1).any(axis=1)).reshape(-1, 2)
        rows[is_closed, :_IS_CLOSED] = self.start[:_IS_CLOSED]
        return following, alive

    def accepts(self, states: np.ndarray) -> Bools:
        return np.ones(len(states), np.bool_)

    def _take(self, states: np.ndarray, visit: Visit) -> Bools:
        """Make the argument true, in place. Returns where that is allowed."""
        if len(visit.slots) == 2:
            _merge(states, *visit.slots)
        else:
            pieces = states[:, :_IS_CLOSED]
            pieces |= pieces == pieces[:, visit.slots]
        return np.ones(len(states), np.bool_)


class TreeMachine(ConnectedMachine):
    """Every node is a member, and no edge lies within a piece."""

    def step(self, level: int, states: np.ndarray) -> tuple[np.ndarray, Bools]:
        states = states.copy()
        states[:, self._visits[level].opened] |= 1
        return super().step(level, states)

    def _take(self, states: np.ndarray, visit: Visit) -> Bools:
        u, v = visit.slots
        return np.asarray((states[:, u] != states[:, v]) & super()._take(states, visit))


class RegionMachine(ConnectedMachine):
    """A true node is a member, and is linked to each true neighbour."""

    def _take(self, states: np.ndarray, visit: Visit) -> Bools:
        (slot,) = visit.slots
        states[:, slot] |= 1
        for near in visit.beside:
            rows = np.flatnonzero(states[:, near] & 1)
            linked = states[rows]
            _merge(linked, slot, near)
            states[rows] = linked
        return np.ones(len(states), np.bool_)


def _merge(states: np.ndarray, slot: int, other_slot: int) -> None:
    pieces = states[:, :_IS_CLOSED]
    one, other = pieces[:, [slot]], pieces[:, [other_slot]]
    merged = np.minimum(one, other) | (np.maximum(one, other) & 1)
    np.copyto(pieces, merged, where=(pieces == one) | (pieces == other))


def _free(states: np.ndarray, slot: int) -> Bools:
    """Take a slot out of its piece, in place. Returns where no second piece with members closes."""
    pieces = states[:, :_IS_CLOSED]
    has_member = pieces[:, slot] & 1
    stays = pieces == pieces[:, [slot]]
    stays[:, slot] = False
    np.copyto(pieces, (2 * stays.argmax(axis=1) + has_member).astype(pieces.dtype)[:, None], where=stays)
    pieces[:, slot] = 2 * slot
    closes = (has_member == 1) & ~stays.any(axis=1)
    allowed = ~closes | (states[:, _IS_CLOSED] == 0)
    states[closes, _IS_CLOSED] = 1
    return np.asarray(allowed)
