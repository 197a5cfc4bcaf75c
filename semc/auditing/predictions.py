"""Which rules carry the loss of predictions."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from semc.api import compile
from semc.auditing.findings import Audit, Finding, heading_of_part, heading_of_rule, names_in, soft_rules
from semc.auditing.labels import all_columns, are_allowed, breaking_rows
from semc.logic.signature import Signature
from semc.logic.theory import Rule, Theory
from semc.proof.completion import Completion
from semc.proof.derived import Definition, definitions

if TYPE_CHECKING:
    from semc.constraint import Constraint


Lengths = dict[str, np.ndarray]  # by sequence, where rows are shorter than declared


def audit_predictions(
    constraint: Constraint, logits: np.ndarray, examples: int = 3, lengths: Lengths | None = None
) -> Audit:
    """Rules that share variables overlap, so their losses need not add up to the whole constraint's."""

    def loss_under(alpha: Constraint) -> np.ndarray:
        return np.reshape(alpha.loss(logits=logits, lengths=lengths or None), len(logits))

    theory, whole_loss = constraint.theory, loss_under(constraint)
    completion, defining, groups = Completion(theory), definitions(theory), _softmaxes(theory.signature)
    predicted = all_columns(theory.signature, _likeliest(theory.signature, logits, lengths or {}))
    states = completion.with_defined_values(predicted)
    group_of = {column: group for group in groups for column in group}

    def loss_of_rule(rule: Rule) -> np.ndarray:
        if len(theory.rules) == 1 and not len(theory.clauses) and not theory.scores:
            return whole_loss
        return loss_under(
            compile(_alone(theory, rule, defining), allow_unsat=True, split=not constraint.exact)
        )

    def finding(heading: tuple[str, int, list[int]], broken: int, loss: np.ndarray) -> Finding:
        worst = [int(row) for row in np.argsort(-loss, kind="stable")[:examples] if loss[row] > 0]
        return Finding(*heading, broken, worst, float(loss.mean()))

    findings = []
    for part, rows in enumerate(breaking_rows(theory, completion, states)):
        if part < len(theory.clauses):
            loss = _clause_loss(set(theory.clauses[part]), logits, group_of)
        else:
            loss = loss_of_rule(theory.rules[part - len(theory.clauses)])
        findings.append(finding(heading_of_part(theory, part), len(rows), loss))
    soft = []
    for rule in soft_rules(theory):
        broken = int((~completion.can_hold(rule.formula, states)).sum())
        soft.append(finding(heading_of_rule(theory, rule), broken, loss_of_rule(rule)))
    return Audit(
        len(logits),
        np.flatnonzero(~are_allowed(constraint, predicted)),
        sorted(findings, key=lambda found: -(found.loss or 0)),
        sorted(soft, key=lambda found: -(found.loss or 0)),
        float(whole_loss.mean()),
    )


def _softmaxes(signature: Signature) -> list[tuple[int, ...]]:
    """The output columns of each variable with several values."""
    groups = (tuple(c for c in group if c < len(signature.outputs)) for group in signature.groups)
    return [group for group in groups if group]


def _likeliest(signature: Signature, logits: np.ndarray, lengths: Lengths) -> np.ndarray:
    """Each variable's own likeliest value."""
    states = np.zeros((len(logits), signature.visible + signature.ends), np.int8)
    states[:, : logits.shape[1]] = logits > 0
    states[:, logits.shape[1] : signature.visible] = -1
    for group in _softmaxes(signature):
        states[:, group] = logits[:, group].argmax(axis=1)[:, None] == np.arange(len(group))
    for name, own in lengths.items():
        sequence = signature.sequences[name]
        assert sequence.first_end is not None
        has_ended = np.arange(sequence.shape[0]) >= own[:, None]
        states[:, sequence.first_end : sequence.first_end + sequence.shape[0]] = has_ended
        states[:, sequence.start : sequence.stop] *= np.repeat(
            ~has_ended, len(sequence.values or [None]), axis=1
        )
    return states


def _alone(theory: Theory, rule: Rule, defining: list[Definition]) -> Theory:
    """One rule, with the definitions that it rests on. It may not fix the derived variables, so they hide."""
    rules, needed = [rule], names_in(rule.formula)
    for formula, columns in reversed(defining):
        if needed & columns and formula is not rule.formula:
            rules.append(Rule("a definition", formula))
            needed |= names_in(formula)
    signature = theory.signature
    outputs, derived = len(signature.outputs), len(signature.derived)
    shown = {}
    hidden = {
        n: found._replace(start=found.start + derived) for n, found in signature.hidden_declarations.items()
    }
    for name, found in signature.declarations.items():
        if found.start >= outputs:
            hidden[name] = found._replace(start=found.start - outputs)
        else:
            shown[name] = (
                found if found.first_end is None else found._replace(first_end=found.first_end - derived)
            )
    bare = Signature(signature.outputs, declarations=shown, softmax=signature.softmax)
    if not needed.isdisjoint(signature.derived + signature.hidden):
        bare = replace(bare, hidden=signature.derived + signature.hidden, hidden_declarations=hidden)
    return Theory(bare, rules=tuple(rules))


def _clause_loss(clause: set[int], logits: np.ndarray, group_of: dict[int, tuple[int, ...]]) -> np.ndarray:
    """Summed over which variable is the first to satisfy it, so that nothing cancels."""
    if any(-literal in clause or abs(literal) > logits.shape[1] for literal in clause):
        return np.zeros(len(logits))  # always true, or a hidden variable can make it so
    log_odds = []
    satisfying: dict[tuple[int, ...], set[int]] = defaultdict(set)
    for literal in clause:
        column = abs(literal) - 1
        if group := group_of.get(column):
            satisfying[group] |= {column} if literal > 0 else set(group) - {column}
        else:
            log_odds.append(np.sign(literal) * logits[:, column])
    for group, columns in satisfying.items():
        sides = (sorted(columns), sorted(set(group) - columns))
        inside, outside = (np.logaddexp.reduce(logits[:, side], axis=1) for side in sides)
        log_odds.append(inside - outside)
    log_true, log_false = np.full(len(logits), -np.inf), np.zeros(len(logits))
    for odds in log_odds:
        log_true = np.logaddexp(log_true, log_false - np.logaddexp(0, -odds))
        log_false -= np.logaddexp(0, odds)
    return np.maximum(-log_true, 0)
