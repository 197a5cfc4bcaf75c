"""Compiling variables with values, sequences and scores, against enumeration of the source."""

import os
import random
from dataclasses import replace

import numpy as np
import pytest
from valued import theory_with

import semc
from semc.circuit.certify import certify
from semc.circuit.circuit import AND, OR, Circuit
from semc.circuit.first_true import unsettled_sums
from semc.compiler import backends
from semc.compiler.alignment import whole_variables
from semc.compiler.backends import compile_theory
from semc.compiler.cost import edges_evaluated
from semc.compiler.effort import Effort
from semc.compiler.sweep import compile_sweep
from semc.logic.evaluate import formulas_hold, holds, score_counts

ROUNDS = 40 if os.environ.get("SEMC_THOROUGH") else 1


def compiled(theory, backend="auto"):
    return compile_theory(theory, backend, Effort())


def states_of(signature):
    """Every way to give each variable one value, as rows of columns."""
    variables, groups = whole_variables(signature), {*signature.groups, *signature.hidden_groups}
    sizes = [len(columns) if columns in groups else 2 for columns in variables]
    values = np.indices(sizes).reshape(len(sizes), -1)
    states = np.zeros((values.shape[1], len(signature.names)), np.bool_)
    for columns, value in zip(variables, values, strict=True):
        states[:, columns] = value[:, None] == np.arange(len(columns))
    return states


def circuit_values(circuit, true, false, factors):
    """The root's value for each column of leaf weights, where a mark multiplies by its weight's factor."""
    values = [
        0 * true[0],
        1 + 0 * true[0],
        *(side for pair in zip(true, false, strict=True) for side in pair),
    ]
    factor = {node: factors[weight] for node, weight in circuit.marks.tolist()}
    assert len(factor) == len(circuit.marks)
    values = [value * factor.get(node, 1) for node, value in enumerate(values)]
    for node, (kind, left, right) in enumerate(circuit.gates.tolist(), circuit.leaves):
        value = values[left] * values[right] if kind == AND else values[left] + values[right]
        values.append(value * factor.get(node, 1))
    return values[circuit.root]


def model_count(circuit):
    ones = [1] * circuit.variables
    return circuit_values(circuit, ones, ones, [1] * (1 + circuit.marks[:, 1].max(initial=0)))


def assert_right(theory, circuit, indicated=()):
    """The circuit has the theory's models and no others, and weighs each by its scores."""
    signature, states = theory.signature, states_of(theory.signature)
    models = states[holds(theory, states)]
    models = models[np.unique(models[:, : signature.compiled], axis=0, return_index=True)[1]]
    columns = np.vstack([models[:, : signature.compiled].T, formulas_hold(indicated, theory.columns, models)])
    weights = np.random.default_rng(0).normal(size=signature.score_weights)
    assert circuit.is_well_formed() and set(certify(circuit)) == {"proved"}
    assert model_count(circuit) == len(models)
    found = circuit_values(circuit, 1.0 * columns, 1.0 - columns, np.exp(weights))
    np.testing.assert_allclose(found, np.exp(score_counts(theory, models) @ weights), rtol=1e-9)
    outputs = np.delete(models[:, : signature.compiled], range(len(signature.outputs), signature.visible), 1)
    return len(np.unique(outputs, axis=0)) == len(models)


NUMBERS = [
    *("number(d) + x == number(e)", "number(d) % 4 == x", "number(d) // 2 <= 2 * x + p", "sum(d) != x"),
    *("(number(d) + number(e)) % 5 < 2", "number(d) % 3 + number(e) % 2 == x", "number(d) > number(e)"),
    *("all_different(d[0], e[0], x)", "table([x, d[1], e[0]], [[0, 1, 2], [3, 1, 0], [3, 0, 0]])", "p"),
    *("x in [1, 3]", "x + x - d[0] == 2", "table([x, x], [[1, 1], [2, 0]])", "e[1] == 0", "only == 5"),
]
TAGS = [
    *(
        "bio(t)",
        'regular(t, "(O | B-X I-X*)* O")',
        "at_most(1, v == 'B-X' for v in t)",
        "length(t) >= 2",
        "p",
    ),
    *("t[1] == O", "t[2] != O", "any(f)", "length(f) == length(t)", "sum(f) == x", "t[0] == t[1]", "x == 1"),
]


