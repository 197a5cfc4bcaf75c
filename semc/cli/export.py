"""`semc export`."""

from pathlib import Path

import click

from semc.cli.guard import DASH, INPUT, OUTPUT, command_files, is_standard_output, refuse_shared_output
from semc.cli.output import json_option, listed, note, print_json, write_output
from semc.errors import InputError
from semc.files import is_stream

_FORMATS = ("sdd", "nnf", "dot", "svg")


@click.command("export", short_help="Write a circuit for other tools, or as a picture.")
@click.argument("artifact", type=INPUT)
@click.option(
    "-o",
    "output",
    type=OUTPUT,
    required=True,
    metavar="FILE.{sdd,nnf,dot,svg}",
    help="The suffix picks the format.",
)
@click.option("--format", "kind", type=click.Choice(_FORMATS), help="For a device, pipe or other name.")
@json_option
def command(artifact: Path, output: Path, kind: str | None, as_json: bool) -> None:
    """Write the circuit as .sdd with its .vtree, as c2d's .nnf, or as a picture.

    \b
    Examples:
      semc export artifacts/alpha.semc -o alpha.sdd
      semc export artifacts/alpha.semc -o alpha.svg
    """
    from semc.api import load
    from semc.build.request import sdd_texts
    from semc.formats.export.nnf import c2d_text
    from semc.formats.export.picture import dot_text, svg_text
    from semc.formats.export.picture_legend import labelled

    refuse_shared_output(output, as_json)
    kind = kind or output.suffix.lower().removeprefix(".")
    if kind not in _FORMATS:
        raise InputError(f"{output}: end the name in .sdd, .nnf, .dot or .svg, or pass --format")
    paths = [output]
    if kind == "sdd":
        if output == DASH or (is_stream(output) and not output.suffix):
            raise InputError(f"{output}: an SDD is two files, one beside the other: name a .sdd file")
        paths.append(output.with_suffix(".vtree"))
        command_files().writes(paths[1])
    alpha = load(artifact)
    if kind == "sdd":
        texts = list(sdd_texts(alpha.artifact.data, str(artifact)))
    elif kind == "nnf":
        texts = [c2d_text(alpha.circuit)]
    else:
        draw = dot_text if kind == "dot" else svg_text
        texts = [draw(*labelled(alpha.circuit, alpha.theory))]
    signature = alpha.theory.signature
    if kind in ("sdd", "nnf") and signature.scores:
        note(f"note: .{kind} has no place for scores and soft rules, so it holds the hard rules alone")
    if kind in ("sdd", "nnf") and signature.compiled > len(signature.outputs):
        extra = listed(signature.names[len(signature.outputs) : signature.compiled])
        note(f"note: the outputs are its variables 1 to {len(signature.outputs)}; the others are {extra}")
    for path, text in zip(paths, texts, strict=True):
        write_output(path, text.encode())
    if as_json:
        print_json({"files": list(map(str, paths))})
    elif not is_standard_output(output):
        click.echo("\n".join(map(str, paths)))
