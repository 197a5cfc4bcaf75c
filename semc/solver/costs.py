"""A row's logits and weights as costs, which are whole numbers of any size."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semc.proof.solver import FALSE, TRUE
from semc.query.arrays import UNKNOWN
from semc.solver.encoding import Encoding
from semc.solver.model import Solution, values_of

UNITS_IN_A_NAT = 2**20

Costs = dict[int, int]  # for each symbol, what it costs to be true; for an integer, what each 1 costs


class Problem(NamedTuple):
    facts: list[int]  # symbols that must be true
    costs: Costs  # all positive


def known_symbols(encoding: Encoding, known: NDArray[np.int8]) -> list[int]:
    return np.where(known == 1, encoding.symbols, -encoding.symbols)[known != UNKNOWN].tolist()


def problem_of(
    encoding: Encoding, known: NDArray[np.int8], logits: np.ndarray, weights: np.ndarray
) -> Problem:
    """A state's cost is a constant, less its log-weight."""
    facts, symbols = known_symbols(encoding, known), encoding.symbols.tolist()
    columns = np.flatnonzero(known[: len(logits)] == UNKNOWN)
    gains = dict(zip(encoding.symbols[columns].tolist(), _in_units(logits[columns]), strict=True))
    for group in encoding.theory.signature.groups:
        members = [symbols[column] for column in group if symbols[column] in gains]
        top = max([gains[symbol] for symbol in members], default=0)
        for symbol in members:
            gains[symbol] -= top  # so that a mask on every value cancels

    is_forbidden = weights == -math.inf
    facts += [-symbol for weight in np.flatnonzero(is_forbidden) for symbol in encoding.counted[weight]]
    for gain, counted in zip(_in_units(np.where(is_forbidden, 0, weights)), encoding.counted, strict=True):
        for symbol in counted:
            gains[abs(symbol)] = gains.get(abs(symbol), 0) + (gain if symbol > 0 else -gain)
    settled = {TRUE, FALSE, *map(abs, facts)}
    costs = {-s if gain > 0 else s: abs(gain) for s, gain in gains.items() if gain and s not in settled}
    return Problem(facts, costs)


def total(costs: Costs, solution: Solution) -> int:
    values = values_of(list(costs), solution).tolist()
    return sum([cost * value for cost, value in zip(costs.values(), values, strict=True)])


def _in_units(numbers: np.ndarray) -> list[int]:
    """The whole part is scaled as an integer, since the largest floats would overflow."""
    fractions, wholes = np.modf(numbers)
    units = np.rint(fractions * UNITS_IN_A_NAT).astype(np.int64).tolist()
    return [int(whole) * UNITS_IN_A_NAT + rest for whole, rest in zip(wholes.tolist(), units, strict=True)]
