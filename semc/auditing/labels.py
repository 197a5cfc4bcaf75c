"""Which rules labels break. It needs no circuit: whole rows are evaluated, and a solver takes the others."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from semc.auditing.findings import Audit, Finding, heading_of_part, heading_of_rule, soft_rules
from semc.errors import CheckError
from semc.logic.evaluate import Bools, clauses_hold, formulas_hold
from semc.logic.formula import Formula, Or, Variable
from semc.logic.signature import Signature
from semc.logic.theory import Clauses, Theory
from semc.proof.completion import Completion, States, have_models, known_literals
from semc.proof.conflict import Switchboard, name_and_line

if TYPE_CHECKING:
    from semc.constraint import Constraint

_CHUNK_VALUES = 2**24
_CONFLICTS_EXPLAINED = 5


def audit_labels(subject: Constraint | Theory, labels: np.ndarray, examples: int = 3) -> Audit:
    """A row with unknown labels breaks a rule when no values for them would satisfy it.

    `labels` has the output columns, and then perhaps the derived ones and the sequences' ends.
    """
    theory = subject if isinstance(subject, Theory) else subject.theory
    states, completion = all_columns(theory.signature, labels), Completion(theory)
    broken = np.flatnonzero(~are_allowed(subject, states))
    soft = soft_rules(theory)
    judged = np.arange(len(states)) if soft else broken
    states[judged] = completion.with_defined_values(states[judged])

    def finding(heading: tuple[str, int, list[int]], rows: np.ndarray) -> Finding:
        return Finding(*heading, len(rows), rows[:examples].tolist())

    breaking = [broken[rows] for rows in breaking_rows(theory, completion, states[broken])]
    findings = [finding(heading_of_part(theory, part), rows) for part, rows in enumerate(breaking)]
    for rule in theory.domain_rules if len(broken) else ():
        if len(rows := broken[~completion.can_hold(rule.formula, states[broken])]):
            breaking.append(rows)
            findings.append(finding(heading_of_rule(theory, rule), rows))
    soft_findings = [
        finding(heading_of_rule(theory, rule), np.flatnonzero(~completion.can_hold(rule.formula, states)))
        for rule in soft
    ]
    unexplained = np.setdiff1d(broken, np.concatenate([broken[:0], *breaking]))
    return Audit(
        len(states),
        broken,
        sorted(findings, key=lambda found: -found.broken),
        sorted(soft_findings, key=lambda found: -found.broken),
        conflicts=_conflicts(theory, states, unexplained[:_CONFLICTS_EXPLAINED].tolist()),
        states={row: states[row] for found in findings + soft_findings for row in found.examples},
    )


def check_labels(constraint: Constraint, labels: np.ndarray, file: str) -> None:
    """Refuse labels that break the constraint, naming the first such row and the rule most often broken."""
    if are_allowed(constraint, all_columns(constraint.theory.signature, labels)).all():
        return
    audit = audit_labels(constraint, labels)
    worst = [
        f"; rule {found.rule!r} fails in {found.broken:,}" for found in audit.findings[:3] if found.broken
    ]
    raise CheckError(
        f"{file}, row {audit.broken[0] + 1}: the labels break the constraint, as {len(audit.broken):,} of "
        f"{audit.rows:,} rows do{''.join(worst)}. Correct the labels or the rule: `semc audit` says more"
    )


def all_columns(signature: Signature, labels: np.ndarray) -> States:
    """What the labels leave out is unknown. A position of a sequence has ended just if it has no value."""
    states = np.full((len(labels), len(signature.names)), -1, np.int8)
    states[:, : labels.shape[1]] = labels
    if labels.shape[1] <= signature.visible:
        for sequence in signature.sequences.values():
            for *values, end in sequence.groups:
                has_value, has_none = (labels[:, values] == 1).any(axis=1), ~labels[:, values].any(axis=1)
                states[:, end] = np.select([has_value, has_none], [0, 1], -1)
    return states


def are_allowed(subject: Constraint | Theory, states: States) -> Bools:
    """A circuit answers sooner than the source does, where the outputs are all that the labels state."""
    theory = subject if isinstance(subject, Theory) else subject.theory
    signature, outputs = theory.signature, len(theory.signature.outputs)
    if not isinstance(subject, Theory) and not signature.ends and (states[:, outputs:] < 0).all():
        return subject.satisfied(states[:, :outputs].astype(np.float32))
    is_whole = (states[:, : signature.visible + signature.ends] >= 0).all(axis=1) & (not signature.hidden)
    allowed = np.empty(len(states), np.bool_)
    formulas = [rule.formula for rule in (*theory.rules, *theory.domain_rules)]
    for rows in _chunks(np.flatnonzero(is_whole), len(theory.clauses.literals) + states.shape[1]):
        true = states[rows] == 1
        allowed[rows] = clauses_hold(theory.clauses, true).all(axis=0)
        allowed[rows] &= formulas_hold(formulas, theory.columns, true).all(axis=0)
    if not is_whole.all():
        allowed[~is_whole] = have_models(theory, states[~is_whole])
    return allowed


def breaking_rows(theory: Theory, completion: Completion, states: States) -> list[np.ndarray]:
    """For each clause, and then each rule."""
    if not len(states):
        return [np.arange(0)] * (len(theory.clauses) + len(theory.rules))
    formulas = [rule.formula for rule in theory.rules]
    if theory.domain_rules and (states < 0).any():  # an unknown column may then follow from a known one
        found, formulas = [], [*(_formula_of(theory, clause) for clause in theory.clauses), *formulas]
    else:
        found = _breaking_clauses(theory.clauses, states)
    return found + [np.flatnonzero(~completion.can_hold(formula, states)) for formula in formulas]


def _breaking_clauses(clauses: Clauses, states: States) -> list[np.ndarray]:
    # Each literal reads a column of its own, which says that it may be true.
    literals, width = clauses.literals, states.shape[1]
    split = replace(clauses, literals=np.where(literals > 0, literals, width - literals))
    broken_clauses, broken_rows = [], []
    for rows in _chunks(np.arange(len(states)), len(literals) + width):
        clause, row = np.nonzero(~clauses_hold(split, np.hstack([states[rows] != 0, states[rows] != 1])))
        broken_clauses.append(clause)
        broken_rows.append(rows[row])
    clause, row = np.concatenate(broken_clauses), np.concatenate(broken_rows)
    ends = np.cumsum(np.bincount(clause, minlength=len(clauses)))
    return np.split(row[np.argsort(clause, kind="stable")], ends)[:-1]


def _formula_of(theory: Theory, clause: list[int]) -> Formula:
    names = theory.signature.names
    return Or(Variable(names[x - 1]) if x > 0 else ~Variable(names[-x - 1]) for x in clause)


def _chunks(rows: np.ndarray, values_per_row: int) -> Iterator[np.ndarray]:
    step = max(8, _CHUNK_VALUES // values_per_row)
    return (rows[start : start + step] for start in range(0, len(rows), step))


def _conflicts(theory: Theory, states: States, rows: list[int]) -> dict[int, list[str]]:
    if not rows:
        return {}
    parts, conflicts = Switchboard(theory), {}
    for row in rows:
        chosen, _ = parts.conflict(known_literals(parts.symbols, states[row])) or ([], False)
        conflicts[row] = [name_and_line(theory, part)[0] for part in chosen]
    return conflicts
