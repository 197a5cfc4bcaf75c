"""The probabilistic layer's form "sets", against a list of the models."""

import copy
import io
import pickle
from collections import Counter
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from crossed.cases import ROWS, Case
from crossed.exact import IMPOSSIBLE, Exact, Row, decimals, exactly, log_softmax
from crossed.frameworks import Jax, Torch, TorchFunc
from test_crossed import MIXES, assert_best, assert_loss, assert_marginals, cases, scaled_loss

import semc
from semc.learn.known_sets import KnownSets, known_sets

A, B, C = semc.variables("a b c")
LABELS = np.array([[1, 1, 0]] * 3 + [[0, 0, 1]] * 2 + [[0, 1, 1], [1, -1, 1], [1, -1, 1]])
STATES = np.array([state for state in product((0, 1), repeat=3) if state[0] <= state[1]])


@pytest.fixture(scope="module")
def alpha():
    return semc.compile(semc.implies(A, B), variables=[A, B, C])


def layer_of(library, sets):
    """Its loss, marginals and prediction."""
    if isinstance(library, Jax):
        functions = library.functions.spl_loss, library.functions.spl_marginals, library.functions.spl_predict
        return [partial(each, library.alpha, form="sets", sets=sets) for each in functions]
    layer = library.modules.SemanticProbabilisticLayer(library.alpha, 1, "sets", reduction="none", sets=sets)
    layer.gate = library.torch.nn.Identity()
    return layer, layer.marginals, layer.predict


def training_rows(alpha, case):
    """Their known sets, and by the oracle each one's count. Some of the case's own labels are among them."""
    problem, rng = case.problem, case.rng
    rows = Case(problem, rng, case.dtype, "named", batch=(60,), has_evidence=False, scores="default", short=0)
    own = [Row(case, row).models for row in range(0, case.rows, 2)]
    pool = [models[index] for models in own for index in rng.integers(len(models), size=6)]
    models = [pool[index] for index in rng.integers(len(pool), size=rows.rows)]
    rows.kept = {name: rows._kept(name, models) for name in rows.sequences}
    for name, kept in rows.kept.items():
        rows.is_dropped[:, rows.columns[name]] = np.repeat(~kept, rows.variables[name].cell_width, axis=1)
    states = np.array([rows.encoded(model, row) for row, model in enumerate(models)])
    states[:, rows.outputs :] = -1  # derived labels follow from the rest
    counts = Counter(map(repr, models))
    sets = known_sets(alpha, rows.states_in_form(states), **rows.conditions())
    return sets, {model: count for model, count in counts.items() if count > 1}


@exactly
def enumerated(row, counts, first, second, gate):
    """Each model is listed once for each part that has it."""
    scores, outputs = len(row.weights), len(first)
    log_counts = [np.log(counts[repr(m)]) if repr(m) in counts else -np.inf for m in row.models]
    log_weights, slopes = row._independent(second)
    log_weights = log_weights + decimals(log_counts)
    parts = [row.conditioned(first)]
    if (log_weights != IMPOSSIBLE).any():
        parts.append(Exact(row.states, row.counts, log_weights, slopes))
    log_shares, listed = log_softmax(decimals([0, gate][: len(parts)]))[0], []
    for own, (part, log_share) in enumerate(zip(parts, log_shares, strict=True)):
        slopes, centred = np.zeros((len(part.states), scores + 2 * outputs + 1)), part.slopes + part.gradient
        slopes[:, :scores], slopes[:, -1] = centred[:, :scores], own
        slopes[:, scores + own * outputs :][:, :outputs] = centred[:, scores:]
        listed.append((part.states, part.counts, part._log_probs + log_share, slopes))
    return Exact(*map(np.concatenate, zip(*listed, strict=True)))


def assert_likeliest(case, found, exacts):
    merged = []
    for exact in exacts:
        states = np.unique(exact.states, axis=0)
        log_probs = decimals([-exact.label_cost(state)[0] for state in states])
        merged.append(Exact(states, states[:, :0], log_probs, states[:, :0]))
    assert_best(case, found, merged)


@pytest.mark.parametrize(
    ("mix", "framework"), [*((mix, Torch) for mix in MIXES), (MIXES[10], Jax), (MIXES[5], TorchFunc)]
)
def test_against_enumeration(mix, framework):
    for alpha, case, rows in cases(mix, 6, 2 if framework is Torch else 1, whole_spans=True):
        check_against_enumeration(framework(alpha), case, rows)