def random_rule(rng, atoms, depth=2):
    if not depth or rng.random() < 0.35:
        return f"({rng.choice(atoms)})"
    a, b, c = (random_rule(rng, atoms, depth - 1) for _ in range(3))
    forms = [
        f"not {a}",
        f"{a} or {b}",
        f"{a} and {b}",
        f"{a} -> {b}",
        f"{a} <-> {b}",
        f"exactly(2, {a}, {b}, {c})",
    ]
    return f"({rng.choice(forms)})"


def random_theory(rng):
    """Its rules mention hidden and derived variables, which need not be determined."""
    if rng.random() < 0.5:
        declared, atoms, scores = (
            "p; d[2]: 0..2; e[2]: 0..2; only: 5..5",
            NUMBERS,
            ["transitions(d)", "first(e)"],
        )
    else:
        declared, atoms = "t[..3]: [O, B-X, I-X]; p; f[..2]", TAGS
        scores = ["transitions(t)", "first(t)", "last(t)", "sum(v == O for v in t)"]
    scores = [*scores, "p", "p + p", "p or not p", *(random_rule(rng, atoms, 1) for _ in range(2))]
    rules = [random_rule(rng, [*atoms, "h == x", "h < 1 or g"]) for _ in range(rng.randrange(3))]
    if rng.random() < 0.3:
        rules.append(f"{{rule: '{random_rule(rng, atoms).replace(chr(39), 2 * chr(39))}', cost: 1}}")
    more = "derived:\n  - x: 0..3\nhidden:\n  - h: 0..1\n  - g\n"
    if chosen := rng.sample(scores, rng.randrange(4)):
        more += "scores:\n" + "".join(f"  w{number}: {text}\n" for number, text in enumerate(chosen))
    return theory_with(declared, rng.choice(["x == p", "x >= 0"]), *rules, more=more)


@pytest.mark.parametrize("backend", ["auto", "sdd", "shannon", "best", "search"])
def test_each_back_end_keeps_the_models_and_their_scores(backend, monkeypatch):
    rng = random.Random(backend)
    if backend == "search":  # what `shannon` falls back on
        backend = "shannon"
        monkeypatch.setattr(backends, "compile_sweep", lambda *arguments: None)
    for _ in range(12 * ROUNDS):
        result = compiled(theory := random_theory(rng), backend)
        is_determined = assert_right(theory, result.circuit, result.theory.indicated)
        assert is_determined or not result.is_determined


def test_a_sweep_is_right_in_any_order_and_knows_what_is_determined():
    rng = random.Random(0)
    for _ in range(30 * ROUNDS):
        order = whole_variables((theory := random_theory(rng)).signature)
        rng.shuffle(order)
        swept = compile_sweep(theory, [order], True, Effort())
        assert assert_right(theory, swept.circuit) == swept.is_determined


def addition(digits):
    variables = f"a[{digits}]: 0..9; b[{digits}]: 0..9"
    return theory_with(
        variables, "number(a) + number(b) == number(s)", more=f"derived:\n  - s[{digits + 1}]: 0..9"
    )


@pytest.mark.parametrize("backend", ["auto", "sdd"])
def test_addition_is_linear_in_the_digits(backend):
    short, long = (compiled(addition(digits), backend) for digits in (10, 20))
    assert model_count(long.circuit) == 100**20 and long.circuit.edges < 2.2 * short.circuit.edges
    assert set(certify(long.circuit)) == {"proved"}
    if backend == "auto":  # 150 products a digit, most of them added to another
        assert long.is_determined and edges_evaluated(long.circuit, long.theory.signature) <= 2 * 270 * 20


