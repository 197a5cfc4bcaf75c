"""Ordered decision diagrams in which a node branches on all the values of one variable."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from semc.compiler.algebra import Algebra, OverBudgetError
from semc.compiler.alignment import Columns
from semc.compiler.effort import Effort

_WORK_PER_NODE = 6  # beside one for each child


class Level(NamedTuple):
    """A variable. A Boolean's values are false and true; any other's are its columns."""

    columns: Columns
    is_boolean: bool

    @property
    def values(self) -> int:
        return len(self.columns) + self.is_boolean


class _Run(NamedTuple):
    """Neighbouring tests of a `select`. If they read one variable, `picks` has each value's test."""

    level: int
    start: int
    stop: int
    picks: list[int] | None


class Mdd(Algebra[int]):
    """Leaves lie at the level past the last. They are false, true, and the marks of scores.

    A literal stays a negative number until it needs a node, since a variable has as many literals as each
    of those nodes has children.
    """

    false, true = 0, 1

    def __init__(self, levels: Sequence[Level], budget: int, effort: Effort) -> None:
        self.levels, self.bottom = levels, len(levels)
        self.level_of = [self.bottom, self.bottom]
        self.children: list[tuple[int, ...]] = [(), ()]
        self.weight_of: dict[int, int] = {}  # for each mark
        self.work, self._budget, self._effort = 0, budget, effort
        # Both by `literal >> 1`: the variable's level, and its value when the literal is true.
        self.position = [0] * (1 + sum(len(level.columns) for level in levels))
        self._value = self.position.copy()
        for number, level in enumerate(levels):
            for value, column in enumerate(level.columns, level.is_boolean):
                self.position[1 + column], self._value[1 + column] = number, value
        self._unique: dict[tuple[int, tuple[int, ...]], int] = {}
        self._chosen: dict[tuple[int, int, int], int] = {}
        self._runs: dict[tuple[int, ...], list[_Run]] = {}

    def spend(self, work: int) -> None:
        self.work += work
        self._effort.spend(work)
        if self.work > self._budget:
            raise OverBudgetError

    def check_diagram(self, size: int) -> None:
        self.spend(2 * self._effort.diagram_grew(size))

    def literal(self, literal: int) -> int:
        return -literal

    def negate(self, node: int) -> int:
        return -(-node ^ 1) if node < 0 else self.choose(node, self.true, self.false)

    def new_mark(self, weight: int) -> int:
        self.weight_of[len(self.children)] = weight
        self.level_of.append(self.bottom)
        self.children.append(())
        return len(self.children) - 1

    def node(self, level: int, children: tuple[int, ...]) -> int:
        self.spend(_WORK_PER_NODE + len(children))
        if children.count(children[0]) == len(children):
            return children[0]
        node = self._unique.setdefault((level, children), len(self.children))
        if node == len(self.children):
            self.level_of.append(level)
            self.children.append(children)
        return node

    def branches(self, node: int, level: int) -> tuple[int, ...]:
        """Where each value of a level leads from a node, which may skip that level."""
        return self.children[node] if self.level_of[node] == level else (node,) * self.levels[level].values

    def below(self, root: int) -> list[int]:
        """The nodes that a root reaches, children first, without false and true."""
        reached = {root}
        for node in range(root, self.true, -1):
            if node in reached:
                reached.update(self.children[node])
        return sorted(reached - {self.false, self.true})

    def spelt_out(self, node: int) -> int:
        """The node itself, or the one that a literal stands for."""
        if node >= 0:
            return node
        level, is_negated = self.position[-node >> 1], -node & 1
        children = [is_negated] * self.levels[level].values
        children[self._value[-node >> 1]] ^= 1
        return self.node(level, tuple(children))

    def choose(self, test: int, if_false: int, if_true: int) -> int:
        question = self.spelt_out(test), self.spelt_out(if_false), self.spelt_out(if_true)
        answer = self._known(question)
        stack = [question] if answer is None else []
        while stack:
            a, b, c = question = stack[-1]
            if question in self._chosen:
                stack.pop()
                continue
            top = min(self.level_of[a], self.level_of[b], self.level_of[c])
            parts = list(
                zip(self.branches(a, top), self.branches(b, top), self.branches(c, top), strict=True)
            )
            answers = tuple(map(self._known, parts))
            if None in answers:
                stack += [part for part, known in zip(parts, answers, strict=True) if known is None]
            else:
                answer = self._chosen[stack.pop()] = self.node(top, answers)  # type: ignore[arg-type]
        assert answer is not None
        return answer

    def _known(self, question: tuple[int, int, int]) -> int | None:
        test, if_false, if_true = question
        if test <= self.true or if_false == if_true:
            return if_true if test else if_false
        if if_false == self.false and if_true == self.true:
            return test
        return self._chosen.get(question)

    def select(self, tests: Sequence[int], children: Sequence[int]) -> int:
        """Tests of one variable, above all that they lead to, make one node in one step."""
        if min(children) < 0:
            children = list(map(self.spelt_out, children))
        result = children[0]
        for level, start, stop, picks in self._runs_of(tuple(tests)):
            options = result, *children[1 + start : 1 + stop]
            if picks is not None and min(map(self.level_of.__getitem__, options)) > level:
                result = self.node(level, tuple(map(options.__getitem__, picks)))
            else:
                result = super().select(tests[start:stop], options)
        return result

    def _runs_of(self, tests: tuple[int, ...]) -> list[_Run]:
        """The last first."""
        if (runs := self._runs.get(tests)) is None:
            runs = self._runs[tests] = []
            start = 0
            for level, members in groupby(tests, self._sole_level):
                run = list(members)
                picks = None if level == self.bottom else self._picks(level, run)
                runs.append(_Run(level, start, start + len(run), picks))
                start += len(run)
            runs.reverse()
        return runs

    def _sole_level(self, test: int) -> int:
        """The one level that a test reads, or else the bottom."""
        if test < 0:
            return self.position[-test >> 1]
        return self.level_of[test] if max(self.children[test], default=0) == self.true else self.bottom

    def _picks(self, level: int, tests: list[int]) -> list[int]:
        picks = [0] * self.levels[level].values
        for number, test in reversed(list(enumerate(tests, 1))):
            if test < 0 and not -test & 1:
                picks[self._value[-test >> 1]] = number
            else:
                holds = self.branches(self.spelt_out(test), level)
                picks = [number if yes else pick for yes, pick in zip(holds, picks, strict=True)]
        return picks
