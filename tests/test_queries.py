import itertools

import enumeration as brute
import flat
import numpy as np
import pytest
from enumeration import CONSTRAINTS, cases
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import semc
from semc.learn.losses import Entropy, Marginals, SemanticLoss
from semc.query.batch import Batch

SCALES = st.sampled_from([1, 1, 30, 1000])


def draw_logits(case, scale=1, rows=5):
    alpha, _, rng = case
    return scale * rng.normal(size=(rows, len(alpha.variables)))


@given(cases(), SCALES, st.sampled_from([1, 37]))
def test_loss_gradient_marginals_and_entropy_match_enumeration(case, scale, rows):
    alpha, models, _ = case
    z = draw_logits(case, scale, rows).astype(np.float32).astype(float)
    expected, probs = brute.loss(models, z), brute.conditioned(models, z)
    prior = np.exp(-np.logaddexp(0, -z))
    for dtype, tolerance in ((np.float64, 1e-12), (np.float32, 1e-5)):
        bound = tolerance * np.maximum(1, expected)
        loss, grad = alpha.loss_and_grad(logits=z.astype(dtype))
        assert loss.dtype == grad.dtype == dtype
        assert (abs(loss - expected) <= bound).all()
        assert_array_equal(alpha.loss(logits=z.astype(dtype)), loss)
        assert (abs(grad - (prior - probs @ models)) <= bound[:, None]).all()
        assert (abs(alpha.marginals(logits=z.astype(dtype)) - probs @ models) <= bound[:, None]).all()
        assert (abs(alpha.entropy(logits=z.astype(dtype)) - brute.entropy(probs)) <= 10 * bound).all()


@given(cases())
def test_gradient_by_probabilities_is_exact_at_zero_and_one(case):
    alpha, models, rng = case
    p = rng.choice([0, 1, 0.3, 1e-200, 0.9], (6, len(alpha.variables)))

    def wmc(probs):
        return (
            np.where(models == 1, probs[:, None], 1 - probs[:, None]).astype(np.longdouble).prod(-1).sum(-1)
        )

    columns = np.eye(p.shape[1], dtype=bool)
    slope = np.stack([wmc(np.where(c, 1, p)) - wmc(np.where(c, 0, p)) for c in columns], axis=1)
    assert_allclose(alpha.loss_and_grad(probs=p, of="wmc")[1], slope.astype(float), atol=1e-12)
    loss, grad = alpha.loss_and_grad(probs=p)
    possible = wmc(p) > 0
    assert (loss[~possible] == np.inf).all() and (grad[~possible] == 0).all()
    assert_allclose(loss[possible], -np.log(wmc(p)[possible]).astype(float), rtol=1e-12, atol=1e-12)
    with np.errstate(over="ignore"):
        expected = (-slope[possible] / wmc(p)[possible, None]).astype(float)
    assert_allclose(grad[possible], expected, rtol=1e-9, atol=1e-9)


@given(cases(), st.sampled_from([1, 300]))
def test_entropy_gradient_and_curvatures_match_differences(case, scale):
    alpha, models, rng = case
    z = draw_logits(case) + scale * (rng.random(len(alpha.variables)) < 0.3)
    direction = rng.normal(size=z.shape)
    expected = brute.differences(lambda x: brute.entropy(brute.conditioned(models, x)), z)
    assert_allclose(flat.loss(Entropy(alpha.distribution), z)[1], expected, atol=1e-6)
    for kind, result in (
        (SemanticLoss, lambda x: alpha.loss_and_grad(logits=x)[1]),
        (Marginals, lambda x: alpha.marginals(logits=x)),
    ):
        along = (result(z + 1e-5 * direction) - result(z - 1e-5 * direction)) / 2e-5
        assert_allclose(kind(alpha.distribution).curvature(Batch(z), direction), along, atol=1e-6)


@given(cases(), SCALES, st.integers(1, 12))
def test_mode_and_top_k_are_the_best_models(case, scale, k):
    alpha, models, _ = case
    z = np.round(draw_logits(case, scale), 0 if k % 2 else 6)  # whole logits make ties
    log_probs = brute.log_weights(models, z) + brute.loss(models, z)[:, None]
    expected = -np.sort(-log_probs, axis=1)[:, :k]
    states, log_prob = alpha.top_k(k, logits=z)
    assert_allclose(log_prob, expected, atol=1e-9)
    assert all(len({tuple(state) for state in row}) == len(row) for row in states)
    assert alpha.satisfied(states).all()
    assert_allclose(alpha.log_prob(alpha.mode(logits=z), logits=z), expected[:, 0], atol=1e-9)


