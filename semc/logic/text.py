"""Writing a formula in the syntax of the constraint language."""

from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from numbers import Integral
from typing import Any

import numpy as np

from semc.logic.formula import And, Formula, Graph, Iff, Implies, Linear, Not, Or, Variable, Xor
from semc.logic.graph_rules import Connected, DirectedPath, GraphRule, Region
from semc.logic.graphs import graph_text
from semc.logic.quoting import in_quotes, quoted
from semc.logic.signature import Values
from semc.logic.structured import Structured
from semc.logic.terms import Sum, Term
from semc.logic.written import Keyword, Part, Tightness

_INFIX: dict[type, tuple[str, Tightness]] = {
    And: (" and ", Tightness.AND),
    Xor: (" xor ", Tightness.XOR),
    Or: (" or ", Tightness.OR),
    Implies: (" -> ", Tightness.IMPLIES),
    Iff: (" <-> ", Tightness.IFF),
}
_WIDTH = 100
WIDEST_TEXT = 2000  # of a rule that is kept or printed whole
_MOST_VALUES_SHOWN = 12

Pieces = Iterator[str | Part]


def show(value: Any, width: int = _WIDTH) -> str:
    """A formula, an expression or an argument of one as text, cut to `width` characters."""
    text, stack = "", [_pieces(value, Tightness.LOOSEST)]
    while stack and len(text) <= width:
        piece = next(stack[-1], None)
        if piece is None:
            stack.pop()
        elif isinstance(piece, str):
            text += piece
        else:
            stack.append(_pieces(*piece))
    return shorten(text, width)


def shorten(text: str, width: int = _WIDTH) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def domain_text(values: Values, most: int = _MOST_VALUES_SHOWN) -> str:
    if isinstance(values, range):
        return f"{values[0]}..{values[-1]}"
    more = [f"and {len(values) - most:,} more"] if len(values) > most else []
    return f"[{', '.join([*values[:most], *more])}]"


def _pieces(value: Any, needed: int) -> Pieces:
    if written := getattr(value, "written", None):
        yield from _enclosed(written.pieces, written.tightness < needed)
    elif isinstance(value, Formula):
        yield from _formula(value, needed)
    elif isinstance(value, Sum):
        yield from _sum(value.parts, needed)
    elif isinstance(value, Term):
        yield quoted(getattr(value, "name", value.kind))
    elif isinstance(value, str):
        yield in_quotes(value) if value.endswith("]") else quoted(value)  # a value's name takes no index
    elif isinstance(value, Integral | np.bool_) or (
        isinstance(value, float | np.floating) and value.is_integer()
    ):
        yield str(Decimal(int(value)))  # `str` refuses thousands of digits
    elif isinstance(value, range) and value.step == 1:
        yield from (Part(value.start), "..", Part(value.stop - 1))
    elif isinstance(value, range):
        yield from _joined("range(", (value.start, value.stop, value.step), ", ", Tightness.LOOSEST, ")")
    elif isinstance(value, Graph):
        yield from graph_text(value).pieces
    elif isinstance(value, Keyword):
        yield from (f"{value.name}=", Part(value.value))
    elif isinstance(value, Collection):
        yield from _joined("[", value, ", ", Tightness.LOOSEST, "]")
    else:
        yield repr(value)


def _formula(formula: Formula, needed: int) -> Pieces:
    args = formula.args
    match formula:
        case Variable(name):
            yield quoted(name)
        case Not():
            yield from ("not ", Part(args[0], Tightness.ATOM))
        case Linear():
            yield from _linear(formula, needed)
        case GraphRule():
            yield from _graph_rule(formula)
        case Structured():
            yield from (f"<{type(formula).__name__.lower()} over ", Part(args), ">")
        case And() | Or() | Xor() if not args:
            yield "true" if isinstance(formula, And) else "false"
        case And() | Or() | Xor() | Implies() | Iff():
            operator, tightness = _INFIX[type(formula)]
            inner = tightness + isinstance(formula, Implies | Iff)  # the others are associative
            yield from _enclosed(_joined("", args, operator, inner, ""), tightness < needed)
        case _:
            yield f"{type(formula).__name__}{list(formula.fields)}"


def _graph_rule(rule: GraphRule) -> Pieces:
    function, blocks = rule.operator, rule.blocks
    arguments: list[Any] = list(blocks)
    match rule:
        case DirectedPath():
            arguments = [blocks[0], blocks[1:]]
        case Connected():
            arguments = [blocks[0], Keyword("terminals", blocks[1])]
        case Region():
            function, arguments = "connected", [Keyword("nodes", blocks[0])]
    yield from _joined(f"{function}(", [rule.graph, *arguments], ", ", Tightness.LOOSEST, ")")


def _enclosed(pieces: Iterable[str | Part], needs_parentheses: bool) -> Pieces:
    yield "(" * needs_parentheses
    yield from pieces
    yield ")" * needs_parentheses


def _joined(opening: str, items: Iterable[Any], separator: str, needed: int, closing: str) -> Pieces:
    yield opening
    for position, item in enumerate(items):
        yield from (separator if position else "", Part(item, needed))
    yield closing


def _sum(parts: list[tuple[int, Any]], needed: int) -> Pieces:
    pieces: Iterable[str | Part] = _addends(parts) if parts else ["0"]
    if len(parts) == 1 and parts[0][0] == 1:  # `1*x == 12` is false where `x == 12` is refused
        pieces = ("1*", Part(parts[0][1], Tightness.ATOM))
    tightness = Tightness.SUM if len(parts) > 1 else Tightness.PRODUCT
    yield from _enclosed(pieces, tightness < needed)


def _addends(parts: Iterable[tuple[int, Any]]) -> Pieces:
    for position, (weight, part) in enumerate(parts):
        yield (" - " if weight < 0 else " + ") if position else "-" * (weight < 0)
        if abs(weight) != 1:
            yield from (Part(abs(weight)), "*", Part(part, Tightness.ATOM))
        elif weight < 0:
            yield Part(part, Tightness.PRODUCT if position else Tightness.ATOM)
        else:
            yield Part(_without_leading_zero(part), Tightness.SUM)


def _without_leading_zero(addend: Any) -> Any:
    """Python's `sum` starts from 0."""
    match addend.parts if type(addend) is Sum else None:
        case [(1, int(0)), (1, first)]:
            return first
    return addend


def _linear(formula: Linear, needed: int) -> Pieces:
    weights, low, high = formula.bounds
    open_below, open_above = low <= sum(w for w in weights if w < 0), high >= sum(w for w in weights if w > 0)
    if low == high:
        relation, bound = "==", low
    else:
        relation, bound = (">=", low) if open_above and not open_below else ("<=", high)
    two_sided = relation == "<=" and not open_below
    if set(weights) <= {1} and not two_sided:
        name = {"==": "exactly", "<=": "at_most", ">=": "at_least"}[relation]
        opening = f"{name}_one(" if bound == 1 and relation != ">=" else f"{name}({bound}, "
        yield from _joined(opening, formula.args, ", ", Tightness.LOOSEST, ")")
        return
    enclosed = needed > Tightness.COMPARISON
    yield "(" * enclosed + f"{low} <= " * two_sided
    yield from _addends(zip(weights, formula.args, strict=True))
    yield f" {relation} {bound}" + ")" * enclosed
