"""Whole compile commands, beside the whole processes of d4, tididi-cnf and PySDD."""

import json
import os
import statistics
from decimal import Decimal
from pathlib import Path

import numpy as np

import semc
from benchmarks import constraints, peers
from benchmarks.measure import Setting, Table, command, ratios
from semc.build.request import sdd_texts

_WORTH_TIMING = 0.5  # seconds that a peer must take for a file to count
_PEERS, _PEER_SECONDS = ("d4", "tididi-cnf"), 30
_OWN_SECONDS = 90
_AT_MOST_TWO = 'at_most(2, t == "B-K0" for t in tag)'
_USUALLY_ONE = """{rule: 'any(t == "B-K0" for t in tag)', cost: 2.0}"""


def run(setting: Setting) -> list[Table]:
    """Against d4 and tididi-cnf, with default options."""
    rng = np.random.default_rng(setting.seed + 1)
    fresh = constraints.generated(
        setting,
        random_3cnf_60=constraints.random_3cnf(rng, 60, 150),
        random_3cnf_150=constraints.random_3cnf(rng, 150, 570),
        dag_1000=constraints.hierarchy(rng, 1000, 200),
        dag_3000=constraints.hierarchy(rng, 3000, 200),
        colouring_12x12=constraints.colouring(rng, 12),
        permutation_12=constraints.permutation(12),
    )
    table = Table(
        "compilers",
        ["Constraint", "semc", *_PEERS, *(f"Against {peer}" for peer in _PEERS), "Edges against d4"],
    )
    _warm_up()
    for source in (*constraints.published(setting), *constraints.hard(setting).values(), *fresh):
        found = [peers.compile_with(peer, source, setting, _PEER_SECONDS) for peer in _PEERS]
        alpha, seconds = _compiled(source)
        if alpha is None:
            table.add(
                source.stem,
                "over",
                *(peer["seconds"] if peer else "over" for peer in found),
                None,
                None,
                None,
            )
            continue
        assert all(alpha.model_count == Decimal(peer["count"]) for peer in found if peer)
        theirs = [peer["seconds"] if peer else "over" for peer in found]
        gains = [
            peer["seconds"] / seconds if peer and peer["seconds"] > _WORTH_TIMING else None for peer in found
        ]
        size = alpha.distribution.engine().program().edges / found[0]["size"] if gains[0] else None
        if any(gains) or not all(found):
            table.add(source.name.partition(".cnf")[0], seconds, *theirs, *gains, size)
        else:
            print(f"  {source.stem}:", *(f"{each:.2f}" for each in (seconds, *theirs)))
    table.summary = [ratios(name, table.column(name)) for name in table.columns[-3:]]
    return [table, _first_compiles(setting, fresh[0])]


def _warm_up() -> None:
    """Fill the cache of machine code."""
    formula = constraints.random_3cnf(np.random.default_rng(0), 55, 130)
    command("compile", constraints.write_cnf(Path("warm.cnf"), *formula), "--no-cache")


def _compiled(source: Path, *options: str) -> tuple[semc.Constraint | None, float]:
    """The constraint, and the seconds of the whole command: the median of three, if it is short."""
    arguments = "compile", source, "-o", "a.semc", "--no-cache", "--ignore-header", *options
    first = command(*arguments, "--timeout", _OWN_SECONDS, allowed=(0, 3))
    if not first.output:
        return None, first.seconds
    times = [first.seconds]
    times += [command(*arguments).seconds for _ in range(2 * (times[0] < 3))]
    return semc.load("a.semc"), statistics.median(times)


def _first_compiles(setting: Setting, generated: Path) -> Table:
    table = Table("first-compile", ["Constraint", "Empty cache", "Next time"])
    published = [
        path for path in constraints.published(setting) if path.stem in ("plan_logistics.a", "go_eisen")
    ]
    for source in (generated, *published):
        environment = os.environ | {"SEMC_CACHE_DIR": str(setting.folder / f"cache of {source.stem}")}
        arguments = "compile", source, "-o", "a.semc", "--no-cache", "--ignore-header"
        table.add(source.stem, *(command(*arguments, env=environment).seconds for _ in range(2)))
    return table


def against_pysdd(setting: Setting) -> list[Table]:
    rng = np.random.default_rng(setting.seed + 1)
    sources = [path for path, row in constraints.published(setting).items() if row["pysdd_seconds"]]
    sources += constraints.generated(
        setting,
        permutation_8=constraints.permutation(8),
        colouring_7x7=constraints.colouring(rng, 7),
        dag_150=constraints.hierarchy(rng, 150, 20),
        random_3cnf_30=constraints.random_3cnf(rng, 30, 75),
    )
    table = Table(
        "pysdd", ["Constraint", "PySDD", "semc", "Speed-up", "PySDD elements", "semc elements", "Size"]
    )
    _warm_up()
    for source in sources:
        peer = peers.compile_with("pysdd", source, setting, _PEER_SECONDS)
        if peer and peer["seconds"] > _WORTH_TIMING:
            alpha, seconds = _compiled(source, "--backend", "sdd")
            assert alpha.model_count == semc.compile(peer["file"]).model_count
            lines = sdd_texts(alpha.artifact.data, source.name)[0].splitlines()
            elements = sum(int(line.split()[3]) for line in lines if line.startswith("D "))
            speed = peer["seconds"], seconds, peer["seconds"] / seconds
            table.add(source.stem, *speed, peer["size"], elements, elements / peer["size"])
    table.summary = [ratios(name, table.column(name)) for name in ("Speed-up", "Size")]
    return [table]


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
