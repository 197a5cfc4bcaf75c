import copy
import pickle
import random
from dataclasses import replace

import numpy as np
import pytest
from valued import assert_means, columns_of, every_state, source_of, theory_with

import semc
from semc.errors import InputError, LimitError
from semc.logic.evaluate import holds
from semc.logic.expand import expanded
from semc.logic.flat import from_arrays, to_arrays
from semc.logic.formula import fold
from semc.logic.notebook import theory_html
from semc.logic.rules import theory_of
from semc.logic.signature import Declaration
from semc.logic.structured import Arithmetic, Structured

SHOP = """
variables:
  - sunny                        # Boolean, under a sigmoid
  - colour: [red, green, blue]   # one of these, under a softmax
  - a[4]: 0..9                   # four integers, each under its own softmax; none is negative
  - b[4]: 0..9
derived:                         # no logit and no weight, and determined by the variables
  - s[5]: 0..9
hidden:                          # no logit; the constraint holds if some value of these satisfies it
  - spare[2]
constraints:
  - number(a) + number(b) == number(s)
  - colour == red -> sunny
  - all_different(a) or colour in [green, blue]
"""
INTEGERS = "p; x: 0..4; y: 2..5; d[3]: 0..2"
NAMED = "red; c: [red, green, B-PER, dark blue]; e: [green, red, 'true']; n: [8, 1, 2]"


def plain(theory):
    """With every structured node spelt in gates."""

    def spell(formula, args):
        rebuilt = formula.with_args(args)
        return expanded(rebuilt) if isinstance(rebuilt, Structured) else rebuilt

    formulas = fold([rule.formula for rule in theory.rules], spell)
    return replace(
        theory, rules=tuple(r._replace(formula=f) for r, f in zip(theory.rules, formulas, strict=True))
    )


def test_declarations_get_their_columns():
    signature = source_of(SHOP).theory.signature
    assert signature.outputs[:5] == ("sunny", "colour=red", "colour=green", "colour=blue", "a[0]=0")
    assert signature.declarations == {
        "colour": Declaration(1, (), ("red", "green", "blue")),
        "a": Declaration(4, (4,), range(10)),
        "b": Declaration(44, (4,), range(10)),
        "s": Declaration(84, (5,), range(10)),
    }
    assert (len(signature.derived), signature.hidden) == (50, ("spare[0]", "spare[1]"))


def test_python_says_what_yaml_does():
    (sunny,) = semc.variables("sunny")
    colour = semc.categorical("colour", ["red", "green", "blue"])
    a, b, s = (semc.integer(name, 0, 9, shape=size) for name, size in (("a", 4), ("b", 4), ("s", 5)))
    rules = [
        semc.number(a) + semc.number(b) == semc.number(s),
        semc.implies(colour == "red", sunny),
        semc.all_different(a) | colour.isin(["green", "blue"]),
    ]
    built = theory_of(rules, derived="s", hidden=semc.array("spare", 2))
    read = source_of(SHOP).theory
    unplaced = replace(read, rules=tuple(rule._replace(line=0) for rule in read.rules))
    for name, array in to_arrays(built).items():
        assert array.tobytes() == to_arrays(unplaced)[name].tobytes()


def random_term(rng, depth):
    if not depth or rng.random() < 0.15:
        return rng.choice(
            ["p", "x", "y", "d[1]", "number(d)", "number(d[:2])", "sum(d)", str(rng.randrange(9))]
        )
    operator = rng.choice(["+", "+", "-", "*", "//", "%"])
    right = random_term(rng, depth - 1) if operator in "+-" else rng.choice([-3, 1, 2, 3, 4, 7, 9, 27])
    return f"({random_term(rng, depth - 1)} {operator} {right})"


