from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from oracle import models, theories
from samples import read

from semc.errors import InputError, LimitError
from semc.formats.language.document import read_yaml
from semc.formats.sources.read import read_source
from semc.logic.signature import Declaration
from semc.logic.text import show
from semc.options import Options

EXAMPLES = Path(__file__).parents[1] / "constraints"


def document(text, **options):
    return read_yaml(text, Path("a.yaml"), Options(**options)).theory


def rule(text, variables="[a, b, c, 'x[3]']"):
    return document(f"variables: {variables}\nconstraints:\n  - {text}\n")


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("not a and b or c", lambda a, b, c, x: (not a and b) or c),
        ("~a & !b | c", lambda a, b, c, x: (not a and not b) or c),
        ("a or b xor c and x[0]", lambda a, b, c, x: a or b != (c and x[0])),
        ("a -> b -> c", lambda a, b, c, x: not a or not b or c),
        ("a -> b <-> c", lambda a, b, c, x: (not a or b) == c),
        ("a ^ b ^ true", lambda a, b, c, x: a == b),
        ("exactly(2, a, x[1:], not b)", lambda a, b, c, x: a + x[1] + x[2] + (not b) == 2),
        ("at_least(4, x) or at_most(-1, x)", lambda a, b, c, x: False),
        ("3*a - b*2 + 1 > 2*(c + x[0])", lambda a, b, c, x: 3 * a - 2 * b + 1 > 2 * (c + x[0])),
        ("not a + b <= 1", lambda a, b, c, x: (not a) + b <= 1),
        ("1 <= sum(x) < 3 and a != b", lambda a, b, c, x: 1 <= sum(x) < 3 and a != b),
        ("sum((i + 1) * x[i] for i in range(3)) == 3", lambda a, b, c, x: x[0] + 2 * x[1] + 3 * x[2] == 3),
        ("all(x[i] -> x[(i + 1) % 3] for i in range(3))", lambda a, b, c, x: len(set(x)) == 1),
        ("any(x[i] & x[j] for i in range(3) for j in range(3) if i < j)", lambda a, b, c, x: sum(x) > 1),
        ("all(x[i] for i in range(3) if not (i == 1) and i // 2 == 0)", lambda a, b, c, x: x[0]),
        ("all(p -> q for p, q in [[a, b], [b, c]])", lambda a, b, c, x: a <= b <= c),
        ("at_most(1, a, not v for v in x)", lambda a, b, c, x: a + 3 - sum(x) <= 1),
        ("path([[0, 1], [1, 2], [0, 2]], x, [0, 2])", lambda a, b, c, x: x in ((1, 1, 0), (0, 0, 1))),
    ],
)
def test_formulas_mean_what_python_says(text, meaning):
    assert models(rule(text)) == [s for s in product((0, 1), repeat=6) if meaning(*s[:3], s[3:])]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(theories(max_variables=5))
def test_shown_formulas_read_back_with_the_same_meaning(theory):
    first = theory.rules[0]
    written = rule(f"({show(first.formula, 10**6)})", f"[{', '.join(theory.signature.outputs)}]")
    assert models(written) == models(replace(theory, rules=(first,)))


def test_yaml_words_and_quoted_names_stay_names():
    theory = document(
        "variables: [on, no, null, 010, Cream Cheese]\n"
        'constraints:\n  - on & no & null & "010"\n  - "Cream Cheese"\n'
    )
    assert theory.signature.outputs == ("on", "no", "null", "010", "Cream Cheese")
    assert models(theory) == [(1,) * 5]


def test_rules_keep_their_names_and_lines_and_includes_are_listed(tmp_path):
    source = read(tmp_path, "a.yaml")
    assert [(r.name, r.line) for r in source.theory.rules[:2]] == [("ranking", 9), ("route", 10)]
    assert source.theory.signature.declarations == {
        "rank": Declaration(0, (2, 2)),
        "edge": Declaration(4, (4,)),
    }
    assert source.theory.signature.outputs[-3:] == ("Cream Cheese", "dog", "animal")
    assert list(source.includes) == ["classes.csv"]


def test_a_hierarchy_uses_declared_classes_and_lends_the_rest_to_every_rule(tmp_path):
    text = 'variables: [animal]\nconstraints:\n  - dog\n  - hierarchy("classes.csv")\n'
    theory = read(tmp_path, "b.yaml", text).theory
    assert (theory.signature.outputs, models(theory)) == (("animal", "dog"), [(1, 1)])


def test_a_hierarchy_is_no_graph():
    with pytest.raises(InputError, match="line 3"):
        document('variables: [a]\ngraphs:\n  g: hierarchy("a.csv")\n')


