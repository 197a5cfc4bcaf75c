"""Scoring predictions against labels. Evidence and unknown labels are not scored."""

from collections import Counter, defaultdict

import numpy as np

from semc.formats.tables.examples import Examples
from semc.query.arrays import UNKNOWN
from semc.train.data.splits import Splits, labelled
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


def score(splits: Splits, rows: Examples, prediction: Prediction, with_auprc: bool = True) -> Metrics:
    states, probs, wmc = prediction
    known = (rows.states != UNKNOWN) & ~splits.given
    right = (states == rows.states) | ~known
    scores = states if probs is None else probs
    groups = [np.flatnonzero(~splits.given)] if splits.one_hot else _value_groups(splits)
    is_single = np.ones(len(splits.given), np.bool_)
    for group in groups:
        is_single[group] = False
    hits = np.concatenate(
        [
            right[known & is_single],
            *(_top_is_right(scores[:, group], rows.states[:, group]) for group in groups),
        ]
    )
    evidence = np.where(splits.given, rows.states, UNKNOWN) if splits.given.any() else None
    broken = ~splits.constraint.satisfied(states.astype(np.float32), given=evidence)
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


def _value_groups(splits: Splits) -> list[np.ndarray]:
    """The columns of each predicted variable that has several values."""
    width = len(splits.given)
    groups = (np.array(group) for group in splits.constraint.artifact.signature.groups)
    outputs = (group[group < width] for group in groups)
    return [group for group in outputs if len(group) and not splits.given[group].any()]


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
    for state in np.where(states == UNKNOWN, frequency > 0.5, states).astype(np.int8):
        by_evidence[state[splits.given].tobytes()][state.tobytes()] += 1
        overall[state.tobytes()] += 1
    commonest = {key: counts.most_common(1)[0][0] for key, counts in by_evidence.items()}
    default = overall.most_common(1)[0][0]
    test = splits.test.states
    chosen = [np.frombuffer(commonest.get(state[splits.given].tobytes(), default), np.int8) for state in test]
    is_given = splits.given & (test != UNKNOWN)
    return Prediction(np.where(is_given, test, chosen), np.broadcast_to(frequency, test.shape))
