"""A split constraint in torch, JAX and the trainer."""

import json
import pickle

import numpy as np
import pytest
from commands import run, run_json

import semc

LABELS = np.eye(4, dtype=np.float32)[[[0, 1, 2, 3], [3, 2, 0, 1]]].reshape(2, 16)
LOGITS = np.random.default_rng(0).normal(size=(2, 16)).astype(np.float32)


@pytest.fixture(scope="module")
def split():
    return semc.compile(semc.permutation(semc.array("x", 4, 4)), split=True, whole_work=0, part_edges=0)


def test_the_torch_modules_give_what_numpy_does(split):
    torch = pytest.importorskip("torch")
    from semc.torch import ConstraintLayer, SemanticLoss, SemanticProbabilisticLayer

    z, layer = torch.tensor(LOGITS, requires_grad=True), pickle.loads(pickle.dumps(ConstraintLayer(split)))
    SemanticLoss(split, "sum")(z).backward()
    np.testing.assert_allclose(z.grad, split.loss_and_grad(logits=LOGITS)[1], atol=1e-6)
    cost = layer(z, torch.tensor(LABELS))
    assert cost.item() == pytest.approx(-split.log_prob(LABELS, logits=LOGITS).mean(), rel=1e-5)
    np.testing.assert_allclose(
        torch.autograd.grad(cost, z)[0] * 2, split.marginals(logits=LOGITS) - LABELS, atol=1e-5
    )
    assert np.array_equal(layer(z), split.mode(logits=LOGITS)) and "approximate" in repr(layer)
    with pytest.raises(semc.InputError, match="the label breaks"):
        layer(z, torch.zeros(2, 16))
    with pytest.raises(NotImplementedError, match="split constraint, have no derivative"):
        (z.sum() + layer.marginals(z)[0, 0]).backward()

    mixture = SemanticProbabilisticLayer(split, 16, components=2)
    assert mixture(z, torch.tensor(LABELS)).item() > 0 and split.satisfied(mixture(z).numpy()).all()
    for form in ("edges", "sets"):
        with pytest.raises(semc.InputError, match="needs one circuit"):
            SemanticProbabilisticLayer(split, 16, form)


def test_jax_gives_what_numpy_does(split):
    jax = pytest.importorskip("jax")
    import semc.jax

    gradient = jax.jit(jax.grad(lambda z: semc.jax.semantic_loss(split, z).sum()))(LOGITS)
    np.testing.assert_allclose(gradient, split.loss_and_grad(logits=LOGITS)[1], atol=1e-6)
    assert np.array_equal(jax.jit(lambda z: semc.jax.mode(split, z))(LOGITS), split.mode(logits=LOGITS))


def test_the_trainer_runs_under_it_and_says_that_it_is_approximate(split, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(1)
    labels = np.eye(4)[rng.permuted(np.tile(np.arange(4), (80, 1)), axis=1)].reshape(80, 16)
    names = [f"f{at}" for at in range(16)] + [f'"{name}"' for name in split.variables]
    rows = np.hstack([labels + 0.2 * rng.normal(size=labels.shape), labels])
    np.savetxt("rows.csv", rows, "%g", ",", header=",".join(names), comments="")
    split.save("a.semc")
    config = {"constraint": "a.semc", "data": {"path": "rows.csv"}, "methods": ["layer"], "seeds": 1}
    (tmp_path / "run.yaml").write_text(json.dumps(config))
    done = run("train", "run.yaml", "--set", "training.epochs=5", "--json", "-o", "out")
    found = json.loads(done.stdout)
    assert "approximate" in done.stderr and found["exact"] is False
    assert found["summary"]["layer"]["violations"]["mean"] == 0
    assert run_json("apply", "out/models/layer-seed0.safetensors", "rows.csv")["exact"] is False
    refused = run("train", "run.yaml", "--method", "baseline", "--method", "entropy", status=2)
    assert "the method entropy" in refused.stderr and "trained" not in refused.stderr
    np.save("z.npy", LOGITS)
    assert run_json("audit", "a.semc", "--logits", "z.npy")["exact"] is False
