"""The meta-estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import check_array, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from semc.api import constraint_from, theory_from
from semc.auditing.api import subject_from
from semc.engine import queries
from semc.errors import InputError
from semc.formats.notes import log_notes
from semc.formats.tables.in_memory import column_names
from semc.logic.theory import Theory
from semc.mining.steps import with_mined_rules
from semc.query.forms import Context
from semc.query.libraries import NUMPY
from semc.sklearn.targets import signature_for_targets, targets_of


class ConstrainedClassifier(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Predicts the labels that an estimator finds most probable, among those that a constraint allows.

    Parameters
    ----------
    estimator : a classifier with `predict_proba`, or else `decision_function`
        It is cloned and fitted to `y` as it is. Wrap one that is fitted already in `FrozenEstimator`.
    constraint : a Constraint, a formula, a source file or an artifact
        The columns of `y` are its variables: by name in a DataFrame, and else in order.
    mine : bool
        Whether to add the hard rules that the training labels obey. The constraint may then be None.
    eps : float
        Probabilities are kept this far from 0, so that a valid answer exists where the estimator is sure of
        an invalid one.

    Attributes
    ----------
    estimator_, constraint_ : the fitted estimator and the compiled constraint
    classes_ : the classes of `y`; or of each of its columns, if it has several
    """

    def __init__(
        self, estimator: Any, constraint: Any = None, *, mine: bool = False, eps: float = 1e-6
    ) -> None:
        self.estimator = estimator
        self.constraint = constraint
        self.mine = mine
        self.eps = eps

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """`fit_params` go to the estimator."""
        self._check_parameters()
        columns = _columns_of(y)
        names, classes = column_names(y), [np.unique(column) for column in columns]
        if self.constraint is None:
            known = Theory(signature_for_targets(names, classes))
        else:
            known = theory_from(self.constraint)
        self._targets = targets_of(known.signature, names, classes)
        states = np.zeros((len(columns[0]), len(known.signature.outputs)), np.int8)
        for target, column in zip(self._targets, columns, strict=True):
            is_label = target.codes(column)[:, None] == np.arange(len(target.labels))
            states[:, target.columns] = is_label[:, -len(target.columns) :]
        if self.mine:
            subject = known if self.constraint is None else subject_from(self.constraint)
            _, self.constraint_ = with_mined_rules(states, subject)
        else:
            self.constraint_ = constraint_from(self.constraint)
            if broken := int((~self.constraint_.satisfied(states)).sum()):
                log_notes(
                    [f"{broken:,} of the {len(states):,} rows of y break the constraint: see semc.audit"]
                )
        if get_config()["enable_metadata_routing"]:
            fit_params = process_routing(self, "fit", **fit_params).estimator.fit
        self.estimator_ = clone(self.estimator).fit(X, y, **fit_params)
        self._seen_classes = classes
        labels = [np.sort(target.labels) for target in self._targets]
        self.classes_ = (
            labels[0] if len(labels) == 1 else np.array(labels) if self._is_multilabel() else labels
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The most probable valid labels, with the columns that `y` had."""
        states = self._answer(queries.BEST, X)
        columns = [target.labels[target.per_label(states).argmax(axis=1)] for target in self._targets]
        if len(columns) == 1:
            return columns[0]
        return np.column_stack(columns)

    def predict_proba(self, X: Any) -> np.ndarray | list[np.ndarray]:
        """Each label's probability, given the constraint.

        For zeros and ones it is one matrix, shaped as `y` is. Otherwise, each column of `y` has a matrix with
        a column for each of its `classes_`.
        """
        flows = self._answer(queries.MARGINALS, X)
        marginals = flows[:, self.constraint_.signature.score_weights :].clip(0, 1)
        if self._is_multilabel():
            return marginals[:, [target.columns[0] for target in self._targets]]
        each = [target.per_label(marginals)[:, np.argsort(target.labels)] for target in self._targets]
        return each[0] if len(each) == 1 else each

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.estimator_.feature_names_in_

    def get_metadata_routing(self) -> MetadataRouter:
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags, tags.target_tags = inner.input_tags, inner.target_tags
        tags.classifier_tags = inner.classifier_tags or tags.classifier_tags
        tags.non_deterministic = inner.non_deterministic
        return tags

    def _check_parameters(self) -> None:
        if self.constraint is None and not self.mine:
            raise InputError("give a constraint, or mine=True to learn one from the labels")
        if not 0 < self.eps < 0.5:
            raise InputError(f"eps must lie between 0 and 0.5, and is {self.eps}")
        if not any(hasattr(self.estimator, method) for method in ("predict_proba", "decision_function")):
            raise InputError(
                f"{type(self.estimator).__name__} has neither predict_proba nor decision_function"
            )

    def _is_multilabel(self) -> bool:
        return len(self._targets) > 1 and all(target.is_boolean for target in self._targets)

    def _answer(self, query: queries.Query, X: Any) -> np.ndarray:
        """Always flat, whichever other form the logits' shape might suggest."""
        logits = self._logits(X)
        batch, _ = self.constraint_.forms.read(NUMPY, logits, "logits", Context())
        return self.constraint_.distribution.conditioned(query, batch)[1]

    def _logits(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        are_probs = hasattr(self.estimator_, "predict_proba")
        given = self.estimator_.predict_proba(X) if are_probs else self.estimator_.decision_function(X)
        parts = self._by_target(given, are_probs)
        logits = np.empty((len(parts[0][1]), len(self.constraint_.variables)))
        for target, (classes, values) in zip(self._targets, parts, strict=True):
            if values.shape[1] != len(classes):
                found = f"{values.shape[1]} numbers for {len(classes)} classes"
                raise InputError(f"for {target.name}, the estimator gave {found}")
            # A class that the estimator never saw is as unlikely as one that it rules out.
            scores = np.log(values.clip(self.eps)) if are_probs else values
            weights = np.repeat(
                scores.max(axis=1, keepdims=True) + np.log(self.eps), len(target.labels), axis=1
            )
            weights[:, target.codes(classes)] = scores
            logits[:, target.columns] = np.diff(weights, axis=1) if target.is_boolean else weights
        return logits

    def _by_target(self, given: Any, are_probs: bool) -> list[tuple[Sequence[Any], np.ndarray]]:
        """For each column of `y`: some of its classes, and a column of the estimator's numbers for each."""

        def as_matrix(values: Any, classes: int) -> np.ndarray:
            matrix = np.asarray(values, np.float64).reshape(len(values), -1)
            if matrix.shape[1] == 1 and classes == 2:  # that of the second class alone
                return np.hstack([1 - matrix if are_probs else np.zeros_like(matrix), matrix])
            return matrix

        count = len(self._targets)
        classes = getattr(self.estimator_, "classes_", self._seen_classes)
        if isinstance(given, list) or np.ndim(given) == 3:
            parts = list(given)
        elif count == 1:
            parts = [given]
            classes = [classes] if np.ndim(classes) == 1 else classes
        else:
            parts = list((given.toarray() if hasattr(given, "toarray") else np.asarray(given)).T)
            classes = [np.sort(target.labels) for target in self._targets]
        if len(parts) != count:
            raise InputError(f"the estimator gave {len(parts)} outputs, and y has {count} columns")
        return [(own, as_matrix(part, len(own))) for own, part in zip(classes, parts, strict=True)]


def _columns_of(y: Any) -> list[np.ndarray]:
    if y is None:
        raise InputError("ConstrainedClassifier requires y to be passed, but the target y is None")
    if column_names(y):  # each keeps its own type
        columns = [np.asarray(y[label]) for label in y.columns]
    else:
        array = check_array(
            y.toarray() if hasattr(y, "toarray") else y, ensure_2d=False, dtype=None, input_name="y"
        )
        columns = list(array.reshape(len(array), -1).T)
    for column in columns:
        check_classification_targets(column)
    return columns
