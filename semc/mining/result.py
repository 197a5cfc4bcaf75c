"""What mining gives."""

from dataclasses import dataclass, field

from semc.logic.formula import Formula
from semc.logic.theory import Theory
from semc.mining.phrasing import Kind


@dataclass(frozen=True)
class MinedRule:
    name: str
    kind: Kind
    text: str  # in the constraint language
    support: int  # how many rows put it to the test, and obey it
    exceptions: int  # how many rows break it
    cost: float | None  # None for a hard rule
    formula: Formula = field(repr=False, compare=False)


@dataclass(frozen=True, eq=False, repr=False)
class Mined(Theory):
    """The known constraint with the rules that were found. It goes wherever a constraint's source does."""

    found: tuple[MinedRule, ...] = ()
    rows: int = 0
