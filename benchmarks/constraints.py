"""The constraints that benchmarks run on: fresh ones from a seed, and published ones from a folder."""

import csv
from itertools import combinations
from pathlib import Path

import numpy as np

from benchmarks.measure import Setting

Cnf = list[list[int]]


def write_cnf(path: Path, variables: int, clauses: Cnf) -> Path:
    lines = (" ".join(map(str, [*clause, 0])) + "\n" for clause in clauses)
    path.write_text(f"p cnf {variables} {len(clauses)}\n" + "".join(lines))
    return path


def exactly_one(variables: list[int]) -> Cnf:
    return [variables, *([-a, -b] for a, b in combinations(variables, 2))]


def permutation(size: int) -> tuple[int, Cnf]:
    cells = 1 + np.arange(size * size).reshape(size, size)
    return size * size, [clause for line in (*cells, *cells.T) for clause in exactly_one(line.tolist())]


def random_3cnf(rng: np.random.Generator, variables: int, clauses: int) -> tuple[int, Cnf]:
    """Clauses that one hidden state satisfies, so that there is a model."""
    hidden = rng.choice([-1, 1], variables + 1)
    found: Cnf = []
    while len(found) < clauses:
        chosen, signs = 1 + rng.choice(variables, 3, replace=False), rng.choice([-1, 1], 3)
        if (signs == hidden[chosen]).any():
            found.append((chosen * signs).tolist())
    return variables, found


def hierarchy(rng: np.random.Generator, classes: int, second_parents: int = 0) -> tuple[int, Cnf]:
    """A random tree in which some classes have a second parent."""
    children = [*range(2, classes + 1), *rng.integers(3, classes + 1, second_parents).tolist()]
    return classes, [[-child, int(rng.integers(1, child))] for child in children]


def colouring(rng: np.random.Generator, side: int) -> tuple[int, Cnf]:
    """Three colours on a grid with some of its diagonals."""
    nodes = np.arange(side * side).reshape(side, side)
    pairs = [(nodes[:, :-1], nodes[:, 1:]), (nodes[:-1], nodes[1:]), (nodes[:-1, :-1], nodes[1:, 1:])]
    across, down, diagonal = (np.column_stack([a.ravel(), b.ravel()]) for a, b in pairs)
    edges = np.concatenate([across, down, diagonal[rng.random(len(diagonal)) < 0.3]]).tolist()
    clauses = [
        clause for node in range(side * side) for clause in exactly_one([3 * node + c for c in (1, 2, 3)])
    ]
    return 3 * side * side, clauses + [[-3 * u - c, -3 * v - c] for u, v in edges for c in (1, 2, 3)]


def generated(setting: Setting, **formulas: tuple[int, Cnf]) -> list[Path]:
    return [write_cnf(setting.folder / f"{name}.cnf", *formula) for name, formula in formulas.items()]


def published(setting: Setting) -> dict[Path, dict[str, str]]:
    """Each CNF of the data folder, with its row of expected.tsv."""
    if setting.data is None:
        return {}
    with (setting.data / "cnf" / "expected.tsv").open() as table:
        return {setting.data / "cnf" / row["file"]: row for row in csv.DictReader(table, delimiter="\t")}


def for_evaluation(setting: Setting) -> list[Path]:
    rng = np.random.default_rng(setting.seed)
    real = [path for path in published(setting) if path.stem in ("road_r", "sudoku_4", "fun_cellcycle")]
    return real + generated(
        setting,
        permutation_9=permutation(9),
        random_3cnf_36=random_3cnf(rng, 36, 80),
        dag_200=hierarchy(rng, 200, 30),
        colouring_6x6=colouring(rng, 6),
    )


def hard(setting: Setting) -> dict[str, Path]:
    """The files of the data's cnf-hard folder, by name."""
    files = sorted((setting.data / "cnf-hard").glob("*.cnf*")) if setting.data else []
    return {path.name.partition(".")[0]: path for path in files}
