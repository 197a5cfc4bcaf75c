"""Building a formula bottom-up in any kind of decision diagram."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from semc import limits
from semc.compiler.diagrams import diagram_of
from semc.compiler.lowered import Leaf
from semc.compiler.machines.diagram import Diagram
from semc.logic.formula import And, Bounds, Formula, Linear, Not, Or, fold
from semc.logic.graph_rules import GraphRule
from semc.logic.structured import Structured


class OverBudgetError(Exception):
    """An attempt has done more work than it was allowed."""


class Algebra[N](ABC):
    false: N
    true: N

    @abstractmethod
    def literal(self, literal: int) -> N: ...

    @abstractmethod
    def negate(self, node: N) -> N: ...

    @abstractmethod
    def choose(self, test: N, if_false: N, if_true: N) -> N: ...

    def select(self, tests: Sequence[N], children: Sequence[N]) -> N:
        """`children[1 + i]` where test i is the first to hold, and `children[0]` where none does."""
        result = children[0]
        for index in reversed(range(len(tests))):
            if children[1 + index] is not result:
                result = self.choose(tests[index], result, children[1 + index])
        return result

    def check_diagram(self, size: int) -> None:
        """Raise if a rule's own diagram has grown too large."""
        limits.DIAGRAM_NODES.check(size)


def build_formulas[N](algebra: Algebra[N], formulas: Sequence[Formula], position: Sequence[int]) -> list[N]:
    """`position[literal >> 1]` orders the variables; working from the last keeps each step small."""

    def combine(part: Formula, args: list[tuple[int, N]]) -> tuple[int, N]:
        if isinstance(part, Leaf):
            return position[part.literal >> 1], algebra.literal(part.literal)
        nodes = [node for _, node in args]
        order = sorted(range(len(args)), key=lambda index: args[index][0])
        if isinstance(part, Not):
            node = algebra.negate(nodes[0])
        elif isinstance(part, Linear | GraphRule | Structured):
            node = _compose(algebra, diagram_of(part, order, algebra.check_diagram), nodes)
        else:
            node = _connect(algebra, part, [nodes[index] for index in order])
        return min((first for first, _ in args), default=len(position)), node

    return [node for _, node in fold(formulas, combine)]


def build_formula[N](algebra: Algebra[N], formula: Formula, position: Sequence[int]) -> N:
    return build_formulas(algebra, [formula], position)[0]


def build_group[N](algebra: Algebra[N], group: list[int], position: Sequence[int]) -> N:
    return build_formula(algebra, at_most_one(group), position)


def at_most_one(literals: list[int]) -> Formula:
    return Linear(map(Leaf, literals), Bounds((1,) * len(literals), 0, 1))


def _connect[N](algebra: Algebra[N], gate: Formula, nodes: list[N]) -> N:
    if isinstance(gate, Or):
        return algebra.select(nodes, [algebra.false, *[algebra.true] * len(nodes)])
    result = algebra.true if isinstance(gate, And) else algebra.false
    for node in reversed(nodes):
        if isinstance(gate, And):
            result = algebra.choose(node, algebra.false, result)
        else:
            result = algebra.choose(node, result, algebra.negate(result))
    return result


def _compose[N](algebra: Algebra[N], diagram: Diagram, args: list[N]) -> N:
    nodes = [algebra.false, algebra.true]
    for read, children in diagram.decisions:
        if len(read) == 1:
            nodes.append(algebra.choose(args[read[0]], nodes[children[0]], nodes[children[1]]))
        else:
            nodes.append(algebra.select([args[index] for index in read], [nodes[c] for c in children]))
    return nodes[diagram.root]
