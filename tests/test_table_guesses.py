"""Tables that could be read in two ways, and rows out that line up with rows in."""

from pathlib import Path

import numpy as np
import pytest
from commands import run, run_json
from numpy.testing import assert_allclose

import semc
from semc.formats.tables import csv as table_csv
from semc.formats.tables.read import read_examples

MODEL = Path(__file__).parent / "data" / "model-v1.safetensors"
TWO_ROWS = [[0.2, 0.5, 0.9], [0.1, 0.7, 0.3]]
FILMS = (
    'text\tlogic\tml\tnesy / "Great film\t.2\t.5\t.9 / ok\t.1\t.7\t.3 / so bad"\t.2\t.5\t.9 / x\t.1\t.7\t.3'
)


@pytest.fixture(scope="module")
def alpha():
    return semc.compile(semc.exactly_one(semc.variables("logic ml nesy")))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, alpha):
    monkeypatch.chdir(tmp_path)
    alpha.save("r.semc")


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("0,1,2 / 0.2,0.5,0.9 / 0.1,0.7,0.3", ["--logits", "--header"], TWO_ROWS),
        ("0,1,2 / 0.2,0.5,0.9 / 0.1,0.7,0.3", ["--logits", "--no-header"], [[0, 1, 2], *TWO_ROWS]),
        ("0,1,2 / 0.2,0.5,0.9 / 0.1,0.7,0.3", ["--probs"], TWO_ROWS),
        (",0,1,2 / 0,0.2,0.5,0.9 / 1,0.1,0.7,0.3", ["--logits"], TWO_ROWS),
        ("Run 1,, / p,q,r / 0.2,0.5,0.9 / 0.1,0.7,0.3", ["--probs", "--header"], TWO_ROWS),
        ("tags,logic,ml,nesy / Action|Comedy,.2,.5,.9 / Drama|War,.1,.7,.3", ["--probs"], TWO_ROWS),
        ("a;b,logic,ml,nesy / x;y;z,.2,.5,.9 / u\tv;w,.1,.7,.3", ["--probs"], TWO_ROWS),
        ("nesy:ml:logic / .9:.5:.2 / .3:.7:.1", ["--probs", "--separator", ":"], TWO_ROWS),
        ("id logic ml nesy / a .2 .5 .9 / b  .1 .7 .3", ["--probs"], TWO_ROWS),
        (FILMS, ["--probs", "--no-quotes"], TWO_ROWS * 2),
        (FILMS, ["--probs", "--quotes"], TWO_ROWS),
        ('text,logic,ml,nesy / "a, b, c, d / e, f, g, h",.2,.5,.9 / 5" disk,.1,.7,.3', ["--probs"], TWO_ROWS),
        ('text,logic,ml,nesy / 3" disk,.2,.5,.9 / 5" disk,.1,.7,.3', ["--probs"], TWO_ROWS),
        ("# logic,ml,nesy / 0.2,0.5,0.9", ["--probs"], TWO_ROWS[:1]),
        ("# run 7 / # nesy ml logic / 0.9 0.5 0.2", ["--probs"], TWO_ROWS[:1]),
        ("Run 7,, / ,, / 0.2,0.5,0.9", ["--probs"], TWO_ROWS[:1]),
        ("Outputs of run 7 /  / 0.2,0.5,0.9", ["--probs"], TWO_ROWS[:1]),
        ("# nesy ml logic / 0.9,0.5,0.2", ["--probs"], TWO_ROWS[:1]),
        ("# nesy, ml, logic / 0.9 0.5 0.2", ["--probs"], TWO_ROWS[:1]),
        ("0,2;0,5;1", ["--probs"], [[0.2, 0.5, 1]]),
        ("1, 0, 0", ["--probs"], [[1, 0, 0]]),
        ("# my outputs / 0.2,0.5,0.9", ["--probs"], TWO_ROWS[:1]),
        ("2024 / #,logic,ml,nesy / 1,0.2,0.5,0.9", ["--probs"], TWO_ROWS[:1]),
        ("id,logic,ml,nesy / a,.2,.5,.9 / mean,.1,.7,.3", ["--probs"], TWO_ROWS),
        ("logic,ml,nesy /  / .2,.5,.9 /  / .1,.7,.3 / ,, / ,,", ["--probs"], TWO_ROWS),
        ("logic,ml,nesy / .2,.5,.9 / ,, / .1,.7,.3", ["--probs", "--skip-empty-rows"], TWO_ROWS),
    ],
)
def test_a_table_gives_its_rows(write, alpha, text, options, rows):
    found = run_json("eval", "r.semc", options[0], write("p.csv", text), *options[1:])
    assert_allclose(found["loss"], alpha.loss(**{options[0][2:]: np.array(rows, float)}))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0,1,2 / 0.2,0.5,0.9 / 0.1,0.7,0.3", ["line 1", "--no-header or --header"]),
        ("1;2;3 / 0,2;0,5;0,9", ["line 1", "--no-header or --header"]),
        ("p,q,r / 0.2,0.5,0.9", ["no column for variable 'logic'", "--header"]),
        ("# p,q,r / 0.2,0.5,0.9", ["no column for variable 'logic'", "--header"]),
        (FILMS, ["line 2", "line 4", "--no-quotes"]),
        ('logic,ml,nesy,text / .2,.5,.9,"Great / .1,.7,.3,bad"', ["line 2", "line 3", "--no-quotes"]),
        ('logic,ml,nesy,text / .2,.5,.9,"Great / .1,.7,.3,bad', ["line 2", "--no-quotes"]),
        ("logic,ml,nesy / .2,.5,.9 / ,, / .1,.7,.3", ["line 3", "--skip-empty-rows"]),
        ("#DIV/0!,0.5,0.9 / 0.2,0.5,0.9", ["line 1, column 1", "not a number"]),
        ("nesy ml logik / 0.9,0.5,0.2", ["did you mean 'logik'"]),
        ("0 1 2 / 0.2 0.5 0.9", ["--no-header or --header"]),
        (",, / .2,.5,.9", ["line 1", "--skip-empty-rows"]),
        (
            "id,logic,ml,nesy / a,.2,.5,.9 / b,.1,.7,.3 / Mean,.15,.6,.6 / std,.05,.1,.3",
            ["line 4", "summary"],
        ),
        ("x;logic;ml;nesy;x,logic,ml,nesy,x / 1;1;1;1;1,0,0,0,0", ["--separator"]),
    ],
)
def test_a_table_with_two_readings_says_what_settles_it(write, text, words):
    message = run("eval", "r.semc", "--logits", write("p.csv", text), status=2).stderr
    assert all(word in message for word in words), message


