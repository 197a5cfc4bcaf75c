"""The layer that puts per-example weights on the constraint circuit's own sum edges.

Each sum gets a new variable that chooses between its two sides. A model then has exactly one set of
choices, and its probability is the product of theirs. The engine runs that circuit like any other.
"""

import math

import numpy as np

from semc.circuit.circuit import AND, OR, Circuit
from semc.constraint import Constraint
from semc.engine.engine import Array, Engine, check_input
from semc.engine.tasks import Task
from semc.learn.mixture import BROKEN_LABEL
from semc.learn.operation import Operation, ProbabilisticLayer, quietly
from semc.query.arrays import UNKNOWN, check_states, fix_logits, namespace, refuse
from semc.query.distribution import NO_MASS


class EdgeLayer(ProbabilisticLayer):
    """One logit per sum gate, in the order of the artifact's gates. Decoding is exact."""

    def __init__(self, constraint: Constraint) -> None:
        engine = Engine(_with_choices(constraint.circuit))
        sums = engine.circuit.variables - len(constraint.variables)
        self.loss = _EdgeLoss(constraint, engine, sums, sums)
        self.predict = _EdgeDecoder(constraint, engine, sums, len(constraint.variables))
        self.marginals = _EdgeMarginals(constraint, engine, sums, len(constraint.variables))


def _with_choices(circuit: Circuit) -> Circuit:
    """OR(a, b) becomes OR(AND(s, a), AND(not s, b)), for a new last variable s."""
    is_sum = circuit.gates[:, 0] == OR
    sums = int(is_sum.sum())
    place = np.cumsum(1 + 2 * is_sum) - 1  # of each gate, with room before each sum for its two products
    moved = np.append(np.arange(circuit.leaves), circuit.leaves + 2 * sums + place)
    gates = np.full((len(is_sum) + 2 * sums, 3), AND, np.int32)
    gates[place] = np.column_stack([circuit.gates[:, 0], moved[circuit.gates[:, 1:]]])
    for side in (0, 1):
        products = place[is_sum] - 2 + side
        gates[products, 1] = circuit.leaves + 2 * np.arange(sums) + side
        gates[products, 2] = gates[place[is_sum], 1 + side]
        gates[place[is_sum], 1 + side] = circuit.leaves + 2 * sums + products
    return Circuit(gates, int(moved[circuit.root]), np.arange(circuit.variables + sums, dtype=np.int32))


class _OnEdges(Operation):
    def __init__(self, constraint: Constraint, engine: Engine, width: int, result_width: int) -> None:
        super().__init__(constraint.names, width, result_width)
        self.engine, self.variables = engine, len(constraint.variables)

    def inputs(self, x: Array, states: Array) -> Array:
        """An unknown variable gets logit 0: it weighs ½ either way, a factor that is taken out again."""
        xp = namespace(x)
        if xp is np:
            check_input(x, logits=True)
        even = xp.zeros((len(x), self.variables), dtype=x.dtype, device=x.device)
        return xp.concat([fix_logits(even, states), x], axis=1)


class _EdgeLoss(_OnEdges):
    on_gpu = True

    def rows(self, x: Array, labels: Array, evidence: Array) -> tuple[Array, Array]:
        xp = namespace(x)
        check_states(labels, "labels")
        if evidence is None:
            value, gradient = self._cost(x, labels)
            return refuse(value == math.inf, BROKEN_LABEL, xp.clip(value, 0, None)), gradient
        given, by_given = self._cost(x, evidence)
        value, gradient = self._cost(x, xp.where(labels == UNKNOWN, evidence, labels))
        broken = (value == math.inf) | xp.any((labels + evidence == 1) & (evidence >= 0), axis=1)
        with quietly():
            value = refuse(given == math.inf, NO_MASS, xp.clip(value - given, 0, None))
        return refuse(broken, BROKEN_LABEL, value), gradient - by_given

    def _cost(self, x: Array, states: Array) -> tuple[Array, Array]:
        xp = namespace(x)
        loss, gradient = self.engine.run(Task.GRADIENT, self.inputs(x, states))
        unknown = xp.sum(xp.astype(states == UNKNOWN, x.dtype), axis=1)
        return loss - math.log(2) * unknown, gradient[:, self.variables :]


class _EdgeMarginals(_OnEdges):
    on_gpu = True

    def rows(self, x: Array, labels: Array, evidence: Array) -> tuple[Array, Array]:
        loss, marginals = self.engine.run(Task.MARGINALS, self.inputs(x, evidence))
        return refuse(loss == math.inf, NO_MASS, loss), marginals[:, : self.variables]


class _EdgeDecoder(_OnEdges):
    def rows(self, x: Array, labels: Array, evidence: Array) -> tuple[Array, Array]:
        z = self.inputs(x, evidence)
        # A choice that a model never meets must cost it nothing, so the others count in full.
        shortfall, states = self.engine.run(Task.BEST_OFFSET, z, second=-np.log1p(np.exp(-np.abs(z))))
        return refuse(shortfall == math.inf, NO_MASS, shortfall), states[:, : self.variables]
