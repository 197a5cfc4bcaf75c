"""Formulas as a list of `[operator, earlier nodes, data]`, which JSON can hold."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from semc import limits
from semc.logic.flat_signature import require
from semc.logic.formula import (
    FALSE,
    TRUE,
    And,
    Bounds,
    Formula,
    Graph,
    Iff,
    Implies,
    Linear,
    Not,
    Or,
    Variable,
    Xor,
    fold,
)
from semc.logic.graph_rules import GRAPH_RULES, GraphRule
from semc.logic.structured import DEAD, Addend, Arithmetic, Automaton, Regular, Table

StoredNode = tuple[str, tuple[int, ...], Any]

_GATES: dict[str, type[Formula]] = {
    "not": Not,
    "and": And,
    "or": Or,
    "xor": Xor,
    "implies": Implies,
    "iff": Iff,
}
_GATE_NAMES = {kind: name for name, kind in _GATES.items()}
_ARITY = {"not": 1, "implies": 2, "iff": 2}
_RULES = "rules"


def stored_nodes(roots: Sequence[Formula], columns: Mapping[str, int]) -> tuple[list[StoredNode], list[int]]:
    """The nodes, with equal ones merged, and each root's place among them."""
    nodes: dict[StoredNode, int] = {}

    def place_of(formula: Formula, args: list[int]) -> int:
        operator, data = _operator_and_data(formula, columns)
        return nodes.setdefault((operator, tuple(args), data), len(nodes))

    places = fold(roots, place_of)
    return list(nodes), places


def _operator_and_data(formula: Formula, columns: Mapping[str, int]) -> tuple[str, Any]:
    if gate := _GATE_NAMES.get(type(formula)):
        return gate, None
    match formula:
        case Variable():
            return "var", columns[formula.name]
        case Linear(bounds):
            return "linear", bounds
        case GraphRule(graph):
            return formula.operator, (graph.nodes, graph.edges)
        case Arithmetic(addends, base, low, high, modulus):
            stored = tuple((tuple(map(_stored_integer, values)), place) for values, place in addends)
            return "arithmetic", (stored, base, *map(_stored_integer, (low, high, modulus)))
        case Table(widths, rows):
            return "table", (widths, rows)
        case Regular(automaton):
            return "regular", automaton
    raise TypeError(f"{type(formula).__name__} has no stored form")


def _stored_integer(number: int) -> int | str:
    """Python refuses to write or read decimals of thousands of digits."""
    return number if abs(number) < 2**53 else hex(number)


def _integer(stored: Any) -> int:
    return int(stored, 16) if isinstance(stored, str) else int(stored)


def formulas_of(nodes: Iterable[Any], names: Sequence[str]) -> list[Formula]:
    """One for each node. Raises ValueError, TypeError or LookupError on malformed nodes."""
    formulas: list[Formula] = []
    for operator, places, data in nodes:
        args = [formulas[place] for place in places if place >= 0]
        require(len(args) == len(places), _RULES)
        if operator == "var":
            require(not args, _RULES)
            formulas.append(Variable(at(names, data)))
        elif operator in _GATES:
            formulas.append(_gate(operator, args))
        else:
            formulas.append(_READERS[operator](args, *data))
    return formulas


def at(items: Sequence[Any], index: int) -> Any:
    require(0 <= index < len(items), _RULES)
    return items[index]


def _gate(operator: str, args: list[Formula]) -> Formula:
    require(len(args) == _ARITY.get(operator, len(args)), _RULES)
    if args:
        return _GATES[operator](args)
    return TRUE if operator == "and" else FALSE


def _linear(args: list[Formula], weights: Any, low: Any, high: Any) -> Formula:
    require(len(weights) == len(args), _RULES)
    return Linear(args, Bounds(tuple(map(int, weights)), int(low), int(high)))


def _graph_rule(kind: type[GraphRule], args: list[Formula], nodes: Any, edges: Any) -> Formula:
    graph = Graph(int(nodes), tuple((int(u), int(v)) for u, v in edges), kind.is_directed)
    require(0 < len(args) == kind.has_edges * len(graph.edges) + kind.node_blocks * graph.nodes, _RULES)
    require(0 < graph.nodes <= 2 * limits.VARIABLES.most, _RULES)
    require(all(0 <= min(edge) < max(edge) < graph.nodes for edge in graph.edges), _RULES)
    return kind(args, graph)


def _arithmetic(args: list[Formula], stored: Any, base: Any, low: Any, high: Any, modulus: Any) -> Formula:
    addends = tuple(Addend(tuple(map(_integer, values)), int(place)) for values, place in stored)
    formula = Arithmetic(args, addends, int(base), _integer(low), _integer(high), _integer(modulus))
    require(sum(formula.sizes) == len(args) and all(formula.sizes), _RULES)
    require(formula.base >= 1 and formula.modulus >= 0, _RULES)
    digits = formula.base.bit_length() / 4  # at most, in decimals, for each place
    require(all(0 <= addend.place * digits <= 2 * limits.DIGITS.most for addend in addends), _RULES)
    return formula


def _table(args: list[Formula], widths: Any, rows: Any) -> Formula:
    table = Table(args, tuple(map(int, widths)), tuple(tuple(map(int, row)) for row in rows))
    require(sum(table.widths) == len(args) and min(table.widths) >= 1, _RULES)
    for row in table.rows:
        require(all(0 <= index < width for index, width in zip(row, table.widths, strict=True)), _RULES)
    return table


def _regular(args: list[Formula], moves: Any, accepting: Any) -> Formula:
    automaton = Automaton(tuple(tuple(map(int, row)) for row in moves), tuple(map(bool, accepting)))
    states, values = len(moves), len(moves[0])
    require(values and len(args) % values == 0 and len(accepting) == states, _RULES)
    for row in automaton.moves:
        require(len(row) == values and all(DEAD <= state < states for state in row), _RULES)
    return Regular(args, automaton)


_READERS: dict[str, Any] = {
    "linear": _linear,
    **{operator: partial(_graph_rule, kind) for operator, kind in GRAPH_RULES.items()},
    "arithmetic": _arithmetic,
    "table": _table,
    "regular": _regular,
}
