"""Each query, loss and layer beside the same call in another revision, and under a softmax.

Both revisions run `regression_worker.py`, in processes that take turns.
"""

import json
import os
import statistics
import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path

import numpy as np

import semc
from benchmarks import constraints
from benchmarks.measure import Setting, Table, interleaved, ratios

ROOT = Path(__file__).parent.parent
_TURNS = 5


class _Worker:
    def __init__(self, root: Path) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("regression_worker.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONPATH": str(root)},
        )

    def ask(self, *request: object):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def close(self) -> None:
        self._process.communicate()


def run(setting: Setting) -> list[Table]:
    return [*([_against(setting)] if setting.against else []), _softmax(setting)]


def _against(setting: Setting) -> Table:
    archive = subprocess.check_output(["git", "archive", setting.against, "semc"], cwd=ROOT)
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall("earlier", filter="data")
    workers, rng = [_Worker(Path("earlier").resolve()), _Worker(ROOT)], np.random.default_rng(setting.seed)
    hierarchies = constraints.generated(
        setting, small=constraints.hierarchy(rng, 40, 12), large=constraints.hierarchy(rng, 500, 40)
    )
    others = constraints.for_evaluation(setting) + [
        p for p in constraints.published(setting) if p.stem == "go_eisen"
    ]
    cases = [(source, rows, True) for source in hierarchies for rows in (1, 1024)]
    cases += [
        (source, rows, False)
        for source in others
        for rows in (1, 128, 1024)[: 2 if "go" in source.stem else 3]
    ]
    table = Table("regression", ["Constraint", "Batch", "Call", setting.against, "Now", "Gain"])
    for source, rows, every_feature in cases:
        names = [worker.ask("prepare", str(source), rows, every_feature) for worker in workers][0]  # noqa: RUF015
        for name in names:
            turns = [[worker.ask("time", name) for worker in workers] for _ in range(_TURNS)]
            before, now = map(statistics.median, zip(*turns, strict=True))
            table.add(source.stem, rows, name, before, now, before / now)
    for worker in workers:
        worker.close()
    table.summary = [ratios(f"Against {setting.against}", table.column("Gain"))]
    return table


def _softmax(setting: Setting) -> Table:
    """Loss and gradient in NumPy, on one circuit."""
    table = Table("softmax", ["Constraint", "Batch", "As Booleans", "As softmax groups", "Gain"])
    x, cells, rank = semc.array("x", 1000), semc.array("x", 300, 10), semc.array("x", 9, 9)
    sources = {
        "exactly one of 1,000": semc.exactly_one(x),
        "300 groups of 10": [*map(semc.exactly_one, cells), ~(cells[0, 0] & cells[1, 0])],
        "9×9 permutation": semc.permutation(rank),
    }
    for name, source in sources.items():
        alpha = semc.compile(source)
        for rows in (1, 1024):
            z = (
                np.random.default_rng(setting.seed)
                .normal(size=(rows, len(alpha.variables)))
                .astype(np.float32)
            )
            pair = alpha, alpha.with_softmax("x")
            times = interleaved([lambda own=own, z=z: own.loss_and_grad(logits=z) for own in pair])
            table.add(name, rows, *times, times[0] / times[1])
    return table
