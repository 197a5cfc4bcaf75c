"""A split constraint against the same one compiled whole, and against closed forms."""

import logging
import math
import pickle
from itertools import pairwise, product

import numpy as np
import pytest
from commands import cnf_text, random_cnf
from conftest import THOROUGH
from crossed.cases import Case
from crossed.problems import FEATURES, Problem

import semc
from semc.api import theory_from
from semc.artifact.file import Artifact
from semc.artifact.header import ARTIFACT
from semc.build import steps
from semc.build.worker import stop_workers
from semc.compiler.backends import compile_theory
from semc.logic.evaluate import formulas_hold
from semc.logic.flat import to_arrays
from semc.logic.graph_builders import node_path
from semc.logic.linear import bounded
from semc.options import Options
from semc.proof.parts import _implies
from semc.split import cutting, sums
from semc.split.plan import plan_of
from semc.split.variables import Variables


def in_parts(source, part_edges=0, **options):
    alpha = semc.compile(source, split=True, whole_work=0, part_edges=part_edges, **options)
    assert not alpha.exact
    return alpha


def in_this_process(source, **options):
    """So that a test can shrink the limits. The notes come too."""
    arrays, split = to_arrays(theory_from(source, **options)), Options(split=True, whole_work=0, part_edges=0)
    data, _, notes, _ = steps.build(lambda *progress: None, arrays, "rule", split, "")
    return semc.Constraint(Artifact(data, "rule")), notes


def near(states, rng, margin=4.0):
    return (2 * states - 1) * margin + rng.normal(size=states.shape) * margin / 2


@pytest.fixture(scope="module")
def ranking():
    rule = semc.permutation(semc.array("x", 6, 6))
    return semc.compile(rule), in_parts(rule)


def test_what_fits_stays_exact_and_nothing_is_split_unasked():
    rule = semc.permutation(semc.array("x", 4, 4))
    alpha = semc.compile(rule, split=True)
    assert alpha.exact and alpha.model_count == 24
    assert np.array_equal(alpha.circuit.gates, semc.compile(rule).circuit.gates)
    with pytest.raises(semc.InputError, match="--part-edges is a budget of --split"):
        semc.compile(rule, part_edges=10)


def test_the_budget_decides_and_equal_parts_share_a_circuit():
    rule = semc.permutation(semc.array("x", 12, 12))
    sizes = []
    for budget in (0, 300, 3000):
        parts = semc.compile(rule, split=True, whole_work=0.001, part_edges=budget).artifact.parts
        assert len(parts.circuits) == 1
        assert len(parts.uses) == 24 or parts.circuits[0].circuit.edges <= budget
        sizes.append(len(parts.uses))
    assert sizes[0] == 24 > sizes[2] and sizes == sorted(sizes, reverse=True)


def test_few_attempts_at_a_part_are_wasted(monkeypatch):
    rules_compiled = []

    def counting(theory, *others):
        rules_compiled.append(len(theory.rules))
        return compile_theory(theory, *others)

    monkeypatch.setattr("semc.split.parts.compile_theory", counting)
    x, rng = semc.array("x", 600), np.random.default_rng(0)
    rules = [semc.any(x[at] for at in rng.choice(600, 3, replace=False)) for _ in range(1000)]
    plan = plan_of(theory_from(rules), part_edges=3000, describe=lambda detail: None)
    assert sum(rules_compiled) < 2 * len(rules)
    assert 1000 < np.median([part.edges for part in plan.parts]) <= 3000


def test_the_bytes_are_reproducible_and_survive_a_pickle(write, monkeypatch):
    path = write("a.cnf", cnf_text(40, random_cnf(np.random.default_rng(0), 40, 90)))
    made = []
    for seed in "12":
        stop_workers()
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        made.append(in_parts(path, 200, cache=False))
    assert made[0].artifact.data == made[1].artifact.data
    z = np.linspace(-2, 2, 40)
    assert pickle.loads(pickle.dumps(made[0])).loss(logits=z) == made[1].loss(logits=z)


