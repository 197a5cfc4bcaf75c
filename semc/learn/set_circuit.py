"""A circuit whose models are the known sets, so that the engine answers for them as for a constraint."""

import math
from dataclasses import replace

import numpy as np

from semc import limits
from semc.circuit.circuit import AND, FALSE, OR, TRUE, Circuit, Ints
from semc.constraint import Constraint
from semc.engine import queries
from semc.errors import InputError
from semc.learn.known_sets import KnownSets
from semc.logic.signature import Score
from semc.query.batch import Batch
from semc.query.columns import Columns
from semc.query.distribution import CircuitDistribution, Distribution


def set_distribution(constraint: Constraint, sets: KnownSets) -> Distribution:
    """Its inputs are the constraint's scores' weights, a log-weight for each set, and then the logits."""
    signature, states = constraint.signature, sets.states()
    scores, count = signature.score_weights, len(states)
    order = constraint.circuit.order[constraint.circuit.order < sets.width]
    earned = _scores_earned(constraint, states)
    gates = _Gates(sets.width)
    conjunctions = gates.joined(AND, TRUE + 1 + 2 * order + (states[:, order] == 0))
    weighed = [
        gates.marked(int(node), [*np.repeat(np.arange(scores), own).tolist(), scores + number])
        for number, (node, own) in enumerate(zip(conjunctions, earned, strict=True))
    ]
    root = int(gates.joined(OR, np.array([weighed]))[0]) if count else FALSE
    own_weights = {"<known sets>": Score(scores, (count,), (0.0,) * count)}
    columns = Columns(replace(signature, scores={**signature.scores, **own_weights}))
    return CircuitDistribution(gates.circuit(root, order), columns)


def _scores_earned(constraint: Constraint, states: np.ndarray) -> Ints:
    """For each set and weight, how many of its formulas hold."""
    forms, spans = constraint.forms, constraint.forms.columns.declared
    if states.shape[1] == forms.columns.state_width(spans):
        indifferent = np.zeros((len(states), forms.score_weights + forms.width))
        loss, flows = constraint.distribution.run(queries.MARGINALS, Batch(indifferent, states, spans=spans))
        if (loss < math.inf).all():
            return np.rint(flows[:, : forms.score_weights]).astype(np.int32)
    raise InputError("these known sets were counted under another constraint, and do not fit this one")


class _Gates:
    def __init__(self, variables: int) -> None:
        self._next_node = TRUE + 1 + 2 * variables
        self._gates: list[np.ndarray] = [np.empty((0, 3), np.int32)]
        self._marks: list[tuple[int, int]] = []

    def joined(self, kind: int, nodes: np.ndarray) -> np.ndarray:
        """A balanced tree over each row. Rows share a gate wherever they agree on all that is below it."""
        while nodes.shape[1] > 1:
            paired = nodes.shape[1] // 2 * 2
            packed = nodes[:, 0:paired:2].astype(np.int64) << 32 | nodes[:, 1:paired:2]
            pairs, inverse = np.unique(packed, return_inverse=True)
            parents = self._added(kind, pairs >> 32, pairs & 0xFFFFFFFF)[inverse.reshape(packed.shape)]
            nodes = np.hstack([parents, nodes[:, paired:]])
        return nodes[:, 0]

    def marked(self, node: int, weights: list[int]) -> int:
        """A node takes one mark, so each weight gets a gate that otherwise changes nothing."""
        below = np.append(node, self._next_node + np.arange(len(weights) - 1))
        chain = self._added(AND, below, np.full(len(weights), TRUE)).tolist()
        self._marks += zip(chain, weights, strict=True)
        return chain[-1]

    def circuit(self, root: int, order: Ints) -> Circuit:
        marks = np.array(self._marks, np.int32).reshape(-1, 2)
        return Circuit(np.concatenate(self._gates, dtype=np.int32), root, order, marks)

    def _added(self, kind: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        self._gates.append(np.column_stack([np.full(len(left), kind), left, right]))
        self._next_node += len(left)
        limits.CIRCUIT_EDGES.check(2 * self._next_node)
        return np.arange(self._next_node - len(left), self._next_node)
