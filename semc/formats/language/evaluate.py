"""Evaluating the constraint language, by calling the Python builders.

Evaluation recurses on a formula's syntax, whose depth the parser has bounded; chains are flat.
"""

import math
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, NamedTuple

from semc import limits
from semc.errors import InputError, SemcError, suggestion
from semc.formats.language.functions import (
    FUNCTIONS,
    TAKE_KEYWORDS,
    added,
    as_addend,
    checked,
    graph_position,
    integer_of,
    power,
    signature_of,
    size_of,
)
from semc.formats.language.syntax import EQUALS_ADVICE, Node, Parsed
from semc.formats.language.yaml_tree import placed
from semc.logic import builders
from semc.logic.arguments import as_formula, flatten
from semc.logic.choices import Choice
from semc.logic.comparisons import compare, membership
from semc.logic.declarations import Array
from semc.logic.formula import FALSE, TRUE, And, Formula, Graph, Implies, Or, Xor, negation
from semc.logic.patterns import PatternError
from semc.logic.terms import Expression, Term, as_integer, kind_of, small_integer

Bindings = dict[str, Any]
_PARTS_PER_TERM = 4  # names and numbers are cheap, but a long chain of them is not
_BITS_PER_TERM = 256
_LEAVES = frozenset({"name", "number"})
_CONSTANTS = frozenset({TRUE, FALSE})
_MEMBERSHIPS = ("in", "not in")
_BY_VALUE = ("==", "!=", *_MEMBERSHIPS)  # the relations that take names


class HierarchyCall(NamedTuple):
    file: str
    keywords: tuple[tuple[str, str | int | bool], ...]


