"""Propositional formulas, as graphs that may share sub-formulas. Each operator is a class."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from semc.logic.terms import Term
from semc.logic.written import Written

if TYPE_CHECKING:
    from semc.logic.declarations import Origin


class Formula(Term):
    """An immutable formula. Combine formulas with `&`, `|`, `^` and `~`; in a sum, each counts 0 or 1."""

    __slots__ = ("args",)
    __match_args__: ClassVar[tuple[str, ...]] = ()  # a node's fields, other than its arguments

    def __init__(self, args: Iterable[Formula] = ()) -> None:
        self.args = tuple(args)

    @property
    def fields(self) -> tuple[Any, ...]:
        """What, with its class and its arguments, makes the node."""
        return tuple([getattr(self, name) for name in self.__match_args__])

    def with_args(self, args: Iterable[Formula]) -> Self:
        """The same operator over other arguments."""
        return type(self)(args, *self.fields) if self.args else self

    def __and__(self, other: Formula) -> Formula:
        return And((self, other)) if isinstance(other, Formula) else NotImplemented

    def __or__(self, other: Formula) -> Formula:
        return Or((self, other)) if isinstance(other, Formula) else NotImplemented

    def __xor__(self, other: Formula) -> Formula:
        return Xor((self, other)) if isinstance(other, Formula) else NotImplemented

    def __invert__(self) -> Formula:
        return Not((self,))

    def __bool__(self) -> bool:
        raise TypeError("a formula has no truth value: write & | ~ in place of and, or, not")

    def __reduce__(self) -> str | tuple[Any, ...]:
        """A flat list of nodes, since pickle would recurse on their depth."""
        if self is TRUE or self is FALSE:
            return "TRUE" if self is TRUE else "FALSE"
        if not self.args:
            return type(self), ((), *self.fields)
        steps: list[_Step] = []

        def add_step(part: Formula, args: list[int]) -> int:
            steps.append((type(part), args, part.fields, _as_text(part)) if args else part)
            return len(steps) - 1

        fold([self], add_step)
        return _from_steps, (steps,)


_Step = Formula | tuple[type[Formula], list[int], tuple[Any, ...], Written | None]


def _as_text(formula: Formula) -> Written | None:
    """How it was written, without the terms, which may be deep."""
    written = getattr(formula, "written", None)
    return written and Written([repr(formula)], written.tightness)


def _from_steps(steps: list[_Step]) -> Formula:
    parts: list[Formula] = []
    for step in steps:
        if isinstance(step, Formula):
            parts.append(step)
        else:
            kind, args, fields, written = step
            parts.append(kind([parts[arg] for arg in args], *fields))
            if written:
                parts[-1].written = written
    return parts[-1]


class Variable(Formula):
    """Whether the column of this name is true. `origin` is where Python code declared it, if it did."""

    __slots__ = ("name", "origin")
    __match_args__ = ("name",)

    def __init__(self, name: str, origin: Origin | None = None) -> None:
        self.args, self.name, self.origin = (), name, origin

    def __reduce__(self) -> tuple[Any, ...]:
        written = _as_text(self)
        return Variable, (self.name, self.origin), (None, {"written": written}) if written else None


class Not(Formula):
    __slots__ = ()


class And(Formula):
    """Of any number of arguments; none means true."""

    __slots__ = ()


class Or(Formula):
    """Of any number of arguments; none means false."""

    __slots__ = ()


class Xor(Formula):
    """An odd number of the arguments hold."""

    __slots__ = ()


class Implies(Formula):
    __slots__ = ()


class Iff(Formula):
    __slots__ = ()


class Bounds(NamedTuple):
    """`low <= Σ weights[i] * args[i] <= high`, over integers. Cardinality has weights of 1."""

    weights: tuple[int, ...]
    low: int
    high: int


class Linear(Formula):
    """A weighted count of the true arguments lies within bounds."""

    __slots__ = __match_args__ = ("bounds",)

    def __init__(self, args: Iterable[Formula], bounds: Bounds) -> None:
        self.args, self.bounds = tuple(args), bounds


class Graph(NamedTuple):
    """A graph on nodes 0..nodes-1. A rule's own has no loop, but may repeat an edge."""

    nodes: int
    edges: tuple[tuple[int, int], ...]
    directed: bool | None = False  # None for bare pairs, which a rule reads as it needs
    shape: tuple[int, int] | None = None  # of a grid
    parallel: bool = False  # whether bare pairs may repeat


TRUE: Formula = And()
FALSE: Formula = Or()


def negation(formula: Formula) -> Formula:
    return FALSE if formula is TRUE else TRUE if formula is FALSE else Not((formula,))


def as_written(formula: Formula, written: Written) -> Formula:
    """A twin of the formula, which prints as `written` says. Constants stay themselves."""
    if isinstance(formula, Variable):
        twin: Formula = Variable(formula.name, formula.origin)
    elif formula.args:
        twin = formula.with_args(formula.args)
    else:
        return formula
    twin.written = written
    return twin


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


def fold[T](roots: Sequence[Formula], combine: Callable[[Formula, list[T]], T]) -> list[T]:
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
            if isinstance(part, And):
                stack.extend(reversed(part.args))
            else:
                found.append(part)
    return found


def variables_in(roots: Iterable[Formula]) -> list[Variable]:
    return [part for part in postorder(roots) if isinstance(part, Variable)]
