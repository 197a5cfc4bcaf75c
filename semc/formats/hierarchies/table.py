"""Hierarchies in tables: telling the layout, and noticing slips in the names."""

import re
import unicodedata

from semc.errors import Place
from semc.formats.hierarchies import headings
from semc.formats.hierarchies.classes import Hierarchy
from semc.formats.hierarchies.levels import headed_levels, look_like_levels, read_levels
from semc.formats.hierarchies.links import read_links
from semc.formats.hierarchies.paths import path_columns, read_paths
from semc.formats.hierarchies.sheet import Sheet, read_sheet, refuse_doubtful_start
from semc.formats.notes import counted
from semc.options import HierarchyLayout, Options

_READERS = {"edges": read_links, "paths": read_paths, "levels": read_levels}
_CONTROL = re.compile(r"[\x00-\x1f]|^```")


def parse_table_hierarchy(text: str, file: str, options: Options) -> Hierarchy:
    sheet = read_sheet(text, file, options)
    layout = options.layout or _layout(sheet, options)
    if layout != "paths":
        if options.path_separator:
            raise Place(file).error(f"--path-separator does not apply to --layout {layout}")
        is_outline = all(sum(map(bool, cells)) == 1 for _, cells in sheet.rows)
        if not sheet.header and options.header is None and not is_outline:
            refuse_doubtful_start(sheet.rows, file)
    hierarchy = _READERS[layout](sheet, options)
    if garbled := next(filter(_CONTROL.search, hierarchy.classes), None):
        line = next((line for line, cells in sheet.rows if any(garbled in cell for cell in cells)), 0)
        raise Place(file, line).error("a class name holds a control character or a code fence")
    _note_lookalikes(hierarchy)
    _note_loners(hierarchy)
    return hierarchy


def _layout(sheet: Sheet, options: Options) -> HierarchyLayout:
    if options.path_separator:
        return "paths"
    if options.parent_column is not None or any(map(headings.mentions_parent, sheet.header)):
        return "edges"
    paths = path_columns(sheet, options)
    if options.child_column is not None:
        return "paths" if paths == [sheet.find(options.child_column, "--child-column")] else "edges"
    if headed_levels(sheet):
        return "levels"
    if paths:
        return "paths"
    has_link_headings = any(headings.is_child(cell) or headings.is_link_end(cell) for cell in sheet.header)
    return "levels" if not has_link_headings and look_like_levels(sheet) else "edges"


def _note_lookalikes(hierarchy: Hierarchy) -> None:
    """A slip in typing a name makes a new class without any other sign."""
    first: dict[str, str] = {}
    for name in hierarchy.classes:
        folded = " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
        if (other := first.setdefault(folded, name)) != name:
            hierarchy.note(f"{other!a} and {name!a} look alike, but are two classes")
            return


def _note_loners(hierarchy: Hierarchy) -> None:
    """So does a line of text below the table."""
    linked = {member for edge in hierarchy.edges for member in edge}
    loners = [name for name, member in hierarchy.classes.items() if member not in linked]
    if loners and linked:
        hierarchy.note(
            f"found {counted(len(loners), 'class', 'classes')} with no link, such as {loners[-1]!r}"
        )
