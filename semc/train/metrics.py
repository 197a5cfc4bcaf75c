"""Scoring predictions against labels. Evidence and unknown labels are not scored."""

from collections import Counter, defaultdict

import numpy as np

from semc.formats.tables.examples import Examples
from semc.query.arrays import UNKNOWN
from semc.train.data.task import Task, labelled
from semc.train.methods import Prediction

Metrics = dict[str, float]
TITLES = {
    "accuracy": "accuracy",
    "exact_match": "exact match",
    "violations": "violations",
    "violation_rate": "violation rate",
    "mean_wmc": "mean WMC",
    "auprc": "AU(PRC)",
}


def score(task: Task, rows: Examples, prediction: Prediction, with_auprc: bool = True) -> Metrics:
    states, probs, wmc = prediction
    known = (rows.states != UNKNOWN) & ~task.given
    right = (states == rows.states) | ~known
    if task.one_hot:
        chosen = np.where(task.given, -1, states if probs is None else probs).argmax(axis=1)
        has_class = ((rows.states == 1) & known).any(axis=1)
        hits = (rows.states[np.arange(len(rows)), chosen] == 1)[has_class]
    else:
        hits = right[known]
    evidence = np.where(task.given, rows.states, UNKNOWN) if task.given.any() else None
    broken = ~task.constraint.satisfied(states.astype(np.float32), given=evidence)
    metrics = {
        "accuracy": float(hits.sum() / max(1, len(hits))),
        "exact_match": float(right.all(axis=1).mean()),
        "violations": int(broken.sum()),
        "violation_rate": float(broken.mean()),
    }
    if wmc is not None:
        metrics["mean_wmc"] = float(wmc.mean())
    if probs is not None and with_auprc:
        counted = known & task.scored
        metrics["auprc"] = average_precision(rows.states[counted] == 1, probs[counted])
    return metrics


def average_precision(truth: np.ndarray, scores: np.ndarray) -> float:
    """The mean, over true entries, of the precision among all entries that score at least as high."""
    true_scores = np.sort(scores[truth])
    true_above = len(true_scores) - np.searchsorted(true_scores, true_scores)
    all_above = len(scores) - np.searchsorted(np.sort(scores), true_scores)
    return float((true_above / all_above).sum() / max(1, len(true_scores)))


def constant_prediction(task: Task) -> Prediction:
    """For each test row, the commonest training label among rows with the same evidence."""
    states = task.train.states[labelled(task.train, task.given)]
    frequency = (states == 1).sum(axis=0) / np.maximum((states != UNKNOWN).sum(axis=0), 1)
    by_evidence: dict[bytes, Counter[bytes]] = defaultdict(Counter)
    overall: Counter[bytes] = Counter()
    for state in np.where(states == UNKNOWN, frequency > 0.5, states).astype(np.int8):
        by_evidence[state[task.given].tobytes()][state.tobytes()] += 1
        overall[state.tobytes()] += 1
    commonest = {key: counts.most_common(1)[0][0] for key, counts in by_evidence.items()}
    default = overall.most_common(1)[0][0]
    test = task.test.states
    chosen = [np.frombuffer(commonest.get(state[task.given].tobytes(), default), np.int8) for state in test]
    is_given = task.given & (test != UNKNOWN)
    return Prediction(np.where(is_given, test, chosen), np.broadcast_to(frequency, test.shape))
