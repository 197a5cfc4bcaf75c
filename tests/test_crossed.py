"""Every query, loss and layer, with every feature, form and library, against an exact list of the models."""

import os
from functools import cache
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from crossed.cases import ROWS, Case
from crossed.exact import Row
from crossed.frameworks import (
    COMPONENTS,
    Jax,
    PortableJax,
    PortableSingles,
    PortableTorch,
    Torch,
    TorchFunc,
    mapped,
)
from crossed.problems import Problem

import semc
from semc.learn.fuzzy import LOGICS

ROUNDS = 12 if os.environ.get("SEMC_THOROUGH") else 1
MIXES = (
    "booleans",
    "booleans graphs hidden soft",
    "booleans graphs named derived",
    "booleans softmax_list scores",
    "softmax_array",
    "softmax_array named derived soft",
    "integers transitions",
    "integers softmax_list derived hidden scores",
    "tags",
    "tags transitions soft",
    "booleans tags named derived scores",
    "bits scores",
    "tags bits hidden derived transitions soft",
)
BOUNDS = {np.float32: 1e-5, np.float64: 1e-12}
SMALLEST_MARGINALS = {np.float32: 1e-33, np.float64: 1e-150}  # that keep their relative accuracy


@cache
def compiled(mix, seed):
    problem = Problem(mix.split(), np.random.default_rng([seed, MIXES.index(mix)]))
    alpha = problem.compiled(("shannon", "sdd")[seed % 2])
    assert alpha.model_count == len(problem.models)
    return problem, alpha


