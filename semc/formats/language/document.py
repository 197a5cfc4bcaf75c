"""Constraint files in YAML: their keys, their graphs and the files that they include."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from semc.errors import Place, SemcError, suggestion
from semc.forks import no_fork
from semc.formats.language.calls import hierarchy_call
from semc.formats.language.evaluate import Evaluator
from semc.formats.language.parser import Parser
from semc.formats.language.scope import Scope
from semc.formats.language.statements import Statement, numbers_in, rule_statements, score_statements
from semc.formats.language.syntax import Parsed, walk
from semc.formats.language.variables import ROLES, VariableReader
from semc.formats.language.yaml_tree import Document, Entry, errors_at, placed
from semc.formats.sources.numbered import variable_names
from semc.formats.sources.source import Source
from semc.formats.stored import read_stored
from semc.logic import builders
from semc.logic.arguments import as_formula
from semc.logic.layout import signature_for
from semc.logic.notes import length_notes
from semc.logic.rules import add_scoring, assembled, check_visible
from semc.logic.scores import Scoring, score, soft_rule
from semc.logic.text import WIDEST_TEXT, shorten
from semc.logic.theory import Rule
from semc.options import Options

_KEYS = (*ROLES, "graphs", "constraints", "scores")


def read_yaml(text: str, path: Path, options: Options) -> Source:
    return _Reader(Document(text, str(path)), path, options).read()


class _Reader:
    def __init__(self, document: Document, path: Path, options: Options) -> None:
        self.document, self.path, self.options = document, path, options
        self.scope = Scope()
        self.evaluator = Evaluator(self.scope)
        self.declarations = VariableReader(document, self.scope)
        self.parser = Parser()
        self.formulas: dict[Entry, Parsed] = {}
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
        for parsed in self.formulas.values():
            if "hierarchy" in parsed.words:
                self._include_hierarchies(parsed)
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
            scoring = self._scoring(statement, text)
            try:
                check_visible(scoring, hidden)
                add_scoring(scorings, name, scoring)
            except SemcError as error:
                raise placed(error, self.document.place(statement.name or entry)) from None
        if not self.declarations.by_role["variables"]:
            raise Place(str(self.path)).error("the file declares no variables")
        with errors_at(Place(str(self.path))):
            theory = assembled(signature_for([], *self.declarations.by_role.values()), rules, scorings)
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
            with errors_at(Place(str(self.path))):
                self.declarations.add_booleans(list(given))
        for role in ROLES:
            if role in sections:
                self.declarations.read(sections[role], role)
        if "graphs" in sections:
            with no_fork():
                from semc.formats.language.graphs import GraphReader
            graphs = self.document.mapping(
                sections["graphs"], "a name for each graph, as in 'city: grid(4, 4)'"
            )
            reader = GraphReader(self.document, self._include, self._expression)
            for name, (key, entry) in graphs.items():
                graph = reader.read(entry)
                with errors_at(self.document.place(key)):
                    self.scope.bind(name, graph)

    def _scoring(self, statement: Statement, text: str) -> Scoring:
        weight: Any = statement.weight and numbers_in(self.document, statement.weight)
        weight_entry, line = statement.weight or statement.formula, statement.formula.line + 1
        if statement.kind == "soft rule":
            rule = self._evaluate(statement.formula, as_formula)
            try:
                return soft_rule(rule, weight, statement.is_fixed, text, line)
            except SemcError as error:
                raise placed(error, self.document.place(weight_entry)) from None
        counted = self._evaluate(statement.formula, lambda value: value)
        with errors_at(self.document.place(statement.formula)):
            scoring = score(counted)
        with errors_at(self.document.place(weight_entry)):
            return replace(score(scoring, weight, fixed=statement.is_fixed), text=text, line=line)

    def _evaluate(self, entry: Entry, convert: Callable[[Any], Any]) -> Any:
        if entry.kind == "list":
            return [self._evaluate(item, convert) for item in entry.items]
        return self.evaluator.evaluate(self.formulas[entry], convert)

    def _include(self, name: str, place: Place) -> tuple[Path, str]:
        path = self.path.parent / name
        with errors_at(place):
            text, self.includes[Path(name).as_posix()] = read_stored(path)
        return path, text

    def _expression(self, entry: Entry) -> Any:
        return self.evaluator.evaluate(self._parse(entry), lambda value: value)

    def _parse_all(self, statement: Statement) -> None:
        entries = [statement.formula]
        for entry in entries:
            if entry.kind == "list" and statement.kind == "score":
                entries += entry.items
                continue
            self.formulas[entry] = self._parse(entry)

    def _parse(self, entry: Entry) -> Parsed:
        text, locate = self.document.text(entry, "a formula"), partial(self.document.locate, entry)
        # YAML has taken the quotes off a rule that is one quoted name.
        if text in self.scope.names and text not in ("true", "false"):
            return Parsed.of_name(text, locate)
        return self.parser.parse(text, locate)

    def _include_hierarchies(self, parsed: Parsed) -> None:
        """Read each hierarchy before any rule is evaluated, so that every rule can use its classes."""
        with no_fork():
            from semc.formats.hierarchies.read import parse_hierarchy

        known = self.scope.names
        for node in walk(parsed.tree):
            if (call := hierarchy_call(parsed, node)) is None or call in self.scope.hierarchies:
                continue
            place = parsed.place(node.offset)
            path, text = self._include(call.file, place)
            with errors_at(place):
                hierarchy = parse_hierarchy(text, path, self.options, dict(call.keywords))
            self.notes += hierarchy.notes
            with errors_at(place):
                self.declarations.add_booleans([name for name in hierarchy.classes if name not in known])
                members = [as_formula(known[member]) for member in hierarchy.classes]
                pairs = [(members[child], members[parent]) for child, parent in hierarchy.edges]
                self.scope.hierarchies[call] = builders.hierarchy(pairs)


def _text_of(entry: Entry) -> str:
    if entry.kind == "list":
        return f"[{', '.join(map(_text_of, entry.items))}]"
    return " ".join(entry.text.split())
