"""Features and labels, one row an example."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from semc.errors import InputError, suggestion


@dataclass(frozen=True)
class Examples:
    file: str
    feature_names: tuple[str, ...]
    features: np.ndarray  # NaN where missing
    variables: tuple[str, ...]
    states: np.ndarray  # labels and evidence: int8 holding 0, 1, or -1 for unknown
    groups: np.ndarray | None = None  # rows of one group stay on one side of a split

    def __len__(self) -> int:
        return len(self.features)

    def take(self, index: np.ndarray) -> Examples:
        groups = None if self.groups is None else self.groups[index]
        return replace(self, features=self.features[index], states=self.states[index], groups=groups)

    def with_variables(self, names: Sequence[str]) -> Examples:
        columns = self._columns(names, self.variables, "label")
        return replace(self, variables=tuple(names), states=self.states[:, columns])

    def with_features(self, names: Sequence[str]) -> Examples:
        columns = self._columns(names, self.feature_names, "feature")
        return replace(self, feature_names=tuple(names), features=self.features[:, columns])

    def joined(self, other: Examples) -> Examples:
        features, states = np.vstack([self.features, other.features]), np.vstack([self.states, other.states])
        return replace(self, features=features, states=states, groups=None)

    def _columns(self, wanted: Sequence[str], present: tuple[str, ...], what: str) -> list[int]:
        columns = {name: column for column, name in enumerate(present)}
        for name in wanted:
            if name not in columns:
                raise InputError(f"{self.file}: no {what} is named {name!r}{suggestion(name, present)}")
        return [columns[name] for name in wanted]


def numbered(name: str, count: int) -> tuple[str, ...]:
    return tuple(f"{name}[{index}]" for index in range(count))
