"""Training on values, derived variables, sequences, scores and soft rules."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from commands import run, run_json

import semc
from semc.train.config import MethodConfig
from semc.train.config_file import read_config
from semc.train.data.splits import load_splits
from semc.train.fit import fit, initial_model
from semc.train.gradient_check import gradient_error
from semc.train.independent import Independent
from semc.train.methods import Method
from semc.train.model_file import load_model, save_model
from semc.train.states import are_valid

EVERYTHING = """
variables:
  - sunny
  - tag[..4]: [O, B, I]
  - colour: [red, green]
derived:
  - spans: 0..4
constraints:
  whole: regular(tag, "(O | B I*)*")
  counted: spans == sum(t == B for t in tag)
  usually: {rule: colour == red -> sunny, cost: 1}
  always: {rule: sunny, cost: 0.5, fixed: true}
scores:
  step: transitions(tag)
"""


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(path, header, rows):
    Path(path).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    folder, rng, rows = tmp_path_factory.mktemp("everything"), np.random.default_rng(0), []
    for row in range(60):
        tags = str(rng.choice(["O", "BI", "OBI", "BBO"]))
        cells = [*(tags if row % 5 else [-1] * len(tags)), *[""] * (3 - len(tags))]
        spans = tags.count("B") if row % 3 else ""
        rows.append(
            [tags.count("B"), rng.normal(), row % 2, rng.choice(["red", "green", "?"]), spans, *cells]
        )
    table(folder / "rows.csv", "x,y,sunny,colour,spans,tag[0],tag[1],tag[2]", rows)
    (folder / "rules.yaml").write_text(EVERYTHING)
    (folder / "config.yaml").write_text(
        "{constraint: rules.yaml, data: {path: rows.csv}, methods: [baseline, layer], seeds: 1, "
        "network: {hidden: [8], activation: tanh, dtype: float64}, training: {epochs: 2}, "
        "optimizer: {weight_decay: 0.5}}"
    )
    config = read_config(folder / "config.yaml")
    return folder, config, load_splits(config, 0)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in ("baseline", "semantic", "entropy", "fuzzy", "layer", "spl")),
        ("baseline", {"decode": True}),
        ("spl", {"circuit": "edges"}),
        ("spl", {"circuit": "sets"}),
    ],
)
def test_each_method_takes_every_feature_at_once(everything, name, options):
    _, config, splits = everything
    method = Method(name, MethodConfig(**options), splits.constraint)
    assert gradient_error(initial_model(config, splits, method, 0), splits.train) < 1e-6
    model, _ = fit(config, splits, method, 0, lambda *_: None)
    is_layer = name in ("layer", "spl")
    assert set(model.learned_scores) == ({"usually", "step"} if is_layer else set())
    assert (model.network.shared != method.source_weights).any() == is_layer
    assert model.network.shared[splits.constraint.signature.scores["always"].start] == -0.5
    save_model(model, Path("model"))
    prediction = load_model(Path("model")).predict(splits.test)
    np.testing.assert_equal(prediction, model.predict(splits.test))
    if is_layer or options:
        assert are_valid(splits.constraint, prediction.states).all()


def test_mined_rules_and_known_sets_take_every_feature_at_once(everything):
    settings = "mine=true", "methods=[spl]", "methods.spl.circuit=sets", "training.refit=true"
    options = [part for setting in settings for part in ("--set", setting)]
    found = run_json("train", everything[0] / "config.yaml", *options, "-o", "out")
    assert found["runs"][0]["metrics"]["violations"] == 0 and "usually" in found["scores"]["spl"]
    assert len(load_model(Path("out/models/spl-seed0.safetensors")).method.sets.counts) > 1


def test_apply_takes_lengths_from_an_option_or_from_the_file(everything):
    report = run("train", everything[0] / "config.yaml", "-o", "out")
    assert "step[B,I]" in report.stdout and "the source's stay in baseline" in report.stderr
    table("new.csv", "x,y,length", [[1, 0, 2], [0, 0, 1]])
    table("blank.csv", "x,y,tag[0],tag[1]", [[1, 0, -1, -1], [0, 0, -1, ""]])
    model = "out/models/layer-seed0.safetensors"
    found = run_json("apply", model, "new.csv", "--lengths", "new.csv")
    assert [len(state["tag"]) for state in found["values"]] == [2, 1]
    assert all(state["spans"] == state["tag"].count("B") for state in found["values"])
    assert run_json("apply", model, "blank.csv") == found
    table("short.csv", "x,y,tag[0],tag[1]", [[1, 0, "O", "B"], [0, 0, "O"]])
    assert run_json("apply", model, "short.csv", "--lengths", "2,1") == found
    assert "--lengths" in run("apply", model, "new.csv", status=2).stderr
    assert "hierarchy" in run("train", everything[0] / "config.yaml", "--method", "max", status=2).stderr


def test_cross_entropy_takes_a_softmax_for_each_group():
    alpha = semc.compile([semc.any(semc.variables("a b c d"))]).with_softmax(["a", "c", "d"])
    z = np.array([[0.3, -1, 2, 0.5]] * 3)
    p = np.exp(z[0, [0, 2, 3]]) / np.exp(z[0, [0, 2, 3]]).sum()
    labels = np.array([[0, 1, 1, 0], [0, -1, -1, -1], [-1, -1, -1, -1]])
    outputs = Independent(alpha.signature)
    expected = [-np.log(p[1] / (1 + np.e)), -np.log(1 - p[0]), 0]
    np.testing.assert_allclose(outputs.cross_entropy(z, labels)[0], expected)
    assert outputs.best(z)[0].tolist() == [0, 0, 1, 0]


def test_digits_are_learned_from_their_sums(write):
    write(
        "rules.yaml", "{variables: [{'a[2]': 0..3}], derived: [{s: 0..6}], constraints: ['a[0] + a[1] == s']}"
    )
    rng = np.random.default_rng(0)
    digits = rng.integers(4, size=(500, 2))
    features = np.eye(4)[digits].reshape(-1, 8) + rng.normal(0, 0.1, (500, 8))
    header = ",".join(f"x[{at}]" for at in range(8))
    table(
        "sums.csv", f"{header},s", [[*x, sum(pair)] for x, pair in zip(features[:400], digits, strict=False)]
    )
    np.savez("sums.npz", features=features[:400], s=digits[:400].sum(axis=1))
    np.save("new.npy", features[400:])
    write(
        "config.yaml",
        "{constraint: rules.yaml, data: {path: sums.csv}, methods: [semantic, layer], "
        "seeds: 1, network: {hidden: [], features_per_variable: 4}, optimizer: {learning_rate: 0.05}, "
        "training: {epochs: 15, check_gradient: true}}",
    )
    for data in ("sums.csv", "sums.npz"):
        for found in run_json("train", "config.yaml", "--data", data, "-o", f"{data}.out")["runs"]:
            assert found["metrics"]["accuracy"] > 0.95
            applied = run_json("apply", f"{data}.out/models/{found['method']}-seed0.safetensors", "new.npy")
            predicted = [state["a"] for state in applied["values"]]
            assert (predicted == digits[400:]).mean() > 0.95
    assert "cannot learn" in run("train", "config.yaml", "--method", "baseline", status=2).stderr
    setting = "network.features_per_variable=3"
    assert "need 6 features" in run("train", "config.yaml", "--set", setting, status=2).stderr
    table("half.csv", "x,a[0],s", [[0.5, 1, 2]])
    assert "'a[1]'" in run("train", "config.yaml", "--data", "half.csv", status=2).stderr


def test_planted_rules_get_their_costs(write):
    """Each rule has its own pair of fair coins, whose one breaking state is weighed by exp(-cost)."""
    rng, planted = np.random.default_rng(0), {"right": np.inf, "mostly": 2, "idle": 0, "wrong": -1.5}
    pairs, labels = np.array(list(product([0, 1], repeat=2))), []
    for cost in planted.values():
        weights = np.array([1, 1, np.exp(-cost), 1])
        labels.append(pairs[rng.choice(4, 4000, p=weights / weights.sum())])
    header = "x," + ",".join(f"a[{at}],b[{at}]" for at in range(4))
    table("rows.csv", header, ([rng.normal(), *row] for row in np.hstack(labels).tolist()))
    rules = ", ".join(f"{name}: {{rule: 'a[{at}] -> b[{at}]', cost: 1}}" for at, name in enumerate(planted))
    write("rules.yaml", f"{{variables: ['a[4]', 'b[4]'], constraints: {{{rules}}}}}")
    write(
        "config.yaml",
        "{constraint: rules.yaml, data: {path: rows.csv}, methods: [layer], seeds: 1, "
        "network: {hidden: [16]}, training: {epochs: 25, check_gradient: true}}",
    )
    costs = run_json("train", "config.yaml", "-o", "out")["runs"][0]["scores"]
    assert costs["right"] > 4
    for name in ("mostly", "idle", "wrong"):
        assert costs[name] == pytest.approx(planted[name], abs=0.5)
    saved = load_model(Path("out/models/layer-seed0.safetensors")).learned_scores
    assert {name: float(cost) for name, cost in saved.items()} == costs
