"""Random constraints with every kind of rule that mining looks for, and labels drawn from them."""

from collections.abc import Callable, Sequence

import numpy as np

import semc
from semc.logic.evaluate import holds
from semc.logic.formula import Formula
from semc.logic.rules import theory_of
from semc.logic.theory import Theory

Variables = Sequence[Formula]


def _family(v: Variables, children: Callable[[Variables], Formula]) -> Formula:
    """Each of the others implies the first, which has such children."""
    return semc.all([semc.implies(child, v[0]) for child in v[1:]], semc.implies(v[0], children(v[1:])))


# For each kind: the fewest and the most variables, and the rule.
KINDS: dict[str, tuple[int, int, Callable[[Variables], Formula]]] = {
    "implication": (2, 2, lambda v: semc.implies(*v)),
    "chain": (3, 4, lambda v: semc.all(map(semc.implies, v, v[1:]))),
    "equivalence": (2, 2, lambda v: semc.iff(*v)),
    "at most one": (2, 6, semc.at_most_one),
    "exactly one": (2, 6, semc.exactly_one),
    "some": (2, 5, semc.any),
    "some child": (3, 5, lambda v: _family(v, semc.any)),
    "one child": (3, 5, lambda v: _family(v, semc.exactly_one)),
    "needs some": (3, 4, lambda v: semc.implies(v[0], semc.any(v[1:]))),
    "at most": (4, 8, lambda v: semc.at_most((len(v) + 1) // 2 - (len(v) > 4), v)),
    "at least": (4, 7, lambda v: semc.at_least(len(v) // 2, v)),
    "exactly": (4, 6, lambda v: semc.exactly(2, v)),
}


def planted(rng: np.random.Generator, width: int, rules: int, overlap: bool) -> Theory:
    """With `overlap`, rules may share variables. Without, there are as many of them as have room."""
    y = semc.array("y", width)
    unused, formulas = rng.permutation(width), []
    for kind in rng.choice(list(KINDS), rules):
        fewest, most, make = KINDS[kind]
        size = rng.integers(fewest, most + 1)
        chosen, unused = (rng.permutation(width)[:size], unused) if overlap else np.split(unused, [size])
        if len(chosen) == size:
            formulas.append(make([y[column] for column in chosen]))
    return theory_of(formulas, y)


def every_state(width: int) -> np.ndarray:
    return (np.arange(2**width)[:, None] >> np.arange(width) & 1).astype(np.bool_)


def drawn(rng: np.random.Generator, theory: Theory, rows: int, spread: float = 0.0) -> np.ndarray | None:
    """Independent labels, with logits within ±`spread`, given the rules. None if the rules fix a label."""
    states = every_state(len(theory.signature.outputs))
    models = states[holds(theory, states)]
    if not (models.any(axis=0) & ~models.all(axis=0)).all():
        return None
    weights = np.exp(models @ rng.uniform(-spread, spread, models.shape[1]))
    return models[rng.choice(len(models), rows, p=weights / weights.sum())].astype(np.int8)
