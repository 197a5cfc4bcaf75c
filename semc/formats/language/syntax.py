"""A formula of the constraint language as a tree.

A formula's *words* are its names, quoted names and numbers. Its *shape* is its text with a stand-in for each
word: `x[0] -> x[0]`. Files have many formulas and few shapes, so a tree is that of a shape, and is shared.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from semc.errors import Place
from semc.forks import once
from semc.formats.language.grammar import lark_parser
from semc.logic.quoting import KEYWORDS, unquoted

Locate = Callable[[int], Place]  # from an offset in the formula to its place in the file

_BARE = frozenset({"name", "number", "constant"})
NAME_STAND_IN = "x"
_STAND_INS = {**dict.fromkeys("0123456789", "0"), '"': '""', "'": "''"}  # by a word's first character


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
        pieces = word_pattern().split(self.text)
        shift = start = 0
        for gap, word, stand_in in zip(pieces[::2], pieces[1::2], stand_ins(pieces[1::2]), strict=False):
            if (start := start + len(gap) + len(stand_in)) > offset:
                break
            shift += len(word) - len(stand_in)
        return self.locate(offset + shift + further)

    def word_of(self, node: Node) -> str | None:
        """The text of a node that could be the name of a value: `red`, `"dark red"`, `-1` or `B-PER`."""
        if node.kind == "quoted":
            return unquoted(self.words[node.parts[0]])
        if node.kind in _BARE:
            return node.parts[0].text if node.kind == "constant" else self.words[node.parts[0]]
        if node.kind in ("sum", "minus") and all(
            part.text == "-" if isinstance(part, Symbol) else part.kind in _BARE for part in node.parts
        ):
            return "".join(self.word_of(part) or "" if isinstance(part, Node) else "-" for part in node.parts)
        return None


@once
def word_pattern() -> re.Pattern[str]:
    name, quoted, number = (
        lark_parser().get_terminal(terminal).pattern.to_regexp() for terminal in ("NAME", "QUOTED", "NUMBER")
    )
    is_no_part_of_keyword = rf"(?<![a-z])(?!(?:{'|'.join(KEYWORDS)})\b)"
    may_start_word = r"""(?=[\w"'])"""  # only for speed
    return re.compile(f"{may_start_word}({quoted}|{number}|{is_no_part_of_keyword}{name})")


def stand_ins(words: list[str]) -> list[str]:
    return [_STAND_INS.get(word[0], NAME_STAND_IN) for word in words]


def walk(tree: Node) -> Iterator[Node]:
    """Every node, in the order of the text."""
    stack = [tree]
    while stack:
        yield (node := stack.pop())
        stack += [part for part in reversed(node.parts) if isinstance(part, Node)]
