"""Counting what the formulas of one file expand to, so that a short text cannot take long to read."""

import math
from typing import Any

from semc import limits
from semc.formats.language.functions import size_of
from semc.logic.declarations import Array
from semc.logic.formula import Graph
from semc.logic.terms import Term

PARTS_PER_TERM = 4  # names and numbers are cheap, but a long chain of them is not
BITS_PER_TERM = 256


class Budget:
    def __init__(self) -> None:
        self._terms = 0

    def spend(self, terms: int) -> None:
        self._terms += terms
        if self._terms > limits.EXPANSION.most:
            limits.EXPANSION.check(self._terms)

    def spend_on(self, values: list[Any]) -> None:
        """Count the terms that flattening these values gives, since one name can stand for many."""
        stack = [values]
        while stack:
            for value in stack.pop():
                if isinstance(value, Term):
                    continue
                if isinstance(value, list):
                    self.spend(1 + len(value) // PARTS_PER_TERM)
                    stack.append(value)
                elif isinstance(value, Array):
                    self.spend(math.prod(value.shape))
                elif isinstance(value, Graph):
                    self.spend(value.nodes + len(value.edges))
                elif isinstance(value, range):
                    self.spend(size_of(value))
