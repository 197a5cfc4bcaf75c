"""A constraint on the predictions of a scikit-learn estimator.

>>> import semc
>>> from semc.sklearn import ConstrainedClassifier
>>> from sklearn.dummy import DummyClassifier
>>> x, y = [[0]] * 7, [[1, 0, 0]] * 3 + [[0, 1, 0]] * 2 + [[0, 0, 1]] * 2
>>> DummyClassifier().fit(x, y).predict([[0]]).tolist()
[[0, 0, 0]]
>>> one = semc.exactly_one(semc.array("y", 3))
>>> ConstrainedClassifier(DummyClassifier(), one).fit(x, y).predict([[0]]).tolist()
[[1, 0, 0]]
"""

from semc.sklearn.classifier import ConstrainedClassifier

__all__ = ["ConstrainedClassifier"]
