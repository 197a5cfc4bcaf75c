"""Inputs on which a plain implementation loses its digits, and large constraints against closed forms."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import semc

BOTH_TYPES = pytest.mark.parametrize(("dtype", "bound"), [(np.float32, 1e-5), (np.float64, 1e-12)])
LOWEST = np.finfo(np.float32).min


def one_of(size):
    return semc.compile(semc.exactly_one(semc.array("x", size)))


def test_unrelated_softmaxes_add_nothing_to_the_loss():
    x = semc.array("x", 300, 10)
    alpha = semc.compile(~(x[0, 0] & x[1, 0])).with_softmax("x")
    assert_allclose(alpha.loss(logits=np.zeros((8, 3000), np.float32)), -math.log(0.99), atol=1e-6)


def test_a_mixture_weighs_softmax_components_by_their_mixing_logits_alone():
    torch, modules = pytest.importorskip("torch"), pytest.importorskip("semc.torch")
    layer = modules.SemanticProbabilisticLayer(one_of(3).with_softmax("x"), 8, components=2)
    layer.gate, outputs = torch.nn.Identity(), torch.tensor([5.0, 0, 0, 0, 0, 0, 0, 0])
    assert layer.marginals(outputs).flatten()[0] == pytest.approx((1 / (1 + 2 * math.exp(-5)) + 1 / 3) / 2)
    label = torch.tensor([1, 0, 0])
    assert torch.autograd.gradcheck(lambda z: layer(z, label), outputs.double().requires_grad_())


def test_a_fuzzy_penalty_under_a_softmax_is_zero_where_the_rule_holds():
    torch, modules = pytest.importorskip("torch"), pytest.importorskip("semc.torch")
    x, (b,) = semc.array("x", 3), semc.variables("b")
    alpha = semc.compile(semc.implies(x[0], b), variables=[x, b]).with_softmax("x")
    assert modules.FuzzyLoss(alpha)(torch.tensor([0.0, 0, 0, 50])) == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("mask", [-1e9, LOWEST])
def test_a_mask_on_every_value_cancels(mask):
    alpha, z = one_of(4), np.full(4, mask, np.float32)
    assert_allclose(alpha.marginals(logits=z), 0.25, rtol=1e-6)
    assert_allclose(alpha.log_prob([1, 0, 0, 0], logits=z), -1.386294, rtol=1e-6)
    assert_allclose(alpha.top_k(4, logits=z).log_prob, [-1.386294] * 4, rtol=1e-6)
    torch, modules = pytest.importorskip("torch"), pytest.importorskip("semc.torch")
    assert modules.ConstraintLayer(alpha)(torch.tensor(z), torch.tensor([1, 0, 0, 0])) == pytest.approx(
        1.386294
    )


def test_a_forced_mask_leaves_the_other_marginals_alone():
    p, q, r = semc.variables("p q r")
    found = semc.compile(p & (q | r)).marginals(logits=np.float32([-1e30, 0.5, -1]))
    assert_allclose(found, [1, 0.859756, 0.371468], atol=1e-6)


def test_a_label_cost_keeps_its_digits_beside_large_logits():
    assert one_of(2).log_prob([1, 0], logits=np.float32([1000, 999])) == pytest.approx(-0.313262, abs=1e-6)


def test_small_marginals_keep_their_relative_accuracy_and_impossible_ones_are_zero():
    small = one_of(3).marginals(logits=np.float32([0, 18, 0]))[0]
    assert small == pytest.approx(1 / (2 + math.exp(18)), rel=1e-5, abs=0)
    a, b, c = semc.variables("a b c")
    z = np.random.default_rng(0).normal(size=(100, 3)).astype(np.float32)
    assert not semc.compile(~a & (b | c)).marginals(logits=z)[:, 0].any()


def log_softmax(z):
    z = z.astype(np.longdouble)
    z = z - z.max(axis=-1, keepdims=True)
    return z - np.log(np.exp(z).sum(axis=-1, keepdims=True))


def chain(start, steps):
    """The forward-backward algorithm: the log of the total, and the probability of each move at each step."""
    before, after = [start], [np.zeros_like(start)]
    for step, from_the_end in zip(steps, steps[::-1], strict=True):
        before.append(np.logaddexp.reduce(before[-1][:, None] + step, axis=0))
        after.append(np.logaddexp.reduce(from_the_end + after[-1], axis=1))
    total = np.logaddexp.reduce(before[-1])
    return total, np.exp(np.array(before)[:-1, :, None] + steps + np.array(after)[-2::-1, None] - total)


@pytest.fixture(scope="module")
def tagger():
    tag = semc.sequence("tag", 512, ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"])
    return semc.compile(semc.bio(tag), scores={"step": semc.transitions(tag)})


@BOTH_TYPES
def test_a_long_sequence_matches_the_forward_algorithm(tagger, dtype, bound):
    rng = np.random.default_rng(0)
    z = (rng.normal(size=(5, 512, 5)) * np.reshape([1, 1, 10, 100, 1], (5, 1, 1))).astype(dtype)
    z[4, ::7] = -1e9
    weights = (rng.normal(size=(5, 5, 5)) * np.reshape([1, 5, 1, 30, 1], (5, 1, 1))).astype(dtype)
    kept = rng.random((5, 512)) < np.reshape([1, 1, 0.6, 0.9, 1], (5, 1))
    forbidden = np.zeros((5, 5))
    forbidden[[0, 3, 4], 2] = forbidden[[0, 1, 2], 4] = -np.inf

    keywords = {"logits": z, "scores": {"step": weights}, "mask": kept}
    (loss, gradient), marginals = tagger.loss_and_grad(**keywords), tagger.marginals(**keywords)
    counts, entropy = tagger.expected_counts(**keywords)["step"], tagger.entropy(**keywords)
    mode = tagger.mode(**keywords)
    log_prob = tagger.log_prob(mode, **keywords)
    for row in range(5):
        emitted = log_softmax(z[row, kept[row]])
        start, steps = emitted[0] + forbidden[0], emitted[1:, None] + weights[row] + forbidden
        total, moves = chain(start, steps)
        shares, best = np.vstack([moves[0].sum(axis=1), moves.sum(axis=1)]), start
        for step in steps:
            best = (best[:, None] + step).max(axis=0)
        mean = shares[0] @ emitted[0] + (moves * (emitted[1:, None] + weights[row])).sum()
        for found, expected in (
            (loss[row], -total),
            (gradient[row, kept[row]], np.exp(emitted) - shares),
            (marginals[row, kept[row]], shares),
            (counts[row], moves.sum(axis=0)),
            (log_prob[row], best.max() - total),
        ):
            assert (abs(found - expected) <= bound * np.maximum(1, abs(expected))).all()
        assert abs(entropy[row] - (total - mean)) <= bound * max(1, abs(total))
    assert tagger.satisfied(tagger.sample(1, seed=0, **keywords)[:, 0], mask=kept).all()


@pytest.fixture(scope="module")
def addition():
    a, b, s = semc.integer("a", 0, 9, 200), semc.integer("b", 0, 9, 200), semc.integer("s", 0, 9, 201)
    return semc.compile(semc.number(a) + semc.number(b) == semc.number(s), variables=[a, b], derived=[s])


@BOTH_TYPES
def test_a_long_sum_matches_a_recurrence_on_the_carry(addition, dtype, bound):
    rng = np.random.default_rng(0)
    za, zb = (rng.normal(size=(2, 3, 200, 10)) * np.reshape([1, 10, 300], (3, 1, 1))).astype(dtype)
    sums = np.column_stack([[0, 1, 0], rng.integers(10, size=(3, 200))])
    keywords = {"logits": {"a": za, "b": zb}, "given": {"s": sums}}
    loss, marginals, mode = (
        addition.loss(**keywords),
        addition.marginals(**keywords),
        addition.mode(**keywords),
    )

    # A state is the carry into a place, and the digit of `a` there.
    carry, digit = np.divmod(np.arange(20), 10)
    for row in range(3):
        other = (sums[row, 1:, None] - carry - digit) % 10
        emitted = log_softmax(za[row])[:, digit] + np.take_along_axis(log_softmax(zb[row]), other, axis=1)
        out = (carry + digit + other) // 10
        start = np.where(out[0] == sums[row, 0], emitted[0], -np.inf)
        emitted[-1, carry == 1] = -np.inf
        total, moves = chain(start, np.where(carry[:, None] == out[1:, None], emitted[1:, None], -np.inf))
        shares = np.vstack([moves[0].sum(axis=1), moves.sum(axis=1)]).reshape(200, 2, 10).sum(axis=1)
        assert abs(loss[row] + total) <= bound * -total
        assert_allclose(marginals["a"][row], shares.astype(float), rtol=100 * bound, atol=1e-30)
        numbers = [int("".join(map(str, mode[name][row]))) for name in "abs"]
        assert numbers[0] + numbers[1] == numbers[2]
    assert_array_equal(mode["s"], sums)


@pytest.mark.parametrize("scale", [1, 8])
def test_long_sequences_stay_in_plain_floats(scale, monkeypatch):
    from semc.engine.cpu import runner

    tiers, generate = set(), runner.native_kernel
    monkeypatch.setattr(
        runner, "native_kernel", lambda write, spec: tiers.add(spec.tier.name) or generate(write, spec)
    )
    tags = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
    alpha = semc.crf(tags, semc.bio, lambda tag: semc.at_most(2, (t == "B-PER" for t in tag)))
    rng = np.random.default_rng(0)
    step = rng.normal(size=(5, 5))
    step[2, 3] = -10_000
    inputs = {"logits": scale * rng.normal(size=(8, 512, 5)), "lengths": rng.integers(100, 513, 8)}
    inputs["scores"] = {"transitions": step}
    loss = alpha.loss_and_grad(**inputs)[0]
    assert np.isfinite(alpha.log_prob(alpha.sample(**inputs, seed=0)[:, 0], **inputs)).all()
    assert tiers == {"DOUBLE"} and (scale == 1 or loss.max() > 745)  # past the range of a float