class Evaluator:
    """Evaluates the formulas of one file, which share its names and one limit on expansion."""

    def __init__(self) -> None:
        self.names: Bindings = {}  # variables, arrays and graphs
        self.has_choices = False  # whether any variable has several values
        self.value_names: set[str] = set()  # of every variable with named values
        self.hierarchies: dict[HierarchyCall | None, Formula] = {}
        self._directions: dict[Graph, bool] = {}  # in which rules have read the named graphs that state none
        self._terms = 0
        self._parsed: Parsed  # the formula being evaluated
        self._offset = 0  # of the node being evaluated, for errors

    def evaluate(self, parsed: Parsed, convert: Callable[[Any], Any]) -> Any:
        self._parsed = parsed
        try:
            return convert(self._value(parsed.tree, {}))
        except SemcError as error:
            past_quote = 1 + error.offset if isinstance(error, PatternError) else 0
            raise placed(error, parsed.place(self._offset, past_quote)) from None

    def _value(self, node: Node, bound: Bindings) -> Any:
        self._offset = node.offset
        if node.kind not in _LEAVES:
            self._spend(1 + len(node.parts) // _PARTS_PER_TERM)
        value = _METHODS[node.kind](self, node, bound)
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
                if isinstance(value, Term):
                    continue
                if isinstance(value, list):
                    self._spend(1 + len(value) // _PARTS_PER_TERM)
                    stack.append(value)
                elif isinstance(value, Array):
                    self._spend(math.prod(value.shape))
                elif isinstance(value, Graph):
                    self._spend(value.nodes + len(value.edges))
                elif isinstance(value, range):
                    self._spend(size_of(value))

    def _values(self, parts: Iterable[Node], bound: Bindings, convert: Callable[[Any], Any]) -> list[Any]:
        return [convert(self._value(part, bound)) for part in parts]

    def _name(self, node: Node, bound: Bindings) -> Any:
        name = self._parsed.words[node.parts[0]]
        if name in bound:
            return bound[name]
        return self.names[name] if name in self.names else self._undeclared(name, bound)

    def _quoted(self, node: Node, bound: Bindings) -> Any:
        name = self._parsed.words[node.parts[0]][1:-1]
        return self.names[name] if name in self.names else self._undeclared(name, {})

    def _undeclared(self, name: str, bound: Bindings) -> str:
        """It can only be the name of a value."""
        if name not in self.value_names:
            whole = (known for known in self.names if not known.endswith("]"))
            hint = suggestion(name[:200], [*whole, *bound, *self.value_names, "true", "false"])
            raise InputError(f"unknown name {name!r}{hint or '; it is not declared'}")
        return name

    def _number(self, node: Node, bound: Bindings) -> int:
        digits = self._parsed.words[node.parts[0]].lstrip("0") or "0"
        number = integer_of(digits)
        self._spend(len(digits) // _BITS_PER_TERM)
        return number

    def _constant(self, node: Node, bound: Bindings) -> Formula:
        return TRUE if node.parts[0].text == "true" else FALSE

    def _negation(self, node: Node, bound: Bindings) -> Formula:
        value = self._value(node.parts[1], bound)
        if isinstance(value, (int, Choice)):
            raise InputError("'not' binds tightest: put the comparison after it in parentheses")
        return negation(as_formula(value))

    def _conjunction(self, node: Node, bound: Bindings) -> Formula:
        return _gate(And, self._values(node.parts, bound, as_formula), all)

    def _disjunction(self, node: Node, bound: Bindings) -> Formula:
        return _gate(Or, self._values(node.parts, bound, as_formula), any)

    def _parity(self, node: Node, bound: Bindings) -> Formula:
        return _gate(Xor, self._values(node.parts, bound, as_formula), lambda held: sum(held) % 2)

    def _implies(self, node: Node, bound: Bindings) -> Formula:
        premises = self._values(node.parts, bound, as_formula)
        formula = premises.pop()
        while premises:
            formula = Implies((premises.pop(), formula))
        return formula

    def _iff(self, node: Node, bound: Bindings) -> Formula:
        return reduce(builders.iff, self._values(node.parts, bound, as_formula))

    def _comparison(self, node: Node, bound: Bindings) -> Formula:
        relations = [" ".join([word.text for word in part.parts]) for part in node.parts[1::2]]
        sides = self._sides(node.parts[::2], relations, bound)
        self._spend(sum([side.size for side in sides if isinstance(side, Expression)]) // _PARTS_PER_TERM)
        links = []
        for position, relation in enumerate(relations):
            left, right = sides[position : position + 2]
            self._offset = node.parts[2 * position].offset
            left = left if isinstance(left, str) else as_addend(left)
            # Only a value that is spelt out must be in the domain: `x == i + 1` may run off its edge.
            if relation in _MEMBERSHIPS:
                self._spend_on([] if isinstance(right, range) else [right])
                links.append(membership(left, relation, right, strict=False))
            else:
                right = right if isinstance(right, str) else as_addend(right)
                links.append(compare(left, relation, right, strict=False))
            self._spend(len(links[-1].args) // _PARTS_PER_TERM if self.has_choices else 0)
        return links[0] if len(links) == 1 else _gate(And, links, all)

    def _sides(self, nodes: list[Node], relations: list[str], bound: Bindings) -> list[Any]:
        """Words come last, since the variable that one is compared with decides what it means."""
        if not self.has_choices:
            return [self._value(node, bound) for node in nodes]
        sides: list[Any] = [None] * len(nodes)
        words = []
        for position, node in enumerate(nodes):
            if self._may_be_value(node, bound):
                words.append(position)
            else:
                sides[position] = self._side(node, position, sides, relations, bound)
        for position in words:
            sides[position] = self._side(nodes[position], position, sides, relations, bound)
        return sides

    def _side(
        self, node: Node, position: int, sides: list[Any], relations: list[str], bound: Bindings
    ) -> Any:
        for near, link in ((position - 1, position - 1), (position + 1, position)):
            if 0 <= near < len(sides) and isinstance(sides[near], Choice) and relations[link] in _BY_VALUE:
                return self._value_of(sides[near], node, bound)
        return self._value(node, bound)

    def _may_be_value(self, node: Node, bound: Bindings) -> bool:
        word = self._parsed.word_of(node)
        if word is None or (word in bound and node.kind == "name"):
            return node.kind == "list"
        return word in self.value_names or word not in self.names

    def _value_of(self, choice: Choice, node: Node, bound: Bindings) -> Any:
        """As `_value`, except that a word is first looked up among this variable's values."""
        if node.kind == "list" and all(part.kind != "generator" for part in node.parts[1:]):
            self._spend(len(node.parts) // _PARTS_PER_TERM)
            return [self._value_of(choice, part, bound) for part in node.parts[1:]]
        word = self._parsed.word_of(node)
        if word is None or (word in bound and node.kind == "name"):
            return self._value(node, bound)
        if isinstance(choice.values, tuple) and choice.find(word) is not None:
            return word
        is_unknown = choice.numbers is None and word not in self.names and word.split("-")[0] not in bound
        value = word if is_unknown else self._value(node, bound)
        if is_unknown or (node.kind != "sum" and word.lstrip("-").isdigit() and not isinstance(value, Term)):
            self._offset = node.offset
            choice.index_of(value)
        return value

    def _interval(self, node: Node, bound: Bindings) -> range:
        first, last = self._values(node.parts, bound, as_integer)
        return range(first, last + 1)

    def _sum(self, node: Node, bound: Bindings) -> Term | int | str:
        if self.value_names and (word := self._parsed.word_of(node)) in self.value_names:
            words = [self._parsed.word_of(part) for part in node.parts[::2] if part.kind == "name"]
            if any(name not in self.names and name not in bound for name in words):
                return str(word)  # such as B-PER
        signs = [1] + [1 if sign.text == "+" else -1 for sign in node.parts[1::2]]
        return added(list(zip(signs, self._values(node.parts[::2], bound, as_addend), strict=True)))

    def _minus(self, node: Node, bound: Bindings) -> Term | int:
        return -as_addend(self._value(node.parts[1], bound))

    def _product(self, node: Node, bound: Bindings) -> Term | int:
        result, *factors = self._values(node.parts[::2], bound, as_addend)
        for (sign, offset), factor in zip(node.parts[1::2], factors, strict=True):
            self._offset = offset
            if sign == "*":
                result = result * factor
            elif not isinstance(factor, int):
                raise InputError(f"the right side of {sign} must be a constant")
            elif not factor:
                raise InputError("division by zero")
            else:
                self._spend(result.size if isinstance(result, Expression) else 0)
                result = result % factor if sign == "%" else result // factor
            if isinstance(result, int):
                self._spend(checked(result).bit_length() // _BITS_PER_TERM)
        return result

    def _power(self, node: Node, bound: Bindings) -> int:
        result = power(*(self._value(part, bound) for part in node.parts))
        self._spend(result.bit_length() // _BITS_PER_TERM)
        return result

    def _keyword(self, node: Node, bound: Bindings) -> None:
        self._offset = node.parts[1].offset
        raise InputError(f"unexpected '=': {EQUALS_ADVICE}")

    def _index(self, node: Node, bound: Bindings) -> Any:
        target, *index = [self._value(part, bound) for part in node.parts]
        self._offset = node.parts[1].offset
        for part in index:
            if not isinstance(part, slice):
                self._position(part)
        if isinstance(target, Array):
            return target[tuple(index)]
        if not isinstance(target, list | range) or len(index) > 1:
            raise InputError(f"only an array takes {len(index)} index(es), and this is {kind_of(target)}")
        if isinstance(index[0], int) and index[0] >= size_of(target):
            raise InputError(f"index {index[0]} is beyond a list of {size_of(target)}")
        return target[index[0]]

    def _position(self, value: Any) -> int:
        # NumPy would wrap `x[i - 1]` round to the last element, which is rarely what a rule means.
        if small_integer(value) < 0:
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
        *words, _, source = loop.parts
        targets = [self._parsed.words[word] for word in words]
        items: Any = self._value(source, bound)
        if not isinstance(items, range | list | Array):
            raise InputError(f"a loop runs over a range, an array or a list, and this is {kind_of(items)}")
        self._spend(size_of(items))
        if len(targets) == 1:
            return [{**bound, targets[0]: item} for item in items]
        rows = [list(item) if isinstance(item, list | Array) else [] for item in items]
        if any(len(row) != len(targets) for row in rows):
            raise InputError(f"each item of this loop must hold {len(targets)} values")
        return [bound | dict(zip(targets, row, strict=True)) for row in rows]

    def _call(self, node: Node, bound: Bindings) -> Any:
        name, parts = self._parsed.words[node.parts[0]], node.parts[1:]
        if name == "hierarchy":
            if (call := hierarchy_call(self._parsed, node)) not in self.hierarchies:
                raise InputError(
                    'hierarchy takes a quoted file name, then options: hierarchy("a.csv", header=false)'
                )
            return self.hierarchies[call]
        if name not in FUNCTIONS:
            raise InputError(f"unknown function {name!r}{suggestion(name, [*FUNCTIONS, 'hierarchy'])}")
        function, named = FUNCTIONS[name], [part for part in parts if part.kind == "keyword"]
        args = self._arguments(name, [part for part in parts if part.kind != "keyword"], bound)
        keywords = self._keywords(name, named, bound)
        self._offset = node.offset
        self._spend_on([*args, *keywords.values()])
        graph_at = graph_position(name, len(args), tuple(keywords))
        graph = None if graph_at is None else [*args, *keywords.values()][graph_at]
        try:
            value = function(*args, **keywords)
        except PatternError:
            self._offset = parts[1].offset
            raise
        if isinstance(value, Graph):
            self._spend_on([value])
        if isinstance(graph, Graph) and graph.directed is None:
            self._read_one_way(graph, directed=name == "directed_path")
        return value

    def _keywords(self, function: str, parts: list[Node], bound: Bindings) -> dict[str, Any]:
        keywords: dict[str, Any] = {}
        for part in parts:
            if function not in TAKE_KEYWORDS:
                self._keyword(part, bound)
            name, value = self._parsed.words[part.parts[0]], part.parts[2]
            known = signature_of(function).parameters
            self._offset = part.offset
            if name in keywords:
                raise InputError(f"{name} is given twice")
            if name not in known:
                hint = suggestion(name, known) or f"; it takes {', '.join(known)}"
                raise InputError(f"{function} has no argument {name!r}{hint}")
            keywords[name] = self._value(value, bound)
        return keywords

    def _read_one_way(self, graph: Graph, directed: bool) -> None:
        if self._directions.setdefault(graph, directed) != directed:
            raise InputError(
                "one rule reads this graph as directed and another as undirected: declare it twice under "
                "'graphs', as {edges: ..., directed: true} and as {edges: ..., directed: false}"
            )

    def _arguments(self, function: str, parts: list[Node], bound: Bindings) -> list[Any]:
        kinds = [part.kind for part in parts[1:3]]
        if function == "regular" and kinds == ["quoted"]:
            return [self._value(parts[0], bound), self._parsed.word_of(parts[1])]
        if function == "table" and kinds == ["list"] and all(r.kind == "list" for r in parts[1].parts[1:]):
            variables = self._value(parts[0], bound)
            self._spend_on([variables])
            return [variables, [self._row(flatten(variables), row, bound) for row in parts[1].parts[1:]]]
        return [self._value(part, bound) for part in parts]

    def _row(self, variables: list[Any], row: Node, bound: Bindings) -> Any:
        """Of a table: each word is a value of its column's variable."""
        cells = row.parts[1:]
        if len(cells) != len(variables) or any(cell.kind == "generator" for cell in cells):
            return self._value(row, bound)
        return [
            self._value_of(variable, cell, bound)
            if isinstance(variable, Choice)
            else self._value(cell, bound)
            for variable, cell in zip(variables, cells, strict=True)
        ]


_METHODS = {name[1:]: method for name, method in vars(Evaluator).items()}  # a node's is named for its kind


def hierarchy_call(parsed: Parsed, node: Node) -> HierarchyCall | None:
    """If the node is `hierarchy("file", option=constant, ...)`."""
    if node.kind != "call" or parsed.words[node.parts[0]] != "hierarchy":
        return None
    if [part.kind for part in node.parts[1:2]] != ["quoted"]:
        return None
    keywords: dict[str, str | int | bool] = {}
    for part in node.parts[2:]:
        if part.kind != "keyword" or (name := parsed.words[part.parts[0]]) in keywords:
            return None
        value = part.parts[2]
        if (
            value.kind not in ("quoted", "number", "constant")
            or len(word := parsed.word_of(value) or "") > 1000
        ):
            return None
        if value.kind == "quoted":
            keywords[name] = word
        else:
            keywords[name] = int(word) if value.kind == "number" else word == "true"
    return HierarchyCall(parsed.word_of(node.parts[1]) or "", tuple(sorted(keywords.items())))


def _gate(kind: type[Formula], args: list[Formula], decide: Callable[[list[bool]], object]) -> Formula:
    """The gate, or its value when no variable is involved, as in a generator's condition."""
    if _CONSTANTS.issuperset(args):
        return TRUE if decide([arg is TRUE for arg in args]) else FALSE
    return kind(args)


def _decided(condition: Any) -> bool:
    if condition is not TRUE and condition is not FALSE:
        raise InputError("the condition after 'if' must compare integers; for variables, write ->")
    return condition is TRUE
