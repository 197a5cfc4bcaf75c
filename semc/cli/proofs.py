"""`semc verify` and `semc diff`."""

import sys
from pathlib import Path
from typing import Any

import click

from semc.artifact.header import read_header
from semc.cli.guard import INPUT
from semc.cli.options import budget_options, reading_options
from semc.cli.output import cell, json_option, listed, note, print_json, print_table, status_lines
from semc.errors import LimitError
from semc.files import read_bytes
from semc.options import Options

_DEFAULT_SECONDS = 300.0


def _prove(
    job: tuple[str, str],
    arguments: tuple[Any, ...],
    found: dict[str, Any],
    *,
    name: Path,
    timeout: float | None,
    memory: int | None,
) -> None:
    """Run a job that reports its findings as it goes, so that those before a limit are kept."""
    from semc.build.worker import Budget, run_in_child

    notes: list[str] = []
    with status_lines() as show:

        def progress(stage: str, findings: Any) -> None:
            show(str(name), stage)
            notes.extend(findings.pop("notes", ()))
            found.update(findings)

        try:
            budget = Budget(timeout or _DEFAULT_SECONDS, memory)
            found.update(run_in_child(*job, arguments, str(name), budget, progress))
        except LimitError as error:
            found["limit"] = str(error)
    for text in (*notes, *filter(None, [found.get("limit")])):
        note(f"note: {text}")


def _is_split(artifact: Path) -> bool:
    return artifact.is_file() and not read_header(read_bytes(artifact), str(artifact)).exact


def _print_differing_scores(found: dict[str, Any]) -> None:
    if names := found.get("differing_scores"):
        click.echo(f"these scores or soft rules differ: {listed(names)}")


@click.command("verify", short_help="Prove that a circuit means what its source says.")
@click.argument("artifact", type=INPUT)
@click.option("--against", type=INPUT, metavar="SOURCE", help="Another source than the stored one.")
@budget_options
@reading_options
@json_option
def verify(
    artifact: Path,
    against: Path | None,
    timeout: float | None,
    max_memory: int | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Check a circuit's structure, and prove that it has exactly the models and scores of its source.

    Exits 1 with a separating state if not, and 3 if no proof is found in time (by default, 300 s).
    Of a split constraint, it proves that the source implies each part.

    \b
    Example:
      semc verify artifacts/alpha.semc --against constraints/alpha.cnf
    """
    from semc.formats.applicable import options_by_file

    options = options_by_file([against or artifact], Options(**reading))[against or artifact]
    qualities, module = ["decomposable", "deterministic", "smooth", "equivalent"], "semc.proof.jobs"
    if _is_split(artifact):
        qualities[3:], module = ["implied", *["equivalent"] * bool(against)], "semc.proof.parts"
    found: dict[str, Any] = dict.fromkeys(qualities, "unknown")
    _prove(
        (module, "verify"),
        (artifact, against, options),
        found,
        name=artifact,
        timeout=timeout,
        memory=max_memory,
    )
    if "scores" in found:
        qualities.append("scores")
    witness = found.pop("witness_text", None)
    if as_json:
        print_json(found)
    else:
        print_table(None, [(quality, found[quality]) for quality in qualities])
        if witness:
            click.echo(f"a model of the {found['model_of']} alone: {cell(witness)}")
        _print_differing_scores(found)
    verdicts = {found[quality] for quality in qualities}
    sys.exit(1 if "refuted" in verdicts else 3 if "unknown" in verdicts else 0)


@click.command("diff", short_help="Compare two constraints by meaning.")
@click.argument("a", type=INPUT)
@click.argument("b", type=INPUT)
@budget_options
@reading_options
@json_option
def diff(
    a: Path, b: Path, timeout: float | None, max_memory: int | None, as_json: bool, **reading: Any
) -> None:
    """Say whether A is equivalent to B, stricter, weaker or neither, with a witness for each difference.

    A and B are sources or artifacts. Exits 0 only if they are equivalent, and their scores agree.

    \b
    Example:
      semc diff constraints/alpha3.yaml artifacts/alpha.semc
    """
    found: dict[str, Any] = {"relation": "unknown", "only_a": None, "only_b": None}
    _prove(
        ("semc.proof.jobs", "diff"),
        (a, b, Options(**reading)),
        found,
        name=a,
        timeout=timeout,
        memory=max_memory,
    )
    witnesses = [(a, found.pop("only_a_text", None)), (b, found.pop("only_b_text", None))]
    if as_json:
        print_json(found)
    else:
        phrases = {
            "equivalent": "equivalent to",
            "neither": "neither stricter nor weaker than",
            "unknown": "in an unknown relation to",
        }
        click.echo(f"{a} is {phrases.get(found['relation'], found['relation'] + ' than')} {b}")
        for path, witness in witnesses:
            if witness:
                click.echo(f"a model of {path} alone: {cell(witness)}")
        _print_differing_scores(found)
    if found.get("differing_scores"):
        sys.exit(1)
    sys.exit({"equivalent": 0, "unknown": 3}.get(found["relation"], 1))


COMMANDS = verify, diff
