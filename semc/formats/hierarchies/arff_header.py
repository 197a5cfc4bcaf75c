"""The header of hierarchical ARFF, the format of the Clus data sets."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from semc import limits
from semc.errors import Place
from semc.formats.hierarchies.classes import Hierarchy
from semc.options import HierarchyLayout

ROOT = "root"
QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_QUOTED_OR_COMMENT = re.compile(rf"(?<![^\s,{{@])(?:{QUOTED})|(%)")
_VALUE = re.compile(rf"\s*((?:{QUOTED})(?=\s*(?:,|$))|[^,]*)\s*(,|$)")
_HIERARCHICAL = "hierarchical"

NumberedLines = Iterator[tuple[int, str]]


class Attribute(NamedTuple):
    name: str
    kind: str
    line: int

    @property
    def is_hierarchy(self) -> bool:
        return self.kind[: len(_HIERARCHICAL)].lower() == _HIERARCHICAL


def parse_arff_hierarchy(text: str, file: str, layout: HierarchyLayout | None) -> Hierarchy:
    lines = content_lines(text)
    return declared_hierarchy(read_attributes(lines, file), lines, file, layout)


def content_lines(text: str) -> NumberedLines:
    """The lines that hold anything, without their comments."""
    for number, line in enumerate(text.split("\n"), 1):
        if "%" in line:
            signs = (match.start() for match in _QUOTED_OR_COMMENT.finditer(line) if match[1])
            line = line[: next(signs, len(line))]
        if line := line.strip():
            yield number, line


def split_values(text: str) -> list[str]:
    """At the commas outside quotes. ARFF has two kinds of quote and backslash escapes, so it is no CSV."""
    if "'" not in text and '"' not in text:
        return [value.strip() for value in text.split(",")]
    values = []
    for match in _VALUE.finditer(text):
        values.append(unquoted(match[1].strip()))
        if not match[2]:
            break
    return values


def unquoted(value: str) -> str:
    return re.sub(r"\\(.)", r"\1", value[1:-1]) if re.fullmatch(QUOTED, value) else value


def read_attributes(lines: NumberedLines, file: str) -> list[Attribute]:
    """Read up to and including the @DATA line."""
    attributes = []
    for number, line in lines:
        if match := _ATTRIBUTE.fullmatch(line):
            attributes.append(Attribute(unquoted(match[1]), match[2], number))
        elif line.lower().startswith("@data"):
            break
        elif not line.lower().startswith("@relation"):
            raise Place(file, number, 1, line).error("expected @RELATION, @ATTRIBUTE or @DATA")
    return attributes


def declared_hierarchy(
    attributes: list[Attribute], rows: NumberedLines, file: str, layout: HierarchyLayout | None = None
) -> Hierarchy:
    """The rows are read only if the attribute alone does not tell paths from edges."""
    found = [attribute for attribute in attributes if attribute.is_hierarchy]
    if len(found) != 1:
        raise Place(file).error(f"expected one '@ATTRIBUTE class hierarchical' line, and found {len(found)}")
    _, kind, line = found[0]
    place = Place(file, line)
    entries = [entry for entry in split_values(kind[len(_HIERARCHICAL) :].strip(" \t{}")) if entry]
    paths = [[step.strip() for step in entry.split("/")] for entry in entries]
    if empty := next((path for path in paths if not all(path)), None):
        raise place.error(f"{'/'.join(empty)!r} has an empty class name")
    layout = layout or _layout(paths, rows, place)
    hierarchy = Hierarchy(file, "parent/child edges" if layout == "edges" else "paths")
    if layout == "edges":
        _add_edges(hierarchy, paths, line)
    elif layout == "paths":
        limits.FILE_BYTES.check(sum(len(entry) * entry.count("/") // 2 for entry in entries), place)
        _add_paths(hierarchy, paths, line)
    else:
        raise place.error(f"--layout {layout} does not apply to ARFF, which lists paths or edges")
    return hierarchy


def _layout(paths: list[list[str]], rows: NumberedLines, place: Place) -> HierarchyLayout:
    """The file does not say which form it has. Only pairs can be edges, and only edges name a class alone."""
    if any(len(path) > 2 for path in paths):
        return "paths"
    pairs = [path for path in paths if len(path) == 2]
    if any(parent == ROOT for parent, _ in pairs) and all(len(path) == 2 or path == [ROOT] for path in paths):
        return "edges"
    parents, children = {parent for parent, _ in pairs}, {child for _, child in pairs}
    if parents <= {path[0] for path in paths if len(path) == 1}:
        return "paths"
    whole, short = {"/".join(pair) for pair in pairs}, children - parents
    for _, row in rows:
        label = re.split(r"[,{]\s*\d+\s+(?=[^,]*}$)|,", row)[-1]
        names = {name.strip(" \t'\"}") for name in label.split("@")}
        if names & (whole | short):
            return "paths" if names & whole else "edges"
    if parents.isdisjoint(children) and len(children) == len(whole):
        return "paths"  # as edges, it would be the same tree
    raise place.error(
        "cannot tell paths from parent/child edges, since no edge starts at root and no row shows which: "
        "pass --layout edges or --layout paths"
    )


def _add_edges(hierarchy: Hierarchy, pairs: list[list[str]], line: int) -> None:
    for pair in pairs:
        if len(pair) > 2:
            raise Place(hierarchy.file, line).error(f"{'/'.join(pair)!r} is no parent/child edge")
        if pair == [ROOT]:
            continue
        parent, child = pair if len(pair) == 2 else (ROOT, pair[0])
        if child == ROOT:
            raise Place(hierarchy.file, line).error(f"the root cannot be a child, as in '{parent}/{child}'")
        if parent == ROOT:
            hierarchy.add_class(child)
        else:
            hierarchy.add_class(parent)
            hierarchy.add_edge(child, parent, line)


def _add_paths(hierarchy: Hierarchy, paths: list[list[str]], line: int) -> None:
    """Listed classes keep their order, and ancestors that are only implied come after them."""
    names = ["/".join(path) for path in paths if path != [ROOT]]
    for name in names:
        hierarchy.add_class(name)
    for name in names:
        parent = name.rpartition("/")[0]
        if parent and parent != ROOT:
            if parent not in hierarchy.classes:
                names.append(parent)
            hierarchy.add_edge(name, parent, line)
