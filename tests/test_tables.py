import io
import sys
from pathlib import Path

import numpy as np
import pytest
from samples import TABLE

from semc.errors import InputError
from semc.formats.tables import csv as table_csv
from semc.formats.tables.columns import LOGIT, PROBABILITY
from semc.formats.tables.options import TableOptions
from semc.formats.tables.read import read_batches, read_examples
from semc.formats.tables.write import write_batches


def rows(path, variables=("a", "b"), content=LOGIT, **options):
    batches = list(read_batches(Path(path), variables, content, TableOptions(**options)))
    assert all(batch.flags.c_contiguous and batch.dtype == np.float64 for batch in batches)
    return np.concatenate(batches).tolist()


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "p.csv").write_bytes(text.encode())
        return tmp_path / "p.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "0.5,0.25\n0,1",
        "0.5 0.25\n0 1\n",
        'id,b,a\n"x,\ny",0.25,0.5\nz,1,0\n',
        "\ufeffa;b\r\n0,5;0,25\r\n0;1\r\n",
        "sep=;\na;b\n0.5;0.25\n0;1\n",
        "Run 3, final\n\n A \tB\n0.5\t0.25\n\n0\t1\n\t\n\n",
        "a,b,\r0.5, 0.25 ,\rFALSE,TRUE,\r",
        '"a","b"\n"0,5","0,25"\n"0","1"\n',
    ],
)
def test_csv_as_spreadsheets_save_it_reads_alike(saved, text):
    assert rows(saved(text)) == [[0.5, 0.25], [0, 1]]


@pytest.mark.parametrize("header", ['"r[0,1]","r[0,0]"', "r[0,1],r[0,0]", '"r[0, 1]","R[0, 0]"'])
def test_array_names_match_with_or_without_quotes(saved, header):
    assert rows(saved(f"{header}\n1,0\n"), ["r[0,0]", "r[0,1]"]) == [[0, 1]]


def test_a_header_may_be_made_of_numeric_names(saved):
    assert rows(saved("02,01\n1,0\n"), ["01", "02"]) == [[0, 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("b,a\n\n0,1\n0,2.3\n", "line 4, column 2: 2.3 is not a probability"),
        ("a,b\n0,x\n", "line 2, column 2: 'x' is not a number"),
        ("0,x\n", "line 1, column 2: 'x' is not a number"),
        ("a,b\n0,\n", "line 2, column 2: the cell is empty"),
        ("a,b\n0,NaN\n", "line 2, column 2"),
        ("a,b\n0,1\n0,5,0,5\n", "line 3: expected 2 cells, and found 4"),
        ("a,b\n0,5,0,5\n", "line 2: expected 2 cells, and found 4"),
        ("a,b,id\n0,1,x\n0,1\n", "line 3: expected 3 cells, and found 2"),
        ("a;b\n0,5;1.000\n", "line 2, column 2.*thousands"),
        ("a\tb\n1,000\t0\n", "line 2, column 1.*thousands"),
        ("id,a,b\nx,0,1\nTotal,0,1\n\n", "line 3.*summary"),
        ("id,a,b\nx,0,1\nMean,0,1", "line 3.*summary"),
        ("a,bb\n0,1\n", "no column for variable 'b'; did you mean 'bb'"),
        ("a,b,a\n0,1,0\n", "column 3: a second column for 'a'"),
        ("0,1,1\n", "expected 2 values"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_bad_csv_is_refused_with_its_place(saved, text, message):
    with pytest.raises(InputError, match=message):
        rows(saved(text), content=PROBABILITY)


def test_a_long_file_comes_in_batches_and_its_faults_keep_their_lines(saved, monkeypatch):
    monkeypatch.setattr(table_csv, "BLOCK_BYTES", 100)
    text = "a,b,note\n" + '0.5,1,\n\n0,1,"two\nlines"\n' * 20 + "0.5,1,x\n\n" * 40
    assert len(list(read_batches(saved(text), "ab"))) > 5
    assert len(rows(saved(text))) == 80
    with pytest.raises(InputError, match="line 162, column 1"):
        rows(saved(text + "7,1,x\n"), content=PROBABILITY)


def test_a_dash_reads_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TABLE.encode())))
    assert rows("-") == [[0.5, 0.25], [0, 1], [0.75, 0.001]]


def test_named_columns_keep_gaps_as_nan(saved):
    values = read_examples(
        saved("Title,,\nx,y,label\n1,?,0\n\n,NA,1\n?,?,?\n"), [], ["x", "y", "label"]
    ).features
    np.testing.assert_array_equal(values, [[1, np.nan, 0], [np.nan, np.nan, 1], [np.nan] * 3])


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.npy"])
def test_written_tables_read_back_exactly(tmp_path, name):
    columns = ["=1+1", "-x", "'@y", "r[0,1]"]
    values = np.random.default_rng(0).normal(size=(12, 4)) * [1, 1e-300, 1e300, np.inf]
    assert write_batches(tmp_path / name, columns, [values[:5], values[5:]]) == 12
    assert rows(tmp_path / name, columns) == values.tolist()


def test_names_that_look_like_formulas_are_written_as_text(tmp_path):
    write_batches(tmp_path / "out.csv", ["=1+1", "b"], [np.array([[True, False]])])
    assert (tmp_path / "out.csv").read_text() == "'=1+1,b\n1,0\n"


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[{}, {}]]), "of numbers"),
        (np.zeros((2, 3)), "expected 2 columns"),
        (np.array([[0, 0], [0, 2.5]]), "row 2, column 2: 2.5 is not a probability"),
        (np.array([np.nan, 0]), "row 1, column 1: nan is not a number"),
    ],
)
def test_bad_npy_files_are_refused(tmp_path, array, message):
    np.save(tmp_path / "p.npy", array)
    with pytest.raises(InputError, match=message):
        rows(tmp_path / "p.npy", content=PROBABILITY)
