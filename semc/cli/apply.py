"""`semc apply`: a saved model on new rows."""

from pathlib import Path

import click

from semc.cli.guard import INPUT, OUTPUT, refuse_shared_output
from semc.cli.options import table_options
from semc.cli.output import json_option, listed, note, print_json, print_table, write_table
from semc.formats.tables.options import TableOptions

_ROWS_SHOWN = 20


@click.command("apply")
@click.argument("model_path", metavar="MODEL", type=INPUT)
@click.argument("rows_path", metavar="ROWS", type=INPUT)
@click.option("--scores", is_flag=True, help="Write each variable's probability, in place of 0 or 1.")
@click.option("-o", "--output", type=OUTPUT, metavar="FILE", help="Write CSV or .npy; - for standard output.")
@table_options
@json_option
def command(
    model_path: Path, rows_path: Path, scores: bool, output: Path | None, table: TableOptions, as_json: bool
) -> None:
    """Predict with a model that `semc train -o DIR` saved.

    ROWS is CSV, .npy, .npz or ARFF, with the features and evidence that the model was trained on.

    \b
    Example:
      semc train -o runs/blobs
      semc apply runs/blobs/models/semantic-seed0.safetensors runs/blobs/test.csv
    """
    from semc.train.data.new_rows import read_new_rows
    from semc.train.model_file import load_model

    refuse_shared_output(output, as_json)
    model = load_model(model_path)
    alpha = model.method.constraint
    states, probs, _ = model.predict(read_new_rows(model, rows_path, table))
    written = probs if scores else states
    if written is None:
        raise click.UsageError(f"--scores: {model.method.name} predicts states, and no probabilities")
    valid = alpha.satisfied(states)
    if output:
        write_table(output, alpha.variables, [written], None if scores else alpha.artifact.signature)
    if as_json:
        print_json({"variables": alpha.variables, "states": states, "probs": probs, "satisfied": valid})
    elif not output:
        lines = []
        for row, state in enumerate(states[:_ROWS_SHOWN]):
            true = [
                alpha.variables[column] + (f" ({written[row, column]:.3f})" if scores else "")
                for column in state.nonzero()[0]
            ]
            lines.append((row + 1, "yes" if valid[row] else "no", listed(true) or "(none)"))
        print_table(("row", "valid", "true variables"), lines)
        if len(states) > _ROWS_SHOWN:
            note(f"the first {_ROWS_SHOWN} of {len(states):,} rows; -o FILE or --json gives them all")
    if not valid.all():
        note(f"{(~valid).sum():,} of {len(valid):,} predictions break the constraint")
