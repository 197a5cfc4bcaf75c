"""Unrolling a state machine: expand its states level by level, then merge them from the last level back.

A state is a row of small integers that says what the inputs read so far mean for the rest. For a graph
rule, that is one entry for each node on the frontier. A machine steps all the states of a level at once.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from semc.circuit.circuit import Ints
from semc.compiler.machines.diagram import Check, Decision, Diagram, Input
from semc.logic.structured import DEAD

Bools = NDArray[np.bool_]
_BYTES_PER_NODE = 16  # a longer state counts as several nodes, so that the limit bounds memory too
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Machine(Protocol):
    start: np.ndarray

    def step(self, level: int, states: np.ndarray) -> tuple[np.ndarray, Bools]:
        """For each state and each value of this level's input: the next state, and whether there is one."""

    def accepts(self, states: np.ndarray) -> Bools: ...


class Unrolled(NamedTuple):
    targets: list[Ints]  # per level, (states, values): the state of the next level, or DEAD
    accepted: Bools  # per state after the last level


def unroll(machine: Machine, levels: int, check: Check) -> Unrolled:
    states, targets, nodes = machine.start[None], [], 0
    for level in range(levels):
        following, alive = machine.step(level, states)
        reached = following[alive]
        kept, numbers = distinct_rows(reached)
        states = reached[kept]
        targets.append(np.full(alive.shape, DEAD, np.int32))
        targets[-1][alive] = numbers
        nodes += max(len(states) * alive.shape[1] // 2, states.nbytes // _BYTES_PER_NODE)
        check(nodes)
    return Unrolled(targets, machine.accepts(states))


def diagram_from(machine: Machine, inputs: Sequence[Input], check: Check) -> Diagram:
    """The reduced diagram of a machine that reads one of these inputs at each level."""
    targets, accepted = unroll(machine, len(inputs), check)
    nodes = accepted.astype(np.int32)
    decisions: list[Decision] = []
    for read in reversed(inputs):
        children = nodes_at(targets.pop(), nodes)
        decides = (children != children[:, :1]).any(axis=1)
        deciding = children[decides]
        kept, numbers = distinct_rows(deciding)
        nodes = children[:, 0].copy()
        nodes[decides] = 2 + len(decisions) + numbers
        decisions += [(read, row) for row in map(tuple, deciding[kept].tolist())]
    return Diagram(decisions, int(nodes[0]))


def nodes_at(targets: Ints, nodes: Ints) -> Ints:
    """The node of each target, given the node of each state. DEAD indexes the last entry, which is false."""
    return np.append(nodes, np.int32(0))[targets]


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, Ints]:
    """The index of one row of each kind, and the number of each row's kind.

    Sorting by a hash brings equal rows together many times faster than `np.unique` sorts them. Neighbours
    are then compared in full, so a collision cannot merge two kinds.
    """
    size = rows.shape[1] * rows.itemsize
    words = np.zeros((len(rows), -(-size // 8)), np.uint64)
    words.view(np.uint8)[:, :size] = np.ascontiguousarray(rows).view(np.uint8)
    order = np.argsort(_hashes(words))
    words = words.take(order, axis=0)
    opens = np.ones(len(rows), np.bool_)
    opens[1:] = (words[1:] != words[:-1]).any(axis=1)
    numbers = np.empty(len(rows), np.int32)
    numbers[order] = np.cumsum(opens, dtype=np.int32) - 1
    return order[opens], numbers


def _hashes(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    mixed = words + np.arange(words.shape[1], dtype=np.uint64) * _ODD
    mixed *= _ODD
    halves = mixed.view(np.uint32)
    for _ in range(2):
        halves[:, ::2] ^= halves[:, 1::2]  # a product carries a difference upward only
        mixed *= _ODD
    return np.asarray(np.einsum("ij->i", mixed))