def check_against_enumeration(library, case, rows):
    sets, counts = training_rows(library.alpha, case)
    assert sorted(sets.counts) == sorted(counts.values())
    loss, marginals, predict = layer_of(library, sets)
    first, second = case.draw_logits(), case.draw_logits()
    second[5:7] = first[5:7] + case.rng.normal(size=case.outputs)  # the same masks
    gate = (case.rng.normal(size=len(ROWS)) * [1, 3, 1, 60, 1000, 1, 1, 1]).astype(case.dtype)
    outputs = np.column_stack([first, second, gate])
    exacts = [enumerated(row, counts, *own) for row, *own in zip(rows, first, second, gate, strict=True)]
    shares, shape = case.rng.uniform(-1, 1, case.rows).astype(case.dtype), (*case.batch, outputs.shape[1])

    def everything(weights, outputs, labels, keywords, shares):
        each, total = scaled_loss(case, loss, shares, keywords, labels, shape=shape)
        results = [scaled_loss(case, q, shares, keywords, shape=shape)[0] for q in (marginals, predict)]
        found = each(weights, outputs), library.gradient(total, weights, outputs)
        return found, *(result(weights, outputs) for result in results)

    labels = case.states_in_form(case.labels)
    found = library.run(everything, case.weights, outputs, labels, case.conditions(), shares)
    costs = [exact.label_cost(own) for exact, own in zip(exacts, case.labels, strict=True)]
    assert_loss(case, found[0], costs, shares)
    assert_marginals(case, found[1], exacts)
    assert_likeliest(case, found[2], exacts)


@pytest.mark.parametrize("mix", [MIXES[5], MIXES[7], MIXES[12]])
def test_the_gradient_matches_finite_differences(mix):
    torch = pytest.importorskip("torch")
    for alpha, case, _ in cases(mix, 7, 1, whole_spans=True):
        loss, shape = layer_of(Torch(alpha), training_rows(alpha, case)[0])[0], (*case.batch, -1)
        each = scaled_loss(case, loss, 1, case.conditions(), case.states_in_form(case.labels), shape=shape)[0]
        shapes = case.weights.shape, (case.rows, 2 * case.outputs + 1)
        arrays = [torch.tensor(case.rng.normal(size=own), requires_grad=True) for own in shapes]
        assert torch.autograd.gradcheck(each, arrays, fast_mode=True)


def test_every_valid_state_keeps_its_share(alpha):
    library = Torch(alpha)
    loss, _, predict = layer_of(library, LABELS)
    probs = np.exp(-library.run(loss, np.zeros((6, 7)), STATES))
    known = {(1, 1, 0): 3 / 5, (0, 0, 1): 2 / 5}
    np.testing.assert_allclose(probs, [1 / 12 + known.get(tuple(state), 0) / 2 for state in STATES])
    # The first part's best is (0, 1, 0) and the second's (1, 1, 0), but together they favour a third state.
    first, second = [-3, 0.1, -0.1], [0, 0, 0.2]
    outputs = np.array([[*first, *second, gate] for gate in (-9.0, 0, 9)])
    assert library.run(predict, outputs).tolist() == [[0, 1, 0], [0, 0, 1], [1, 1, 0]]


def test_evidence_that_rules_out_every_known_set_leaves_the_conditioned_layer(alpha):
    library, given = Torch(alpha), {"a": 0, "c": 0}
    loss, marginals, predict = (partial(each, given=given) for each in layer_of(library, LABELS))
    outputs = np.array([[0, 1, 0, 5, 5, 5, np.inf]])
    np.testing.assert_allclose(library.run(loss, outputs, np.array([[0, 0, 0]])), np.logaddexp(0, 1))
    np.testing.assert_allclose(library.run(marginals, outputs), [[0, 1 / (1 + np.exp(-1)), 0]])
    assert library.run(predict, outputs).tolist() == [[0, 1, 0]]


