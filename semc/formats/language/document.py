"""Constraint files in YAML: their keys, their graphs and the files that they include."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from semc.errors import Place, suggestion
from semc.formats.hierarchies.read import parse_hierarchy
from semc.formats.language.evaluate import Evaluator, hierarchy_call
from semc.formats.language.graphs import GraphReader
from semc.formats.language.statements import Statement, numbers_in, rule_statements, score_statements
from semc.formats.language.syntax import Node, parse, walk
from semc.formats.language.variables import ROLES, VariableReader
from semc.formats.language.yaml_tree import Document, Entry, errors_at
from semc.formats.sources.numbered import variable_names
from semc.formats.sources.source import Source
from semc.formats.stored import read_stored
from semc.logic import builders
from semc.logic.arguments import as_formula
from semc.logic.notes import length_notes
from semc.logic.rules import add_scoring, assembled, check_visible
from semc.logic.scores import Scoring, score, soft
from semc.logic.text import WIDEST_TEXT, shorten
from semc.logic.theory import Rule
from semc.options import Options

_KEYS = (*ROLES, "graphs", "constraints", "scores")


def read_yaml(text: str, path: Path, options: Options) -> Source:
    return _Reader(Document(text, str(path)), path, options).read()


class _Reader:
    def __init__(self, document: Document, path: Path, options: Options) -> None:
        self.document, self.path, self.options = document, path, options
        self.evaluator = Evaluator()
        self.declarations = VariableReader(document, self.evaluator)
        self.trees: dict[Entry, Node] = {}
        self.includes: dict[str, str] = {}
        self.notes: list[str] = []

    def read(self) -> Source:
        sections = self._sections()
        self._declare(sections)
        statements: list[Statement] = []
        for key, statements_of in (("constraints", rule_statements), ("scores", score_statements)):
            if key in sections:
                statements += statements_of(self.document, sections[key])
        for statement in statements:
            self._parse_all(statement)
        for entry, tree in self.trees.items():
            if "hierarchy" in entry.text:
                self._include_hierarchies(entry, tree)
        hidden = {name for name, role in self.declarations.columns.items() if role == "hidden"}
        rules: list[Rule] = []
        scorings: dict[str, Scoring] = {}
        for statement in statements:
            entry = statement.formula
            text = shorten(_text_of(entry), WIDEST_TEXT)
            name = (statement.name and statement.name.text) or shorten(text)
            if statement.kind == "rule":
                rules.append(Rule(name, self._evaluate(entry, as_formula), entry.line + 1, text))
                continue
            scoring = replace(self._scoring(statement), text=text, line=entry.line + 1)
            with errors_at(self.document.place(statement.name or entry)):
                check_visible(scoring, hidden)
                add_scoring(scorings, name, scoring)
        if not self.declarations.by_role["variables"]:
            raise Place(str(self.path)).error("the file declares no variables")
        with errors_at(Place(str(self.path))):
            theory = assembled(rules, scorings, *self.declarations.by_role.values())
        self.notes += [f"{self.path}: {note}" for note in length_notes(theory)]
        return Source(theory, includes=self.includes, notes=tuple(self.notes))

    def _sections(self) -> dict[str, Entry]:
        root = self.document.mapping(self.document.root, "the keys 'variables' and 'constraints'")
        for name, (key, _) in root.items():
            if name not in _KEYS:
                hint = suggestion(name, _KEYS) or f"; the keys are {', '.join(_KEYS)}"
                raise self.document.place(key).error(f"unknown key {name!r}{hint}")
        return {name: entry for name, (_, entry) in root.items() if entry.items or entry.text}

    def _declare(self, sections: dict[str, Entry]) -> None:
        if "variables" not in sections:
            given = variable_names(0, self.options.variables, str(self.path), exact=False)
            self.declarations.add_booleans(list(given), Place(str(self.path)))
        for role in ROLES:
            if role in sections:
                self.declarations.read(sections[role], role)
        if "graphs" in sections:
            graphs = self.document.mapping(
                sections["graphs"], "a name for each graph, as in 'city: grid(4, 4)'"
            )
            reader = GraphReader(self.document, self._include, self._expression)
            for name, (key, entry) in graphs.items():
                self.declarations.bind(name, reader.read(entry), self.document.place(key))

    def _scoring(self, statement: Statement) -> Scoring:
        weight: Any = statement.weight and numbers_in(self.document, statement.weight)
        place = self.document.place(statement.weight or statement.formula)
        if statement.kind == "soft rule":
            rule = self._evaluate(statement.formula, as_formula)
            with errors_at(place):
                return soft(rule, weight, fixed=statement.is_fixed)
        counted = self._evaluate(statement.formula, lambda value: value)
        with errors_at(self.document.place(statement.formula)):
            scoring = score(counted)
        with errors_at(place):
            return score(scoring, weight, fixed=statement.is_fixed)

    def _evaluate(self, entry: Entry, convert: Callable[[Any], Any]) -> Any:
        if entry.kind == "list":
            return [self._evaluate(item, convert) for item in entry.items]
        return self.evaluator.evaluate(self.trees[entry], partial(self.document.locate, entry), convert)

    def _include(self, name: str, place: Place) -> tuple[Path, str]:
        path = self.path.parent / name
        with errors_at(place):
            text, self.includes[Path(name).as_posix()] = read_stored(path)
        return path, text

    def _expression(self, entry: Entry) -> Any:
        locate = partial(self.document.locate, entry)
        return self.evaluator.evaluate(self._parse(entry), locate, lambda value: value)

    def _parse_all(self, statement: Statement) -> None:
        entries = [statement.formula]
        for entry in entries:
            if entry.kind == "list" and statement.kind == "score":
                entries += entry.items
                continue
            self.trees[entry] = self._parse(entry)

    def _parse(self, entry: Entry) -> Node:
        text = self.document.text(entry, "a formula")
        # YAML has taken the quotes off a rule that is one quoted name.
        if text in self.evaluator.names and text not in ("true", "false"):
            return Node("name", [text], 0, 1)
        return parse(text, partial(self.document.locate, entry))

    def _include_hierarchies(self, entry: Entry, tree: Node) -> None:
        """Read each hierarchy before any rule is evaluated, so that every rule can use its classes."""
        known = self.evaluator.names
        for node in walk(tree):
            if (call := hierarchy_call(node)) is None or call in self.evaluator.hierarchies:
                continue
            place = self.document.locate(entry, node.offset)
            path, text = self._include(call.file, place)
            with errors_at(place):
                hierarchy = parse_hierarchy(text, path, self.options, dict(call.keywords))
            self.notes += hierarchy.notes
            self.declarations.add_booleans([name for name in hierarchy.classes if name not in known], place)
            with errors_at(place):
                members = [as_formula(known[member]) for member in hierarchy.classes]
                pairs = [(members[child], members[parent]) for child, parent in hierarchy.edges]
                self.evaluator.hierarchies[call] = builders.hierarchy(pairs)


def _text_of(entry: Entry) -> str:
    if entry.kind == "list":
        return f"[{', '.join(map(_text_of, entry.items))}]"
    return " ".join(entry.text.split())
