"""Evaluating the constraint language, by calling the Python builders.

Evaluation recurses on a formula's syntax, whose depth the parser has bounded; chains are flat.
"""

import inspect
import math
from collections.abc import Callable, Iterable
from functools import cache, reduce
from typing import Any

from semc import limits
from semc.errors import InputError, LimitError, SemcError, suggestion
from semc.formats.language.syntax import Locate, Node
from semc.logic import builders
from semc.logic.declarations import Array
from semc.logic.formula import FALSE, TRUE, And, Formula, Graph, Or, Xor
from semc.logic.linear import compare, negation
from semc.logic.rules import as_formula
from semc.logic.terms import Sum, Term, integer, kind_of

Bindings = dict[str, Any]
_LONGEST_NUMBER = 30
_PARTS_PER_TERM = 4  # names and numbers are cheap, but a long chain of them is not
_LEAVES = frozenset({"name", "number"})


def _range(start: int, stop: int | None = None, step: int = 1) -> range:
    if not integer(step):
        raise InputError("the step of a range cannot be 0")
    return range(integer(start)) if stop is None else range(integer(start), integer(stop), step)


def _total(*items: Any) -> Term | int:
    return _added([(1, item) for item in builders.flatten(*items)])


def _added(parts: list[tuple[int, Any]]) -> Term | int:
    if all(type(part) is int for _, part in parts):
        return _bounded(sum(sign * part for sign, part in parts))
    return Sum(*((sign, _term(part)) for sign, part in parts))


def _term(value: Any) -> Term | int:
    if isinstance(value, Term | int):
        return value
    raise InputError(f"expected a formula or a number, and got {kind_of(value)}; sum(...) adds up many")


def _bounded(number: int) -> int:
    limits.INTEGER.check(abs(number))
    return number


def _extreme(pick: Callable[[list[int]], int]) -> Callable[..., int]:
    def extreme(*items: Any) -> int:
        if not (numbers := [integer(item) for item in builders.flatten(*items)]):
            raise InputError("min and max need at least one number")
        return pick(numbers)

    return extreme


_CONSTRAINTS = "all any exactly_one at_most_one exactly at_most at_least permutation path implies iff grid"
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(builders, name) for name in _CONSTRAINTS.split()},
    "sum": _total,
    "range": _range,
    "abs": lambda number: abs(integer(number)),
    "min": _extreme(min),
    "max": _extreme(max),
}
_signature = cache(inspect.signature)


