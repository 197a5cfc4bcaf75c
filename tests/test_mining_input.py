"""`semc mine` on files, and `semc.mine` and `semc.audit` on what Python callers hold."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from commands import run, run_json
from numpy.testing import assert_array_equal

import semc
from semc.formats.tables.in_memory import survey_table
from semc.formats.tables.states import read_states
from semc.formats.tables.survey import survey_file

ROWS = [
    ("1", "red", "1"),
    ("1", "green", "1"),
    ("0", "green", "1"),
    ("0", "blue", "0"),
    ("1", "blue", "0"),
] * 60
RULES = [
    'at_most_one(colour == "blue", warm)',
    'colour == "green" -> warm',
    'colour == "red" -> sunny',
    'colour == "red" -> warm',
]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(text, name="labels.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def csv_text(rows=ROWS, header=("sunny", "colour", "warm"), separator=","):
    return "".join(separator.join(row) + "\n" for row in ([header] if header else []) + list(rows))


def rules_of(*arguments, **options):
    return sorted(rule["rule"] for rule in run_json("mine", *arguments, **options)["rules"])


def test_the_file_that_is_written_compiles_to_the_label_sets_and_passes_an_audit():
    result = run("mine", written(csv_text()), "-o", "rules.yaml")
    assert "4 rules from 300 rows" in result.stderr and "0 of 300 held-out" in result.stderr
    assert run("mine", "labels.csv").stdout == Path("rules.yaml").read_text()
    assert (
        'colour=red implies sunny: colour == "red" -> sunny  # support 60' in Path("rules.yaml").read_text()
    )
    assert semc.compile("rules.yaml").model_count == 5
    run("audit", "rules.yaml", "labels.csv")
    assert "overwrite the input" in run("mine", "labels.csv", "-o", "labels.csv", status=2).stderr


@pytest.mark.parametrize(
    "text",
    [
        csv_text(separator=";"),
        "\ufeffSurvey of 2024\n\n" + csv_text(separator="\t").replace("\n", "\r\n"),
        "Survey,,\n" + csv_text().replace("1,", "TRUE,").replace(",1", ",1.0").replace("0,blue", "0, blue "),
        csv_text(
            [(str(at), *row, str(at / 7)) for at, row in enumerate(ROWS)],
            ("id", "sunny", "colour", "warm", "x"),
        ),
        csv_text([(str(at), *row) for at, row in enumerate(ROWS)], ("", "sunny", "colour", "warm")),
        csv_text([*ROWS, ("", "red", "1"), ("1", "?", "-1"), ("1", "RED", "NA")]),
    ],
)
def test_tables_as_people_save_them(text):
    assert rules_of(written(text)) == rules_of("-", stdin=text) == RULES


def test_a_value_that_first_shows_late_makes_a_column_categorical():
    rows = [("0", "0"), ("1", "1"), ("0", "1")] * 50 + [("2", "0")] * 30
    assert run_json("mine", written(csv_text(rows, ("a", "b"))))["variables"] == ["a=0", "a=1", "a=2", "b"]


def test_files_without_names():
    labels = np.array([[0, 0, 1], [0, 1, 0], [1, 1, 0]] * 60)
    np.save("labels.npy", labels)
    np.savez("labels.npz", features=labels, labels=labels)
    np.savetxt("spaced.txt", labels)
    bare = csv_text(labels.astype(str), None)
    for file in (
        "labels.npy",
        "labels.npz",
        "spaced.txt",
        written(bare),
        written("0,1,2\n" + bare, "pd.csv"),
    ):
        assert rules_of(file) == ["exactly_one(y[1], y[2])", "y[0] -> y[1]"]


def test_a_first_row_that_may_be_either_is_refused():
    text = csv_text([("red", "big"), *[("green", "big"), ("blue", "small")] * 40], None)
    assert "--no-header" in run("mine", written(text), status=2).stderr
    assert run_json("mine", "labels.csv", "--no-header")["rows"] == 81


def test_columns_can_be_ignored():
    assert rules_of(written(csv_text()), "--ignore", "warm") == RULES[2:3]
    assert "'warm'" in run("mine", "labels.csv", "--ignore", "wram", status=2).stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ("a,b\n0.5,0.25\n", "no column holds labels"),
        ("a,b\n,\n?,?\n", "no row to mine"),
        ("a,b\n0,1\n1,0\n#DIV/0!,1\n", "line 4, column 1"),
        ("id,a\n7,0\n8,1\nTotal,75\n", "if this row is a summary"),
        ("a,a\n0,1\n", "second column"),
        ("y[1],y[2]\n0,1\n", "would declare an array"),
    ],
)
def test_bad_tables_are_refused(text, cause):
    assert cause in run("mine", written(text), status=2).stderr


def test_any_name_stays_text():
    names = ["no", "a: b", "#c", 'say "hi"', "it's", "7", "not", "é/ß", "x[", "{k}, v", "- z", "cost"]
    labels = np.eye(len(names), dtype=int)[np.arange(600) % len(names)]
    frame = pl.DataFrame(labels, schema=names, orient="row")
    mined = semc.mine(
        frame.with_columns(kind=pl.Series(np.where(labels[:, 0], "on", "x: y"))), estimate=False
    )
    mined.save("rules.yaml")
    alpha = semc.compile("rules.yaml")
    assert alpha.variables == list(mined.signature.outputs) and alpha.model_count == len(names)


def test_an_arff_file_with_and_without_its_hierarchy():
    header = "@RELATION r\n@ATTRIBUTE x numeric\n@ATTRIBUTE class hierarchical a,a/1,a/2,b\n@DATA\n"
    written(header + "0,a/1\n0,a/2\n0,b\n" * 50, "rows.arff")
    assert len(rules_of("rows.arff")) == 4 and len(rules_of("rows.arff", "--constraint", "rows.arff")) == 2
    run("mine", "rows.arff", "-o", "alone.yaml")
    run("mine", "rows.arff", "--constraint", "rows.arff", "-o", "added.yaml")
    run("diff", "alone.yaml", "added.yaml")
    assert "'\"a/1\" -> a'" not in run("mine", "rows.arff", "--constraint", "rows.arff", "--only-new").stdout


KNOWN = """
variables:
  - p
  - q
  - a: 0..2
  - colour: [red, green]
  - street[4]
  - tag[..2]: [O, B]
