import bz2
import gzip
import hashlib
import lzma
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from oracle import cnf_theories, models
from samples import SOURCES, read

from semc import limits
from semc.errors import InputError, LimitError
from semc.formats import names
from semc.formats.sources.dimacs import read_dimacs
from semc.formats.sources.read import read_source
from semc.options import Options


def cnf(text, **options):
    return read_dimacs(text.replace(" / ", "\n") + "\n", "a.cnf", Options(**options))


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("p cnf 3 0", 8),
        ("p cnf 3 1 / -2 0", 4),
        ("p cnf 2 2 / 2 0 / -2 0", 0),
        ("p cnf 2 1 / 0", 0),
        ("p cnf 2 1 / 1 2 0 / % / 0", 3),
        ("p cnf 3 2 / 1 /   c in the middle / \t2 0 -3 0", 3),
        ("p  cnf 2 2  / 1 1 0 / 2 -2 0", 2),
        ("p cnf 3 1 / x1 2 -3 0", 4),
        ("p cnf 3 1 / x 1 2 0 / 1 0", 2),
        ("p cnf 3 2 / c p show 1 0 / 2 0 / -1 3 0", 2),
        ("c ind 1 2 0 / p cnf 3 3 / -3 1 0 / -3 2 0 / 3 -1 -2 0", 4),
        ("c ind 1 0 / c ind 2 0 / p cnf 3 1 / x1 2 3 0", 4),
        ("p pcnf 3 1 1 / vp 1 0 / 1 2 3 0", 2),
        ("c ind set follows / c weights are below / p cnf 2 1 / 1 2 0", 3),
    ],
)
def test_files_have_their_model_counts_and_no_notes(text, count):
    source = cnf(text)
    assert (len(models(source.theory)), source.notes) == (count, ())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p cnf 2 1 / 1 3 0", "line 2: variable 3"),
        ("p cnf 2 1 / x1 3 0", "line 2: variable 3"),
        ("p cnf 3 5 / 1 2 0", "5 clauses, but the file has 1.*--ignore-header"),
        ("p cnf 2 1 / 1 two 0", "line 2, column 3.*'two'"),
        ("p cnf 2 1 / 1 - 2 0", "line 2, column 3"),
        ("p cnf 2 1 / 1-2 0", "line 2, column 1"),
        ("p cnf 2 1 / 18446744073709551617 0", "line 2"),
        ("p dnf 2 1 / 1 0", "expected the header"),
        ("p wcnf 2 1 / 5 1 0", "MaxSAT"),
        ("p wcnf 2 1 / 1 2 0", "MaxSAT"),
        ("p wcnf 2 1 9 / 9 1 0", "MaxSAT"),
        ("h 1 2 0 / 3 -1 0", "MaxSAT"),
        ("c ind 1 0 / p cnf 3 1 / 1 2 3 0", "line 1: .*--project.*--no-project"),
        ("c ind 1 0 / p cnf 3 1 / x1 2 3 0", "do not determine"),
        ("c weights 1 2 3 / p cnf 2 0", "two weights for each of 2"),
        ("p cnf 1 0 / w 1 0.5 / w 1 0.6", "line 3.*another weight"),
        ("p cnf 2 1 / p cnf 3 1 / 1 0", "second header"),
        ("p cnf 1 0 / w 1 nan", "line 2.*finite"),
        ("1 2 0", "no 'p cnf"),
    ],
)
def test_faults_are_named_with_their_place(text, message):
    with pytest.raises(InputError, match=message):
        cnf(text)


def test_surplus_clauses_are_kept_with_a_note():
    source = cnf("p cnf 3 1 / 1 2 0 / 1 3 0")
    assert len(models(source.theory)) == 5
    assert "header declares 1 clause," in source.notes[0]


def test_ignore_header_accepts_too_few_clauses():
    assert len(models(cnf("p cnf 3 5 / 1 2 0", ignore_header=True).theory)) == 6