@pytest.mark.parametrize("seed", range(4))
def test_random_arithmetic_means_what_python_says_in_every_form(seed):
    rng = random.Random(seed)
    states, columns = every_state(theory_with(INTEGERS).signature)
    functions = {"number": lambda digits: int("".join(map(str, digits)), 3)}
    for _ in range(60):
        relation = rng.choice(["==", "==", "!=", "<", "<=", ">", ">=", "in", "not in"])
        right = rng.choice(["[0, 1, 2, 5]", "range(2, 7)", "range(1, 30, 3)", "[x, y, 3]"])
        text = f"0*p + {random_term(rng, 3)} {relation} {right if 'in' in relation else random_term(rng, 1)}"
        code = compile(text, "", "eval")
        expected = [eval(code, functions, state) for state in states]
        theory = theory_with(INTEGERS, text)
        printed = theory_with(INTEGERS, f"({theory.rules[0].formula})")
        for twin in (theory, from_arrays(to_arrays(theory)), plain(theory), printed):
            assert holds(twin, columns).tolist() == expected, text


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("all_different(d)", lambda d, **_: len(set(d)) == 3),
        ("all_different(x, y, d[0])", lambda x, y, d, **_: len({x, y, d[0]}) == 3),
        ("all_different(d[i] + i for i in range(3))", lambda d, **_: len({d[0], d[1] + 1, d[2] + 2}) == 3),
        ("all_different(x + y, p, d[0], 2)", lambda p, x, y, d: len({x + y, p, d[0], 2}) == 4),
        ("table([p, x], [[true, 4], [0, 1], [0, 1]])", lambda p, x, **_: (p, x) in ((1, 4), (0, 1))),
        ("table(d[:2], [[i, 2 - i] for i in 0..2])", lambda d, **_: d[0] + d[1] == 2),
        ("table(d, [])", lambda **_: False),
        ("number([p, x > 2, y == 3]) == 5", lambda p, x, y, d: p and x <= 2 and y == 3),
        ("number([p, p]) + number(d, 10) > 110", lambda p, d, **_: 3 * p + int("".join(map(str, d))) > 110),
        ("x in 3..20 and 1 in d and y not in d", lambda x, y, d, **_: x >= 3 and 1 in d and y not in d),
        ("any(x == v + 1 for v in values(y))", lambda x, **_: x >= 3),
        ("1 <= x < y != 4", lambda x, y, **_: 1 <= x < y != 4),
        ("x * 10**30 + y == 3 * 10**30 + 2", lambda x, y, **_: (x, y) == (3, 2)),
        ("x <-1 + y", lambda x, y, **_: x < y - 1),
    ],
)
def test_functions_on_integers(text, meaning):
    theory = theory_with(INTEGERS, text)
    assert_means(theory, meaning)
    assert_means(plain(from_arrays(to_arrays(theory))), meaning)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("c == red -> red", lambda red, c, **_: c != "red" or red),
        ("green != c", lambda c, **_: c != "green"),
        ("c == B-PER or c == 'dark blue'", lambda c, **_: c in ("B-PER", "dark blue")),
        ("c not in [red, B-PER]", lambda c, **_: c not in ("red", "B-PER")),
        ("c == e", lambda c, e, **_: c == e),
        ("c != e and e == true", lambda e, **_: e == "true"),
        ("all_different(c, e)", lambda c, e, **_: c != e),
        ("any(c == v for v in [green, B-PER])", lambda c, **_: c in ("green", "B-PER")),
        ("all(e != v for v in values(e) if v != green)", lambda e, **_: e == "green"),
        (
            "table([c, red], [[red, 1], [B-PER, 0]])",
            lambda red, c, **_: (c, red) in (("red", 1), ("B-PER", 0)),
        ),
        ("n == 8 or n + red == 2", lambda red, n, **_: n == "8" or int(n) + red == 2),
    ],
)
def test_named_values(text, meaning):
    assert_means(theory_with(NAMED, text), meaning)


@pytest.mark.parametrize("digits", [1, 1000, 5000])
def test_long_numbers_stay_small_and_exact(digits):
    theory = theory_with(
        f"a[{digits}]: 0..9; b[{digits}]: 0..9; s[{digits + 1}]: 0..9"
        if digits < 5000
        else f"s[{digits + 1}]: 0..9",
        "number(a) + number(b) == number(s)" if digits < 5000 else "true",
        f"number(s) == 1{'9' * (digits - 1)}8",
    )
    theory = from_arrays(to_arrays(theory))
    for rule in theory.rules[digits == 5000 :]:
        assert isinstance(rule.formula, Arithmetic)
        assert max(abs(value) for addend in rule.formula.addends for value in addend.values) == 9
    nines = {"a": [9] * digits, "b": [9] * digits} if digits < 5000 else {}
    states = [nines | {"s": [1, *[9] * (digits - 1), last]} for last in (8, 7)]
    assert holds(theory, columns_of(theory.signature, states)).tolist() == [True, False]


