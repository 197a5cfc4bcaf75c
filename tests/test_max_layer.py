"""The max layer's kernel against its definition, at sizes that fill several tiles, blocks and threads."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import semc
from semc.api import theory_from
from semc.learn.hierarchy import max_layer
from semc.query.batch import Batch


def hierarchy(classes, rng):
    """Its layer, and for each class whether each other is it or lies below it."""
    c, place, below = semc.array("c", classes), rng.permutation(classes), np.eye(classes, dtype=bool)
    rules = [semc.implies(c[i], c[i]) for i in range(classes)]
    for child in range(classes - 1, 0, -1):
        for parent in set(rng.integers(child, size=rng.integers(3))):
            rules.append(semc.implies(c[place[child]], c[place[parent]]))
            below[place[parent]] |= below[place[child]]
    return max_layer(theory_from(rules)), below


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize(("classes", "rows"), [(1, 3), (7, 0), (7, 7000), (43, 37), (1100, 6)])
def test_the_loss_and_predictions_follow_the_definition(classes, rows, dtype, tolerance):
    rng = np.random.default_rng(classes)
    layer, below = hierarchy(classes, rng)
    z = (rng.normal(size=(rows, classes)) * rng.choice([1e-3, 1, 30, 1000], (rows, 1))).astype(dtype)
    labels = np.where(rng.random(z.shape) < 0.2, -100, (rng.random(z.shape) < 0.1) @ below.T).astype(dtype)
    z[1:2] = np.where(labels[1:2] == 1, 17, -17) + rng.random(classes)  # many tiny terms
    z[2:3] = np.where(labels[2:3] == 1, z[2:3], rng.choice([-np.inf, -1e9, np.finfo(dtype).min], classes))
    is_true, is_known, lifted = labels == 1, labels >= 0, np.where(below, z[:, None], -np.inf).max(axis=2)
    candidates = np.where(below & (is_true[:, None] | ~is_true[..., None]), z[:, None].astype(float), -np.inf)
    errors = np.where(is_known, np.where(is_true, -1, 1) * candidates.max(axis=2), -np.inf)
    slopes, expected = np.where(is_true, -1, 1) * np.exp(-np.logaddexp(0, -errors)), np.zeros(z.shape)
    np.add.at(expected, (np.arange(rows)[:, None], candidates.argmax(axis=2)), slopes)

    value, gradient = layer.loss.with_gradient(Batch(z, labels=labels))
    assert value.dtype == gradient.dtype == dtype
    assert_allclose(value, np.logaddexp(0, errors).sum(axis=1), rtol=tolerance, atol=1e-14)
    assert_allclose(gradient, expected, rtol=tolerance, atol=tolerance)
    assert_array_equal(np.take_along_axis(z, layer.sources.decode(Batch(z)).astype(int), axis=1), lifted)
    assert_array_equal(layer.predict.decode(Batch(z)), lifted > 0)


@pytest.mark.parametrize(
    ("logit", "label", "cause"),
    [
        (np.nan, [1, -1, 0], "column 1 is NaN"),
        (0, [1, 0.5, 0], "labels must be"),
        (0, [1, np.nan, 0], "labels must be"),
        (0, [0, -1, 1], "the label has a class without"),
    ],
)
def test_a_bad_row_is_named(logit, label, cause):
    a, b, c = semc.variables("a b c")
    layer = max_layer(theory_from([semc.implies(a, a), semc.implies(b, a), semc.implies(c, b)]))
    z, labels = np.zeros((2, 50, 3), np.float32)
    z[41, 1], labels[41] = logit, label
    with pytest.raises(semc.InputError, match=f"row 41: {cause}"):
        layer.loss.with_gradient(Batch(z, labels=labels))
