"""Softmax groups: columns that are one categorical output, and not independent ones.

Once the constraint makes exactly one column of a group true, conditioning a categorical output and
conditioning independent outputs with the same logits give one distribution. Only the loss differs.
"""

import math
from collections.abc import Sequence

import numpy as np

from semc.engine.engine import Array
from semc.engine.resident import resident
from semc.query.arrays import log_softmax, namespace


class Groups:
    def __init__(self, groups: Sequence[Sequence[int]], variables: int) -> None:
        self.groups = tuple(map(tuple, groups))
        widest = max(map(len, groups))
        # Short groups are padded with an extra column, which `gather` fills.
        members = np.array([[*group, *[variables] * (widest - len(group))] for group in groups])
        origin = np.arange(variables + 1)
        origin[members] = variables + np.arange(members.size).reshape(members.shape)
        self._shape = members.shape
        self._indices: dict[object, tuple[Array, Array]] = {"cpu": (members.ravel(), origin[:-1])}

    def gather(self, x: Array, padding: float = -math.inf) -> Array:
        """(rows, groups, members)."""
        xp = namespace(x)
        padded = xp.concat([x, xp.full_like(x[:, :1], padding)], axis=1)
        return padded[:, self._on(x)[0]].reshape(len(x), *self._shape)

    def scatter(self, grouped: Array, others: Array) -> Array:
        """`others`, with each group's columns replaced."""
        flat = grouped.reshape(len(others), math.prod(self._shape))
        return namespace(others).concat([others, flat], axis=1)[:, self._on(others)[1]]

    def normalise(self, logits: Array) -> Array:
        """Log-probabilities within each group. Two certain members stay certain, and so leave no model."""
        xp, grouped = namespace(logits), self.gather(logits)
        clash = xp.sum(grouped == math.inf, axis=-1, keepdims=True) > 1
        return self.scatter(xp.where(clash, grouped, log_softmax(grouped)[0]), logits)

    def _on(self, x: Array) -> tuple[Array, Array]:
        if x.device not in self._indices:
            members, origin = (resident(index, x) for index in self._indices["cpu"])
            self._indices[x.device] = members, origin
        return self._indices[x.device]
