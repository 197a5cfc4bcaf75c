"""Reference values, laws, and the numerical faults that users of other tools have reported."""

import math
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import enumeration as brute
import numpy as np
import oracle
import pytest
from enumeration import CONSTRAINTS, cases
from hypothesis import assume, given
from numpy.testing import assert_allclose, assert_array_equal

import semc
from semc import semiring
from semc.logic.formula import And, Variable, fold

FILES = {1: "alpha.cnf", 2: "alpha2.yaml", 3: "alpha3.yaml"}
both_back_ends = pytest.mark.parametrize("backend", ["sdd", "shannon"])


@both_back_ends
@pytest.mark.parametrize(
    ("number", "p", "wmc", "loss", "gradient"),
    [
        (1, [1, 0, 0], 1, 0, [-1, 1, 1]),
        (1, [0.5, 0.5, 0.5], 0.375, 0.980829, [2 / 3] * 3),
        (1, [1, 1, 0], 0, math.inf, [0, 0, 0]),
        (1, [0.2, 0.5, 0.9], 0.41, 0.891598, [1.097561, 1.609756, 0.243902]),
        (2, [0.2, 0.5, 0.9], 0.28, 1.272966, [-3.214286, 0, 2.857143]),
        (3, [0.2, 0.5, 0.9], 0.05, 2.995732, [0, -1.2, 10]),
    ],
)
def test_reference_values(backend, number, p, wmc, loss, gradient):
    alpha = semc.compile(CONSTRAINTS / FILES[number], backend=backend)
    assert (alpha.backend, alpha.variables) == (backend, ["logic", "ml", "nesy"])
    assert alpha.model_count == {1: 3, 2: 6, 3: 2}[number]
    assert alpha.wmc(probs=p) == pytest.approx(wmc)
    found = alpha.loss_and_grad(probs=p)
    assert_allclose(np.append(*found), [loss, *gradient], atol=1e-6)
    assert number != 2 or found[1][1] == 0


def test_reference_gradients_of_the_wmc():
    probs = [[0.2, 0.5, 0.9], [0.1, 0.1, 0.9], [1, 1, 0]]
    gradient = semc.compile(CONSTRAINTS / "alpha.cnf").loss_and_grad(probs=probs, of="wmc")[1]
    assert_allclose(gradient, [[-0.45, -0.66, -0.10], [-0.73, -0.73, 0.63], [-1, -1, 0]], atol=1e-15)


def conjunction(theory, prefix=""):
    """The theory's rules as one formula, over renamed variables."""
    renamed = fold(
        [rule.formula for rule in theory.rules],
        lambda f, args: Variable(prefix + f.name) if isinstance(f, Variable) else f.with_args(args),
    )
    return And(renamed), [prefix + name for name in theory.signature.outputs]


@given(oracle.theories(), oracle.theories())
def test_laws_of_the_loss(first, second):
    assume(oracle.models(first) and oracle.models(second))
    (a, names_a), (b, names_b), (c, _) = (
        conjunction(first),
        conjunction(second, "other_"),
        conjunction(second),
    )
    names = [f"x{number}" for number in range(1, 9)] + names_b
    z = np.random.default_rng(0).normal(size=(4, len(names))) * 3

    def loss(formula, backend="sdd"):
        return semc.compile(formula, variables=names, backend=backend, allow_unsat=True).loss(logits=z)

    own = loss(a)
    assert (own >= 0).all()
    assert (loss(a & c) >= own - 1e-12).all()
    assert_allclose(loss(a & b), own + loss(b), atol=1e-12)
    assert_allclose(loss(~(~a | (c & ~c)), "shannon"), own, atol=1e-12)
    assert (semc.compile(a, variables=names_a).loss(probs=oracle.models(first)) == 0).all()


def test_true_costs_nothing_and_a_literal_costs_its_cross_entropy():
    a, b = semc.variables("a b")
    assert semc.compile(semc.TRUE, variables=[a, b]).loss(probs=[0.3, 0.6]) == 0
    assert semc.compile(~b).loss(probs=[0.3, 0.6]) == pytest.approx(-math.log(0.4), abs=1e-15)


