import enumeration as brute
import flat
import numpy as np
import oracle
import pytest
from enumeration import CONSTRAINTS, cases
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import semc
from semc.api import theory_from
from semc.learn.edges import edge_layer
from semc.learn.fuzzy import LOGICS, FuzzyPenalty
from semc.learn.hierarchy import max_layer
from semc.learn.losses import conditioned_layer
from semc.learn.mixture import mixture_layer


def mixture_of_three(alpha):
    return mixture_layer(alpha, 3)


LAYERS = [conditioned_layer, mixture_of_three, edge_layer]


def width(layer):
    return layer.forms.width if layer.width is None else layer.width


def lifted(layer, x):
    return np.take_along_axis(x, flat.decode(layer.sources, x).astype(int), axis=1)


def probabilities(layer, x, states, evidence=None):
    """Of each state, under one row of outputs."""
    tiled = None if evidence is None else np.tile(evidence, (len(states), 1))
    return np.exp(-flat.loss(layer.loss, np.tile(x, (len(states), 1)), states, tiled)[0])


@given(cases(), st.sampled_from(LAYERS))
def test_each_layer_is_a_distribution_over_the_models(case, make):
    alpha, models, rng = case
    layer = make(alpha)
    x = 2 * rng.normal(size=width(layer))
    probs = probabilities(layer, x, models)
    assert probs.sum() == pytest.approx(1)
    assert_allclose(flat.decode(layer.marginals, x[None]), [probs @ models], atol=1e-12)
    for state in rng.integers(0, 2, (4, len(alpha.variables))).astype(float):
        if not (state == models).all(axis=1).any():
            with pytest.raises(semc.InputError, match="row 1: the label breaks"):
                probabilities(layer, x, np.stack([models[0], state]))

    partial = np.where(rng.random(models.shape) < 0.5, -1, models)
    agree = ((partial[:, None] == models) | (partial[:, None] == -1)).all(axis=-1)
    assert_allclose(probabilities(layer, x, partial), agree @ probs, atol=1e-12)
    left = models[agree[0]]
    given_first = probabilities(layer, x, left, partial[0])
    best = (flat.decode(layer.predict, x[None], partial[:1]) == left).all(axis=1)
    assert given_first.sum() == pytest.approx(1) and best.sum() == 1
    if make is not mixture_of_three:  # whose components each have the evidence set, and are not reweighed
        assert_allclose(given_first, probs[agree[0]] / (probs @ agree[0]), atol=1e-12)
        assert given_first[best.argmax()] == pytest.approx(given_first.max())


@given(cases(), st.sampled_from(LAYERS), st.booleans())
def test_layer_gradients_match_differences(case, make, partial):
    alpha, models, rng = case
    layer, whole = make(alpha), models[rng.integers(len(models), size=3)]
    labels = np.where(rng.random(whole.shape) < 0.4 * partial, -1, whole)
    evidence = np.where(rng.random(whole.shape) < 0.8, -1, whole) if partial else None
    x = rng.normal(size=(3, width(layer)))
    if x.size:
        expected = brute.differences(lambda at: flat.loss(layer.loss, at, labels, evidence)[0], x)
        assert_allclose(flat.loss(layer.loss, x, labels, evidence)[1], expected, atol=1e-7)


@given(cases())
def test_the_mixture_is_its_prior_times_the_constraint(case):
    alpha, models, rng = case
    logits, mixing = rng.normal(size=(2, len(alpha.variables))), rng.normal(size=2)
    weights = np.exp(mixing) @ np.exp(brute.log_weights(models, logits))
    found = probabilities(mixture_layer(alpha, 2), np.append(logits, mixing), models)
    assert_allclose(found, weights / weights.sum(), atol=1e-12)


def test_only_the_probabilistic_layers_fit_a_correlation():
    # The three rotations have the same marginals as all six permutations together.
    alpha = semc.compile(semc.permutation(semc.array("rank", 3, 3)))
    labels = np.array([np.roll(np.eye(3), shift, axis=1).ravel() for shift in range(3)])

    def fitted(layer):
        x = np.random.default_rng(0).normal(size=width(layer))
        for _ in range(600):
            value, gradient = flat.loss(layer.loss, np.tile(x, (3, 1)), labels)
            x -= gradient.mean(axis=0)
        return value.mean()

    independent, mixture, edges = (fitted(make(alpha)) for make in LAYERS)
    assert independent == pytest.approx(np.log(6), abs=1e-3)
    assert max(mixture, edges) < np.log(3) + 0.02


@st.composite
def hierarchies(draw):
    count = draw(st.integers(2, 7))
    order = draw(st.permutations(range(count)))
    pairs = st.tuples(st.integers(0, count - 1), st.integers(0, count - 1)).filter(lambda p: p[0] < p[1])
    edges = [(order[a], order[b]) for a, b in draw(st.lists(pairs, min_size=1, max_size=10))]
    classes = semc.array("c", count)
    below = np.eye(count, dtype=bool)
    for _ in range(count):
        for child, parent in edges:
            below[parent] |= below[child]
    return theory_from([semc.implies(classes[child], classes[parent]) for child, parent in edges]), below