def test_labels_are_counted_in_any_form(alpha):
    sets = known_sets(alpha, LABELS)
    assert (sets.states().tolist(), sets.counts) == ([[0, 0, 1], [1, 1, 0]], (2, 3))
    frame = pd.DataFrame(LABELS, columns=list("abc"))
    for labels in (frame[["c", "a", "b"]], dict(frame.items()), LABELS[::-1].reshape(2, 4, 3).tolist()):
        assert known_sets(alpha, labels) == sets


def test_sequences_are_counted_by_their_kept_positions(tmp_path):
    (tmp_path / "tags.yaml").write_text("variables:\n  - tag[..7]: [O, X]\n")
    tags = semc.compile(tmp_path / "tags.yaml")
    by_mask = known_sets(tags, [[0, 9, 1], [9, 0, 1], [0, 1, 1]], mask=[[1, 0, 1], [0, 1, 1], [1, 1, 1]])
    assert by_mask.counts == (2,)
    assert known_sets(tags, {"tag": [[0, 1, 0, 0, 0]] * 2}, lengths=[2, 2]) == by_mask


def test_bad_input_is_refused(alpha):
    library = Torch(alpha)
    layer, torch = partial(library.modules.SemanticProbabilisticLayer, alpha, 2), library.torch
    loss, other = layer_of(library, LABELS)[0], semc.compile(~C, variables=[A, B, C])
    for call, message in (
        (lambda: known_sets(alpha, [[1, 1, 0], [1, 0, 0]]), "row 1: the label breaks the constraint"),
        (lambda: known_sets(alpha, [[1, 1, 2]]), "row 0: .* must be 0, 1, or -1"),
        (lambda: known_sets(alpha, STATES), "no two of these 6 rows .* repeats included"),
        (lambda: known_sets(alpha, STATES[:0]), "no two of these 0 rows"),
        (lambda: layer("mixture", sets=LABELS), "sets= is for the form 'sets'"),
        (lambda: layer("sets")(torch.zeros(1, 2)), "needs the training labels"),
        (lambda: layer("sets", sets=KnownSets(((0,),), (2,), 2)), "another constraint"),
        (lambda: layer_of(Torch(other), known_sets(alpha, LABELS)), "another constraint"),
        (lambda: loss(torch.zeros(2, 7), [[0, 0, 0], [1, 0, 0]]), "row 1: the label breaks"),
        (lambda: loss(torch.zeros(1, 7), given={"a": 1, "b": 0}), "row 0: no state"),
        (lambda: loss(torch.tensor([[0, 0, 0, 0, 0, 0, torch.nan]])), "column 6 is NaN"),
    ):
        with pytest.raises(semc.InputError, match=message):
            call()


def test_a_split_constraint_is_refused():
    split = semc.compile(semc.permutation(semc.array("x", 4, 4)), split=True, whole_work=0, part_edges=60)
    with pytest.raises(semc.InputError, match="needs one circuit"):
        layer_of(Torch(split), np.tile(np.eye(4).ravel(), (2, 1)))


def test_the_example_in_the_docs_runs():
    pytest.importorskip("torch")
    page = (Path(__file__).parent.parent / "docs" / "training.md").read_text()
    names = {}
    exec(page.partition("```python")[2].partition("```")[0], names)
    assert names["restored"].set_counts.tolist() == [2, 2]


def test_empty_batches(alpha):
    library = Torch(alpha)
    loss, marginals, predict = layer_of(library, LABELS)
    nothing = library.torch.zeros(0, 7)
    assert loss(nothing, STATES[:0]).shape == (0,)
    assert marginals(nothing).shape == predict(nothing).shape == (0, 3)


def test_the_sets_travel_with_the_layer(alpha):
    library = Torch(alpha)
    torch, layer = library.torch, partial(library.modules.SemanticProbabilisticLayer, alpha, 2, "sets")
    trained, features = torch.nn.Sequential(layer(sets=torch.tensor(LABELS))), torch.randn(6, 2)
    file = io.BytesIO()
    torch.save(trained.state_dict(), file)
    copies = [trained]
    for sets in (None, np.tile(STATES, (2, 1))):
        copies.append(torch.nn.Sequential(layer(sets=sets)))
        copies[-1].load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    copies += [
        change(own) for own in copies for change in (copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)))
    ]
    for (own,) in copies[1:]:
        assert own(features, STATES) == trained[0](features, STATES)
        assert own.sets.tolist() == [[0, 0, 1], [1, 1, 0]]
