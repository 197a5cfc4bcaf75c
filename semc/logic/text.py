"""Writing a formula in the syntax of the constraint language."""

import re
from collections.abc import Iterable, Iterator

from semc.logic.formula import And, Formula, Iff, Implies, Linear, Not, Or, SimplePath, Variable, Xor

KEYWORDS = frozenset({"not", "and", "xor", "or", "true", "false", "for", "in", "if"})
_PLAIN_NAME = re.compile(r"([^\W\d]\w*)(\[\d+(,\d+)*\])?")
_INFIX: dict[type, str] = {And: " and ", Xor: " xor ", Or: " or ", Implies: " -> ", Iff: " <-> "}
_TIGHTNESS: dict[type, int] = {Iff: 1, Implies: 2, Or: 3, Xor: 4, And: 5}
_COMPARISON, _TIGHTEST = 6, 7
_WIDTH = 100

Pieces = Iterator[str | tuple[Formula, int]]  # text, or a formula and how tightly it must bind


def show(formula: Formula, width: int = _WIDTH) -> str:
    """The formula as text, cut to `width` characters."""
    text, stack = "", [_pieces(formula, 0)]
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


def quoted(name: str) -> str:
    plain = _PLAIN_NAME.fullmatch(name)
    if plain and plain[1] not in KEYWORDS:
        return name
    return f"'{name}'" if '"' in name else f'"{name}"'


def _pieces(formula: Formula, needed: int) -> Pieces:
    op, args = type(formula), formula.args
    if isinstance(formula, Variable):
        yield quoted(formula.name)
    elif op is Not:
        yield from ("not ", (args[0], _TIGHTEST))
    elif isinstance(formula, Linear):
        yield from _linear(formula, needed)
    elif isinstance(formula, SimplePath):
        edges = formula.graph.edges
        yield "path(["
        yield from (f"{', ' * (i > 0)}[{u}, {v}]" for i, (u, v) in enumerate(edges))
        yield from _joined("], [", args[: len(edges)], ", ", 0, "]")
        yield from _joined(", [", args[len(edges) :], ", ", 0, "])")
    elif op not in _INFIX:
        yield repr(formula)
    elif not args:
        yield "true" if op is And else "false"
    else:
        opening, closing = "()" if _TIGHTNESS[op] < needed else ("", "")
        associative = op not in (Implies, Iff)
        yield from _joined(opening, args, _INFIX[op], _TIGHTNESS[op] + (not associative), closing)


def _joined(opening: str, args: Iterable[Formula], separator: str, needed: int, closing: str) -> Pieces:
    yield opening
    for position, arg in enumerate(args):
        yield from (separator if position else "", (arg, needed))
    yield closing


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
        yield from _joined(opening, formula.args, ", ", 0, ")")
        return
    yield "(" * (needed > _COMPARISON) + f"{low} <= " * two_sided
    for position, (weight, arg) in enumerate(zip(weights, formula.args, strict=True)):
        sign = (" - " if weight < 0 else " + ") if position else "-" * (weight < 0)
        yield from (sign + (f"{abs(weight)}*" if abs(weight) != 1 else ""), (arg, _TIGHTEST))
    yield f" {relation} {bound}" + ")" * (needed > _COMPARISON)
