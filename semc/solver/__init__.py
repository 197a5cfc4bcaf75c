"""Valid states of a theory that has no circuit, found by OR-Tools' CP-SAT."""

from semc.options import DEFAULT_WORK
from semc.solver.solver import StateSolver

__all__ = ["DEFAULT_WORK", "StateSolver"]
