"""`semc train`: does this constraint help on this data?"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from semc.cli.guard import INPUT, command_files
from semc.cli.options import PATH, table_options
from semc.cli.output import cell, json_option, listed, note, print_json, print_table, sizes_text
from semc.formats.tables.options import TableOptions
from semc.train import MethodName

if TYPE_CHECKING:
    from semc.train.config import Config
    from semc.train.experiment import Experiment, Progress

_BLOBS_ARTIFACT = Path("artifacts/alpha.semc")
_WEIGHTS_SHOWN = 40


@click.command("train")
@click.argument("config_path", metavar="[CONFIG.yaml]", type=INPUT, required=False)
@click.option("--data", type=INPUT, metavar="PATH", help="The data file, in place of the config's.")
@click.option("--artifact", type=INPUT, metavar="PATH", help="The constraint, in place of the config's.")
@click.option(
    "--method", "methods", type=click.Choice(get_args(MethodName)), multiple=True, help="Run only these."
)
@click.option("--seeds", type=click.IntRange(1), metavar="N", help="Run from seeds 0 to N - 1.")
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change one key of the config.")
@click.option(
    "-o", "--output", type=PATH, metavar="DIR", help="Save metrics, models and plots in a new folder."
)
@table_options
@json_option
def command(
    config_path: Path | None,
    data: Path | None,
    artifact: Path | None,
    methods: tuple[str, ...],
    seeds: int | None,
    settings: tuple[str, ...],
    output: Path | None,
    table: TableOptions,
    as_json: bool,
) -> None:
    """Compare training with and without a constraint.

    With no config, it runs the blobs experiment: three classes, 12 labels, and the exactly-one constraint
    of artifacts/alpha.semc, which is compiled in memory if that file does not exist.

    \b
    Example:
      semc train --seeds 20
      semc train examples/grid.yaml --method baseline --method layer -o runs/grid
      semc train examples/grid.yaml --set training.epochs=20
    """
    from semc.train.config import BLOBS
    from semc.train.config_file import read_config, with_setting
    from semc.train.experiment import Experiment
    from semc.train.results import Results

    if config_path:
        config = read_config(config_path)
    else:
        config = replace(BLOBS, constraint=_BLOBS_ARTIFACT if _BLOBS_ARTIFACT.exists() else None)
    for setting in (*settings, *([f"methods=[{', '.join(methods)}]"] if methods else [])):
        config = with_setting(config, setting)
    config = replace(
        config,
        data=replace(config.data, path=data or config.data.path, **table.stated_values()),
        constraint=artifact or config.constraint,
        seeds=seeds or config.seeds,
    )
    inputs = config.constraint, config.data.path, config.data.validation_path, config.data.test_path
    command_files().reads(*filter(None, inputs))
    experiment = Experiment(config)
    results = Results(output, experiment) if output else None
    _describe(experiment)
    try:
        with _progress_bar(config) as progress:
            for run, model in experiment.run(progress):
                if results:
                    results.add(run, model)
                if not sys.stderr.isatty():
                    note(f"trained {run.method}, seed {run.seed}")
    except KeyboardInterrupt:
        if experiment.runs:
            _report(experiment, as_json)
        raise
    _report(experiment, as_json)
    if results:
        results.plot()
        note(f"saved in {results.folder}")


def _describe(experiment: Experiment) -> None:
    import numpy as np

    from semc.formats.tables.columns import state_columns
    from semc.logic.sizes import signature_sizes
    from semc.query.arrays import UNKNOWN
    from semc.train.data.splits import labelled

    splits, signature = experiment.splits, experiment.splits.constraint.signature
    origin = experiment.config.constraint or "from the data set"
    sizes = sizes_text(len(signature.outputs), signature_sizes(signature))
    note(cell(f"constraint: {origin}, {sizes}; every label obeys it"))
    note(
        f"rows: {len(splits.train):,} to train on ({labelled(splits.train, splits.given).sum():,} labelled), "
        f"{len(splits.validation):,} to validate, {len(splits.test):,} to test"
    )
    _describe_what_labels_gave(experiment)
    if missing := np.isnan(splits.train.features).sum():
        note(f"missing values in the training rows: {missing:,}; each takes its column's mean")
    is_known = dict(zip(splits.train.variables, (splits.train.states != UNKNOWN).any(axis=0), strict=True))
    columns = [column for column in state_columns(signature.outputs, signature) if not column.place]
    if empty := [column.name for column in columns if not any(is_known[part.name] for part in column.flat())]:
        note(cell(f"no training row has a value for {listed(empty)}"))
    if "baseline" in experiment.config.methods and any(is_known[name] for name in signature.derived):
        note("baseline cannot learn from the labels of derived variables, and leaves them out")
    held = [method.name for method in experiment.methods if not method.learned_scores]
    if held and not all(score.is_fixed for score in signature.scores.values()):
        note(f"only layer and spl learn weights and costs; the source's stay in {', '.join(held)}")


def _describe_what_labels_gave(experiment: Experiment) -> None:
    from semc.train.fit import trainable
    from semc.train.methods import takes_mined_rules

    splits = experiment.splits
    if splits.mined:
        text = f"rules mined from the training rows: {len(splits.mined.source.found):,}"
        if len(splits.validation):
            text += f"; validation rows that break one: {splits.mined.broken['validation']:,}"
        note(text)
        if apart := [own.name for own in experiment.methods if not takes_mined_rules(own.name, own.config)]:
            note(f"the mined rules are not used by {' or '.join(apart)}")
    for method in experiment.methods:
        if (sets := method.for_labels(trainable(splits, method).train.states).sets) is not None:
            text = f"label sets that recur in the training rows: {len(sets.counts):,}"
            note(
                f"{text}, in {sum(sets.counts):,} rows" if sets.counts else f"{text}, so spl is just `layer`"
            )


@contextmanager
def _progress_bar(config: Config) -> Iterator[Progress]:
    from rich.console import Console
    from rich.progress import Progress as Bars

    console, methods = Console(stderr=True), list(map(str, config.methods))
    with Bars(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bars:
        bar = bars.add_task("training", total=config.seeds * len(methods))

        def show(method: str, seed: int, epoch: int, epochs: int) -> None:
            done = seed * len(methods) + methods.index(method) + epoch / epochs
            bars.update(bar, completed=done, description=f"{method}, seed {seed}, epoch {epoch}/{epochs}")

        yield show


def _report(experiment: Experiment, as_json: bool) -> None:
    from semc.train import gradient_check

    if as_json:
        print_json(experiment.as_json())
        return
    if errors := experiment.gradient_errors:
        click.echo(
            f"Gradient check passed: at {gradient_check.WEIGHTS} weights, central differences are within "
            f"{max(errors.values()):.1e} (limit {gradient_check.TOLERANCE:.0e})\n"
        )
    trajectory = [
        (run.method, epoch, *("-" if term is None else term for term in terms.values()))
        for run in experiment.runs
        if run.seed == 0
        for epoch, terms in run.history.terms.items()
    ]
    if trajectory:
        click.echo("Training, seed 0")
        print_table(("method", "epoch", "supervised loss", "semantic loss"), trajectory)
        click.echo()
    _print_comparison(experiment)
    if learned := experiment.learned_scores():
        _print_scores(experiment, learned)


def _print_scores(experiment: Experiment, learned: dict[str, dict[str, dict[str, float]]]) -> None:
    from semc.logic.weight_names import weight_names, weight_signs

    constraint = experiment.splits.constraint
    signs = weight_signs(constraint.signature)
    in_source = 0 + signs * experiment.methods[0].source_weights

    def shown(spread: dict[str, float] | None) -> str:
        if spread is None:
            return "fixed"
        return f"{spread['mean']:.2f}" + (f" ± {spread['std']:.2f}" if spread["std"] else "")

    for sign, title, what, most in (
        (
            -1,
            "Learned costs; one near 0 or below says that the data do not follow the rule",
            "soft rule",
            None,
        ),
        (1, "Learned weights", "score", _WEIGHTS_SHOWN),
    ):
        lines = [
            (name, f"{in_source[at]:.2f}", *(shown(found.get(name)) for found in learned.values()))
            for at, name in enumerate(weight_names(constraint.theory))
            if signs[at] == sign
        ]
        if lines:
            click.echo(f"\n{title}")
            print_table((what, "source", *learned), lines[:most])
        if len(lines[:most]) < len(lines):
            note(f"the first {most} of {len(lines):,} weights; --json or -o DIR gives them all")


def _print_comparison(experiment: Experiment) -> None:
    from semc.train.metrics import TITLES

    summary, seeds = experiment.summary(), experiment.runs[-1].seed + 1
    titles = TITLES | {"seconds_per_step": "ms/step"}
    keys = [key for key in titles if any(key in found for found in summary.values())]

    def shown(key: str, spread: dict[str, float] | None) -> str:
        if spread is None:
            return "-"
        unit, digits = {"violations": (1, int(seeds > 1)), "seconds_per_step": (1000, 2)}.get(key, (1, 4))
        mean, std = (f"{unit * spread[part]:.{digits}f}" for part in ("mean", "std"))
        return f"{mean} ± {std}" if spread["std"] else mean

    cut_short = "up to " if len(experiment.runs) % len(experiment.methods) else ""
    over = f", mean ± standard deviation over {cut_short}{seeds} seeds" if seeds > 1 else ""
    click.echo(f"Test, {len(experiment.splits.test):,} rows{over}")
    print_table(
        ["method", *(titles[key] for key in keys)],
        ([method, *(shown(key, found.get(key)) for key in keys)] for method, found in summary.items()),
    )