def test_a_long_boolean_number_is_read_in_base_two():
    theory = theory_with("x[100]", "number(x) % 2**99 == 5 and number(x) // 2**99 == 1")
    states = [{"x": [top, *[0] * 96, 1, 0, 1]} for top in (1, 0)]
    assert holds(theory, columns_of(theory.signature, states)).tolist() == [True, False]


def test_a_variable_without_effect_keeps_its_columns():
    x, y = semc.integer("x", 0, 1), semc.integer("y", 0, 1)
    for rule in ((2 * x + y) % 2 == 1, (x > 5) | (y >= 0), (x + y) // 9 == 0):
        assert theory_of(rule).signature.outputs == ("x=0", "x=1", "y=0", "y=1")


def test_hidden_variables_may_have_values():
    theory = theory_with("p", "h == 2 -> p", more="hidden:\n  - q\n  - h: 1..2")
    assert theory.signature.hidden_groups == [(2, 3)] and not theory.signature.groups
    assert holds(theory, np.array([[0, 0, 1, 0], [0, 0, 0, 1], [1, 0, 1, 1]], bool)).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "c == gren",
            r"line 7, column 10: 'gren' is not a value of c: expected \[red, green, B-PER\].*'green'",
        ),
        ("c in [red, B-LOC]", "column 16: 'B-LOC' is not a value of c"),
        ("x == 7", r"column 10: 7 is not a value of x: expected 0\.\.4"),
        ("x != -1", "-1 is not a value of x"),
        ("x == red", "'red' is not a value of x"),
        ("c == 10**5000", "0... is not a value of c"),
        ("c == 1", "'1' is not a value of c"),
        ("c == p", "only ==, != and 'in' apply to names"),
        ("c == x", "share no value"),
        ("c < green", "got the name 'green'"),
        ("c + 1 == 2", r"whose values are \[red, green, B-PER\]"),
        ("c", "compare it, as in c == red"),
        ("not c == red", "in parentheses"),
        ("any(c = red)", "column 11: unexpected '=': write =="),
        ("c = red", "write =="),
        ("x * x == 4", "one side must be a constant"),
        ("4 % x == 0", "must be a constant"),
        ("x ** 2 == 4", "two constants"),
        ("number([c]) == 1", "a digit is an integer variable"),
        ("number(d, 2) == 1", "base must be at least 3"),
        ("table([c, x], [[red, 9]])", "column 26: 9 is not a value of x"),
        ("table([c, x], [[red]])", r"row 0 of the table has 1 values, for the variables \[c, x\]"),
        ("x in 3", "needs a list"),
        ("d == 1", "got an array"),
        ("wet <- rain", "column 9: there is no arrow <-: write rain -> wet"),
        ("all(p <- p)", "write premise -> conclusion"),
    ],
)
def test_a_bad_rule_gets_a_message_that_teaches(text, message):
    with pytest.raises(InputError, match=message):
        theory_with("p; c: [red, green, B-PER]; x: 0..4; d[2]: 0..2", text)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ("x: -1..3", "line 2, column 8: 'x' cannot be negative"),
        ("x: 5..3", "lower bound comes first"),
        ("x: 0-9", "as in 0..9"),
        ("x[2]:0..9", "a plain space after the colon"),
        ("x:\xa0[a, b]", "a plain space after the colon"),
        ("x: []", "at least one value"),
        ("x: [a, a]", "'a' twice"),
        ("x: [[a]]", "a value's name"),
        ("x: 0..1; x", "line 3.*'x' is declared twice"),
        ("x: 0..1; x=1", "line 3.*two columns are named 'x=1'"),
        ("x[2, ..5]", "a sequence has one axis"),
        ("x[1..5]: 0..3", "a sequence has one axis"),
        ("p\nderived:\n  - x[..5]", "line 4.*a sequence cannot be derived"),
    ],
)
def test_a_bad_declaration_is_refused(variables, message):
    with pytest.raises(InputError, match=message):
        theory_with(variables)


