"""A name for each weight of each score, for tables: `usually`, `alike[1]`, `step[O,B-PER]`."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from semc.logic.formula import Variable
from semc.logic.signature import Signature
from semc.logic.theory import Tally, Theory


def weight_names(theory: Theory) -> list[str]:
    """In the order of the weights."""
    names = []
    for name, score in sorted(theory.signature.scores.items(), key=lambda item: item[1].start):
        indices = product(*(map(str, axis) for axis in _axes(theory, name)))
        names += [f"{name}[{','.join(index)}]" for index in indices] if score.shape else [name]
    return names


def weight_signs(signature: Signature) -> np.ndarray:
    """What turns each weight into the number that users see: -1 for a soft rule's cost, and otherwise 1."""
    signs = np.ones(signature.score_weights)
    signs[[score.start for score in signature.scores.values() if score.is_cost]] = -1
    return signs


def _axes(theory: Theory, name: str) -> list[Sequence[object]]:
    """An axis that runs over a variable's values is indexed by them."""
    shape, counts = theory.signature.scores[name].shape, theory.scores[name].counts
    if not isinstance(counts, Tally):
        values = theory.signature.declarations[counts.declaration].values
        return [values or range(size) for size in shape]
    tests = [
        formulas[0].name.partition("=")
        for formulas in counts.formulas
        if len(formulas) == 1 and isinstance(formulas[0], Variable)
    ]
    found = [value for variable, _, value in tests if value and variable == tests[0][0]]
    return [found] if shape == (len(set(found)),) else [range(size) for size in shape]
