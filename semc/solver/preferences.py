"""What the logits of each variable say by themselves, before any rule."""

import math

import numpy as np
from numpy.typing import NDArray

from semc.logic.evaluate import Bools
from semc.logic.signature import Signature
from semc.query.arrays import UNKNOWN
from semc.solver.rows import Rows, by_size


class Preferences:
    """`known` also has what infinite logits settle, and `logits` are finite."""

    def __init__(self, signature: Signature, rows: Rows) -> None:
        outputs = len(signature.outputs)
        self.known: NDArray[np.int8] = rows.known.copy()
        logits = np.pad(rows.logits, [(0, 0), (0, len(signature.names) - outputs)])
        self.known[logits == -math.inf] = 0
        self.known[logits == math.inf] = 1
        # Each variable's most probable value, whatever the others have.
        self.favourites: Bools = np.where(self.known == UNKNOWN, logits > 0, self.known == 1)
        for groups in by_size(signature.groups):
            before, own = rows.known[:, groups], logits[:, groups]
            is_infinite = own == math.inf  # several of these share their softmax between them
            is_out = (before == 0) | (own == -math.inf) | (is_infinite.any(2, keepdims=True) & ~is_infinite)
            self.known[:, groups] = np.where(is_out, 0, before)
            first_best = np.where(is_out, -math.inf, own).argmax(axis=2, keepdims=True)
            is_favourite = (np.arange(groups.shape[1]) == first_best) & ~is_out
            self.favourites[:, groups] = is_favourite | (before == 1)
        self.logits: NDArray[np.float64] = np.where(np.isinf(rows.logits), 0, rows.logits)
