"""Writing a formula in the syntax of the constraint language."""

import re
from collections.abc import Iterable, Iterator

from semc.logic.formula import Formula, Op

KEYWORDS = frozenset({"not", "and", "xor", "or", "true", "false", "for", "in", "if"})
_PLAIN_NAME = re.compile(r"([^\W\d]\w*)(\[\d+(,\d+)*\])?")
_INFIX = {Op.AND: " and ", Op.XOR: " xor ", Op.OR: " or ", Op.IMPLIES: " -> ", Op.IFF: " <-> "}
_TIGHTNESS = {Op.IFF: 1, Op.IMPLIES: 2, Op.OR: 3, Op.XOR: 4, Op.AND: 5}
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
    op, args = formula.op, formula.args
    if op is Op.VAR:
        yield quoted(formula.data)
    elif op is Op.NOT:
        yield from ("not ", (args[0], _TIGHTEST))
    elif op is Op.LINEAR:
        yield from _linear(formula, needed)
    elif op is Op.PATH:
        edges = formula.data.edges
        yield "path(["
        yield from (f"{', ' * (i > 0)}[{u}, {v}]" for i, (u, v) in enumerate(edges))
        yield from _joined("], [", args[: len(edges)], ", ", 0, "]")
        yield from _joined(", [", args[len(edges) :], ", ", 0, "])")
    elif not args:
        yield "true" if op is Op.AND else "false"
    else:
        opening, closing = "()" if _TIGHTNESS[op] < needed else ("", "")
        associative = op not in (Op.IMPLIES, Op.IFF)
        yield from _joined(opening, args, _INFIX[op], _TIGHTNESS[op] + (not associative), closing)


def _joined(opening: str, args: Iterable[Formula], separator: str, needed: int, closing: str) -> Pieces:
    yield opening
    for position, arg in enumerate(args):
        yield from (separator if position else "", (arg, needed))
    yield closing


def _linear(formula: Formula, needed: int) -> Pieces:
    weights, low, high = formula.data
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
