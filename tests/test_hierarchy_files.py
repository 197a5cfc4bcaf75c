import numpy as np
import pytest
from oracle import models
from samples import SOURCES, read

from semc.errors import InputError
from semc.formats.hierarchies.arff import read_arff_data
from semc.formats.hierarchies.read import hierarchy
from semc.logic.rules import theory_of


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
    assert (built.signature.outputs, models(built)) == (expected.signature.outputs, models(expected))


TERMS = "[Term]\nid: K:1\nalt_id: K:7\n[Term]\nid: K:2\n"


@pytest.mark.parametrize(
    "link",
    [
        "relationship: is_a K:1",
        "is_a: K:7",
        'is_a: K:1 {source="gci_filler"} ! one',
        "intersection_of: K:1\nintersection_of: has_part K:9",
        "relationship: BFO:0000050 K:1",
        "relationship: R:5 K:1\n[Typedef]\nid: R:5\nname: part of",
    ],
)
def test_every_spelling_of_an_obo_link_counts(tmp_path, link):
    assert edges(read(tmp_path, "a.obo", TERMS + link, part_of=True)) == [("K:2", "K:1")]


def test_a_conditional_obo_link_is_left_out_and_noted_as_is_an_idle_option(tmp_path):
    source = read(
        tmp_path, "a.obo", TERMS + 'is_a: K:1 {gci_filler="T:9", gci_relation="part_of"}', part_of=True
    )
    assert edges(source) == []
    for note, words in zip(
        source.notes, ["condition", "matched nothing", "no link", "2 classes"], strict=True
    ):
        assert words in note


def test_arff_edges_with_no_root_are_told_by_the_rows_or_the_user(tmp_path):
    head = "@attribute x numeric\n@attribute class hierarchical A/B,B/C\n@data\n"
    for source in (read(tmp_path, "a.arff", head + "1,C\n"), read(tmp_path, "a.arff", head, layout="edges")):
        assert (source.theory.signature.outputs, len(models(source.theory))) == (("A", "B", "C"), 4)
    assert len(read(tmp_path, "a.arff", head + "1,B/C\n").theory.signature.outputs) == 4
    with pytest.raises(InputError, match="--layout edges"):
        read(tmp_path, "a.arff", head)


def test_arff_rows_may_be_sparse_commented_keyed_or_unlabelled(tmp_path):
    (path := tmp_path / "a.arff").write_text(
        "@attribute id key\n@attribute text string\n@attribute x numeric % cm\n@attribute c {u,'5%'}\n"
        "@attribute class hierarchical a,a/b % the classes\n@data\n"
        "r1,'it\\'s, 5%',1.5,'5%',a/b % first\n{1 \"a, b\", 4 a}\nr3,t,2,u,?\n"
    )
    data = read_arff_data(path)
    assert (data.classes, data.feature_names) == (("a", "a/b"), ("x", "c=u", "c=5%"))
    assert data.features.tolist() == [[1.5, 0, 1], [0, 1, 0], [2, 1, 0]]
    assert data.labels.tolist() == [[1, 1], [1, 0], [-1, -1]]
    assert "'id', 'text'" in data.notes[0]
