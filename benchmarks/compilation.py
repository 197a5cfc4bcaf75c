"""Compiling, beside PySDD's default and d4; and the structured constraints, as whole commands."""

import json
import time
from decimal import Decimal
from pathlib import Path

import numpy as np

import semc
from benchmarks import constraints, peers
from benchmarks.measure import Setting, Table, command, ratios
from semc.build.request import sdd_texts
from semc.options import Backend

_WORTH_TIMING = 0.5  # seconds that a peer must take for a file to count
_AT_MOST_TWO = 'at_most(2, t == "B-K0" for t in tag)'
_USUALLY_ONE = """{rule: 'any(t == "B-K0" for t in tag)', cost: 2.0}"""


def run(setting: Setting) -> list[Table]:
    rng, listed = np.random.default_rng(setting.seed + 1), constraints.published(setting)
    fresh = constraints.generated(
        setting,
        permutation_8=constraints.permutation(8),
        colouring_7x7=constraints.colouring(rng, 7),
        dag_150=constraints.hierarchy(rng, 150, 20),
        random_3cnf_30=constraints.random_3cnf(rng, 30, 75),
        random_3cnf_60=constraints.random_3cnf(rng, 60, 150),
        dag_1000=constraints.hierarchy(rng, 1000, 200),
        colouring_12x12=constraints.colouring(rng, 12),
    )
    _warm_up()
    for_pysdd = [path for path, row in listed.items() if row["pysdd_seconds"]] + fresh[:4]
    return [_against_pysdd(setting, for_pysdd), _against_d4(setting, [*listed, *fresh])]


def _warm_up() -> None:
    """Fill Numba's cache."""
    formula = constraints.random_3cnf(np.random.default_rng(0), 50, 100)
    command("compile", constraints.write_cnf(Path("warm.cnf"), *formula), "--no-cache")


def _compiled(source: Path, backend: Backend) -> tuple[semc.Constraint, float, float]:
    """The constraint, the seconds of the whole command, and those of a call in a warm process."""
    output = source.name + ".semc"
    whole = command(
        "compile", source, "-o", output, "--backend", backend, "--no-cache", "--ignore-header"
    ).seconds
    for _ in range(3 if whole < 5 else 1):
        started = time.perf_counter()
        alpha = semc.compile(source, backend=backend, cache=False, ignore_header=True)
        alpha.save(output)
        seconds = time.perf_counter() - started
    return alpha, whole, seconds


def _against_pysdd(setting: Setting, sources: list[Path]) -> Table:
    table = Table(
        "pysdd",
        ["Constraint", "PySDD", "semc", "Speed-up", "Command", "PySDD elements", "semc elements", "Size"],
    )
    for source in sources:
        peer = peers.compile_with("pysdd", source, setting, 60)
        if peer and peer["seconds"] > _WORTH_TIMING:
            alpha, whole, seconds = _compiled(source, "sdd")
            assert alpha.model_count == semc.compile(peer["file"]).model_count
            lines = sdd_texts(alpha.artifact.data, source.name)[0].splitlines()
            elements = sum(int(line.split()[3]) for line in lines if line.startswith("D "))
            speed = peer["seconds"], seconds, peer["seconds"] / seconds, whole
            table.add(source.stem, *speed, peer["size"], elements, elements / peer["size"])
    return _summarised(table, "PySDD")


def _against_d4(setting: Setting, sources: list[Path]) -> Table:
    table = Table("d4", ["Constraint", "d4", "semc", "Speed-up", "Command", "d4 edges", "semc edges", "Size"])
    for source in sources:
        peer = peers.compile_with("d4", source, setting, 200)
        if peer and peer["seconds"] > _WORTH_TIMING:
            alpha, whole, seconds = _compiled(source, "shannon")
            assert alpha.model_count == Decimal(peer["count"])
            edges = alpha.distribution.engine().program().edges
            table.add(
                source.stem,
                peer["seconds"],
                seconds,
                peer["seconds"] / seconds,
                whole,
                peer["size"],
                edges,
                edges / peer["size"],
            )
    return _summarised(table, "d4")


def _summarised(table: Table, peer: str) -> Table:
    whole_commands = np.divide(table.column(peer), table.column("Command"))
    table.summary = [
        ratios("Speed-up", table.column("Speed-up")),
        ratios(f"Counting the start-up of semc's command, and not {peer}'s", whole_commands),
        ratios("Size", table.column("Size")),
    ]
    return table


