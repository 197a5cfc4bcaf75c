"""A formula that Python builds prints as text that YAML reads back, with the same meaning."""

import random
from operator import and_, eq, ge, lt, ne, or_, xor

import numpy as np
import pytest
from valued import every_state, source_of, theory_with

import semc
from semc.errors import InputError
from semc.logic.evaluate import holds
from semc.logic.rules import theory_of
from semc.logic.signature import Signature
from semc.logic.text import show
from semc.logic.theory import Clauses, Theory

DECLARED = "p; m[3]; x: 1..3; c: [a b, 'm[0]', not]; n[..2]: 0..2; q[..1]"
(P,), M, X = semc.variables("p"), semc.array("m", 3), semc.integer("x", 1, 3)
C = semc.categorical("c", ["a b", "m[0]", "not"])
N, Q = semc.sequence("n", 2, range(3)), semc.sequence("q", 1)


def random_term(rng, depth):
    if not depth:
        row = rng.choice([M, M[::-1], M[-2:], M[[2, 0]], M.T, N[:2], N[-1:], Q[:1]])
        leaves = [X, N[1], 1 * X, sum([X]), row.sum(), semc.number(row), np.arange(2, 4) @ N, [0, -1, 2] @ M]
        return rng.choice([*leaves, semc.length(N), semc.length(N[::-1]), semc.length(N[1:])])
    a, b, k = (
        random_term(rng, depth - 1),
        random_term(rng, rng.randrange(depth)),
        rng.choice([-2, -1, 1, 2, 3]),
    )
    formula = random_formula(rng, depth - 1)
    return rng.choice(
        [a + b, a - b, k - a, -a, k * a, 1 * (a + b) // 2, a % k, a // k, k * formula, semc.total(a, k)]
    )


def random_formula(rng, depth):
    if not depth:
        name = rng.choice(C.values)
        tests = [name == C, name != C, C.notin([name]), X == 2.0, N[0].isin(range(1, 5)), semc.present(Q[0])]
        rules = [
            semc.all_different(N, Q),
            semc.table([P, X], [[np.True_, 1]]),
            semc.regular(M[::-1], "0 '1'*"),
        ]
        return rng.choice(
            [
                P,
                M[1],
                Q[0],
                semc.TRUE,
                semc.any(),
                semc.connected(semc.grid(1, 4), M, terminals={0, 2}),
                *tests,
                *rules,
            ]
        )
    a, b, term = random_formula(rng, depth - 1), random_formula(rng, depth - 1), random_term(rng, depth - 1)
    joined = rng.choice([and_, or_, xor, lt, semc.implies, semc.iff, semc.exactly_one])(a, b)
    compared = rng.choice([eq, ne, lt, ge])(1 * term, rng.choice([0, 1, 2, 9, X, b]))
    return rng.choice([joined, joined, ~a, compared, compared, term.isin([X, 2 * a]), semc.at_most(-1, a)])


def test_random_formulas_read_back():
    rng, columns = random.Random(0), every_state(theory_with(DECLARED).signature)[1]
    for _ in range(150):
        formula = random_formula(rng, rng.randint(0, 3))
        built, text = theory_of(formula, [P, M, X, C, N, Q]), show(formula, 10**6)
        assert (holds(theory_with(DECLARED, f"({text})"), columns) == holds(built, columns)).all(), text


@pytest.mark.parametrize("name", ["it's", 'say "hi"', '5\'-"cap"', '""', "''", "in", "a[1]b"])
def test_any_text_can_be_a_name_or_a_value(name):
    (variable,), choice = semc.variables([name]), semc.categorical("c", [name, "other"])
    formula = variable & (choice == name)
    entries = f"  - |-\n    {name}\n  - c:\n    - |-\n      {name}\n    - other"
    [rule] = source_of(f"variables:\n{entries}\nconstraints: |-\n  {formula}").theory.rules
    assert [arg.name for arg in rule.formula.args] == [name, f"c={name}"]


def test_a_clause_quotes_its_names():
    theory = Theory(Signature(("GO:1", "b")), Clauses.of([[-1, 2]]))
    assert theory.clause_text(0) == 'not "GO:1" or b'


def test_quoted_names_side_by_side_are_refused():
    with pytest.raises(InputError, match="unexpected"):
        theory_with("a; b", "(\"a\"'b')")


def test_a_score_of_generators_prints_as_its_rows():
    rows = [(M[1] & v for v in M[:2]), (M[2] & v for v in M[:2])]
    assert repr(semc.score(rows)) == "[[m[1] and m[0], m[1] and m[1]], [m[2] and m[0], m[2] and m[1]]]"


def test_a_test_of_a_value_is_no_position():
    with pytest.raises(InputError, match="one position"):
        semc.present(N[0] == 1)
