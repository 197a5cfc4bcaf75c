import copy
import pickle
from functools import reduce
from itertools import product
from operator import and_

import numpy as np
import pytest
from oracle import models

import semc
from semc.errors import InputError
from semc.logic.formula import TRUE, Bounds, Linear
from semc.logic.rules import theory_of
from semc.logic.signature import Declaration
from semc.logic.text import show


def count(constraints):
    return len(models(theory_of(constraints)))


def test_arrays_index_as_numpy_does():
    rank = semc.array("rank", 2, 3)
    assert (rank[0, 1].name, rank[-1][0].name, rank.T.shape) == ("rank[0,1]", "rank[1,0]", (3, 2))
    assert [cell.name for cell in rank[:, 2]] == ["rank[0,2]", "rank[1,2]"]
    with pytest.raises(InputError, match=r"shape \[2, 3\]"):
        rank[2, 0]


def test_known_families_have_their_model_counts():
    assert count(semc.any(row) for row in semc.array("x", 2, 3)) == 49
    assert count(semc.permutation(semc.array("x", 3, 3))) == 6
    assert count(semc.path(semc.grid(3, 3), semc.array("edge", 12), [0, 8])) == 12
    assert count(semc.path(semc.grid(2, 2), semc.array("edge", 4), semc.array("end", 4))) == 12
    assert count(semc.path([(0, 1), (1, 2)], semc.array("edge", 2), [True, False, True])) == 1
    assert count(semc.hierarchy({"dog": ["pet", "animal"], "pet": None})) == 5


def test_a_grid_lists_horizontal_edges_by_row_then_vertical_ones_by_column():
    assert semc.grid(3, 2).edges == ((0, 1), (2, 3), (4, 5), (0, 2), (2, 4), (1, 3), (3, 5))


@pytest.mark.parametrize(
    "relation",
    [
        lambda x: 3 * x[0] + x[1] * 2 <= 4,
        lambda x: x[0] - 2 * x[1] >= x[2] - 1,
        lambda x: 2 - x[0] < x[1] + x[1] + 1,
        lambda x: -x[0] > -1,
        lambda x: sum(x) == 2,
        lambda x: x[0] != x[1] + x[2],
        lambda x: x[0] <= x[1],
        lambda x: sum(x) >= 10**30,
        lambda x: np.array([2, -1, 1]) @ x >= np.int64(1),
    ],
)
def test_inequalities_mean_what_they_do_on_numbers(relation):
    expected = [state for state in product((0, 1), repeat=3) if relation(state)]
    assert models(theory_of(relation(semc.array("x", 3)))) == expected


def test_cardinality_is_one_node():
    formula = semc.at_most(2, semc.array("x", 5))
    assert (type(formula), formula.bounds) == (Linear, Bounds((1,) * 5, 0, 2))


def test_columns_are_whole_declarations_oldest_first():
    p, _ = semc.variables("p q")
    semc.variables("unused")
    x = semc.array("x", 2)
    theory = theory_of({"rule": x[1] | p})
    assert (theory.signature.outputs, theory.signature.declarations) == (
        ("p", "q", "x[0]", "x[1]"),
        {"x": Declaration(2, (2,))},
    )
    assert theory.rules[0].name == "rule"
    assert theory_of(x[1] | p, [x, "extra", p]).signature.outputs == ("x[0]", "x[1]", "extra", "p")
    with pytest.raises(InputError, match="use 'p'"):
        theory_of(x[1] | p, x)


def test_depth_needs_no_recursion():
    x = semc.array("x", 20_000)
    theory = theory_of([reduce(and_, x), sum(x) <= 3])
    assert [rule.name[:13] for rule in theory.rules] == ["x[0] and x[1]", "x[0] + x[1] +"]
    assert len(semc.hierarchy(zip(x[1:], x[:-1], strict=True)).args) == 19_999


def test_formulas_pickle_and_copy_at_any_depth():
    x = semc.array("x", 5000)
    deep = semc.iff(reduce(and_, x) | TRUE, semc.at_most(1, x[:3]))
    for twin in (pickle.loads(pickle.dumps(deep)), copy.deepcopy(deep)):
        assert show(twin, 10**6) == show(deep, 10**6)
        assert twin.args[0].args[1] is TRUE
        assert theory_of(twin).signature.declarations == {"x": Declaration(0, (5000,))}


def test_shown_formulas_have_only_the_parentheses_they_need():
    p, q, r = semc.variables(["p", "or", "Cream Cheese"])
    assert show(semc.implies(~(p | q) & r, p)) == 'not (p or "or") and "Cream Cheese" -> p'


def test_slips_are_refused_and_never_read_as_something_else():
    p, q = semc.variables("p q")
    for slip, message in [
        (lambda: semc.all(p == q), "iff"),
        (lambda: theory_of(p + q), "compare it"),
        (lambda: 0.5 * p, "integer"),
        (lambda: semc.variables("p p"), "twice"),
        (lambda: semc.hierarchy([(p, q), (q, p)]), "cycle: . -> . -> ."),
    ]:
        with pytest.raises(InputError, match=message):
            slip()
    with pytest.raises(TypeError, match="no truth value"):
        semc.all(0 <= p + q <= 1)
