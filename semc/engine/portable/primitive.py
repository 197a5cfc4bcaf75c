"""What a device must compute: from weights on the leaves, the total and the flows."""

from typing import NamedTuple, Protocol

from semc.engine.engine import Array
from semc.engine.queries import Readout

# A log-weight this far below 0 is a mask. No float could hold its sum with an ordinary one, so it is counted.
LEAST_MASK = 2.0**40
# ln 2 in two parts, so that the first times a whole number of 21 bits is exact.
SHORT_LN2, LN2_REST, SHORT_WHOLE = 6.93147180369123816490e-01, 1.90821492927058770002e-10, 2.0**21


class Weights(NamedTuple):
    """Matrices. The leaves after the sigmoids' each weigh factor × exp(whole - |mask|), in float64.

    A row with NaN among its logits or factors is invalid. What a circuit or a query lacks is None.
    """

    logits: Array  # of the sigmoids
    factors: Array = None
    wholes: Array = None  # whole numbers, so that nothing was rounded in making them
    masks: Array = None  # 0, or at least LEAST_MASK. One that was rounded is negated.
    labels: Array = None  # of the sigmoids: the other leaf weighs 0, and the labelled one keeps its weight
    direction: Array = None  # in which the logits move
    rates: Array = None  # at which the other leaves' log-weights move


class LossParts(NamedTuple):
    """A loss whose large parts can cancel against another's: rest + halvings × ln 2 + each count × mask."""

    rest: Array  # inf if there is no mass, and NaN if there is no answer
    halvings: Array
    large_count: Array
    small_count: Array
    large_mask: Array
    small_mask: Array


class Outcome(NamedTuple):
    """With a direction, the results are derivatives along it. They are 0 without mass, or else NaN."""

    loss: Array  # in the logits' type; or in float64, with a column for each of `LossParts`
    by_sigmoids: Array  # the loss's gradient, or the flows of true, in the logits' type
    flows: Array  # of the other leaves


class Primitive(Protocol):
    def __call__(self, weights: Weights, readout: Readout, *, in_parts: bool) -> Outcome:
        """`readout` is NOTHING, GRADIENT, or FLOWS, which alone gives those of derived variables."""
