"""One row's distribution, by listing its models.

Log-weights are decimals of 400 digits, so that a logit of 1 survives beside a mask of -1e308. They
become floats only as differences, once the masks have cancelled.
"""

import math
from decimal import Decimal, localcontext
from functools import wraps

import numpy as np

from semc.circuit.circuit import OR, TRUE

IMPOSSIBLE = Decimal("-Infinity")


def exactly(function):
    @wraps(function)
    def with_digits(*arguments):
        with localcontext(prec=400):
            return function(*arguments)

    return with_digits


def decimals(numbers):
    return np.array([Decimal(float(number)) for number in numbers], object)


@exactly
def log_softmax(logits):
    """And the log of the sum."""
    top = max(logits)
    log_sum = Decimal(math.log(np.exp((logits - top).astype(float)).sum()))
    return logits - top - log_sum, top + log_sum


class Exact:
    """For each model: its columns, its log-weight, and that one's gradient by the scores and inputs."""

    def __init__(self, states, counts, log_weights, slopes):
        possible = log_weights != IMPOSSIBLE
        self.states, self.counts, self.slopes = states[possible], counts[possible], slopes[possible]
        self.log_weights = log_weights[possible]
        self._log_probs, log_total = log_softmax(self.log_weights)
        self.log_probs, self.loss = self._log_probs.astype(float), -float(log_total)
        self.probs = np.exp(self.log_probs)
        self.marginals, self.expected_counts = self.probs @ self.states, self.probs @ self.counts
        self.is_impossible, self.gradient = ~self.states.any(axis=0), -self.probs @ self.slopes
        surprise = np.where(self.probs > 0, -self.log_probs, 0)
        self.entropy, self.entropy_gradient = self.probs @ surprise, self.gradient_of_mean(surprise)

    def gradient_of_mean(self, values):
        """Of some value that each model has."""
        return (self.probs * (values - self.probs @ values)) @ self.slopes

    def agrees(self, labels):
        """The labels may be of the first columns alone."""
        return ((self.states[:, : len(labels)] == labels) | (labels < 0)).all(axis=1)

    def label_cost(self, labels):
        """And its gradient."""
        agrees = self.agrees(labels)
        assert agrees.any(), f"{labels} is no possible model"
        log_probs, log_share = log_softmax(self._log_probs[agrees])
        return -float(log_share), -self.gradient - np.exp(log_probs.astype(float)) @ self.slopes[agrees]


