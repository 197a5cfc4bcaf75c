"""The decision diagram of each structured rule."""

from collections.abc import Sequence

from semc.compiler.machines.diagram import Diagram
from semc.compiler.machines.graphs import path_diagram
from semc.compiler.machines.sums import sum_diagram
from semc.logic.formula import Linear, SimplePath


def diagram_of(formula: Linear | SimplePath, order: Sequence[int]) -> Diagram:
    """The diagram of a sum or a path that tests its arguments in the given order."""
    if isinstance(formula, Linear):
        return sum_diagram(formula.bounds, [(argument,) for argument in order])
    return path_diagram(formula, order)
