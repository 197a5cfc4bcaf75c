import itertools
import math

import numpy as np
import oracle
import pytest
from commands import cnf_text, random_cnf
from enumeration import CONSTRAINTS
from hypothesis import given
from hypothesis import strategies as st

import semc
from semc import jit, semiring
from semc.api import theory_from
from semc.circuit.certify import certify
from semc.circuit.circuit import AND, Draft
from semc.circuit.smooth import smooth, without_smoothing
from semc.circuit.tidy import tidy
from semc.compiler import sdd
from semc.compiler.backends import compile_theory
from semc.compiler.effort import Effort
from semc.compiler.elimination import eliminate, graph_of
from semc.compiler.groups import find_groups
from semc.compiler.sweep import wide
from semc.logic.signature import Signature
from semc.logic.theory import Clauses, Theory

both_back_ends = pytest.mark.parametrize("backend", ["sdd", "shannon"])


def circuit_models(circuit):
    states = itertools.product([0, 1], repeat=circuit.variables)
    return [state for state in states if semiring.evaluate(circuit, semiring.MAX, state)]


def in_process(theory, backend):
    return compile_theory(theory, backend, Effort())


def cnf_theory(variables, clauses, hidden=0):
    names = tuple(f"x{number}" for number in range(variables))
    return Theory(
        Signature(names[: variables - hidden], hidden=names[variables - hidden :]), Clauses.of(clauses)
    )


@pytest.mark.parametrize("backend", ["sdd", "shannon", "best"])
@pytest.mark.parametrize(
    "theories", [oracle.theories(), oracle.cnf_theories(), oracle.cnf_theories(hidden=True)]
)
@given(data=st.data())
def test_each_back_end_and_pass_keeps_the_models(backend, theories, data):
    theory = data.draw(theories)
    expected, smoothed = oracle.models(theory), in_process(theory, backend).circuit
    for circuit in (smoothed, without_smoothing(smoothed)):
        assert circuit.is_well_formed() and circuit_models(circuit) == expected
    assert set(certify(smoothed)) == {"proved"}
    assert semiring.evaluate(smoothed, semiring.COUNTING) == len(expected)


@pytest.mark.parametrize("seed", range(12))
def test_the_back_ends_agree_on_larger_formulas(seed):
    # Near-unsatisfiable blocks that share a few variables make the search learn, split and forget.
    rng, clauses = np.random.default_rng(seed), []
    for block in range(3):
        rename = np.array([0, 1, 2, 3, *range(4 + 14 * block, 18 + 14 * block)])
        clauses += [(np.sign(c) * rename[np.abs(c)]).tolist() for c in random_cnf(rng, 17, 52 + seed)]
    theory = cnf_theory(45, clauses, hidden=10 * (seed % 3 == 0))
    by_sdd, by_search = (semc.compile(theory, backend=b, allow_unsat=True) for b in ("sdd", "shannon"))
    assert by_sdd.artifact.header.reason == "requested"
    assert by_sdd.model_count == by_search.model_count
    z = rng.normal(size=(3, len(theory.signature.outputs)))
    np.testing.assert_allclose(by_sdd.loss(logits=z), by_search.loss(logits=z), rtol=1e-12)


def test_compiled_loops_give_what_interpreted_ones_do(monkeypatch):
    theory = cnf_theory(30, random_cnf(np.random.default_rng(0), 30, 95))
    found = []
    for tier in (lambda loop, steps: loop._function, lambda loop, steps: loop.compiled()):
        monkeypatch.setattr(jit.Loop, "__call__", tier)
        found.append(in_process(theory, "shannon").circuit)
        assert set(certify(found[-1])) == {"proved"}
    assert len(found[0].gates) > 100
    np.testing.assert_array_equal(found[0].gates, found[1].gates)


@both_back_ends
@pytest.mark.parametrize(
    ("variables", "clauses", "count"),
    [
        (3, [], 8),
        (3, [[-2]], 4),
        (500, [[n] for n in range(1, 500)], 2),
        (500, [[-n, n + 1] for n in range(1, 500)], 501),
        (30_000, [list(range(1, 30_001))] + [[-n] for n in range(1, 30_000)], 1),
        (60, [[sign * n, -sign * (n + 30)] for n in range(1, 31) for sign in (1, -1)], 2**30),
    ],
    ids=["no clause", "one literal", "all but one fixed", "deep chain", "long clause", "bad order"],
)
def test_awkward_formulas(write, backend, variables, clauses, count):
    alpha = semc.compile(write("a.cnf", cnf_text(variables, clauses)), backend=backend)
    assert alpha.model_count == count
    assert alpha.circuit.edges < 30 * variables


def queens(size):
    board = semc.array("q", size, size)
    cells = list(itertools.product(range(size), repeat=2))
    diagonals = [
        [board[r, c] for r, c in cells if r + sign * c == d]
        for sign in (1, -1)
        for d in range(-size, 2 * size)
    ]
    return [semc.permutation(board), *(semc.at_most_one(line) for line in diagonals if line)]


def corner_paths(side):
    return semc.path(semc.grid(side, side), semc.array("e", 2 * side * (side - 1)), [0, side * side - 1])


