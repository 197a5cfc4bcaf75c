"""Top k against exact enumeration: far down the ranks, with ties, and with masks beside small logits."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import semc


@pytest.fixture(scope="module")
def alpha():
    x = semc.array("x", 9)
    rules = [semc.implies(x[i], x[(i - 1) // 2]) for i in range(1, 6)]
    return semc.compile([*rules, x[3] | x[6] | ~x[7]], variables=[x])


@pytest.fixture(scope="module")
def models(alpha):
    states = np.array(list(itertools.product([0, 1], repeat=9)))
    in_tree = np.all([states[:, i] <= states[:, (i - 1) // 2] for i in range(1, 6)], axis=0)
    return states[in_tree & (states[:, 3] + states[:, 6] >= states[:, 7])]


def exact_weights(states, logits):
    return [sum(map(Fraction, logits[state == 1].tolist())) for state in states]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("k", [2, 7, 1000])
def test_the_order_is_exact_under_masks_and_ties(alpha, models, dtype, k):
    rng = np.random.default_rng(k)
    z = (rng.integers(-6, 7, (21, 9)) / 4).astype(dtype)
    masks = rng.choice([-1e9, -1e30, np.finfo(dtype).min, 1e30], z.shape).astype(dtype)
    z = np.where(rng.random(z.shape) < np.linspace(-0.5, 1, len(z))[:, None], masks, z)
    states, log_prob = alpha.top_k(k, logits=z)
    assert alpha.satisfied(states).all() and (np.diff(log_prob) <= 0).all()
    for own, logits, found in zip(states, z, log_prob, strict=True):
        assert exact_weights(own, logits) == sorted(exact_weights(models, logits), reverse=True)[:k]
        assert len(np.unique(own, axis=0)) == len(own)
        tolerance = 1e-5 if dtype is np.float32 else 1e-12
        assert_allclose(found, alpha.log_prob(own, logits=logits), rtol=tolerance, atol=tolerance)


def test_a_rank_depends_neither_on_k_nor_on_the_other_rows(alpha):
    z = np.random.default_rng(0).integers(-1, 2, (700, 9)).astype(np.float32)
    z[::5, 0] = -np.inf  # such a row has few models
    states, log_prob = alpha.top_k(30, logits=z)
    assert_array_equal(alpha.top_k(4, logits=z).states, states[:, :4])
    assert_array_equal(alpha.top_k(30, logits=z[1]).states, states[1])
    assert_array_equal(states[:, 0], alpha.mode(logits=z))
    assert (log_prob[::5, :6] > -np.inf).all() and (log_prob[::5, 6:] == -np.inf).all()
    assert (states[::5, 6:] == states[::5, :1]).all()


def test_a_bad_row_is_named(alpha):
    z = np.zeros((40, 9))
    z[33, 2] = np.nan
    with pytest.raises(semc.InputError, match=r"row 33: .* is NaN"):
        alpha.top_k(3, logits=z)
    z[33, :3] = -np.inf, np.inf, 0
    with pytest.raises(semc.InputError, match="row 33: no state"):
        alpha.top_k(3, logits=z)


def test_k_may_far_exceed_the_number_of_models(alpha, models):
    states, log_prob = alpha.top_k(100_000, logits=np.ones((3, 9)))
    assert states.shape == (3, *models.shape)
    assert_allclose(np.exp(log_prob).sum(axis=1), 1)
