"""Logical queries on a decomposable circuit, 64 at a time in the bits of a word."""

import numpy as np
from numpy.typing import NDArray

from semc.circuit.circuit import AND, FALSE, Circuit, Ints, literal_nodes
from semc.jit import Loop, lean_helper
from semc.logic.theory import Clauses

Bools = NDArray[np.bool_]
_WORDS = 4


def implies_clauses(circuit: Circuit, clauses: Clauses) -> Bools:
    """For each clause, whether every model obeys it: whether none is left once its literals are false."""
    words = min(_WORDS, -(-len(clauses) // 64))
    steps = len(circuit.gates) * len(clauses) // 128 + 2 * len(clauses.literals)
    return _implied(steps)(
        circuit.gates, circuit.leaves, circuit.root, literal_nodes(clauses.literals), clauses.starts, words
    )


def accepts(circuit: Circuit, states: Bools) -> Bools:
    """For each of at most 64 states, whether it is a model."""
    lanes = np.arange(len(states))
    true = np.bitwise_or.reduce(states.astype(np.int64) << lanes[:, None])
    values = np.empty((circuit.nodes, 1), np.int64)
    values[: circuit.leaves, 0] = np.append([0, -1], np.stack([true, ~true], axis=1))
    _evaluate(len(circuit.gates))(circuit.gates, values)
    return (values[circuit.root] >> lanes) & 1 == 1


def some_models(circuit: Circuit, rng: np.random.Generator) -> Bools:
    """64 models of a satisfiable circuit, from a coin toss at each sum. They are not uniform."""
    coins = rng.integers(-(2**63), 2**63, circuit.nodes)
    visits = _descend(len(circuit.gates))(circuit.gates, circuit.root, coins)
    true, false = visits[2 : circuit.leaves : 2], visits[3 : circuit.leaves : 2]
    words = true | (~false & coins[2 : circuit.leaves : 2])
    return (words >> np.arange(64)[:, None]) & 1 == 1


def model_breaking(circuit: Circuit, clause: list[int]) -> Bools:
    """A model in which the clause is false. There must be one."""
    possible = np.full((circuit.nodes, 1), -1)
    possible[[FALSE, *literal_nodes(np.array(clause, np.int32))]] = 0
    _evaluate(len(circuit.gates))(circuit.gates, possible)
    go_left = np.append(np.zeros(circuit.leaves, np.int64), possible[circuit.gates[:, 1], 0])
    visits = _descend(len(circuit.gates))(circuit.gates, circuit.root, go_left)
    return (visits[2 : circuit.leaves : 2] != 0) | (possible[3 : circuit.leaves : 2, 0] == 0)


@lean_helper
def _fill_gates(gates: Ints, values: np.ndarray) -> None:
    leaves = len(values) - len(gates)
    for gate in range(len(gates)):
        left, right, is_sum = gates[gate, 1], gates[gate, 2], -np.int64(gates[gate, 0])
        for word in range(values.shape[1]):
            a, b = values[left, word], values[right, word]
            values[leaves + gate, word] = (a & b) | (is_sum & (a | b))


@Loop
def _evaluate(gates: Ints, values: np.ndarray) -> None:
    _fill_gates(gates, values)


@Loop
def _descend(gates: Ints, root: int, go_left: np.ndarray) -> np.ndarray:
    leaves = len(go_left) - len(gates)
    visits = np.zeros(len(go_left), np.int64)
    visits[root] = -1
    for gate in range(len(gates) - 1, -1, -1):
        here, coin, is_product = visits[leaves + gate], go_left[leaves + gate], gates[gate, 0] == AND
        visits[gates[gate, 1]] |= here if is_product else here & coin
        visits[gates[gate, 2]] |= here if is_product else here & ~coin
    return visits


@Loop
def _implied(gates: Ints, leaves: int, root: int, literals: Ints, starts: np.ndarray, words: int) -> Bools:
    count = len(starts) - 1
    implied = np.zeros(count, np.bool_)
    possible = np.empty((leaves + len(gates), words), np.int64)
    for first in range(0, count, max(1, 64 * words)):
        batch = min(64 * words, count - first)
        possible[:leaves] = -1
        possible[FALSE] = 0
        for lane in range(batch):
            word, bit = lane >> 6, np.int64(1) << (lane & 63)
            for index in range(starts[first + lane], starts[first + lane + 1]):
                possible[literals[index], word] &= ~bit
                if possible[literals[index] ^ 1, word] & bit == 0:
                    implied[first + lane] = True  # a tautology
        _fill_gates(gates, possible)
        for lane in range(batch):
            implied[first + lane] |= (possible[root, lane >> 6] >> (lane & 63)) & 1 == 0
    return implied
