"""Parsing a formula of the constraint language into a tree.

A formula's *words* are its names, quoted names and numbers. Its *shape* is its text with a stand-in for each
word: `x[0] -> x[0]`. Files have many formulas and few shapes, so a tree is that of a shape, and is shared.
"""

from __future__ import annotations

import io
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import lark
from lark import Lark, Tree, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from semc import limits
from semc.caches import cached_bytes, keep_bytes
from semc.errors import InputError, Place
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
_BARE = frozenset({"name", "number", "constant"})
_NAME_STAND_IN = "x"
_STAND_INS = {**dict.fromkeys("0123456789", "0"), **dict.fromkeys("\"'", '""')}  # by a word's first character


class Symbol(NamedTuple):
    """A token that is no word: an operator, a bracket or a keyword."""

    text: str
    offset: int


@dataclass(slots=True)
class Node:
    kind: str  # a rule of grammar.lark
    parts: list[Any]  # nodes, symbols, and for each word its index among the formula's
    offset: int  # in the shape
    depth: int


@dataclass(slots=True)
class Parsed:
    tree: Node
    words: list[str]
    text: str
    locate: Locate

    @classmethod
    def of_name(cls, name: str, locate: Locate) -> Parsed:
        """Whatever characters it holds."""
        return cls(Node("name", [0], 0, 1), [name], name, locate)

    def place(self, offset: int, further: int = 0) -> Place:
        """Of the token at this offset in the shape, or of a character further on in the text."""
        pieces = _word_pattern().split(self.text)
        shift = start = 0
        for gap, word, stand_in in zip(pieces[::2], pieces[1::2], _stand_ins(pieces[1::2]), strict=False):
            if (start := start + len(gap) + len(stand_in)) > offset:
                break
            shift += len(word) - len(stand_in)
        return self.locate(offset + shift + further)

    def word_of(self, node: Node) -> str | None:
        """The text of a node that could be the name of a value: `red`, `"dark red"`, `-1` or `B-PER`."""
        if node.kind == "quoted":
            return self.words[node.parts[0]][1:-1]
        if node.kind in _BARE:
            return node.parts[0].text if node.kind == "constant" else self.words[node.parts[0]]
        if node.kind in ("sum", "minus") and all(
            part.text == "-" if isinstance(part, Symbol) else part.kind in _BARE for part in node.parts
        ):
            return "".join(self.word_of(part) or "" if isinstance(part, Node) else "-" for part in node.parts)
        return None


class Parser:
    """Parses the formulas of one file."""

    def __init__(self) -> None:
        self._trees: dict[str, Node] = {}  # by shape

    def parse(self, text: str, locate: Locate) -> Parsed:
        pieces = _word_pattern().split(text)  # gap, word, gap, ..., gap
        words = pieces[1::2]
        pieces[1::2] = _stand_ins(words)
        shape = "".join(pieces)
        if (tree := self._trees.get(shape)) is None:
            try:
                tree = self._trees[shape] = _tree_of(pieces)
            except UnexpectedInput:
                raise _syntax_error(text, locate) from None
            if tree.depth > limits.NESTING.most:
                limits.NESTING.check(tree.depth, locate(0))
        return Parsed(tree, words, text, locate)


@once
def _lark() -> Lark:
    """Its tables take longer to make than most files do to read, and so are kept in the cache."""
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    key = grammar, lark.__version__, sys.version
    if stored := cached_bytes("parsers", key):
        return Lark.load(io.BytesIO(stored))
    # The contextual lexer would read `a order` as `a or der`.
    parser = Lark(grammar, parser="lalr", lexer="basic")
    parser.save(stream := io.BytesIO())
    keep_bytes("parsers", key, stream.getvalue())
    return parser


@once
def _word_pattern() -> re.Pattern[str]:
    name, quoted, number = (
        _lark().get_terminal(terminal).pattern.to_regexp() for terminal in ("NAME", "QUOTED", "NUMBER")
    )
    is_no_part_of_keyword = rf"(?<![a-z])(?!(?:{'|'.join(KEYWORDS)})\b)"
    return re.compile(f"({quoted}|{number}|{is_no_part_of_keyword}{name})")


def _stand_ins(words: list[str]) -> list[str]:
    return [_STAND_INS.get(word[0], _NAME_STAND_IN) for word in words]


def _tree_of(pieces: list[str]) -> Node:
    """Of the shape that these gaps and stand-ins make."""
    word_starts = list(accumulate(map(len, pieces)))[:-1:2]
    word_at = {start: index for index, start in enumerate(word_starts)}
    nodes: dict[int, Node] = {}
    for tree in _lark().parse("".join(pieces)).iter_subtrees():  # parts first
        parts: list[Any] = []
        depth = 0
        for child in tree.children:
            if isinstance(child, Tree):
                parts.append(nodes[id(child)])
                depth = max(depth, parts[-1].depth)
            elif (start := child.start_pos or 0) in word_at:
                parts.append(word_at[start])
            else:
                parts.append(Symbol(child.value, start))
        offset = word_starts[parts[0]] if isinstance(parts[0], int) else parts[0].offset
        node = nodes[id(tree)] = Node(str(tree.data), parts, offset, depth + 1)
    return node


def _syntax_error(text: str, locate: Locate) -> InputError:
    """A formula fails where its shape does, and this time Lark reports its own words and offsets."""
    try:
        _lark().parse(text)
    except UnexpectedCharacters as error:
        if text.startswith("<-", start := error.pos_in_stream or 0):
            return locate(start).error(_reversed_arrow(text[:start].strip(), text[start + 2 :].strip()))
        advice = _ADVICE.get(error.char, "a name that holds it needs quotes")
        return locate(start).error(f"unexpected {error.char!r}: {advice}")
    except UnexpectedToken as error:
        offset = len(text) if error.token.type == "$END" else error.token.start_pos or 0
        return locate(offset).error(_cause(error, text))
    raise AssertionError(f"{text!r} parses, and its shape does not")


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


def walk(tree: Node) -> Iterator[Node]:
    """Every node, in the order of the text."""
    stack = [tree]
    while stack:
        yield (node := stack.pop())
        stack += [part for part in reversed(node.parts) if isinstance(part, Node)]
