"""Configs and data files, and the mistakes in them."""

from pathlib import Path

import numpy as np
import pytest

import semc
from semc.train.config import Config, DataConfig
from semc.train.config_file import config_text, read_config, with_setting
from semc.train.data import grid
from semc.train.data.rankings import read_soc
from semc.train.data.splits import labelled, load_splits
from semc.train.model import Encoder

ROOT = Path(__file__).parent.parent
ALPHA = ROOT / "constraints" / "alpha.cnf"
HEADER = "size,age,logic,ml,nesy"
TABLE = " / ".join([HEADER, *(f"{row},{row % 5},{row % 2},{1 - row % 2},0" for row in range(20))])
ARFF = "@RELATION r / @ATTRIBUTE x numeric / @ATTRIBUTE class hierarchical a,a/b,c / @DATA"


def splits_of(path, **data):
    return load_splits(Config(DataConfig(path=path, **data), ALPHA), 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("netwrk: {}", "line 1, column 1: unknown key 'netwrk'; did you mean 'network'"),
        ("training: /   epochs: many", "line 2, column 11: epochs must be a whole number"),
        ("network: {dropout: 1}", "dropout must be a number, at least 0 and below 1"),
        ("optimizer: {learning_rate: inf}", "learning_rate must be a number"),
        ("network: {hidden: 16}", "hidden must be a list"),
        ("data: {standardize: 2}", "standardize must be true or false"),
        ("methods: [semantik]", "unknown method 'semantik'; did you mean 'semantic'"),
        ("methods: {layer: {weight: 1}}", "unknown key 'weight'"),
        ("seeds: 2", "no 'methods' key"),
    ],
)
def test_config_mistakes_have_a_place_and_a_cause(write, text, message):
    with pytest.raises(semc.InputError, match=rf"config\.yaml.*{message}"):
        read_config(write("config.yaml", text))


def test_a_resolved_config_reads_back_the_same(write, tmp_path):
    text = "constraint: a.cnf / optimizer: {learning_rate: 1e-3} / methods: {fuzzy: {logic: Godel}, max: }"
    config = read_config(write("config.yaml", text))
    assert (config.constraint, config.optimizer.learning_rate) == (tmp_path / "a.cnf", 0.001)
    assert read_config(write("elsewhere/config.yaml", config_text(config))) == config
    assert with_setting(config, "methods=[fuzzy]").methods == {"fuzzy": config.methods["fuzzy"]}


def test_unlabelled_rows_train_and_missing_features_take_the_training_mean(write):
    splits = splits_of(write("rows.csv", f"{TABLE} / ,1,,, / 7,?,-1,-1,-1"))
    assert (len(splits.train), len(splits.validation), len(splits.test)) == (14, 4, 4)
    assert labelled(splits.train, splits.given).sum() == 12
    inputs = (
        Encoder.fitted(splits.train, splits.given, standardize=True).batch(splits.train, "float64").inputs
    )
    assert inputs[-2, 0] == inputs[-1, 1] == 0
    np.testing.assert_allclose(inputs.mean(axis=0), 0, atol=1e-12)


def test_npz_and_csv_give_the_same_rows(write, tmp_path):
    table = np.loadtxt(write("rows.csv", TABLE), delimiter=",", skiprows=1)
    np.savez(tmp_path / "rows.npz", features=table[:, :2], labels=table[:, 2:])
    csv, npz = splits_of(tmp_path / "rows.csv").test, splits_of(tmp_path / "rows.npz").test
    np.testing.assert_equal((csv.features, csv.states), (npz.features, npz.states))


def test_a_group_stays_on_one_side_and_is_no_feature(write):
    splits = splits_of(write("rows.csv", TABLE), group="age")
    assert splits.train.feature_names == ("size",)
    groups = [set(part.features[:, 0] % 5) for part in (splits.train, splits.validation, splits.test)]
    assert list(map(len, groups)) == [3, 1, 1]


def test_listed_features_leave_other_columns_unread(write):
    path = write("rows.csv", " / ".join(f"name,{line}" for line in TABLE.split(" / ")))
    assert splits_of(path, features=("age",)).train.feature_names == ("age",)


