"""Graph rules that must hold, in CP-SAT's own terms. Their gates are many, and bound no objective."""

from collections.abc import Callable
from typing import Any

from semc.logic.formula import Formula
from semc.logic.graph_rules import SimplePath
from semc.solver.model import Model

Arc = tuple[int, int, int]  # a tail, a head, and the symbol that says it is taken


def _simple_path(model: Model, formula: SimplePath, args: list[int]) -> None:
    edges, ends = args[: len(formula.graph.edges)], args[len(formula.graph.edges) :]
    arcs: list[Arc] = []
    for (u, v), edge in zip(formula.graph.edges, edges, strict=True):
        there, back = _either(model, edge)
        arcs += [(u, v, there), (v, u, back)]
    starts, stops = zip(*(_either(model, end) for end in ends), strict=True)
    _require_path(model, arcs, list(starts), list(stops), [model.fresh() for _ in ends])


def _either(model: Model, symbol: int) -> tuple[int, int]:
    """Two symbols, of which one is true if this one is, and otherwise neither."""
    a, b = model.fresh(), model.fresh()
    model.require_count([a, b, -symbol], 1, 1)
    return a, b


def _require_path(
    model: Model, arcs: list[Arc], starts: list[int], stops: list[int], visited: list[int]
) -> None:
    """A path is a cycle through one further node."""
    outside = len(visited)
    model.require_circuit(
        [
            *arcs,
            *((outside, node, start) for node, start in enumerate(starts)),
            *((node, outside, stop) for node, stop in enumerate(stops)),
            *((node, node, -is_visited) for node, is_visited in enumerate(visited)),
        ]
    )


WHOLE_GRAPH_RULES: dict[type[Formula], Callable[[Model, Any, list[int]], None]] = {SimplePath: _simple_path}
