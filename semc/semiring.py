"""The reference evaluator: one pass over a circuit, one operation per edge, in any semiring.

>>> import semc
>>> from semc import semiring
>>> a, b = semc.variables("a b")
>>> semiring.evaluate(semc.compile(a | b).circuit, semiring.PROBABILITY, [0.5, 0.5])
0.75
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from semc.circuit.circuit import AND, Circuit
from semc.errors import InputError


@dataclass(frozen=True)
class Semiring[T]:
    zero: T
    one: T
    add: Callable[[T, T], T]
    multiply: Callable[[T, T], T]
    literals: Callable[[Sequence[float], int], tuple[T, T]]  # (probabilities, column) -> true, false


def evaluate[T](circuit: Circuit, semiring: Semiring[T], probs: Sequence[float] | None = None) -> T:
    """The sum over the circuit's models of the product of their literals. `probs` default to ½."""
    probs = [0.5] * circuit.variables if probs is None else probs
    if len(probs) != circuit.variables:
        raise InputError(f"expected {circuit.variables} probabilities, got {len(probs)}")
    values = [semiring.zero, semiring.one]
    for column in range(circuit.variables):
        values += semiring.literals(probs, column)
    for kind, left, right in zip(*(column.data for column in circuit.gates.T), strict=True):
        combine = semiring.multiply if kind == AND else semiring.add
        values.append(combine(values[left], values[right]))
    return values[circuit.root]


class Dual(NamedTuple):
    """A value, and its gradient with respect to the probabilities."""

    value: float
    gradient: np.ndarray | float


def _weights(probs: Sequence[float], column: int) -> tuple[float, float]:
    return probs[column], 1 - probs[column]


def _log_weights(probs: Sequence[float], column: int) -> tuple[float, float]:
    p = probs[column]
    return math.log(p) if p > 0 else -math.inf, math.log1p(-p) if p < 1 else -math.inf


def _dual_weights(probs: Sequence[float], column: int) -> tuple[Dual, Dual]:
    direction = np.eye(1, len(probs), column)[0]
    return Dual(probs[column], direction), Dual(1 - probs[column], -direction)


PROBABILITY = Semiring[float](0.0, 1.0, operator.add, operator.mul, _weights)
LOG = Semiring[float](-math.inf, 0.0, np.logaddexp, operator.add, _log_weights)
COUNTING = Semiring[int](0, 1, operator.add, operator.mul, lambda probs, column: (1, 1))
MAX = Semiring[float](0.0, 1.0, max, operator.mul, _weights)
GRADIENT = Semiring[Dual](
    Dual(0.0, 0.0),
    Dual(1.0, 0.0),
    lambda a, b: Dual(a.value + b.value, a.gradient + b.gradient),
    lambda a, b: Dual(a.value * b.value, a.value * b.gradient + b.value * a.gradient),
    _dual_weights,
)
