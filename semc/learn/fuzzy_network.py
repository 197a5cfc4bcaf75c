"""A fuzzy penalty in plain tensor operations, for devices and graphs."""

import numpy as np

from semc.circuit.circuit import Ints
from semc.engine.engine import Array
from semc.engine.portable.backend import Backend, backend_of, constant
from semc.engine.portable.layout import Groups, Picker, filled, joined
from semc.engine.portable.network import Network
from semc.learn.spelling import HARD, Spelling


class FuzzyNetwork:
    """A gate is a sum of two terms, each a node beside the constant 1 if it is negated, or else 0."""

    def __init__(self, spelling: Spelling, scores: int, columns: int) -> None:
        gates, (formulas, weights) = spelling.gates, spelling.terms[np.argsort(spelling.terms[:, 1])].T
        results = np.repeat(2 + columns + np.arange(len(gates)), 2)
        terms = np.column_stack([results, _node(gates.ravel()), gates.ravel() & 1]).astype(np.int32)
        self._network, self._scores = Network(2 + columns, terms, _node(formulas)), scores
        self._negated = (formulas & 1).astype(np.float32)
        self._factors = Picker(np.where(weights == HARD, scores, weights))
        used, firsts = np.unique(weights, return_index=True)
        self._same_weight = Groups(np.append(firsts, len(weights)))
        first_terms = np.full(scores + 1, len(weights))
        first_terms[used] = firsts
        self._first_terms = Picker(first_terms[:scores])

    def __call__(self, inputs: Array, logic: str) -> tuple[Array, Array]:
        """As `FuzzyPenalty.by_probs`."""
        if not len(self._negated):
            return filled(inputs, 1, 0)[:, 0], filled(inputs, inputs.shape[1], 0)
        backend, given_type = backend_of(inputs), inputs.dtype
        xp, inputs = backend.xp, backend.xp.astype(inputs, backend.widest(given_type))
        zero, one, negated = filled(inputs, 1, 0), filled(inputs, 1, 1), constant(self._negated, inputs)
        truths = backend.transposed(joined(zero, one, inputs[:, self._scores :]))[None]
        formulas, slopes = self._network.forward(truths, _Norm(backend, logic))
        truths = xp.abs(negated - formulas[0].T)
        factors = self._factors(joined(-inputs[:, : self._scores], one))
        by_truths = self._network.backward(backend.transposed(factors * (1 - 2 * negated))[None], slopes)
        by_weights = (
            self._first_terms(joined(-self._same_weight.sum(truths), zero)) if self._scores else zero[:, :0]
        )
        gradient = joined(by_weights, by_truths[0, 2:].T)
        return xp.astype(xp.sum(factors * truths, axis=1), given_type), xp.astype(gradient, given_type)


def _node(references: Ints) -> Ints:
    """The network has a node for true after that for false."""
    return (references >> 1) + (references > 1)


class _Norm:
    def __init__(self, backend: Backend, logic: str) -> None:
        self._xp, self._logic = backend.xp, logic

    def product(self, left: Array, right: Array) -> Array:
        raise AssertionError("every gate has two terms")

    def total(self, left: Array, right: Array) -> tuple[Array, Array]:
        xp = self._xp
        x, y = xp.unstack(xp.abs(right - left), axis=1)
        if self._logic == "product":
            truth, by_x, by_y = x * y, y, x
        elif self._logic == "godel":
            truth, by_x = xp.minimum(x, y), xp.astype(x <= y, x.dtype)
            by_y = 1 - by_x
        else:
            truth = xp.clip(x + y - 1, 0.0, None)
            by_x = by_y = xp.astype(x + y > 1, x.dtype)
        return truth, xp.stack([by_x, by_y], axis=1) * (1 - 2 * right)
