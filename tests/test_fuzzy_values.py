import enumeration as brute
import numpy as np
import pytest
from numpy.testing import assert_allclose

import semc
from semc.learn.fuzzy import LOGICS, fuzzy_penalty
from semc.logic.rules import theory_of
from semc.query.forms import Context
from semc.query.libraries import NUMPY


def penalty(theory, logits, logic="product", **context):
    head = fuzzy_penalty(theory, logic)
    batch, form = head.forms.read(NUMPY, logits, "logits", Context(**context))
    value, gradient = head.loss.with_gradient(batch)
    return value, head.forms.gradient(form, gradient), batch


def certain(values, count):
    return np.where(np.asarray(values)[..., None] == np.arange(count), 0.0, -np.inf)


@pytest.mark.parametrize("logic", LOGICS)
def test_sums_of_certain_digits_cost_nothing_exactly_when_right(logic):
    a, b, s = (
        semc.integer("a", 0, 2, shape=2),
        semc.integer("b", 0, 2, shape=2),
        semc.integer("s", 0, 2, shape=3),
    )
    theory = theory_of(semc.number(a) + semc.number(b) == semc.number(s), derived=s)
    digits = np.random.default_rng(0).integers(0, 3, (300, 7))
    right = (digits[:, :2] + digits[:, 2:4]) @ [3, 1] == digits[:, 4:] @ [9, 3, 1]
    logits = {"a": certain(digits[:, :2], 3), "b": certain(digits[:, 2:4], 3)}
    assert right.any() and (penalty(theory, logits, logic, given={"s": digits[:, 4:]})[0] == ~right).all()
    with pytest.raises(semc.InputError, match="derived variables given"):
        penalty(theory, logits, logic)


def tagging():
    tag = semc.sequence("tag", 7, ["O", "B-X", "I-X"])
    rules = {"spans": semc.bio(tag), "some": semc.soft(semc.any(t == "B-X" for t in tag), cost=2.0)}
    return theory_of(rules, scores={"step": semc.transitions(tag), "end": semc.last(tag)})


def test_certain_tags_pay_for_each_broken_rule_less_their_scores():
    step, end = np.arange(9.0).reshape(3, 3), np.array([10.0, 20, 30])
    tags, mask = (
        [[0, 0, 2, 0, 0], [1, 0, 2, 0, 0], [0, 0, 0, 0, 0]],
        [[1, 1, 1, 0, 0], [1, 0, 1, 0, 1], [0] * 5],
    )
    value, gradient, _ = penalty(tagging(), certain(tags, 3), mask=mask, scores={"step": step, "end": end})
    assert_allclose(value, [1 + 2 - (0 + 2) - 30, -(5 + 6) - 10, 2])
    assert gradient.shape == (3, 5, 3)


def test_the_gradient_by_tags_and_scores_matches_differences():
    theory, rng = tagging(), np.random.default_rng(0)
    z, mask = rng.normal(size=(2, 5, 3)), np.array([[1, 0, 1, 1, 0], [1, 1, 1, 1, 1]], bool)
    _, gradient, batch = penalty(theory, z, mask=mask, scores={"step": rng.normal(size=(2, 3, 3))})
    loss = fuzzy_penalty(theory).loss
    expected = brute.differences(lambda x: loss.value(batch._replace(inputs=x)), batch.inputs)
    assert_allclose(loss.with_gradient(batch)[1], expected, atol=1e-7)
    assert (gradient[~mask] == 0).all()
