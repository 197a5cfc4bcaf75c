"""The best valid state of constraints that are too large to compile, on one thread."""

import random
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml

import semc
from benchmarks import constraints
from benchmarks.measure import Setting, Table
from benchmarks.splitting import SUDOKUS
from examples.sudokus import BLANK, puzzle
from semc.engine.cpu import threads
from semc.formats.sources.read import read_source
from semc.logic.theory import Theory
from semc.options import Options
from semc.query.batch import Batch
from semc.solver import DEFAULT_WORK, StateSolver

Case = tuple[str, str, Theory, np.ndarray]  # what the constraint is, what the logits are, and both of those

_EASY_ROWS, _HARD_ROWS = 100, 4


def run(setting: Setting) -> list[Table]:
    """The last column is what the first unproved row gains in log-weight from five times the default work."""
    table = Table("solving", ["Constraint", "Logits", "Rows", "ms a row", "Proved best", "Nats from 5x work"])
    count = threads.count
    semc.set_num_threads(1)
    try:
        for name, kind, theory, logits in _cases(setting):
            table.add(name, kind, len(logits), *_measured(StateSolver(theory), logits))
    finally:
        semc.set_num_threads(count)
    return [table]


def _measured(solver: StateSolver, logits: np.ndarray) -> tuple[float, int, float | None]:
    solver.model()  # imports and encodes
    started = time.perf_counter()
    states, _, proved = (found[:, 0] for found in solver.top_k(1, Batch(logits)))
    milliseconds = 1000 * (time.perf_counter() - started) / len(logits)
    if proved.all():
        return milliseconds, len(proved), None
    row = np.flatnonzero(~proved)[:1]
    better = solver.top_k(1, Batch(logits[row]), 5 * DEFAULT_WORK)[0][:, 0]
    return milliseconds, int(proved.sum()), float(((better - states[row]) * logits[row]).sum())


def _cases(setting: Setting) -> Iterator[Case]:
    rng = np.random.default_rng(setting.seed)

    def noise(rows: int, theory: Theory) -> np.ndarray:
        return rng.normal(size=(rows, len(theory.signature.outputs)))

    readings = _readings(setting.seed)
    for name, source in SUDOKUS.items():
        theory = _theory(*source)
        yield name, "40 clues, 2% misread", theory, readings
        yield name, "random", theory, noise(_HARD_ROWS, theory)
    theory = _theory("x[50, 50]", ["permutation(x)"])
    yield "50×50 permutation", "random", theory, noise(_EASY_ROWS, theory)
    theory = _theory("x[12, 12]", ["node_path(grid(12, 12, diagonals=true), x, [0, 143])"])
    yield "12×12 node path", "costs", theory, -np.exp(noise(_EASY_ROWS, theory))
    yield "12×12 node path", "random", theory, noise(_HARD_ROWS, theory)
    theory = _theory("x[264]", ["spanning_tree(grid(12, 12), x)"])
    yield "12×12 spanning tree", "random", theory, noise(_EASY_ROWS, theory)
    for name, path in constraints.hard(setting).items():
        theory = read_source(path, Options(ignore_header=True)).theory
        yield name, "random", theory, noise(_HARD_ROWS, theory)


def _theory(variable: str | dict[str, str], rules: list[str]) -> Theory:
    path = Path("solving.yaml")
    path.write_text(yaml.safe_dump({"variables": [variable], "constraints": rules}))
    return read_source(path, Options()).theory


def _readings(seed: int) -> np.ndarray:
    """Like a classifier's logits for puzzles: the margin makes the largest wrong for 2% of the clues."""
    draws, rng = random.Random(seed), np.random.default_rng(seed)
    clues = np.array([puzzle(draws, blanks=41)[0] for _ in range(_EASY_ROWS)])[..., None]
    logits = 3 * rng.normal(size=(_EASY_ROWS, 81, 9)) + 11.5 * (clues == np.arange(1, 10))
    return np.where(clues == BLANK, 0, logits).reshape(_EASY_ROWS, -1)
