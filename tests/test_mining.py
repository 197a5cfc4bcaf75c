"""What mining finds, against planted rules, closed forms and enumeration."""

import doctest
import itertools
import math
import re
from fractions import Fraction

import numpy as np
import pytest

import semc
import semc.auditing.api
import semc.mining.api
from semc.api import theory_from
from semc.logic.evaluate import holds
from semc.logic.rules import theory_of
from semc.mining import trial
from semc.mining.chance import Meetings
from semc.mining.rowsets import RowCounts, as_mask, row_sets


def every_state(width):
    return np.array(list(itertools.product([False, True], repeat=width)))


def drawn(constraints, y, rows=3000, seed=0):
    """From independent labels with logits within ±1, given the rules."""
    rng, alpha = np.random.default_rng(seed), semc.compile(constraints, variables=y)
    logits = rng.uniform(-1, 1, len(alpha.variables))
    return alpha.sample(rows, logits=logits, seed=rng).astype(np.int8)


def texts(mined):
    return sorted(re.sub(r"y\[(.*?)\]", r"\1", rule.text) for rule in mined.found)


def family(parent, children, rule):
    return [*(semc.implies(child, parent) for child in children), semc.implies(parent, rule(children))]


Y = semc.array("y", 12)
PLANTED = {
    "chain": (lambda y: [semc.implies(y[i], y[i + 1]) for i in range(3)], ["0 -> 1", "1 -> 2", "2 -> 3"]),
    "equivalence": (lambda y: [semc.iff(y[2], y[7]), semc.implies(y[0], y[7])], ["0 -> 2", "2 <-> 7"]),
    "groups": (
        lambda y: [semc.exactly_one(y[:4]), semc.at_most_one(y[4:7]), semc.any(y[7:10])],
        ["any(7, 8, 9)", "at_most_one(4, 5, 6)", "exactly_one(0, 1, 2, 3)"],
    ),
    "children": (
        lambda y: family(y[0], y[1:3], semc.exactly_one) + family(y[3], y[4:6], semc.any),
        ["0 -> exactly_one(1, 2)", "1 -> 0", "2 -> 0", "3 -> any(4, 5)", "4 -> 3", "5 -> 3"],
    ),
    "counts": (
        lambda y: [semc.at_most(2, y[:6]), semc.exactly(2, y[6:11])],
        ["at_most(2, 0, 1, 2, 3, 4, 5)", "exactly(2, 6, 7, 8, 9, 10)"],
    ),
    "range": (
        lambda y: [semc.at_least(2, y[:6]), semc.at_most(4, y[:6])],
        ["2 <= sum(0, 1, 2, 3, 4, 5) <= 4"],
    ),
    "total": (lambda y: [semc.at_most(4, y)], ["at_most(4, y)"]),
    "clause": (lambda y: [semc.implies(y[0] & y[1], y[2])], ["0 and 1 -> 2"]),
}


