"""Circuits in negation normal form, as flat arrays.

Nodes are numbered so that children come first: 0 is false, 1 is true, `2 + 2c` says that column c
is true, `3 + 2c` that it is false, and the gates follow. A literal's negation is `node ^ 1`.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from semc import limits

FALSE, TRUE = 0, 1
AND, OR = 0, 1

Ints = NDArray[np.int32]


def leaf_count(columns: int) -> int:
    """Also the first node that is no leaf of these columns."""
    return 2 + 2 * columns


def true_leaf[C: (int, np.ndarray)](column: C) -> C:
    return 2 + 2 * column


def column_of[N: (int, np.ndarray)](leaf: N) -> N:
    return (leaf >> 1) - 1


def literal_node(literal: int) -> int:
    """The node of a signed, 1-based literal."""
    return 2 * abs(literal) + (literal < 0)


def literal_nodes(literals: Ints) -> Ints:
    return (2 * np.abs(literals) + (literals < 0)).astype(np.int32)


def signed_literal(node: int) -> int:
    return -(node >> 1) if node & 1 else node >> 1


@dataclass(frozen=True, eq=False)
class Circuit:
    """A circuit of two-input gates. Gate g is node `leaves + g`."""

    gates: Ints  # (gates, 3): AND or OR, left child, right child
    root: int
    order: Ints  # every column once, related ones together: it makes passes quick, and is never trusted
    # (n, 2): a node, and the number of the score weight w that multiplies its value by exp(w)
    marks: Ints = field(default_factory=lambda: np.empty((0, 2), np.int32))

    @property
    def variables(self) -> int:
        return len(self.order)

    @property
    def leaves(self) -> int:
        return leaf_count(self.variables)

    @property
    def nodes(self) -> int:
        return self.leaves + len(self.gates)

    @property
    def edges(self) -> int:
        return 2 * len(self.gates)

    def positions(self) -> Ints:
        """For each leaf, its variable's place in `order`; -1 for the constants."""
        return np.repeat(np.append(-1, np.argsort(self.order)), 2).astype(np.int32)

    def is_well_formed(self) -> bool:
        """Whether every index is in range, so that no pass or kernel can leave its arrays."""
        if self.gates.ndim != 2 or self.gates.shape[1] != 3 or self.order.ndim != 1:
            return False
        own = np.arange(self.leaves, self.nodes)[:, None]
        return bool(
            0 <= self.root < self.nodes
            and np.array_equal(np.sort(self.order), np.arange(self.variables))
            and (self.gates >= 0).all()
            and (self.gates[:, 0] <= OR).all()
            and (self.gates[:, 1:] < own).all()
        )


class Draft:
    """A circuit as a compiler or a file gives it: gates of any width, neither tidy nor smooth."""

    def __init__(self, variables: int) -> None:
        self.variables = variables
        self.kinds = array("i")
        self.starts = array("i", [0])  # gate g's children are children[starts[g]:starts[g + 1]]
        self.children = array("i")
        self.root = TRUE
        self.order: Ints | None = None  # as in Circuit; found from the gates when None

    def gate(self, kind: int, children: Iterable[int]) -> int:
        """Add a gate over existing nodes, and return its node."""
        self.kinds.append(kind)
        self.children.extend(children)
        self.starts.append(len(self.children))
        limits.CIRCUIT_EDGES.check(len(self.children))
        return 1 + 2 * self.variables + len(self.kinds)
