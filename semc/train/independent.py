"""A network's outputs by themselves: a sigmoid for each Boolean, and a softmax for each other variable."""

import math
from itertools import groupby

import numpy as np

from semc.logic.signature import Signature
from semc.query.arrays import UNKNOWN, cross_entropy, fix_logits, log_softmax, sigmoid


class Independent:
    """Every matrix has a column for each output."""

    def __init__(self, signature: Signature) -> None:
        width = len(signature.outputs)
        groups = ([column for column in group if column < width] for group in signature.groups)
        by_size = groupby(sorted(filter(None, groups), key=len), len)
        self.softmaxes = [np.array(list(same)) for _, same in by_size]  # each is (variables, values)
        self._is_member = np.zeros(width, np.bool_)
        for groups_of_size in self.softmaxes:
            self._is_member[groups_of_size] = True

    def fixed(self, logits: np.ndarray, known: np.ndarray | None) -> np.ndarray:
        """Logits under which what is known is certain."""
        if known is None:
            return logits
        fixed = fix_logits(logits, known)
        for groups in self.softmaxes:
            fixed[:, groups] = np.where(_is_possible(known, groups), logits[:, groups], -math.inf)
        return fixed

    def probs(self, logits: np.ndarray) -> np.ndarray:
        probs = sigmoid(logits)
        for groups in self.softmaxes:
            probs[:, groups] = np.exp(log_softmax(logits[:, groups])[0])
        return probs

    def best(self, scores: np.ndarray, threshold: float = 0) -> np.ndarray:
        """Each variable's likeliest value."""
        states = (scores > threshold).astype(np.int8)
        for groups in self.softmaxes:
            states[:, groups] = scores[:, groups].argmax(axis=2)[..., None] == np.arange(groups.shape[1])
        return states

    def cross_entropy(self, logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of each row's known labels, and its gradient. A label may just rule some values out."""
        booleans = np.where(self._is_member, UNKNOWN, labels) if self.softmaxes else labels
        loss = cross_entropy(logits, booleans)
        gradient = np.where(booleans == UNKNOWN, 0, sigmoid(logits) - booleans)
        for groups in self.softmaxes:
            own = logits[:, groups]
            log_probs, log_total = log_softmax(own)
            log_labelled, log_part = log_softmax(np.where(_is_possible(labels, groups), own, -math.inf))
            loss += (log_total - log_part).sum(axis=1)
            gradient[:, groups] = np.exp(log_probs) - np.exp(log_labelled)
        return loss, gradient


def _is_possible(known: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(rows, variables, values)."""
    cells = known[:, groups]
    return np.where((cells == 1).any(axis=2, keepdims=True), cells == 1, cells != 0)
