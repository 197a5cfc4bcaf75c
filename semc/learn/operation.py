"""The one shape in which losses and layers are written, and which NumPy, torch and JAX wrap."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from semc.engine.engine import Array
from semc.logic.theory import Theory
from semc.query.arrays import as_rows, in_blocks


class Operation(ABC):
    """Maps rows of network outputs, with labels and evidence, to a value and a result for each row.

    For a loss, the result is the value's gradient. For a prediction, it is the prediction.
    """

    on_gpu = False  # whether `rows` takes CUDA tensors; if not, they go through the host
    is_one_kernel = False  # if so, it needs no help to stay in cache
    curvature: Operation | None = None  # the result's derivative along the direction passed as `labels`

    def __init__(self, names: Theory, width: int | None = None, result_width: int | None = None) -> None:
        self.names = names
        self.width = len(names.variables) if width is None else width
        self.result_width = self.width if result_width is None else result_width

    @abstractmethod
    def rows(self, x: Array, labels: Array, evidence: Array) -> tuple[Array, Array]:
        """On 2-D arrays of one float type. Labels and evidence may be None."""

    def values(self, x: Array, labels: Array, evidence: Array) -> Array:
        """The values alone, for when no gradient is needed."""
        return self.rows(x, labels, evidence)[0]

    def __call__(self, x: Array, labels: Array = None, evidence: Array = None) -> tuple[Array, Array]:
        """As `rows`, with any leading dimensions."""
        if x.ndim != 2:
            value, result = self(*(None if part is None else as_rows(part) for part in (x, labels, evidence)))
            return value.reshape(x.shape[:-1]), result.reshape(*x.shape[:-1], self.result_width)
        if self.is_one_kernel:
            return self.rows(x, labels, evidence)
        return in_blocks(self.rows, self.width, x, labels, evidence)


class Layer(ABC):
    """An output layer: a loss for training, and predictions that obey the constraint."""

    loss: Operation
    predict: Operation


class ProbabilisticLayer(Layer):
    """A layer that defines a distribution over the constraint's models."""

    marginals: Operation


def quietly() -> Any:
    """Infinite logits are legal, and the cases that they make undefined are replaced afterwards."""
    return np.errstate(invalid="ignore")
