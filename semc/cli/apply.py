"""`semc apply`: a saved model on new rows."""

import sys
from pathlib import Path

import click

from semc.cli.options import PATH
from semc.cli.output import json_option, listed, note, print_json, print_table

_ROWS_SHOWN = 20


@click.command("apply")
@click.argument("model_path", metavar="MODEL", type=PATH)
@click.argument("rows_path", metavar="ROWS", type=PATH)
@click.option("--scores", is_flag=True, help="Write each variable's probability, in place of 0 or 1.")
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Write CSV or .npy; - for standard output.")
@json_option
def command(model_path: Path, rows_path: Path, scores: bool, output: Path | None, as_json: bool) -> None:
    """Predict with a model that `semc train -o DIR` saved.

    ROWS is CSV, .npy, .npz or ARFF, with the features and evidence that the model was trained on.

    \b
    Example:
      semc train -o runs/blobs
      semc apply runs/blobs/models/semantic-seed0.safetensors runs/blobs/test.csv
    """
    from semc.formats.tables.numbers import write_batches, write_csv
    from semc.train.model_file import load_model

    if as_json and str(output) == "-":
        raise click.UsageError("-o - and --json both write to standard output")
    model = load_model(model_path)
    alpha = model.method.constraint
    states, probs, _ = model.predict(model.read(rows_path))
    written = probs if scores else states
    if written is None:
        raise click.UsageError(f"--scores: {model.method.name} predicts states, and no probabilities")
    valid = alpha.satisfied(states)
    if str(output) == "-":
        write_csv(sys.stdout.buffer, alpha.variables, [written])
    elif output:
        note(f"{output}: {write_batches(output, alpha.variables, [written]):,} rows")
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
