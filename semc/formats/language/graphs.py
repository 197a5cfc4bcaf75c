"""The entries under `graphs`: a list of pairs, a file of them, or an expression."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from semc.errors import Place
from semc.formats import names
from semc.formats.language.statements import fields_of, truth_of
from semc.formats.language.yaml_tree import Document, Entry, errors_at
from semc.formats.tables.delimited import is_number, text_rows
from semc.logic.formula import Graph
from semc.logic.graphs import EdgeList

PlacedPairs = list[tuple[Place, Any]]
_HEAD_FIRST = {("to", "from"), ("target", "source"), ("dst", "src"), ("destination", "origin")}
_EXAMPLE = "write {edges: [[0, 1], [1, 2]], directed: true}"


class GraphReader(NamedTuple):
    document: Document
    include: Callable[[str, Place], tuple[Path, str]]  # a file's path and text
    evaluate: Callable[[Entry], Any]

    def read(self, entry: Entry) -> Graph:
        if entry.kind != "mapping":
            pairs = self._pairs(entry)
            return pairs if isinstance(pairs, Graph) else self._graph(pairs, EdgeList(None), None, entry)
        fields = fields_of(self.document, entry, ("edges", "nodes", "directed", "parallel"), _EXAMPLE)
        if "edges" not in fields:
            raise self.document.place(entry).error(f"no 'edges': {_EXAMPLE}")
        directed = truth_of(self.document, fields["directed"]) if "directed" in fields else None
        parallel = "parallel" in fields and truth_of(self.document, fields["parallel"])
        nodes = self.evaluate(fields["nodes"]) if "nodes" in fields else None
        pairs = self._pairs(fields["edges"])
        if isinstance(pairs, Graph):
            raise self.document.place(fields["edges"]).error(
                "expected pairs of nodes or a file of them; a grid says grid(4, 4, directed=true) by itself"
            )
        return self._graph(pairs, EdgeList(directed, parallel), nodes, entry)

    def _graph(self, pairs: PlacedPairs, edges: EdgeList, nodes: int | None, entry: Entry) -> Graph:
        for place, pair in pairs:
            with errors_at(place):
                edges.add(pair)
        with errors_at(self.document.place(entry)):
            return edges.graph(nodes)

    def _pairs(self, entry: Entry) -> PlacedPairs | Graph:
        place = self.document.place(entry)
        if entry.kind == "list":
            rows = [(self.document.place(pair), [end.text for end in pair.items]) for pair in entry.items]
        elif names.suffix(Path(self.document.text(entry, "a graph"))) in names.SOURCE_SUFFIXES:
            path, text = self.include(entry.text, place)
            rows = [(Place(str(path), line), cells) for line, cells in text_rows(text, str(path))]
            header: list[str] = []
            while rows and not any(map(is_number, rows[0][1])):  # a title or a header
                header = rows.pop(0)[1]
            if tuple(heading.strip().lower() for heading in header) in _HEAD_FIRST:
                rows = [(row_place, cells[::-1]) for row_place, cells in rows]
        elif isinstance(value := self.evaluate(entry), Graph):
            return value
        else:
            return [(place, pair) for pair in (value if isinstance(value, list) else [value])]
        for row_place, cells in rows:
            if not all(re.fullmatch(r"-?\d{1,18}", cell) for cell in cells):
                raise row_place.error(f"nodes are integers from 0, and this edge is {cells}")
        return [(row_place, [int(cell) for cell in cells]) for row_place, cells in rows]
