"""The normal form of an integer expression: a constant, and an amount for each case of each variable.

A digit keeps its place apart from its amounts, so a number of any length has only small amounts.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from semc.logic.choices import Cases
from semc.logic.formula import Formula

# A quotient is its dividend less the remainder, over the divisor: whole, though its amounts are not.
Amount = int | Fraction


class Slot(NamedTuple):
    """What adds `amount * base**place`: a formula, or whichever of some cases holds."""

    source: Formula | Cases
    base: int = 1
    place: int = 0

    @property
    def tests(self) -> Sequence[Formula]:
        return self.source.tests if isinstance(self.source, Cases) else (self.source,)


@dataclass(frozen=True, eq=False)
class Divided:
    """`dividend // divisor` or `dividend % divisor`, for a divisor above 0."""

    dividend: Form
    divisor: int
    is_remainder: bool


@dataclass(eq=False, slots=True)
class Form:
    amounts: dict[Slot, list[Amount]] = field(default_factory=dict)
    constant: Amount = 0
    divided: dict[Divided, int] = field(default_factory=dict)  # each with its factor
    ends: dict[Formula, None] = field(default_factory=dict)  # where one of these holds, it has no value
    unused: list[Formula] = field(default_factory=list)  # mentioned, and without effect

    def add_slot(self, slot: Slot, amounts: Iterable[Amount], factor: Amount) -> None:
        scaled = [factor * amount for amount in amounts]
        if (earlier := self.amounts.setdefault(slot, scaled)) is not scaled:
            self.amounts[slot] = [a + b for a, b in zip(earlier, scaled, strict=True)]

    def add(self, other: Form, factor: Any = 1, needs_ends: bool = True) -> Form:
        for slot, amounts in other.amounts.items():
            self.add_slot(slot, amounts, factor)
        for divided, own in other.divided.items():
            self.divided[divided] = self.divided.get(divided, 0) + factor * own
        self.constant += factor * other.constant
        self.ends |= other.ends if needs_ends else {}
        self.unused += other.unused
        return self

    def is_weighted_count(self) -> bool:
        """Whether it only adds up formulas, with whole weights."""
        return type(self.constant) is int and all(
            isinstance(source, Formula) and not place and type(amounts[0]) is int
            for (source, _, place), amounts in self.amounts.items()
        )

    def only_cases(self) -> tuple[Cases, list[int]] | None:
        """If it depends on one variable that has a value: its cases, and the form's value in each."""
        if len(self.amounts) != 1 or self.divided:
            return None
        [((cases, base, place), amounts)] = self.amounts.items()
        if not isinstance(cases, Cases) or not (cases.end is None or cases.end in self.ends):
            return None
        return cases, [int(self.constant + amount * base**place) for amount in amounts]

    def reach(self) -> tuple[int, int]:
        """Bounds on its value, once it has no divisions."""
        least: Counter[tuple[int, int]] = Counter()
        most: Counter[tuple[int, int]] = Counter()
        for (source, base, place), amounts in self.amounts.items():
            is_total = isinstance(source, Cases) and source.end is None
            possible: list[Any] = amounts if is_total else [0, *amounts]
            least[base, place] += min(possible)
            most[base, place] += max(possible)
        return math.ceil(self.constant + _positional(least)), math.floor(self.constant + _positional(most))


def _positional(amounts: Counter[tuple[int, int]]) -> int:
    """Σ amount * base**place, with each power made from the one before."""
    total, power, before = 0, 1, (0, 0)
    for (base, place), amount in sorted(amounts.items()):
        power = power * base ** (place - before[1]) if base == before[0] else base**place
        total, before = total + amount * power, (base, place)
    return total


@lru_cache(maxsize=64)
def without_powers(number: int, base: int) -> tuple[int, int]:
    """(k, m) such that the number is m * base**k, with k as large as it can be."""
    places = 0
    while base > 1 and number and number % base == 0:
        places, number = places + 1, number // base
    return places, number
