"""`semc.mine`."""

from typing import Any

import numpy as np

from semc.api import theory_from
from semc.mining.result import Mined
from semc.mining.steps import mine_states


def mine(
    labels: Any, constraint: Any, *, soft: bool = True, min_support: int = 5, estimate: bool = True
) -> Mined:
    """The rules that the labels obey beyond chance, added to a known constraint."""
    known = theory_from(constraint)
    states = np.asarray(labels, np.int8)[:, : len(known.signature.outputs)]
    return mine_states(states, known, soft=soft, min_support=min_support, estimate=estimate)