@pytest.mark.parametrize(
    ("text", "data", "message"),
    [
        (TABLE.replace("nesy", "nessy"), {}, "line 1.*no column for variable 'nesy'; did you mean 'nessy'"),
        (f"{TABLE} / 1,1,2,0,0", {}, "line 22, column 3: 2 is not a label"),
        (f"{TABLE} / big,1,1,0,0", {}, "line 22, column 1: 'big' is not a number.*data.features"),
        (TABLE, {"features": ("size", "ml")}, "'ml' is a variable"),
        (TABLE, {"evidence": ("logik",)}, "data.evidence.*did you mean 'logic'"),
        (TABLE, {"test": 0}, "no labelled row is left to test on"),
        (TABLE, {"test": 0.6, "validation": 0.6}, "no labelled row is left to train on"),
    ],
)
def test_data_mistakes_have_a_place_and_a_cause(write, text, data, message):
    with pytest.raises(semc.InputError, match=message):
        splits_of(write("rows.csv", text), **data)


def test_pickled_arrays_are_refused(tmp_path):
    np.savez(tmp_path / "rows.npz", features=np.array([[{}]], object))
    with pytest.raises(semc.InputError, match=r"not a \.npz file of numbers"):
        splits_of(tmp_path / "rows.npz")


def test_labels_are_audited_before_training(write):
    with pytest.raises(semc.CheckError, match=r"rows\.csv, row 21.*'not logic or not ml' fails in 1"):
        splits_of(write("rows.csv", f"{TABLE} / 1,1,1,1,0"))


@pytest.mark.parametrize("pattern", ["a.{}.arff", "a_{}.arff"])
def test_arff_brings_its_hierarchy_and_its_sibling_files(write, pattern):
    case = str.title if "_" in pattern else str
    train = write(pattern.format(case("train")), f"{ARFF} / 1,a/b / 2,c / ?,a")
    write(pattern.format(case("valid")), f"{ARFF} / 3,c")
    write(pattern.format(case("test")), f"{ARFF} / 4,a/b@c")
    splits = load_splits(Config(DataConfig(path=train)), 0)
    assert (splits.constraint.model_count, len(splits.train), len(splits.validation)) == (6, 3, 1)
    assert splits.test.states.tolist() == [[1, 1, 1]]
    stricter = load_splits(Config(DataConfig("hierarchy", train, nonempty=True)), 0).constraint
    assert (stricter.variables, stricter.model_count) == (["a", "a/b", "c"], 5)


def test_rows_that_a_trainvalid_file_holds_already_do_not_validate_it(write):
    both = write("a.trainvalid.arff", f"{ARFF} / 1,a/b / 2,c / 3,a / 4,c / 5,a")
    write("a.valid.arff", f"{ARFF} / 4,c / 5,a")
    write("a.test.arff", f"{ARFF} / 6,c")
    splits = load_splits(Config(DataConfig(path=both)), 0)
    assert sorted([*splits.train.features[:, 0], *splits.validation.features[:, 0]]) == [1, 2, 3, 4, 5]


def test_both_soc_layouts_give_the_same_rankings(write):
    old = write("old.soc", "3 / 1,eel / 2,egg / 3,tuna / 7,7,2 / 5,2,1,3 / 2,3,2,1")
    new = write("new.soc", "# NUMBER ALTERNATIVES: 3 / # ALTERNATIVE NAME 1: eel / 5: 2,1,3 / 2: 3, 2, 1")
    assert read_soc(old).tolist() == read_soc(new).tolist() == [[2, 1, 3], [3, 2, 1]]
    with pytest.raises(semc.InputError, match="line 2: expected each of the items 1 to 3 once"):
        read_soc(write("bad.soc", "1: 1,2,3 / 1: 1,1,3"))


def test_the_first_path_of_a_grid_row_is_its_label(write):
    rows = grid.data_set(DataConfig(path=write("paths.data", "5-7,5-0,0-15,12-3"))).examples
    assert np.flatnonzero(rows.features[0] == 0).tolist() == [5, 7]
    assert np.flatnonzero(rows.states[0]).tolist() == [0, 15, 24, 29]
    with pytest.raises(semc.InputError, match="line 1: edges are numbered from 0 to 23"):
        grid.data_set(DataConfig(path=write("paths.data", "5-24,5-0,0-15")))


def test_generated_paths_use_present_edges_and_are_split_by_graph():
    splits = load_splits(Config(DataConfig(kind="grid", rows=300)), 0)
    assert (splits.train.states[:, :24] <= splits.train.features).all()
    train, test = ({row.tobytes() for row in part.features} for part in (splits.train, splits.test))
    assert test
    assert not train & test