SHARING = {
    "a bound on a chain": lambda y: [
        *(semc.implies(y[i], y[i + 1]) for i in range(3)),
        semc.exactly(2, [y[0], *y[3:7]]),
    ],
    "a bound on a parent": lambda y: [
        *family(y[0], y[1:3], semc.exactly_one),
        semc.at_least(3, y[2:9]),
    ],
    "a bound on an equivalent column": lambda y: [
        semc.iff(y[0], y[1]),
        *family(y[2], y[8:10], semc.any),
        semc.at_most(3, y[1:8]),
    ],
    "a count of equivalent columns": lambda y: [semc.iff(y[0], y[1]), semc.exactly(2, y[:5])],
    "two counts": lambda y: [semc.iff(y[0], y[1]), semc.implies(y[11], y[1]), semc.at_most(3, y[:8])],
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", SHARING)
def test_rules_that_share_variables_come_back_equivalent(name, seed):
    rules, states = SHARING[name](Y), every_state(12)
    mined = semc.mine(drawn(rules, Y, seed=seed), estimate=False)
    assert (holds(mined, states) == holds(theory_of(rules, Y), states)).all() and not mined.scores


@pytest.mark.parametrize("name", PLANTED)
def test_planted_rules_come_back_as_a_person_would_write_them(name, tmp_path):
    plant, expected = PLANTED[name]
    mined = semc.mine(drawn(plant(Y), Y), estimate=False)
    assert texts(mined) == expected
    mined.save(tmp_path / "rules.yaml")
    assert (
        holds(theory_from(tmp_path / "rules.yaml"), every_state(12))
        == holds(theory_of(plant(Y), Y), every_state(12))
    ).all()


def test_a_group_of_rare_classes_is_found_as_a_whole_among_rare_bystanders():
    rng = np.random.default_rng(0)
    labels = np.hstack([np.eye(40, dtype=int)[rng.integers(40, size=2000)], rng.random((2000, 60)) < 0.02])
    assert texts(semc.mine(labels, estimate=False)) == ["exactly_one(0:40)"]


def test_a_long_clause_is_found_among_bystanders():
    labels = np.random.default_rng(0).random((4000, 40)) < 0.15
    assert texts(semc.mine(labels[labels[:, 10:22].any(axis=1)], estimate=False)) == ["any(10:22)"]


def test_a_tree_with_rare_leaves_gives_exactly_its_label_sets():
    paths = [(a, (a, b), (a, b, c)) for a in range(3) for b in range(a + 1) for c in range(1 + (a + b) % 4)]
    classes = list(dict.fromkeys(itertools.chain(*paths)))
    sets = np.array([[member in path for member in classes] for path in paths])
    labels = np.repeat(sets, np.geomspace(1500, 8, len(paths)).astype(int), axis=0)
    alpha = semc.compile(semc.mine(labels, estimate=False))
    assert alpha.model_count == len(paths) and alpha.satisfied(sets).all()


@pytest.mark.parametrize("rate", [0.002, 0.03, 0.5, 0.98])
@pytest.mark.parametrize(("rows", "width"), [(20, 3), (40, 300), (2000, 60)])
def test_independent_labels_give_no_rule(rows, width, rate):
    rng = np.random.default_rng(rows)
    labels = (rng.random((rows, width)) < rate).astype(int)
    assert not semc.mine(labels, estimate=False).found
    assert not semc.mine(np.where(rng.random(labels.shape) < 0.2, -1, labels), estimate=False).found


def test_labels_that_are_independent_given_the_known_rules_give_no_rule():
    y = semc.array("y", 30)
    known = [semc.implies(y[child], y[(child - 1) // 10]) for child in range(1, 30)]
    assert not semc.mine(drawn(known, y), theory_of(known, y), estimate=False).found
    values = np.random.default_rng(0).choice(6, (2000, 8), p=[0.6, 0.3, 0.07, 0.02, 0.009, 0.001])
    assert not semc.mine(values, estimate=False).found


def test_what_a_known_path_makes_rare_is_no_rule_but_what_is_planted_beside_it_is():
    edge, end = semc.array("edge", 12), semc.array("end", 9)
    route = semc.path(semc.grid(3, 3), edge, end)
    known = semc.compile(route)
    assert not semc.mine(drawn(route, None, 300), known, estimate=False).found
    labels = drawn([route, semc.implies(edge[0], edge[5])], None, 1000)
    assert texts(semc.mine(labels, known, estimate=False)) == ["edge[0] -> edge[5]"]


def test_evidence_never_overstates_fishers_test():
    for rows, own, full in itertools.product([12, 40], [3, 8], [4, 11]):
        for both in range(max(0, own + full - rows), min(own, full) + 1):
            ways = sum(math.comb(full, k) * math.comb(rows - full, own - k) for k in range(both + 1))
            exact = -math.log(Fraction(ways, math.comb(rows, own)))
            [found] = Meetings(*np.array([[rows], [own], [full], [both]])).evidence()
            assert found <= exact + 1e-9 and (exact < 3 or found > exact - 0.1)


def test_row_counts_agree_with_sums():
    cells = np.random.default_rng(0).random((77, 13)) < 0.4
    counts, sums = RowCounts(2**77 - 1, row_sets(cells)), cells.sum(axis=1)
    assert counts.highest() == sums.max()
    for count in range(18):
        at, above = (as_mask(rows, 77) for rows in counts.at_and_above(count))
        assert (at == (sums == count)).all() and (above == (sums > count)).all()


@pytest.mark.parametrize("unknown", [0, 0.2])
def test_soft_rules_get_their_planted_costs(unknown):
    y = Y
    rules = {"0 -> 1": semc.implies(y[0], y[1]), "at_most_one(2, 3, 4)": semc.at_most_one(y[2:5])}
    rules |= {"5 <-> 6": semc.iff(y[5], y[6]), "at_most(2, 7, 8, 9, 10, 11)": semc.at_most(2, y[7:])}
    labels = drawn([semc.soft(rule, 4.5) for rule in rules.values()], y, 12_000)
    labels[np.random.default_rng(0).random(labels.shape) < unknown] = -1
    mined = semc.mine(labels, estimate=False)
    assert texts(mined) == sorted(rules)
    for rule in mined.found:
        assert rule.cost == pytest.approx(4.5, abs=4 / math.sqrt(rule.exceptions))
    assert not semc.mine(labels, soft=False, estimate=False).found


def test_the_cost_of_a_lone_implication_is_the_log_odds_ratio():
    labels = np.repeat([[0, 0], [0, 1], [1, 1], [1, 0]], [500, 300, 400, 7], axis=0)
    [rule] = semc.mine(labels).found
    assert (rule.support, rule.exceptions) == (400, 7)
    assert rule.cost == pytest.approx(math.log(500 * 400 / (300 * 7)), abs=0.02)


def test_a_noisy_group_is_one_soft_rule_and_not_many_hard_ones():
    rng = np.random.default_rng(0)
    labels = np.eye(30, dtype=int)[rng.integers(30, size=3000)]
    labels[np.arange(30), rng.integers(30, size=30)] = 1
    found = semc.mine(labels, estimate=False).found
    assert [(rule.kind, rule.cost is None) for rule in found] == [("some", True), ("at most one", False)]


def test_only_what_is_new_is_added():
    known = {"known": semc.all(semc.implies(child, Y[0]) for child in Y[1:4]), "odd": Y[4] ^ Y[5] ^ Y[6]}
    labels = drawn([*known.values(), semc.implies(Y[0], semc.exactly_one(Y[1:4]))], Y)
    mined = semc.mine(labels, theory_of(known, Y), estimate=False)
    assert texts(mined) == ["0 -> exactly_one(1, 2, 3)"]
    assert [rule.name for rule in mined.rules] == ["known", "odd", "y[0] has one child"]
    assert not semc.mine(labels, semc.compile(mined), estimate=False).found


def test_rows_that_break_the_known_constraint_are_left_out_aloud(caplog):
    a, b, c = semc.variables("a b c")
    labels = [[0, 0, 0], [0, 1, 1], [1, 1, 1]] * 50 + [[1, 0, 1]]
    mined = semc.mine(labels, theory_of(semc.implies(a, b), [a, b, c]))
    assert texts(mined) == ["b <-> c"] and mined.rows == 150 and "from row 151" in caplog.text


def test_partial_labels_give_the_same_rules():
    plant, expected = PLANTED["children"]
    labels = drawn(plant(Y), Y)
    labels[np.random.default_rng(0).random(labels.shape) < 0.3] = -1
    mined = semc.mine(labels)
    assert texts(mined) == expected and mined.held_out.broken == 0


def test_every_partial_row_can_be_completed():
    labels = np.vstack([np.repeat([[0, 0, 0], [0, 0, 1], [0, 1, 1], [1, 1, 1]], 200, axis=0), [1, -1, 0]])
    mined = semc.mine(labels)
    assert mined.found and not len(semc.audit(mined, labels).broken)


def test_the_held_out_share_foretells_that_of_new_rows():
    def pairs(rows, seed):
        """Each rare child lacks its parent once in 30 times, which a small sample may never show."""
        rng = np.random.default_rng(seed)
        child = rng.random((rows, 60)) < 0.03
        parent = np.where(child, rng.random(child.shape) > 1 / 30, rng.random(child.shape) < 0.03)
        return np.hstack([child, parent])

    mined = semc.mine(pairs(1000, 0), soft=False)
    low, high = mined.held_out.interval
    share = 1 - holds(mined, pairs(20_000, 1)).mean()
    assert mined.held_out.rows == 1000 and share > 0.01 and low <= share <= high


def test_rules_that_would_not_compile_are_left_out_and_named(monkeypatch):
    rng = np.random.default_rng(0)
    labels = np.array([np.eye(5, dtype=int)[rng.permutation(5)] for _ in range(1000)])
    assert semc.compile(semc.mine(labels, estimate=False)).model_count == math.factorial(5)
    monkeypatch.setattr(trial, "_STEPS", 1500)
    mined = semc.mine(labels, estimate=False)
    assert mined.found and mined.left_out and len(mined.found) + len(mined.left_out) >= 9
    assert all(rule.text in mined.to_yaml() for rule in mined.left_out) and "left out" in mined.summary()[-1]


@pytest.mark.parametrize("module", [semc.mining.api, semc.auditing.api])
def test_docstring_examples(module):
    outcome = doctest.testmod(module)
    assert outcome.attempted and not outcome.failed
