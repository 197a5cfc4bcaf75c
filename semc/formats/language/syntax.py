"""Parsing a formula of the constraint language into a tree."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from importlib.resources import files
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken

from semc import limits
from semc.errors import Place
from semc.forks import once
from semc.logic.text import KEYWORDS, shorten

Locate = Callable[[int], Place]  # from an offset in the formula to its place in the file

EQUALS_ADVICE = "write == to compare, -> for 'implies' and <-> for 'if and only if'"
_ADVICE = {
    **dict.fromkeys("–—−“”‘’", "type a plain - or quote in its place"),
    "=": EQUALS_ADVICE,
    "<": "write <-> for 'if and only if'",
    ".": "numbers must be integers, and a name that holds a '.' needs quotes",
    "/": "write // to divide integers; a name that holds a '/' needs quotes",
    '"': "this quote is never closed",
    "'": "this quote is never closed",
}
_WORDS = frozenset({"name", "number", "constant"})


class Node(NamedTuple):
    kind: str  # a rule of grammar.lark
    parts: list[Any]  # nodes and tokens
    offset: int
    depth: int


class _TreeBuilder(Transformer):
    def __default__(self, data: str, children: list[Any], meta: Any) -> Any:
        if data.startswith("_"):  # Lark splices these into their parents
            return super().__default__(data, children, meta)
        first = children[0]
        depth = 1 + max((child.depth for child in children if isinstance(child, Node)), default=0)
        return Node(
            str(data), children, (first.start_pos or 0) if isinstance(first, Token) else first.offset, depth
        )


@once
def _parser() -> Lark:
    grammar = files("semc.formats.language").joinpath("grammar.lark").read_text(encoding="utf-8")
    # The contextual lexer would read `a order` as `a or der`.
    return Lark(grammar, parser="lalr", lexer="basic", transformer=_TreeBuilder())


def parse(text: str, locate: Locate) -> Node:
    try:
        tree: Any = _parser().parse(text)
    except UnexpectedCharacters as error:
        if text.startswith("<-", start := error.pos_in_stream or 0):
            raise locate(start).error(
                _reversed_arrow(text[:start].strip(), text[start + 2 :].strip())
            ) from None
        advice = _ADVICE.get(error.char, "a name that holds it needs quotes")
        raise locate(error.pos_in_stream or 0).error(f"unexpected {error.char!r}: {advice}") from None
    except UnexpectedToken as error:
        offset = len(text) if error.token.type == "$END" else error.token.start_pos or 0
        raise locate(offset).error(_cause(error, text)) from None
    if tree.depth > limits.NESTING.most:
        limits.NESTING.check(tree.depth, locate(0))
    return tree


def _reversed_arrow(conclusion: str, premise: str) -> str:
    sides = (premise.lstrip("- "), conclusion)
    is_whole = all(side and side.count("(") == side.count(")") and "<-" not in side for side in sides)
    turned = shorten(" -> ".join(sides)) if is_whole else "premise -> conclusion"
    return f"there is no arrow <-: write {turned}, or put a space after < to compare with a negative term"


def _cause(error: UnexpectedToken, text: str) -> str:
    token = error.token
    if token.type == "$END":
        for opening, closing in ("()", "[]"):
            if text.count(opening) > text.count(closing):
                return f"the formula ends before its {opening!r} is closed"
        return "the formula ends too soon" if text.strip() else "expected a formula, and found nothing"
    if token.type == "EQUALS":
        return f"unexpected '=': {EQUALS_ADVICE}"
    if "NAME" in error.expected:
        advice = "; as a name, it needs quotes" if token in KEYWORDS else ""
        return f"expected a name, a number or '(', and found {str(token)!r}{advice}"
    if token.type == "NAME":
        if token.lower() in KEYWORDS:
            return f"expected an operator, and found {str(token)!r}; did you mean {token.lower()!r}?"
        return f"expected an operator, and found {str(token)!r}; a name that holds spaces needs quotes"
    return f"unexpected {str(token)!r}"


def word_of(node: Node) -> str | None:
    """The text of a node that could be the name of a value: `red`, `"dark red"`, `-1` or `B-PER`."""
    if node.kind == "quoted":
        return node.parts[0][1:-1]
    if node.kind in _WORDS:
        return str(node.parts[0])
    if node.kind in ("sum", "minus"):
        pieces = [
            part if isinstance(part, Token) else part.kind in _WORDS and part.parts[0] for part in node.parts
        ]
        if all(pieces) and "+" not in pieces:
            return "".join(map(str, pieces))
    return None


def walk(tree: Node) -> Iterator[Node]:
    """Every node, in the order of the text."""
    stack = [tree]
    while stack:
        yield (node := stack.pop())
        stack += [part for part in reversed(node.parts) if isinstance(part, Node)]
