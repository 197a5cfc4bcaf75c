"""Propositional formulas, as graphs that may share sub-formulas."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

from semc.logic.terms import Term

T = TypeVar("T")


class Op(StrEnum):
    VAR = "var"  # data: the variable's name
    NOT = "not"
    AND = "and"  # any number of arguments; none means true
    OR = "or"  # any number of arguments; none means false
    XOR = "xor"  # an odd number of the arguments hold
    IMPLIES = "implies"
    IFF = "iff"
    LINEAR = "linear"  # data: Bounds
    PATH = "path"  # data: Graph; arguments: one per edge, then one per node (the ends)


class Bounds(NamedTuple):
    """`low <= Σ weights[i] * args[i] <= high`, over integers. Cardinality has weights of 1."""

    weights: tuple[int, ...]
    low: int
    high: int


class Graph(NamedTuple):
    """An undirected graph on nodes 0..nodes-1, with no loop and no repeated edge."""

    nodes: int
    edges: tuple[tuple[int, int], ...]


class Formula(Term):
    """An immutable formula. Combine formulas with `&`, `|`, `^` and `~`; in a sum, each counts 0 or 1."""

    __slots__ = ("args", "data", "op")

    def __init__(self, op: Op, args: Iterable[Formula] = (), data: Any = None) -> None:
        self.op = op
        self.args = tuple(args)
        self.data = data

    def __and__(self, other: Formula) -> Formula:
        return Formula(Op.AND, (self, other)) if isinstance(other, Formula) else NotImplemented

    def __or__(self, other: Formula) -> Formula:
        return Formula(Op.OR, (self, other)) if isinstance(other, Formula) else NotImplemented

    def __xor__(self, other: Formula) -> Formula:
        return Formula(Op.XOR, (self, other)) if isinstance(other, Formula) else NotImplemented

    def __invert__(self) -> Formula:
        return Formula(Op.NOT, (self,))

    def __bool__(self) -> bool:
        raise TypeError("a formula has no truth value: write & | ~ in place of and, or, not")


TRUE = Formula(Op.AND)
FALSE = Formula(Op.OR)


def postorder(roots: Iterable[Formula]) -> Iterator[Formula]:
    """Each distinct sub-formula once, arguments first."""
    seen: set[int] = set()
    stack: list[tuple[Formula | None, Iterator[Formula]]] = [(None, iter(list(roots)))]
    while stack:
        for arg in stack[-1][1]:
            if id(arg) not in seen:
                seen.add(id(arg))
                if arg.args:
                    stack.append((arg, iter(arg.args)))
                    break
                yield arg
        else:
            finished = stack.pop()[0]
            if finished is not None:
                yield finished


def fold(roots: Sequence[Formula], combine: Callable[[Formula, list[T]], T]) -> list[T]:
    """The value of each root, where a formula's value is `combine(formula, its arguments' values)`."""
    values: dict[int, T] = {}
    for formula in postorder(roots):
        values[id(formula)] = combine(formula, [values[id(arg)] for arg in formula.args])
    return [values[id(root)] for root in roots]


def conjuncts(formula: Formula) -> list[Formula]:
    """The distinct formulas that the outermost conjunctions join, in order."""
    found, seen, stack = [], set(), [formula]
    while stack:
        part = stack.pop()
        if id(part) not in seen:
            seen.add(id(part))
            if part.op is Op.AND:
                stack.extend(reversed(part.args))
            else:
                found.append(part)
    return found
