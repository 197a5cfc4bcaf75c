"""Constraint files in YAML: variables, graphs and constraints."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from semc import limits
from semc.errors import Place, SemcError, suggestion
from semc.formats import names
from semc.formats.hierarchies.read import parse_hierarchy
from semc.formats.language.evaluate import Evaluator, hierarchy_file
from semc.formats.language.syntax import Node, parse, walk
from semc.formats.language.yaml_tree import COLON_ADVICE, Document, Entry
from semc.formats.sources.numbered import variable_names
from semc.formats.sources.source import Source
from semc.formats.stored import read_stored
from semc.formats.tables.delimited import is_number, text_rows
from semc.logic import builders
from semc.logic.formula import Graph
from semc.logic.graphs import add_edge, graph_of
from semc.logic.rules import as_formula
from semc.logic.signature import Declaration, Signature
from semc.logic.text import shorten
from semc.logic.theory import Rule, Theory
from semc.options import Options

_KEYS = ("variables", "graphs", "constraints")
_ARRAY = re.compile(r"([^\[\]]*[^\[\]\s])\s*\[([-\d\s,]{0,200})\]")


def read_yaml(text: str, path: Path, options: Options) -> Source:
    return _Reader(Document(text, str(path)), path, options).read()


@contextmanager
def _at(place: Place) -> Iterator[None]:
    """Add a place to the errors of code that knows of no file."""
    try:
        yield
    except SemcError as error:
        raise type(error)(place.describe(str(error))) from None


class _Reader:
    def __init__(self, document: Document, path: Path, options: Options) -> None:
        self.document, self.path, self.options = document, path, options
        self.evaluator = Evaluator()
        self.columns: list[str] = []
        self.arrays: dict[str, Declaration] = {}
        self.includes: dict[str, str] = {}
        self.notes: list[str] = []

    def read(self) -> Source:
        sections = self._sections()
        self._declare_variables(sections.get("variables"))
        if "graphs" in sections:
            graphs = self.document.mapping(
                sections["graphs"], "a name for each graph, as in 'city: grid(4, 4)'"
            )
            for name, (key, entry) in graphs.items():
                self._bind(name, self._graph(entry), self.document.place(key))
        parsed = [
            (name, entry, self._parse(entry)) for name, entry in self._rules(sections.get("constraints"))
        ]
        for _, entry, tree in parsed:
            if "hierarchy" in entry.text:
                self._include_hierarchies(entry, tree)
        rules = tuple(
            Rule(
                name or shorten(" ".join(entry.text.split())),
                self.evaluator.evaluate(tree, partial(self.document.locate, entry), as_formula),
                entry.line + 1,
            )
            for name, entry, tree in parsed
        )
        if not self.columns:
            raise Place(str(self.path)).error("the file declares no variables")
        theory = Theory(Signature(tuple(self.columns), declarations=self.arrays), rules=rules)
        return Source(theory, includes=self.includes, notes=tuple(self.notes))

    def _sections(self) -> dict[str, Entry]:
        root = self.document.mapping(self.document.root, "the keys 'variables' and 'constraints'")
        for name, (key, _) in root.items():
            if name not in _KEYS:
                hint = suggestion(name, _KEYS) or f"; the keys are {', '.join(_KEYS)}"
                raise self.document.place(key).error(f"unknown key {name!r}{hint}")
        if "constraints" not in root:
            raise Place(str(self.path)).error("no 'constraints' key; for none, write 'constraints: []'")
        return {name: entry for name, (_, entry) in root.items() if entry.items or entry.text}

    def _declare_variables(self, section: Entry | None) -> None:
        if section is None:
            for name in variable_names(0, self.options.variables, str(self.path), exact=False):
                self._declare(name, Place(str(self.path)))
            return
        if section.kind != "list":
            raise self.document.place(section).error("expected a list of variables, such as [a, b, c]")
        for entry in section.items:
            text, place = self.document.text(entry, "a variable's name").strip(), self.document.place(entry)
            if array := _ARRAY.fullmatch(text):
                self._declare_array(array[1], array[2], place)
            else:
                self._declare(text, place)

    def _declare(self, name: str, place: Place) -> None:
        with _at(place):
            limits.VARIABLES.check(len(self.columns) + 1)
            [variable] = builders.variables([name])
        self._bind(name, variable, place)
        self.columns.append(name)

    def _declare_array(self, name: str, sizes: str, place: Place) -> None:
        try:
            shape = [int(size) for size in sizes.split(",")]
        except ValueError:
            raise place.error("expected an array's sizes, as in rank[4, 4]") from None
        with _at(place):
            array = builders.array(name, *shape)
            limits.VARIABLES.check(len(self.columns) + len(array.flat))
        self._bind(name, array, place)
        self.arrays[name] = Declaration(len(self.columns), array.shape)
        for variable in array.flat:
            self._bind(variable.name, variable, place)
            self.columns.append(variable.name)

    def _bind(self, name: str, value: Any, place: Place) -> None:
        if self.evaluator.names.setdefault(name, value) is not value:
            raise place.error(f"{name!r} is declared twice")

    def _include(self, name: str, place: Place) -> tuple[Path, str]:
        path = self.path.parent / name
        with _at(place):
            text, self.includes[Path(name).as_posix()] = read_stored(path)
        return path, text

    def _graph(self, entry: Entry) -> Graph:
        place = self.document.place(entry)
        if entry.kind == "list":
            rows = [(self.document.place(pair), [end.text for end in pair.items]) for pair in entry.items]
        elif names.suffix(Path(self.document.text(entry, "a graph"))) in names.SOURCE_SUFFIXES:
            path, text = self._include(entry.text, place)
            rows = [(Place(str(path), line), cells) for line, cells in text_rows(text, str(path))]
            while rows and not any(map(is_number, rows[0][1])):  # a title or a header
                del rows[0]
        else:
            return self.evaluator.evaluate(
                self._parse(entry), partial(self.document.locate, entry), _as_graph
            )
        edges: dict[frozenset[int], tuple[int, int]] = {}
        for row_place, cells in rows:
            if not all(re.fullmatch(r"-?\d{1,18}", cell) for cell in cells):
                raise row_place.error(f"nodes are integers from 0, and this edge is {cells}")
            with _at(row_place):
                add_edge(edges, [int(cell) for cell in cells])
        with _at(place):
            return graph_of(edges.values())

    def _rules(self, section: Entry | None) -> list[tuple[str, Entry]]:
        """Each rule's name, if it has one, and its formula."""
        if section is None:
            return []
        rules, named = [], set()
        for item in section.items if section.kind == "list" else [section]:
            if item.kind != "mapping":
                rules.append(("", item))
                continue
            for name, (key, entry) in self.document.mapping(item, "rules").items():
                if name.count("[") > name.count("]") or name.count('"') % 2:
                    raise self.document.locate(key, len(name)).error(COLON_ADVICE)
                if name in named:
                    raise self.document.place(key).error(f"two rules are named {name!r}")
                named.add(name)
                rules.append((name, entry))
        return rules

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
            if (name := hierarchy_file(node)) is None or name in self.evaluator.hierarchies:
                continue
            place = self.document.locate(entry, node.offset)
            path, text = self._include(name, place)
            hierarchy = parse_hierarchy(text, path, self.options)
            self.notes += hierarchy.notes
            new = [member for member in hierarchy.classes if member not in known]
            known.update(zip(new, builders.variables(new), strict=True))
            self.columns += new
            with _at(place):
                limits.VARIABLES.check(len(self.columns))
                members = [as_formula(known[member]) for member in hierarchy.classes]
                pairs = [(members[child], members[parent]) for child, parent in hierarchy.edges]
                self.evaluator.hierarchies[name] = builders.hierarchy(pairs)


def _as_graph(value: Any) -> Graph:
    return value if isinstance(value, Graph) else graph_of(value if isinstance(value, list) else [value])
