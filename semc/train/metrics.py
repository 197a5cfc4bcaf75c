"""Scoring predictions against labels. Evidence and unknown labels are not scored."""

from collections import Counter, defaultdict

import numpy as np

from semc.formats.tables.examples import Examples
from semc.logic.signature import Signature
from semc.query.arrays import UNKNOWN
from semc.train.data.splits import Splits, labelled
from semc.train.independent import Independent
from semc.train.methods import Prediction
from semc.train.model import Model
from semc.train.states import are_valid

Metrics = dict[str, float]
TITLES = {
    "accuracy": "accuracy",
    "exact_match": "exact match",
    "violations": "violations",
    "violation_rate": "violation rate",
    "mean_wmc": "mean WMC",
    "auprc": "AU(PRC)",
}


def evaluate(model: Model, splits: Splits, rows: Examples, with_auprc: bool = True) -> Metrics:
    """Where mined rules leave a row's evidence no state, nothing is predicted, and the row is a miss."""
    if model.method.constraint is splits.constraint or not splits.given.any():
        return score(splits, rows, model.predict(rows), with_auprc)
    states = np.where(splits.given, rows.states, UNKNOWN).astype(np.int8)
    possible = np.flatnonzero(are_valid(model.method.constraint, states))
    probs, wmc = np.zeros(states.shape), np.zeros(len(states))
    if len(possible):
        states[possible], probs[possible], wmc[possible] = model.predict(rows.take(possible))
    return score(splits, rows, Prediction(states, probs, wmc), with_auprc)


def score(splits: Splits, rows: Examples, prediction: Prediction, with_auprc: bool = True) -> Metrics:
    states, probs, wmc = prediction
    is_stated = rows.states != UNKNOWN
    known, outputs = is_stated & ~splits.given, len(splits.constraint.variables)
    if known[:, :outputs].any():  # derived labels would count the same mistakes again
        known[:, outputs:] = False
    right = (states == rows.states) | ~known
    labels = np.where(known, rows.states, UNKNOWN)
    if splits.one_hot:
        scores = states if probs is None else probs
        hits = _top_is_right(scores[:, ~splits.given], labels[:, ~splits.given])
    else:
        hits = _variables_are_right(splits.constraint.signature, states, labels)
    contradicts = (is_stated & splits.given & (states != rows.states)).any(axis=1)
    broken = ~are_valid(splits.constraint, states) | contradicts
    metrics = {
        "accuracy": float(hits.sum() / max(1, len(hits))),
        "exact_match": float(right.all(axis=1).mean()),
        "violations": int(broken.sum()),
        "violation_rate": float(broken.mean()),
    }
    if wmc is not None:
        metrics["mean_wmc"] = float(wmc.mean())
    if probs is not None and with_auprc:
        counted = known & splits.scored
        metrics["auprc"] = average_precision(rows.states[counted] == 1, probs[counted])
    return metrics


def _variables_are_right(signature: Signature, states: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each known label. A variable with several values is judged by the column of its true value."""
    is_member = np.zeros(labels.shape[1], np.bool_)
    is_member[[column for group in signature.groups for column in group]] = True
    return (states == labels)[np.where(is_member, labels == 1, labels != UNKNOWN)]


def _top_is_right(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each row whose label says which column is true."""
    is_right = labels[np.arange(len(labels)), scores.argmax(axis=1)] == 1
    return is_right[(labels == 1).any(axis=1)]


def average_precision(truth: np.ndarray, scores: np.ndarray) -> float:
    """The mean, over true entries, of the precision among all entries that score at least as high."""
    true_scores = np.sort(scores[truth])
    true_above = len(true_scores) - np.searchsorted(true_scores, true_scores)
    all_above = len(scores) - np.searchsorted(np.sort(scores), true_scores)
    return float((true_above / all_above).sum() / max(1, len(true_scores)))


def constant_prediction(splits: Splits) -> Prediction:
    """For each test row, the commonest training label among rows with the same evidence."""
    states = splits.train.states[labelled(splits.train, splits.given)]
    frequency = (states == 1).sum(axis=0) / np.maximum((states != UNKNOWN).sum(axis=0), 1)
    by_evidence: dict[bytes, Counter[bytes]] = defaultdict(Counter)
    overall: Counter[bytes] = Counter()
    signature, commonest_values = splits.constraint.signature, np.full(len(frequency), UNKNOWN)
    if not signature.derived:  # with them, a guess at one unknown label could contradict the others
        outputs = len(signature.outputs)
        commonest_values[:outputs] = Independent(signature).best(frequency[None, :outputs], 0.5)[0]
    for state in np.where(states == UNKNOWN, commonest_values, states).astype(np.int8):
        by_evidence[state[splits.given].tobytes()][state.tobytes()] += 1
        overall[state.tobytes()] += 1
    commonest = {key: counts.most_common(1)[0][0] for key, counts in by_evidence.items()}
    default = overall.most_common(1)[0][0]
    test = splits.test.states
    chosen = [np.frombuffer(commonest.get(state[splits.given].tobytes(), default), np.int8) for state in test]
    is_given = splits.given & (test != UNKNOWN)
    return Prediction(np.where(is_given, test, chosen), np.broadcast_to(frequency, test.shape))
