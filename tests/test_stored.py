"""What is saved opens whole. The files under data/ with `v1` in their names were written in format 1."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import semc

DATA = Path(__file__).parent / "data"
ANSWERS = json.loads((DATA / "answers-v1.json").read_text())
LOGITS = np.array(ANSWERS["logits"])


@pytest.mark.parametrize("name", ["plain", "softmax", "implied"])
def test_a_pickled_constraint_gives_the_answers_that_it_gave(name, tmp_path):
    """The group of "implied" was one that the rules made exactly one of, so nothing was compiled in."""
    first, expected = pickle.loads((DATA / f"constraint-v1-{name}.pickle").read_bytes()), ANSWERS[name]
    first.save(tmp_path / "again.semc")
    for alpha in (first, semc.load(tmp_path / "again.semc"), pickle.loads(pickle.dumps(first))):
        loss, gradient = alpha.loss_and_grad(logits=LOGITS)
        assert_allclose(loss, expected["loss"], atol=1e-12)
        assert_allclose(gradient, expected["gradient"], atol=1e-12)
        assert_allclose(alpha.marginals(logits=LOGITS), expected["marginals"], atol=1e-12)
        assert_array_equal(alpha.mode(logits=LOGITS), expected["mode"])
        assert_allclose(alpha.loss(logits=LOGITS, given={"x[1,0]": 0, "b": 1}), expected["given"], atol=1e-12)


@pytest.mark.parametrize("form", ["mixture", "edges"])
def test_a_state_dict_gives_the_answers_that_it_gave(form):
    torch, modules = pytest.importorskip("torch"), pytest.importorskip("semc.torch")
    layer = modules.SemanticProbabilisticLayer(DATA / "layer-v1.semc", 7, form, 2).double()
    layer.load_state_dict(torch.load(DATA / f"layer-v1-{form}.pt"))
    features, labels = torch.tensor(LOGITS), torch.tensor([[1, 0, 0, 0, 1, 0, -1], [0, 1, 1, 0, 0, 1, 1]])
    assert layer(features, labels).item() == pytest.approx(ANSWERS[form]["loss"], abs=1e-12)
    assert_allclose(layer.marginals(features), ANSWERS[form]["marginals"], atol=1e-12)
    assert_array_equal(layer(features), ANSWERS[form]["prediction"])


@pytest.mark.parametrize("rule", [semc.exactly_one, semc.any])
def test_softmax_groups_survive_saving(rule, tmp_path):
    x = semc.array("x", 3)
    semc.compile([rule(x), ~x[0]]).with_softmax("x").save(tmp_path / "a.semc")
    assert semc.load(tmp_path / "a.semc").wmc(logits=np.log([1, 2, 5])) == pytest.approx(7 / 8)
