"""Building a formula bottom-up in any kind of decision diagram."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from semc.compiler.diagrams import diagram_of
from semc.compiler.lowered import Leaf
from semc.compiler.machines.diagram import Diagram
from semc.compiler.machines.sums import sum_diagram
from semc.logic.formula import And, Bounds, Formula, Linear, Not, Or, SimplePath, fold

N = TypeVar("N")


class Algebra(Protocol[N]):
    false: N
    true: N

    def literal(self, literal: int) -> N: ...
    def negate(self, node: N) -> N: ...
    def choose(self, test: N, if_false: N, if_true: N) -> N: ...


def build_formula(algebra: Algebra[N], formula: Formula, position: Sequence[int]) -> N:
    """`position[literal >> 1]` orders the variables; working from the last keeps each step small."""

    def combine(part: Formula, args: list[tuple[int, N]]) -> tuple[int, N]:
        if isinstance(part, Leaf):
            return position[part.literal >> 1], algebra.literal(part.literal)
        nodes = [node for _, node in args]
        order = sorted(range(len(args)), key=lambda index: args[index][0])
        if isinstance(part, Not):
            node = algebra.negate(nodes[0])
        elif isinstance(part, Linear | SimplePath):
            node = _compose(algebra, diagram_of(part, order), nodes)
        else:
            node = _connect(algebra, part, [nodes[index] for index in order])
        return min((first for first, _ in args), default=len(position)), node

    return fold([formula], combine)[0][1]


def build_group(algebra: Algebra[N], group: list[int], position: Sequence[int]) -> N:
    """At most one of the literals is true."""
    ordered = sorted(group, key=lambda literal: position[literal >> 1])
    diagram = sum_diagram(Bounds((1,) * len(group), 0, 1), [(index,) for index in range(len(group))])
    return _compose(algebra, diagram, [algebra.literal(literal) for literal in ordered])


def _connect(algebra: Algebra[N], gate: Formula, nodes: list[N]) -> N:
    result = algebra.true if isinstance(gate, And) else algebra.false
    for node in reversed(nodes):
        if isinstance(gate, And):
            result = algebra.choose(node, algebra.false, result)
        else:
            result = algebra.choose(
                node, result, algebra.true if isinstance(gate, Or) else algebra.negate(result)
            )
    return result


def _compose(algebra: Algebra[N], diagram: Diagram, args: list[N]) -> N:
    nodes = [algebra.false, algebra.true]
    for (argument,), (if_false, if_true) in diagram.decisions:
        nodes.append(algebra.choose(args[argument], nodes[if_false], nodes[if_true]))
    return nodes[diagram.root]