@given(cases())
def test_the_semirings_agree_with_enumeration_and_with_the_kernel(case):
    alpha, models, rng = case
    p = rng.uniform(0.05, 0.95, len(alpha.variables))
    weights = np.where(models == 1, p, 1 - p).prod(axis=1)
    assert semiring.evaluate(alpha.circuit, semiring.COUNTING) == len(models)
    assert semiring.evaluate(alpha.circuit, semiring.PROBABILITY, p) == pytest.approx(weights.sum())
    assert semiring.evaluate(alpha.circuit, semiring.MAX, p) == pytest.approx(weights.max())
    loss, gradient = alpha.loss_and_grad(probs=p, of="wmc")
    assert semiring.evaluate(alpha.circuit, semiring.LOG, p) == pytest.approx(-loss, abs=1e-12)
    assert_allclose(semiring.evaluate(alpha.circuit, semiring.GRADIENT, p).gradient, gradient, atol=1e-12)


@pytest.mark.parametrize("size", [2, 9, 128, 129, 3000])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_exactly_one_matches_its_closed_form(size, dtype, tolerance):
    rng = np.random.default_rng(size)
    # Equal logits make rounding errors add up, and a small loss leaves them the least room.
    equal = np.repeat(np.linspace(-3, 1, 20)[:, None] - np.log(size), size, axis=1)
    z = np.concatenate([equal, rng.normal(size=(20, size)) * rng.choice([1, 10, 1000], (20, 1))]).astype(
        dtype
    )
    exact = z.astype(np.longdouble)
    total = np.logaddexp.reduce(exact, axis=1, keepdims=True)
    expected = np.logaddexp(0, exact).sum(axis=1) - total[:, 0]
    loss, gradient = semc.compile(semc.exactly_one(semc.array("x", size))).loss_and_grad(logits=z)
    bound = tolerance * np.maximum(1, expected)
    assert (abs(loss - expected) <= bound).all()
    assert (
        abs(gradient - (np.exp(-np.logaddexp(0, -exact)) - np.exp(exact - total))) <= bound[:, None]
    ).all()


def test_tiny_is_not_zero_and_zero_mass_stays_in_its_row():
    a, b = semc.variables("a b")
    alpha = semc.compile(a | b)
    assert alpha.wmc(probs=[1e-8, 1e-8]) == pytest.approx(1.99999999e-8, rel=1e-12)
    assert alpha.loss(probs=[5e-324, 0]) == pytest.approx(-math.log(5e-324))
    loss, gradient = alpha.loss_and_grad(probs=[[0, 0.5], [0, 0], [0.5, 0.5]])
    assert_allclose(loss, [math.log(2), math.inf, -math.log(0.75)])
    assert_allclose(gradient, [[-1, -2], [0, 0], [-2 / 3, -2 / 3]])


def test_nothing_underflows_or_saturates_in_float32():
    loss, gradient = semc.compile(semc.all(semc.array("x", 2000))).loss_and_grad(
        logits=np.zeros(2000, np.float32)
    )
    assert loss == pytest.approx(1386.294, abs=1e-3) and (gradient == -0.5).all()
    a, b = semc.variables("a b")
    z = np.array([[-1000, 0], [1000, 0], [np.finfo(np.float32).min, 0]], np.float32)
    loss, gradient = semc.compile(a).loss_and_grad(logits=z)
    assert_allclose(loss, [1000, 0, -z[2, 0]], rtol=1e-6)
    assert_allclose(gradient, [[-1, 0], [0, 0], [-1, 0]], atol=1e-7)
    assert_allclose(semc.compile(a | b).loss_and_grad(logits=z[2])[1], [0, -0.5], atol=1e-7)


