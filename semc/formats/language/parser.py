"""Parsing the formulas of one file, with as little work for Lark as their likeness allows.

Lark is slow beside the rest of reading, so it sees only *outlines*: shapes with `(x)` for each group in
parentheses. Even formulas that all differ in shape have few outlines, whose trees are fitted together.
"""

import re
from bisect import bisect
from typing import Any, NamedTuple

from lark import Tree, UnexpectedInput

from semc import limits
from semc.errors import LimitError
from semc.formats.language.grammar import lark_parser
from semc.formats.language.syntax import NAME_STAND_IN, Locate, Node, Parsed, Symbol, stand_ins, word_pattern
from semc.formats.language.syntax_errors import syntax_error

_GROUP_STAND_IN = f"({NAME_STAND_IN})"
_GROUP_LEVELS = 12  # parentheses round a deeper group stay in the outline, which bounds the recursion


def _in_parentheses(levels: int) -> str:
    return rf"\((?:[^()]++|{_in_parentheses(levels - 1)})*+\)" if levels > 1 else r"\([^()]*+\)"


# After a name, parentheses are a call's. At the very start, they may be those of the group being split.
_GROUP = re.compile(f"(?<=[^{NAME_STAND_IN}])({_in_parentheses(_GROUP_LEVELS)})")


class Outline(NamedTuple):
    tree: Node
    word_starts: list[int]


class Parser:
    def __init__(self) -> None:
        self._trees: dict[str, Node] = {}  # by shape
        self._groups: dict[tuple[str, int, int], tuple[Node, int]] = {}  # what `_fitted` gave for each
        self._outlines: dict[str, Outline] = {}

    def parse(self, text: str, locate: Locate) -> Parsed:
        pieces = word_pattern().split(text)  # gap, word, gap, ..., gap
        words = pieces[1::2]
        pieces[1::2] = stand_ins(words)
        shape = "".join(pieces)
        if (tree := self._trees.get(shape)) is None:
            try:
                tree = self._trees[shape] = self._tree(shape)
            except UnexpectedInput:
                raise syntax_error(text, locate) from None
            if tree.depth > limits.NESTING.most:
                limits.NESTING.check(tree.depth, locate(0))
        return Parsed(tree, words, text, locate)

    def _tree(self, shape: str) -> Node:
        try:
            return self._fitted(shape, 0, 0)[0]
        except (UnexpectedInput, LimitError):  # the whole may yet be right, as `any (a, b)` is
            return parsed_whole(shape).tree

    def _fitted(self, shape: str, first_word: int, start: int) -> tuple[Node, int]:
        """The tree of a shape that stands at this place in a formula, and how many words it has."""
        pieces = _GROUP.split(shape)  # gap, group, gap, ..., gap
        gaps = pieces[::2]
        tree, word_starts = self._outline(_GROUP_STAND_IN.join(gaps))
        groups: dict[int, Node] = {}  # by the offset of the name that stands in for each
        shifts = [(first_word, start)]  # of the indices of words and of offsets, in each gap
        word_shift, shift, offset = first_word, start, 0
        for gap, group in zip(gaps, pieces[1::2], strict=False):
            offset += len(gap)
            key = group, bisect(word_starts, offset) + word_shift, offset + shift
            if (found := self._groups.get(key)) is None:
                found = self._groups[key] = self._fitted(*key)
            groups[offset + 1], words = found
            offset += len(_GROUP_STAND_IN)
            word_shift += words - 1
            shift += len(group) - len(_GROUP_STAND_IN)
            shifts.append((word_shift, shift))
        return _filled(tree, groups, list(groups), shifts), len(word_starts) + word_shift - first_word

    def _outline(self, text: str) -> Outline:
        if (outline := self._outlines.get(text)) is None:
            outline = parsed_whole(text)
            limits.NESTING.check(outline.tree.depth)  # `_filled` recurses on it
            self._outlines[text] = outline
        return outline


def _filled(node: Node, groups: dict[int, Node], offsets: list[int], shifts: list[tuple[int, int]]) -> Node:
    """An outline's node, moved to its place in the formula, and with the groups for their stand-ins."""
    if node.kind == "name" and node.offset in groups:
        return groups[node.offset]
    word_shift, shift = shifts[bisect(offsets, node.offset)]
    parts: list[Any] = []
    depth = 0
    for part in node.parts:
        if isinstance(part, Node):
            part = _filled(part, groups, offsets, shifts)
            depth = part.depth if part.depth > depth else depth
        elif isinstance(part, Symbol):
            part = Symbol(part.text, part.offset + shifts[bisect(offsets, part.offset)][1])
        else:
            part += word_shift
        parts.append(part)
    offset = node.offset + shift if isinstance(parts[0], int) else parts[0].offset
    return Node(node.kind, parts, offset, depth + 1)


def parsed_whole(shape: str) -> Outline:
    """By Lark alone."""
    word_starts = [word.start() for word in word_pattern().finditer(shape)]
    word_at = {start: index for index, start in enumerate(word_starts)}
    nodes: dict[int, Node] = {}
    for tree in lark_parser().parse(shape).iter_subtrees():  # parts first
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
    return Outline(node, word_starts)
