"""The solver on every kind of formula, on hard numbers, at its limit on work, and among threads."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import cache
from itertools import permutations, product

import numpy as np
import pytest
from test_forks import succeeds_in_child
from valued import theory_with

import semc
from semc.engine import queries
from semc.engine.cpu import threads
from semc.errors import CertificateError, InputError, LimitError, RowError
from semc.logic.evaluate import holds, score_counts
from semc.logic.signature import Signature
from semc.logic.theory import Clauses, Theory
from semc.query.arrays import refuse
from semc.query.batch import Batch
from semc.query.distribution import NO_MASS
from semc.solver import StateSolver, encoding, search, trees, workers

ROUNDING = 1e-4
JOINED = [
    ("e[10]", "spanning_tree(grid(2, 4), e)"),
    ("e[7]", "connected([[0, 1], [1, 5], [1, 2], [2, 3], [3, 4], [4, 2], [5, 0]], e)"),
    ("e[7]; t[3]", "connected(grid(2, 3), e, terminals=[t[0], 0, t[1], t[2], 0, 1])"),
    ("x[10]", "connected(grid(2, 5), nodes=x)"),
]
FORMULAS = [
    ("x[6]", "x[0] xor x[1] xor x[2] xor x[5]"),
    ("x[6]", "at_least(2, x) and at_most(3, x[0], x[0], not x[1], x[2], not x[2])"),
    ("x[6]", "exactly_one(x[0], x[1], not x[0]) or exactly_one(x[3:])"),
    ("x[6]", "3 * x[0] - 5 * x[1] + 2 * x[2] + 7 * x[5] >= 3"),
    ("x[4]", f"{2**58} * x[0] + {2**58 + 1} * x[1] + x[2] <= {2**59 + 1}"),
    ("a[2]: 0..3; b[2]: 0..3", "number(a) + 3 == number(b)"),
    ("a[3]: 0..2; b[2]: 0..2", "number(a) - 5 * number(b) == 0 - 7"),
    ("a[3]: 0..4", "number(a) % 7 == 3"),
    ("a[3]: 0..2", "number(a, 100000000) > 10000000000000001"),
    ("a[3]: 1..4", "all_different(a)"),
    ("a[2]: 0..3; b", "table([a[0], a[1], b], [[0, 1, 1], [3, 3, 0], [2, 0, 0], [2, 1, 1]])"),
    ("t[4]: [A, B, C]", 'regular(t, "(A B* | C)* A")'),
    ("x[3, 3]", "permutation(x)"),
    ("e[4]; n[4]", "path(grid(2, 2), e, n)"),
    ("e[7]", "path(grid(2, 3), e, [1, 5])"),
    (
        "e[6]; s[2]",
        "directed_path([[0, 1], [1, 0], [1, 2], [2, 3], [3, 1], [0, 3]], e, [[s[0], s[1], 0, 0], 3])",
    ),
    ("x[9]", "node_path(grid(3, 3, diagonals=true), x, [1, 8])"),
    ("x[6]; n[3]", "node_path(grid(2, 3), x, [n[0], 0, n[1], 0, 1, n[2]])"),
    ("e[7]", "matching(grid(2, 3), e, perfect=true)"),
    *JOINED,
]


def best_of(solver, batch, work=1.0):
    states, shortfall, proved = solver.top_k(1, batch, work)
    refuse(shortfall[:, 0] == np.inf, NO_MASS)
    return states[:, 0], proved[:, 0]


def all_states(theory):
    """Each variable with one of its values."""
    width, groups = len(theory.signature.outputs), theory.signature.groups
    booleans = [(column, width) for column in range(width) if not any(column in group for group in groups)]
    return np.eye(width + 1, width, dtype=bool)[list(product(*groups, *booleans))].any(axis=1)


def log_weights(theory, states, inputs):
    """Exactly, up to a constant."""
    outputs = len(theory.signature.outputs)
    counts = np.hstack([score_counts(theory, states), states[:, :outputs]]).astype(int).astype(object)
    return counts @ np.array([Fraction(float(number)) for number in inputs])


def assert_solves(theory, inputs):
    states = all_states(theory)
    solver, is_model = StateSolver(theory), holds(theory, states)
    best, proved = best_of(solver, Batch(inputs))
    assert proved.all() and holds(theory, best == 1).all()
    for row, state in zip(inputs, best, strict=True):
        [found] = log_weights(theory, state[None] == 1, row)
        assert log_weights(theory, states[is_model], row).max() - found < ROUNDING
    return solver, states, is_model


@pytest.mark.parametrize("use", ["{}", "not ({})", "z <-> ({})", "{{cost: 2, rule: '{}'}}"])
@pytest.mark.parametrize(("variables", "formula"), FORMULAS)
def test_each_formula_by_itself_negated_nested_and_soft(variables, formula, use):
    text = use.format(formula)
    theory, rng = (
        theory_with(f"{variables}; z", text if "cost" in use else f"'{text}'"),
        np.random.default_rng(0),
    )
    width = theory.signature.score_weights + len(theory.signature.outputs)
    solver, states, is_model = assert_solves(theory, 2 * rng.normal(size=(4, width)))
    partial = np.where(rng.random((12, states.shape[1])) < 0.3, -1.0, rng.choice(states, 12))
    expected = [((states[is_model] == row) | (row < 0)).all(axis=1).any() for row in partial]
    assert solver.holds(Batch(partial[:, :0], partial)).tolist() == expected


@pytest.mark.parametrize(("variables", "formula"), JOINED)
def test_cuts_join_nodes_as_flows_do(variables, formula, monkeypatch):
    monkeypatch.setattr(trees, "_MOST_FLOWS", 0)
    theory, rng = theory_with(variables, f"'{formula}'"), np.random.default_rng(0)
    logits = rng.normal(size=(15, len(theory.signature.outputs)))
    logits[::3][rng.random(logits[::3].shape) < 0.5] = -1e9
    solver = assert_solves(theory, logits)[0]
    assert holds(theory, best_of(solver, Batch(logits), work=0)[0] == 1).all()


def test_a_large_spanning_tree_is_the_greedy_one():
    nx = pytest.importorskip("networkx")
    logits = np.random.default_rng(0).normal(size=(1, 112))
    state, proved = best_of(StateSolver(theory_with("e[112]", "spanning_tree(grid(8, 8), e)")), Batch(logits))
    graph = nx.Graph((*edge, {"weight": z}) for edge, z in zip(semc.grid(8, 8).edges, logits[0], strict=True))
    expected = nx.maximum_spanning_tree(graph).size("weight")
    assert proved.all() and (state * logits).sum() == pytest.approx(expected, abs=ROUNDING)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("variables", ["x[3, 3]", "x[3]: 0..2"])
def test_small_logits_decide_beside_masks_that_must_be_taken(variables, dtype):
    theory = theory_with(variables, "all_different(x)" if ":" in variables else "permutation(x)")
    rng, lowest = np.random.default_rng(1), np.finfo(dtype).min
    masks = [[-1e9], [lowest], [-1e4, -1e9, lowest], [-1e30, -1.001e30, -2e30, 1e30], [lowest, -lowest]]
    rows = [np.where(rng.random(9) < 0.6, rng.choice(own, 9), rng.normal(size=9)) for own in masks * 5]
    rows += [rng.normal(size=9) * 10.0 ** rng.integers(0, 30, 9) for _ in range(5)]
    rows += [rng.normal(size=9) + rng.integers(-2, 3, 9) * 1e12 / 3 for _ in range(10)]
    assert_solves(theory, np.array(rows, dtype))


def test_infinite_logits_and_bad_rows_are_as_in_the_circuit():
    scores = "scores:\n  both: a and c == r"
    theory = theory_with("a; b; c: [r, g, y]; t[..2]: [u, v]", "a -> b", "c != y or a", more=scores)
    alpha, solver, rng = semc.compile(theory), StateSolver(theory), np.random.default_rng(2)
    outcomes = set()
    for _ in range(60):
        inputs = rng.normal(size=(2, 10))
        inputs[1] = np.where(
            rng.random(10) < 0.2, rng.choice([np.inf, -np.inf] * 4 + [np.nan], 10), inputs[1]
        )
        given = np.full((2, 11), -1.0)
        given[1, :9] = rng.choice([-1, -100, 0, 1, 2], 9, p=[0.6, 0.15, 0.12, 0.12, 0.01])
        given[:, 9:] = rng.integers(2, size=(2, 2))
        batch = Batch(inputs, given, spans=(2,))
        try:
            expected = alpha.distribution.conditioned(queries.BEST, batch)[1]
        except RowError as error:
            with pytest.raises(RowError) as raised:
                best_of(solver, batch)
            assert str(raised.value) == str(error)
            outcomes.add(error.cause.split()[0])
        else:
            found = best_of(solver, batch)[0]
            costs = [
                alpha.distribution.run(queries.LABEL_COST, batch._replace(labels=s))[0]
                for s in (found, expected)
            ]
            np.testing.assert_allclose(*costs, atol=ROUNDING)
    assert {"no", "column", "the", "given"} <= outcomes


def test_the_best_k_end_where_the_models_do():
    logits = np.random.default_rng(3).normal(size=(3, 3))
    states, shortfall, proved = StateSolver(theory_with("x[3, 3]", "permutation(x)")).top_k(
        8, Batch(logits.reshape(1, 9))
    )
    totals = sorted((logits[range(3), order].sum() for order in permutations(range(3))), reverse=True)
    np.testing.assert_allclose(shortfall[0], [*(totals[0] - np.array(totals)), np.inf, np.inf], atol=ROUNDING)
    np.testing.assert_allclose(states[0] @ logits.ravel(), [*totals, totals[0], totals[0]])
    assert proved.all()


def test_empty_batches_and_bad_limits():
    solver = StateSolver(theory_with("a; t[..4]: [u, v]", "a or t[0] == u"))
    batch = Batch(np.empty((0, 7), np.float32), np.empty((0, 3), np.float32), spans=(3,))
    assert [found.shape for found in (*best_of(solver, batch), solver.holds(batch))] == [(0, 10), (0,), (0,)]
    for work in (-1, np.nan, np.inf, "1", True):
        with pytest.raises(InputError, match="work must be"):
            best_of(solver, batch, work)


def test_a_model_is_found_or_shown_not_to_exist():
    names = Signature(("a", "b"), hidden=("c",))
    assert StateSolver(Theory(names, Clauses.of([[1], [-1, -2], [2, 3]]))).model() == {"a": 1, "b": 0, "c": 1}
    assert StateSolver(Theory(names, Clauses.of([[1], []]))).model() is None
    assert StateSolver(theory_with("pigeon[20]: 1..19", "all_different(pigeon)")).model() is None


@cache
def latin_square():
    rules = [f"all(all_different({line}) for i in range(8))" for line in ("x[i, :]", "x[:, i]")]
    return theory_with("x[8, 8]: 1..8", *rules)


def noise(rows):
    """The best Latin square under these is hard to find."""
    return np.random.default_rng(4).normal(size=(rows, 512))


def test_a_state_is_valid_at_any_limit_and_better_with_more_work():
    solver, logits, given = StateSolver(latin_square()), noise(2), np.full((2, 512), -1.0)
    given[:, 3] = 1
    logits[1, ::3] = -1e9
    totals = []
    for work in (0, 0.1):
        states, proved = best_of(solver, Batch(logits, given), work)
        assert holds(latin_square(), states == 1).all() and states[:, 3].all() and not proved.any()
        totals.append((states * logits).sum(axis=1))
    assert totals[1][0] > totals[0][0] > 0


def test_a_row_that_cannot_be_settled_is_an_error(monkeypatch):
    monkeypatch.setattr(search, "_QUICK_TRY", 1e-9)
    monkeypatch.setattr(search, "MOST_WORK_FOR_ANY", 1e-9)
    with pytest.raises(LimitError, match="neither found a state"):
        best_of(StateSolver(latin_square()), Batch(noise(1)), work=0)


def test_a_wrong_encoding_is_caught(monkeypatch):
    monkeypatch.setattr(encoding.Encoding, "_require", lambda *_: None)
    with pytest.raises(CertificateError):
        best_of(StateSolver(latin_square()), Batch(noise(1)))


def test_whole_states_and_valid_favourites_need_no_search():
    solver, square = StateSolver(latin_square()), np.eye(8)[(np.arange(8) + np.arange(8)[:, None]) % 8]
    states = np.array([square.ravel(), square[[0, 0, 2, 3, 4, 5, 6, 7]].ravel()])
    assert solver.holds(Batch(states[:, :0], states)).tolist() == [True, False]
    best, proved = best_of(solver, Batch(states[:1] * 9 + noise(1)), work=0)
    assert (best == states[0]).all() and proved.all() and "_searches" not in vars(solver)


@pytest.mark.filterwarnings("ignore:.*fork:Warning")
def test_a_row_depends_on_no_other_row_thread_or_process(monkeypatch):
    solver, logits = StateSolver(latin_square()), noise(3)

    def best(rows):
        return best_of(solver, Batch(logits[rows]), work=0.03)[0]

    monkeypatch.setattr(threads, "count", 1)
    expected = best([0, 1, 2])
    monkeypatch.setattr(threads, "count", 3)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.submit(best, [2, 0, 1]), pool.submit(best, [1])
        assert succeeds_in_child(lambda: (best([2]) == expected[2]).all())
    assert (first.result() == expected[[2, 0, 1]]).all() and (second.result() == expected[1]).all()


def test_ctrl_c_stops_every_search(monkeypatch):
    begun, solve, statuses = threading.Event(), workers.CpSolver.solve, []

    def watched(solver, model):
        begun.set()
        statuses.append(solve(solver, model).name)
        return getattr(search, statuses[-1], search.UNKNOWN)

    def interrupt():
        begun.wait()
        time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)

    import polars  # noqa: F401 (it sets a handler of its own)

    monkeypatch.setattr(workers.CpSolver, "solve", watched)
    monkeypatch.setattr(threads, "count", 2)
    rules = [f"all(all_different({line}) for i in range(14))" for line in ("x[i, :]", "x[:, i]")]
    solver = StateSolver(theory_with("x[14, 14]: 1..14", *rules))
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        best_of(solver, Batch(np.random.default_rng(5).normal(size=(20, 14**3))), work=5)
    assert 1 <= len(statuses) <= 2 and "OPTIMAL" not in statuses
