"""What a device must compute: from weights on the leaves, the total and the flows."""

import math
from typing import Any, NamedTuple, Protocol

from semc.engine.engine import Array
from semc.engine.portable.backend import namespace
from semc.engine.queries import LARGE_UNIT, Readout


class Weights(NamedTuple):
    """Matrices. The leaves after the sigmoids' each weigh factor × exp(log - top), in the widest type.

    A row with NaN among its logits or factors is invalid. What a circuit or a query lacks is None.
    """

    logits: Array  # of the sigmoids
    factors: Array = None  # from 0 to 1
    logs: Array = None  # finite
    tops: Array = None  # finite. Subtracting them would round, so that is left to the primitive.
    labels: Array = None  # of the sigmoids: the other leaf weighs 0, and the labelled one keeps its weight
    direction: Array = None  # in which the logits move
    rates: Array = None  # at which the other leaves' log-weights move
    is_tempered: bool = False  # every log-weight moves at its own size, and the loss is the entropy

    def rows(self, index: Any) -> "Weights":
        matrices: dict[str, Any] = {
            name: own for name, own in self._asdict().items() if hasattr(own, "shape")
        }
        return self._replace(**{name: matrix[index] for name, matrix in matrices.items()})

    def log_weights(self) -> Array:
        """Of the other leaves, as rounded."""
        xp, is_zero = namespace(self.factors), self.factors == 0
        logs = xp.log(xp.where(is_zero, 1.0, self.factors)) + (self.logs - self.tops)
        return xp.where(is_zero, -math.inf, logs)


class LossParts(NamedTuple):
    """A loss whose large parts can cancel against another's: the rest, plus each count times its size."""

    rest: Array  # inf if there is no mass, and NaN if there is no answer
    counts: tuple[Array, ...] = ()  # largest first. Differences of them are exact.
    sizes: tuple[Array | float, ...] = ()  # the same for any labels

    def in_large_units(self) -> list[Array]:
        """In which no product overflows."""
        return [
            count * (size * (1 / LARGE_UNIT)) for count, size in zip(self.counts, self.sizes, strict=True)
        ]

    def total(self) -> Array:
        return sum(self.in_large_units()) * LARGE_UNIT + self.rest if self.counts else self.rest


class Outcome(NamedTuple):
    """With a direction, the results are derivatives along it. They are 0 without mass, or else NaN."""

    loss: Array | LossParts  # in the logits' type, unless it is in parts
    by_sigmoids: Array  # the loss's gradient, or the flows of true, in the logits' type
    flows: Array  # of the other leaves


class Primitive(Protocol):
    def __call__(self, weights: Weights, readout: Readout, *, in_parts: bool) -> Outcome:
        """FLOWS alone must give those of derived variables. STATE asks for the flows of the best model."""


def one_float(parts: LossParts, dtype: Any, is_signed: bool = False) -> Array:
    """One past the largest float becomes that float, since infinity means that there is no mass."""
    xp = namespace(parts.rest)
    largest = float(xp.finfo(dtype).max)
    value = xp.clip(parts.total(), -largest if is_signed else 0.0, largest)
    return xp.astype(xp.where(parts.rest == math.inf, math.inf, value), dtype)
