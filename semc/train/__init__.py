"""Experiments that compare a small NumPy network with and without a constraint."""

from typing import Literal

# Here, so that the command line can list them without loading the rest.
MethodName = Literal["baseline", "semantic", "entropy", "fuzzy", "layer", "spl", "max"]
