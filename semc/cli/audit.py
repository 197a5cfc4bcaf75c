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

    from semc.audit import Audit, Finding
    from semc.constraint import Constraint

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

    LABELS is CSV, .npy, .npz or ARFF; -1 or an empty cell is an unknown label. The exit status is 1 if
    any row of labels breaks the constraint. For predictions, it ranks the rules by their loss.

    \b
    Example:
      semc audit artifacts/alpha.semc labels.csv
      semc audit artifacts/alpha.semc --probs predictions.csv
    """
    if sum(source is not None for source in (labels, probs, logits)) != 1:
        raise click.UsageError("give exactly one of LABELS, --probs and --logits")
    from semc.api import constraint_from
    from semc.audit import audit_labels, audit_predictions
    from semc.formats.tables.columns import LABEL
    from semc.formats.tables.read import read_labels

    alpha, states = constraint_from(artifact), None
    if labels:
        content = LABEL._replace(cause=f"{LABEL.cause}; for predictions, use --probs or --logits")
        states = read_labels(labels, alpha.variables, table, alpha.artifact.signature, content)
        audit = audit_labels(alpha, states, examples)
    else:
        audit = audit_predictions(alpha, _read_logits(alpha, probs, logits, table), examples)
    if as_json:
        print_json(_as_json(audit))
    else:
        _print_rules(audit)
        if states is not None:
            _print_examples(audit, alpha, states)
    if labels and len(audit.broken):
        sys.exit(CheckError.exit_status)


def _read_logits(
    alpha: Constraint, probs: Path | None, logits: Path | None, table: TableOptions
) -> np.ndarray:
    import numpy as np

    from semc.formats.tables.columns import LOGIT, PROBABILITY
    from semc.formats.tables.read import read_batches

    batches = read_batches(probs or logits or Path(), alpha.variables, PROBABILITY if probs else LOGIT, table)
    values = np.concatenate(list(batches))
    return alpha.distribution.logits_of(values, None) if probs else values


def _as_json(audit: Audit) -> dict[str, Any]:
    def loss(of: Audit | Finding) -> dict[str, float]:
        return {} if of.loss is None else {"loss": of.loss}

    rules = [
        {"rule": found.rule, "line": found.line, "violations": found.broken}
        | {"examples": [row + 1 for row in found.examples], **loss(found)}
        for found in audit.findings
    ]
    totals = {"rows": audit.rows, "violations": len(audit.broken), "violating_rows": audit.broken + 1}
    return {**totals, **loss(audit), "rules": rules}


def _print_rules(audit: Audit) -> None:
    count = f"{len(audit.broken):,} of {audit.rows:,} rows break the constraint"
    click.echo(count if audit.loss is None else f"Mean loss {cell(audit.loss)}; at threshold ½, {count}")
    findings = audit.findings
    if len(findings) > _RULES_SHOWN:
        findings = [found for found in findings[:_RULES_SHOWN] if found.examples]
    header = ["rule", "line", "broken", " share", "example rows"]
    if audit.loss is not None:
        header[-1:] = "mean loss", "worst rows"
    if findings:
        click.echo()
        print_table(header, (_table_row(found, audit.rows) for found in findings))
    if unlisted := sum(bool(found.examples) for found in audit.findings[len(findings) :]):
        note(f"and {unlisted:,} more rules; --json gives them all")


def _table_row(found: Finding, rows: int) -> list[object]:
    loss = [] if found.loss is None else [found.loss]
    examples = ", ".join(str(row + 1) for row in found.examples)
    return [found.rule, found.line, found.broken, f"{found.broken / rows:6.1%}", *loss, examples]


def _print_examples(audit: Audit, alpha: Constraint, states: np.ndarray) -> None:
    broken = [found for found in audit.findings if found.broken]
    if len(audit.broken):
        click.echo()
    for found in broken[:_EXAMPLES_SPELT_OUT]:
        row = found.examples[0]
        true = listed([alpha.variables[column] for column in found.columns if states[row, column] == 1])
        click.echo(cell(f"Row {row + 1} breaks {found.rule!r}. True among its variables: {true or 'none'}"))
    if len(audit.broken) and not broken:
        rows = listed([str(row + 1) for row in audit.broken])
        click.echo(f"No single rule fails, but the unknown values cannot satisfy all together in rows {rows}")
