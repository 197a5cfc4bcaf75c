"""`semc audit`: which rules labels break, and which carry the loss of predictions."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from semc.cli.guard import INPUT
from semc.cli.options import table_options
from semc.cli.output import cell, json_option, listed, note, print_json, print_table
from semc.errors import CheckError
from semc.formats.tables.options import TableOptions

if TYPE_CHECKING:
    import numpy as np

    from semc.auditing import Audit, Finding
    from semc.constraint import Constraint
    from semc.logic.signature import Signature

_RULES_SHOWN = 20
_EXAMPLES_SPELT_OUT = 5


@click.command("audit")
@click.argument("artifact", type=INPUT)
@click.argument("labels", type=INPUT, required=False)
@click.option(
    "--probs", type=INPUT, metavar="FILE", help="Audit these predicted probabilities, in place of labels."
)
@click.option(
    "--logits", type=INPUT, metavar="FILE", help="Audit these predicted logits, in place of labels."
)
@click.option(
    "--examples",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    metavar="N",
    help="Rows for each rule.",
)
@table_options
@json_option
def command(
    artifact: Path,
    labels: Path | None,
    probs: Path | None,
    logits: Path | None,
    examples: int,
    table: TableOptions,
    as_json: bool,
) -> None:
    """Find the rules that labels or predictions break.

    ARTIFACT may be a source, which labels need no compile of. LABELS is CSV, .npy, .npz or ARFF; -1 or
    an empty cell is an unknown label. The exit status is 1 if any row of labels breaks the constraint;
    a broken soft rule is only counted. For predictions, it ranks the rules by their loss.

    \b
    Example:
      semc audit artifacts/alpha.semc labels.csv
      semc audit artifacts/alpha.semc --probs predictions.csv
    """
    if sum(source is not None for source in (labels, probs, logits)) != 1:
        raise click.UsageError("give exactly one of LABELS, --probs and --logits")
    from semc.api import constraint_from, theory_from
    from semc.artifact import is_artifact
    from semc.auditing import audit_labels, audit_predictions
    from semc.formats.tables.columns import LABEL
    from semc.formats.tables.states import read_states

    if labels:
        alpha = constraint_from(artifact) if is_artifact(artifact) else None
        theory = theory_from(alpha or artifact)
        content = LABEL._replace(cause=f"{LABEL.cause}; for predictions, use --probs or --logits")
        audit = audit_labels(alpha or theory, read_states(labels, theory.signature, table, content), examples)
    else:
        alpha = constraint_from(artifact)
        theory = alpha.theory
        values, lengths = _read_logits(alpha, probs, logits, table)
        audit = audit_predictions(alpha, values, examples, lengths)
    if as_json:
        print_json(_as_json(audit) | ({"exact": False} if alpha and not (labels or alpha.exact) else {}))
    else:
        count = f"{len(audit.broken):,} of {audit.rows:,} rows break the constraint"
        click.echo(count if audit.loss is None else f"Mean loss {cell(audit.loss)}; at threshold ½, {count}")
        _print_rules(audit, "rule", audit.findings)
        _print_rules(audit, "soft rule", audit.soft)
        if labels:
            _print_examples(audit, theory.signature)
    if labels and len(audit.broken):
        sys.exit(CheckError.exit_status)


def _read_logits(
    alpha: Constraint, probs: Path | None, logits: Path | None, table: TableOptions
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A column for every output, and each sequence's lengths."""
    import numpy as np

    from semc.formats.tables.columns import LOGIT, PROBABILITY
    from semc.formats.tables.outputs import read_outputs
    from semc.query.batch import Batch

    columns = alpha.forms.columns
    parts = list(
        read_outputs(probs or logits or Path(), alpha.signature, PROBABILITY if probs else LOGIT, table)
    )
    spans = tuple(parts[0].positions[name] for name in columns.sequences)
    values = np.zeros((sum(len(part.values) for part in parts), len(alpha.variables)))
    in_file = np.concatenate([part.values for part in parts])
    is_past_end = np.isnan(in_file)
    values[:, columns.kept(spans)[: in_file.shape[1]]] = np.where(is_past_end, 0, in_file)
    lengths = {
        name: np.concatenate([part.lengths.get(name, np.full(len(part.values), span)) for part in parts])
        for name, span in zip(columns.sequences, spans, strict=True)
    }
    if probs:
        scores = alpha.signature.score_weights
        values = alpha.distribution.logits_of(
            Batch(np.pad(values, [(0, 0), (scores, 0)]), spans=columns.declared)
        ).inputs[:, scores:]
    return values, lengths


def _as_json(audit: Audit) -> dict[str, Any]:
    def loss(of: Audit | Finding) -> dict[str, float]:
        return {} if of.loss is None else {"loss": of.loss}

    def rule(found: Finding) -> dict[str, Any]:
        examples = [row + 1 for row in found.examples]
        return {
            "rule": found.rule,
            "line": found.line,
            "violations": found.broken,
            "examples": examples,
            **loss(found),
        }

    totals = {"rows": audit.rows, "violations": len(audit.broken), "violating_rows": audit.broken + 1}
    result = {**totals, **loss(audit), "rules": list(map(rule, audit.findings))}
    if audit.soft:
        result["soft_rules"] = list(map(rule, audit.soft))
    if audit.conflicts:
        result["conflicts"] = [{"row": row + 1, "rules": rules} for row, rules in audit.conflicts.items()]
    return result


def _print_rules(audit: Audit, title: str, findings: list[Finding]) -> None:
    shown = findings
    if len(findings) > _RULES_SHOWN:
        shown = [found for found in findings[:_RULES_SHOWN] if found.examples]
    header = [title, "line", "broken", " share", "example rows"]
    if audit.loss is not None:
        header[-1:] = "mean loss", "worst rows"
    if shown:
        click.echo()
        print_table(header, (_table_row(found, audit.rows) for found in shown))
    if unlisted := sum(bool(found.examples) for found in findings[len(shown) :]):
        note(f"and {unlisted:,} more {title}s; --json gives them all")


def _table_row(found: Finding, rows: int) -> list[object]:
    loss = [] if found.loss is None else [found.loss]
    examples = ", ".join(str(row + 1) for row in found.examples)
    return [found.rule, found.line, found.broken, f"{found.broken / rows:6.1%}", *loss, examples]


def _print_examples(audit: Audit, signature: Signature) -> None:
    from semc.proof.values import assignments

    if len(audit.broken):
        click.echo()
    for found in [found for found in audit.findings if found.broken][:_EXAMPLES_SPELT_OUT]:
        row = found.examples[0]
        state = dict(zip(signature.names, audit.states[row].tolist(), strict=True))
        values, booleans = assignments(signature, state, {signature.names[c] for c in found.columns})
        text = f"Row {row + 1} breaks {found.rule!r}" + (f", with {listed(values)}" if values else "")
        if booleans or not values:
            true = listed([name for name, value in booleans.items() if value == 1])
            text += f". True among its variables: {true or 'none'}"
        click.echo(cell(text))
    for row, rules in audit.conflicts.items():
        together = listed([repr(rule) for rule in rules]) or "all the rules"
        click.echo(
            cell(f"Row {row + 1} breaks no single rule, but nothing completes it to satisfy {together}")
        )
