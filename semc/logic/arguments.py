"""What the builders accept, and what they say of anything else."""

from collections.abc import Iterable
from typing import Any

from semc import limits
from semc.errors import InputError
from semc.logic.choices import Choice
from semc.logic.declarations import Array
from semc.logic.formula import Formula, Graph
from semc.logic.quoting import quoted
from semc.logic.terms import Expression, Term, kind_of
from semc.logic.text import show

Formulas = Formula | Iterable[Any]


def flatten(*items: Any) -> list[Any]:
    """What the nested arrays, lists and generators hold, in order."""
    found: list[Any] = []
    stack = [iter(items)]
    while stack:
        for item in stack[-1]:
            if isinstance(item, Term):
                found.append(item)
            elif isinstance(item, Array):
                found += item.flat
            elif isinstance(item, Iterable) and not isinstance(item, (str, Graph)):
                stack.append(iter(item))
                limits.NESTING.check(len(stack))
                break
            else:
                found.append(item)
            limits.EXPANSION.check(len(found))
        else:
            stack.pop()
    return found


def as_formula(value: object) -> Formula:
    if isinstance(value, Formula):
        return value
    advice = ""
    if isinstance(value, bool):
        advice = ": == between formulas compares Python objects, so write iff(a, b)"
    elif isinstance(value, Choice):
        advice = f": compare it, as in {quoted(value.name)} == {show(value.values[0])}"
    elif isinstance(value, Expression):
        advice = ": compare it, as in a + b <= 1"
    elif isinstance(value, Array | list):
        advice = ": index it, or wrap it in all(...) or any(...)"
    raise InputError(f"expected a formula, and got {kind_of(value)}{advice}")


def formulas_in(*items: Formulas) -> list[Formula]:
    return list(map(as_formula, flatten(*items)))


def as_given(items: Iterable[Any]) -> list[Any]:
    """The arguments of a call, with each generator read into a list so that it can be printed too."""
    return [item if isinstance(item, Term | Array | int | str) else flatten(item) for item in items]
