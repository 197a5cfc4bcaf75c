"""The shapes in which losses and layers are written once, and which NumPy, torch and JAX wrap."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

from semc.engine.engine import Array
from semc.query.batch import Batch
from semc.query.forms import Forms


class Loss(ABC):
    on_device = False  # whether it takes any library's arrays; if not, they go through the host
    has_curvature = False

    @abstractmethod
    def with_gradient(self, batch: Batch) -> tuple[Array, Array]:
        """Each row's loss, and its gradient by the row's inputs."""

    def value(self, batch: Batch) -> Array:
        return self.with_gradient(batch)[0]

    def curvature(self, batch: Batch, direction: Array) -> Array:
        """The Hessian of each row's loss, times a direction."""
        raise NotImplementedError


class Decoder(ABC):
    """Gives each row a result that is no loss: a state, or marginals."""

    on_device = False
    has_curvature = False
    has_scores = False  # whether a result starts with a column for each score, before those of a state

    @abstractmethod
    def decode(self, batch: Batch) -> Array: ...

    def curvature(self, batch: Batch, direction: Array) -> Array:
        """The results' derivative along a direction as wide as they are. It is a symmetric map."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Head:
    """What a network's outputs go into: a loss alone, or an output layer, which also predicts."""

    forms: Forms
    loss: Loss
    predict: Decoder | None = None  # states that obey the constraint
    marginals: Decoder | None = None
    sources: Decoder | None = None  # for each output, the one whose score it takes
    width: int | None = None  # of the outputs, unless there is a logit for each column
