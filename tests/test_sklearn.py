"""ConstrainedClassifier, against enumeration and scikit-learn's own checks."""

import doctest
import itertools
import pickle

import numpy as np
import pytest

import semc

pytest.importorskip("sklearn")
import sklearn
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from semc.sklearn import ConstrainedClassifier

NAMES = ["animal", "cat", "dog", "plant"]
VALID = np.array([[1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 1]])


@pytest.fixture(scope="module")
def alpha():
    animal, cat, dog, plant = semc.variables(NAMES)
    return semc.compile([semc.exactly_one(cat, dog, plant), semc.iff(animal, cat | dog)])


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=150)
    return np.eye(3)[kinds] + rng.normal(size=(150, 3)), VALID[kinds]


def forest():
    return RandomForestClassifier(5, random_state=0)


@pytest.mark.parametrize(
    "estimator",
    [
        forest(),
        KNeighborsClassifier(),
        MultiOutputClassifier(LogisticRegression()),
        OneVsRestClassifier(LogisticRegression()),
        ClassifierChain(LogisticRegression()),
        make_pipeline(StandardScaler(), forest()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_predictions_and_probabilities_are_those_of_enumeration(estimator, alpha, data):
    x, y = data
    model = ConstrainedClassifier(estimator, alpha).fit(x[:100], y[:100])
    given = model.estimator_.predict_proba(x[100:])
    p = np.column_stack([own[:, 1] for own in given]) if isinstance(given, list) else given
    weights = np.where(VALID[:, None], p, 1 - p).clip(1e-6).prod(axis=2).T
    predicted = (model.predict(x[100:])[:, None] == VALID).all(axis=2)
    assert np.allclose(weights[predicted], weights.max(axis=1))
    assert np.allclose(model.predict_proba(x[100:]), weights @ VALID / weights.sum(axis=1, keepdims=True))


def test_an_estimator_that_is_sure_of_an_invalid_answer_gets_a_valid_one(alpha, data):
    x, y = data
    trees = MultiOutputClassifier(DecisionTreeClassifier(random_state=0))
    model = ConstrainedClassifier(trees, alpha).fit(x[:100], y[:100])
    assert not alpha.satisfied(model.estimator_.predict(x[100:])).all()
    assert alpha.satisfied(model.predict(x[100:])).all()


@pytest.mark.filterwarnings("ignore:Label")
@pytest.mark.parametrize("estimator", [forest(), OneVsRestClassifier(LogisticRegression())])
def test_columns_with_a_single_class(estimator, alpha, data):
    x, y = data
    animals = y[:, 0] == 1
    model = ConstrainedClassifier(estimator, alpha).fit(x[animals], y[animals])
    assert np.allclose(model.predict_proba(x)[:, [0, 3]], [1, 0], atol=1e-4)
    assert (model.predict(x)[:, [0, 3]] == [1, 0]).all()


def test_a_decision_function_serves_as_logits(alpha, data):
    model = ConstrainedClassifier(OneVsRestClassifier(LinearSVC()), alpha).fit(*data)
    assert (
        model.predict(data[0]) == VALID[(model.estimator_.decision_function(data[0]) @ VALID.T).argmax(1)]
    ).all()


def test_frames_are_matched_by_name_and_keep_their_order(alpha, data):
    pd = pytest.importorskip("pandas")
    x, y = data
    order = [3, 1, 0, 2]
    frame = pd.DataFrame(y.astype(bool), columns=NAMES).iloc[:, order]
    model = ConstrainedClassifier(KNeighborsClassifier(), alpha)
    by_name = clone(model).fit(pd.DataFrame(x, columns=list("uvw")), frame)
    predicted = by_name.predict(pd.DataFrame(x, columns=list("uvw")))
    assert predicted.dtype == bool and list(by_name.feature_names_in_) == list("uvw")
    assert (predicted == model.fit(x, y).predict(x)[:, order]).all()
    with pytest.raises(ValueError, match="no column for 'cat'"):
        model.fit(x, frame.rename(columns={"cat": "cats"}))
    with pytest.raises(ValueError, match="'id', which is none"):
        model.fit(x, frame.assign(id=0))


@pytest.mark.parametrize("as_words", [True, False])
def test_variables_with_values_and_a_soft_rule(as_words):
    colours, sizes = ["red", "green", "blue"], ["small", "big"]
    colour, size = semc.categorical("colour", colours), semc.categorical("size", sizes)
    alpha = semc.compile([semc.implies(colour == "red", size == "big"), semc.soft(colour != "green", 1.0)])
    rng = np.random.default_rng(1)
    pairs = np.array([pair for pair in itertools.product(range(3), range(2)) if pair != (0, 0)])
    written = np.array([[colours[c], sizes[s]] for c, s in pairs]) if as_words else pairs
    x, y = rng.normal(size=(80, 2)), written[rng.integers(5, size=80)]
    model = ConstrainedClassifier(MultiOutputClassifier(LogisticRegression()), alpha).fit(x, y)
    own = model.estimator_.predict_proba(x)
    places = [np.searchsorted(model.classes_[at], written[:, at]) for at in range(2)]
    weights = own[0][:, places[0]] * own[1][:, places[1]] * np.exp(-1.0 * (pairs[:, 0] == 1))
    assert (model.predict(x) == written[weights.argmax(axis=1)]).all()
    assert np.allclose(model.predict_proba(x)[0], weights @ np.eye(3)[places[0]] / weights.sum(1)[:, None])


def test_pipelines_searches_clones_and_pickles(alpha, data):
    x, y = data
    model = ConstrainedClassifier(forest(), alpha)
    with pytest.raises(NotFittedError):
        model.predict(x)
    grid = {
        "constrainedclassifier__estimator__max_depth": [1, 3],
        "constrainedclassifier__mine": [False, True],
    }
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=2, error_score="raise").fit(x, y)
    assert alpha.satisfied(search.predict(x)).all()
    assert (pickle.loads(pickle.dumps(search)).predict_proba(x) == search.predict_proba(x)).all()
    assert (cross_val_score(model, x, y, cv=2, scoring="roc_auc", error_score="raise") > 0.55).all()
    assert cross_val_predict(model, x, y, cv=2, method="predict_proba").shape == y.shape
    frozen = FrozenEstimator(forest().fit(x, y))
    assert (
        ConstrainedClassifier(frozen, alpha).fit(x[:2], y[:2]).predict(x) == model.fit(x, y).predict(x)
    ).all()


def test_formulas_and_files_survive_a_clone(data, tmp_path):
    y = semc.array("y", 4)
    (tmp_path / "one.yaml").write_text("variables: ['y[4]']\nconstraints: ['exactly_one(y[1:])']")
    for source in (
        semc.exactly_one(y[1:]),
        {"one": semc.exactly_one(y[1:]), "b": y[0] | ~y[0]},
        tmp_path / "one.yaml",
    ):
        model = clone(ConstrainedClassifier(forest(), source)).fit(*data)
        assert model.constraint_.model_count == 6


def test_mining_keeps_a_split_constraint_split(monkeypatch):
    y = semc.array("y", 4)
    alpha = semc.compile(semc.any(y), split=True, whole_work=0)
    rng = np.random.default_rng(0)
    labels = np.eye(4, dtype=int)[rng.integers(4, size=300)]
    asked = []

    def recorded(source, **options):
        asked.append(options)
        return semc.compile(source, **options)

    monkeypatch.setattr("semc.mining.steps.compile", recorded)
    model = ConstrainedClassifier(forest(), alpha, mine=True).fit(rng.random((300, 2)), labels)
    assert asked == [{"split": True}] and model.constraint_.model_count == 4


def test_mining_needs_no_constraint(data):
    model = ConstrainedClassifier(forest(), mine=True).fit(*data)
    assert model.constraint_.model_count == 3 and model.constraint_.satisfied(VALID).all()


@pytest.mark.parametrize("routing", [False, True])
def test_sample_weights_reach_the_estimator(routing, alpha, data):
    x, y = data
    with sklearn.config_context(enable_metadata_routing=routing):
        inner = forest().set_fit_request(sample_weight=True) if routing else forest()
        model = ConstrainedClassifier(inner, alpha).fit(x, y, sample_weight=y[:, 3])
    assert (model.predict(x) == VALID[2]).all()


def test_bad_targets_are_refused(alpha, data, caplog):
    x, y = data
    model = ConstrainedClassifier(forest(), alpha)
    for wrong, cause in ((y[:, :3], "3 columns, and the constraint needs 4"), (2 * y - 1, "-1 for animal")):
        with pytest.raises(ValueError, match=cause):
            model.fit(x, wrong)
    with pytest.raises(ValueError, match="give a constraint"):
        ConstrainedClassifier(forest()).fit(x, y)
    model.fit(x, np.vstack([y[1:], [1, 1, 1, 1]]))
    assert "1 of the 150 rows" in caplog.text


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks():
    model = ConstrainedClassifier(KNeighborsClassifier(), mine=True)
    results = check_estimator(model, on_fail=None)
    failed = {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}
    assert len(results) > 50 and not failed


def test_the_docstring_example():
    outcome = doctest.testmod(semc.sklearn)
    assert outcome.attempted and not outcome.failed
