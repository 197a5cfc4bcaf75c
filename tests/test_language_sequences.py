import random
import re
from itertools import pairwise

import numpy as np
import pytest
from valued import assert_means, every_state, source_of, theory_with

import semc
from semc.errors import InputError, LimitError
from semc.logic.evaluate import formulas_hold, holds, score_counts
from semc.logic.expand import expanded
from semc.logic.flat import from_arrays, to_arrays
from semc.logic.formula import postorder
from semc.logic.rules import theory_of
from semc.logic.signature import Score

TAGGING = """
variables:
  - tag[..512]: [O, B-PER, I-PER, B-LOC, I-LOC]   # up to 512 long
constraints:
  spans: bio(tag)                                 # or regular(tag, "(O | B-PER I-PER* | B-LOC I-LOC*)*")
  few: at_most(2, t == "B-PER" for t in tag)
  usually: {rule: 'any(t == "B-LOC" for t in tag)', cost: 2.0}
scores:
  step: transitions(tag)     # weights of shape (5, 5): [from, to]
  start: first(tag)          # (5,); also last(tag)
"""
SEQUENCES = "t[..3]: [O, B-X, I-X]; n[..2]: 0..2; q[..2]"


def are_distinct(*values):
    return len(set(values)) == len(values)


def test_python_says_what_yaml_does():
    source = source_of(TAGGING)
    tag = semc.sequence("tag", 512, ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"])
    rules = {
        "spans": semc.regular(tag, "(O | B-PER I-PER* | B-LOC I-LOC*)*"),
        "few": semc.at_most(2, (t == "B-PER" for t in tag)),
        "usually": semc.soft(semc.any(t == "B-LOC" for t in tag), cost=2),
    }
    built = theory_of(rules, scores={"step": semc.transitions(tag), "start": semc.first(tag)})
    assert to_arrays(built)["names"].tobytes() == to_arrays(source.theory)["names"].tobytes()
    assert built.rules[0].formula.automaton == source.theory.rules[0].formula.automaton
    assert built.signature.scores == {
        "usually": Score(0, (), (-2.0,), is_cost=True),
        "step": Score(1, (5, 5), (0.0,) * 25),
        "start": Score(26, (5,), (0.0,) * 5),
    }
    assert not source.notes and len(list(postorder(rule.formula for rule in built.rules))) < 4000


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("true", lambda **_: True),
        ("t[1] != O", lambda t, **_: len(t) > 1 and t[1] != "O"),
        ("not (t[1] == O)", lambda t, **_: t[1:2] != ("O",)),
        ("t[2] not in [O] or t[0] != t[1]", lambda t, **_: t[2:] not in ((), ("O",)) or len(set(t[:2])) == 2),
        ("n[1] >= 0", lambda n, **_: len(n) == 2),
        ("n[0] + q[1] != n[1] % 2", lambda n, q, **_: len(n) == 2 and n[0] + sum(q[1:]) != n[1] % 2),
        ("sum(n) + sum(q) <= 1", lambda n, q, **_: sum(n) + sum(q) <= 1),
        ("sum(n[1:]) == 0", lambda n, **_: sum(n[1:]) == 0),
        ("sum((v + 1) % 3 for v in n) % 2 == 0", lambda n, **_: sum((v + 1) % 3 for v in n) % 2 == 0),
        ("all(present(v) -> v != O for v in t)", lambda t, **_: "O" not in t),
        ("not any(u == v for u, v in zip(t, t[1:]))", lambda t, **_: all(u != v for u, v in pairwise(t))),
        ("all_different(t) and all_different(n)", lambda t, n, q: len({*t, *n}) == len(t + n)),
        ("1 <= length(t) <= 2 and length(q) != 1", lambda t, q, **_: 1 <= len(t) <= 2 and len(q) != 1),
        ("length(t) % 2 == length(n[1:])", lambda t, n, **_: len(t) % 2 == len(n[1:])),
        ("length(t) in [0, 1, 3] and length(n) >= 0", lambda t, **_: len(t) != 2),
        ("length(t) == n[0] + length(q)", lambda t, n, q: n and len(t) == n[0] + len(q)),
        ('regular(q, "0*") and regular(n, "2? 1")', lambda n, q, **_: not any(q) and n in ((1,), (2, 1))),
        ("all_different(q)", lambda q, **_: are_distinct(*q)),
        ("all_different(q, n[0] + n[1])", lambda n, q, **_: are_distinct(*q, *[sum(n)][: len(n) // 2])),
        ("all_different((n[0] + 2*n[1]) % 2, q[0])", lambda n, q, **_: len(n) < 2 or q[:1] != (n[0] % 2,)),
        (
            'regular([v == O for v in t], "0 1 0")',
            lambda t, **_: [v == "O" for v in t] in ([0, 1], [0, 1, 0]),
        ),
        ("table([length(q) == 0, n[0] == 1], [[1, 0]])", lambda n, q, **_: not q and n[:1] != (1,)),
        ("table([q[1], n[0]], [[0, 2]])", lambda n, q, **_: q[1:] == (0,) and n[:1] == (2,)),
    ],
)
def test_no_test_of_a_value_holds_past_the_end(text, meaning):
    assert_means(from_arrays(to_arrays(theory_with(SEQUENCES, text))), meaning)


def test_the_domain_rules_allow_just_the_states_of_each_length():
    theory = theory_with("t[..2]: [a, b]; q[..2]")
    every_row = (np.arange(2**10)[:, None] >> np.arange(10)) % 2 == 1
    allowed = every_row[holds(theory, every_row)]
    assert (
        sorted(allowed.tolist()) == sorted(every_state(theory.signature)[1].tolist()) and len(allowed) == 49
    )


def test_a_rule_that_needs_the_whole_length_gets_a_note():
    text = "variables:\n  - t[..9]: [a, b]\nconstraints:\n  - all(v != a for v in t)\n  - length(t) == 9"
    [note] = source_of(text).notes
    assert "`all(v != a for v in t)` holds only when t has all 9 positions" in note


def random_pattern(rng, depth):
    """In the constraint language, and for `re` over one letter a value."""
    if not depth:
        return rng.choice(
            [("O", "a"), ("B-X", "b"), ("'.'", "c"), (".", "."), ("[^O]", "[^a]"), ("[O B-X]", "[ab]")]
        )
    (ours, theirs), (more, again) = (random_pattern(rng, rng.randrange(depth)) for _ in range(2))
    repeat = rng.choice(["*", "+", "?", "{2}", "{0,2}", "{2,}", "{,1}", "{0}"])
    return rng.choice(
        [
            (f"{ours} {more}", theirs + again),
            (f"({ours} | {more})", f"({theirs}|{again})"),
            (f"({ours}|)", f"({theirs}|)"),
            (f"({ours}){repeat}", f"({theirs}){repeat}"),
        ]
    )


def test_patterns_match_what_re_matches_with_the_fewest_states():
    rng, tag = random.Random(0), semc.sequence("t", 5, ["O", "B-X", "."])
    signature = theory_of(tag[0] == "O").signature
    states, columns = every_state(signature)
    words = ["".join("abc"[tag.values.index(value)] for value in state["t"]) for state in states]
    for _ in range(60):
        ours, theirs = random_pattern(rng, 4)
        formula = semc.regular(tag, ours)
        expected = [re.fullmatch(theirs, word) is not None for word in words]
        found = formulas_hold([formula, expanded(formula)], signature.columns, columns)
        assert found.tolist() == [expected, expected], ours
        assert semc.regular(tag, f"({ours}) | ({ours}) .{{0}}").automaton == formula.automaton
    assert len(semc.regular(tag, ".* O . .").automaton.moves) == 8
    assert len(semc.regular(tag, "(" * 2000 + "O{0,2000}" + ")" * 2000).automaton.moves) == 2001


@pytest.mark.parametrize(
    ("tags", "pattern"),
    [
        ("I-a O B-a B-b-c", "(O | B-a I-a* | B-b-c)*"),
        ("B I", "(B I*)*"),
        ("O B-a I-a E-a S-a B-b E-b", "(O | S-a | B-a I-a* E-a | B-b E-b)*"),
        ("O B_a I_a L_a U_a U_b", "(O | U_a | U_b | B_a I_a* L_a)*"),
    ],
)
def test_bio_follows_the_scheme_that_the_tags_show(tags, pattern):
    tag = semc.sequence("t", 4, tags)
    assert semc.bio(tag).automaton == semc.regular(tag, pattern).automaton


@pytest.mark.parametrize(
    ("text", "shape", "meaning"),
    [
        ("q[0] and n[0] == 1", (), lambda n, q, **_: [q[:1] + n[:1] == (1, 1)]),
        ("2*q[0] + sum(n)", (), lambda n, q, **_: [2 * sum(q[:1]) + sum(n)]),
        ("q", (2,), lambda q, **_: [*q, 0, 0][:2]),
        ("['q[0]', 'q[0] + q[1]']", (2,), lambda q, **_: [sum(q[:1]), sum(q)]),
        (
            "([sum(u == v for u in t) for v in values(t)])",
            (3,),
            lambda t, **_: map(t.count, ("O", "B-X", "I-X")),
        ),
        ("first(n)", (3,), lambda n, **_: [n[:1] == (v,) for v in range(3)]),
        ("last(n)", (3,), lambda n, **_: [n[-1:] == (v,) for v in range(3)]),
        ("last(q)", (2,), lambda q, **_: [q[-1:] == (v,) for v in range(2)]),
        ("last(t[:2])", (3,), lambda t, **_: [t[:2][-1:] == (v,) for v in ("O", "B-X", "I-X")]),
        ("transitions(n)", (3, 3), lambda n, **_: [n == (i, j) for i in range(3) for j in range(3)]),
        ("transitions(q)", (2, 2), lambda q, **_: [q == (i, j) for i in range(2) for j in range(2)]),
    ],
)
def test_scores_count_their_formulas(text, shape, meaning):
    theory = from_arrays(to_arrays(theory_with(SEQUENCES, more=f"scores:\n  w: {text}")))
    states, columns = every_state(theory.signature)
    assert theory.signature.scores["w"].shape == shape
    assert score_counts(theory, columns).tolist() == [list(meaning(**state)) for state in states]


def test_a_soft_rule_weighs_the_states_that_break_it():
    theory = theory_with("logic; ml; nesy", "{rule: nesy -> logic, cost: 2}")
    columns = every_state(theory.signature)[1]
    weights = np.exp(score_counts(theory, columns) @ theory.signature.scores["nesy -> logic"].default)
    p = np.array([0.2, 0.5, 0.9])
    assert holds(theory, columns).all()
    assert -np.log(np.where(columns, p, 1 - p).prod(axis=1) @ weights) == pytest.approx(0.974340, abs=1e-6)


def test_weights_and_costs_are_read_and_may_be_fixed():
    scores = "scores:\n  w: {formula: first(q), weight: [1, -.5]}\n  v: {formula: q, weight: 3, fixed: true}"
    theory = theory_with("q[2]", "r: {rule: 'q[0]', cost: 1e1, fixed: true}", "cost: q[1]", more=scores)
    assert [rule.name for rule in theory.rules] == ["cost"]
    assert from_arrays(to_arrays(theory)).signature.scores == {
        "r": Score(0, (), (-10.0,), is_cost=True, is_fixed=True),
        "w": Score(1, (2,), (1.0, -0.5)),
        "v": Score(3, (2,), (3.0, 3.0), is_fixed=True),
    }


def test_a_source_needs_no_rule():
    assert source_of("variables:\n  t[..2]: [a, b]\n  p:").theory.signature.compiled == 7


@pytest.mark.parametrize(
    ("rule", "scores", "message"),
    [
        (
            'regular(t, "O B-Y*")',
            "",
            r"line 6, column 19: 'B-Y' is not a value of t: expected \[O, B-X, I-X\]",
        ),
        ('regular(t, "(O")', "", "before its bracket is closed"),
        ('regular(t, "* O")', "", r"column 17: unexpected '\*'"),
        ('regular(t, "O{3,1}")', "", "m <= n"),
        ("regular([t[0], n[0]], 'O')", "", "the same values throughout"),
        ("bio(n)", "", "tags such as O, B-PER and I-PER, and one is '0'"),
        ("number(n) == 1", "", "fixed count of digits"),
        ("length(t) == 4", "", r"4 is not a value of length\(t\): expected 0\.\.3"),
        ("first(t)", "", "got a score"),
        ("r: {rule: 'q[0]'}", "", "no 'cost'"),
        ("r: {rule: 'q[0]', costs: 1}", "", "did you mean 'cost'"),
        ("r: {rule: 'q[0]', cost: high}", "", "column 29: expected a number"),
        ("r: {rule: 'q[0]', cost: .inf}", "", "must be finite"),
        ("r: {rule: at_most(1, q), cost: 1}", "", "quote the formula"),
        ("r: {rule: q[0], cost: 1}", "", "YAML needs quotes"),
        ("r: {rule: h, cost: 1}", "", "line 6.*'h', which is hidden"),
        ("r: {rule: 'q[0]', cost: 1}", "r: q", "line 9.*two scores or soft rules are named 'r'"),
        ("true", "w: {formula: first(t), weight: [1, 2]}", r"expected one number, or the shape \[3\]"),
        ("true", "w: q[0] - q[1]", "only counts formulas"),
        ("true", "w: t", "not the variable t"),
        ("true", "w: [q, [q]]", "rows of one length"),
    ],
)
def test_a_bad_rule_or_score_gets_a_message_that_teaches(rule, scores, message):
    with pytest.raises(InputError, match=message):
        theory_with(SEQUENCES, rule, more=f"hidden: [h]\nscores:\n  {scores}")


@pytest.mark.parametrize(
    ("tags", "message"),
    [("O I-a", "add B-a"), ("B-a S-a", "no tag ends"), ("B-a E-a U-a", "mix two schemes")],
)
def test_tags_that_can_form_no_span_are_refused(tags, message):
    with pytest.raises(InputError, match=message):
        semc.bio(semc.sequence("t", 2, tags))


@pytest.mark.parametrize("pattern", [".* O .{20}", "O{999999999}", "(.{2000}){2000}"])
def test_limits_stop_runaway_patterns(pattern):
    with pytest.raises(LimitError):
        semc.regular(semc.sequence("t", 2, "O B"), pattern)