def mixed():
    x = semc.array("x", 100)
    return [semc.exactly(3, x), *(semc.implies(x[2 * n], x[2 * n + 1]) for n in range(50))]


@both_back_ends
@pytest.mark.parametrize(
    ("source", "count"),
    [
        (lambda: semc.all(semc.any(row) for row in semc.array("x", 2, 3)), 49),
        (lambda: CONSTRAINTS / "sudoku.yaml", 288),
        (lambda: queens(8), 92),
        (lambda: CONSTRAINTS / "grid_paths.yaml", 14_248),
        (lambda: corner_paths(4), 184),
        (lambda: corner_paths(6), 1_262_816),
        (lambda: semc.permutation(semc.array("x", 7, 7)), 5040),
        (lambda: semc.exactly(10, semc.array("x", 100)), math.comb(100, 10)),
        (lambda: semc.exactly_one(semc.array("x", 300)), 300),
        (mixed, math.comb(50, 3) + 50 * 49),
    ],
)
def test_model_counts(backend, source, count):
    assert semc.compile(source(), backend=backend).model_count == count


def test_a_formula_built_in_a_loop_compiles_to_linear_size():
    x = semc.array("x", 5000)
    chain = x[0]
    for index in range(1, 5000):
        chain = chain | x[index]
    alpha = semc.compile(chain)
    assert alpha.model_count == 2**5000 - 1 and alpha.circuit.edges < 40 * 5000


def test_pairwise_clauses_are_recognised_as_one_group():
    pairs = np.array(list(itertools.combinations(range(2, 42, 2), 2)), np.int32)
    assert find_groups(pairs) == [list(range(2, 42, 2))]


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=30), st.integers(0, 3))
def test_elimination_gives_true_bags_and_takes_the_least_fill(edges, trial):
    graph = graph_of(np.array(edges).reshape(-1, 2), 12)
    near, found = dict(enumerate(map(set, graph.neighbours()))), eliminate(graph, trial)

    def fill(vertex):
        return sum(b not in near[a] for a, b in itertools.combinations(near[vertex], 2))

    for vertex, bag in zip(found.order.tolist(), found.bags.neighbours(), strict=True):
        assert set(bag) == near[vertex]
        assert trial % 3 or fill(vertex) == min(map(fill, near))
        for other in near.pop(vertex):
            near[other] = (near[other] | set(bag)) - {vertex, other}


def test_past_the_work_budget_auto_hands_over_and_sdd_converts(monkeypatch):
    theory = cnf_theory(10, random_cnf(np.random.default_rng(0), 10, 20))
    monkeypatch.setattr(sdd, "_BASE_WORK", 0)
    monkeypatch.setattr(sdd, "_WORK_PER_LITERAL", 0)
    handed_over, converted = in_process(theory, "auto"), in_process(theory, "sdd")
    assert (handed_over.backend, handed_over.reason) == ("shannon", "PySDD passed its work budget")
    assert converted.backend == "sdd" and "Shannon" in converted.reason
    assert circuit_models(converted.circuit) == circuit_models(handed_over.circuit) == oracle.models(theory)


def test_best_is_no_dearer_than_either_back_end():
    theory = cnf_theory(20, random_cnf(np.random.default_rng(1), 20, 45))
    circuits = {backend: in_process(theory, backend).circuit for backend in ("sdd", "shannon", "best")}
    edges = {backend: without_smoothing(circuit).edges for backend, circuit in circuits.items()}
    assert edges["best"] <= min(edges["sdd"], edges["shannon"])


def test_an_unsatisfiable_source_names_a_minimal_conflict():
    a, b, c = semc.variables("a b c")
    rules = {"idle": a | c, "one": semc.exactly_one(a, b), "spare": b | c, "same": semc.iff(a, b)}
    with pytest.raises(semc.UnsatisfiableError, match=r":\n  one\n  same$"):
        semc.compile(rules)
    assert semc.compile(rules, allow_unsat=True).loss(probs=[0.5] * 3) == math.inf


def test_a_leading_gate_that_reduces_to_a_literal_is_conjoined_once():
    draft = Draft(3)
    draft.root = draft.gate(AND, [draft.gate(AND, [2]), 4, 6])
    circuit = smooth(tidy(draft))
    assert set(certify(circuit)) == {"proved"} and circuit_models(circuit) == [(1, 1, 1)]


@given(oracle.theories() | oracle.cnf_theories(hidden=True))
def test_one_diagram_for_a_wide_rule_keeps_the_models(theory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(wide, "_WIDE", -1)
        result = in_process(theory, "auto")
    assert "too wide" in result.reason or "conflict" in result.reason
    assert circuit_models(result.circuit) == oracle.models(theory)
    assert set(certify(result.circuit)) == {"proved"}


def test_one_diagram_for_a_wide_rule_is_as_small_as_the_sdd(monkeypatch):
    theory = theory_from(semc.exactly_one(semc.array("x", 200)))
    monkeypatch.setattr(wide, "_WIDE", 100)
    by_diagram, by_sdd = in_process(theory, "auto"), in_process(theory, "sdd")
    assert by_diagram.backend == "shannon" and by_diagram.circuit.edges <= by_sdd.circuit.edges
