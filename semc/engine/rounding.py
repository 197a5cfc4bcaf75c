"""What floating-point addition loses, for anything with + and -: arrays, tensors and a kernel's vectors."""

from typing import Any


def exact_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """a + b as rounded, and what the rounding lost (Knuth's two-sum). Past the floats, the loss is NaN."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)
