"""`semc train` and `semc apply`, as users run them."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import semc
from semc.cli.main import main
from semc.train import experiment
from semc.train.config_file import read_config
from semc.train.data.splits import load_splits
from semc.train.methods import Prediction
from semc.train.metrics import score
from semc.train.model_file import MODEL, load_model, save_model

SAVED_MODEL = Path(__file__).parent / "data" / "model-v1.safetensors"
QUICK = "--set", "training.epochs=20"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*args):
    return CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


def test_the_blobs_run_from_an_empty_folder():
    result = run("train", *QUICK)
    assert result.exit_code == 0
    assert all(text in result.stdout for text in ("Gradient check passed", "semantic loss", "constant"))
    assert not list(Path().iterdir())


def test_the_blobs_use_the_compiled_artifact():
    a, b, c = semc.variables("a b c")
    semc.compile({"too strict": (a | b) & ~c}).save("artifacts/alpha.semc")
    result = run("train", *QUICK)
    assert result.exit_code == 1
    assert "'too strict' fails in 4" in result.stderr


def test_results_are_saved_applied_and_never_overwritten():
    runs = json.loads(run("train", *QUICK, "--seeds", 2, "-o", "out", "--json").stdout)["runs"]
    assert [(found["method"], found["seed"]) for found in runs] == [
        (method, seed) for seed in (0, 1) for method in ("baseline", "semantic")
    ]
    assert {path.name for path in Path("out").glob("*.png")} == {
        "curves.png",
        "comparison.png",
        "regions.png",
    }
    applied = json.loads(
        run("apply", "out/models/baseline-seed0.safetensors", "out/test.csv", "--json").stdout
    )
    assert applied["satisfied"].count(False) == runs[0]["metrics"]["violations"]
    repeated = json.loads(run("train", "out/config.yaml", "--method", "semantic", "--json").stdout)["runs"]
    assert repeated[1]["metrics"] == runs[3]["metrics"]
    refused = run("train", *QUICK, "-o", "out")
    assert (refused.exit_code, "not empty" in refused.stderr) == (2, True)
    assert json.loads(Path("out/metrics.json").read_text())["runs"] == runs


def test_an_interrupt_keeps_finished_runs(monkeypatch):
    fit = experiment.fit

    def interrupted(config, splits, method, *rest):
        if method.name == "semantic":
            raise KeyboardInterrupt
        return fit(config, splits, method, *rest)

    monkeypatch.setattr(experiment, "fit", interrupted)
    assert run("train", *QUICK, "-o", "out").exit_code == 130
    assert [found["method"] for found in json.loads(Path("out/metrics.json").read_text())["runs"]] == [
        "baseline"
    ]
    assert run("apply", "out/models/baseline-seed0.safetensors", "out/test.csv").exit_code == 0


def test_a_method_that_cannot_apply_stops_before_any_training():
    result = run("train", "--method", "baseline", "--method", "max", "-o", "out")
    assert (result.exit_code, "needs a hierarchy" in result.stderr) == (2, True)
    assert not Path("out").exists()


def test_evidence_columns_bind_the_predictions(write):
    write("rules.yaml", "variables: [a, b] / constraints: [a xor b]")
    write("rows.csv", " / ".join(["x,a,b", *(f"{row},{row % 2},{1 - row % 2}" for row in range(20))]))
    write("config.yaml", "constraint: rules.yaml / data: {evidence: [a]} / methods: [layer] / seeds: 1")
    assert run("train", "config.yaml", "--data", "rows.csv", *QUICK, "-o", "out").exit_code == 0
    run("apply", "out/models/layer-seed0.safetensors", write("new.csv", "a,x / 1,3 / 0,"), "-o", "y.csv")
    assert Path("y.csv").read_text().split() == ["a,b", "1,0", "0,1"]


def test_values_are_labels_evidence_and_predictions(write):
    write(
        "rules.yaml", "variables: /   - colour: [red, green] /   - a[2]: 0..2 / constraints: ['a[0] < a[1]']"
    )
    rows = (f"{row % 5},{'green' if row % 2 else 'red'},{row % 2},2" for row in range(40))
    write("rows.csv", " / ".join(["x,colour,a[0],a[1]", *rows]))
    write(
        "config.yaml",
        "constraint: rules.yaml / data: {path: rows.csv, evidence: [colour]} / methods: [layer]",
    )
    assert run("train", "config.yaml", "--seeds", 1, "-o", "out").exit_code == 0
    applied = run(
        "apply", "out/models/layer-seed0.safetensors", write("new.csv", "x,colour / 1,red / 1,green"), "-o-"
    )
    assert applied.stdout.split() == ["colour,a[0],a[1]", "red,0,2", "green,1,2"]
    splits = load_splits(read_config(Path("config.yaml")), 0)
    states = splits.test.states.copy()
    states[:, -3:] = 0, 1, 0  # one of the two predicted variables is wrong, in two of its three columns
    assert score(splits, splits.test, Prediction(states))["accuracy"] == 0.5
    splits.constraint.save("rules.semc")
    given = "--given", "colour=green", "--given", "a[0]=1"
    predicted = run("predict", "rules.semc", "-p", ".9,.1,.8,.1,.1,.1,.8,.1", *given, "-o-")
    assert predicted.stdout.split() == ["colour,a[0],a[1]", "green,1,2"]
    assert "one of red, green" in run("eval", "rules.semc", "--given", "colour=blue").stderr


def test_a_version_1_model_still_predicts(write):
    rows = write("rows.csv", "name,y,x / top,2,0 / left,-1,-1.7 / right,-1,1.7")
    result = json.loads(run("apply", SAVED_MODEL, rows, "--json").stdout)
    assert result["variables"] == ["logic", "ml", "nesy"]
    np.testing.assert_equal(result["states"], np.eye(3))


@pytest.mark.parametrize("version", [1, 2])
def test_every_damaged_byte_and_every_cut_of_a_model_is_refused(version):
    save_model(load_model(SAVED_MODEL), Path("model"))
    data = (SAVED_MODEL if version == 1 else Path("model")).read_bytes()
    assert MODEL.unchecked_fields(data)["format_version"] == version
    # Format 1 does not cover safetensors' own JSON, in which its arrays' types and shapes stand.
    first = 8 + int.from_bytes(data[:8], "little") if version == 1 else 0
    for at in range(first, len(data), 7):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            Path("model").write_bytes(damaged)
            with pytest.raises(semc.InputError, match=r"^model: .*damaged"):
                load_model(Path("model"))


def test_a_newer_model_and_a_file_of_another_kind_are_refused(write):
    rows = write("rows.csv", "x,y / 0,0")
    Path("newer").write_bytes(MODEL.pack({"format_version": 9}, {}))
    semc.compile(semc.exactly_one(semc.variables("a b"))).save("a.semc")
    for model, message in (
        ("newer", "format 9, and this semc reads up to 2"),
        ("a.semc", "not a semc model"),
    ):
        result = run("apply", model, rows)
        assert (result.exit_code, message in result.stderr) == (2, True)
