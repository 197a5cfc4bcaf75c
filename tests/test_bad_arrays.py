"""A wrong array gets a message with the shape or domain that was expected, in every library."""

import re

import numpy as np
import pytest
from crossed.frameworks import mapped
from valued import theory_with

import semc

GOOD = {"sunny": np.zeros(2), "colour": np.zeros((2, 3)), "a": np.zeros((2, 2, 4))}
TAGS = np.zeros((2, 5, 3))


@pytest.fixture(scope="module")
def constraints():
    more = "derived:\n  - s: 2..8\nhidden:\n  - spare"
    values = theory_with("sunny; colour: [red, green, blue]; a[2]: 1..4", "a[0] + a[1] == s", more=more)
    tags = theory_with("tag[..8]: [O, B-X, I-X]", "bio(tag)", more="scores:\n  step: transitions(tag)")
    return semc.compile(values), semc.compile(tags)


@pytest.fixture(params=["numpy", "torch", "torch.func", "jax"])
def label_cost(request, constraints):
    """Of logits by name under the first constraint, and of one array under the second."""

    def in_numpy(alpha, logits, labels, **keywords):
        return -alpha.log_prob(labels, logits=logits, **keywords)

    def in_torch(alpha, *arguments, **keywords):
        torch, layer = pytest.importorskip("torch"), pytest.importorskip("semc.torch").ConstraintLayer(alpha)
        arguments, keywords = mapped(
            lambda value: torch.tensor(value) if isinstance(value, np.ndarray) else value,
            (arguments, keywords),
        )
        if request.param == "torch":
            return layer(*arguments, **keywords)
        return torch.func.vmap(lambda zero: zero + layer(*arguments, **keywords))(torch.zeros(1))

    def in_jax(alpha, *arguments, **keywords):
        return pytest.importorskip("semc.jax").conditioned_loss(alpha, *arguments, **keywords)

    call = {"numpy": in_numpy, "jax": in_jax}.get(request.param, in_torch)

    def cost(logits, labels=None, **keywords):
        alpha = constraints[0] if isinstance(logits, dict) else constraints[1]
        return call(alpha, logits, {} if labels is None else labels, **keywords)

    return cost


FAULTS = [
    (GOOD | {"a": np.zeros((2, 2, 5))}, {}, "of 'a' have shape (2, 2, 5), but need (2, 2, 4)"),
    (GOOD | {"sunny": np.zeros((2, 1))}, {}, "beside 'sunny' of shape (2, 1)"),
    (GOOD | {"a": GOOD["a"] * np.nan}, {}, "is NaN (a[0]=1)"),
    ({"a": GOOD["a"]}, {}, "lack 'sunny'"),
    (GOOD | {"color": np.zeros(2)}, {}, "did you mean 'colour'"),
    (GOOD, {"given": {"s": np.array([2, 9])}}, "row 1: in the given values, s must be an integer in 2..8"),
    (GOOD, {"given": {"s": np.zeros((2, 3))}}, "needs () for every row or (2,) for each row"),
    (GOOD, {"given": {"colour": "pink"}}, "'pink' is not one of [red, green, blue]"),
    (GOOD, {"given": {"sunny": "yes"}}, "given['sunny'] must be an array of real numbers"),
    (GOOD, {"given": {"spare": 1}}, "'spare' is hidden"),
    (GOOD, {"labels": {"a": np.array([[0, 1], [1, 1]])}}, "a[0] must be an integer in 1..4"),
    (GOOD, {"labels": {"colour": np.uint8([1, 156])}}, "from 0 to 2 in [red, green, blue]"),
    (GOOD, {"labels": np.array([1, 1])}, "pass a mapping by name"),
    (TAGS.swapaxes(1, 2), {}, "have shape (2, 3, 5), but need (..., positions, 3)"),
    (np.zeros((2, 9, 3)), {}, "have 9 positions, and it has at most 8"),
    (TAGS + 1j, {}, "must be an array of real numbers"),
    (TAGS, {"lengths": np.array([6, 1])}, "row 0: a length must be a whole number from 0"),
    (TAGS, {"mask": np.ones((5, 2))}, "mask= has shape (5, 2), but needs (2, 5)"),
    (TAGS, {"scores": {"step": np.zeros((4, 4))}}, "needs (3, 3) for every row or (2, 3, 3) for each"),
    (TAGS, {"scores": np.zeros((3, 3))}, "scores= takes a mapping"),
    (TAGS, {"labels": np.zeros((2, 4), int)}, "has shape (2, 4), but needs (2, 5)"),
]


def test_each_fault_is_named(label_cost, request):
    for logits, keywords, message in FAULTS:
        is_in_a_value = re.search("is NaN|must be an integer in|from 0 to 2 in|a length must", message)
        if is_in_a_value and request.node.callspec.id == "jax":  # which cannot raise for what an array holds
            assert np.isnan(label_cost(logits, **keywords)).any()
            continue
        with pytest.raises(semc.InputError, match=re.escape(message)) as raised:
            label_cost(logits, **keywords)
        assert "the the" not in str(raised.value)


def test_names_of_values_may_stand_beside_unknown_ones(constraints):
    found = constraints[0].marginals(logits=GOOD, given={"colour": ["blue", -1]})["colour"]
    np.testing.assert_allclose(found, [[0, 0, 1], [1 / 3] * 3])