derived:
  - s: 0..3
hidden: [h]
graphs: {city: 'grid(2, 2)'}
constraints:
  sum: a + p == s
  spare: h <-> (colour == red or a == 1)
  route: path(city, street, [0, 3])
  usually: {rule: 'colour == red -> p', cost: 0.5, fixed: true}
scores:
  step: {formula: transitions(tag), weight: [[0, 1], [0.5, 0]]}
"""


@pytest.mark.parametrize("compiled", [False, True])
def test_the_file_keeps_all_that_was_known(compiled):
    semc.compile(written(KNOWN, "known.yaml")).save("known.semc")
    whole = semc.compile(written(KNOWN.replace("  sum:", "  new: p -> q\n  sum:"), "whole.yaml"))
    np.save("labels.npy", whole.sample(1000, logits=np.zeros(len(whole.variables)), seed=0))
    known = "known.semc" if compiled else "known.yaml"
    result = run_json("mine", "labels.npy", "--constraint", known, "-o", "rules.yaml")
    assert [rule["rule"] for rule in result["rules"]] == ["p -> q"]
    run("diff", "rules.yaml", "whole.yaml")


def test_a_file_that_the_known_constraint_includes_is_not_overwritten():
    written("child,parent\nsunny,warm\n", "tree.csv")
    written('constraints: [hierarchy("tree.csv")]', "known.yaml")
    arguments = ("mine", written(csv_text()), "--constraint", "known.yaml", "-o", "tree.csv")
    assert "overwrite the input" in run(*arguments, status=2).stderr


def test_frames_give_what_their_files_give():
    pd = pytest.importorskip("pandas")
    written(csv_text([*ROWS, ("", "red", "1"), ("1", "", "")]))
    frame = pd.read_csv("labels.csv")
    expected = semc.mine("labels.csv").to_yaml()
    for table in (
        frame,
        frame.convert_dtypes(),
        frame.astype({"colour": "category"}),
        pl.read_csv("labels.csv"),
    ):
        assert semc.mine(table).to_yaml() == expected


def test_an_audit_takes_frames_arrays_mappings_and_files():
    pd = pytest.importorskip("pandas")
    sunny, colour = semc.variables("sunny")[0], semc.categorical("colour", "red green")
    rules = {"red": semc.implies(colour == "red", sunny), "usually": semc.soft(sunny, 1.0)}
    frame = pd.DataFrame(
        {"note": list("abcd"), "Colour": ["red", "red", None, "green"], "sunny": [1, 0, 0, None]}
    )
    frame.to_csv("labels.csv")
    by_name = {"sunny": [1, 0, 0, -1], "colour": [0, 0, -1, 1]}
    flat = [[1, 1, 0], [0, 1, 0], [0, -1, -1], [-1, 0, 1]]
    for constraint in (rules, semc.compile(rules)):
        for labels in (
            frame,
            "labels.csv",
            by_name,
            pd.DataFrame(by_name),
            np.array([*by_name.values()]).T,
            flat,
        ):
            report = semc.audit(constraint, labels)
            assert report.broken.tolist() == [1] and report.soft[0].examples == [1, 2]
    assert repr(report).startswith("1 of 4 rows break the constraint\n  red: broken in 1")
    assert semc.audit(rules, frame[:0]).rows == semc.audit(rules, np.empty((0, 3))).rows == 0
    with pytest.raises(semc.InputError, match=r"column 'colour', position 3: 'gren' is no value.*'green'"):
        semc.audit(rules, frame.replace("green", "gren"))
    with pytest.raises(semc.InputError, match="no column for 'sunny'"):
        semc.audit(rules, frame[["Colour"]])


def test_an_audit_of_predictions():
    a, b = semc.variables("a b")
    report = semc.audit(semc.implies(a, b), probs=pl.DataFrame({"b": [0.9, 0.2], "a": [0.1, 0.7]}))
    assert report.broken.tolist() == [1]
    assert report.loss == pytest.approx(-np.log([1 - 0.1 * 0.1, 1 - 0.7 * 0.8]).mean())
    with pytest.raises(semc.InputError, match="exactly one"):
        semc.audit(a | b)


def test_the_examples_of_the_page_run():
    pytest.importorskip("sklearn")
    page, names = (Path(__file__).parent.parent / "docs" / "mining.md").read_text(encoding="utf-8"), {}
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(code, names)
    rows = [
        [1, 1, 0, 0, 0],
        [1, 1, 0, 0, 1],
        [1, 0, 1, 0, 0],
        [1, 0, 1, 0, 1],
        [0, 0, 0, 1, 0],
        [0, 0, 0, 1, 1],
    ]
    cells = np.repeat(rows, [500, 500, 500, 500, 990, 10], axis=0).astype(str)
    result = run(
        "mine", written(csv_text(cells, ("animal", "cat", "dog", "plant", "pet"))), "-o", "rules.yaml"
    )
    text = Path("rules.yaml").read_text()
    assert result.stderr in page and text[text.index("variables") :] in page, text


def test_a_value_with_a_joined_emoji_is_read_back(tmp_path):
    mechanic = "\N{MAN}\N{ZERO WIDTH JOINER}\N{WRENCH}"
    mined = semc.mine({"job": [mechanic, "cook", "cook"] * 50, "oily": [1, 0, 1] * 50})
    mined.save(tmp_path / "rules.yaml")
    alpha = semc.compile(tmp_path / "rules.yaml")
    assert f"job={mechanic}" in alpha.variables and alpha.model_count == 3


@pytest.mark.parametrize("twin", ["caf\xe9.", "\uff43af\xe9"])
def test_values_that_look_alike_stay_apart_with_a_note(twin, caplog):
    mined = semc.mine({"place": ["caf\xe9", "bar"] * 20 + [twin]}, estimate=False)
    assert len(mined.signature.outputs) == 3 and "look alike, and are two values" in caplog.text


def test_an_audit_refuses_what_it_cannot_rank():
    rule = semc.implies(*semc.variables("a b"))
    with pytest.raises(semc.InputError, match="examples must be at least 1"):
        semc.audit(rule, [[1, 0]], examples=-1)
    with pytest.raises(semc.InputError, match="probs have no rows"):
        semc.audit(rule, probs=np.zeros((0, 2)))


def test_mined_rules_export_to_onnx_as_they_are():
    to_model = pytest.importorskip("semc.onnx").to_model
    mined = semc.mine([[0, 0], [0, 1], [1, 1]] * 50, estimate=False)
    assert to_model(mined) == to_model(semc.compile(mined))


WRITERS = {
    "Booleans": "variables: [a, b, c]\nconstraints: ['a -> b']",
    "values": "variables: [{row: 1..3}, {c: [lo, hi]}]\nderived: [d]\nconstraints: ['d <-> row == 1']",
    "a sequence": "variables: [{'tag[..3]': [O, B]}]\nconstraints: ['sum(t == B for t in tag) <= 2']",
}


@pytest.mark.parametrize("source", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize("name", ["states.csv", "states.npy", "states.npy.gz"])
def test_samples_come_back_as_labels(source, name):
    alpha = semc.compile(written(source, "known.yaml"))
    alpha.save("known.semc")
    np.save("logits.npy", np.zeros((20, len(alpha.variables))))
    drawn = run_json("sample", "known.semc", "--logits", "logits.npy", "-n", 5, "--seed", 0, "-o", name)
    states = np.reshape(drawn["states"], (100, -1))
    assert_array_equal(read_states(Path(name), alpha.signature)[:, : states.shape[1]], states)
    assert run_json("audit", "known.semc", name)["violations"] == 0
    mined = run_json("mine", name)["variables"]
    assert (
        sorted(mined) == sorted(drawn["variables"]) if name.endswith("csv") else len(mined) == len(states.T)
    )


def test_an_array_that_may_hold_positions_or_their_values_is_refused():
    semc.compile(written("variables: [{'tag[..8]': [O, B]}]\nconstraints: []", "known.yaml")).save(
        "known.semc"
    )
    run("predict", "known.semc", "-p", ".9,.1,.2,.8", "-o", "states.npy")
    assert "use CSV" in run("audit", "known.semc", "states.npy", status=2).stderr


def variables_of(columns):
    """As a file and as a mapping, which must agree."""
    cells = [
        ["" if cell is None else str(cell) for cell in row] for row in zip(*columns.values(), strict=True)
    ]
    signature, states = survey_file(Path(written(csv_text(cells, list(columns)))))
    in_memory = survey_table({name: np.array(column, object) for name, column in columns.items()})
    assert signature.outputs == in_memory[0].outputs
    assert_array_equal(states, in_memory[1])
    return list(signature.outputs)


@pytest.mark.parametrize(
    ("column", "variables"),
    [
        (["none", "mild", None] * 40, ["x=mild", "x=none"]),
        ([3, 1, None, -1] * 30, ["x=1", "x=2", "x=3"]),
        ([10, 500] * 60, ["x=10", "x=500"]),
        (["caf\xe9", "cafe\u0301", "bar"] * 40, ["x=bar", "x=caf\xe9"]),
        ([f"c{at % 55:02}" for at in range(120)], [f"x=c{at:02}" for at in range(55)]),
        ([f"remark {at % 100}" for at in range(120)], []),
        ([None, None, *(f"remark {at}" for at in range(118))], []),
        ([10**20 + at % 2 for at in range(120)], []),
    ],
)
def test_what_a_column_is_taken_for(column, variables):
    assert variables_of({"a": [0, 1] * 60, "x": column}) == ["a", *variables]


def test_the_columns_of_an_array_share_their_values():
    found = variables_of({"t[0]": [0, 1] * 20, "t[1]": [2, 1] * 20})
    assert found == [f"t[{at}]={value}" for at in range(2) for value in range(3)]


def test_a_stray_cell_among_zeros_and_ones_is_named():
    text = csv_text([*[("0", "1"), ("1", "1")] * 40, ("9", "0")], ("a", "b"))
    assert re.search(r"line 82, column 1: 9 .*--constraint", run("mine", written(text), status=2).stderr)


@pytest.mark.parametrize("values", [2, 3])
def test_an_array_keeps_its_shape(values):
    labels = np.arange(120).reshape(20, 2, 3) // 6 % values
    assert survey_table(labels)[0].declarations["y"].shape == (2, 3)


def test_words_between_spaces_need_their_separator():
    written("a b\n" + "no no\nno yes\nyes yes\n" * 40)
    assert "pass --separator" in run("mine", "labels.csv").stderr
    assert rules_of("labels.csv", "--separator", "space") == ['a == "yes" -> b == "yes"']


def test_a_known_rule_keeps_a_name_that_its_text_starts_with():
    known = semc.compile(written("variables: ['r[2, 2]']\nconstraints: {p: permutation(r)}", "known.yaml"))
    semc.mine([[1, 0, 0, 1], [0, 1, 1, 0]] * 10, known).save("rules.yaml")
    assert [rule.name for rule in semc.compile("rules.yaml").theory.rules] == ["p"]
