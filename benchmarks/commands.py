"""The command line: start-up, large files, each reader, and training."""

import os
import statistics
import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import constraints
from benchmarks.measure import Setting, Table, command, milliseconds, timed_process
from semc.api import theory_from

ROOT = Path(__file__).parent.parent
_ROWS = 1_000_000
_READ_AND_WRITE = "import polars as pl; pl.read_csv('rows.csv').select(pl.nth(0, 1, 2)).write_csv('out.csv')"


def run(setting: Setting) -> list[Table]:
    table, source = Table("commands", ["Command", "Seconds", "MiB"]), ROOT / "constraints" / "ranking.yaml"

    def add(name: str, *arguments: object, repeats: int = 5) -> None:
        runs = [command(*arguments) for _ in range(repeats + 1)][1:]
        table.add(name, statistics.median(run.seconds for run in runs), runs[-1].mebibytes)

    row, artifact = ",".join(["0.3"] * 16), "artifacts/ranking.semc"
    fresh = os.environ | {
        name: str(setting.folder / "fresh") for name in ("SEMC_CACHE_DIR", "PYTHONPYCACHEPREFIX")
    }
    first = [command("compile", source, env=fresh), command("eval", artifact, "-p", row, env=fresh)]
    table.add(
        "first compile and eval, with every cache empty",
        sum(run.seconds for run in first),
        first[0].mebibytes,
    )
    add("`--help`", "--help")
    add("`compile`, from the cache", "compile", source)
    add("`compile`, 4×4 permutation", "compile", source, "--no-cache")
    add("`info`", "info", artifact)
    add("`verify`", "verify", artifact)
    add("`export`", "export", artifact, "-o", "a.nnf")
    add("`eval`, one row", "eval", artifact, "-p", row)

    pl.from_numpy(np.random.default_rng(setting.seed).random((_ROWS, 16)).round(6)).write_csv(
        "rows.csv", include_header=False
    )
    alone = [timed_process([sys.executable, "-c", _READ_AND_WRITE]) for _ in range(3)]
    table.add(
        "Polars alone reading a million rows of 16, and writing 3 columns",
        statistics.median(run.seconds for run in alone),
        alone[0].mebibytes,
    )
    for name in ("eval", "grad", "marginals", "predict", "sample"):
        add(f"`{name}`, those rows to CSV", name, artifact, "--probs", "rows.csv", "-o", "out.csv", repeats=3)
    add("`train`, blobs", "train", repeats=1)
    return [table, _readers(setting)]


def _readers(setting: Setting) -> Table:
    variables, clauses = constraints.hierarchy(np.random.default_rng(setting.seed), 20_000)
    edges = [(-child, parent) for child, parent in clauses]
    texts = {
        "yaml": f"variables:\n  - c[{variables + 1}]\nconstraints:\n"
        + "".join(f"  - c[{a}] -> c[{b}]\n" for a, b in edges),
        "csv": "child,parent\n" + "".join(f"c{a},c{b}\n" for a, b in edges),
        "obo": "[Term]\nid: c1\n\n" + "".join(f"[Term]\nid: c{a}\nis_a: c{b}\n\n" for a, b in edges),
        "arff": "@RELATION r\n@ATTRIBUTE class hierarchical root/c1,"
        + ",".join(f"c{b}/c{a}" for a, b in edges)
        + "\n@DATA\n",
        "txt": "".join(f"not y_{a - 1} or y_{b - 1}\n" for a, b in edges),
    }
    for suffix, text in texts.items():
        Path(f"tree.{suffix}").write_text(text)
    command("compile", constraints.write_cnf(Path("tree.cnf"), variables, clauses), "-o", "tree.semc")
    table = Table("readers", ["Format", "MiB", "Milliseconds"])
    for suffix in ("cnf", *texts, "sdd", "nnf", "semc"):
        path = Path(f"tree.{suffix}")
        if suffix in ("sdd", "nnf"):
            command("export", "tree.semc", "-o", path)
        table.add(suffix, path.stat().st_size / 2**20, milliseconds(lambda: theory_from(path)))  # noqa: B023
    return table
