"""Hierarchy files of any format, as sources and as formulas."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from semc.errors import Place
from semc.formats.hierarchies.arff import parse_arff_hierarchy
from semc.formats.hierarchies.child_parent import parse_child_parent
from semc.formats.hierarchies.classes import Hierarchy
from semc.formats.hierarchies.obo import parse_obo
from semc.formats.names import source_format
from semc.formats.sources.source import Source
from semc.formats.stored import read_stored
from semc.logic import builders
from semc.logic.formula import Formula
from semc.logic.signature import Signature
from semc.logic.theory import Clauses, Theory
from semc.options import Options


def parse_hierarchy(
    text: str, path: Path, options: Options, keywords: Mapping[str, Any] | None = None
) -> Hierarchy:
    options = replace(options, **(keywords or {}))
    kind, file = source_format(path, text), str(path)
    if kind == "arff":
        found = parse_arff_hierarchy(text, file)
    elif kind == "obo":
        found = parse_obo(text, file, options.part_of)
    elif kind == "table":
        found = parse_child_parent(text, file)
    else:
        raise Place(file).error("a hierarchy is an .arff, an .obo or a child-parent .csv file")
    found.check()
    return found


def read_hierarchy(text: str, path: Path, options: Options) -> Source:
    found = parse_hierarchy(text, path, options)
    clauses = Clauses.of([(-child - 1, parent + 1) for child, parent in found.edges], found.edges.values())
    return Source(Theory(Signature(tuple(found.classes)), clauses), notes=tuple(found.notes))


def hierarchy(
    source: str | os.PathLike[str] | Iterable[Sequence[Any]] | Mapping[Any, Any], *, part_of: bool = False
) -> Formula:
    """Each class implies its parents.

    `source` is an ARFF, OBO or child-parent CSV file, whose classes it declares in file order; or
    (child, parent) pairs; or a mapping from each child to its parents. A class is a variable or a name.
    """
    if not isinstance(source, str | os.PathLike):
        return builders.hierarchy(source)
    path = Path(source)
    found = parse_hierarchy(read_stored(path).text, path, Options(part_of=part_of))
    members = builders.variables(found.classes)
    if not found.edges:
        return builders.implies(members[0], members[0])  # always true, and it brings in the columns
    return builders.hierarchy((members[child], members[parent]) for child, parent in found.edges)
