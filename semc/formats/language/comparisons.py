"""Evaluating comparisons, in which a word may be the name of a value, or that of a variable."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from semc.formats.language.budget import PARTS_PER_TERM
from semc.formats.language.functions import as_addend, gate
from semc.formats.language.scope import Bindings
from semc.formats.language.syntax import Node
from semc.logic.choices import Choice
from semc.logic.comparisons import compare, membership
from semc.logic.formula import And, Formula
from semc.logic.terms import Expression, Term

if TYPE_CHECKING:
    from semc.formats.language.evaluate import Evaluator

_MEMBERSHIPS = ("in", "not in")
_BY_VALUE = ("==", "!=", *_MEMBERSHIPS)  # the relations that take names


def comparison(evaluator: Evaluator, node: Node, bound: Bindings) -> Formula:
    relations = [part.parts[0].text if len(part.parts) == 1 else "not in" for part in node.parts[1::2]]
    sides, size = _sides(evaluator, node.parts[::2], relations, bound), 0
    for side in sides:
        size += side.size if isinstance(side, Expression) else 0
    evaluator.budget.spend(size // PARTS_PER_TERM)
    links = []
    for position, relation in enumerate(relations):
        left, right = sides[position : position + 2]
        evaluator.offset = node.parts[2 * position].offset
        left = left if isinstance(left, str) else as_addend(left)
        # Only a value that is spelt out must be in the domain: `x == i + 1` may run off its edge.
        if relation in _MEMBERSHIPS:
            evaluator.budget.spend_on([] if isinstance(right, range) else [right])
            links.append(membership(left, relation, right, strict=False))
        else:
            right = right if isinstance(right, str) else as_addend(right)
            links.append(compare(left, relation, right, strict=False))
        if evaluator.scope.has_choices:
            evaluator.budget.spend(len(links[-1].args) // PARTS_PER_TERM)
    return links[0] if len(links) == 1 else gate(And, links)


def _sides(evaluator: Evaluator, nodes: list[Node], relations: list[str], bound: Bindings) -> list[Any]:
    """Words come last, since the variable that one is compared with decides what it means."""
    if not evaluator.scope.has_choices:
        return [evaluator.value(node, bound) for node in nodes]
    sides: list[Any] = [None] * len(nodes)
    words = []
    for position, node in enumerate(nodes):
        if _may_be_value(evaluator, node, bound):
            words.append(position)
        else:
            sides[position] = _side(evaluator, node, position, sides, relations, bound)
    for position in words:
        sides[position] = _side(evaluator, nodes[position], position, sides, relations, bound)
    return sides


def _side(
    evaluator: Evaluator, node: Node, position: int, sides: list[Any], relations: list[str], bound: Bindings
) -> Any:
    for near, link in ((position - 1, position - 1), (position + 1, position)):
        if 0 <= near < len(sides) and isinstance(sides[near], Choice) and relations[link] in _BY_VALUE:
            return value_of(evaluator, sides[near], node, bound)
    return evaluator.value(node, bound)


def _may_be_value(evaluator: Evaluator, node: Node, bound: Bindings) -> bool:
    word = evaluator.parsed.word_of(node)
    if word is None or (word in bound and node.kind == "name"):
        return node.kind == "list"
    return word in evaluator.scope.value_names or word not in evaluator.scope.names


def value_of(evaluator: Evaluator, choice: Choice, node: Node, bound: Bindings) -> Any:
    """As `Evaluator.value`, except that a word is first looked up among this variable's values."""
    if node.kind == "list" and all(part.kind != "generator" for part in node.parts[1:]):
        evaluator.budget.spend(len(node.parts) // PARTS_PER_TERM)
        return [value_of(evaluator, choice, part, bound) for part in node.parts[1:]]
    word = evaluator.parsed.word_of(node)
    if word is None or (word in bound and node.kind == "name"):
        return evaluator.value(node, bound)
    if isinstance(choice.values, tuple) and choice.find(word) is not None:
        return word
    is_unknown = (
        choice.numbers is None and word not in evaluator.scope.names and word.split("-")[0] not in bound
    )
    value = word if is_unknown else evaluator.value(node, bound)
    if is_unknown or (node.kind != "sum" and word.lstrip("-").isdigit() and not isinstance(value, Term)):
        evaluator.offset = node.offset
        choice.index_of(value)
    return value
