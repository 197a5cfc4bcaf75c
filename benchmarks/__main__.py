"""Run benchmark suites from the repository's root, with nothing else running."""

import contextlib
import os
import tempfile
from importlib import import_module
from pathlib import Path

import click

from benchmarks import report
from benchmarks.measure import Setting

ROOT = Path(__file__).parent.parent
SUITES = {
    "evaluation": "evaluation.run",
    "features": "features.run",
    "step": "step.run",
    "addition": "addition.run",
    "tagging": "tagging.run",
    "regression": "regression.run",
    "commands": "commands.run",
    "reading": "reading.run",
    "compilation": "compilation.run",
    "pysdd": "compilation.against_pysdd",
    "structured": "compilation.structured",
    "coverage": "compilation.coverage",
    "splitting": "splitting.run",
    "solving": "solving.run",
    "mining": "mining.run",
    "graphs": "graphs.run",
    "portable": "portable.run",
    "gpu": "gpu.run",
}


@click.command(help=f"{__doc__} The default is every suite but gpu.")
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option(
    "--data",
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    help="A folder with cnf/expected.tsv.",
)
@click.option("--seed", default=0, show_default=True, help="Of the generated constraints and inputs.")
@click.option("--against", default="", help="A git revision, for the regression suite.")
@click.option("--docs", is_flag=True, help="Write the tables and the chart into docs/.")
def main(suites: tuple[str, ...], data: Path | None, seed: int, against: str, docs: bool) -> None:
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    for suite in suites or [name for name in SUITES if name != "gpu"]:
        module, function = SUITES[suite].split(".")
        run = getattr(import_module(f"benchmarks.{module}"), function)
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            tables = run(Setting(data, seed, Path(folder), against))
        for table in tables:
            click.echo(f"\n## {table.name}\n\n{table.markdown()}\n")
            if docs:
                report.write(table, ROOT / "docs" / "measurements.md")


if __name__ == "__main__":
    main()
