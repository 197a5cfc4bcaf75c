"""Pictures of an experiment: learning curves, the comparison, and decision regions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from semc.files import replacing
from semc.logic.text import shorten
from semc.query.arrays import UNKNOWN
from semc.train.config import METHOD_KEYS
from semc.train.data.splits import Splits
from semc.train.experiment import CONSTANT, Experiment, Run
from semc.train.metrics import TITLES
from semc.train.model import Model
from semc.train.states import are_valid

_COLOURS = {CONSTANT: "0.6"} | {name: f"C{number}" for number, name in enumerate(METHOD_KEYS)}
_PANEL = 3.6  # inches
_RESOLUTION = 200
_HATCH = "////"
_MOST_STATES = 10


def learning_curves(experiment: Experiment, path: Path) -> None:
    """One line for each run. A dot marks the epoch whose weights were kept."""
    validated = [run for run in experiment.runs if run.history.validation]
    keys = ("loss", "exact_match", "violation_rate") if validated else ()
    figure, panels = _figure(1 + len(keys), columns=2)
    for run in experiment.runs:
        _curve(panels[0], run, dict(enumerate(run.history.objective, 1)))
    panels[0].set(title="training objective", xlabel="epoch")
    if all(min(run.history.objective) > 0 for run in experiment.runs):  # scores can make a penalty negative
        panels[0].set_yscale("log")
    for key, panel in zip(keys, panels[1:], strict=True):
        for run in validated:
            _curve(panel, run, {epoch: found[key] for epoch, found in run.history.validation.items()})
        panel.set(title=f"validation {TITLES.get(key, key)}", xlabel="epoch")
    lines = [Line2D([], [], color=_COLOURS[name], label=name) for name in experiment.by_method()]
    figure.legend(handles=lines, loc="outside lower center", ncols=len(lines), frameon=False)
    _save(figure, path)


def _curve(panel: Axes, run: Run, values: Mapping[int, float | None]) -> None:
    colour, kept = _COLOURS[run.method], run.history.epoch
    panel.plot(list(values), np.array(list(values.values()), float), color=colour, linewidth=1, alpha=0.7)
    panel.plot(kept, np.array(values[kept], float), "o", color=colour, markersize=4)


def comparison(experiment: Experiment, path: Path) -> None:
    summary = experiment.summary()
    keys = [key for key in TITLES if key != "violations" and any(key in found for found in summary.values())]
    figure, panels = _figure(len(keys), columns=3, height=1 + 0.35 * len(summary))
    for key, panel in zip(keys, panels, strict=True):
        for row, (method, found) in enumerate(summary.items()):
            if key in found:
                mean, std = found[key]["mean"], found[key]["std"]
                panel.bar_label(
                    panel.barh(row, mean, xerr=std, color=_COLOURS[method]), fmt="%.3f", padding=3
                )
        panel.set_yticks(range(len(summary)), list(summary))
        panel.set(title=TITLES[key], xlim=(0, 1.25), xticks=[0, 0.5, 1], ylim=(len(summary) - 0.4, -0.6))
    figure.suptitle("On the test rows: mean and standard deviation over seeds")
    _save(figure, path)


def decision_regions(splits: Splits, models: Sequence[Model], path: Path) -> None:
    """Each predicted state has a colour. Where the prediction breaks the constraint, it is hatched."""
    train, variables = splits.train, splits.train.variables
    low, high = np.nanmin(train.features, axis=0), np.nanmax(train.features, axis=0)
    margin = np.where(high > low, 0.08 * (high - low), 1)
    xs, ys = np.meshgrid(*np.linspace(low - margin, high + margin, _RESOLUTION).T)
    mesh = np.column_stack([xs.ravel(), ys.ravel()])
    rows = replace(train, features=mesh, states=np.full((len(mesh), len(variables)), UNKNOWN), groups=None)
    x, y = train.features.T
    whole = (train.states != UNKNOWN).all(axis=1)
    states, counts = np.unique(train.states[whole], axis=0, return_counts=True)
    common = states[np.argsort(-counts, kind="stable")[:_MOST_STATES]]
    palette = colormaps["tab10"](np.arange(len(common)))

    def colours(found: np.ndarray) -> np.ndarray:
        result = np.tile([0.45, 0.45, 0.45, 1], (len(found), 1))
        for state, colour in zip(common, palette, strict=True):
            result[(found == state).all(axis=1)] = colour
        return result

    figure, panels = _figure(len(models), columns=3, height=_PANEL + 0.6)
    for model, panel in zip(models, panels, strict=True):
        predicted = model.predict(rows).states
        broken = ~are_valid(splits.constraint, predicted).reshape(xs.shape)
        panel.pcolormesh(xs, ys, 0.7 + 0.3 * colours(predicted)[:, :3].reshape(*xs.shape, 3))
        panel.contourf(xs, ys, broken, levels=[0.5, 1.5], colors="white", hatches=[_HATCH])
        panel.scatter(x[~whole], y[~whole], s=5, color="0.35")
        size = 36 if whole.sum() < 100 else 10
        panel.scatter(x[whole], y[whole], s=size, c=colours(train.states[whole]), edgecolors="black", lw=0.5)
        panel.set_title(f"{model.method.name}: {broken.mean():.1%} of the area violates", fontsize=10)
        panel.set_xlabel(train.feature_names[0], parse_math=False)
        panel.set_ylabel(train.feature_names[1], parse_math=False)
    handles = [
        Patch(color=colour, label=shorten(", ".join(np.array(variables)[state == 1]) or "none", 30))
        for state, colour in zip(common, palette, strict=True)
    ]
    hatched = Patch(facecolor="white", edgecolor="black", hatch=_HATCH, label="violation")
    unlabelled = [Line2D([], [], marker=".", ls="", color="0.35", label="unlabelled")] * (not whole.all())
    legend = figure.legend(
        handles=[*handles, hatched, *unlabelled], loc="outside lower center", ncols=5, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    _save(figure, path)


def _figure(count: int, columns: int, height: float = _PANEL - 0.6) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure((_PANEL * max(2, columns), height * rows + 0.4), layout="constrained")
    panels = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as stream:
        figure.savefig(stream, format="png", dpi=130)