@pytest.mark.parametrize(
    ("variables", "rule"),
    [
        ("x: 0..999999999999", "true"),
        ("x[1000, 1000]: 0..9", "true"),
        ("x: 0..9", "x < 10**10**10"),
        ("x: 0..9", "x < " + "9" * 20_001),
        ("x: 0..9", "any(x == i for i in 0..10**5000)"),
        ("x[2]: 0..9", "x[10**5000] == 1"),
        ("x[40]: 0..9", "number(x) % 99999999977 + number(x) % 99999999947 == 1"),
    ],
    ids=["values", "cells", "power", "digits", "loop", "index", "remainders"],
)
def test_limits_stop_runaway_values(variables, rule):
    with pytest.raises(LimitError, match=r"a\.yaml, line"):
        theory_with(variables, rule)


def test_python_slips_are_refused():
    colour, a, tag = (
        semc.categorical("colour", "red green"),
        semc.integer("a", 0, 9, 2),
        semc.sequence("t", 3),
    )
    for slip, message in [
        (lambda: colour == "blue", r"expected \[red, green\]"),
        (lambda: a == 1, "one variable at a time"),
        (lambda: a[0] == 10, r"expected 0\.\.9"),
        (lambda: theory_of(a[0] == 1, derived=a[1]), "whole and in order"),
        (lambda: theory_of(a[0] == 1, derived="aa"), "did you mean 'a'"),
        (lambda: theory_of(a[0] == 1, [colour]), "use 'a', which is not in"),
        (lambda: theory_of([tag[0], colour == "red"], hidden=tag), "cannot be derived or hidden"),
        (lambda: theory_of([a[0] == 1, semc.integer("a", 0, 3) == 1]), "declared twice"),
        (lambda: semc.categorical("c", {"red", "green"}), "in order"),
    ]:
        with pytest.raises(InputError, match=message):
            slip()


@pytest.mark.parametrize(
    "text",
    [
        "number(d) + 2*x - (y - 1) == 12",
        "(x + y) % 3 != d[0] // 2",
        "not (x == 1) or y in [2, 3] and x not in 1..2",
        'c == "B-PER" -> all_different(d[1:], x)',
        "table([c, x], [[red, 1], [green, 2]])",
        "sum(d) + (x > 2) >= 3",
        'regular(d, "0 (1 | 2)*") and p',
    ],
)
def test_formulas_print_as_they_are_written_even_once_pickled(text):
    formula = theory_with(f"{INTEGERS}; c: [red, green, B-PER]", text).rules[0].formula
    assert str(formula) == repr(formula) == repr(pickle.loads(pickle.dumps(formula))) == text


def test_numpy_values_work_on_either_side():
    x, y = semc.integer("x", 0, 3), semc.integer("y", 0, 3)
    rule = (np.int64(2) == x) | (np.int64(2) * y == 6) | semc.table([x, y], np.array([[0, 1]]))
    assert_means(theory_of(rule), lambda x, y: x == 2 or y == 3 or (x, y) == (0, 1))


def test_deep_sums_pickle_and_copy():
    x = semc.integer("x", 0, 1, shape=3000)
    for twin in (pickle.loads(pickle.dumps(sum(x))), copy.deepcopy(sum(x))):
        assert len((twin <= 3).addends) == 3000


def test_html_shows_rules_and_sizes_and_escapes_what_users_wrote():
    more = "scores:\n  <i>: {formula: p, weight: 2}"
    theory = theory_with("p; <b>[2]: [<u>, v]", "<script>: p -> p", "{rule: p, cost: 3}", more=more)
    html = theory_html(theory, {"edges": 1200})
    assert not any(tag in html for tag in ("<script>", "<u>", "<i>", "<b>["))
    assert all(text in html for text in ("edges: 1,200", "&lt;b&gt;[2]", "p -&gt; p", "cost 3", "weight 2"))


def test_a_hierarchy_keeps_a_class_without_links():
    theory = theory_of(semc.hierarchy({"animal": None, "plant": None, "dog": "animal"}))
    assert sorted(theory.signature.outputs) == ["animal", "dog", "plant"]
    assert theory_of(semc.hierarchy({"a": None, "b": []})).signature.outputs == ("a", "b")
