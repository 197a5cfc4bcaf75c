"""Hierarchies as CSV files of children and their parents."""

import re
import unicodedata

from semc.errors import Place
from semc.formats.hierarchies.classes import Hierarchy
from semc.formats.tables.delimited import SAMPLE_ROWS, text_rows

_ROLE = r"([-_ ]?(id|name|class|label|category|code|term|node))?"
_PARENT = re.compile(rf"(parents?|super|broader|is_a){_ROLE}", re.IGNORECASE)
_CHILD = [  # surest first
    re.compile(rf"(child|children|sub|narrower){_ROLE}", re.IGNORECASE),
    re.compile(rf"id|(class|label|category|code|term|node){_ROLE}", re.IGNORECASE),
    re.compile("name", re.IGNORECASE),
]
_CONTROL = re.compile(r"[\x00-\x1f]|^```")
_NO_PARENT = frozenset({"", "-", "NULL", "null", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "\\N"})


def parse_child_parent(text: str, file: str) -> Hierarchy:
    """Classes come in order of first mention. A class with several parents has a row for each."""
    hierarchy, rows = Hierarchy(file), text_rows(text, file)
    header: list[str] = []
    child, parent = 0, 1
    for position, (_, cells) in enumerate(rows[:SAMPLE_ROWS]):
        if columns := _header_columns(cells):
            (child, parent), header, rows = columns, cells, rows[position + 1 :]
            break
    else:
        hierarchy.notes.append(
            f"{file} has no 'child,parent' header: read each row as a child and its parent"
        )
    width = len(header) or 2
    for line, cells in rows:
        if cells == header:
            continue
        if len(cells) > width:
            raise Place(file, line).error(
                f"expected {width} cells, and found {len(cells)}: the columns are child and parent"
            )
        cells += [""] * (width - len(cells))
        if not cells[child]:
            raise Place(file, line, child + 1).error("this row has no child")
        if _CONTROL.search(cells[child] + cells[parent]):
            raise Place(file, line).error("a class name holds a control character or a code fence")
        if cells[parent] in _NO_PARENT:
            hierarchy.add_class(cells[child])
        else:
            if parent < child:
                hierarchy.add_class(cells[parent])
            hierarchy.add_edge(cells[child], cells[parent], line)
    if not header and not hierarchy.edges:
        raise Place(file).error("expected two columns, child and parent")
    hierarchy.notes += _lookalike_notes(hierarchy)
    return hierarchy


def _lookalike_notes(hierarchy: Hierarchy) -> list[str]:
    """A slip in typing a name makes a new class without any other sign."""
    first: dict[str, str] = {}
    for name in hierarchy.classes:
        other = first.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        if other != name:
            return [f"{hierarchy.file}: {other!a} and {name!a} look alike, but are two classes"]
    return []


def _header_columns(cells: list[str]) -> tuple[int, int] | None:
    """The columns of child and parent, if this row is a header."""
    parents = [column for column, cell in enumerate(cells) if _PARENT.fullmatch(cell)]
    children = [column for word in _CHILD for column, cell in enumerate(cells) if word.fullmatch(cell)]
    return (children[0], parents[0]) if children and parents else None
