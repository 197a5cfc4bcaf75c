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


def test_bad_input_is_refused_even_under_jit(alpha):
    labels = np.array([[1, 0, 1], [0, 0, 1]])
    with pytest.raises(semc.InputError, match="row 1: the label breaks"):
        sj.conditioned_loss(alpha, Z[:2], labels)
    with pytest.raises(Exception, match="row 1: the label breaks"):
        jax.jit(lambda z: sj.conditioned_loss(alpha, z, labels))(Z[:2]).block_until_ready()
    with pytest.raises(Exception, match="row 0: column 0 is NaN"):
        jax.jit(lambda z: sj.semantic_loss(alpha, z))(Z * np.nan).block_until_ready()
    with pytest.raises(semc.InputError, match=r"\(3, 4\).*length 3"):
        jax.jit(lambda z: sj.semantic_loss(alpha, z))(Z.T)


@pytest.mark.parametrize("form", ["mixture", "edges"])
def test_the_probabilistic_layers_marginals_refuse_a_gradient_and_never_give_zeros(alpha, form):
    outputs = spread(Z, sj.spl_width(alpha, form))
    with pytest.raises(NotImplementedError, match="no derivative"):
        jax.grad(lambda z: sj.spl_marginals(alpha, z, form).sum())(outputs)
