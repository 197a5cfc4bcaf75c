"""Valid states of a theory that has no circuit, found by OR-Tools' CP-SAT."""

from semc.solver.solver import DEFAULT_WORK, StateSolver

__all__ = ["DEFAULT_WORK", "StateSolver"]