def test_a_huge_modulus_keeps_only_the_carries():
    rule = f"(number(a) + number(b)) % {10**20} == number(s)"
    result = compiled(theory_with("a[20]: 0..9; b[20]: 0..9", rule, more="derived:\n  - s[20]: 0..9"))
    assert model_count(result.circuit) == 100**20 and result.circuit.edges < 2000 * 20


def test_transitions_cost_one_mark_each_and_no_column():
    scores = "scores:\n  step: transitions(t)\n  start: first(t)\n  stop: last(t)"
    circuit = compiled(theory_with("t[..30]: 0..6", "length(t) >= 0", more=scores)).circuit
    assert circuit.variables == 30 * 8 and len(circuit.marks) == 29 * 7 * 7 + 7 + 30 * 7
    assert model_count(circuit) == sum(7**length for length in range(31))


def test_unrelated_sequences_are_swept_one_after_the_other():
    def edges(*names):
        scores = "scores:\n" + "".join(f"  step_{name}: transitions({name})\n" for name in names)
        return compiled(
            theory_with("; ".join(f"{n}[..20]: 0..4" for n in names), "true", more=scores)
        ).circuit.edges

    assert edges("a", "b", "c") < 3.2 * edges("a")


def test_a_tree_of_values_is_left_to_a_back_end_that_branches():
    links = [f"x[{child}] != x[{(child - 1) // 2}]" for child in range(1, 127)]
    result = compiled(theory_with("x[127]: 0..3", *links))
    assert model_count(result.circuit) == 4 * 3**126 and result.circuit.edges < 127 * 200


@pytest.mark.parametrize("backend", ["auto", "sdd"])
def test_a_derived_variable_that_is_not_determined_is_refused(backend):
    theory = theory_with("a: 0..5", "s % 3 == a % 3", more="derived:\n  - s: 0..5")
    with pytest.raises(semc.InputError, match="do not determine the derived variable s"):
        semc.compile(theory, backend=backend)


def test_a_sum_that_its_first_true_variables_settle_is_deterministic():
    rng, settled = np.random.default_rng(0), 0
    states = np.indices([2] * 4).reshape(4, -1) == 1
    leaves = [states[0] & False, states[0] | True, *(side for true in states for side in (true, ~true))]
    for _ in range(300 * ROUNDS):
        gates = np.array([(rng.integers(2), *rng.integers(node, size=2)) for node in range(10, 50)], np.int32)
        unsettled = unsettled_sums(Circuit(gates, 49, rng.permutation(4).astype(np.int32)))
        truth = leaves.copy()
        for (kind, left, right), is_open in zip(gates.tolist(), unsettled, strict=True):
            truth.append(truth[left] & truth[right] if kind == AND else truth[left] | truth[right])
            if kind == OR and not is_open:
                assert not (truth[left] & truth[right]).any()
                settled += 1
    assert settled > 50


def test_an_sdd_of_too_many_transitions_is_refused():
    theory = theory_with("t[..512]: 0..12", "true", more="scores:\n  step: transitions(t)")
    with pytest.raises(semc.LimitError, match="30,000 transitions"):
        compiled(theory, "sdd")


@pytest.mark.parametrize("backend", ["auto", "sdd", "shannon", "best"])
def test_a_softmax_group_may_be_any_columns(backend):
    theory = theory_with("x[7]", "x[0] or x[1] or x[6]", "sum(x) % 2 == 1", more="scores:\n  w: x[4]")
    theory = replace(theory, signature=replace(theory.signature, softmax=((5, 0, 2), (1, 4))))
    assert_right(theory, (result := compiled(theory, backend)).circuit, result.theory.indicated)


def test_binary_numbers_are_lined_up_too():
    theory = theory_with("a[40]; b[40]; s[41]", "number(a) + number(b) == number(s)")
    assert model_count(compiled(theory).circuit) == 4**40