@given(hierarchies(), st.integers(0, 99))
def test_the_max_layer_and_its_loss_follow_their_definitions(hierarchy, seed):
    theory, below = hierarchy
    layer, labels = max_layer(theory), brute.models_of(theory)
    z = np.random.default_rng(seed).normal(size=labels.shape)

    def loss(x):
        counted = below & ((labels[:, :, None] == 0) | (labels[:, None, :] == 1))
        scores = np.where(counted, x[:, None], -np.inf).max(axis=-1)
        return np.logaddexp(0, np.where(labels == 1, -scores, scores)).sum(axis=1)

    assert_array_equal(lifted(layer, z), np.where(below, z[:, None], -np.inf).max(axis=-1))
    assert {tuple(row) for row in flat.decode(layer.predict, z)} <= {tuple(row) for row in labels}
    evidence = np.where(z[::-1] > 0, labels, -1)
    predicted = flat.decode(layer.predict, z, evidence)
    assert ((predicted == evidence) | (evidence == -1)).all()
    assert {tuple(row) for row in predicted} <= {tuple(row) for row in labels}
    assert_allclose(flat.loss(layer.loss, z, labels)[0], loss(z))
    assert_allclose(flat.loss(layer.loss, z, labels)[1], brute.differences(loss, z, 1e-7), atol=1e-6)


def test_the_max_layer_lifts_a_parent_and_refuses_other_constraints():
    layer = max_layer(theory_from(CONSTRAINTS / "alpha2.yaml"))
    assert lifted(layer, np.array([[0.2, 0.5, 0.9]])).tolist() == [[0.9, 0.5, 0.9]]
    with pytest.raises(semc.InputError, match="row 0: the label has a class without"):
        flat.loss(layer.loss, np.zeros((1, 3)), np.array([[0.0, 0, 1]]))
    a, b = semc.variables("a b")
    for source in (
        CONSTRAINTS / "alpha.cnf",
        CONSTRAINTS / "alpha3.yaml",
        [semc.implies(a, b), semc.implies(b, a)],
    ):
        with pytest.raises(semc.InputError, match="needs a hierarchy"):
            max_layer(theory_from(source))


@given(st.one_of(oracle.theories(), oracle.cnf_theories()), st.sampled_from(LOGICS), st.integers(0, 99))
def test_fuzzy_penalties_are_zero_on_models_alone_and_have_the_right_gradient(theory, logic, seed):
    penalty, rng, models = FuzzyPenalty(theory, logic), np.random.default_rng(seed), brute.models_of(theory)
    states = rng.integers(0, 2, (35, len(theory.signature.outputs))).astype(float)
    assert_array_equal(penalty.by_probs(states)[0] == 0, (states[:, None] == models).all(axis=-1).any(axis=1))
    if logic == "product":  # the others have kinks wherever a formula mentions a variable twice
        z = rng.normal(size=states[:2].shape)
        assert_allclose(
            flat.loss(penalty, z)[1], brute.differences(lambda x: flat.loss(penalty, x)[0], z), atol=1e-7
        )


@pytest.mark.parametrize(
    ("logic", "value", "gradient"),
    [
        ("product", 1 - (0.42 + 0.2 - 0.084), [-0.56, -0.48, -0.58]),
        ("godel", 0.4, [-1, 0, 0]),
        ("lukasiewicz", 0.5, [-1, -1, -1]),
    ],
)
def test_each_t_norm_on_one_formula(logic, value, gradient):
    a, b, c = semc.variables("a b c")
    found = FuzzyPenalty(theory_from(a & b | c), logic).by_probs(np.array([[0.6, 0.7, 0.2]]))
    assert_allclose(found[0], [value])
    assert_allclose(found[1], [gradient])


@pytest.mark.parametrize("logic", LOGICS)
def test_fuzzy_penalties_depend_on_spelling_and_the_semantic_loss_does_not(logic):
    a, b = semc.variables("a b")
    spellings, p = (a, a & b | a & ~b), np.array([[0.7, 0.4]])
    penalties = [FuzzyPenalty(theory_from(formula), logic).by_probs(p)[0][0] for formula in spellings]
    assert abs(penalties[0] - penalties[1]) > 0.05
    assert_allclose(*(semc.compile(formula).loss(probs=p) for formula in spellings), atol=1e-15)


def test_a_large_batch_gives_the_rows_own_results_and_names_a_late_bad_row():
    alpha = semc.compile(CONSTRAINTS / "sudoku.yaml")
    z = np.random.default_rng(0).normal(size=(5000, 64))
    loss, labels = conditioned_layer(alpha).loss, alpha.mode(logits=-z)
    assert_array_equal(flat.loss(loss, z, labels)[1][-3:], flat.loss(loss, z[-3:], labels[-3:])[1])
    assert_array_equal(alpha.top_k(2, logits=z).states[-3:], alpha.top_k(2, logits=z[-3:]).states)
    labels[4321] = 0
    with pytest.raises(semc.InputError, match="row 4321: the label breaks"):
        flat.loss(loss, z, labels)


def test_a_fuzzy_penalty_takes_a_softmax_group_as_one():
    alpha = semc.compile(CONSTRAINTS / "alpha3.yaml")
    penalty, z = (
        FuzzyPenalty(alpha.with_softmax(alpha.variables).theory),
        np.random.default_rng(0).normal(size=(4, 3)),
    )
    assert_allclose(
        flat.loss(penalty, z)[0],
        FuzzyPenalty(alpha.theory).by_probs(np.exp(z) / np.exp(z).sum(1, keepdims=True))[0],
    )
    assert_allclose(
        flat.loss(penalty, z)[1], brute.differences(lambda x: flat.loss(penalty, x)[0], z), atol=1e-8
    )