@given(cases(), st.sampled_from([0, 900]))
def test_samples_follow_the_conditioned_distribution(case, shift):
    alpha, models, rng = case
    z = draw_logits(case, rows=1) - shift * (rng.random(len(alpha.variables)) < 0.5)
    samples = alpha.sample(4000, logits=z, seed=1)[0]
    matches = (samples[:, None] == models).all(axis=-1)
    assert matches.any(axis=1).all()
    probs = brute.conditioned(models, z)[0]
    assert (abs(matches.mean(axis=0) - probs) <= 5 * np.sqrt(probs * abs(1 - probs) / 4000) + 1e-3).all()


@given(cases())
def test_satisfied_and_log_prob_on_every_whole_and_partial_state(case):
    alpha, models, rng = case
    states = rng.integers(-1, 2, (60, len(alpha.variables)))
    agree = ((states[:, None] == models) | (states[:, None] == -1)).all(axis=-1)
    assert_array_equal(alpha.satisfied(states), agree.any(axis=1))
    whole = np.array(list(itertools.product([0, 1], repeat=len(alpha.variables))))
    assert_array_equal(whole[alpha.satisfied(whole)], models)
    z = draw_logits(case, rows=1)
    assert_allclose(
        np.exp(alpha.log_prob(states, logits=z[0])), agree @ brute.conditioned(models, z)[0], atol=1e-12
    )


@given(cases())
def test_evidence_replaces_a_column_whatever_it_holds(case):
    alpha, models, rng = case
    z, name = draw_logits(case), alpha.variables[0]
    values = models[rng.integers(len(models), size=len(z)), 0]
    fixed = np.column_stack([np.where(values == 1, np.inf, -np.inf), z[:, 1:]])
    z[0, 0] = np.nan
    loss, grad = alpha.loss_and_grad(logits=z, given={name: values})
    assert_allclose(loss, brute.loss(models, fixed), atol=1e-12)
    assert (grad[:, 0] == 0).all()
    p = 1 / (1 + np.exp(-z))
    assert_allclose(alpha.loss(probs=p, given={name: values}), loss, atol=1e-12)
    assert_allclose(
        alpha.marginals(probs=p, given={name: values}), brute.conditioned(models, fixed) @ models, atol=1e-12
    )
    assert_array_equal(alpha.mode(logits=z, given={name: values})[:, 0], values)


@given(cases())
def test_softmax_groups_match_a_categorical_prior(case):
    alpha, models, rng = case
    size = min(3, len(alpha.variables))
    models = models[models[:, :size].sum(axis=1) == 1]
    if not len(models):
        with pytest.raises(semc.UnsatisfiableError):
            alpha.with_softmax(alpha.variables[:size])
        return
    grouped, z = alpha.with_softmax(alpha.variables[:size]), draw_logits(case)

    def weights(x):
        categorical = x[:, :size] - np.logaddexp.reduce(x[:, :size], axis=1, keepdims=True)
        return np.exp(categorical @ models[:, :size].T + brute.log_weights(models[:, size:], x[:, size:]))

    loss, grad = grouped.loss_and_grad(logits=z)
    assert_allclose(loss, -np.log(weights(z).sum(axis=1)), atol=1e-12)
    assert_allclose(grad, brute.differences(lambda x: -np.log(weights(x).sum(axis=1)), z), atol=1e-7)
    probs = weights(z) / weights(z).sum(axis=1, keepdims=True)
    assert_allclose(grouped.marginals(logits=z), probs @ models, atol=1e-12)
    assert_allclose(
        flat.loss(Entropy(grouped.distribution), z)[1],
        brute.differences(lambda x: grouped.entropy(logits=x), z),
        atol=1e-7,
    )
    operation, direction = SemanticLoss(grouped.distribution), rng.normal(size=z.shape)
    along = (
        flat.loss(operation, z + 1e-5 * direction)[1] - flat.loss(operation, z - 1e-5 * direction)[1]
    ) / 2e-5
    assert_allclose(operation.curvature(Batch(z), direction), along, atol=1e-7)

    p = np.column_stack(
        [
            np.exp(z[:, :size]) / (1 + np.exp(z[:, :size]).sum(1, keepdims=True)),
            1 / (1 + np.exp(-z[:, size:])),
        ]
    )
    by_probs, slope = grouped.loss_and_grad(probs=p)
    assert_allclose(by_probs, loss, atol=1e-12)
    assert_allclose(slope, brute.differences(lambda x: grouped.loss(probs=x), p, 1e-7), rtol=1e-5, atol=1e-5)
    assert_allclose(grouped.marginals(probs=p), probs @ models, atol=1e-12)
    for value in (0, 1):
        known = {alpha.variables[0]: value}
        assert_allclose(grouped.loss(probs=p, given=known), grouped.loss(logits=z, given=known), atol=1e-12)


