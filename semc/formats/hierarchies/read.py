"""Hierarchy files of any format, as sources and as formulas."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from semc.errors import InputError, Place, suggestion
from semc.formats.applicable import narrowed, refuse_inapplicable
from semc.formats.hierarchies.arff_header import parse_arff_hierarchy
from semc.formats.hierarchies.classes import Hierarchy
from semc.formats.hierarchies.obo import parse_obo
from semc.formats.hierarchies.table import parse_table_hierarchy
from semc.formats.names import HIERARCHY_FORMATS, source_format
from semc.formats.notes import log_notes
from semc.formats.sources.source import Source
from semc.formats.stored import read_stored
from semc.logic import builders
from semc.logic.formula import Formula
from semc.logic.signature import Signature
from semc.logic.theory import Clauses, Theory
from semc.options import TABLE_OPTIONS, HierarchyLayout, Options

_KEYWORDS = ("part_of", *TABLE_OPTIONS)


def parse_hierarchy(
    text: str, path: Path, options: Options, keywords: Mapping[str, Any] | None = None
) -> Hierarchy:
    """The file takes what it can of the command's `options`, and must take each of its own `keywords`."""
    file, keywords = str(path), keywords or {}
    for name in keywords:
        if name not in _KEYWORDS:
            hint = suggestion(name, _KEYWORDS) or f"; the options are {', '.join(_KEYWORDS)}"
            raise InputError(f"hierarchy has no option {name!r}{hint}")
    options = replace(options, **keywords)
    file_format = source_format(path, text, options)
    if file_format not in HIERARCHY_FORMATS:
        raise Place(file).error("a hierarchy is an .arff file, an .obo file or a table")
    refuse_inapplicable([file_format], Options(**keywords), file)
    options = narrowed(options, file_format)
    if file_format == "arff":
        found = parse_arff_hierarchy(text, file, options.layout)
    elif file_format == "obo":
        found = parse_obo(text, file, options.part_of)
    else:
        found = parse_table_hierarchy(text, file, options)
    found.check()
    if not found.edges:
        found.note("the hierarchy has no link, so it allows every state")
    found.note(found.summary())
    return found


def read_hierarchy(text: str, path: Path, options: Options) -> Source:
    found = parse_hierarchy(text, path, options)
    clauses = Clauses.of([(-child - 1, parent + 1) for child, parent in found.edges], found.edges.values())
    return Source(Theory(Signature(tuple(found.classes)), clauses), notes=tuple(found.notes))


def hierarchy(
    source: str | os.PathLike[str] | Iterable[Sequence[Any]] | Mapping[Any, Any],
    *,
    part_of: bool = False,
    layout: HierarchyLayout | None = None,
    child_column: str | int | None = None,
    parent_column: str | int | None = None,
    header: bool | None = None,
    separator: str | None = None,
    path_separator: str | None = None,
) -> Formula:
    """Each class implies its parents.

    `source` is an ARFF file, an OBO file or a table, whose classes it declares in file order; or
    (child, parent) pairs; or a mapping from each child to its parents. A class is a variable or a name.
    The options say how to read a file, as those of `semc compile` do.
    """
    keywords: dict[str, Any] = {
        "part_of": part_of,
        "layout": layout,
        "child_column": child_column,
        "parent_column": parent_column,
        "header": header,
        "separator": separator,
        "path_separator": path_separator,
    }
    if not isinstance(source, str | os.PathLike):
        refuse_inapplicable([], Options(**keywords), "a hierarchy that is no file")
        return builders.hierarchy(source)
    path = Path(source)
    found = parse_hierarchy(read_stored(path).text, path, Options(), keywords)
    log_notes(found.notes)
    members = builders.variables(found.classes)
    if not found.edges:
        return builders.implies(members[0], members[0])  # always true, and it brings in the columns
    return builders.hierarchy((members[child], members[parent]) for child, parent in found.edges)
