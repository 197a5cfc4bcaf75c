"""The costs of soft rules, by maximum likelihood.

The model is the one that the constraint will serve: independent labels, each with a logit of its own,
conditioned on all the rules. So a soft rule that the other rules account for gets no cost.
"""

from collections import deque
from collections.abc import Callable, Collection, Mapping

import numpy as np

from semc.constraint import Constraint
from semc.engine import queries
from semc.mining.chance import Floats
from semc.mining.sample import Sample
from semc.query.forms import Context
from semc.query.libraries import NUMPY

_PRIOR_ROWS = 0.01  # the pull towards the first estimates, which decides what the labels leave open
_ITERATIONS, _MEMORY, _LONGEST_STEP = 300, 20, 2.0
_TOLERANCE = 0.02  # in standard errors
_FILLING_ROUNDS, _FILLED_CELLS = 10, 2_000_000


def fitted_costs(
    alpha: Constraint, sample: Sample, exceptions: Mapping[str, int], dropped: Collection[str]
) -> dict[str, float]:
    """For the soft rules that `exceptions` names. `dropped` ones cost nothing, and other scores stay put."""
    return _fit(alpha, sample, exceptions, dropped)[0]


def fitted_logits(alpha: Constraint, sample: Sample) -> Floats:
    return _fit(alpha, sample, {}, ())[1]


def _fit(
    alpha: Constraint, sample: Sample, exceptions: Mapping[str, int], dropped: Collection[str]
) -> tuple[dict[str, float], Floats]:
    signature, weights = alpha.signature, alpha.signature.score_weights
    is_label = np.ones(sample.width, np.bool_)
    for sequence in signature.sequences.values():
        is_label[sequence.start : sequence.stop] = False
    rules = [signature.scores[name].start for name in exceptions]
    fitted = np.concatenate([rules, weights + np.flatnonzero(is_label)]).astype(np.int64)
    trues, falses = sample.true_counts + 0.5, sample.false_counts + 0.5
    logits = np.where(is_label, np.log(trues / falses), 0)[None]

    def expectation(given: np.ndarray | None = None) -> Callable[[Floats], Floats]:
        """The mean of each fitted statistic, as a function of the parameters."""
        rows = logits if given is None else np.repeat(logits, len(given), axis=0)
        batch, _ = alpha.forms.read(NUMPY, rows, "logits", Context(given, dict.fromkeys(dropped, 0.0)))
        inputs = np.array(batch.inputs)

        def mean(parameters: Floats) -> Floats:
            inputs[:, fitted] = parameters
            flows = alpha.distribution.run(queries.MARGINALS, batch._replace(inputs=inputs))[1]
            return flows[:, fitted].mean(axis=0)

        return mean

    start = np.concatenate([[signature.scores[name].default[0] for name in exceptions], logits[0, is_label]])
    shares = sample.true_counts / np.maximum(sample.true_counts + sample.false_counts, 1)
    observed = np.concatenate([np.array(list(exceptions.values())) / sample.size, shares[is_label]])
    under_model = expectation()
    parameters = _matched(under_model, observed, start, start, sample.size)
    if sample.is_partial:  # expectation-maximisation, since unknown labels hide some exceptions
        rows = sample.states[:: 1 + sample.states.size // _FILLED_CELLS]
        given_labels = expectation(np.where(is_label, rows, -1))
        for _ in range(_FILLING_ROUNDS):
            parameters = _matched(under_model, given_labels(parameters), parameters, start, len(rows))
    logits[0, is_label] = parameters[len(rules) :]
    return dict(zip(exceptions, (-parameters[: len(rules)]).tolist(), strict=True)), logits[0]


def _matched(
    mean: Callable[[Floats], Floats], observed: Floats, point: Floats, prior: Floats, rows: int
) -> Floats:
    """The parameters under which the means are those observed, by L-BFGS. The likelihood is concave."""

    def slope(parameters: Floats) -> Floats:
        return mean(parameters) - observed + _PRIOR_ROWS / rows * (parameters - prior)

    variance = observed * (1 - observed) + 1 / rows
    history: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
    gradient = slope(point)
    for _ in range(_ITERATIONS):
        if np.abs(gradient / np.sqrt(variance / rows)).max(initial=0) < _TOLERANCE:
            break
        step = -_inverse_hessian_times(gradient, history, variance)
        step *= min(1, _LONGEST_STEP / np.abs(step).max())
        while (following := slope(point + step)) @ step > -0.5 * (gradient @ step):
            step *= 0.4  # it went far past the lowest point
        if (following - gradient) @ step > 0:
            history.append((step, following - gradient))
        point, gradient = point + step, following
    return point


def _inverse_hessian_times(vector: Floats, history: deque[tuple[Floats, Floats]], diagonal: Floats) -> Floats:
    shares = []
    for step, change in reversed(history):
        shares.append(step @ vector / (step @ change))
        vector = vector - shares[-1] * change
    vector = vector / diagonal
    if history:
        step, change = history[-1]
        vector *= step @ change / (change @ (change / diagonal))
    for (step, change), share in zip(history, reversed(shares), strict=True):
        vector = vector + (share - change @ vector / (step @ change)) * step
    return vector
