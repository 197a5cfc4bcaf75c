"""A constraint's source: its variables, and the clauses and rules that must all hold."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semc.logic.formula import Formula


class ArraySpan(NamedTuple):
    """Where an array's variables lie: `prod(shape)` columns from `start`, row by row."""

    start: int
    shape: tuple[int, ...]


class Rule(NamedTuple):
    name: str  # the user's name for it, or else its text
    formula: Formula
    line: int = 0


@dataclass(frozen=True, eq=False)
class Clauses:
    """Clauses in flat arrays, since files hold millions. Literal ±(c + 1) speaks of column c."""

    literals: NDArray[np.int32]
    starts: NDArray[np.int64]  # clause i is literals[starts[i]:starts[i + 1]]
    lines: NDArray[np.int32]

    @classmethod
    def of(cls, clauses: Sequence[Sequence[int]] = (), lines: Iterable[int] | None = None) -> Clauses:
        return cls(
            np.fromiter(chain.from_iterable(clauses), np.int32),
            np.cumsum([0, *map(len, clauses)], dtype=np.int64),
            np.zeros(len(clauses), np.int32) if lines is None else np.fromiter(lines, np.int32),
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[list[int]]:
        literals = self.literals.tolist()
        return (literals[start:stop] for start, stop in pairwise(self.starts.tolist()))

    def __getitem__(self, index: int) -> list[int]:
        return self.literals[self.starts[index] : self.starts[index + 1]].tolist()


@dataclass(frozen=True, eq=False)
class Theory:
    """A state is a model when some values of the hidden variables make every clause and rule hold."""

    variables: tuple[str, ...]
    clauses: Clauses = field(default_factory=Clauses.of)
    rules: tuple[Rule, ...] = ()
    arrays: Mapping[str, ArraySpan] = field(default_factory=dict)
    hidden: tuple[str, ...] = ()  # projected away; their columns follow those of `variables`
    weights: NDArray[np.float64] | None = None  # (variables, 2): the file's weights for true and false

    @cached_property
    def columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.variables + self.hidden)}

    def clause_text(self, index: int) -> str:
        names = [
            ("not " if literal < 0 else "") + self._name(abs(literal) - 1) for literal in self.clauses[index]
        ]
        return " or ".join(names) or "false"

    def _name(self, column: int) -> str:
        shown = len(self.variables)
        return self.variables[column] if column < shown else self.hidden[column - shown]
