"""Vtrees: the binary trees over variables that give an SDD its shape."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from semc.circuit.circuit import Ints


@dataclass(frozen=True, eq=False)
class Vtree:
    """Node c below `variables` is the leaf of column c; node `variables + i` joins `joins[i]`.

    Children come before parents, so the last node is the root.
    """

    joins: Ints  # (variables - 1, 2): left and right child

    @property
    def variables(self) -> int:
        return len(self.joins) + 1

    @cached_property
    def inorder(self) -> list[int]:
        """Every node, left to right."""
        joins, leaves = self.joins.tolist(), self.variables
        nodes: list[int] = []
        above, node = [], 2 * leaves - 2
        while True:
            while node >= leaves:
                above.append(node)
                node = joins[node - leaves][0]
            if not above:
                return [*nodes, node]
            nodes += node, above.pop()
            node = joins[nodes[-1] - leaves][1]

    def order(self) -> Ints:
        """The columns, left to right."""
        return np.array(self.inorder[::2], np.int32)

    def is_well_formed(self) -> bool:
        if self.joins.ndim != 2 or self.joins.shape[1] != 2:
            return False
        own = self.variables + np.arange(len(self.joins))[:, None]
        used_once = np.array_equal(np.sort(self.joins, axis=None), np.arange(self.joins.size))
        return bool(used_once and (self.joins < own).all())
