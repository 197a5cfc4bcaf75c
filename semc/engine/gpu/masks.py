"""The kernel counts masks, and keeps exponents whole. This puts weights in that form, and reads losses."""

import sys
from typing import NamedTuple

import torch
from torch import Tensor

from semc.engine.portable.primitive import LossParts, Weights

# A log-weight this far below 0 is a mask. No float could hold its sum with an ordinary one, so it is counted.
LEAST_MASK = 2.0**40
# ln 2 in two parts, so that the first times a whole number of 21 bits is exact.
SHORT_LN2, LN2_REST, SHORT_WHOLE = 6.93147180369123816490e-01, 1.90821492927058770002e-10, 2.0**21
LOSS_COLUMNS = 6


class Counted(NamedTuple):
    """Each leaf weighs factor × exp(whole - |mask|)."""

    factors: Tensor
    wholes: Tensor  # whole numbers, so that nothing was rounded in making them
    masks: Tensor  # 0, or at least LEAST_MASK. One that was rounded is negated.


def counted(weights: Weights) -> Counted:
    """A huge weight cannot be counted, and is NaN."""
    x, top = weights.logs, weights.tops
    # Between two huge numbers, the gap is either exact or itself a mask.
    gap, are_huge = x - top, torch.minimum(x.abs(), top.abs()) >= LEAST_MASK / 2
    is_rounded = are_huge & ((gap + top != x) | (x - gap != top))
    x, top = torch.where(are_huge, gap.clamp(min=-sys.float_info.max), x), torch.where(are_huge, 0.0, top)

    from_x, from_top = torch.where(x <= -LEAST_MASK, x, 0.0), torch.where(top >= LEAST_MASK, top, 0.0)
    x, top, masks = x - from_x, top - from_top, from_top - from_x
    whole_x, whole_top = x.trunc(), top.trunc()
    fraction = (x - whole_x) - (top - whole_top)
    factors = torch.where(gap < LEAST_MASK, weights.factors, torch.nan) * fraction.exp()
    return Counted(factors, whole_x - whole_top, torch.where(is_rounded, -masks, masks))


def loss_parts(columns: Tensor) -> LossParts:
    rest, halvings, large_count, small_count, large_mask, small_mask = columns.unbind(1)
    many = (halvings / SHORT_WHOLE).round() * SHORT_WHOLE
    counts = large_count, small_count, many, halvings - many, halvings
    return LossParts(rest, counts, (large_mask, small_mask, SHORT_LN2, SHORT_LN2, LN2_REST))
