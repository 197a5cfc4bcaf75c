"""Logical queries on a decomposable circuit, 64 at a time in the bits of a word."""

import numpy as np
from numpy.typing import NDArray

from semc.circuit.circuit import AND, FALSE, Circuit, Ints, literal_nodes
from semc.jit import Loop, helper
from semc.logic.theory import Clauses

Bools = NDArray[np.bool_]
Words = NDArray[np.int64]  # bit r of each speaks of row r
_WORDS = 4


def implies_clauses(circuit: Circuit, clauses: Clauses) -> Bools:
    """For each clause, whether every model obeys it: whether none is left once its literals are false."""
    implied, words = np.zeros(len(clauses), np.bool_), min(_WORDS, max(1, -(-len(clauses) // 64)))
    steps = len(circuit.gates) * len(clauses) // 128 + 2 * len(clauses.literals)
    literals, possible = literal_nodes(clauses.literals), np.empty((circuit.nodes, words), np.int64)
    _find_implied(steps)(circuit.gates, circuit.root, literals, clauses.starts, possible, implied)
    return implied


def accepts(circuit: Circuit, states: Bools) -> Bools:
    """For each of at most 64 states, whether it is a model."""
    return _lanes(_possible(circuit, states, ~states)[[circuit.root]], len(states))[:, 0]


def some_models(circuit: Circuit, rng: np.random.Generator, avoided: Bools) -> Bools:
    """64 models of a circuit whose nodes can all hold, from a coin toss at each sum. They are not uniform.

    Each has the columns in its row of `avoided` false, if any model does.
    """
    may_be_true = anything = np.ones_like(avoided)
    possible = np.full(circuit.nodes, -1, np.int64)
    if avoided.any():
        can_avoid = _lanes(_possible(circuit, ~avoided, anything)[[circuit.root]], len(avoided))
        may_be_true = ~(avoided & can_avoid)
        possible = _possible(circuit, may_be_true, anything)
    coins = rng.integers(-(2**63), 2**63, circuit.nodes)
    visits = _proof_trees(circuit, possible, coins)
    true, false = visits[2 : circuit.leaves : 2], visits[3 : circuit.leaves : 2]
    return _lanes(true | (~false & coins[2 : circuit.leaves : 2]), len(avoided)) & may_be_true


def model_breaking(circuit: Circuit, clause: list[int]) -> Bools:
    """A model in which the clause is false. There must be one."""
    allowed = np.ones((1, circuit.leaves), np.bool_)
    allowed[0, literal_nodes(np.array(clause, np.int32))] = False
    may_be_true, may_be_false = allowed[:, 2::2], allowed[:, 3::2]
    visits = _proof_trees(circuit, _possible(circuit, may_be_true, may_be_false))
    return (_lanes(visits[2 : circuit.leaves : 2], 1) | ~may_be_false)[0]


def mark_counts(circuit: Circuit, models: Bools, weights: int) -> NDArray[np.int64]:
    """(models, weights): how often each weight is marked in the proof tree of each of at most 64 models."""
    visits = _proof_trees(circuit, _possible(circuit, models, ~models))[circuit.marks[:, 0]]
    marked = (circuit.marks[(visits >> lane) & 1 == 1, 1] for lane in range(len(models)))
    return np.array([np.bincount(numbers, minlength=weights) for numbers in marked])


def _possible(circuit: Circuit, may_be_true: Bools, may_be_false: Bools) -> Words:
    """For each node, the rows in which it can hold."""
    lanes = np.arange(len(may_be_true))[:, None]
    sides = [np.bitwise_or.reduce(side.astype(np.int64) << lanes) for side in (may_be_true, may_be_false)]
    values = np.empty((circuit.nodes, 1), np.int64)
    values[: circuit.leaves, 0] = np.append([0, -1], np.stack(sides, axis=1))
    _evaluate(2 * len(circuit.gates))(circuit.gates, values, 1)
    return values[:, 0]


def _proof_trees(circuit: Circuit, possible: Words, coins: Words | None = None) -> Words:
    """For each node, the rows that visit it. Where both sides of a sum can hold, its coin chooses."""
    go_left = np.zeros(circuit.nodes, np.int64)
    go_left[circuit.leaves :] = possible[circuit.gates[:, 1]]
    if coins is not None:
        go_left[circuit.leaves :] &= coins[circuit.leaves :] | ~possible[circuit.gates[:, 2]]
    visits = np.zeros(circuit.nodes, np.int64)
    visits[circuit.root] = -1
    _descend(len(circuit.gates))(circuit.gates, go_left, visits)
    return visits


def _lanes(words: Words, rows: int) -> Bools:
    return (words >> np.arange(rows)[:, None]) & 1 == 1


@helper
def _fill_gates(gates: Ints, values: Words, words: int) -> None:
    leaves = len(values) - len(gates)
    for gate in range(len(gates)):
        left, right, is_sum = gates[gate, 1], gates[gate, 2], -int(gates[gate, 0])
        for word in range(words):
            a, b = values[left, word], values[right, word]
            values[leaves + gate, word] = (a & b) | (is_sum & (a | b))


@Loop
def _evaluate(gates: Ints, values: Words, words: int) -> None:
    _fill_gates(gates, values, words)


@Loop
def _descend(gates: Ints, go_left: Words, visits: Words) -> None:
    leaves = len(go_left) - len(gates)
    for gate in range(len(gates) - 1, -1, -1):
        here, coin, is_product = visits[leaves + gate], go_left[leaves + gate], gates[gate, 0] == AND
        visits[gates[gate, 1]] |= here if is_product else here & coin
        visits[gates[gate, 2]] |= here if is_product else here & ~coin


@Loop
def _find_implied(
    gates: Ints, root: int, literals: Ints, starts: np.ndarray, possible: Words, implied: Bools
) -> None:
    words = min(_WORDS, (len(implied) + 63) >> 6)
    for first in range(0, len(implied), 64 * _WORDS):
        batch = min(64 * _WORDS, len(implied) - first)
        for leaf in range(len(possible) - len(gates)):
            for word in range(words):
                possible[leaf, word] = 0 if leaf == FALSE else -1
        for lane in range(batch):
            word, bit = lane >> 6, np.int64(1) << (lane & 63)
            for index in range(starts[first + lane], starts[first + lane + 1]):
                possible[literals[index], word] &= ~bit
                if possible[literals[index] ^ 1, word] & bit == 0:
                    implied[first + lane] = True  # a tautology
        _fill_gates(gates, possible, words)
        for lane in range(batch):
            implied[first + lane] |= (possible[root, lane >> 6] >> (lane & 63)) & 1 == 0
