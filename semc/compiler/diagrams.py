"""Decision diagrams for counts, sums and paths, built by dynamic programming in a given order."""

import threading
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from semc import limits
from semc.errors import LimitError
from semc.logic.formula import FALSE, TRUE, Bounds, Linear, SimplePath

_graphillion = threading.Lock()  # its universe is global
_MOST_PATH_NODES = 65_000


class Diagram(NamedTuple):
    """Node 0 is false, 1 is true, and node `2 + i` is `decisions[i]`. Children come first."""

    decisions: list[tuple[int, int, int]]  # the argument tested, the node if it is false, the node if true
    root: int


def diagram_of(formula: Linear | SimplePath, order: Sequence[int]) -> Diagram:
    """The diagram of a sum or a path that tests its arguments in the given order."""
    if isinstance(formula, Linear):
        return sum_diagram(formula.bounds, order)
    return _path_diagram(formula, order)


class _Builder:
    def __init__(self) -> None:
        self.nodes: dict[tuple[int, int, int], int] = {}

    def decide(self, argument: int, if_false: int, if_true: int) -> int:
        if if_false == if_true:
            return if_true
        return self.nodes.setdefault((argument, if_false, if_true), 2 + len(self.nodes))


def sum_diagram(bounds: Bounds, order: Sequence[int]) -> Diagram:
    """Partial sums that no later choice tells apart form an interval, and share a node."""
    weights = [bounds.weights[argument] for argument in order]
    least, most = [0] * (len(order) + 1), [0] * (len(order) + 1)  # what the rest can add
    for level in reversed(range(len(order))):
        least[level] = least[level + 1] + min(0, weights[level])
        most[level] = most[level + 1] + max(0, weights[level])
    far = 1 + abs(bounds.low) + abs(bounds.high) + 2 * (most[0] - least[0])
    firsts: list[list[int]] = [[] for _ in least]
    intervals: list[list[tuple[int, int, int]]] = [[] for _ in least]  # first sum, last sum, node

    def known(level: int, total: int) -> tuple[int, int, int] | None:
        if total + most[level] < bounds.low:
            return -far, bounds.low - most[level] - 1, 0
        if total + least[level] > bounds.high:
            return bounds.high - least[level] + 1, far, 0
        if bounds.low <= total + least[level] and total + most[level] <= bounds.high:
            return bounds.low - least[level], bounds.high - most[level], 1
        index = bisect_right(firsts[level], total) - 1
        return intervals[level][index] if index >= 0 and total <= intervals[level][index][1] else None

    builder, stack, visited = _Builder(), [] if known(0, 0) else [(0, 0)], 0
    while stack:
        level, total = stack[-1]
        weight = weights[level]
        if not (skipped := known(level + 1, total)):
            stack.append((level + 1, total))
        elif not (taken := known(level + 1, total + weight)):
            stack.append((level + 1, total + weight))
        else:
            stack.pop()
            first, last = max(skipped[0], taken[0] - weight), min(skipped[1], taken[1] - weight)
            index = bisect_right(firsts[level], first)
            firsts[level].insert(index, first)
            intervals[level].insert(index, (first, last, builder.decide(order[level], skipped[2], taken[2])))
            visited += 1
            limits.DIAGRAM_NODES.check(visited)
    root = known(0, 0)
    assert root
    return Diagram(list(builder.nodes), root[2])


def _path_diagram(formula: SimplePath, order: Sequence[int]) -> Diagram:
    """An edge from each node to an apex stands for its open end: a path is a cycle through the apex."""
    from graphillion import GraphSet, Universe

    apex, edges = formula.graph
    if apex > _MOST_PATH_NODES or len(edges) > _MOST_PATH_NODES:
        raise LimitError(f"a path on more than {_MOST_PATH_NODES:,} nodes or edges is past the limit")
    links = [*edges, *((node, apex) for node in range(apex))]
    possible = [argument for argument in order if formula.args[argument] is not FALSE]
    ends = [argument for argument in possible if argument >= len(edges)]
    fixed_ends = [argument for argument in ends if formula.args[argument] is TRUE]
    tested = [argument for argument in possible if argument < len(edges) or len(fixed_ends) < 2]
    degrees: dict[int, range | int] = {node: range(0, 3, 2) for a in tested for node in links[a]}
    terminals = [links[argument][0] for argument in fixed_ends]
    if len(ends) < 2 or len(fixed_ends) > 2 or not degrees.keys() >= set(terminals):
        return Diagram([], 0)
    with _graphillion:
        Universe.set_universe([links[argument] for argument in tested], traversal="as-is")
        if len(terminals) == 2:
            dump = GraphSet.paths(*terminals).dumps()
        else:
            dump = GraphSet.graphs(vertex_groups=[[]], degree_constraints=degrees | {apex: 2}).dumps()
    builder = _Builder()
    root = _from_zdd(dump, tested, builder)
    for argument in sorted(set(ends) - set(tested) - set(fixed_ends)):
        root = builder.decide(argument, root, 0)
    return Diagram(list(builder.nodes), root)


def _from_zdd(dump: str, tested: list[int], builder: _Builder) -> int:
    """A ZDD skips the arguments that are false; a diagram has to test them."""
    # Per ZDD node: its level, and the diagram nodes that enter it from 0, 1, 2... levels higher.
    entries: dict[str, tuple[int, list[int]]] = {"B": (0, [0]), "T": (len(tested), [1])}

    def enter(name: str, level: int) -> int:
        own, chain = entries[name]
        while len(chain) <= own - level:
            chain.append(builder.decide(tested[own - len(chain)], chain[-1], 0))
        return chain[max(0, own - level)]

    lines = dump.splitlines()[:-1]
    limits.DIAGRAM_NODES.check(len(lines))
    name = "B"
    for line in lines:
        name, *fields = line.split()
        if fields:
            level = int(fields[0]) - 1
            node = builder.decide(tested[level], enter(fields[1], level + 1), enter(fields[2], level + 1))
            entries[name] = level, [node]
    return enter(name, 0)