def coverage(setting: Setting) -> list[Table]:
    """Each published file with default options, checked against its listed count and loss, then verified."""
    table = Table("coverage", ["Constraint", "Back end", "Edges", "Compile", "MiB", "Verify", "Equivalent"])
    _warm_up()
    for source, expected in constraints.published(setting).items():
        done = command("compile", source, "-o", "a.semc", "--no-cache", "--ignore-header")
        info = json.loads(command("info", "a.semc", "--json").output)
        probs = ",".join(str((1 + 7 * number % 9) / 10) for number in range(1, 1 + len(info["variables"])))
        loss = json.loads(command("eval", "a.semc", "-p", probs, "--json").output)["loss"][0]
        assert info["model_count"] == expected["model_count"] and abs(loss - float(expected["loss"])) < 1e-8
        proof = command("verify", "a.semc", "--timeout", 60, "--json", allowed=(0, 3))
        table.add(
            source.stem,
            info["backend"],
            info["edges"],
            done.seconds,
            done.mebibytes,
            proof.seconds,
            json.loads(proof.output)["equivalent"],
        )
    return [table] if table.rows else []


def structured(setting: Setting) -> list[Table]:
    rng = np.random.default_rng(setting.seed)
    sources = {
        "exactly one of 10,000": _yaml("x[10000]", "exactly_one(x)"),
        "exactly one of 100,000": _yaml("x[100000]", "exactly_one(x)"),
        "exactly 50 of 1,000": _yaml("x[1000]", "exactly(50, x)"),
        "12×12 permutation": _yaml("x[12, 12]", "permutation(x)"),
        "14×14 permutation": _yaml("x[14, 14]", "permutation(x)"),
        "corner paths, 10×10 grid": _yaml("x[180]", "path(city, x, [0, 99])\ngraphs:\n  city: grid(10, 10)"),
        "addition, 100 digits": _addition(100),
        "addition, 1,000 digits": _addition(1000),
        "512 BIO tags of 13, with transitions": _tagging(13, "bio(tag)"),
        "the same, with at most two of a kind": _tagging(13, "bio(tag)", _AT_MOST_TWO),
        "the same, with a soft rule": _tagging(13, "bio(tag)", _USUALLY_ONE),
        "512 free tags of 13, with transitions": _tagging(13),
        "512 BIO tags of 45, with transitions": _tagging(45, "bio(tag)"),
        "tree of 50,000 classes": Path("tree.csv"),
        "exactly one of 1,000, as clauses": constraints.write_cnf(
            Path("pairs.cnf"), 1000, constraints.exactly_one([*range(1, 1001)])
        ),
    }
    Path("tree.csv").write_text(
        "child,parent\n" + "".join(f"c{-a},c{b}\n" for a, b in constraints.hierarchy(rng, 50_000)[1])
    )
    table = Table("structured", ["Constraint", "Back end", "Edges", "Seconds", "MiB"])
    _warm_up()
    for name, source in sources.items():
        done = command("compile", source, "-o", "a.semc", "--no-cache", "--json")
        (artifact,) = json.loads(done.output)["artifacts"]
        table.add(name, artifact["backend"], artifact["edges"], done.seconds, done.mebibytes)
    return [table]


def _addition(digits: int) -> Path:
    return _written(
        f"variables:\n  - a[{digits}]: 0..9\n  - b[{digits}]: 0..9\nderived:\n  - s[{digits + 1}]: 0..9\n"
        "constraints:\n  - number(a) + number(b) == number(s)\n"
    )


def _tagging(tags: int, *rules: str) -> Path:
    names = ["O", *(f"{prefix}-K{kind}" for kind in range(tags // 2) for prefix in "BI")]
    listed = "".join(f"  rule{number}: {rule}\n" for number, rule in enumerate(rules))
    return _written(
        f"variables:\n  - tag[..512]: [{', '.join(names)}]\n"
        + (f"constraints:\n{listed}" if rules else "")
        + "scores:\n  step: transitions(tag)\n  start: first(tag)\n  stop: last(tag)\n"
    )


def _yaml(variables: str, rule: str) -> Path:
    return _written(f"variables:\n  - {variables}\nconstraints:\n  - {rule}\n")


def _written(text: str) -> Path:
    path = Path(f"rule{len(list(Path().glob('rule*.yaml')))}.yaml")
    path.write_text(text)
    return path
