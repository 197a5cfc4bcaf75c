"""`semc export`."""

from pathlib import Path

import click

from semc.cli.options import PATH
from semc.cli.output import json_option, print_json
from semc.errors import InputError
from semc.files import write_atomically


@click.command("export", short_help="Write a circuit for other tools, or as a picture.")
@click.argument("artifact", type=PATH)
@click.option(
    "-o",
    "output",
    type=PATH,
    required=True,
    metavar="FILE.{sdd,nnf,dot,svg}",
    help="The suffix picks the format.",
)
@json_option
def command(artifact: Path, output: Path, as_json: bool) -> None:
    """Write the circuit as .sdd with its .vtree, as c2d's .nnf, or as a picture.

    \b
    Examples:
      semc export artifacts/alpha.semc -o alpha.sdd
      semc export artifacts/alpha.semc -o alpha.svg
    """
    from semc.api import load
    from semc.build.request import sdd_texts
    from semc.circuit.smooth import without_smoothing
    from semc.formats.export.picture import dot_text, svg_text
    from semc.formats.sources.nnf import c2d_text

    alpha = load(artifact)
    match output.suffix.lower():
        case ".sdd":
            texts = dict(
                zip(
                    (output, output.with_suffix(".vtree")),
                    sdd_texts(alpha.artifact.data, str(artifact)),
                    strict=True,
                )
            )
        case ".nnf":
            texts = {output: c2d_text(alpha.circuit)}
        case ".dot" | ".svg" as suffix:
            draw = dot_text if suffix == ".dot" else svg_text
            texts = {output: draw(without_smoothing(alpha.circuit), alpha.variables)}
        case _:
            raise InputError(f"{output}: the name must end in .sdd, .nnf, .dot or .svg")
    for path, text in texts.items():
        write_atomically(path, text.encode())
    if as_json:
        print_json({"files": list(map(str, texts))})
    else:
        click.echo("\n".join(map(str, texts)))