class Evaluator:
    """Evaluates the formulas of one file, which share its names and one limit on expansion."""

    def __init__(self) -> None:
        self.names: Bindings = {}  # variables, arrays and graphs
        self.hierarchies: dict[str, Formula] = {}  # by file name
        self._terms = 0
        self._offset = 0  # of the node being evaluated, for errors

    def evaluate(self, tree: Node, locate: Locate, convert: Callable[[Any], Any]) -> Any:
        try:
            return convert(self._value(tree, {}))
        except SemcError as error:
            kind = LimitError if isinstance(error, LimitError) else InputError
            raise kind(locate(self._offset).describe(str(error))) from None

    def _value(self, node: Node, bound: Bindings) -> Any:
        self._offset = node.offset
        if node.kind not in _LEAVES:
            self._spend(1 + len(node.parts) // _PARTS_PER_TERM)
        value = getattr(self, "_" + node.kind)(node, bound)
        self._offset = node.offset
        return value

    def _spend(self, terms: int) -> None:
        self._terms += terms
        limits.EXPANSION.check(self._terms)

    def _spend_on(self, values: list[Any]) -> None:
        """Count the terms that flattening these values gives, since one name can stand for many."""
        stack = [values]
        while stack:
            for value in stack.pop():
                if isinstance(value, list):
                    self._spend(1 + len(value) // _PARTS_PER_TERM)
                    stack.append(value)
                elif isinstance(value, Array):
                    self._spend(math.prod(value.shape))
                elif isinstance(value, Graph):
                    self._spend(value.nodes + len(value.edges))
                elif isinstance(value, range):
                    self._spend(len(value))

    def _values(self, parts: Iterable[Node], bound: Bindings, convert: Callable[[Any], Any]) -> list[Any]:
        return [convert(self._value(part, bound)) for part in parts]

    def _name(self, node: Node, bound: Bindings) -> Any:
        name = node.parts[0]
        return bound[name] if name in bound else self._declared(str(name), bound)

    def _quoted(self, node: Node, bound: Bindings) -> Any:
        return self._declared(node.parts[0][1:-1], {})

    def _declared(self, name: str, bound: Bindings) -> Any:
        if name not in self.names:
            whole = (known for known in self.names if not known.endswith("]"))
            hint = suggestion(name[:200], [*whole, *bound, "true", "false"])
            raise InputError(f"unknown name {name!r}{hint or '; it is not declared'}")
        return self.names[name]

    def _number(self, node: Node, bound: Bindings) -> int:
        return _bounded(int(node.parts[0].lstrip("0")[:_LONGEST_NUMBER] or 0))

    def _constant(self, node: Node, bound: Bindings) -> Formula:
        return TRUE if node.parts[0] == "true" else FALSE

    def _negation(self, node: Node, bound: Bindings) -> Formula:
        value = self._value(node.parts[1], bound)
        if isinstance(value, int):
            raise InputError("'not' binds tightest: put the comparison after it in parentheses")
        return negation(as_formula(value))

    def _conjunction(self, node: Node, bound: Bindings) -> Formula:
        return _gate(And, self._values(node.parts, bound, as_formula), all)

    def _disjunction(self, node: Node, bound: Bindings) -> Formula:
        return _gate(Or, self._values(node.parts, bound, as_formula), any)

    def _parity(self, node: Node, bound: Bindings) -> Formula:
        return _gate(Xor, self._values(node.parts, bound, as_formula), lambda held: sum(held) % 2)

    def _implies(self, node: Node, bound: Bindings) -> Formula:
        args = self._values(node.parts, bound, as_formula)
        return reduce(lambda conclusion, premise: builders.implies(premise, conclusion), reversed(args))

    def _iff(self, node: Node, bound: Bindings) -> Formula:
        return reduce(builders.iff, self._values(node.parts, bound, as_formula))

    def _comparison(self, node: Node, bound: Bindings) -> Formula:
        sides = self._values(node.parts[::2], bound, _term)
        self._spend(sum(side.size for side in sides if isinstance(side, Sum)) // _PARTS_PER_TERM)
        links = list(map(compare, sides, map(str, node.parts[1::2]), sides[1:]))
        return links[0] if len(links) == 1 else _gate(And, links, all)

    def _sum(self, node: Node, bound: Bindings) -> Term | int:
        signs = [1, *(1 if sign == "+" else -1 for sign in node.parts[1::2])]
        return _added(list(zip(signs, self._values(node.parts[::2], bound, _term), strict=True)))

    def _minus(self, node: Node, bound: Bindings) -> Term | int:
        return -_term(self._value(node.parts[1], bound))

    def _product(self, node: Node, bound: Bindings) -> Term | int:
        result, *factors = self._values(node.parts[::2], bound, _term)
        for sign, factor in zip(node.parts[1::2], factors, strict=True):
            self._offset = sign.start_pos
            if sign == "*":
                result = result * factor
            elif not integer(factor):
                raise InputError("division by zero")
            else:
                result = divmod(integer(result), factor)[sign == "%"]
            if isinstance(result, int):
                _bounded(result)
        return result

    def _index(self, node: Node, bound: Bindings) -> Any:
        target, *index = [self._value(part, bound) for part in node.parts]
        self._offset = node.parts[1].offset
        index = [part if isinstance(part, slice) else self._position(part) for part in index]
        if isinstance(target, Array):
            return target[tuple(index)]
        if not isinstance(target, list | range) or len(index) > 1:
            raise InputError(f"only an array takes {len(index)} index(es), and this is {kind_of(target)}")
        if isinstance(index[0], int) and index[0] >= len(target):
            raise InputError(f"index {index[0]} is beyond a list of {len(target)}")
        return target[index[0]]

    def _position(self, value: Any) -> int:
        # NumPy would wrap `x[i - 1]` round to the last element, which is rarely what a rule means.
        if integer(value) < 0:
            raise InputError(f"index {value} is negative: indices count from 0, and % wraps them round")
        return value

    def _slice(self, node: Node, bound: Bindings) -> slice:
        fields: list[int | None] = [None]
        for part in node.parts:
            if isinstance(part, Node):
                fields[-1] = self._position(self._value(part, bound))
            else:
                fields.append(None)
        if fields[2:] == [0]:
            raise InputError("the step of a slice cannot be 0")
        return slice(*fields)

    def _list(self, node: Node, bound: Bindings) -> list[Any]:
        items = [self._value(part, bound) for part in node.parts[1:]]
        self._spend_on(items)
        return items[0] if [part.kind for part in node.parts[1:]] == ["generator"] else items

    def _generator(self, node: Node, bound: Bindings) -> list[Any]:
        body, *clauses = node.parts
        scopes = [bound]
        for clause in clauses:
            if clause.kind == "loop":
                scopes = [inner for scope in scopes for inner in self._scopes(clause, scope)]
            else:
                scopes = [scope for scope in scopes if _decided(self._value(clause.parts[0], scope))]
        return [self._value(body, scope) for scope in scopes]

    def _scopes(self, loop: Node, bound: Bindings) -> list[Bindings]:
        *targets, source = loop.parts
        items: Any = self._value(source, bound)
        if not isinstance(items, range | list | Array):
            raise InputError(f"a loop runs over a range, an array or a list, and this is {kind_of(items)}")
        self._spend(len(items))
        if len(targets) == 1:
            name = str(targets[0])
            return [{**bound, name: item} for item in items]
        rows = [list(item) if isinstance(item, list | Array) else [] for item in items]
        if any(len(row) != len(targets) for row in rows):
            raise InputError(f"each item of this loop must hold {len(targets)} values")
        return [bound | dict(zip(map(str, targets), row, strict=True)) for row in rows]

    def _call(self, node: Node, bound: Bindings) -> Any:
        name, *parts = node.parts
        if name == "hierarchy":
            if (file := hierarchy_file(node)) not in self.hierarchies:
                raise InputError('hierarchy takes one file name in quotes, as in hierarchy("classes.csv")')
            return self.hierarchies[file]
        if name not in _FUNCTIONS:
            raise InputError(f"unknown function {str(name)!r}{suggestion(name, [*_FUNCTIONS, 'hierarchy'])}")
        function, args = _FUNCTIONS[name], [self._value(part, bound) for part in parts]
        self._offset = node.offset
        self._spend_on(args)
        try:
            _signature(function).bind(*args)
        except TypeError as error:
            raise InputError(f"{name}({', '.join(_signature(function).parameters)}): {error}") from None
        value = function(*args)
        if isinstance(value, Graph):
            self._spend_on([value])
        return value


def hierarchy_file(node: Node) -> str | None:
    """The file's name, if the node is `hierarchy("file")`."""
    if (
        node.kind == "call"
        and node.parts[0] == "hierarchy"
        and [p.kind for p in node.parts[1:]] == ["quoted"]
    ):
        return node.parts[1].parts[0][1:-1]
    return None


def _gate(kind: type[Formula], args: list[Formula], decide: Callable[[list[bool]], object]) -> Formula:
    """The gate, or its value when no variable is involved, as in a generator's condition."""
    if all(arg is TRUE or arg is FALSE for arg in args):
        return TRUE if decide([arg is TRUE for arg in args]) else FALSE
    return kind(args)


def _decided(condition: Any) -> bool:
    if condition is not TRUE and condition is not FALSE:
        raise InputError("the condition after 'if' must compare integers; for variables, write ->")
    return condition is TRUE
