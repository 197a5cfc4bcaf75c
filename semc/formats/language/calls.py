"""Evaluating calls: their arguments, their keywords, and `hierarchy`, whose files were read beforehand."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from semc.errors import InputError, suggestion
from semc.formats.language.comparisons import value_of
from semc.formats.language.functions import FUNCTIONS, TAKE_KEYWORDS, graph_position, signature_of
from semc.formats.language.scope import Bindings, HierarchyCall
from semc.formats.language.syntax import Node, Parsed
from semc.formats.language.syntax_errors import EQUALS_ADVICE
from semc.logic.arguments import flatten
from semc.logic.choices import Choice
from semc.logic.formula import Graph
from semc.logic.patterns import PatternError

if TYPE_CHECKING:
    from semc.formats.language.evaluate import Evaluator


def call(evaluator: Evaluator, node: Node, bound: Bindings) -> Any:
    name, parts = evaluator.parsed.words[node.parts[0]], node.parts[1:]
    if name == "hierarchy":
        included = hierarchy_call(evaluator.parsed, node)
        if included is None or included not in evaluator.scope.hierarchies:
            raise InputError(
                'hierarchy takes a quoted file name, then options: hierarchy("a.csv", header=false)'
            )
        return evaluator.scope.hierarchies[included]
    if name not in FUNCTIONS:
        raise InputError(f"unknown function {name!r}{suggestion(name, [*FUNCTIONS, 'hierarchy'])}")
    function, named = FUNCTIONS[name], [part for part in parts if part.kind == "keyword"]
    args = _arguments(evaluator, name, [part for part in parts if part.kind != "keyword"], bound)
    keywords = _keywords(evaluator, name, named, bound)
    evaluator.offset = node.offset
    evaluator.budget.spend_on([*args, *keywords.values()])
    graph_at = graph_position(name, len(args), tuple(keywords))
    graph = None if graph_at is None else [*args, *keywords.values()][graph_at]
    try:
        value = function(*args, **keywords)
    except PatternError:
        evaluator.offset = parts[1].offset
        raise
    if isinstance(value, Graph):
        evaluator.budget.spend_on([value])
    if isinstance(graph, Graph) and graph.directed is None:
        evaluator.scope.read_one_way(graph, directed=name == "directed_path")
    return value


def _keywords(evaluator: Evaluator, function: str, parts: list[Node], bound: Bindings) -> dict[str, Any]:
    keywords: dict[str, Any] = {}
    for part in parts:
        if function not in TAKE_KEYWORDS:
            evaluator.offset = part.parts[1].offset
            raise InputError(f"unexpected '=': {EQUALS_ADVICE}")
        name, value = evaluator.parsed.words[part.parts[0]], part.parts[2]
        known = signature_of(function).parameters
        evaluator.offset = part.offset
        if name in keywords:
            raise InputError(f"{name} is given twice")
        if name not in known:
            hint = suggestion(name, known) or f"; it takes {', '.join(known)}"
            raise InputError(f"{function} has no argument {name!r}{hint}")
        keywords[name] = evaluator.value(value, bound)
    return keywords


def _arguments(evaluator: Evaluator, function: str, parts: list[Node], bound: Bindings) -> list[Any]:
    kinds = [part.kind for part in parts[1:3]]
    if function == "regular" and kinds == ["quoted"]:
        return [evaluator.value(parts[0], bound), evaluator.parsed.word_of(parts[1])]
    if function == "table" and kinds == ["list"] and all(r.kind == "list" for r in parts[1].parts[1:]):
        variables = evaluator.value(parts[0], bound)
        evaluator.budget.spend_on([variables])
        return [variables, [_row(evaluator, flatten(variables), row, bound) for row in parts[1].parts[1:]]]
    return [evaluator.value(part, bound) for part in parts]


def _row(evaluator: Evaluator, variables: list[Any], row: Node, bound: Bindings) -> Any:
    """Of a table: each word is a value of its column's variable."""
    cells = row.parts[1:]
    if len(cells) != len(variables) or any(cell.kind == "generator" for cell in cells):
        return evaluator.value(row, bound)
    return [
        value_of(evaluator, variable, cell, bound)
        if isinstance(variable, Choice)
        else evaluator.value(cell, bound)
        for variable, cell in zip(variables, cells, strict=True)
    ]


def hierarchy_call(parsed: Parsed, node: Node) -> HierarchyCall | None:
    """If the node is `hierarchy("file", option=constant, ...)`."""
    if node.kind != "call" or parsed.words[node.parts[0]] != "hierarchy":
        return None
    if [part.kind for part in node.parts[1:2]] != ["quoted"]:
        return None
    keywords: dict[str, str | int | bool] = {}
    for part in node.parts[2:]:
        if part.kind != "keyword" or (name := parsed.words[part.parts[0]]) in keywords:
            return None
        value = part.parts[2]
        if (
            value.kind not in ("quoted", "number", "constant")
            or len(word := parsed.word_of(value) or "") > 1000
        ):
            return None
        if value.kind == "quoted":
            keywords[name] = word
        else:
            keywords[name] = int(word) if value.kind == "number" else word == "true"
    return HierarchyCall(parsed.word_of(node.parts[1]) or "", tuple(sorted(keywords.items())))
