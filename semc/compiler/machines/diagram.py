"""A rule's decision diagram over its own arguments."""

from collections.abc import Callable
from typing import NamedTuple

# Arguments of which at most one holds. Its value is 0 if none does, and otherwise counts them from 1.
Input = tuple[int, ...]
Decision = tuple[Input, tuple[int, ...]]  # what is read, and the node that each value leads to
Check = Callable[[int], None]  # is told the size so far, in nodes of two children, and may raise


class Diagram(NamedTuple):
    """Node 0 is false, 1 is true, and node `2 + i` is `decisions[i]`. Children come first."""

    decisions: list[Decision]
    root: int
