import os
import subprocess
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from enumeration import CONSTRAINTS, differences
from numpy.testing import assert_allclose

import semc

jax = pytest.importorskip("jax")
import semc.jax as sj  # noqa: E402

LABEL = np.array([1, -1, 0])
LOSSES = {
    "semantic": lambda alpha, z: sj.semantic_loss(alpha, z),
    "given": lambda alpha, z: sj.semantic_loss(alpha, z, {"ml": z[..., 1] > 0}),
    "entropy": lambda alpha, z: sj.entropy(alpha, z),
    "fuzzy": lambda alpha, z: sj.fuzzy_loss(CONSTRAINTS / "alpha2.yaml", z, "godel"),
    "layer": lambda alpha, z: sj.conditioned_loss(alpha, z, labels_for(z)),
    "marginals": lambda alpha, z: (sj.marginals(alpha, z) ** 2).sum(axis=-1),
    "mixture": lambda alpha, z: sj.spl_loss(alpha, spread(z, sj.spl_width(alpha)), labels_for(z)),
    "edges": lambda alpha, z: sj.spl_loss(
        alpha, spread(z, sj.spl_width(alpha, "edges")), labels_for(z), "edges"
    ),
    "max": lambda alpha, z: (
        sj.hierarchy_loss(alpha, z, labels_for(z)) + sj.hierarchy_max(alpha, z).sum(axis=-1)
    ),
}


def labels_for(z):
    return np.broadcast_to(LABEL, z.shape)


def spread(z, width):
    return z @ np.random.default_rng(0).normal(size=(3, width))


@pytest.fixture
def alpha():
    with jax.enable_x64():
        yield semc.compile(CONSTRAINTS / "alpha2.yaml")


Z = np.random.default_rng(1).normal(size=(4, 3))


@pytest.mark.parametrize("name", LOSSES)
def test_jit_grad_and_vmap_match_differences(alpha, name):
    def loss(z):
        return LOSSES[name](alpha, z)

    expected = differences(lambda z: np.asarray(loss(z)), Z)
    assert_allclose(jax.jit(loss)(Z), loss(Z))
    assert_allclose(jax.grad(lambda z: loss(z).sum())(Z), expected, atol=1e-7)
    assert_allclose(jax.jit(jax.vmap(jax.grad(loss)))(Z), expected, atol=1e-7)


def test_values_and_predictions_are_those_of_numpy(alpha):
    single = Z.astype(np.float32)
    loss = jax.jit(lambda z: sj.semantic_loss(alpha, z))(single)
    assert loss.dtype == np.float32
    assert_allclose(loss, alpha.loss(logits=single))
    assert_allclose(jax.jit(jax.vmap(lambda z: sj.mode(alpha, z)))(Z), alpha.mode(logits=Z))
    assert alpha.satisfied(sj.spl_predict(alpha, spread(Z, sj.spl_width(alpha)))).all()
    assert sj.spl_marginals(alpha, spread(Z, sj.spl_width(alpha)), given={"nesy": 1})[:, 0].min() > 0.999
    assert_allclose(sj.hierarchy_max(alpha, np.array([0.2, 0.5, 0.9])), [0.9, 0.5, 0.9])


def test_the_hessian_of_the_semantic_loss_matches_differences(alpha):
    def loss(z):
        return sj.semantic_loss(alpha, z)

    expected = differences(lambda z: alpha.loss_and_grad(logits=z)[1], Z[:1])[0]
    assert_allclose(jax.hessian(loss)(Z[0]), expected, atol=1e-8)
    assert_allclose(jax.jit(jax.jacrev(jax.grad(loss)))(Z[0]), expected, atol=1e-8)
    with pytest.raises(NotImplementedError, match="third"):
        jax.jacfwd(jax.hessian(loss))(Z[0])


@pytest.mark.parametrize("name", LOSSES)
def test_a_bad_row_is_nan(alpha, name):
    is_bad = np.array([False, True, False, True])
    z, expected = np.where(is_bad[:, None], np.nan, Z), LOSSES[name](alpha, Z)
    assert_allclose(jax.jit(partial(LOSSES[name], alpha))(z), np.where(is_bad, np.nan, expected))


