"""The weighted count under the weights that a DIMACS source gives, which need not be probabilities."""

import numpy as np

from semc.constraint import Constraint
from semc.engine import queries
from semc.errors import InputError
from semc.query.batch import Batch
from semc.query.distribution import CircuitDistribution
from semc.query.forms import Context
from semc.query.libraries import NUMPY
from semc.query.states import Given
from semc.query.weighing import by_literals


def loss_of_file_weights(alpha: Constraint, given: Given) -> np.ndarray:
    """Minus its logarithm, as one row. The weights of a variable that is given are 1 and 0."""
    weights, name = alpha.signature.file_weights, alpha.artifact.name
    assert weights is not None
    if not alpha.exact:
        raise alpha.artifact.needs_whole("the count under the source's weights")
    if np.isnan(weights).any():
        raise InputError(
            f"{name}: the source has a weight beyond the range of float64 (1e-308 to 1e308): "
            "rescale it, or pass --probs or --logits"
        )
    if (weights < 0).any():
        raise InputError(f"{name}: the source has a negative weight, so its count has no logarithm")
    if alpha.signature.softmax:
        raise InputError(f"{name}: the source's weights are not under a softmax: pass --probs or --logits")
    fixed = alpha.forms.read(NUMPY, weights[:, 0], "weights", Context(given))[0].given
    with np.errstate(divide="ignore"):
        log_weights = np.log(weights)
    if fixed is not None:
        log_weights[fixed[0] >= 0] = 0
    distribution = CircuitDistribution(alpha.circuit, alpha.forms.columns, by_literals)
    return distribution.run(queries.LOSS, Batch(log_weights.reshape(1, -1), fixed))[0]