def test_clauses_stay_as_written_with_the_line_they_start_on():
    clauses = cnf("c x / p cnf 3 3 / 1 1 / -2 0 3 0 /  / -3 3").theory.clauses
    assert (list(clauses), clauses.lines.tolist()) == ([[1, 1, -2], [3], [-3, 3]], [3, 4, 6])


def test_hidden_variables_come_last():
    theory = cnf("p cnf 3 1 / c p show 3 0 / c p weight 3 0.25 0 / 1 -3 0").theory
    assert (theory.signature.outputs, theory.signature.hidden, list(theory.clauses)) == (
        ("x3",),
        ("x1", "x2"),
        [[2, -1]],
    )
    assert theory.signature.file_weights.tolist() == [[0.25, 0.75]]


@pytest.mark.parametrize(
    ("comments", "expected"),
    [
        ("c 1 Bread / c 2 Cream Cheese ", ("Bread", "Cream Cheese")),
        ("c 2 inputs", ("x1", "x2")),
        ("c 2 inputs / c 1 a / c 2 b", ("a", "b")),
        ("c varname 2 y", ("x1", "y")),
        ("c 1 same / c 2 same", ("x1", "x2")),
    ],
)
def test_comments_are_names_only_when_they_look_like_a_list_of_names(comments, expected):
    assert cnf(f"{comments} / p cnf 2 0").theory.signature.outputs == expected


def test_the_user_can_name_the_variables():
    assert cnf("p cnf 2 0", variables=("a", "b")).theory.signature.outputs == ("a", "b")
    with pytest.raises(InputError, match="has 2 variables, but --variables gives 1"):
        cnf("p cnf 2 0", variables=("a",))


def test_both_forms_of_weights_are_read():
    assert cnf("p cnf 3 0 / w 1 0.25 / w 2 -1").theory.signature.file_weights.tolist() == [
        [0.25, 0.75],
        [1, 1],
        [0.5, 0.5],
    ]
    weights = cnf("p cnf 2 0 / c p weight 1 2 0 / c p weight -1 1/4 0").theory.signature.file_weights
    assert weights.tolist() == [[2, 0.25], [1, 1]]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(cnf_theories())
def test_written_clauses_read_back(theory):
    body = "".join(f" / {' '.join(map(str, clause))} 0" for clause in theory.clauses)
    header = f"p cnf {len(theory.signature.outputs)} {len(theory.clauses)}"
    assert list(cnf(header + body).theory.clauses) == list(theory.clauses)


@pytest.mark.parametrize(("suffix", "codec"), [(".CNF.GZ", gzip), (".cnf.bz2", bz2), (".txt.xz", lzma)])
def test_compressed_windows_files_read_alike_and_damaged_ones_are_refused(tmp_path, suffix, codec):
    stored = codec.compress(SOURCES["a.cnf"].replace("\n", "\r\n").encode("utf-8-sig"))
    path = tmp_path / f"b{suffix}"
    path.write_bytes(stored)
    source = read_source(path, Options())
    assert source.theory.signature.outputs == ("rain", "wet grass", "sun")
    assert models(source.theory) == models(read(tmp_path, "a.cnf").theory)
    assert source.sha256 == hashlib.sha256(stored).hexdigest()
    path.write_bytes(stored[:-9])
    with pytest.raises(InputError, match="cannot read"):
        read_source(path, Options())


def test_sizes_past_the_limits_are_refused(tmp_path, monkeypatch):
    with pytest.raises(LimitError):
        cnf("p cnf 99999999999 0")
    monkeypatch.setattr(limits, "FILE_BYTES", limits.Limit(1000, "bytes"))
    (tmp_path / "a.cnf.gz").write_bytes(gzip.compress(b" " * 2000))
    with pytest.raises(LimitError):
        read_source(tmp_path / "a.cnf.gz", Options())


