"""Ordered binary decision diagrams: the form in which the Shannon search takes rules other than clauses."""

from collections.abc import Sequence

from semc import limits
from semc.compiler.algebra import Algebra
from semc.compiler.effort import Effort

_BELOW_ALL = 2**31 - 1
_STEPS_PER_NODE = 3


class Obdd(Algebra[int]):
    false, true = 0, 1

    def __init__(self, position: Sequence[int], effort: Effort) -> None:
        self._position, self._effort = position, effort
        self.nodes = [(_BELOW_ALL, 0, 0), (_BELOW_ALL, 1, 1)]  # position tested, node if false, node if true
        self._unique: dict[tuple[int, int, int], int] = {}
        self._chosen: dict[tuple[int, int, int], int] = {}

    def check_diagram(self, size: int) -> None:
        self._effort.diagram_grew(size)

    def literal(self, literal: int) -> int:
        return self._node(self._position[literal >> 1], literal & 1, 1 - (literal & 1))

    def negate(self, node: int) -> int:
        return self.choose(node, self.true, self.false)

    def choose(self, test: int, if_false: int, if_true: int) -> int:
        answer = self._known(test, if_false, if_true)
        stack = [] if answer is not None else [(test, if_false, if_true)]
        while stack:
            question = stack[-1]
            top = min(self.nodes[node][0] for node in question)
            answers = []
            for side in (1, 2):
                a, b, c = (
                    self.nodes[node][side] if self.nodes[node][0] == top else node for node in question
                )
                if (answer := self._known(a, b, c)) is None:
                    stack.append((a, b, c))
                    break
                answers.append(answer)
            else:
                answer = self._chosen[stack.pop()] = self._node(top, *answers)
                limits.DIAGRAM_NODES.check(len(self._chosen))
        assert answer is not None
        return answer

    def _known(self, test: int, if_false: int, if_true: int) -> int | None:
        if test <= self.true or if_false == if_true:
            return if_true if test else if_false
        top, low, high = self.nodes[test]
        if low + high == 1 and top < self.nodes[if_false][0] and top < self.nodes[if_true][0]:
            return self._node(top, if_false, if_true) if high else self._node(top, if_true, if_false)
        return self._chosen.get((test, if_false, if_true))

    def _node(self, position: int, if_false: int, if_true: int) -> int:
        self._effort.spend(_STEPS_PER_NODE)
        if if_false == if_true:
            return if_true
        node = self._unique.setdefault((position, if_false, if_true), len(self.nodes))
        if node == len(self.nodes):
            self.nodes.append((position, if_false, if_true))
        return node
