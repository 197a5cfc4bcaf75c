"""What a constraint speaks of: its variables, their values, and its scores.

A circuit has one Boolean column for each Boolean variable, and one for each value of any other. The
columns come in this order:

| Columns | Hold |
|---|---|
| `outputs` | What the network gives a logit for |
| `derived` | What the outputs determine |
| ends | For each position of each sequence: whether the sequence has ended before it |
| indicators | Whether a formula holds, for scores that no gate of the circuit stands for |
| `hidden` | What the rules mention, and compiling projects away |
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semc.forks import cached_property

Values = tuple[str, ...] | range
MOST_AXES = 32
END = "<end>"  # in the name of an end column, where a value would stand


def end_name(sequence: str, position: int) -> str:
    return f"{sequence}[{position}]={END}"


class Declaration(NamedTuple):
    """An array of variables, or one variable with several values. Its columns run row by row, values last."""

    start: int
    shape: tuple[int, ...]
    values: Values | None = None  # None for Booleans
    first_end: int | None = None  # for a sequence: the end column of position 0, which the others follow

    @property
    def column_shape(self) -> tuple[int, ...]:
        return self.shape if self.values is None else (*self.shape, len(self.values))

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.column_shape)

    @property
    def groups(self) -> list[tuple[int, ...]]:
        """For each variable, the columns of which exactly one is true. In a sequence, its end is the last."""
        if self.values is None:
            return []
        size = len(self.values)
        groups = [tuple(range(first, first + size)) for first in range(self.start, self.stop, size)]
        if self.first_end is None:
            return groups
        return [(*group, end) for end, group in enumerate(groups, self.first_end)]


class Score(NamedTuple):
    """Real weights. Each multiplies a state's probability by exp(weight × how many of its formulas hold)."""

    start: int  # its weights are numbered from here, row by row, among those of all scores
    shape: tuple[int, ...]
    default: tuple[float, ...]  # one for each weight
    is_cost: bool = False  # a soft rule: its one formula is the rule's negation, and its weight is -cost
    is_fixed: bool = False  # training leaves it at its default

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape)


@dataclass(frozen=True, eq=False)
class Signature:
    outputs: tuple[str, ...]
    derived: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    declarations: Mapping[str, Declaration] = field(default_factory=dict)  # lone Booleans need none
    softmax: tuple[tuple[int, ...], ...] = ()  # Boolean outputs that `with_softmax` has grouped
    scores: Mapping[str, Score] = field(default_factory=dict)
    indicators: int = 0
    file_weights: NDArray[np.float64] | None = None  # (outputs, 2): DIMACS weights for true and false
    # Their starts count from the first hidden column, so that they stay put when indicators are added.
    hidden_declarations: Mapping[str, Declaration] = field(default_factory=dict)

    @cached_property
    def sequences(self) -> dict[str, Declaration]:
        return {name: found for name, found in self.declarations.items() if found.first_end is not None}

    @cached_property
    def visible(self) -> int:
        """How many columns can be given and queried."""
        return len(self.outputs) + len(self.derived)

    @cached_property
    def ends(self) -> int:
        return sum(sequence.shape[0] for sequence in self.sequences.values())

    @cached_property
    def compiled(self) -> int:
        """How many columns the circuit has."""
        return self.visible + self.ends + self.indicators

    @cached_property
    def score_weights(self) -> int:
        return max((score.stop for score in self.scores.values()), default=0)

    @cached_property
    def groups(self) -> list[tuple[int, ...]]:
        """Every set of columns of which a model has exactly one, because they are one variable's values."""
        return [*self.softmax, *(group for found in self.declarations.values() for group in found.groups)]

    @cached_property
    def hidden_groups(self) -> list[tuple[int, ...]]:
        """Likewise among the hidden columns, which the circuit does not have."""
        groups = (group for found in self.hidden_declarations.values() for group in found.groups)
        return [tuple(self.compiled + column for column in group) for group in groups]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of every column."""
        ends = [
            end_name(name, position)
            for name, sequence in sorted(self.sequences.items(), key=lambda item: item[1].first_end or 0)
            for position in range(sequence.shape[0])
        ]
        indicators = [f"<indicator {number}>" for number in range(self.indicators)]
        return (*self.outputs, *self.derived, *ends, *indicators, *self.hidden)

    @cached_property
    def columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.names)}
