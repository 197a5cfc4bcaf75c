"""A constraint's source: its variables, and the clauses and rules that must all hold."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semc.forks import cached_property
from semc.logic.formula import And, Bounds, Formula, Iff, Implies, Linear, Variable, postorder
from semc.logic.quoting import quoted
from semc.logic.signature import Signature, end_name


class Rule(NamedTuple):
    name: str  # the user's name for it, or else its text
    formula: Formula
    line: int = 0
    text: str = ""  # as written, if it was


@dataclass(frozen=True, eq=False)
class Tally:
    """For each weight of a score, the formulas that it counts. One that is listed twice counts twice."""

    formulas: tuple[tuple[Formula, ...], ...]


@dataclass(frozen=True)
class Transitions:
    """Weight (i, j) counts how often value j follows value i, in a declaration of one axis."""

    declaration: str


@dataclass(frozen=True)
class Last:
    """Weight i counts whether the last position of a sequence has value i."""

    declaration: str


class ScoreRule(NamedTuple):
    counts: Tally | Transitions | Last
    line: int = 0
    text: str = ""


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
    """A state is a model when some values of the hidden variables make every clause and rule hold.

    Those rules are `hard_rules`. Scores weigh the models, and rule none out.
    """

    signature: Signature
    clauses: Clauses = field(default_factory=Clauses.of)
    rules: tuple[Rule, ...] = ()
    scores: Mapping[str, ScoreRule] = field(default_factory=dict)  # one for each of the signature's
    indicated: tuple[Formula, ...] = ()  # for each indicator column, the formula that it equals

    @cached_property
    def domain_rules(self) -> tuple[Rule, ...]:
        """What the signature implies: each variable has one value, and a sequence that has ended stays so."""
        signature, names = self.signature, self.signature.names
        rules = []
        for group in (*signature.groups, *signature.hidden_groups):
            one = Linear([Variable(names[column]) for column in group], Bounds((1,) * len(group), 1, 1))
            rules.append(Rule(f"one of {names[group[0]]} to {names[group[-1]]}", one))
        for name, sequence in signature.sequences.items():
            ends = [Variable(end_name(name, position)) for position in range(sequence.shape[0])]
            links = [Implies(pair) for pair in pairwise(ends)]
            if sequence.values is None:
                cells = map(Variable, names[sequence.start : sequence.stop])
                links += [Implies((end, ~cell)) for end, cell in zip(ends, cells, strict=True)]
            rules.append(Rule(f"nothing follows the end of {name}", And(links)))
        return tuple(rules)

    @cached_property
    def hard_rules(self) -> tuple[Rule, ...]:
        """The user's rules, the domain rules, and the indicators' definitions."""
        names = self.signature.names[self.signature.compiled - len(self.indicated) :]
        definitions = [
            Rule(name, Iff((Variable(name), formula)))
            for name, formula in zip(names, self.indicated, strict=False)
        ]
        return (*self.rules, *self.domain_rules, *definitions)

    def indicator_formulas(self) -> dict[str, Formula]:
        """Each indicator's definition, with those of the earlier indicators that it speaks of written out."""
        names = self.signature.names[self.signature.compiled - len(self.indicated) : self.signature.compiled]
        definitions = dict(zip(names, self.indicated, strict=True))
        written: dict[int, Formula] = {}
        for part in postorder(self.indicated):
            if isinstance(part, Variable) and part.name in definitions:
                written[id(part)] = written[id(definitions[part.name])]
            else:
                written[id(part)] = part.with_args(written[id(arg)] for arg in part.args)
        return {name: written[id(formula)] for name, formula in definitions.items()}

    def with_indicators(self, formulas: Sequence[Formula]) -> Theory:
        """This theory with a further indicator column for each formula."""
        literals = self.clauses.literals
        shift = np.sign(literals) * (np.abs(literals) > self.signature.compiled) * len(formulas)
        return replace(
            self,
            signature=replace(self.signature, indicators=self.signature.indicators + len(formulas)),
            clauses=replace(self.clauses, literals=(literals + shift).astype(np.int32)),
            indicated=(*self.indicated, *formulas),
        )

    @property
    def columns(self) -> dict[str, int]:
        return self.signature.columns

    def clause_text(self, index: int) -> str:
        names = self.signature.names
        literals = [("not " if x < 0 else "") + quoted(names[abs(x) - 1]) for x in self.clauses[index]]
        return " or ".join(literals) or "false"
