"""Split constraints on the command line, and what a compile that is too large says."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from commands import cnf_text, random_cnf, run, run_json

import semc
from semc.artifact.file import encode_parts
from semc.artifact.parts import Use
from semc.build import adviser
from semc.build.hard_rules import hard_rules
from semc.build.worker import stop_workers
from semc.cli import output
from semc.options import Options

RANKING = "variables:\n  - x[{n}, {n}]\n  - a\n  - b\nconstraints:\n  easy: a -> b\n  order: permutation(x)\n"
ROW = ",".join(["0.8", "0.1", "0.3", "0.3", "0.7", "0.2", "0.1", "0.4", "0.6", "0.5", "0.5"])


@pytest.fixture
def split(write, tmp_path):
    source, artifact = write("rank.yaml", RANKING.format(n=3)), tmp_path / "rank.semc"
    said = run("compile", source, "-o", artifact, "--split", "--whole-work", 0, "--part-edges", 0).stdout
    assert "split (7 parts on 2 circuits); not exact" in said
    return artifact


def test_every_output_says_that_it_is_approximate(split, tmp_path):
    info = run_json("info", split)
    assert (info["exact"], info["model_count"], info["parts"]) == (False, None, 7)
    assert "not exact" in run("info", split).stdout
    for command in ("eval", "grad", "marginals", "predict"):
        assert "approximate" in run(command, split, "-p", ROW).stdout
        assert "approximate" in run(command, split, "-p", ROW, "-o", tmp_path / "out.csv").stderr
        assert run_json(command, split, "-p", ROW)["exact"] is False
    answer = run_json("eval", split, "-p", ROW)
    assert 0 < answer["lower_bound"][0] < answer["loss"][0]
    best = run_json("predict", split, "-p", ROW, "--top", 2, "--work", 2)
    assert best["states"][0][0][:9] == np.eye(3).ravel().tolist() and best["proved_best"] == [[True, True]]


def test_what_needs_one_circuit_is_refused(split, tmp_path):
    for arguments in (
        ["sample", "-p", ROW],
        ["grad", "-p", ROW, "--check"],
        ["export", "-o", tmp_path / "a.nnf"],
    ):
        assert "needs one circuit" in run(arguments[0], split, *arguments[1:], status=2).stderr


def test_check_knows_the_options(split, tmp_path):
    arguments = "compile", tmp_path / "rank.yaml", "-o", split, "--check"
    run(*arguments, "--split", "--whole-work", 0, "--part-edges", 0)
    assert "other options" in run(*arguments, status=1).stderr


def test_verify_proves_that_the_source_implies_each_part(split, tmp_path, write):
    assert set(run_json("verify", split, "--against", tmp_path / "rank.yaml").values()) == {"proved"}
    weaker = write("weaker.yaml", RANKING.format(n=3).replace("a -> b", "a or not a"))
    assert run_json("verify", split, "--against", weaker, status=1)["equivalent"] == "refuted"

    artifact = semc.load(split).artifact
    line = next(use for use in artifact.parts.uses if len(use.columns) == 3)
    diagonal = replace(artifact.parts, uses=[*artifact.parts.uses, Use(line.circuit, [0, 4, 8], [])])
    split.write_bytes(encode_parts(artifact.header, artifact.theory, diagonal))
    assert run_json("verify", split, status=1)["implied"] == "refuted"


def test_a_limit_names_the_hard_rules(write, tmp_path):
    source = write("rank.yaml", RANKING.format(n=40))
    stop_workers()  # an idle one may hold that much already
    said = run("compile", source, "-o", tmp_path, "--max-memory", "200M", status=3).stderr
    assert "The hard rules are order (line 7). --split" in said


def test_a_long_compile_reports_to_a_log(write, tmp_path, monkeypatch):
    monkeypatch.setattr(output, "_SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr(adviser, "LONG_SECONDS", 0)
    monkeypatch.setattr(adviser.Adviser, "close", lambda self: self._looking.join())
    source = write("rank.yaml", RANKING.format(n=13))
    said = run("compile", source, "-o", tmp_path, "--no-cache").stderr
    assert re.search(r"rank.yaml: \d+ s, (reading|sdd)", said)
    assert "still compiling after 0 s. The hard rules are order (line 7). --split" in said


@pytest.mark.parametrize(
    ("rule", "variables"),
    [
        ("node_path(grid(12, 12, diagonals=true), x, [0, 143])", "x[144]"),
        ("sum((1000003 * i * i * i % 99999989) * x[i] for i in range(90)) <= 2000000000", "x[90]"),
        ("exactly(4000, x)", "x[9000]"),
    ],
)
def test_one_hard_rule_is_told_from_easy_ones(write, rule, variables):
    rules = {"wide": "exactly_one(y)", "hard": rule, "link": "x[0] -> y[0]"}
    source = write("a.yaml", json.dumps({"variables": [variables, "y[500]"], "constraints": rules}))
    assert hard_rules(print, Path(source), Options()) == "hard (line 1)"


def test_hard_clauses_are_told_by_their_lines(write):
    chain = [[-at, at + 1] for at in range(201, 300)]
    source = write("a.cnf", cnf_text(300, random_cnf(np.random.default_rng(0), 200, 600) + chain))
    assert re.match(r"\d+ clauses \(lines \d to 60\d\)", hard_rules(print, Path(source), Options()))


def test_options_that_cannot_apply_are_refused(split, tmp_path):
    assert "--part-of does not apply" in run("verify", split, "--part-of", status=2).stderr
    assert "split into parts" in run("export", split, "-o", tmp_path / "out.sdd", status=2).stderr