@pytest.mark.parametrize("way", [nullcontext, sj.portable])
def test_padding_rows_with_broken_labels_do_not_spoil_the_gradient(alpha, way):
    labels, kept = np.array([[1, 0, 1], [0, 0, 1], [0, 0, 0], [7, 7, 7]]), np.array([1, 0, 1, 0], bool)

    @jax.jit
    def gradient(z, mask):
        return jax.grad(lambda own: sj.conditioned_loss(alpha, own, labels).sum(where=mask))(z)

    with way():
        masked, unmasked = gradient(Z, kept), gradient(Z, kept | True)
    assert_allclose(masked, (alpha.marginals(logits=Z) - labels) * kept[:, None], atol=1e-12)
    assert (np.isnan(unmasked) == ~kept[:, None]).all()


def test_a_bad_rows_integers_are_unknown():
    alpha = semc.compile(semc.bio(semc.sequence("tag", 2, ["O", "B-X", "I-X"])))
    z = np.array([[[0, 1, 0], [0, 0, 1]], [[0, 0, np.nan], [0, 0, 1]]], np.float32)
    assert sj.mode(alpha, z).tolist() == [[1, 2], [-1, -1]]


def test_any_other_failure_inside_a_call_is_an_error(alpha, monkeypatch):
    monkeypatch.setattr(alpha.distribution, "run", lambda *_: 1 / 0)
    with pytest.raises(Exception, match="ZeroDivisionError"):
        jax.jit(lambda z: sj.semantic_loss(alpha, z))(Z).block_until_ready()


@pytest.mark.parametrize("name", LOSSES)
def test_on_an_accelerator_nothing_calls_the_host(alpha, name, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    with jax.enable_x64(False):
        text = str(jax.make_jaxpr(jax.grad(lambda z: LOSSES[name](alpha, z).sum()))(Z.astype(np.float32)))
    assert "gather" in text and not any(word in text for word in ("semc_step", "callback", "f64"))


def test_a_deep_circuit_is_a_loop_that_matches_the_closed_form():
    alpha, z = (
        semc.compile(semc.exactly_one(semc.array("x", 400))),
        np.random.default_rng(0).normal(size=(3, 400)),
    )
    z[1], z[2, ::2] = -1e9, np.finfo(np.float32).min
    with sj.portable():
        step = jax.jit(jax.grad(lambda own: sj.semantic_loss(alpha, own).sum())).trace(z.astype(np.float32))
    assert "scan" in str(step.jaxpr)
    assert_allclose(
        step.lower().compile()(z.astype(np.float32)), jax.nn.sigmoid(z) - jax.nn.softmax(z), atol=1e-5
    )


def test_data_parallel_training_matches_one_device_and_never_gathers_the_batch():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    script = Path(__file__).with_name("jax_data_parallel.py")
    done = subprocess.run(
        [sys.executable, script], env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.stdout.split() == ["auto", "explicit", "vmap", "shard_map", "portable"], done.stderr


def test_a_wrong_shape_is_refused_even_under_jit(alpha):
    with pytest.raises(semc.InputError, match=r"\(3, 4\).*length 3"):
        jax.jit(lambda z: sj.semantic_loss(alpha, z))(Z.T)


@pytest.mark.parametrize("form", ["mixture", "edges"])
def test_the_probabilistic_layers_marginals_refuse_a_gradient_and_never_give_zeros(alpha, form):
    outputs = spread(Z, sj.spl_width(alpha, form))
    with pytest.raises(NotImplementedError, match="no derivative"):
        jax.grad(lambda z: sj.spl_marginals(alpha, z, form).sum())(outputs)


def test_an_export_outside_portable_says_what_to_do(alpha):
    def exported():
        return jax.export.export(jax.jit(lambda own: sj.marginals(alpha, own)))(z)

    z = np.float32([[0.5, -1, 2]])
    with pytest.raises(semc.InputError, match=r"semc\.jax\.portable"):
        exported()
    with sj.portable():
        np.testing.assert_allclose(exported().call(z), alpha.marginals(logits=z), atol=1e-6)


def test_known_sets_that_jit_has_traced_are_refused(alpha):
    def predict(sets):
        return sj.spl_predict(alpha, np.float32([0, 0, 0, 0, 0, 0, 9]), "sets", sets=sets)

    state = alpha.mode(logits=np.ones(3))
    known = sj.known_sets(alpha, [state, state])
    assert np.array_equal(jax.jit(predict, static_argnums=0)(known), state)
    with pytest.raises(semc.InputError, match="close over it"):
        jax.jit(predict)(known)