def cases(mix, salt, count, *, frames=False, whole_spans=False, one_row=False):
    """They alternate between the back ends and, in pairs, between the dtypes. The rest is drawn."""
    for number in range(salt, salt + count * ROUNDS):
        rng = np.random.default_rng([MIXES.index(mix), salt, number])
        turn = number + MIXES.index(mix)
        problem, alpha = compiled(mix, turn % 2 + 2 * ((number - salt) // count))
        is_alone = len(problem.outputs) == 1
        forms = ["named", *["shaped"] * is_alone, *["flat"] * (not mix.startswith("bits"))]
        form = str(rng.choice(forms + ["frame"] * frames))
        batches = [(len(ROWS),)] + [(2, len(ROWS) // 2), *[()] * one_row] * (form != "frame")
        case = Case(
            problem,
            rng,
            (np.float32, np.float64)[turn // 2 % 2],
            form,
            batch=batches[rng.integers(len(batches))],
            has_evidence=rng.random() < 0.5,
            scores=str(rng.choice(["default", "shared", "per row"])),
            short=form in ("named", "shaped") and not whole_spans and rng.random() < 0.4,
        )
        print(number, alpha, problem.source, case.dtype, form, case.batch, case.score_form, case.conditions())
        yield alpha, case, [Row(case, row) for row in range(case.rows)]


def assert_close(case, found, expected, scale=1):
    """To the bounds of docs/limits.md. A loss past the largest float may be that float, or infinite."""
    found, largest = np.asarray(found), np.finfo(case.dtype).max
    assert found.dtype == case.dtype
    expected = np.clip(np.reshape(expected, (len(expected), -1)), -float(largest), float(largest))
    found = np.clip(found, -largest, largest).reshape(expected.shape).astype(float)
    is_wrong = ~(abs(found - expected) <= BOUNDS[case.dtype] * np.maximum(scale, abs(expected)))
    if is_wrong.any():
        pytest.fail(f"at {np.argwhere(is_wrong).tolist()}: {found[is_wrong]}, and not {expected[is_wrong]}")


def assert_marginals(case, found, exacts):
    """Small ones keep their relative accuracy, as far as the rounding of their logarithm allows."""
    found = case.numbers_of(found)
    assert found.shape[1] in (case.outputs, case.width)
    expected = np.array([exact.marginals for exact in exacts])[:, : found.shape[1]]
    small = np.maximum(expected, SMALLEST_MARGINALS[case.dtype])
    assert_close(case, found, expected, np.minimum(1, small * np.maximum(1, -np.log(small))))
    assert not found[np.array([exact.is_impossible for exact in exacts])[:, : found.shape[1]]].any()


def assert_best(case, found, exacts):
    costs = [
        exact.label_cost(state)[0] for exact, (state,) in zip(exacts, case.states_of(found), strict=True)
    ]
    assert_close(case, np.array(costs, case.dtype), [-exact.log_probs.max() for exact in exacts])


def assert_gradient(case, found, expected):
    """By the weights and by the outputs. Shared weights get the sum over the rows."""
    by_weights, by_outputs = np.split(np.array(expected), [case.weights.shape[1]], axis=1)
    if by_outputs.size:
        assert_close(case, found[1], by_outputs)
    if case.scores_from(case.weights) is not None:
        is_shared = case.score_form == "shared"
        assert_close(case, found[0], by_weights.sum(0)[None] if is_shared else by_weights, 1 + 7 * is_shared)


def numpy_keywords(alpha, case, what, matrix):
    inputs = case.in_form(matrix)
    if case.form == "frame":
        inputs = pd.DataFrame(inputs, columns=alpha.variables, index=range(case.rows, 0, -1)).iloc[:, ::-1]
    return {what: inputs, "scores": case.scores_from(case.weights), **case.conditions()}


def joined(case, by_score):
    return np.hstack([np.reshape(by_score[name], (case.rows, -1)) for name in case.problem.scores])


@pytest.mark.parametrize("mix", MIXES)
def test_numpy_queries(mix):
    for alpha, case, rows in cases(mix, 0, 8, frames=True, one_row=True):
        exacts = [row.conditioned(logits) for row, logits in zip(rows, case.logits, strict=True)]
        keywords = numpy_keywords(alpha, case, "logits", case.logits)
        loss, gradient = alpha.loss_and_grad(**keywords)
        assert np.shape(loss) == case.batch
        for found in (loss, alpha.loss(**keywords)):
            assert_close(case, found, [exact.loss for exact in exacts])
        assert_close(case, case.numbers_of(gradient), [exact.gradient[-case.outputs :] for exact in exacts])
        assert not case.numbers_of(gradient)[(case.is_dropped | (case.given >= 0))[:, : case.outputs]].any()
        assert_marginals(case, alpha.marginals(**keywords), exacts)
        assert_close(case, alpha.entropy(**keywords), [exact.entropy for exact in exacts])
        if case.problem.scores:
            counts = joined(case, alpha.expected_counts(**keywords))
            assert_close(case, counts, [exact.expected_counts for exact in exacts])
        costs = [exact.label_cost(labels)[0] for exact, labels in zip(exacts, case.labels, strict=True)]
        assert_close(case, -alpha.log_prob(case.states_in_form(case.labels), **keywords), costs)
        assert_best(case, alpha.mode(**keywords), exacts)
        assert_top_k(case, alpha.top_k(5, **keywords), exacts)
        assert_samples(case, alpha.sample(500, seed=case.rng, **keywords), exacts)
        assert_satisfied(alpha, case, rows)


def assert_top_k(case, found, exacts):
    log_probs = found.log_prob.reshape(case.rows, -1)
    assert log_probs.shape[1] == min(5, max(len(exact.states) for exact in exacts))
    for exact, states, own in zip(exacts, case.states_of(found.states), log_probs, strict=True):
        best = np.sort(exact.log_probs)[::-1][:5]
        assert (own[len(best) :] == -np.inf).all() and len(np.unique(states, axis=0)) == len(best)
        assert_close(case, own[: len(best)], best)
        assert_close(case, own[: len(best)], [-exact.label_cost(state)[0] for state in states[: len(best)]])


def assert_samples(case, found, exacts):
    for exact, states in zip(exacts, case.states_of(found), strict=True):
        counts = (states[:, None] == exact.states[:, : states.shape[1]]).all(axis=2).sum(axis=0)
        means = len(states) * exact.probs
        assert counts.sum() == len(states) and not counts[means < 1e-9].any()
        assert (abs(counts - means) <= 6 * np.sqrt(means) + 6).all()


def assert_satisfied(alpha, case, rows):
    """Each row's label, with one cell changed at random."""
    if case.form == "frame":
        return
    states, cells = case.labels.copy(), [cell for v in case.problem.outputs for cell in case.cells(v.name)]
    for state, is_dropped in zip(states, case.is_dropped, strict=True):
        cell = cells[case.rng.integers(len(cells))]
        if not is_dropped[cell[0]]:
            state[cell] = np.arange(len(cell)) == case.rng.integers(max(2, len(cell)))
    expected = [((row.states == s) | (s < 0)).all(axis=1).any() for row, s in zip(rows, states, strict=True)]
    assert np.ravel(alpha.satisfied(case.states_in_form(states), **case.conditions())).tolist() == expected


@pytest.mark.parametrize("mix", MIXES)
def test_numpy_queries_of_probabilities(mix):
    for alpha, case, rows in cases(mix, 1, 4, frames=True):
        case.weights[4:6] = 0  # the WMC's gradient would overflow
        anchors = case.anchors[:, : case.outputs]
        probs = case.rng.uniform(0.05, 0.95, anchors.shape)
        probs = np.where(case.rng.random(probs.shape) < 0.25, anchors, probs).astype(case.dtype)
        steps = 1e-100j * np.eye(case.outputs)
        wmc = np.array([row.wmc(p.astype(complex)).real for row, p in zip(rows, probs, strict=True)], float)
        slopes = [
            [row.wmc(p + step).imag * 1e100 for step in steps] for row, p in zip(rows, probs, strict=True)
        ]
        slopes, unread = np.array(slopes, float), (case.is_dropped | (case.given >= 0))[:, : case.outputs]
        keywords = numpy_keywords(alpha, case, "probs", np.where(unread, 7, probs))

        loss, gradient = alpha.loss_and_grad(**keywords)
        for found in (loss, alpha.loss(**keywords)):
            assert_close(case, found, -np.log(wmc))
        assert_close(case, case.numbers_of(gradient), -slopes / wmc[:, None])
        by_wmc = alpha.loss_and_grad(of="wmc", **keywords)[1]
        assert_close(case, case.numbers_of(by_wmc), slopes, np.maximum(1, wmc)[:, None])
        logits = probs.astype(float)
        with np.errstate(divide="ignore"):
            for columns in case.choices():
                logits[:, columns] = np.log(logits[:, columns]) - (
                    np.log1p(-logits[:, columns]) if len(columns) == 1 else 0
                )
        exacts = [row.conditioned(np.minimum(z, 1e300)) for row, z in zip(rows, logits, strict=True)]
        assert_marginals(case, alpha.marginals(**keywords), exacts)
        assert_best(case, alpha.mode(**keywords), exacts)


@pytest.mark.parametrize("mix", MIXES)
def test_the_onnx_graph(mix, monkeypatch):
    """With float64 and unrolled levels, and then without float64 and in loops."""
    runtime, to_model = pytest.importorskip("onnxruntime"), pytest.importorskip("semc.onnx").to_model
    for number in range(2 * ROUNDS):
        problem, alpha = compiled(mix, number % 2)
        monkeypatch.setattr("semc.engine.portable.schedule.MOST_UNROLLED_LEVELS", 0 if number % 2 else 99)
        is_alone = len(problem.outputs) == 1 and problem.outputs[0].is_sequence
        rng, form = np.random.default_rng([MIXES.index(mix), 6, number]), "shaped" if is_alone else "flat"
        case = Case(
            problem,
            rng,
            np.float32,
            form,
            batch=(len(ROWS),),
            has_evidence=True,
            scores="shared",
            short=is_alone,
        )
        feed, given = {"logits": case.in_form(case.logits)}, case.states_in_form(case.given, is_evidence=True)
        feed |= {f"given.{variable.name}": given[variable.name] for variable in problem.derived}
        feed["given"] = given[problem.outputs[0].name] if is_alone and problem.derived else given
        if not is_alone:
            feed["given"] = case.given[:, : case.outputs].astype(np.float32)
        others = case.conditions() | {"given": None, "scores": case.scores_from(case.weights)}
        for what, own in others.items():
            if own is not None:
                feed |= (
                    {f"{what}.{name}": array for name, array in own.items()}
                    if isinstance(own, dict)
                    else {what: own}
                )
        inputs = ["given", *(what for what, own in others.items() if own is not None)]
        session = runtime.InferenceSession(
            to_model(alpha, inputs=inputs, float64=not number % 2).SerializeToString()
        )
        loss, marginals, state = session.run(["loss", "marginals", "state"], feed)
        exacts = [Row(case, row).conditioned(logits) for row, logits in enumerate(case.logits)]
        assert_close(case, loss, [exact.loss for exact in exacts])
        assert_marginals(case, marginals, exacts)
        assert_best(case, state, exacts)


def in_each_framework(test):
    """The transforms are slow to trace, so they take turns."""
    pairs = [
        (mix, framework)
        for (turn, mix), (own, framework) in product(
            enumerate(MIXES), enumerate((TorchFunc, Jax, PortableSingles, PortableTorch, Torch))
        )
        if framework is Torch or ROUNDS > 1 or turn % 4 == own
    ]
    pairs += [(mix, PortableJax) for mix in MIXES * (ROUNDS > 1)]  # XLA takes seconds to compile each
    return pytest.mark.parametrize(("mix", "framework"), pairs)(test)


def scaled_loss(case, loss, shares, keywords, *labels, shape=None):
    """As functions of the weights and outputs: each row's result, and their sum in these shares."""

    def of(weights, outputs):
        outputs = case.in_form(outputs) if shape is None else outputs.reshape(shape)
        return loss(outputs, *labels, scores=case.scores_from(weights), **keywords)

    return of, lambda weights, outputs: (of(weights, outputs).reshape(-1) * shares).sum()


@in_each_framework
def test_losses_and_the_conditioned_layer(mix, framework):
    for alpha, case, rows in cases(mix, 2, 4 if framework is Torch else 1, one_row=framework is Torch):
        check_conditioned(framework(alpha), case, rows)


def check_conditioned(library, case, rows):
    shares = case.rng.uniform(-1, 1, case.rows).astype(case.dtype)
    by_weights, by_logits, by_counts = (
        case.rng.uniform(-1, 1, shape).astype(case.dtype)
        for shape in (case.weights.shape, case.logits.shape, (case.rows, case.weights.shape[1]))
    )
    by_weights *= case.score_form != "default"

    def everything(weights, logits, labels, keywords, shares, by_weights, by_logits, by_counts):
        found, arrays = {}, (weights, logits)
        for name, extra in (("entropy", ()), ("conditioned", (labels,)), ("semantic", ())):
            each, total = scaled_loss(case, getattr(library, name), shares, keywords, *extra)
            found[name] = each(*arrays), library.gradient(total, *arrays)

        def slope(*arrays):
            gradient = library.gradient(total, *arrays)
            return (gradient[0] * by_weights).sum() + (gradient[1] * by_logits).sum()

        def call(query, weights, logits):
            return query(case.in_form(logits), scores=case.scores_from(weights), **keywords)

        def means(*arrays):
            marginals, factors = call(library.marginals, *arrays), case.in_form(by_logits)
            if case.form != "named":
                marginals, factors = {"": marginals}, {"": factors}
            counts, start = call(library.expected_counts, *arrays), 0
            terms = [(marginals[name] * factors[name]).sum() for name in factors]
            for name, (default, _, _) in case.problem.scores.items():
                own = by_counts[:, start : start + default.size]
                terms.append((counts[name].reshape(own.shape) * own).sum())
                start += default.size
            return sum(terms)

        found["curvature"], found["covariance"] = (library.gradient(f, *arrays) for f in (slope, means))
        return found | {name: call(getattr(library, name), *arrays) for name in ("marginals", "mode")}

    labels, factors = case.states_in_form(case.labels), (shares, by_weights, by_logits, by_counts)
    found = library.run(everything, case.weights, case.logits, labels, case.conditions(), *factors)
    exacts = [row.conditioned(logits) for row, logits in zip(rows, case.logits, strict=True)]
    expected = {
        "semantic": [(exact.loss, exact.gradient) for exact in exacts],
        "entropy": [(exact.entropy, exact.entropy_gradient) for exact in exacts],
        "conditioned": [exact.label_cost(own) for exact, own in zip(exacts, case.labels, strict=True)],
    }
    for name, pairs in expected.items():
        assert_loss(case, found[name], pairs, shares)
    assert_marginals(case, found["marginals"], exacts)
    assert_best(case, found["mode"], exacts)
    directions = np.hstack([np.broadcast_to(by_weights, by_counts.shape), by_logits]).astype(float)
    bends = [row.curvature(*own) for row, *own in zip(rows, case.logits, directions, strict=True)]
    assert_gradient(case, found["curvature"], bends * shares[:, None].astype(float))
    covariances = [
        exact.gradient_of_mean(exact.counts @ counts + exact.states[:, : case.outputs] @ columns)
        for exact, counts, columns in zip(exacts, by_counts, by_logits, strict=True)
    ]
    assert_gradient(case, found["covariance"], covariances)


def assert_loss(case, found, expected, shares):
    values, gradients = zip(*expected, strict=True)
    assert found[0].shape == case.batch
    assert_close(case, found[0], values)
    assert_gradient(case, found[1], np.array(gradients) * shares[:, None])


@in_each_framework
@pytest.mark.parametrize("form", ["mixture", "edges"])
def test_the_probabilistic_layers(mix, framework, form):
    for alpha, case, rows in cases(mix, 3, 2 if framework is Torch else 1, whole_spans=True):
        check_probabilistic(framework(alpha), form, case, rows)


def check_probabilistic(library, form, case, rows):
    width, loss, marginals, predict = library.spl(form)
    if form == "mixture":
        components = np.stack([case.draw_logits() for _ in range(COMPONENTS)], axis=1)
        if isinstance(library, PortableSingles):  # two float32s hold no larger masks: see docs/limits.md
            components[5:7] = np.maximum(components[5:7], -1e7)
            case.weights = np.maximum(case.weights, -1e7)
            rows = [Row(case, row) for row in range(case.rows)]
        components[5:7, 1] = components[5:7, 0] + case.rng.normal(size=case.outputs)  # the same masks
        mixing = case.rng.normal(size=(case.rows, COMPONENTS)).astype(case.dtype)
        outputs = np.hstack([components.reshape(case.rows, -1), mixing])
        exacts = [row.mixture(*own) for row, *own in zip(rows, components, mixing, strict=True)]
    else:
        outputs = case.rng.normal(size=(case.rows, width)) * np.array([[1, 1, 12, 60, 1000, 1, 1, 3]]).T
        outputs[5, ::2], outputs[6, ::3] = -1e9, np.finfo(case.dtype).min
        outputs = outputs.astype(case.dtype)
        exacts = [row.edges(library.alpha, own) for row, own in zip(rows, outputs, strict=True)]
    shares, shape = case.rng.uniform(-1, 1, case.rows).astype(case.dtype), (*case.batch, width)

    def everything(weights, outputs, labels, keywords, shares):
        each, total = scaled_loss(case, loss, shares, keywords, labels, shape=shape)
        results = (
            scaled_loss(case, query, shares, keywords, shape=shape)[0] for query in (marginals, predict)
        )
        return (each(weights, outputs), library.gradient(total, weights, outputs)), *(
            result(weights, outputs) for result in results
        )

    labels = case.states_in_form(case.labels)
    found = library.run(everything, case.weights, outputs, labels, case.conditions(), shares)
    costs = [exact.label_cost(own) for exact, own in zip(exacts, case.labels, strict=True)]
    assert_loss(case, found[0], costs, shares)
    assert_marginals(case, found[1], exacts)
    if form == "edges":
        assert_best(case, found[2], exacts)
        return
    for row, exact, own, (state,) in zip(rows, exacts, components, case.states_of(found[2]), strict=True):
        tops = [row.conditioned(logits) for logits in own]
        ties = [top.states[top.log_probs >= top.log_probs.max() - 1e-5] for top in tops]
        assert (np.concatenate(ties)[:, : len(state)] == state).all(axis=1).any()
        rival = min(max(exact.label_cost(tied)[0] for tied in states) for states in ties)
        assert exact.label_cost(state)[0] <= rival + 1e-5 * max(1, rival)


@in_each_framework
def test_fuzzy_penalties(mix, framework):
    for alpha, case, rows in cases(mix, 4, 2 if framework is Torch else 1):
        if "hidden" in mix:
            with pytest.raises(semc.InputError, match="hidden"):
                check_fuzzy(framework(alpha), case, rows)
        else:
            check_fuzzy(framework(alpha), case, rows)


def check_fuzzy(library, case, rows):
    """At a model, only the scores are left. Elsewhere the gradient is held against finite differences."""
    case.given[:, case.outputs :] = case.anchors[:, case.outputs :]
    case.has_evidence |= bool(case.problem.derived)
    case.weights[4:6] = 1
    masks = np.resize([-60, -1e9, np.finfo(case.dtype).min, -np.inf], (case.rows, 1))
    certain = np.where(case.anchors[:, : case.outputs] == 1, 60, masks)
    moderate, along = case.rng.normal(size=(2, *certain.shape))
    moderate = moderate.astype(case.dtype)
    garbage = np.where(case.is_dropped[:, : case.outputs], np.nan, 0).astype(case.dtype)
    shares, logic = np.ones(case.rows, case.dtype), str(case.rng.choice(LOGICS))

    def everything(weights, certain, moderate, steps, keywords, shares):
        each, total = scaled_loss(case, library.fuzzy(logic), shares, keywords)
        at_model = each(weights, certain), library.gradient(total, weights, certain)
        each, total = scaled_loss(case, library.fuzzy("product"), shares, keywords)
        difference = each(weights, steps[0]) - each(weights, steps[1])
        return at_model, library.gradient(total, weights, moderate)[1], difference

    steps = moderate + 1e-5 * np.stack([along, -along])  # in float64
    inputs = certain.astype(case.dtype) + garbage, moderate + garbage, steps
    at_model, gradient, difference = library.run(everything, case.weights, *inputs, case.conditions(), shares)
    slopes = [
        row.by_weights[(row.states == own).all(axis=1)][0]
        for row, own in zip(rows, case.anchors, strict=True)
    ]
    expected = [
        (-slope @ row.weights, np.pad(-slope, (0, case.outputs)))
        for row, slope in zip(rows, slopes, strict=True)
    ]
    assert_loss(case, at_model, expected, shares)
    np.testing.assert_allclose((gradient * along).sum(axis=1), difference.ravel() / 2e-5, atol=1e-5)


@pytest.mark.parametrize("framework", [Torch, TorchFunc, Jax, PortableTorch, PortableJax])
@pytest.mark.parametrize("dtype", BOUNDS)
def test_the_max_layer(framework, dtype):
    rng, c = np.random.default_rng(0), semc.array("c", 2, 3)
    links = np.tril(rng.random((6, 6)) < 0.4, -1)  # [child, parent]
    rules = [
        semc.implies(c[divmod(child, 3)], c[divmod(parent, 3)])
        for child, parent in np.argwhere(links).tolist()
    ]
    library = framework(semc.compile(rules, variables=[c]))
    below = np.linalg.matrix_power(links.T + np.eye(6), 6) > 0  # [class, itself or a descendant]
    z = (rng.normal(size=(8, 6)) * np.array([[1, 1, 12, 60, 1000, 1, 1, 1]]).T).astype(dtype)
    z[5, rng.integers(6)], z[6, rng.integers(6)] = -1e9, np.finfo(dtype).min
    labels = np.where(rng.random(z.shape) < 0.2, -100, (rng.random(z.shape) < 0.3) @ below.T)

    def everything(z, labels):
        loss, lift = library.max_layer()
        losses = [loss(z, labels), loss({"c": z.reshape(8, 2, 3)}, {"c": labels.reshape(8, 2, 3)})]
        return *losses, library.gradient(lambda x: loss(x, labels).sum(), z)[0], lift(z.reshape(8, 2, 3))

    *losses, gradient, lifted = library.run(everything, z, labels)
    case, is_true = SimpleNamespace(dtype=dtype), labels == 1
    candidates = np.where(below & (is_true[:, None] | ~is_true[..., None]), z[:, None].astype(float), -np.inf)
    scores, is_known = candidates.max(axis=2), labels >= 0
    for found in losses:
        assert_close(
            case, found, (np.logaddexp(0, np.where(is_true, -scores, scores)) * is_known).sum(axis=1)
        )
    by_score = (np.exp(-np.logaddexp(0, -scores)) - is_true) * is_known
    assert_close(case, gradient, np.einsum("rc,rcs->rs", by_score, np.eye(6)[candidates.argmax(axis=2)]))
    assert_close(case, lifted, np.where(below, z[:, None], -np.inf).max(axis=2))


@pytest.mark.parametrize("mix", MIXES)
def test_derivatives_match_finite_differences(mix):
    """Which holds the values to their derivatives with no oracle in between."""
    for alpha, case, _ in cases(mix, 5, 1, whole_spans=True):
        check_differences(Torch(alpha), case)


def check_differences(library, case):
    labels, keywords = mapped(library.array, (case.states_in_form(case.labels), case.conditions()))

    def check(compare, query, width, *labels, shape=None):
        shapes = case.weights.shape, (case.rows, width)
        arrays = [library.array(case.rng.normal(size=own)) for own in shapes]
        arrays = [
            array.clone(memory_format=library.torch.contiguous_format).requires_grad_() for array in arrays
        ]
        assert compare(scaled_loss(case, query, 1, keywords, *labels, shape=shape)[0], arrays, fast_mode=True)

    autograd = library.torch.autograd
    check(autograd.gradgradcheck, library.semantic, case.outputs)
    for query, *extra in ((library.semantic,), (library.entropy,), (library.conditioned, labels)):
        check(autograd.gradcheck, query, case.outputs, *extra)
    for width, loss, _, _ in map(library.spl, ("mixture", "edges")):
        check(autograd.gradcheck, loss, width, labels, shape=(*case.batch, width))
