"""The leaves of a formula once its names are lowered to the circuit's literals."""

from typing import Any

from semc.logic.formula import Formula


class Leaf(Formula):
    """A literal of the circuit: `2 + 2c` for column c, and that plus one for its negation."""

    __slots__ = __match_args__ = ("literal",)

    def __init__(self, literal: int) -> None:
        self.args, self.literal = (), literal

    @property
    def column(self) -> int:
        return (self.literal >> 1) - 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Leaf, (self.literal,)

    def __repr__(self) -> str:
        return f"Leaf({self.literal})"
