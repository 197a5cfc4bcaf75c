"""Formulas over variables with several values, kept whole so that they compile from their structure.

Their arguments are ordinary formulas, in consecutive blocks: one block for each operand, and in it one
argument for each of the operand's values. In a state that obeys the domain rules, at most one argument
of a block holds. None does past a sequence's end.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from semc.logic.formula import Formula

DEAD = -1


class Structured(Formula):
    __slots__ = ()

    @property
    def sizes(self) -> tuple[int, ...]:
        """How many arguments each block has."""
        raise NotImplementedError

    def blocks[T](self, per_argument: Sequence[T]) -> list[Sequence[T]]:
        """The arguments, or anything that is listed as they are, block by block."""
        return [per_argument[start:stop] for start, stop in pairwise(accumulate(self.sizes, initial=0))]


class Addend(NamedTuple):
    """It adds `values[i] * base**place` where argument i of its block holds, and 0 where none does."""

    values: tuple[int, ...]
    place: int = 0


class Arithmetic(Structured):
    """`low <= total <= high` for the total of the addends.

    With a modulus, it is `(total - low) % modulus <= high - low`.
    """

    __slots__ = ("addends", "base", "high", "low", "modulus")
    __match_args__ = ("addends", "base", "low", "high", "modulus")

    def __init__(
        self,
        args: Iterable[Formula],
        addends: tuple[Addend, ...],
        base: int,
        low: int,
        high: int,
        modulus: int = 0,
    ) -> None:
        self.args, self.addends, self.base = tuple(args), addends, base
        self.low, self.high, self.modulus = low, high, modulus

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(len(addend.values) for addend in self.addends)


class Table(Structured):
    """For some row, argument `row[b]` of each block b holds."""

    __slots__ = ("rows", "widths")
    __match_args__ = ("widths", "rows")

    def __init__(
        self, args: Iterable[Formula], widths: tuple[int, ...], rows: tuple[tuple[int, ...], ...]
    ) -> None:
        self.args, self.widths, self.rows = tuple(args), widths, rows

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.widths


class Automaton(NamedTuple):
    """Deterministic and minimal. It starts in state 0."""

    moves: tuple[tuple[int, ...], ...]  # [state][value]: the next state, or DEAD
    accepting: tuple[bool, ...]


class Regular(Structured):
    """The automaton accepts the blocks' values, read in order. A block with no true argument is skipped."""

    __slots__ = __match_args__ = ("automaton",)

    def __init__(self, args: Iterable[Formula], automaton: Automaton) -> None:
        self.args, self.automaton = tuple(args), automaton

    @property
    def sizes(self) -> tuple[int, ...]:
        values = len(self.automaton.moves[0])
        return (values,) * (len(self.args) // values)
