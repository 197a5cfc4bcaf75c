"""`semc export`."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from semc.cli.guard import DASH, INPUT, OUTPUT, command_files, is_standard_output, refuse_shared_output
from semc.cli.output import json_option, listed, note, print_json, write_output
from semc.errors import InputError
from semc.files import is_stream
from semc.formats import names

if TYPE_CHECKING:
    from semc.constraint import Constraint

_FORMATS = ("sdd", "nnf", "dot", "svg", "onnx")


@click.command("export", short_help="Write a circuit for other tools, as a picture, or as ONNX.")
@click.argument("artifact", type=INPUT)
@click.option(
    "-o",
    "output",
    type=OUTPUT,
    required=True,
    metavar="FILE.{sdd,nnf,dot,svg,onnx}",
    help="The suffix picks the format.",
)
@click.option("--format", "kind", type=click.Choice(_FORMATS), help="For a device, pipe or other name.")
@click.option(
    "--input",
    "inputs",
    type=click.Choice(["lengths", "mask", "given", "scores"]),
    multiple=True,
    help="ONNX: an input to take beside the logits. It can be repeated.",
)
@click.option(
    "--only",
    type=click.Choice(["loss", "marginals", "state"]),
    multiple=True,
    help="ONNX: an output to compute, in place of all three. It can be repeated.",
)
@click.option("--no-float64", is_flag=True, help="ONNX: for a runtime that has only float32.")
@json_option
def command(
    artifact: Path,
    output: Path,
    kind: str | None,
    inputs: tuple[str, ...],
    only: tuple[str, ...],
    no_float64: bool,
    as_json: bool,
) -> None:
    """Write the circuit as .sdd with its .vtree, as c2d's .nnf, as a picture, or as an ONNX graph.

    The graph goes from `logits` to `loss`, `marginals` and `state`, and runs without semc.

    \b
    Examples:
      semc export artifacts/alpha.semc -o alpha.sdd
      semc export artifacts/alpha.semc -o alpha.svg
      semc export artifacts/alpha.semc -o alpha.onnx --only state
    """
    from semc.api import load

    refuse_shared_output(output, as_json)
    kind = kind or names.suffix(output).removeprefix(".")
    if kind not in _FORMATS:
        raise InputError(f"{output}: end the name in .sdd, .nnf, .dot, .svg or .onnx, or pass --format")
    if kind != "onnx" and (inputs or only or no_float64):
        raise InputError(f"--input, --only and --no-float64 are for .onnx, and not for .{kind}")
    paths = [output]
    if kind == "sdd":
        if output == DASH or (is_stream(output) and not output.suffix):
            raise InputError(f"{output}: an SDD is two files, one beside the other: name a .sdd file")
        paths.append(names.uncompressed(output).with_suffix(".vtree"))
        command_files().writes(paths[1])
    alpha = load(artifact)
    if not alpha.exact:
        raise alpha.artifact.needs_whole("exporting")
    contents = [_onnx_bytes(alpha, inputs, only, no_float64)] if kind == "onnx" else _texts(alpha, kind)
    for path, content in zip(paths, contents, strict=True):
        write_output(path, content)
    if as_json:
        print_json({"files": list(map(str, paths))})
    elif not is_standard_output(output):
        click.echo("\n".join(map(str, paths)))


def _onnx_bytes(
    alpha: "Constraint", inputs: tuple[str, ...], only: tuple[str, ...], no_float64: bool
) -> bytes:
    if find_spec("onnx") is None:
        raise InputError("writing ONNX needs the package onnx: pip install 'semc[onnx]'")
    from semc.onnx.model import OUTPUTS, to_model

    return to_model(alpha, inputs=inputs, outputs=only or OUTPUTS, float64=not no_float64).SerializeToString()


def _texts(alpha: "Constraint", kind: str) -> list[bytes]:
    from semc.build.request import sdd_texts
    from semc.formats.export.nnf import c2d_text
    from semc.formats.export.picture import dot_text, svg_text
    from semc.formats.export.picture_legend import labelled

    if kind == "sdd":
        texts = list(sdd_texts(alpha.artifact.data, alpha.artifact.name))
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
    return [text.encode() for text in texts]
