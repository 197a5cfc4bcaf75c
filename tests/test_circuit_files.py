from xml.etree import ElementTree

import numpy as np
import pytest
from oracle import models
from samples import SOURCES, VTREE, read

from semc.circuit.circuit import AND, FALSE, OR, TRUE, Circuit
from semc.errors import InputError, LimitError
from semc.formats.export.nnf import c2d_text
from semc.formats.export.picture import dot_text, svg_text
from semc.formats.export.picture_legend import labelled
from semc.formats.export.vtree import vtree_text
from semc.formats.sources.sdd import parse_vtree
from semc.logic.signature import Signature
from semc.logic.theory import Theory

A_OR_B = [(0, 1), (1, 0), (1, 1)]


def circuit(variables, gates, root=None):
    root = 1 + 2 * variables + len(gates) if root is None else root
    return Circuit(np.array(gates, np.int32).reshape(-1, 3), root, np.arange(variables, dtype=np.int32))


def named(drawn, names):
    return labelled(drawn, Theory(Signature(tuple(names))))


def labels(svg):
    return sorted(node.text for node in ElementTree.fromstring(svg).findall("{*}text"))


def test_an_sdd_keeps_its_shape_but_for_elements_with_a_false_sub(tmp_path):
    source = read(tmp_path, "a.sdd")
    assert models(source.theory) == [(0, 0, 0), (0, 0, 1), (0, 1, 0), (0, 1, 1), (1, 1, 1)]
    assert list(source.imported.kinds) == [AND, AND, AND, OR]
    assert (list(source.includes), source.imported.order.tolist()) == (["a.vtree"], [0, 1, 2])


def test_a_vtree_is_written_as_the_sdd_library_writes_it():
    assert vtree_text(parse_vtree(VTREE, "a.vtree")) == VTREE


@pytest.mark.parametrize("name", ["c2d.nnf", "d4.nnf"])
def test_nnf_files_are_read_and_can_be_given_more_variables(tmp_path, name):
    assert models(read(tmp_path, name).theory) == A_OR_B
    assert len(models(read(tmp_path, name, variables=3).theory)) == 6


def test_a_d4_arc_puts_its_literals_before_its_child(tmp_path):
    assert list(read(tmp_path, "d4.nnf").imported.children)[:5] == [2, TRUE, 3, 4, TRUE]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.nnf", "o 1 0\n1 7 2 0\n", "line 2: node 7"),
        ("a.nnf", "o 1 0\na 2 0\n1 2 0\n2 1 0\n", "cycle"),
        ("a.nnf", "o 1 0\no 2 0\nt 3 0\n2 3 1 0\n", "cut short"),
        ("a.nnf", "nnf 2 1 1\nL 1\nA 1 1\n", "line 3: node 1"),
        ("a.nnf", "nnf 1 0 1\nL 2\n", "line 2: literal 2"),
        ("a.nnf", "nnf 2 1 1\nL 1\n", "declares 2 nodes"),
        ("a.sdd", SOURCES["a.sdd"].rpartition("D")[0], "declares 9 nodes"),
        ("a.sdd", "sdd 1\nD 0 1 1 4 5\n", "line 2: node 4"),
        ("alone.sdd", "sdd 1\nT 0\n", "no alone.vtree"),
    ],
)
def test_broken_circuit_files_are_refused(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, text)


def test_a_vtree_must_hold_each_variable_once():
    with pytest.raises(InputError, match="each variable at one leaf"):
        parse_vtree("vtree 3\nL 0 1\nL 2 1\nI 1 0 2\n", "a.vtree")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (circuit(2, [(AND, 3, 4), (OR, 2, 6), (AND, 2, 5)], root=7), A_OR_B),
        (circuit(1, [], TRUE), [(0,), (1,)]),
        (circuit(1, [], FALSE), []),
        (circuit(1, [], 3), [(0,)]),
    ],
)
def test_written_c2d_files_read_back(tmp_path, written, expected):
    assert models(read(tmp_path, "a.nnf", c2d_text(written)).theory) == expected


def test_pictures_merge_chains_and_keep_names_as_text():
    chain, names = circuit(3, [(AND, 2, 5), (AND, 8, 6)]), ["<b>&", 'say "hi"', "c\\N"]
    assert labels(svg_text(*named(chain, names))) == sorted(["∧", "<b>&", '¬say "hi"', "c\\N"])
    dot = dot_text(*named(chain, names))
    assert (dot.count(" -> "), r'"¬say \"hi\""' in dot, r'"c\\N"' in dot) == (3, True, True)
    assert labels(svg_text(*named(circuit(1, [], TRUE), ["a"]))) == ["true"]


def test_a_picture_too_large_to_read_is_refused():
    large = circuit(1, [(gate % 2, 2, 3 + gate) for gate in range(1000)])
    with pytest.raises(LimitError, match="picture"):
        svg_text(*named(large, ["a"]))


def test_a_header_that_miscounts_is_treated_as_in_dimacs(tmp_path):
    nodes = "L 1\nL -2\nA 2 0 1\n"
    for source in (
        read(tmp_path, "a.nnf", "nnf 2 2 2\n" + nodes),
        read(tmp_path, "a.nnf", "nnf 4 2 2\n" + nodes, ignore_header=True),
    ):
        assert models(source.theory) == [(1, 0)]
        assert "but the file has 3" in source.notes[0]
    assert "declares 8 nodes" in read(tmp_path, "a.sdd", SOURCES["a.sdd"].replace("sdd 9", "sdd 8")).notes[0]
