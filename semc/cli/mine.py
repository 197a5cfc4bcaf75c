"""`semc mine`: the rules that labels obey."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from semc.cli.guard import DASH, INPUT, OUTPUT, command_files, refuse_shared_output
from semc.cli.options import split_names, table_options
from semc.cli.output import json_option, note, print_json, write_output
from semc.formats.tables.options import TableOptions

if TYPE_CHECKING:
    from semc.constraint import Constraint
    from semc.logic.theory import Theory
    from semc.mining.result import Mined, MinedRule


@click.command("mine")
@click.argument("labels", type=INPUT)
@click.option(
    "-o", "--output", type=OUTPUT, metavar="FILE", help="Write the YAML here, and not to standard output."
)
@click.option("--constraint", type=INPUT, metavar="KNOWN", help="A source or artifact to add new rules to.")
@click.option("--only-new", is_flag=True, help="Leave the known rules out of the YAML.")
@click.option(
    "--soft/--no-soft", default=True, help="Whether to keep rules that have exceptions.  [default: soft]"
)
@click.option(
    "--min-support",
    type=click.IntRange(1),
    default=5,
    show_default=True,
    metavar="N",
    help="The fewest rows that a rule must apply to.",
)
@click.option("--ignore", metavar="NAME,...", help="Columns that are no labels.")
@table_options
@json_option
def command(
    labels: Path,
    output: Path | None,
    constraint: Path | None,
    only_new: bool,
    soft: bool,
    min_support: int,
    ignore: str | None,
    table: TableOptions,
    as_json: bool,
) -> None:
    """Find the rules that labels obey, and write them as a constraint.

    LABELS is CSV, .npy, .npz or ARFF; -1 or an empty cell is an unknown label. A rule is kept only if
    chance cannot explain it. One with a few exceptions comes out soft, with a fitted cost.

    \b
    Example:
      semc mine labels.csv -o rules.yaml
      semc mine labels.csv --constraint hierarchy.csv -o rules.yaml
    """
    if only_new and constraint is None:
        raise click.UsageError("--only-new goes with --constraint")
    refuse_shared_output(output, as_json)
    from semc.mining.api import mine

    known = None if constraint is None else _known(constraint)
    ignored = split_names(ignore) if ignore else ()
    mined = mine(labels, known, soft=soft, min_support=min_support, ignore=ignored, table=table)
    if output or not as_json:
        write_output(output or DASH, mined.to_yaml(only_new=only_new).encode())
    if as_json:
        print_json(_as_json(mined))
    elif output and output != DASH:
        note(f"{output}: " + ".\n".join(mined.summary()) + ".")


def _known(path: Path) -> Constraint | Theory:
    from semc.api import load
    from semc.artifact import is_artifact
    from semc.formats.notes import log_notes
    from semc.formats.sources.read import read_source
    from semc.options import Options

    if is_artifact(path):
        return load(path)
    source = read_source(path, Options())
    command_files().reads(*(path.parent / name for name in source.includes))
    log_notes(source.notes)
    return source.theory


def _as_json(mined: Mined) -> dict[str, Any]:
    def rule(found: MinedRule) -> dict[str, Any]:
        counts = {"support": found.support, "exceptions": found.exceptions}
        cost = {} if found.cost is None else {"cost": found.cost}
        return {"name": found.name, "kind": found.kind, "rule": found.text, **counts, **cost}

    held = mined.held_out
    return {
        "rows": mined.rows,
        "variables": mined.signature.outputs,
        "rules": list(map(rule, mined.found)),
        "held_out": held
        and {"rows": held.rows, "violations": held.broken, "share": held.share, "interval": held.interval},
        "left_out": list(map(rule, mined.left_out)),
        "constant": mined.constant,
    }
