"""DataFrames are read by their columns' names and their index, never by position."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from valued import theory_with

import semc

both_libraries = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])


@pytest.fixture(scope="module")
def alpha():
    a, b = semc.variables("a b")
    return semc.compile(semc.implies(a, b))


@both_libraries
def test_names_win_in_every_query(alpha, frame):
    table, plain = frame({"id": ["x", "y"], "b": [0.1, 0.7], "a": [0.9, 0.2]}), [[0.9, 0.1], [0.2, 0.7]]
    assert np.asarray(alpha.wmc(probs=table))[0] == pytest.approx(0.19)
    for query in (alpha.loss, alpha.entropy, lambda **inputs: alpha.sample(3, seed=0, **inputs)):
        assert_array_equal(query(probs=table), query(probs=plain))
    assert_array_equal(alpha.top_k(2, probs=table).states, alpha.top_k(2, probs=plain).states)
    for query in (alpha.marginals, alpha.mode, lambda **inputs: alpha.loss_and_grad(**inputs)[1]):
        assert type(query(logits=table)) is frame
        assert_array_equal(query(logits=table)[["a", "b"]].to_numpy(), query(logits=plain))


@both_libraries
def test_names_win_in_states_labels_and_evidence(alpha, frame):
    states, z = frame({"b": [1, 0], "a": [0, 1]}), np.zeros((2, 2))
    assert list(alpha.satisfied(states)) == [True, False]
    assert_allclose(alpha.log_prob(states, logits=z), [-np.log(3), -np.inf])
    assert_allclose(alpha.wmc(logits=z, given=states), [1, 0])
    assert_allclose(alpha.wmc(logits=z, given=frame({"b": [1, 0]})), [1, 0.5])
    torch, modules = pytest.importorskip("torch"), pytest.importorskip("semc.torch")
    labels = frame({"b": [1, 1], "a": [0, -1]})
    for outputs in (torch.zeros(2, 2), torch.zeros(2, 2, requires_grad=True)):
        assert_allclose(
            modules.ConstraintLayer(alpha, "none")(outputs, labels).detach(), np.log([3, 1.5]), 1e-6
        )
    functions = pytest.importorskip("semc.jax")
    assert_allclose(functions.conditioned_loss(alpha, z, labels), np.log([3, 1.5]), 1e-6)
    assert_allclose(functions.semantic_loss(alpha, frame({"b": [-50.0], "a": [0.0]})), np.log([2]), 1e-6)


def test_rows_are_paired_by_their_index(alpha):
    probs = pd.DataFrame({"a": [0.9, 0.2], "b": [0.1, 0.7]}, index=["x", "y"])
    known = pd.DataFrame({"b": [1, 0], "a": [1, -1]}, index=["y", "x"])
    for given in (known, {"b": known["b"]}):
        assert alpha.wmc(probs=probs, given=given).to_dict() == pytest.approx({"x": 0.1, "y": 1})
    assert np.exp(alpha.log_prob(known, probs=probs)["x"]) == pytest.approx(0.09 / 0.19)
    assert list(alpha.marginals(probs=probs).index) == ["x", "y"]
    with pytest.raises(semc.InputError, match="different indexes"):
        alpha.wmc(probs=probs, given=known.reset_index(drop=True))


def test_lengths_are_paired_by_their_index_too():
    alpha = semc.compile(theory_with("on[..2]", "any(on)"))
    probs = pd.DataFrame({"on[1]": [0.5, 0.5], "on[0]": [0.2, 0.2]}, index=["x", "y"])
    found = alpha.wmc(probs=probs, lengths=pd.Series({"y": 1, "x": 2}))
    assert found.to_dict() == pytest.approx({"x": 0.6, "y": 0.2})


@both_libraries
def test_a_column_may_hold_a_variables_values(frame):
    alpha = semc.compile(theory_with("sunny; colour: [red, green]; n: 2..4", "colour == red -> n > 2"))
    states = frame({"n": [2, 2, 4], "colour": ["red", "green", "red"], "sunny": [True, False, True]})
    assert list(alpha.satisfied(states)) == [False, True, True]
    assert_allclose(alpha.wmc(logits=np.zeros((3, 6)), given=states[["colour"]]), [2 / 3, 1, 2 / 3])


@both_libraries
def test_other_names_are_refused_and_a_bare_matrix_goes_by_position(alpha, frame):
    with pytest.raises(semc.InputError, match="no column for 'b'"):
        alpha.wmc(probs=frame({"a": [0.9], "c": [0.1]}))
    with pytest.raises(semc.InputError, match="no column for"):
        alpha.wmc(probs=[[0.5, 0.5]], given=frame({"c": [1]}))
    assert_allclose(alpha.wmc(probs=frame(np.array([[0.9, 0.1]] * 3))), 0.19)


def test_one_row_as_a_series_goes_by_name(alpha):
    row = pd.Series({"b": 0.1, "a": 0.9})
    assert alpha.wmc(probs=row) == pytest.approx(0.19)
    assert alpha.marginals(probs=row)["a"] == pytest.approx(0.09 / 0.19)
    assert not alpha.satisfied(pd.Series({"b": 0, "a": 1}))
    assert alpha.wmc(probs=row, given=pd.Series({"b": 0, "a": -1})) == pytest.approx(0.1)
