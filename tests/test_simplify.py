"""Simplifying before the search, and judging whether PySDD is worth trying."""

from itertools import combinations

import numpy as np
import pytest
from commands import random_cnf
from conftest import THOROUGH
from test_compiler import cnf_theory, in_process

from semc.circuit.certify import certify
from semc.circuit.queries import accepts
from semc.compiler.problem import problem_of
from semc.compiler.simplify import simplified
from semc.logic.evaluate import clauses_hold


def with_structure(rng, variables):
    """Random clauses, with twins that are stated outright or through gates, and literals that are idle."""
    clauses = random_cnf(rng, variables, int(rng.integers(2, 2 * variables)))
    for _ in range(3):
        a, b, c, d = random_cnf(rng, variables, 1, width=4)[0]
        clauses += [
            [[a, -b], [-a, b]],
            [[-a, b], [-a, c], [a, -b, -c], [-d, b], [-d, c], [d, -b, -c]],
            [[a, b, c], [a, b, -c]],
            [[a, b], [a, c], [a, -b, -c]],
        ][rng.integers(4)]
    return clauses


def test_the_models_stay_the_same():
    states, twins = (np.arange(2**9)[:, None] >> np.arange(9)) % 2 == 1, 0
    for seed in range(3000 if THOROUGH else 120):
        rng, hidden = np.random.default_rng(seed), 3 * (seed % 2)
        theory, shown = cnf_theory(9, with_structure(rng, 9), hidden=hidden), 9 - hidden
        expected = clauses_hold(theory.clauses, states).all(axis=0).reshape(-1, 2**shown).any(axis=0)
        circuit = in_process(theory, "shannon").circuit
        found = [accepts(circuit, block) for block in states[: 2**shown, :shown].reshape(-1, 64, shown)]
        assert np.array_equal(np.concatenate(found), expected), seed
        assert set(certify(circuit)) == {"proved"}
        twins += len(simplified(problem_of(theory)).twins)
    assert twins > 30


def test_a_gate_that_ignores_an_input_loses_it():
    copies = [[-1, 2, 3], [-1, -2, 3], [1, 2, -3], [1, -2, -3], [3, 4, 5]]
    problem = simplified(problem_of(cnf_theory(5, copies)))
    assert problem.twins == {6: 2} and problem.clauses == [[2, 8, 10]]


@pytest.mark.parametrize(
    ("clauses", "reason"),
    [
        (random_cnf(np.random.default_rng(0), 70, 330), "too wide for PySDD"),
        (random_cnf(np.random.default_rng(0), 45, 160), "too wide for PySDD"),
        (
            [list(range(first, first + 30)) for first in range(1, 900, 29)],
            "PySDD finished within its work budget",
        ),
        ([[-b, a] for a, b in combinations(range(1, 61), 2)], "PySDD finished within its work budget"),
    ],
    ids=["dense", "few variables and no pairs", "long clauses", "each implies all before it"],
)
def test_pysdd_is_skipped_only_where_it_has_no_hope(clauses, reason):
    variables = max(abs(literal) for clause in clauses for literal in clause)
    assert in_process(cnf_theory(variables, clauses), "auto").reason == reason
