"""The functions that formulas can call, and the operations that work out constants at once."""

import inspect
from collections.abc import Callable
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

from semc import limits
from semc.errors import InputError
from semc.logic import builders, graph_builders, graphs, scores, sequences, values
from semc.logic.arguments import flatten
from semc.logic.choices import Choice
from semc.logic.declarations import Array
from semc.logic.formula import FALSE, TRUE, And, Formula, Or, Xor
from semc.logic.terms import Sum, Term, as_integer, check_digits, kind_of, small_integer

_CONSTANTS = frozenset({TRUE, FALSE})
_TRUTH_OF: dict[type[Formula], Callable[[list[bool]], object]] = {
    And: all,
    Or: any,
    Xor: lambda held: sum(held) % 2,
}


def gate(kind: type[Formula], args: list[Formula]) -> Formula:
    """The gate, or its value when no variable is involved, as in a generator's condition."""
    if _CONSTANTS.issuperset(args):
        return TRUE if _TRUTH_OF[kind]([arg is TRUE for arg in args]) else FALSE
    return kind(args)


def as_addend(value: Any) -> Term | int:
    if isinstance(value, (Term, int)):
        return value
    advice = "; sum(...) adds up many" if isinstance(value, Array | list | range) else ""
    raise InputError(f"expected a formula or a number, and got {kind_of(value)}{advice}")


def integer_of(digits: str) -> int:
    limits.DIGITS.check(len(digits))
    return int(Decimal(digits))  # `int` refuses thousands of digits


def checked(number: int) -> int:
    check_digits(number.bit_length() - 1)
    return number


def added(parts: list[tuple[int, Term | int]]) -> Term | int:
    total = 0
    for sign, part in parts:
        if not isinstance(part, int):
            return Sum(*parts)
        total += sign * part
    return checked(total)


def power(base: Any, exponent: Any) -> int:
    if not isinstance(base, int) or not isinstance(exponent, int) or exponent < 0:
        raise InputError("** takes two constants, and the second cannot be negative")
    check_digits((base.bit_length() - 1) * small_integer(exponent))
    return checked(base**exponent)


def size_of(items: range | list[Any] | Array) -> int:
    """As `len`, which overflows on a long range."""
    if isinstance(items, range):
        return max(0, -((items.start - items.stop) // items.step))
    return len(items)


def _range(start: int, stop: int | None = None, step: int = 1) -> range:
    if not as_integer(step):
        raise InputError("the step of a range cannot be 0")
    return range(as_integer(start)) if stop is None else range(as_integer(start), as_integer(stop), step)


def _sum(*items: Any) -> Term | int:
    parts = [as_addend(item) for item in flatten(*items)]
    if all(isinstance(part, int) for part in parts):
        return added([(1, part) for part in parts])
    return values.total(*items)


def _extreme(pick: Callable[[list[int]], int]) -> Callable[..., int]:
    def extreme(*items: Any) -> int:
        if not (numbers := [as_integer(item) for item in flatten(*items)]):
            raise InputError("min and max need at least one number")
        return pick(numbers)

    return extreme


def _zip(*rows: Any) -> list[list[Any]]:
    for row in rows:
        if not isinstance(row, Array | list | range):
            raise InputError(f"zip pairs up arrays, lists and ranges, and this is {kind_of(row)}")
    return [list(items) for items in zip(*rows, strict=False)]


def _values(variable: Any) -> list[str] | range:
    if not isinstance(variable, Choice | Array) or variable.values is None:
        raise InputError(f"values needs a variable that has several, and this is {kind_of(variable)}")
    return variable.values if isinstance(variable.values, range) else list(variable.values)


_BUILDERS = {
    builders: "all any exactly_one at_most_one exactly at_most at_least permutation implies iff",
    graphs: "grid",
    graph_builders: "graph path directed_path node_path matching spanning_tree connected",
    values: "number all_different table",
    sequences: "regular bio length present",
    scores: "transitions first last",
}
# Anywhere else, = is likelier a slip for ==.
TAKE_KEYWORDS = frozenset(f"{_BUILDERS[graphs]} {_BUILDERS[graph_builders]}".split())
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(module, name) for module, names in _BUILDERS.items() for name in names.split()},
    "sum": _sum,
    "range": _range,
    "zip": _zip,
    "values": _values,
    "abs": lambda number: abs(as_integer(number)),
    "min": _extreme(min),
    "max": _extreme(max),
}


@cache
def signature_of(name: str) -> inspect.Signature:
    return inspect.signature(FUNCTIONS[name])


@lru_cache(maxsize=1024)
def graph_position(name: str, positional: int, keywords: tuple[str, ...]) -> int | None:
    """Which argument is the graph, counting keywords last. Refuses arguments that do not fit."""
    by_keyword = {keyword: position for position, keyword in enumerate(keywords, positional)}
    try:
        return signature_of(name).bind(*range(positional), **by_keyword).arguments.get("graph")
    except TypeError as error:
        parameters = signature_of(name).parameters.values()
        usage = ", ".join(each.name + "=..." * (each.kind is each.KEYWORD_ONLY) for each in parameters)
        raise InputError(f"{name}({usage}): {error}") from None
