"""An option that says how to read a file is obeyed or refused."""

import pytest
from commands import run
from oracle import models
from samples import SOURCES, read

import semc
from semc.errors import InputError

TEXTS = SOURCES | {"a.yaml": "variables: [logic, ml, nesy]\nconstraints: [logic -> ml]\n"}


def named_models(theory):
    return {frozenset(zip(theory.signature.outputs, state, strict=True)) for state in models(theory)}


@pytest.mark.parametrize("name", TEXTS)
def test_variables_reorder_the_columns_of_any_source_and_keep_its_meaning(tmp_path, name):
    plain = read(tmp_path, name, TEXTS[name]).theory
    wanted = (*plain.signature.outputs[1:], plain.signature.outputs[0])
    moved = read(tmp_path, name, TEXTS[name], variables=wanted).theory
    assert (moved.signature.outputs, named_models(moved)) == (wanted, named_models(plain))


def test_a_reordered_circuit_and_weights_follow_their_variables(tmp_path):
    read(tmp_path, "a.sdd")
    alpha = semc.compile(tmp_path / "a.sdd", variables=["x2", "x3", "x1"])  # x1 -> x2 and x3
    assert alpha.wmc(probs=[0.5, 0.2, 0.9]) == pytest.approx(0.1 + 0.9 * 0.5 * 0.2)
    moved = read(tmp_path, "a.cnf", variables=("sun", "rain", "wet grass")).theory
    assert moved.signature.file_weights.tolist() == [[1, 1], [0.3, 0.7], [1, 1]]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.cnf", {"part_of": True}, "--part-of does not apply"),
        ("a.csv", {"ignore_header": True}, "--ignore-header does not apply"),
        ("a.obo", {"header": False}, "--no-header does not apply"),
        ("a.cnf", {"variables": ("Rain", "wet grass", "sun")}, "leaves out 'rain'"),
        ("a.csv", {"variables": ("dog", "cat", "pet")}, "leaves out 'animal'"),
        ("a.yaml", {"variables": ("nesy", "mll", "logic")}, "did you mean 'ml'"),
        ("a.yaml", {"variables": ("logic", "ml")}, "leaves out 'nesy'"),
        ("a.yaml", {"variables": 4}, "has 3 variables"),
    ],
)
def test_an_option_that_cannot_be_obeyed_is_refused(tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, TEXTS[name], **options)


def test_file_options_are_refused_for_formulas():
    with pytest.raises(InputError, match="does not apply"):
        semc.compile(semc.hierarchy({"dog": "animal"}), part_of=True)
    with pytest.raises(InputError, match="does not apply"):
        semc.hierarchy({"dog": "animal"}, header=True)


def test_python_and_yaml_state_the_options_of_a_hierarchy(tmp_path, write):
    path = write("h.csv", "Animal,Dog / Animal,Cat")
    rule = write("r.yaml", "constraints: / - hierarchy('h.csv', parent_column=1)")
    for alpha in map(semc.compile, (semc.hierarchy(path, parent_column=1), rule)):
        assert list(alpha.variables) == ["Animal", "Dog", "Cat"]
        assert alpha.wmc(probs=[0.9, 0.5, 0.5]) == pytest.approx(0.9 + 0.1 * 0.25)


def test_in_a_folder_each_source_gets_the_options_that_it_takes(tmp_path, write):
    write("in/a.cnf", "p cnf 2 2 / 1 2 0")
    write("in/b.csv", "Animal,Dog / Animal,Cat")
    command = ("compile", tmp_path / "in", "-o", tmp_path / "out", "--ignore-header", "--parent-column", 1)
    summary = "3 classes, 2 links, 1 top class (Animal), depth 2"
    assert summary in run(*command).stderr
    again = run(*command)
    assert "from the cache" in again.stdout and summary in again.stderr
    assert "--part-of does not apply" in run(*command, "--part-of", status=2).stderr
