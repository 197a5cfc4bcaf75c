"""Local search for a set of columns with high affinity among themselves."""

import numpy as np
from numpy.typing import NDArray

_NEIGHBOURS = 96


def grown_cluster(affinity: NDArray[np.float32], start: int) -> np.ndarray:
    """From one column, add the best other and drop any that has become a burden, until neither helps."""
    own = affinity[start]
    near = np.flatnonzero(own > 0)
    if not len(near):
        return np.array([start])
    near = near[np.argsort(-own[near], kind="stable")[:_NEIGHBOURS]]
    # The first partner decides the rest, so it is the one that shares most friends with the start.
    shared = np.clip(affinity[np.ix_(near, near)], 0, own[near]).sum(axis=1)
    partner = near[(own[near] + shared).argmax()]
    sign = np.ones(len(own))  # 1 outside the cluster and -1 inside, so that sign × total is a move's gain
    sign[[start, partner]] = -1
    total = own.astype(np.float64) + affinity[partner]
    for _ in range(2 * len(own)):
        move = (gains := sign * total).argmax()
        if gains[move] <= 1e-9:
            break
        total += sign[move] * affinity[move]
        sign[move] = -sign[move]
    return np.flatnonzero(sign < 0)