@pytest.mark.parametrize("batch", [(), (0,), (8,), (16,), (32,), (33,), (2, 16)])
def test_each_row_gets_one_loss_whatever_the_batch(batch):
    alpha = semc.compile(CONSTRAINTS / "ranking.yaml")
    z = (
        np.random.default_rng(0).normal(size=(16, *batch[::-1])).T * 30
    )  # not contiguous, and in several tiers
    loss, gradient = alpha.loss_and_grad(logits=z.astype(np.float32))
    assert loss.shape == batch and gradient.shape == z.shape
    assert_array_equal(loss.ravel(), [alpha.loss(logits=row) for row in z.reshape(-1, 16).astype(np.float32)])


def test_threads_change_nothing_and_scratch_does_not_grow_with_the_batch():
    alpha = semc.compile(CONSTRAINTS / "sudoku.yaml")
    z = np.random.default_rng(0).normal(size=(20_000, 64)).astype(np.float32) * 3
    semc.set_num_threads(1)
    expected = alpha.loss_and_grad(logits=z)
    semc.set_num_threads(3)
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(lambda _: alpha.loss_and_grad(logits=z), range(6)):
            assert_array_equal(found[0], expected[0])
            assert_array_equal(found[1], expected[1])
    alpha.loss(logits=z[:500])  # generating a kernel takes memory too
    tracemalloc.start()
    alpha.loss(logits=z)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < z.nbytes / 4


@pytest.mark.parametrize("processor", ["generic", "haswell"])
def test_other_processors_give_the_same_answers(processor, tmp_path):
    from llvmlite import binding

    if processor == "haswell" and not binding.get_host_cpu_features().get("avx2"):
        pytest.skip("needs AVX2")
    alpha = semc.compile(CONSTRAINTS / "budget.yaml")
    alpha.save(tmp_path / "a.semc")
    z = np.random.default_rng(0).normal(size=(40, 6)).astype(np.float32) * np.float32([[1], [1000]] * 20)
    np.save(tmp_path / "z.npy", z)
    code = "import semc, numpy as np; np.save('out', semc.load('a.semc').marginals(logits=np.load('z.npy')))"
    subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | {"NUMBA_CPU_NAME": processor}, check=True
    )
    models = brute.models_of(alpha.theory)
    assert_allclose(np.load(tmp_path / "out.npy"), brute.conditioned(models, z) @ models, atol=1e-4)


@pytest.mark.parametrize("backend", ["sdd", "shannon"])
def test_large_independent_parts_add_up_at_every_scale(backend):
    x, lone = semc.array("x", 3, 300), semc.array("lone", 2)
    rules = [semc.exactly_one(x[0]), semc.exactly_one(x[1]), semc.at_most_one(x[2]), lone[0] | lone[1]]
    alpha, alone = semc.compile(rules, backend=backend), [semc.compile(r, variables=[x, lone]) for r in rules]
    assert backend == "sdd" or len(alpha.distribution.engine().program().scales) >= 2
    z = np.random.default_rng(0).normal(size=(6, 902)) + np.array([[-6], [0], [1], [2], [50], [0]])
    z[-1, :300] = -np.inf
    loss, gradient = alpha.loss_and_grad(logits=z)
    assert loss[-1] == np.inf and (gradient[-1] == 0).all()
    z = z[:-1]
    assert_allclose(loss[:-1], sum(part.loss(logits=z) for part in alone), rtol=1e-12)
    assert_allclose(gradient[:-1], sum(part.loss_and_grad(logits=z)[1] for part in alone), atol=1e-12)
    assert_allclose(
        alpha.entropy(logits=z)[:4],
        sum(part.entropy(logits=z) for part in alone)[:4] - 3 * free_entropy(z)[:4],
        atol=1e-9,
    )
    assert (
        alpha.satisfied(alpha.sample(3, logits=z, seed=0)).all()
        and alpha.satisfied(alpha.mode(logits=z)).all()
    )


def free_entropy(z):
    return (np.logaddexp(0, z) - z / (1 + np.exp(-z))).sum(axis=1)
