"""Which of a constraint's rules labels break, and which carry the loss of predictions.

The rules of a theory are its clauses, then its named rules.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from semc.artifact.file import Artifact
from semc.build.request import build_theory
from semc.constraint import Constraint
from semc.errors import CheckError
from semc.logic.evaluate import clauses_hold, rules_hold
from semc.logic.formula import variables_in
from semc.logic.theory import Clauses, Theory
from semc.options import Options
from semc.query.arrays import UNKNOWN, fix_logits, softplus

_CHUNK_VALUES = 2**24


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
    findings: list[Finding]  # one for each rule, worst first
    loss: float | None = None


def audit_labels(constraint: Constraint, states: np.ndarray, examples: int = 3) -> Audit:
    """A row with unknown labels breaks a rule when no values for them would satisfy it."""
    theory = constraint.theory
    broken = np.flatnonzero(~constraint.satisfied(states.astype(np.float32)))
    findings = [
        Finding(*_describe(theory, index), len(rows), broken[rows[:examples]].tolist())
        for index, rows in enumerate(_breaking_rows(constraint, states[broken]))
    ]
    return Audit(len(states), broken, sorted(findings, key=lambda finding: -finding.broken))


def audit_predictions(constraint: Constraint, logits: np.ndarray, examples: int = 3) -> Audit:
    """Rules that share variables overlap, so their losses need not add up to the whole constraint's."""
    theory, states = constraint.theory, (logits > 0).astype(np.int8)
    findings, breaking = [], _breaking_rows(constraint, states)
    for index, (loss, rows) in enumerate(zip(_losses(constraint, logits), breaking, strict=True)):
        worst = [int(row) for row in np.argsort(-loss, kind="stable")[:examples] if loss[row] > 0]
        findings.append(Finding(*_describe(theory, index), len(rows), worst, float(loss.mean())))
    return Audit(
        len(logits),
        np.flatnonzero(~constraint.satisfied(states)),
        sorted(findings, key=lambda finding: -(finding.loss or 0)),
        float(constraint.loss(logits=logits).mean()),
    )


def check_labels(constraint: Constraint, states: np.ndarray, file: str) -> None:
    """Refuse labels that break the constraint, naming the first such row and the rule most often broken."""
    if constraint.satisfied(states.astype(np.float32)).all():
        return
    audit = audit_labels(constraint, states)
    worst = [
        f"; rule {found.rule!r} fails in {found.broken:,}" for found in audit.findings[:3] if found.broken
    ]
    raise CheckError(
        f"{file}, row {audit.broken[0] + 1}: the labels break the constraint, as {len(audit.broken):,} of "
        f"{audit.rows:,} rows do{''.join(worst)}. Correct the labels or the rule: `semc audit` says more"
    )


def _describe(theory: Theory, index: int) -> tuple[str, int, list[int]]:
    if index < len(theory.clauses):
        name, line = theory.clause_text(index), int(theory.clauses.lines[index])
        columns = {abs(literal) - 1 for literal in theory.clauses[index]}
    else:
        name, formula, line, _ = theory.rules[index - len(theory.clauses)]
        columns = {theory.columns[variable.name] for variable in variables_in([formula])}
    return name, line, sorted(column for column in columns if column < len(theory.signature.outputs))


def _breaking_rows(constraint: Constraint, states: np.ndarray) -> list[np.ndarray]:
    """For each rule."""
    theory = constraint.theory
    count = len(theory.clauses) + len(theory.rules)
    if not len(states):
        return [np.arange(0)] * count
    if theory.signature.hidden or (states == UNKNOWN).any():
        logits = fix_logits(np.zeros(states.shape), states)
        return [np.flatnonzero(loss == np.inf) for loss in _losses(constraint, logits)]
    step = max(1, _CHUNK_VALUES // max(1, count))
    pairs = []
    for start in range(0, len(states), step):
        chunk = states[start : start + step] == 1
        holds = np.vstack([clauses_hold(theory.clauses, chunk), rules_hold(theory, chunk)])
        pairs.append(np.argwhere(~holds) + np.array([0, start]))
    rules, rows = np.concatenate(pairs).T
    ends = np.cumsum(np.bincount(rules, minlength=count))
    return np.split(rows[np.argsort(rules, kind="stable")], ends)[:-1]


def _losses(constraint: Constraint, logits: np.ndarray) -> Iterator[np.ndarray]:
    """Each rule's own semantic loss, for each row."""
    theory = constraint.theory
    for clause in theory.clauses:
        yield _clause_loss(set(clause), logits)
    if len(theory.rules) == 1 and not len(theory.clauses):
        yield constraint.loss(logits=logits)
        return
    for rule in theory.rules:
        built = build_theory(replace(theory, clauses=Clauses.of(), rules=(rule,)), Options(allow_unsat=True))
        yield Constraint(Artifact(built.data, rule.name)).loss(logits=logits)


def _clause_loss(clause: set[int], logits: np.ndarray) -> np.ndarray:
    """Summed over which literal is the first true one, so that nothing cancels."""
    if any(-literal in clause or abs(literal) > logits.shape[1] for literal in clause):
        return np.zeros(len(logits))  # always true, or a hidden variable can make it so
    log_true, log_false = np.full(len(logits), -np.inf), np.zeros(len(logits))
    for literal in clause:
        logit = np.sign(literal) * logits[:, abs(literal) - 1]
        log_true = np.logaddexp(log_true, log_false - softplus(-logit))
        log_false -= softplus(logit)
    return np.maximum(-log_true, 0)