class Row:
    """The models that agree with a row's lengths and evidence."""

    def __init__(self, case, row):
        self.case, self.given, problem = case, case.given[row], case.problem
        self.is_dropped = case.is_dropped[row]
        models = [model for model in problem.models if case.lengths_of(model) == case.lengths[row]]
        states = np.array([case.encoded(model, row) for model in models])
        agrees = ((states == self.given) | (self.given < 0)).all(axis=1)
        self.models, self.states = [models[index] for index in np.flatnonzero(agrees)], states[agrees]
        scores = problem.scores.values()
        self.counts = np.array(
            [np.concatenate([[], *(np.ravel(score.counts(m)) for score in scores)]) for m in self.models]
        )
        self.by_weights = self.counts * [score.sign for score in scores for _ in range(score.default.size)]
        self.weights = case.weights[row % len(case.weights)]

    def conditioned(self, logits):
        return Exact(self.states, self.counts, *self._independent(logits))

    def curvature(self, logits, direction):
        """The semantic loss's Hessian, times a direction by the weights and the logits."""
        exact, scores = self.conditioned(logits), len(self.weights)
        found = -exact.gradient_of_mean(exact.slopes @ direction)
        for columns, log_probs in self._priors(logits):
            probs, along = np.exp(log_probs.astype(float))[: len(columns)], direction[scores + columns]
            found[scores + columns] += probs * (along - probs @ along)
        return found

    def wmc(self, probs):
        """It takes complex numbers, whose imaginary parts give derivatives with no rounding to speak of."""
        masses = np.exp(self.by_weights @ self.weights.astype(np.longdouble)).astype(np.clongdouble)
        for columns in self._read_choices():
            shares = np.append(probs[columns], 1 - probs[columns]) if len(columns) == 1 else probs[columns]
            shares = np.where(self._is_allowed(columns), shares, 0)
            if self._is_allowed(columns).sum() > 1:
                masses = masses * (shares / shares.sum())[self._chosen(columns)]
        return masses.sum()

    @exactly
    def mixture(self, components, mixing):
        """It lists each model once for each component."""
        log_mixing, scores = log_softmax(decimals(mixing))[0], len(self.weights)
        log_weights, slopes = [], []
        for own, logits in enumerate(components):
            own_log_weights, own_slopes = self._independent(logits)
            by_logits = np.zeros((len(self.states), *np.shape(components)))
            by_logits[:, own] = own_slopes[:, scores:]
            by_mixing = np.eye(len(mixing))[[own] * len(self.states)] - np.exp(log_mixing.astype(float))
            log_weights.append(own_log_weights + log_mixing[own])
            slopes.append(np.hstack([self.by_weights, by_logits.reshape(len(self.states), -1), by_mixing]))
        states, counts = (np.tile(matrix, (len(mixing), 1)) for matrix in (self.states, self.counts))
        return Exact(states, counts, np.concatenate(log_weights), np.concatenate(slopes))

    @exactly
    def edges(self, alpha, logits):
        """A model weighs the product of the choices that lead to it."""
        log_weights, slopes = self._scored(), [self.by_weights]
        for logit, (first, second) in zip(logits, self._sides_taken(alpha), strict=True):
            log_probs = log_softmax(decimals([logit, 0]))[0]
            log_weights[first] += log_probs[0]
            log_weights[second] += log_probs[1]
            slopes.append((first - (first | second) * math.exp(log_probs[0]))[:, None])
        return Exact(self.states, self.counts, log_weights, np.hstack(slopes))

    def _sides_taken(self, alpha):
        circuit, signature, case = alpha.circuit, alpha.signature, self.case
        # An indicator follows from the rest, so both of its literals may stand.
        holds = np.ones((circuit.nodes, len(self.models)), bool)
        holds[0] = False
        for number, model in enumerate(self.models):
            columns, ends = [], []
            for name, (_, shape, domain, is_sequence) in case.variables.items():
                cells = [*model[name], *[None] * (math.prod(shape) - len(model[name]))]
                columns += [cell == value for cell in cells for value in domain or [1]]
                ends += [cell is None for cell in cells if is_sequence]
            assert len(columns + ends) == signature.visible + signature.ends
            literals = np.column_stack([columns + ends, np.logical_not(columns + ends)]).ravel()
            holds[TRUE + 1 : TRUE + 1 + len(literals), number] = literals
        gates = list(enumerate(circuit.gates.tolist(), circuit.leaves))
        for node, (kind, left, right) in gates:
            holds[node] = holds[left] | holds[right] if kind == OR else holds[left] & holds[right]
        reached, sides = np.zeros_like(holds), []
        reached[circuit.root] = True
        for node, (kind, left, right) in reversed(gates):
            taken = reached[node] & holds[left], reached[node] & holds[right]
            reached[left] |= taken[0]
            reached[right] |= taken[1]
            if kind == OR:
                sides.append(taken)
        return sides[::-1]

    @exactly
    def _independent(self, logits):
        log_weights, slopes = self._scored(), np.zeros((len(self.states), self.case.outputs))
        for columns, log_probs in self._priors(logits):
            log_weights = log_weights + log_probs[self._chosen(columns)]
            slopes[:, columns] = self.states[:, columns] - np.exp(log_probs.astype(float))[: len(columns)]
        return log_weights, np.hstack([self.by_weights, slopes])

    def _scored(self):
        return (self.by_weights.astype(int).astype(object) * decimals(self.weights)).sum(axis=1) + Decimal(0)

    def _priors(self, logits):
        """For each sigmoid or softmax: its columns, and its options' log-probabilities."""
        for columns in self._read_choices():
            own = np.append(logits[columns], 0) if len(columns) == 1 else logits[columns]
            allowed = self._is_allowed(columns)
            yield (
                columns,
                log_softmax(decimals(np.where(allowed, own if allowed.sum() > 1 else 0, -np.inf)))[0],
            )

    def _read_choices(self):
        return [columns for columns in self.case.choices() if not self.is_dropped[columns[0]]]

    def _is_allowed(self, columns):
        """Which options the evidence leaves. A Boolean's are true and false."""
        given = self.given[columns]
        if len(columns) == 1:
            return np.array([given[0] != 0, given[0] != 1])
        return given == 1 if (given == 1).any() else given != 0

    def _chosen(self, columns):
        cells = self.states[:, columns]
        return (1 - cells[:, 0]).astype(int) if len(columns) == 1 else cells.argmax(axis=1)
