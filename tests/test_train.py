"""The trainer's parts, and the experiments that ship."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import semc
from semc.train.config import BLOBS, METHOD_KEYS, MethodConfig, OptimizerConfig
from semc.train.config_file import read_config, with_setting
from semc.train.data.splits import load_splits
from semc.train.experiment import Experiment
from semc.train.fit import fit, initial_model
from semc.train.gradient_check import gradient_error
from semc.train.methods import Method
from semc.train.metrics import average_precision, constant_prediction
from semc.train.model_file import load_model, save_model
from semc.train.network import Network
from semc.train.optimizer import Optimizer

ROOT = Path(__file__).parent.parent
METHODS = [*((name, MethodConfig()) for name in METHOD_KEYS), ("spl", MethodConfig(circuit="edges"))]


def example(name, *settings):
    config = read_config(ROOT / "examples" / f"{name}.yaml")
    for setting in ("seeds=1", *settings):
        config = with_setting(config, setting)
    return config


def finished(config):
    return [run for run, _ in Experiment(config).run()]


@pytest.fixture(scope="module")
def tree():
    config = example(
        "hierarchy",
        "data={rows: 100, keep_labels: 30, evidence: [a]}",
        "network={hidden: [8, 8], activation: tanh}",
        "training={epochs: 2, batch_size: 16}",
    )
    return config, load_splits(config, 0)


def test_the_semantic_loss_cuts_violations_on_the_blobs():
    runs = finished(replace(BLOBS, seeds=3))
    for baseline, semantic in zip(runs[::2], runs[1::2], strict=True):
        assert baseline.history.terms[1] == semantic.history.terms[1]
        assert list(semantic.history.terms) == [1, 100, 400, 800]
        assert semantic.metrics["violations"] < baseline.metrics["violations"]
        assert semantic.metrics["mean_wmc"] > baseline.metrics["mean_wmc"]
        assert semantic.metrics["accuracy"] > 0.6


def test_the_blobs_objective_is_cross_entropy_plus_half_the_semantic_loss():
    splits = load_splits(BLOBS, 0)
    model = initial_model(BLOBS, splits, Method("semantic", BLOBS.methods["semantic"], splits.constraint), 0)
    batch = model.batch(splits.train)
    assert (len(splits.train), len(splits.test), model.network.sizes) == (192, 180, (2, 16, 3))
    assert batch.labels[batch.labelled].sum(axis=0).tolist() == [4, 4, 4]
    p = 1 / (1 + np.exp(-model.network(batch.inputs)))
    supervised = -np.log(np.where(batch.labels == 1, p, 1 - p))[batch.labelled].sum() / 12
    wmc = (p / (1 - p)).sum(axis=1) * (1 - p).prod(axis=1)
    value, _ = model.method.objective(model.network(batch.inputs), batch)
    assert value == pytest.approx(supervised - 0.5 * np.log(wmc).mean())


@pytest.mark.parametrize(("name", "options"), METHODS)
def test_gradients_match_central_differences_with_evidence_and_unlabelled_rows(tree, name, options):
    config, splits = tree
    model = initial_model(config, splits, Method(name, options, splits.constraint), 0)
    assert gradient_error(model, splits.train) < 1e-6


@pytest.mark.parametrize(("name", "options"), METHODS)
def test_a_saved_model_predicts_the_same(tree, name, options, tmp_path):
    config, splits = tree
    model, _ = fit(config, splits, Method(name, options, splits.constraint), 0, lambda *_: None)
    save_model(model, tmp_path / "model")
    np.testing.assert_equal(load_model(tmp_path / "model").predict(splits.test), model.predict(splits.test))


def test_methods_share_their_initial_hidden_weights(tree):
    config, splits = tree
    plain, wide = (
        initial_model(config, splits, Method(name, MethodConfig(), splits.constraint), 0).network
        for name in ("baseline", "spl")
    )
    assert plain.sizes[-1] < wide.sizes[-1]
    np.testing.assert_equal(plain.layers[:-1], wide.layers[:-1])


def test_test_labels_do_not_affect_training(tree):
    config, splits = tree
    method = Method("layer", MethodConfig(), splits.constraint)
    config = with_setting(config, "training.refit=true")
    first, second = (
        fit(config, replace(splits, test=test), method, 0, lambda *_: None)[0]
        for test in (splits.test, splits.validation)
    )
    np.testing.assert_equal(first.network.parameters, second.network.parameters)
    np.testing.assert_allclose(
        first.encoder.fill[:-1], splits.train.joined(splits.validation).features.mean(axis=0)
    )


def test_stopping_keeps_the_best_validation_epoch(tree):
    config, splits = tree
    config = with_setting(config, "training={epochs: 200, validate_every: 1, patience: 3}")
    config = with_setting(config, "optimizer.learning_rate=0.1")
    model, history = fit(
        config, splits, Method("baseline", MethodConfig(), splits.constraint), 0, lambda *_: None
    )
    losses = [found["loss"] for found in history.validation.values()]
    assert len(losses) == history.epoch + 3 < 200
    assert model.supervised_loss(splits.validation) == min(losses)


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid"])
def test_backpropagation_through_dropout(activation):
    rng = np.random.default_rng(0)
    network, inputs = Network.initial((3, 9, 9, 2), activation, "float64", rng), rng.normal(size=(5, 3))
    offset, direction = rng.normal(size=(2, len(network.parameters)))

    def forward(step):
        moved = network.with_parameters(offset + step * direction)
        return moved.forward(inputs, 0.25, np.random.default_rng(1))

    slope = forward(0)[1](np.ones((5, 2))) @ direction
    assert slope == pytest.approx((forward(1e-6)[0] - forward(-1e-6)[0]).sum() / 2e-6, rel=1e-5)


@pytest.mark.parametrize(("name", "expected"), [("sgd", 1.5), ("adam", 1.9), ("adamw", 1.8)])
def test_one_optimizer_step(name, expected):
    parameters = np.full(40_000, 2.0)
    optimizer = Optimizer(OptimizerConfig(name, 0.1, weight_decay=0.5, averaging=0.9), parameters)
    optimizer.step(np.full(40_000, 4.0), 0)
    np.testing.assert_allclose([parameters, optimizer.result], expected)


def test_average_precision_treats_ties_as_one_threshold():
    truth = np.array([True, False, True, False, True])
    assert average_precision(truth, np.array([5, 4, 3, 2, 1])) == pytest.approx((1 + 2 / 3 + 3 / 5) / 3)
    assert average_precision(truth, np.ones(5)) == pytest.approx(3 / 5)


def test_the_constant_prediction_follows_the_evidence():
    splits = load_splits(example("grid", "data.rows=2500"), 0)
    states = constant_prediction(splits).states
    assert splits.constraint.satisfied(states).all()
    np.testing.assert_equal(states[:, splits.given], splits.test.states[:, splits.given])


@pytest.mark.parametrize("name", ["grid", "rankings", "hierarchy"])
def test_the_layer_is_valid_and_beats_the_baseline_on_each_example(name):
    baseline, layer = finished(example(name, "training.epochs=8", "methods=[baseline, layer]"))
    assert layer.metrics["violations"] == 0 < baseline.metrics["violations"]
    assert layer.metrics["exact_match"] > baseline.metrics["exact_match"]


@pytest.mark.parametrize("circuit", ["mixture", "edges", "sets"])
def test_the_probabilistic_layer_stops_on_average_precision(circuit):
    settings = f"methods={{spl: {{circuit: {circuit}, stop_on: auprc}}}}", "methods=[spl]"
    (run,) = finished(example("hierarchy", *settings, "data.rows=200", "training.epochs=6"))
    found = {epoch: metrics["auprc"] for epoch, metrics in run.history.validation.items()}
    assert len(found) == 3 and run.history.epoch == max(found, key=found.get)


def test_decoding_makes_a_plain_network_valid():
    config = with_setting(with_setting(BLOBS, "training.epochs=5"), "methods.baseline.decode=true")
    baseline, semantic = finished(config)
    assert baseline.metrics["violations"] == 0 < semantic.metrics["violations"]


def test_divergence_is_reported():
    config = with_setting(with_setting(BLOBS, "optimizer.learning_rate=1e200"), "network.activation=relu")
    with pytest.raises(semc.InputError, match="diverged"):
        finished(config)


@pytest.mark.parametrize(
    "path", sorted((ROOT / "benchmarks" / "training").glob("*.yaml")), ids=lambda p: p.stem
)
def test_benchmark_configs_average_over_seeds(path):
    assert read_config(path).seeds >= 3
