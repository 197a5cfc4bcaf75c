"""Mining: its speed on a large file, how often it recovers planted rules, and how often it invents one."""

import json
from collections.abc import Iterator

import numpy as np
import polars as pl

import semc
from benchmarks.measure import Setting, Table, command
from benchmarks.planted import drawn, every_state, planted
from semc.logic.evaluate import holds

ROWS, LABELS = 100_000, 1_000
_THEORIES, _WIDTH = 100, 16


def tree_labels(rng: np.random.Generator, rows: int, labels: int) -> np.ndarray:
    """Each class has five children. Every other parent has exactly one of them, and the rest have any."""
    y = np.zeros((labels, rows), np.int8)
    for parent, first in enumerate(range(0, labels, 5), -1):
        children = y[first : first + 5]
        if parent % 2:
            children[:] = rng.random(children.shape) < 0.5
        else:
            children[:] = rng.integers(len(children), size=rows) == np.arange(len(children))[:, None]
        children &= y[parent] if parent >= 0 else 1
    return np.ascontiguousarray(y.T)


def independent_labels(rng: np.random.Generator, rows: int, rates: np.ndarray) -> np.ndarray:
    return (rng.random((rows, len(rates)), np.float32) < rates).astype(np.int8)


def speed(setting: Setting) -> Table:
    table = Table("mining", [f"{ROWS:,} rows of {LABELS:,} labels", "File", "Rules", "Seconds", "MiB"])
    rng = np.random.default_rng(setting.seed)
    tree, draws = tree_labels(rng, ROWS, LABELS), rng.random((ROWS, LABELS), np.float32)
    cases = {
        "A tree": tree,
        "The same, with 1 cell in 10,000 flipped": tree ^ (draws < 1e-4),
        "With 1 in 1,000": tree ^ (draws < 1e-3),
        "Independent": independent_labels(rng, ROWS, np.geomspace(1e-4, 0.5, LABELS)),
    }
    for name, labels in cases.items():
        np.save(setting.folder / "labels.npy", labels)
        pl.from_numpy(labels, [f"c{at}" for at in range(LABELS)]).write_csv(setting.folder / "labels.csv")
        for suffix in ("npy", "csv"):
            done = command(
                "mine", setting.folder / f"labels.{suffix}", "-o", setting.folder / "rules.yaml", "--json"
            )
            table.add(name, suffix, len(json.loads(done.output)["rules"]), done.seconds, done.mebibytes)
    return table


def recovery(setting: Setting) -> Table:
    table = Table("planted", ["Planted rules", "Logits", "Theories", "Equivalent", "Too strict"])
    states = every_state(_WIDTH)
    for name, rules, overlap in (("Apart", 5, False), ("Sharing variables", 4, True)):
        for spread in (0, 1):
            rng, equivalent, too_strict = np.random.default_rng([setting.seed, rules, spread]), 0, 0
            for _ in range(_THEORIES):
                while (
                    labels := drawn(rng, theory := planted(rng, _WIDTH, rules, overlap), 3000, spread)
                ) is None:
                    pass
                mined = semc.mine(labels, estimate=False)
                wanted, allowed = holds(theory, states), holds(mined, states)
                equivalent += bool((wanted == allowed).all() and not mined.scores)
                too_strict += bool((wanted & ~allowed).any())
            table.add(name, f"within ±{spread}" if spread else "0", _THEORIES, equivalent, too_strict)
    return table


def _independent_samples(rng: np.random.Generator) -> Iterator[np.ndarray]:
    for rows, width, repeats in (
        (30, 3, 8),
        (300, 10, 8),
        (3000, 30, 4),
        (50, 300, 2),
        (3000, 300, 1),
        (1000, 2000, 1),
    ):
        for rate in (0.001, 0.01, 0.1, 0.5, 0.99, None):
            for _ in range(repeats):
                rates = np.full(width, rate) if rate else 1 / (1 + np.exp(rng.uniform(-7, 7, width)))
                yield independent_labels(rng, rows, rates)


def false_alarms(setting: Setting) -> Table:
    table = Table("chance", ["Samples of independent labels", "With any rule"])
    samples = _independent_samples(np.random.default_rng(setting.seed))
    alarms = [bool(semc.mine(labels, estimate=False).found) for labels in samples]
    table.add(len(alarms), sum(alarms))
    return table


def run(setting: Setting) -> list[Table]:
    return [speed(setting), recovery(setting), false_alarms(setting)]
