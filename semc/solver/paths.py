"""Paths that must hold, as CP-SAT's circuits. Their gates are many, and bound no objective."""

from itertools import combinations

from semc.logic.formula import Graph
from semc.logic.graph_rules import DirectedPath, GraphRule, NodePath, SimplePath
from semc.proof.solver import FALSE
from semc.solver.model import Arc, Model

PATHS = (SimplePath, DirectedPath, NodePath)


def require_path(model: Model, rule: GraphRule, blocks: list[list[int]]) -> None:
    """`blocks` are the symbols of the rule's."""
    graph, unnamed_visits = rule.graph, (model.fresh() for _ in range(rule.graph.nodes))
    if isinstance(rule, DirectedPath):
        edges, sources, targets = blocks
        model.require([-source, -target] for source, target in zip(sources, targets, strict=True))
        arcs = [(u, v, edge) for (u, v), edge in zip(graph.edges, edges, strict=True)]
        _require_circuit(model, arcs, sources, targets, list(unnamed_visits))
        return
    chosen, ends = blocks
    if isinstance(rule, NodePath):
        edges, visits = [model.fresh() for _ in graph.edges], chosen
        _require_no_shortcut(model, graph, edges, visits)
    else:
        edges, visits = chosen, list(unnamed_visits)
    _require_circuit(model, _both_ways(model, graph, edges), *_first_and_second(model, ends), visits)


def _both_ways(model: Model, graph: Graph, edges: list[int]) -> list[Arc]:
    """A true edge is taken in one direction."""
    arcs = []
    for (u, v), edge in zip(graph.edges, edges, strict=True):
        there, back = _either(model, edge)
        arcs += [(u, v, there), (v, u, back)]
    return arcs


def _either(model: Model, symbol: int) -> tuple[int, int]:
    """Two symbols, of which one is true if this one is, and otherwise neither."""
    if symbol == FALSE:
        return FALSE, FALSE
    a, b = model.fresh(), model.fresh()
    model.require_count([a, b, -symbol], 1, 1)
    return a, b


def _first_and_second(model: Model, ends: list[int]) -> tuple[list[int], list[int]]:
    """A path starts at its lower end, or every search would be made in both directions."""
    starts, stops, is_between = [], [], FALSE
    for end in ends:
        start, stop = _either(model, end)
        if end != FALSE:
            was_between, is_between = is_between, model.fresh()
            model.require_sum([(1, was_between), (1, start), (-1, stop), (-1, is_between)], 0, 0)
        starts.append(start)
        stops.append(stop)
    return starts, stops


def _require_circuit(
    model: Model, arcs: list[Arc], starts: list[int], stops: list[int], visited: list[int]
) -> None:
    """A path is a cycle through one further node."""
    outside = len(visited)
    model.require_count(starts, 1, 1)
    model.require_count(stops, 1, 1)
    model.require_circuit(
        [
            *arcs,
            *((outside, node, start) for node, start in enumerate(starts)),
            *((node, outside, stop) for node, stop in enumerate(stops)),
            *((node, node, -is_visited) for node, is_visited in enumerate(visited)),
        ]
    )


def _require_no_shortcut(model: Model, graph: Graph, edges: list[int], nodes: list[int]) -> None:
    """The true nodes of a clique are one, or two with their edge. Large cliques tighten the relaxation."""
    edge_to: list[dict[int, int]] = [{} for _ in nodes]
    for (u, v), edge in zip(graph.edges, edges, strict=True):
        edge_to[u][v] = edge_to[v][u] = edge
    covered: set[int] = set()
    for (u, v), edge in zip(graph.edges, edges, strict=True):
        if edge in covered:
            continue
        clique = [u, v]
        for node in edge_to[u]:
            if all(node in edge_to[member] for member in clique):
                clique.append(node)
        inside = [edge_to[a][b] for a, b in combinations(clique, 2)]
        covered.update(inside)
        model.require_count(inside, 0, 1)
        model.require_sum([*((1, nodes[node]) for node in clique), *((-1, each) for each in inside)], 0, 1)
