"""What a term remembers of how it was written, so that it prints that way."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple


class Tightness(IntEnum):
    """How tightly an operator binds. A part that binds less tightly than its place needs gets parentheses."""

    LOOSEST = 0
    IFF = 1
    IMPLIES = 2
    OR = 3
    XOR = 4
    AND = 5
    COMPARISON = 6
    SUM = 7
    PRODUCT = 8
    ATOM = 9


class Part(NamedTuple):
    value: Any  # a term, an array, a number, a value's name, or a list of these
    needed: int = Tightness.LOOSEST


class Keyword(NamedTuple):
    """An argument that is given by name."""

    name: str
    value: Any


class Written(NamedTuple):
    pieces: Sequence[str | Part]
    tightness: int = Tightness.ATOM


def written_infix(left: Any, operator: str, right: Any, tightness: Tightness) -> Written:
    left_needs = tightness + (tightness is Tightness.COMPARISON)  # comparisons chain, and do not group
    return Written((Part(left, left_needs), f" {operator} ", Part(right, tightness + 1)), tightness)


def written_call(function: str, *arguments: Any) -> Written:
    pieces: list[str | Part] = [f"{function}("]
    for position, argument in enumerate(arguments):
        pieces += [", " if position else "", Part(argument)]
    return Written([*pieces, ")"])