def test_an_option_for_text_is_refused_elsewhere():
    np.save("p.npy", TWO_ROWS)
    assert "--header is for" in run("eval", "r.semc", "--probs", "p.npy", "--header", status=2).stderr
    assert "--no-quotes is for" in run("eval", "r.semc", "-p", "0,0,1", "--no-quotes", status=2).stderr
    assert "--no-header is for" in run("train", "--no-header", status=2).stderr
    assert (
        "contradicts" in run("eval", "r.semc", "-p", "0,0,1", "--given=ml=1", "--given=ml=0", status=2).stderr
    )


def test_a_row_of_missing_values_keeps_its_place(write):
    rows = write("rows.csv", "x,y / 0,2 / , / 1.7,-1")
    states = run_json("apply", MODEL, rows)["states"]
    assert (len(states), states[0], states[2]) == (3, [1, 0, 0], [0, 0, 1])
    assert "from row 2" in run("apply", MODEL, rows).stderr
    assert run_json("apply", MODEL, rows, "--skip-empty-rows")["states"] == states[::2]
    labels = write("labels.csv", "logic,ml,nesy / 1,0,0 / ,, / 1,1,0")
    assert run_json("audit", "r.semc", labels, status=1)["violating_rows"] == [3]
    assert "no label: 1, from row 2" in run("audit", "r.semc", labels, status=1).stderr


@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize("block_bytes", [30, 2**24])
def test_random_gaps_and_blank_lines_never_shift_a_row(monkeypatch, width, block_bytes):
    monkeypatch.setattr(table_csv, "BLOCK_BYTES", block_bytes)
    rng, names = np.random.default_rng(width), list("xyz"[:width])
    for _ in range(20):
        values = np.where(rng.random((12, width)) < 0.5, np.nan, rng.integers(9, size=(12, width)))
        values[-1] = 1  # blank lines at the end are no rows
        lines = [
            ",".join(rng.choice(["", "", "?", '""']) if np.isnan(x) else str(x) for x in row)
            for row in values
        ]
        text = "".join(line + "\n" * rng.integers(1, 3 if width > 1 else 2) for line in lines)
        Path("rows.csv").write_text(",".join(names) + "\n" + text + "\n")
        np.testing.assert_equal(read_examples(Path("rows.csv"), [], names).features, values)


def train(write, header, row, *options, data="{path: rows.csv}"):
    write(
        "rows.csv", " / ".join([header, *(f"{row(n)},{n % 2},{1 - n % 2},0" for n in range(20))]).lstrip(" /")
    )
    write(
        "c.yaml",
        f"constraint: r.semc / data: {data} / methods: [baseline] / seeds: 1 / training: {{epochs: 1}}",
    )
    return run("train", "c.yaml", *options)


def test_an_id_is_no_feature_unless_listed(write):
    assert "'id' looks like an id" in train(write, "id,size,logic,ml,nesy", lambda n: f"{n},{n % 3}").stderr
    listed = "{path: rows.csv, features: [id, size]}"
    assert "id" not in train(write, "id,size,logic,ml,nesy", lambda n: f"{n},1", data=listed).stderr.split(
        "'"
    )
    header = "Unnamed: 0,userId,Patient ID,index,has_id,width,Id,row"
    rows = write("x.csv", f"{header} / 0,u1,7,5,0,1,0.5,1 / 1,u2,7,6,1,2,0.7,1 / 2,u3,8,7,1,3,0.1,2")
    assert read_examples(rows, [], None).feature_names == ("has_id", "width", "Id", "row")
    assert "Patient ID" in read_examples(rows, [], None, also=["Patient ID"]).feature_names


def test_a_column_of_words_is_left_out_with_a_note(write):
    assert "'town' holds text" in train(write, "town,size,logic,ml,nesy", lambda n: f"Ely,{n}").stderr
    write("rows.csv", "price,logic,ml,nesy / $5,1,0,0")
    assert "'$5' is not a number" in run("train", "c.yaml", status=2).stderr


def test_a_config_says_how_to_read_its_table(write):
    data = "{path: rows.csv, header: false, separator: comma}"
    assert "12 to train on" in train(write, "", lambda n: f"{n},1", data=data).stderr
    assert "12 to train on" in train(write, "", lambda n: f"{n},1", "--no-header").stderr
    assert "--no-header" in run("train", "c.yaml", status=2).stderr
    assert "cannot separate" in run("train", "c.yaml", "--set", "data.separator=ab", status=2).stderr