def test_parts_without_a_loop_are_exact():
    rng = np.random.default_rng(1)
    x = semc.array("x", 30)
    rules = [semc.implies(x[child], x[int(rng.integers(child))]) for child in range(1, 30)]
    whole, split, z = semc.compile(rules), in_parts(rules), rng.normal(size=(6, 30)) * 3
    assert len(split.artifact.parts.uses) == 29
    for ours, theirs in zip(split.loss_and_grad(logits=z), whole.loss_and_grad(logits=z), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5)
    p = rng.uniform(0.05, 0.95, (3, 30))
    p[0, :2], p[1, 29] = 1, 0
    for of in ("loss", "wmc"):
        ours, theirs = (alpha.loss_and_grad(probs=p, of=of)[1] for alpha in (split, whole))
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3 * np.abs(theirs).max())


def test_it_is_close_near_a_model_and_its_gradient_is_that_of_its_loss(ranking):
    (whole, split), rng = ranking, np.random.default_rng(2)
    z = near(whole.sample(16, logits=np.zeros(36), seed=0), rng)
    assert np.abs(split.loss(logits=z) / whole.loss(logits=z) - 1).mean() < 0.05
    assert np.abs(split.marginals(logits=z) - whole.marginals(logits=z)).mean() < 0.01
    z, direction = rng.normal(size=(2, 4, 36))
    slope = (split.loss(logits=z + 1e-3 * direction) - split.loss(logits=z - 1e-3 * direction)) / 2e-3
    np.testing.assert_allclose((split.loss_and_grad(logits=z)[1] * direction).sum(axis=1), slope, atol=1e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_loss_is_never_negative_or_nan_and_never_under_its_bound(ranking, dtype):
    (whole, split), rng = ranking, np.random.default_rng(3)
    z = (rng.normal(size=(9, 36)) * np.array([0, 1, 10, 100, 1e3, 1e9, 1, 1, 1])[:, None]).astype(dtype)
    z[6, :20], z[7, :20], z[8, :6] = -1e9, np.finfo(dtype).min, -np.inf
    loss, gradient = split.loss_and_grad(logits=z)
    bound, truth = split.lower_bound(logits=z), whole.loss(logits=z)
    assert loss.dtype == gradient.dtype == bound.dtype == dtype
    assert (bound > 0).all() and (loss >= bound).all() and (bound * (1 - 1e-5) <= truth).all()
    assert (np.abs(gradient) <= 1).all() and np.array_equal(loss == np.inf, truth == np.inf)
    for row in range(9):
        assert split.loss(logits=z[row]) == loss[row]


def test_the_loss_is_zero_at_a_model_and_infinite_off_one(ranking):
    split, states = ranking[1], np.array([np.eye(6), np.eye(6)[[0, 0, 2, 3, 4, 5]]]).reshape(2, 36)
    assert split.loss(probs=states).tolist() == [0, math.inf]
    assert split.satisfied(states).tolist() == [True, False]
    assert split.loss(logits=np.zeros((0, 36))).shape == (0,)
    assert split.mode(logits=np.zeros((0, 36))).shape == (0, 36)


def test_the_top_states_share_no_more_than_all_the_probability():
    split = in_parts(semc.permutation(semc.array("x", 4, 4)))
    assert np.exp(split.top_k(24, logits=np.zeros(16)).log_prob).sum() == pytest.approx(1)


def test_what_has_no_sound_answer_is_refused(ranking):
    split, z = ranking[1], np.zeros(36)
    for what, ask in {
        "the model count": lambda: split.model_count,
        "an exact sample": lambda: split.sample(logits=z),
        "the entropy": lambda: split.entropy(logits=z),
        "this": lambda: split.circuit,
    }.items():
        with pytest.raises(semc.InputError, match=f"{what} needs one circuit"):
            ask()
    with pytest.raises(semc.InputError, match="row 0: column 3 is NaN"):
        split.loss(logits=np.where(np.arange(36) == 3, np.nan, 0))
    with pytest.raises(semc.InputError, match=r"column 0 holds 1\.5, which is not a probability"):
        split.loss(probs=z + 1.5)


def test_it_says_once_that_it_is_approximate(caplog):
    split = in_parts(semc.permutation(semc.array("x", 3, 3)))
    with caplog.at_level(logging.WARNING, "semc"):
        split.loss(logits=np.zeros(9))
        split.marginals(logits=np.zeros(9))
    assert ["approximate" in record.message for record in caplog.records] == [True]
    assert "approximate" in repr(split)


def test_evidence_that_no_part_can_refute_alone_is_refused():
    x, [c] = semc.array("x", 3), semc.array("c", 1)
    split = in_parts([semc.implies(c, x[i] ^ x[i - 1]) for i in range(3)])
    for ask in (split.marginals, split.mode):
        with pytest.raises(semc.InputError, match="no state that obeys"):
            ask(logits=np.zeros(4), given={"c": [1]})
    assert split.log_prob({"c": [1]}, logits=np.zeros(4)) == -math.inf


def test_a_constraint_without_a_model_is_exact():
    x = semc.array("x", 3)
    rules = [x[i] ^ x[i - 1] for i in range(3)]
    with pytest.raises(semc.UnsatisfiableError):
        semc.compile(rules, split=True, whole_work=0)
    assert semc.compile(rules, split=True, whole_work=0, allow_unsat=True).model_count == 0


def test_a_variable_with_many_values_is_read_value_by_value():
    n, rng = 13, np.random.default_rng(4)
    split = in_parts(semc.all_different(semc.integer("x", 1, n, n)))
    whole, z = semc.compile(semc.permutation(semc.array("x", n, n))), rng.normal(size=(3, n, n))
    z += 5 * np.eye(n)
    assert len(split.artifact.parts.uses) == 2 * n
    flat = z.reshape(3, -1)
    truth = whole.loss(logits=flat) - np.logaddexp(0, flat).sum(1) + np.logaddexp.reduce(z, axis=2).sum(1)
    assert (split.lower_bound(logits=z) <= truth).all()
    np.testing.assert_allclose(split.loss(logits=z), truth, rtol=0.1)
    np.testing.assert_allclose(
        split.marginals(logits=z).reshape(3, -1), whole.marginals(logits=flat), atol=0.1
    )


def _inside_rules():
    rng, x, c = np.random.default_rng(5), semc.array("x", 4, 4), semc.array("c", 2)
    cells = [x[row, column] for row, column in product(range(4), repeat=2)]
    terms = [semc.all(cells[at] for at in rng.choice(16, 5, replace=False)) for _ in range(12)]
    return {
        "guarded": semc.implies(c[0], semc.permutation(x)),
        "either": semc.permutation(x) | semc.all(~term for term in terms) & c[0] & c[1],
        "negated": ~semc.any(terms),
        "defined": semc.iff(c[0], semc.any(terms)),
        "counted": semc.exactly(2, terms),
        "path": node_path(semc.grid(4, 4, diagonals=True), x, [0, 15]),
        "optional path": semc.iff(c[0], node_path(semc.grid(4, 4), x, [0, 15])),
    }


@pytest.mark.parametrize("kind", _inside_rules())
def test_a_cut_inside_a_rule_keeps_every_model(kind, monkeypatch):
    monkeypatch.setattr(cutting, "_EDGES_PER_COLUMN", 7)
    monkeypatch.setattr(cutting, "_FEW_STATES", 2**6)
    whole = semc.compile(_inside_rules()[kind])
    (split, notes), rng = in_this_process(whole.theory), np.random.default_rng(6)
    parts, width = split.artifact.parts, len(whole.variables)
    assert len(parts.uses) > 1 and _implies(whole.theory, parts)
    assert ("path" in kind) <= bool(notes) == (not parts.is_complete)

    models, z = whole.sample(20, logits=np.zeros(width), seed=0), rng.normal(size=(20, width))
    np.testing.assert_allclose(split.loss(probs=models), 0, atol=1e-9)
    assert (split.lower_bound(logits=z) <= whole.loss(logits=z) + 1e-9).all()
    assert np.array_equal(split.mode(logits=z), whole.mode(logits=z))
    assert np.array_equal(split.satisfied(z > 0), whole.satisfied(z > 0))
    if parts.is_complete:
        broken = (z > 0)[~whole.satisfied(z > 0)]
        assert len(broken) and (split.loss(logits=20.0 * (2 * broken - 1)) > 1).all()


@pytest.mark.parametrize("is_negated", [False, True])
@pytest.mark.parametrize("kind", ["large", "ones", "integers"])
def test_a_sum_that_is_too_large_is_coarsened(kind, is_negated, monkeypatch):
    monkeypatch.setattr(sums, "_MOST_TRANSITIONS", 3000)
    monkeypatch.setattr(sums, "_WIDEST_TERM", 8)
    monkeypatch.setattr(cutting, "_EDGES_PER_COLUMN", 40)
    monkeypatch.setattr("semc.split.parts._LEAST_STEPS", 10_000)
    rng = np.random.default_rng(7)
    amounts = np.ones(100, int) if kind == "ones" else rng.integers(1, 2**40, 24)
    count, half = len(amounts), int(amounts.sum()) // 2
    x = semc.integer("x", 0, 1, count) if kind == "integers" else semc.array("x", count)
    total = semc.total(int(a) * x[i] for i, a in enumerate(amounts))
    split, _ = in_this_process({"budget": ~(total > half) if is_negated else total <= half})
    assert split.artifact.parts.weakened == ["budget"]

    def outputs(true, false):
        return np.stack([false, true], axis=-1) if kind == "integers" else true

    orders = np.array([rng.permutation(count) for _ in range(20)])
    just_within = np.take_along_axis(amounts[orders].cumsum(1) <= half, orders.argsort(1), 1).astype(float)
    np.testing.assert_allclose(split.loss(probs=outputs(just_within, 1 - just_within)), 0, atol=1e-9)
    loss, gradient = split.loss_and_grad(logits=outputs(np.full(count, 2.0), np.zeros(count)))
    assert loss > 3 and gradient.reshape(count, -1)[:, -1].mean() > 0.1


@pytest.mark.parametrize("is_negated", [False, True])
def test_a_coarse_sum_follows_from_the_true_one(is_negated, monkeypatch):
    monkeypatch.setattr(sums, "_MOST_TRANSITIONS", 4000)
    x, rng = semc.array("x", 10), np.random.default_rng(10)
    theory, states = theory_from([], [x]), np.array(list(product([False, True], repeat=10)))
    for _ in range(100):
        low, high = (None if rng.random() < 0.3 else int(b) for b in np.sort(rng.integers(-3000, 3000, 2)))
        true = bounded(list(x), rng.integers(-999, 999, 10).tolist(), low, high)
        coarse, _ = sums.coarsened(true, Variables(theory), is_negated=is_negated)
        holds, coarse_holds = formulas_hold([~true if is_negated else true, coarse], theory.columns, states)
        assert (holds <= coarse_holds).all() and (holds != coarse_holds).mean() < 0.25


def test_rules_whose_hidden_variable_is_in_several_parts_are_named():
    x, h = semc.array("x", 9), semc.array("h", 2)
    alone = {"alone": (h[1] | x[0]) ^ (h[1] & x[1]), "plain": x[1] | x[2]}
    split, notes = in_this_process(alone, hidden=[h])
    assert split.artifact.parts.is_complete and not notes
    split, [note] = in_this_process(alone | {f"r{i}": semc.iff(h[0], x[i]) for i in range(9)}, hidden=[h])
    assert note.endswith("obey them: r0, r1, r2, r3, r4, r5, and 3 more")
    assert not split.artifact.parts.is_complete


def test_the_loss_is_zero_at_a_model_that_breaks_no_soft_rule():
    """The chain is too long for the messages to tell its far end."""
    x, d = semc.array("x", 1), semc.array("d", 400)
    chain = semc.all(semc.iff(a, b) for a, b in pairwise([*x, *d]))
    split, _ = in_this_process({"chain": chain, "end": semc.soft(d[-1], 2.0)}, derived=[d])
    assert split.loss(probs=[1.0]) == 0 < split.loss(probs=[0.0]) <= 2


def test_masks_of_any_size_keep_their_order(ranking):
    z = np.zeros(36)
    z[:6] = [-1e30, -1e12, -1e20, np.finfo(float).min, -np.inf, -1e13]
    np.testing.assert_allclose(ranking[1].marginals(logits=z)[:6], np.eye(6)[1], atol=1e-6)


def test_an_array_that_is_read_only_is_taken(ranking):
    z = np.broadcast_to(np.linspace(-1, 1, 36), (1, 36))
    assert ranking[1].loss(logits=z) == ranking[1].loss(logits=z.copy())


def test_an_option_is_obeyed_or_refused(ranking):
    for options, cause in [
        ({"backend": "sdd"}, "cannot go with --split"),
        ({"part_edges": 1.5}, "whole number"),
    ]:
        with pytest.raises(semc.InputError, match=cause):
            semc.compile(semc.array("x", 1)[0], split=True, **options)
    for alpha in ranking:
        with pytest.raises(semc.InputError, match="work must be a finite number"):
            alpha.best(logits=np.zeros(36), work=-1)


def _mixes():
    """Every feature is in several, beside random others."""
    rng = np.random.default_rng(8)
    variables, others = list(FEATURES)[:7], list(FEATURES)[7:]
    for turn in range(60 if THOROUGH else 10):
        mix = {variables[turn % 7], rng.choice(variables), others[turn % len(others)], rng.choice(others)}
        yield sorted(map(str, mix | ({"integers"} if "transitions" in mix and "tags" not in mix else set())))


@pytest.mark.parametrize(("seed", "mix"), list(enumerate(_mixes())), ids=str)
@pytest.mark.parametrize("part_edges", [0, 20_000])
def test_with_every_other_feature(seed, mix, part_edges):
    """Parts as large as can be form no loop here, and so are exact. The smallest keep what is promised."""
    rng = np.random.default_rng(seed)
    problem = Problem(mix, rng)
    whole = problem.compiled("shannon")
    split = in_parts(whole.theory, part_edges)
    case = Case(
        problem, rng, np.float64, "named", batch=(4,), has_evidence=seed % 2, scores="per row", short=0
    )
    inputs = {
        "logits": case.in_form(case.logits),
        "scores": case.scores_from(case.weights),
    } | case.conditions()
    labels, truth = case.states_in_form(case.labels), whole.loss(**inputs)

    loss, bound = split.loss(**inputs), split.lower_bound(**inputs)
    assert np.isfinite(loss).all() and (loss >= bound).all() and (bound <= truth + 1e-9).all()
    best, proved = split.best(**inputs)
    expected = whole.log_prob(whole.mode(**inputs), **inputs)
    assert proved.all()
    np.testing.assert_allclose(whole.log_prob(best, **inputs), expected, atol=1e-4)
    assert (split.log_prob(labels, **inputs) <= 0).all()
    if part_edges:
        np.testing.assert_allclose(loss, truth, atol=1e-6)
        np.testing.assert_allclose(
            split.log_prob(labels, **inputs), whole.log_prob(labels, **inputs), atol=1e-6
        )
        for query in ("marginals", "expected_counts", "loss_and_grad"):
            ours, theirs = (getattr(alpha, query)(**inputs) for alpha in (split, whole))
            ours, theirs = (ours[1], theirs[1]) if query == "loss_and_grad" else (ours, theirs)
            for name in theirs:
                np.testing.assert_allclose(ours[name], theirs[name], atol=1e-6)


def test_a_softmax_can_be_added(ranking):
    whole, split = (alpha.with_softmax("x") for alpha in ranking)
    z = 4 * np.eye(6) + np.random.default_rng(9).normal(size=(3, 6, 6))
    assert not split.exact
    np.testing.assert_allclose(split.marginals(logits=z), whole.marginals(logits=z), atol=0.1)


def test_a_damaged_index_of_parts_is_refused(ranking):
    data = ranking[1].artifact.data
    arrays = ARTIFACT.arrays(data, "a")
    arrays["parts"] = np.frombuffer(arrays["parts"].tobytes().replace(b"[[0,[0,", b"[[0,[99,"), np.uint8)
    with pytest.raises(semc.InputError, match="its parts are malformed"):
        Artifact(ARTIFACT.pack(ARTIFACT.fields(data, "a"), arrays), "a")
