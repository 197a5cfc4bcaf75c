"""What mining gives."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from semc.files import write_atomically
from semc.formats.notes import counted
from semc.logic.formula import Formula
from semc.logic.signature import Score
from semc.logic.theory import Rule, ScoreRule, Tally, Theory
from semc.mining.held_out import HeldOut
from semc.mining.phrasing import Kind


@dataclass(frozen=True)
class MinedRule:
    name: str
    kind: Kind
    text: str  # in the constraint language
    support: int  # how many rows put it to the test, and obey it
    exceptions: int  # how many rows break it
    cost: float | None  # None for a hard rule
    formula: Formula = field(repr=False, compare=False)


def with_rules(known: Theory, rules: Sequence[MinedRule]) -> Theory:
    hard, weights, scores = list(known.rules), dict(known.signature.scores), dict(known.scores)
    start = known.signature.score_weights
    for rule in rules:
        if rule.cost is None:
            hard.append(Rule(rule.name, rule.formula, text=rule.text))
        else:
            weights[rule.name] = Score(start, (), (-rule.cost,), is_cost=True)
            scores[rule.name] = ScoreRule(Tally(((~rule.formula,),)), text=rule.text)
            start += 1
    return Theory(
        replace(known.signature, scores=weights), known.clauses, tuple(hard), scores, known.indicated
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Mined(Theory):
    """The known constraint with the rules that were found. Pass it wherever a constraint's source goes."""

    known: Theory
    found: tuple[MinedRule, ...]
    left_out: tuple[MinedRule, ...]  # they hold, but with them the constraint would not compile
    constant: tuple[str, ...]  # the columns that never change, of which nothing can be learnt
    rows: int
    held_out: HeldOut | None

    def to_yaml(self, *, only_new: bool = False) -> str:
        """A constraint file. Unless `only_new`, it has the known rules too."""
        from semc.mining.writing import yaml_text

        return yaml_text(self, only_new)

    def save(self, path: str | os.PathLike[str], *, only_new: bool = False) -> None:
        write_atomically(Path(path), self.to_yaml(only_new=only_new).encode())

    def summary(self) -> list[str]:
        soft = sum(rule.cost is not None for rule in self.found)
        rules = counted(len(self.found), "rule") + (f" ({soft:,} soft)" if soft else "")
        lines = [f"{rules} from {counted(self.rows, 'row')}"]
        if held := self.held_out:
            low, high = held.interval
            lines.append(
                f"Expect {held.share:.2%} of future rows to break the hard rules (95% interval {low:.2%} to "
                f"{high:.2%}), as {held.broken:,} of {held.rows:,} held-out rows did"
            )
        if self.left_out:
            lines.append(f"{counted(len(self.left_out), 'more rule')} left out, so that the rest compile")
        return lines

    def __repr__(self) -> str:
        return f"<Mined: {self.summary()[0]}>"

    def __str__(self) -> str:
        return self.to_yaml()
