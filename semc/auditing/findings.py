"""What an audit finds. The rules of a theory are its clauses, then its named rules."""

from dataclasses import dataclass, field

import numpy as np

from semc.logic.formula import Formula, variables_in
from semc.logic.theory import Rule, Tally, Theory
from semc.proof.conflict import name_and_line

_RULES_SHOWN = 10


@dataclass(frozen=True)
class Finding:
    """About one rule."""

    rule: str
    line: int
    columns: list[int]  # of the variables that it mentions
    broken: int  # how many rows break it
    examples: list[int]  # rows, from 0: the first that break it, or those with the most loss
    loss: float | None = None  # the mean semantic loss of this rule alone


@dataclass(frozen=True)
class Audit:
    rows: int
    broken: np.ndarray  # the rows that break the whole constraint
    findings: list[Finding]  # one for each hard rule, worst first
    soft: list[Finding]  # likewise for the soft rules, which a row may break
    loss: float | None = None
    # For the first broken rows that break no single rule: rules that cannot hold together there.
    conflicts: dict[int, list[str]] = field(default_factory=dict)
    # The rows that the findings give as examples, over all columns, with the derived values that follow.
    states: dict[int, np.ndarray] = field(default_factory=dict)

    def __repr__(self) -> str:
        lines = [f"{len(self.broken):,} of {self.rows:,} rows break the constraint"]
        lines[0] += "" if self.loss is None else f"; mean loss {self.loss:.6g}"
        worst = [(found, "") for found in self.findings] + [(found, " (soft)") for found in self.soft]
        worst = [(found, kind) for found, kind in worst if found.examples]
        for found, kind in worst[:_RULES_SHOWN]:
            loss = "" if found.loss is None else f", mean loss {found.loss:.6g}"
            lines.append(f"  {found.rule}{kind}: broken in {found.broken:,}{loss}; see rows {found.examples}")
        if len(worst) > _RULES_SHOWN:
            lines.append(f"  and {len(worst) - _RULES_SHOWN:,} more")
        return "\n".join(lines)


def soft_rules(theory: Theory) -> list[Rule]:
    rules = []
    for name, score in theory.signature.scores.items():
        counts, line, text = theory.scores[name]
        if score.is_cost and isinstance(counts, Tally):
            ((is_broken,),) = counts.formulas
            rules.append(Rule(name, ~is_broken, line, text))
    return rules


def heading_of_part(theory: Theory, part: int) -> tuple[str, int, list[int]]:
    """The first fields of a finding."""
    if part >= len(theory.clauses):
        return heading_of_rule(theory, theory.rules[part - len(theory.clauses)])
    columns = {abs(literal) - 1 for literal in theory.clauses[part]}
    return *name_and_line(theory, part), _shown(theory, columns)


def heading_of_rule(theory: Theory, rule: Rule) -> tuple[str, int, list[int]]:
    return rule.name, rule.line, _shown(theory, {theory.columns[name] for name in names_in(rule.formula)})


def names_in(formula: Formula) -> set[str]:
    return {variable.name for variable in variables_in([formula])}


def _shown(theory: Theory, columns: set[int]) -> list[int]:
    return sorted(column for column in columns if column < theory.signature.visible + theory.signature.ends)
