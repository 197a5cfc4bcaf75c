"""A constraint's source: its variables, and the clauses and rules that must all hold."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semc.logic.formula import Formula
from semc.logic.signature import Signature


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

    signature: Signature
    clauses: Clauses = field(default_factory=Clauses.of)
    rules: tuple[Rule, ...] = ()

    @property
    def columns(self) -> dict[str, int]:
        return self.signature.columns

    @property
    def variables(self) -> tuple[str, ...]:
        return self.signature.outputs

    @property
    def arrays(self) -> dict[str, tuple[int, tuple[int, ...]]]:
        return {name: (found.start, found.shape) for name, found in self.signature.declarations.items()}

    def clause_text(self, index: int) -> str:
        names = self.signature.names
        literals = [("not " if x < 0 else "") + names[abs(x) - 1] for x in self.clauses[index]]
        return " or ".join(literals) or "false"