@pytest.mark.parametrize("name", SOURCES)
def test_content_tells_the_format_when_the_suffix_does_not(tmp_path, name):
    assert (
        read(tmp_path, "a.in", SOURCES[name]).theory.signature.outputs
        == read(tmp_path, name).theory.signature.outputs
    )


def test_a_stem_drops_format_and_compression():
    assert names.stem(Path("a.b.cnf.gz")) == "a.b"
    assert [names.is_source(Path(n)) for n in ("a.CNF.gz", "a.vtree", "._a.cnf")] == [True, False, False]


def test_reading_dimacs_imports_no_other_parser():
    code = (
        "import sys, pathlib, semc.formats.sources.read as r;"
        "r.read_source(pathlib.Path(sys.argv[1]), r.Options());"
        "print({'lark', 'yaml', 'polars'} & set(sys.modules))"
    )
    alpha = Path(__file__).parents[1] / "constraints" / "alpha.cnf"
    assert subprocess.check_output([sys.executable, "-c", code, alpha], text=True) == "set()\n"


def test_the_user_says_whether_a_set_is_a_projection():
    for listed in ("c ind 1 0", "c p show 1 0"):
        text = f"{listed} / p cnf 3 1 / 1 2 3 0"
        assert [len(models(cnf(text, project=choice).theory)) for choice in (True, False)] == [2, 7]
    assert "matched nothing" in cnf("p cnf 1 0", project=True).notes[0]


@settings(max_examples=40)
@given(cnf_theories())
def test_an_independent_set_is_accepted_exactly_when_it_determines_the_rest(theory):
    body = "".join(f" / {' '.join(map(str, clause))} 0" for clause in theory.clauses)
    count, states = len(theory.signature.outputs), models(theory)
    listed = " ".join(map(str, range(1, count)))
    text = f"c ind {listed} 0 / p cnf {count} {len(theory.clauses)}{body}"
    if len({state[:-1] for state in states}) == len(states):
        assert models(cnf(text).theory) == states
    else:
        with pytest.raises(InputError, match="do not determine"):
            cnf(text)


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("p wcnf 2 1 / 1 2 0 / w 1 0.3 / w -1 0.7 / w 2 0.6 / w -2 0.4", [[0.3, 0.7], [0.6, 0.4]]),
        ("c weights 0.3 0.7 0.6 0.4 / p cnf 2 1 / 1 2 0", [[0.3, 0.7], [0.6, 0.4]]),
        ("p wpcnf 3 1 / vp 1 3 0 / w 1 0.3 0 / w -1 0.7 0 / 1 2 0", [[0.3, 0.7], [1, 1]]),
        ("p cnf 2 0 / w 1 2 / w -1 3", [[2, 3], [1, 1]]),
        ("p cnf 1 0 / c p weight 1 0.99999999999999999999 0", [[1, 1e-20]]),
    ],
)
def test_each_dialect_gives_its_weights(text, weights):
    assert cnf(text).theory.signature.file_weights.tolist() == weights


@pytest.mark.parametrize(
    ("weight", "stored", "cause"),
    [("-2", "-2.0", "negative"), ("1e-400", "nan", "float64"), ("1e400", "nan", "float64")],
)
def test_an_unusable_weight_is_noted_and_does_not_block_the_compile(weight, stored, cause):
    source = cnf(f"p cnf 2 1 / c p weight 1 {weight} 0 / c p weight -1 3 0 / 1 2 0")
    assert len(models(source.theory)) == 3
    assert str(source.theory.signature.file_weights[0, 0]) == stored
    assert "line 2" in source.notes[0] and cause in source.notes[0]


def test_a_clash_costs_only_the_names_that_clash():
    source = cnf("c 1 WIFI / c 2 NET / c 3 or / c 4 or / c 5 x3 / p cnf 5 1 / -1 2 0")
    assert source.theory.signature.outputs == ("WIFI", "NET", "x3", "x4", "x5")
    assert "'or', 'x3'" in source.notes[0]
