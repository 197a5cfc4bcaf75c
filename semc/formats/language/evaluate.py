"""Evaluating the constraint language, by calling the Python builders.

Evaluation recurses on a formula's syntax, whose depth the parser has bounded; chains are flat.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

from semc.errors import InputError, SemcError
from semc.formats.language.budget import BITS_PER_TERM, PARTS_PER_TERM, Budget
from semc.formats.language.calls import call
from semc.formats.language.comparisons import comparison
from semc.formats.language.functions import added, as_addend, checked, gate, integer_of, power, size_of
from semc.formats.language.scope import Bindings, Scope
from semc.formats.language.syntax import Node, Parsed
from semc.formats.language.yaml_tree import placed
from semc.logic import builders
from semc.logic.arguments import as_formula
from semc.logic.choices import Choice
from semc.logic.declarations import Array
from semc.logic.formula import FALSE, TRUE, And, Formula, Implies, Or, Xor, negation
from semc.logic.patterns import PatternError
from semc.logic.quoting import unquoted
from semc.logic.terms import Expression, Term, as_integer, kind_of, small_integer


class Evaluator:
    """Evaluates the formulas of one file, which share its names and one limit on expansion."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.budget = scope, Budget()
        self.parsed: Parsed  # the formula being evaluated
        self.offset = 0  # of the node being evaluated, for errors

    def evaluate(self, parsed: Parsed, convert: Callable[[Any], Any]) -> Any:
        self.parsed = parsed
        try:
            return convert(self.value(parsed.tree, {}))
        except SemcError as error:
            past_quote = 1 + error.offset if isinstance(error, PatternError) else 0
            raise placed(error, parsed.place(self.offset, past_quote)) from None

    def value(self, node: Node, bound: Bindings) -> Any:
        """`bound` holds the variables of the loops round the node."""
        self.offset, kind = node.offset, node.kind
        if kind == "name":  # half of all nodes, and so spared a call
            name = self.parsed.words[node.parts[0]]
            found = (bound if name in bound else self.scope.names).get(name)
            return self.scope.undeclared(name, bound) if found is None else found
        if kind != "number":
            self.budget.spend(1 + len(node.parts) // PARTS_PER_TERM)
        value = _MEANINGS[kind](self, node, bound)
        self.offset = node.offset
        return value

    def _values(self, parts: Iterable[Node], bound: Bindings, convert: Callable[[Any], Any]) -> list[Any]:
        return [convert(self.value(part, bound)) for part in parts]

    def _formulas(self, parts: list[Node], bound: Bindings) -> list[Formula]:
        formulas = []
        for part in parts:
            value = self.value(part, bound)
            formulas.append(value if isinstance(value, Formula) else as_formula(value))
        return formulas

    def _quoted(self, node: Node, bound: Bindings) -> Any:
        name = unquoted(self.parsed.words[node.parts[0]])
        return self.scope.names[name] if name in self.scope.names else self.scope.undeclared(name, {})

    def _number(self, node: Node, bound: Bindings) -> int:
        digits = self.parsed.words[node.parts[0]]
        if len(digits) < BITS_PER_TERM:
            return int(digits)
        digits = digits.lstrip("0") or "0"
        number = integer_of(digits)
        self.budget.spend(len(digits) // BITS_PER_TERM)
        return number

    def _constant(self, node: Node, bound: Bindings) -> Formula:
        return TRUE if node.parts[0].text == "true" else FALSE

    def _negation(self, node: Node, bound: Bindings) -> Formula:
        value = self.value(node.parts[1], bound)
        if isinstance(value, Formula):
            return negation(value)
        if isinstance(value, (int, Choice)):
            raise InputError("'not' binds tightest: put the comparison after it in parentheses")
        return as_formula(value)  # which says what is wrong with it

    def _conjunction(self, node: Node, bound: Bindings) -> Formula:
        return gate(And, self._formulas(node.parts, bound))

    def _disjunction(self, node: Node, bound: Bindings) -> Formula:
        return gate(Or, self._formulas(node.parts, bound))

    def _parity(self, node: Node, bound: Bindings) -> Formula:
        return gate(Xor, self._formulas(node.parts, bound))

    def _implies(self, node: Node, bound: Bindings) -> Formula:
        premises = self._formulas(node.parts, bound)
        formula = premises.pop()
        while premises:
            formula = Implies((premises.pop(), formula))
        return formula

    def _iff(self, node: Node, bound: Bindings) -> Formula:
        return reduce(builders.iff, self._formulas(node.parts, bound))

    def _interval(self, node: Node, bound: Bindings) -> range:
        first, last = self._values(node.parts, bound, as_integer)
        return range(first, last + 1)

    def _sum(self, node: Node, bound: Bindings) -> Term | int | str:
        if self.scope.value_names and (word := self.parsed.word_of(node)) in self.scope.value_names:
            words = [self.parsed.word_of(part) for part in node.parts[::2] if part.kind == "name"]
            if any(name not in self.scope.names and name not in bound for name in words):
                return str(word)  # such as B-PER
        addends, sign = [], 1
        for part in node.parts:
            if isinstance(part, Node):
                addends.append((sign, as_addend(self.value(part, bound))))
            else:
                sign = 1 if part.text == "+" else -1
        return added(addends)

    def _minus(self, node: Node, bound: Bindings) -> Term | int:
        return -as_addend(self.value(node.parts[1], bound))

    def _product(self, node: Node, bound: Bindings) -> Term | int:
        result, *factors = self._values(node.parts[::2], bound, as_addend)
        for (sign, offset), factor in zip(node.parts[1::2], factors, strict=True):
            self.offset = offset
            if sign == "*":
                result = result * factor
            elif not isinstance(factor, int):
                raise InputError(f"the right side of {sign} must be a constant")
            elif not factor:
                raise InputError("division by zero")
            else:
                self.budget.spend(result.size if isinstance(result, Expression) else 0)
                result = result % factor if sign == "%" else result // factor
            if isinstance(result, int):
                self.budget.spend(checked(result).bit_length() // BITS_PER_TERM)
        return result

    def _power(self, node: Node, bound: Bindings) -> int:
        result = power(*(self.value(part, bound) for part in node.parts))
        self.budget.spend(result.bit_length() // BITS_PER_TERM)
        return result

    def _index(self, node: Node, bound: Bindings) -> Any:
        target, *index = [self.value(part, bound) for part in node.parts]
        self.offset = node.parts[1].offset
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
                fields[-1] = self._position(self.value(part, bound))
            else:
                fields.append(None)
        if fields[2:] == [0]:
            raise InputError("the step of a slice cannot be 0")
        return slice(*fields)

    def _list(self, node: Node, bound: Bindings) -> list[Any]:
        items = [self.value(part, bound) for part in node.parts[1:]]
        self.budget.spend_on(items)
        return items[0] if [part.kind for part in node.parts[1:]] == ["generator"] else items

    def _generator(self, node: Node, bound: Bindings) -> list[Any]:
        body, *clauses = node.parts
        scopes = [bound]
        for clause in clauses:
            if clause.kind == "loop":
                scopes = [inner for scope in scopes for inner in self._scopes(clause, scope)]
            else:
                scopes = [scope for scope in scopes if _decided(self.value(clause.parts[0], scope))]
        return [self.value(body, scope) for scope in scopes]

    def _scopes(self, loop: Node, bound: Bindings) -> list[Bindings]:
        *words, _, source = loop.parts
        targets = [self.parsed.words[word] for word in words]
        items: Any = self.value(source, bound)
        if not isinstance(items, range | list | Array):
            raise InputError(f"a loop runs over a range, an array or a list, and this is {kind_of(items)}")
        self.budget.spend(size_of(items))
        if len(targets) == 1:
            return [{**bound, targets[0]: item} for item in items]
        rows = [list(item) if isinstance(item, list | Array) else [] for item in items]
        if any(len(row) != len(targets) for row in rows):
            raise InputError(f"each item of this loop must hold {len(targets)} values")
        return [bound | dict(zip(targets, row, strict=True)) for row in rows]


# For each rule of the grammar that has a value of its own.
_MEANINGS: dict[str, Callable[[Evaluator, Node, Bindings], Any]] = {
    "iff": Evaluator._iff,
    "implies": Evaluator._implies,
    "disjunction": Evaluator._disjunction,
    "parity": Evaluator._parity,
    "conjunction": Evaluator._conjunction,
    "comparison": comparison,
    "interval": Evaluator._interval,
    "sum": Evaluator._sum,
    "product": Evaluator._product,
    "negation": Evaluator._negation,
    "minus": Evaluator._minus,
    "power": Evaluator._power,
    "quoted": Evaluator._quoted,
    "number": Evaluator._number,
    "constant": Evaluator._constant,
    "call": call,
    "index": Evaluator._index,
    "list": Evaluator._list,
    "generator": Evaluator._generator,
    "slice": Evaluator._slice,
}


def _decided(condition: Any) -> bool:
    if condition is not TRUE and condition is not FALSE:
        raise InputError("the condition after 'if' must compare integers; for variables, write ->")
    return condition is TRUE
