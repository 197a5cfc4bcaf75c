"""What `semc train` takes from the labels themselves: mined rules, and known sets."""

from pathlib import Path

import numpy as np
import pytest
from commands import run, run_json

import semc
from semc.train.model_file import load_model

ONE_HOT, TWO = np.eye(4, dtype=int), [1, 1, 0, 0]
CONFIG = """
data: {path: train.csv, validation_path: validation.csv, test_path: test.csv}
constraint: rules.yaml
network: {hidden: [16]}
optimizer: {learning_rate: 0.03}
training: {epochs: 8}
methods: [layer]
seeds: 1
"""


def write(name, labels):
    """The features give the labels away."""
    features = np.array(labels) + np.random.default_rng(0).normal(0, 0.05, np.shape(labels))
    rows = [",".join([*map(str, x), *map(str, y)]) for x, y in zip(features, labels, strict=True)]
    Path(name).write_text("\n".join(["f0,f1,f2,f3,a,b,c,d", *rows]))


def train(*settings, output="out"):
    options = [part for setting in settings for part in ("--set", setting)]
    return run_json("train", "config.yaml", *options, "-o", output)


def saved(method):
    return load_model(Path(f"out/models/{method}-seed0.safetensors")).method


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("semc.train.results.Results.plot", lambda _: None)  # which is slow
    Path("config.yaml").write_text(CONFIG)
    Path("rules.yaml").write_text("variables: [a, b, c, d]")
    write("train.csv", np.tile(ONE_HOT, (50, 1)))
    write("validation.csv", [*ONE_HOT, TWO, TWO])
    write("test.csv", [*ONE_HOT, [0, 0, 1, 1]])


@pytest.mark.parametrize("settings", [(), ("training.refit=true", "training.check_gradient=true")])
def test_rules_are_mined_from_training_rows_and_others_may_break_them(settings):
    found = train("mine=true", "methods=[baseline, semantic, layer, spl]", *settings)
    assert found["mined"][0]["broken"] == {"train": 0, "validation": 2, "test": 1}
    counts = [saved(method).constraint.model_count for method in ("baseline", "semantic", "layer", "spl")]
    assert counts == [16, 4, 4, 4]
    for own in found["runs"][2:]:
        assert (own["metrics"]["exact_match"], own["metrics"]["violations"]) == (4 / 5, 0)
        assert own["validation"]["exact_match"] == 4 / 6 and own["validation"]["loss"] < 0.5
    assert semc.compile("out/mined-seed0.yaml").model_count == 4
    assert "mine: true" in Path("out/config.yaml").read_text()


def test_names_that_yaml_cannot_declare_do_not_end_the_training():
    Path("rules.cnf").write_text("c 1 a\nc 2 b\nc 3 c\nc 4 d[7]\np cnf 4 0\n")
    for name in ("train.csv", "validation.csv", "test.csv"):
        Path(name).write_text(Path(name).read_text().replace(",d\n", ",d[7]\n"))
    result = run("train", "config.yaml", "--artifact", "rules.cnf", "--set", "mine=true", "-o", "out")
    assert "in metrics.json alone" in result.stderr and saved("layer").constraint.model_count == 4


def test_nothing_is_mined_unless_asked():
    assert train()["mined"] == [] and saved("layer").constraint.model_count == 16


def test_a_label_that_breaks_a_given_rule_is_still_an_error():
    Path("rules.yaml").write_text("variables: [a, b, c, d]\nconstraints: {apart: not (a and b)}")
    assert "'apart'" in run("train", "config.yaml", "--set", "mine=true", status=1).stderr


def test_every_validation_row_may_break_a_mined_rule(monkeypatch):
    folder = Path.cwd()
    monkeypatch.undo()  # this one is plotted
    monkeypatch.chdir(folder)
    write("validation.csv", [TWO])
    (own,) = train("mine=true")["runs"]
    assert (own["epoch"], own["validation"]["loss"], own["validation"]["exact_match"]) == (8, None, 0)


def test_evidence_that_mined_rules_leave_no_state_is_a_miss():
    Path("rules.yaml").write_text("variables: [a, b, c, d]\nconstraints: {tied: d -> a and b}")
    write("train.csv", np.tile(ONE_HOT[:3], (50, 1)))
    write("validation.csv", ONE_HOT[:3])
    write("test.csv", [*ONE_HOT[:3], [1, 1, 0, 1]])
    found = train("mine=true", "data.evidence=[d]")
    assert found["runs"][0]["metrics"]["exact_match"] == 3 / 4
    assert saved("layer").constraint.model_count == 3


def test_each_redrawn_split_is_mined_and_max_keeps_the_hierarchy():
    Path("config.yaml").write_text("{data: {kind: hierarchy, rows: 300, resample: true}, methods: [max]}")
    found = train("mine=true", "methods=[layer, max]", "seeds=2", "training.epochs=1")
    assert len(found["mined"]) == 2 and found["mined"][0] != found["mined"][1]
    assert Path("out/mined-seed0.yaml").read_text() != Path("out/mined-seed1.yaml").read_text()
    assert saved("layer").constraint.model_count < saved("max").constraint.model_count


@pytest.mark.parametrize(("refit", "counts"), [("false", (50,) * 4), ("true", (51, 51, 51, 51, 2))])
def test_the_known_sets_are_those_trained_on_and_are_saved(refit, counts):
    settings = "methods=[spl]", "methods.spl.circuit=sets", "training.check_gradient=true"
    (own,) = train(*settings, f"training.refit={refit}")["runs"]
    assert saved("spl").sets.counts == counts
    states = run_json("apply", "out/models/spl-seed0.safetensors", "test.csv")["states"]
    assert states[:4] == ONE_HOT.tolist() and own["metrics"]["exact_match"] == 4 / 5


def test_with_no_recurring_label_the_form_sets_is_the_conditioned_layer():
    write("train.csv", [*ONE_HOT, [1, -1, 0, 0], [1, -1, 0, 0]])
    arguments = "--method", "spl", "--set", "methods.spl.circuit=sets", "--set", "training.epochs=40"
    assert "so spl is just `layer`" in run("train", "config.yaml", *arguments, "-o", "out").stderr
    states = run_json("apply", "out/models/spl-seed0.safetensors", "test.csv")["states"]
    assert states[:4] == ONE_HOT.tolist()
