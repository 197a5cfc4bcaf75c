"""Mining labels that have a few flipped cells."""

import numpy as np
import pytest

import semc
from semc.logic.theory import Theory
from semc.mining import counts, hardening
from semc.mining.chance import Meetings
from semc.mining.held_out import Folds
from semc.mining.knowledge import Knowledge
from semc.mining.rowsets import row_sets
from semc.mining.sample import Sample


def noisy_tree(rng, rows, labels, flipped):
    """Each class has five children. Every other parent has exactly one of them, and the rest have any."""
    y = np.zeros((rows, labels), np.int8)
    for parent, first in enumerate(range(0, labels, 5), -1):
        one = np.eye(5, dtype=np.int8)[rng.integers(5, size=rows)]
        children = rng.integers(2, size=(rows, 5)) if parent % 2 else one
        y[:, first : first + 5] = children & (y[:, [parent]] if parent >= 0 else 1)
    return y ^ (rng.random(y.shape) < flipped)


@pytest.mark.parametrize("seed", range(2))
def test_each_noisy_family_is_one_group_without_cousins(seed):
    mined = semc.mine(noisy_tree(np.random.default_rng(seed), 40_000, 305, 2e-4), estimate=False)
    groups = {rule.text for rule in mined.found if rule.kind == "at most one"}
    families = {
        f"at_most_one({', '.join(f'y[{first + at}]' for at in range(5))})" for first in range(5, 305, 10)
    }
    assert groups <= families and len(groups) >= len(families) - 1  # noise swamps the rarest


@pytest.mark.parametrize("unknown", [0, 0.3])
def test_hardening_skips_no_literal_that_has_the_evidence(unknown):
    rng, tested = np.random.default_rng(0), 0
    for _ in range(50):
        states = (rng.random((200, 20)) < rng.random(20)).astype(np.int8)
        is_in_scope = rng.random(200) < rng.uniform(0.2, 1)
        is_broken = is_in_scope & (rng.random(200) < 0.1)
        states[is_broken] = 0
        states[rng.random(states.shape) < unknown] = -1
        sample, (scope, broken) = Sample(states), row_sets(np.column_stack([is_in_scope, is_broken]))
        literals = np.arange(0, 40, 2)
        evidence = Meetings.of(
            [(scope & sample.known(x // 2), sample.rows[x], broken) for x in literals]
        ).evidence()
        assert (evidence <= hardening._most_evidence(sample, literals, scope, broken) + 1e-9).all()
        tested += (evidence > 5).sum()
    assert tested > 100


def test_the_most_enriched_column_is_that_of_a_full_count():
    rng = np.random.default_rng(0)
    for _ in range(30):
        y = noisy_tree(rng, 300, 30, 0.05)
        members, sample = rng.choice(30, 3, replace=False).tolist(), Sample(y)
        is_empty = ~y[:, members].any(axis=1)
        expected = y.sum(axis=0) * is_empty.sum() / len(y)
        best = ((y[is_empty].sum(axis=0) - expected) / np.sqrt(expected + 1)).argmax()
        assert counts._most_enriched(sample, np.arange(30), *row_sets(is_empty[:, None])) == best


@pytest.mark.parametrize("unknown", [0, 0.3])
@pytest.mark.parametrize("rows", [1, 64, 70_001])
def test_counts_in_some_rows_are_those_of_the_matrix(rows, unknown):
    rng = np.random.default_rng(0)
    states = (rng.random((rows, 3)) < [0.01, 0.5, 1]).astype(np.int8)
    states[rng.random(states.shape) < unknown] = -1
    for share in (0, 0.001, 1):
        is_chosen = rng.random(rows) < share
        expected = (states[is_chosen, :, None] == [1, 0]).sum(axis=0).ravel()
        assert (Sample(states).counts_in(*row_sets(is_chosen[:, None])) == expected).all()


def test_a_soft_rule_is_not_traded_for_a_hard_one_that_says_nothing():
    """Its exceptions all lack `plant`, but only because no cat is one."""
    rng = np.random.default_rng(0)
    cat, plant = np.eye(4, dtype=np.int8)[rng.choice(4, 6000, p=[0.3, 0.5, 0.1, 0.1])].T[:2]
    pet = rng.random(6000) < np.where(cat, 0.97, 0.3)
    mined = semc.mine(np.column_stack([cat, plant, pet]), estimate=False)
    assert {rule.text: rule.cost is not None for rule in mined.found} == {
        "at_most_one(y[0], y[1])": False,
        "y[0] -> y[2]": True,
    }


def test_a_fault_in_mining_a_fold_reaches_the_caller():
    def fail(part):
        raise MemoryError

    with pytest.raises(MemoryError):
        Folds(Sample(np.eye(10, dtype=np.int8)), fail).held_out(None, ())


def test_a_wide_cover_is_completed_from_some_of_many_rows():
    y = (np.random.default_rng(0).random((60_000, 12)) < 0.1).astype(np.int8)
    y = y[y[:, :8].any(axis=1)]
    knowledge = Knowledge(Sample(y), Theory(semc.mine(y[:50], estimate=False).signature), 5)
    assert counts._completed_cover(knowledge, [0, 1]).falses == list(range(8))