def test_conditioning_on_exactly_one_gives_the_reference_values():
    alpha, p = semc.compile(CONSTRAINTS / "alpha.cnf"), [0.2, 0.5, 0.9]
    assert_allclose(alpha.marginals(probs=p), [0.024390, 0.097561, 0.878049], atol=1e-6)
    assert alpha.entropy(probs=p) == pytest.approx(0.431819, abs=1e-6)
    assert alpha.top_k(5, probs=p).states.tolist() == [[0, 0, 1], [0, 1, 0], [1, 0, 0]]


def test_the_best_state_is_not_the_greedy_one():
    a, b, c = semc.variables("a b c")
    assert semc.compile([semc.implies(a, b), semc.implies(a, c)]).mode(probs=[0.6] * 3).tolist() == [1, 1, 1]
    assert semc.compile(a).mode(probs=[0.9, 0.2, 0.8]).tolist() == [1, 0, 1]


def test_a_row_with_fewer_models_than_k_is_padded():
    alpha = semc.compile(CONSTRAINTS / "alpha.cnf")
    states, log_prob = alpha.top_k(3, logits=np.zeros((2, 3)), given={"ml": [1, 0]})
    assert_allclose(log_prob, [[0, -np.inf], [np.log(0.5)] * 2])
    assert states[0].tolist() == [[0, 1, 0]] * 2


def test_the_ends_of_a_path_can_be_given_for_each_row():
    alpha, ends = semc.compile(CONSTRAINTS / "grid_paths.yaml"), np.zeros((2, 16))
    ends[0, [0, 1]] = ends[1, [0, 15]] = 1
    z = np.full((2, 40), -3.0)
    assert alpha.mode(logits=z, given={"end": ends})[:, :24].sum(axis=1).tolist() == [1, 6]
    assert alpha.wmc(logits=np.zeros(40), given={"end": ends[1]}) * 2**24 == pytest.approx(184)


def test_samples_depend_on_the_seed_and_not_on_threads():
    alpha, z = semc.compile(CONSTRAINTS / "sudoku.yaml"), np.zeros((2, 64))
    draws = []
    for threads, seed in ((1, 5), (2, 5), (2, 6)):
        semc.set_num_threads(threads)
        draws.append(alpha.sample(2000, logits=z, seed=seed))
    assert_array_equal(draws[0], draws[1])
    assert (draws[1] != draws[2]).any() and (draws[0][0] != draws[0][1]).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: a.loss(probs=[[0.5] * 3, [2.3, 0, 0]]), "row 1: column 0 holds 2.3.*logits="),
        (lambda a: a.loss(logits=[[0, 0, 0], [0, np.nan, 0]]), "row 1: column 1 is NaN"),
        (lambda a: a.mode(logits=[np.nan, 0, 0]), "row 0: column 0 is NaN"),
        (lambda a: a.loss(logits=np.zeros((3, 4))), r"shape \(3, 4\).*length 3"),
        (lambda a: a.loss(), "exactly one of"),
        (lambda a: a.loss(logits=["a", "b", "c"]), "real numbers"),
        (lambda a: a.marginals(probs=[[0.5] * 3, [1, 1, 0]]), "row 1: no state"),
        (lambda a: a.sample(7, probs=[[0.5] * 3, [1, 1, 0]]), "row 1: no state"),
        (lambda a: a.loss(logits=[0, 0, 0], given={"nessy": 1}), "did you mean 'nesy'"),
        (lambda a: a.loss(logits=[0, 0, 0], given={"ml": 0.5}), "must be 0, 1"),
        (lambda a: a.loss(logits=np.zeros((4, 3)), given={"ml": [1, 0]}), r"shape \(2,\).*\(4,\)"),
        (lambda a: a.satisfied([0.5, 0, 1]), "must be 0, 1"),
        (lambda a: a.top_k(0, logits=[0, 0, 0]), "at least 1"),
        (lambda a: a.with_softmax(["ml", "logic"], ["ml", "nesy"]), "share"),
    ],
)
def test_bad_input_is_refused_with_its_place(call, message):
    with pytest.raises(semc.InputError, match=message):
        call(semc.compile(CONSTRAINTS / "alpha.cnf"))
