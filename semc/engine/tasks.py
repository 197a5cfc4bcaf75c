"""What a kernel can be asked for, and the tiers of arithmetic in which it answers."""

from enum import StrEnum


class Task(StrEnum):
    """Each task gives one value per row, the loss unless noted, and most give one result per variable."""

    LOSS = "loss"
    GRADIENT = "gradient"  # of the loss
    WMC_GRADIENT = "wmc_gradient"
    MARGINALS = "marginals"
    CURVATURE = "curvature"  # the Hessian of the loss times the second input
    ENTROPY = "entropy"  # the value is the entropy
    ENTROPY_GRADIENT = "entropy_gradient"
    HOLDS = "holds"  # for inputs of 0 and 1, which need no wider tier
    SAMPLE = "sample"
    BEST = "best"  # the value is how far the best model's log weight lies below the best state's
    BEST_OFFSET = "best_offset"  # the second input is added to both log weights of each variable
    MARGINS = "margins"  # the best model with the variable true, against the best with it false


VALUE_ONLY = frozenset({Task.LOSS, Task.ENTROPY, Task.HOLDS})
TWO_INPUTS = frozenset({Task.CURVATURE, Task.BEST_OFFSET})
DIRECTIONAL = frozenset({Task.CURVATURE, Task.ENTROPY, Task.ENTROPY_GRADIENT})
MAXIMISING = frozenset({Task.BEST, Task.BEST_OFFSET, Task.MARGINS})
DESCENDING = frozenset({Task.SAMPLE, Task.BEST, Task.BEST_OFFSET})


class Tier(StrEnum):
    SINGLE = "single"
    DOUBLE = "double"
    WIDE = "wide"  # doubles with an exponent of their own


_MOST_VARIABLES_IN_SINGLE = 128  # rounding grows with the variables, and has to stay within 1e-5


def tiers(task: Task, variables: int, single: bool) -> tuple[Tier, ...]:
    """The tiers to try in turn. A row moves on when underflow might have touched its result."""
    if task is Task.HOLDS:
        return (Tier.SINGLE,)
    if task in MAXIMISING:
        return (Tier.DOUBLE,)
    if single and variables <= _MOST_VARIABLES_IN_SINGLE and task is not Task.SAMPLE:
        return Tier.SINGLE, Tier.DOUBLE, Tier.WIDE
    return Tier.DOUBLE, Tier.WIDE


def smallest_trusted(tier: Tier) -> float:
    """Times the number of terms, the least WMC that underflow cannot have changed beyond rounding.

    Under normalised weights no value and no derivative exceeds 1, so each operation that underflows
    moves the result by at most the smallest normal float.
    """
    return 2.0 ** (-126 + 20) if tier is Tier.SINGLE else 2.0 ** (-1022 + 50)
