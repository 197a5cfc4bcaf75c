import numpy as np
import pytest
from oracle import models
from samples import SOURCES, read

from semc.errors import InputError
from semc.formats.hierarchies.arff import read_arff_data
from semc.formats.hierarchies.read import hierarchy
from semc.logic.builders import theory_of


def edges(source):
    names = source.theory.signature.outputs
    return [(names[-child - 1], names[parent - 1]) for child, parent in source.theory.clauses]


@pytest.mark.parametrize(
    "text",
    [
        SOURCES["a.csv"],
        "animal\ndog,animal\ncat,animal\ndog,pet\n",
        "\ufeffOur classes;\r\n;\r\nChild; Parent\r\nanimal;\r\ndog;animal\r\n\r\ncat;animal\r\ndog;pet",
        "parent\tchild\tnote\nanimal\tdog\tx\nanimal\tcat\t\npet\tdog\ty\nanimal\tdog\t\n",
    ],
)
def test_child_parent_files_read_alike_however_they_are_saved(tmp_path, text):
    source = read(tmp_path, "a.csv", text)
    assert source.theory.signature.outputs == ("animal", "dog", "cat", "pet")
    assert edges(source) == [("dog", "animal"), ("cat", "animal"), ("dog", "pet")]


def test_a_cycle_is_spelt_out_from_child_to_parent(tmp_path):
    with pytest.raises(InputError, match=r"line \d: .*(a -> b -> c -> a|b -> c -> a -> b|c -> a -> b -> c)"):
        read(tmp_path, "a.csv", "child,parent\na,b\nb,c\nc,a\n")


def test_names_that_look_alike_are_noted(tmp_path):
    assert "'dog' and 'Dog'" in read(tmp_path, "a.csv", "child,parent\ndog,pet\nDog,animal\n").notes[0]


def test_a_deep_hierarchy_reads(tmp_path):
    text = "child,parent\n" + "".join(f"c{i + 1},c{i}\n" for i in range(5000))
    assert len(read(tmp_path, "a.csv", text).theory.clauses) == 5000


def test_obo_skips_typedefs_and_obsolete_terms_and_follows_part_of_on_request(tmp_path):
    assert read(tmp_path, "a.obo").theory.signature.outputs == ("T:1", "T:2", "T:3")
    assert edges(read(tmp_path, "a.obo")) == [("T:2", "T:1")]
    assert edges(read(tmp_path, "a.obo", part_of=True)) == [("T:2", "T:1"), ("T:3", "T:2")]


def test_obo_links_that_leave_the_file_are_noted(tmp_path):
    assert "'T:9'" in read(tmp_path, "a.obo", "[Term]\nid: T:1\nis_a: T:9\n").notes[0]


def test_arff_paths_may_repeat_and_precede_their_parents(tmp_path):
    source = read(tmp_path, "a.arff")
    assert source.theory.signature.outputs == ("a", "a/b/c", "a/b", "d")
    assert edges(source) == [("a/b/c", "a/b"), ("a/b", "a")]


def test_arff_edges_leave_out_the_root(tmp_path):
    source = read(tmp_path, "a.arff", "@attribute class hierarchical root/a,a/c,root/b,b/c\n")
    assert (source.theory.signature.outputs, edges(source)) == (("a", "c", "b"), [("c", "a"), ("c", "b")])


def test_arff_data_has_one_hot_features_and_labels_closed_under_ancestors(tmp_path):
    (path := tmp_path / "a.arff").write_text(SOURCES["a.arff"])
    data = read_arff_data(path)
    assert data.feature_names == ("size", "coat type=fur", "coat type=bare skin")
    np.testing.assert_array_equal(data.features, [[1.5, 1, 0], [np.nan, 0, 1], [2, np.nan, np.nan]])
    assert data.labels.tolist() == [[1, 1, 1, 0], [1, 0, 0, 1], [0, 0, 0, 1]]
    path.write_text(SOURCES["a.arff"] + "1,fur,e\n")
    with pytest.raises(InputError, match="line 10: unknown class 'e'"):
        read_arff_data(path)


def test_the_python_builder_reads_a_file_as_the_compiler_does(tmp_path):
    expected = read(tmp_path, "a.csv").theory
    built = theory_of(hierarchy(tmp_path / "a.csv"))
    assert (built.variables, models(built)) == (expected.variables, models(expected))
