"""Rules about graphs: the order in which to read their arguments, and their diagrams."""

from collections.abc import Callable, Sequence

import numpy as np

from semc.compiler.machines.diagram import Check, Diagram
from semc.compiler.machines.frontier import Bools, Machine, diagram_from
from semc.compiler.machines.paths import DirectedPathMachine, NodePathMachine, PathMachine
from semc.compiler.machines.pieces import ConnectedMachine, RegionMachine, TreeMachine
from semc.compiler.machines.slots import Visit, visits_of
from semc.logic.formula import FALSE, TRUE
from semc.logic.graph_rules import (
    Connected,
    DirectedPath,
    GraphRule,
    NodePath,
    Region,
    SimplePath,
    SpanningTree,
)
from semc.logic.topology import narrow_order, neighbours_of, positions_in

_MACHINES: dict[type[GraphRule], Callable[[Sequence[Visit], int], Machine]] = {
    SimplePath: PathMachine,
    DirectedPath: DirectedPathMachine,
    NodePath: NodePathMachine,
    SpanningTree: TreeMachine,
    Connected: ConnectedMachine,
    Region: RegionMachine,
}


def graph_diagram(rule: GraphRule, order: Sequence[int], check: Check) -> Diagram:
    if isinstance(rule, SpanningTree) and not all(neighbours_of(rule.graph)):
        return Diagram([], 0)  # no argument would tell the machine of a node with no edge
    read = _arguments_read(rule, order)
    machine = _WithConstants(_MACHINES[type(rule)](*visits_of(rule, read)), [rule.args[arg] for arg in read])
    return diagram_from(machine, [(argument,) for argument in read], check)


def argument_order(rule: GraphRule) -> list[int]:
    """Node by node, in an order that keeps the frontier narrow. On a square grid, that is row by row."""
    position = positions_in(narrow_order(neighbours_of(rule.graph)))
    places = [sorted(position[node] for node in nodes) for nodes in rule.touched]
    # An edge comes with the first of its nodes, or else with the last.
    orders = [
        sorted(range(len(places)), key=lambda argument: places[argument]),
        sorted(range(len(places)), key=lambda argument: places[argument][::-1]),
    ]
    return min(orders, key=lambda order: visits_of(rule, _arguments_read(rule, order))[1])


def tied_in(rule: GraphRule) -> list[list[int]]:
    """For each node, the arguments that meet there."""
    meeting: list[list[int]] = [[] for _ in range(rule.graph.nodes)]
    for argument, nodes in enumerate(rule.touched):
        for node in nodes:
            meeting[node].append(argument)
    if not rule.has_edges:
        for node, near in enumerate(neighbours_of(rule.graph)):
            meeting[node] += near
    return meeting


def _arguments_read(rule: GraphRule, order: Sequence[int]) -> list[int]:
    """A constant may be read anywhere. So one comes when its node is first met, and keeps no slot waiting."""
    touched, neighbours = rule.touched, neighbours_of(rule.graph)
    order = [argument for argument in order if rule.args[argument] is not FALSE or _is_news(rule, argument)]
    constants_at: list[list[int]] = [[] for _ in neighbours]
    for argument in order:
        if rule.args[argument] is TRUE or rule.args[argument] is FALSE:
            for node in touched[argument]:
                constants_at[node].append(argument)
    read: dict[int, None] = {}
    for argument in order:
        nodes = list(touched[argument])
        if not rule.has_edges and argument < rule.graph.nodes:
            nodes += [near for near in neighbours[argument] if near in constants_at[near]]
        for node in nodes:
            read |= dict.fromkeys(constants_at[node])
        read[argument] = None
    return list(read)


def _is_news(rule: GraphRule, false_argument: int) -> bool:
    """A false argument changes nothing, unless it tells a tree of a node, or rules out a path's end."""
    if isinstance(rule, NodePath) and false_argument < rule.graph.nodes:
        return rule.args[rule.graph.nodes + false_argument] is not FALSE
    return isinstance(rule, SpanningTree)


class _WithConstants:
    """A machine that follows no branch on which a constant has the other value."""

    def __init__(self, machine: Machine, args: Sequence[object]) -> None:
        self._machine, self.start = machine, machine.start
        self._possible = np.array([(arg is not TRUE, arg is not FALSE) for arg in args])

    def step(self, level: int, states: np.ndarray) -> tuple[np.ndarray, Bools]:
        following, alive = self._machine.step(level, states)
        return following, alive & self._possible[level]

    def accepts(self, states: np.ndarray) -> Bools:
        return self._machine.accepts(states)
