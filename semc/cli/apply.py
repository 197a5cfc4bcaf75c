"""`semc apply`: a saved model on new rows."""

from pathlib import Path

import click

from semc.cli.guard import INPUT, OUTPUT, refuse_shared_output
from semc.cli.options import lengths_option, table_options
from semc.cli.output import json_option, listed, note, print_json, print_table, write_table
from semc.formats.tables.options import TableOptions

_ROWS_SHOWN = 20


@click.command("apply")
@click.argument("model_path", metavar="MODEL", type=INPUT)
@click.argument("rows_path", metavar="ROWS", type=INPUT)
@click.option("--scores", is_flag=True, help="Write each variable's probability, in place of 0 or 1.")
@click.option("-o", "--output", type=OUTPUT, metavar="FILE", help="Write CSV or .npy; - for standard output.")
@lengths_option
@table_options
@json_option
def command(
    model_path: Path,
    rows_path: Path,
    scores: bool,
    output: Path | None,
    lengths: tuple[str, ...],
    table: TableOptions,
    as_json: bool,
) -> None:
    """Predict with a model that `semc train -o DIR` saved.

    ROWS is CSV, .npy, .npz or ARFF, with the features and evidence that the model was trained on.

    \b
    Example:
      semc train -o runs/blobs
      semc apply runs/blobs/models/semantic-seed0.safetensors runs/blobs/test.csv
    """
    import numpy as np

    from semc.cli.conditions import Conditions
    from semc.cli.states import StateView
    from semc.train.data.new_rows import read_new_rows
    from semc.train.model_file import load_model
    from semc.train.states import are_valid

    refuse_shared_output(output, as_json)
    model = load_model(model_path)
    alpha, conditions = model.method.constraint, Conditions(model.method.constraint, table, lengths=lengths)
    declared = alpha.forms.columns.declared

    def stated_lengths(rows: int) -> np.ndarray:
        conditions.check_count(rows)
        return conditions.lengths(0, rows, np.tile(declared, (rows, 1)))

    whole, probs, _ = model.predict(
        read_new_rows(model, rows_path, table, stated_lengths if lengths else None)
    )
    valid = are_valid(alpha, whole)
    ends = np.hsplit(whole[:, alpha.signature.visible :], np.cumsum(declared, dtype=int))[:-1]
    view = StateView(alpha, tuple(max(1, int((own == 0).sum(axis=1).max())) for own in ends))
    states = view.flat(whole[:, view.columns])
    probs = None if probs is None else probs[:, view.columns[: len(view.names)]]
    written = probs if scores else states
    if written is None:
        raise click.UsageError(f"--scores: {model.method.name} predicts states, and no probabilities")
    if output:
        write_table(output, view.names, [written], None if scores else alpha.signature)
    if as_json:
        fields = {"variables": view.names, "states": states, "probs": probs, "satisfied": valid}
        fields |= {} if alpha.exact else {"exact": False}
        print_json(fields | ({} if view.is_boolean else {"values": view.values(states)}))
    elif not output:
        lines = []
        for row, state in enumerate(states[:_ROWS_SHOWN]):
            true = [f"{view.names[at]} ({written[row, at]:.3f})" for at in np.flatnonzero(state == 1)]
            text = (listed(true) or "(none)") if scores else view.text(state, 12)
            lines.append((row + 1, "yes" if valid[row] else "no", text))
        print_table(("row", "valid", view.title), lines)
        if len(states) > _ROWS_SHOWN:
            note(f"the first {_ROWS_SHOWN} of {len(states):,} rows; -o FILE or --json gives them all")
    if not valid.all():
        note(f"{(~valid).sum():,} of {len(valid):,} predictions break the constraint")
