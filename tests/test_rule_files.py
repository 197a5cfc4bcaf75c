import pytest
from samples import read

from semc.errors import InputError


@pytest.mark.parametrize("name", ["clauses.txt", "rules.txt"])
def test_both_forms_give_the_same_clauses(tmp_path, name):
    theory = read(tmp_path, name).theory
    assert (theory.signature.outputs, list(theory.clauses)) == (("y_0", "y_1", "y_2"), [[1, -3], [-1, -2]])


def test_the_user_supplies_the_count_or_the_names(tmp_path):
    assert "--variables" in read(tmp_path, "rules.txt").notes[0]
    assert len(read(tmp_path, "rules.txt", variables=5).theory.signature.outputs) == 5
    assert read(tmp_path, "rules.txt", variables=("a", "b", "c")).theory.signature.outputs == ("a", "b", "c")
    with pytest.raises(InputError, match="uses 3 variables, but --variables gives 2"):
        read(tmp_path, "rules.txt", variables=2)


def test_inequalities_over_real_outputs_are_refused(tmp_path):
    with pytest.raises(InputError, match="line 2, column 1: expected a Boolean literal"):
        read(tmp_path, "a.txt", "y_0 or y_1\ny_0 - y_1 >= 0\n")


def test_rules_may_name_their_labels_and_an_ordering_gives_the_count(tmp_path):
    source = read(tmp_path, "a.txt", "ordering y_3 y_1 y_2 y_0\ny_0 :- y_1\nnot y_2 :- y_0, not y_1\n")
    assert (source.theory.signature.outputs, source.notes) == (("y_0", "y_1", "y_2", "y_3"), ())
    assert list(source.theory.clauses) == [[1, -2], [-3, -1, 2]]