def test_a_graph_can_be_a_csv_file(tmp_path):
    (tmp_path / "roads.csv").write_text("from;to\n0;1\n1;2\n")
    text = "variables: [a, b]\ngraphs: {g: roads.csv}\nconstraints: path(g, [a, b], [0, 2])\n"
    source = read(tmp_path, "b.yaml", text)
    assert (models(source.theory), list(source.includes)) == ([(1, 1)], ["roads.csv"])


def test_the_option_supplies_variables_that_the_file_lacks():
    assert models(document("constraints: [x2]", variables=2)) == [(0, 1), (1, 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a or bb", r"line 3, column 10: unknown name 'bb'; did you mean 'b'\?\n.*\n {11}\^"),
        ("'a or bb'", "line 3, column 11"),
        ("|\n    a or\n      bb", "line 5, column 7"),
        ("exactly_on(x)", "did you mean 'exactly_one'"),
        ("x[3]", r"column 7: x has shape \[3\]"),
        ("all(x[i - 1] for i in range(3))", "index -1 is negative"),
        ("x -> a", "got an array"),
        ("a + b", "compare it"),
        ("a * b <= 1", "not linear"),
        ("0.5*a <= 1", "must be integers"),
        ("a order", "expected an operator"),
        ("a => b", "-> for 'implies'"),
        ("(a or b", "before its '\\(' is closed"),
        ("at_most(a, b)", "the count comes first"),
        ("permutation(x)", "square"),
        ("path(grid(2, 2), x, [0, 3])", "4 edges"),
        ("all(x[i] for i in range(3) if a)", "must compare integers"),
        ("x[1 // 0]", "division by zero"),
        ("! a", "leading '!'"),
        ("!a or b", "leading '!'"),
        ("!a & b", "leading '!'"),
        ('"a" -> b', "in parentheses"),
        ("any(x[0: 2])", "drop the space"),
        ('hierarchy("absent.csv")', "line 3.*absent.csv: cannot read"),
    ],
)
def test_a_bad_formula_gets_a_message_that_teaches(text, message):
    with pytest.raises(InputError, match=message):
        rule(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("variables: [a]\nconstraint: [a]", "line 2.*did you mean 'constraints'"),
        ("variables: [a]\nconstraints:\n  r: a\n  r: not a", "line 4.*twice, first on line 3"),
        ("variables: [a]\nconstraints:\n  r: a\n  s:\xa0a\n  t: a", "no-break space"),
        ("variables: [a, a]\nconstraints: []", "declared twice"),
        ("variables: [x[3]]\nconstraints: []", "one item a line"),
        ("variables: [a]\nconstraints: [a]\n---\nconstraints: [not a]", "one YAML document"),
        ("variables: [a]\nconstraints: &c [*c]", "no finished value"),
        (
            "variables: [a]\ngraphs: {g: [[0, 1], [1, 0]]}\nconstraints: path(g, [a, a], [0, 1])",
            "listed twice",
        ),
    ],
)
def test_a_bad_document_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        document(text)


@pytest.mark.parametrize(
    "text",
    [
        "not " * 300 + "a",
        "all(a for i in range(99999999999))",
        "all(a for i in range(2) for j in range(9999999))",
        "all(any(v) for v in [x] " + "for v in [[v, v, v]] " * 40 + ")",
        "all(s <= 1 for s in [a + b] " + "for s in [s + s] " * 40 + ")",
        "99999999999999999999999*a <= 1",
        "path(grid(99999, 99999), x, x)",
        "[" * 300 + "]" * 300,
        "&a0 a\n" + "".join(f"  - &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(9)),
    ],
    ids=["nesting", "range", "loops", "shared lists", "shared sums", "integer", "grid", "lists", "aliases"],
)
def test_limits_stop_runaway_rules(text):
    with pytest.raises(LimitError, match=r"a\.yaml, line"):
        rule(text)


def test_long_chains_and_the_deepest_nesting_allowed_need_no_deep_stack():
    assert len(rule(" & ".join("a" * 5000)).rules[0].formula.args) == 5000
    assert show(rule("(a & " * 198 + "b" + ")" * 198).rules[0].formula).startswith("a and a")


@pytest.mark.parametrize(
    ("name", "count"), [("alpha.cnf", 3), ("alpha2.yaml", 6), ("alpha3.yaml", 2), ("budget.yaml", 12)]
)
def test_the_small_examples_have_their_model_counts(name, count):
    assert len(models(read_source(EXAMPLES / name, Options()).theory)) == count


def test_a_hierarchy_takes_its_reading_options_as_keywords(tmp_path):
    (tmp_path / "links.csv").write_text("dog,animal\ncat,animal\n")

    def count(keywords):
        return len(
            models(read(tmp_path, "b.yaml", f'constraints: hierarchy("links.csv", {keywords})').theory)
        )

    assert count("header=false, child_column=1, parent_column=2") == 5
    with pytest.raises(InputError, match=r"line 1, column 14.*heder"):
        count("heder=false")
    with pytest.raises(InputError, match="a quoted file name, then options"):
        count("header=1 + 1")
