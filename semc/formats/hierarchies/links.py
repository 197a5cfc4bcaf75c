"""Hierarchies as edge lists: a child and its parent in each row."""

from semc.errors import Place
from semc.formats.hierarchies import headings
from semc.formats.hierarchies.classes import Hierarchy
from semc.formats.hierarchies.link_columns import link_columns
from semc.formats.hierarchies.parent_cells import BLANK_WORDS, NO_ID, ParentCells
from semc.formats.hierarchies.sheet import Sheet
from semc.formats.notes import counted
from semc.formats.tables.delimited import is_number
from semc.options import Options


def read_links(sheet: Sheet, options: Options) -> Hierarchy:
    """Classes come in order of first mention. A class with several parents has a row for each."""
    child_column, parent_columns = link_columns(sheet, options)
    above = " and ".join(map(sheet.describe, parent_columns))
    hierarchy = Hierarchy(sheet.file, f"links from {sheet.describe(child_column)} up to {above}")
    _check_relations(sheet, {child_column, *parent_columns}, options, hierarchy)
    children = sheet.columns[child_column]
    parents: list[list[str]] = [[] for _ in children]
    for column in parent_columns:
        for found, names in zip(parents, _parents(sheet, child_column, column, hierarchy), strict=True):
            found += names
    parent_is_first = parent_columns[0] < child_column
    for line, child, names in zip(sheet.lines, children, parents, strict=True):
        if not child and not (parent_is_first and names):
            raise Place(sheet.file, line, child_column + 1).error("this row has no child")
        for name in filter(None, [*names, child] if parent_is_first else [child, *names]):
            hierarchy.add_class(name)
        for name in names if child else ():
            hierarchy.add_edge(child, name, line)
    return hierarchy


def _parents(sheet: Sheet, child_column: int, column: int, hierarchy: Hierarchy) -> list[list[str]]:
    """For each row, the parents that one column names."""
    children, written = sheet.columns[child_column], sheet.columns[column]
    cells = ParentCells(children, written)
    meanings = {cell: cells.names(cell) for cell in dict.fromkeys(written)}
    named = dict.fromkeys(name for names in meanings.values() for name in names)
    rowless = [name for name in named if name not in cells.children]
    for word in sorted(BLANK_WORDS.intersection(meanings) - cells.children):
        under = {child for child, cell in zip(children, written, strict=True) if cell == word}
        if rowless and under.isdisjoint(named):
            raise Place(sheet.file, sheet.lines[written.index(word)]).error(
                f"{word!r} may be a class, as {rowless[0]!r} is, or may mean no parent: "
                "give it a row of its own, or leave the cell empty"
            )
    # In a table of ids, as opposed to a list of links, every class has its row.
    if rowless and headings.names_a_class(sheet.heading(child_column)):
        stray = next((name for name in rowless if not is_number(name) or name.isalpha()), None)
        if stray and len(rowless) < len(named) and all(map(str.isdecimal, cells.children)):
            line = sheet.lines[written.index(stray)]
            raise Place(sheet.file, line, column + 1).error(
                f"the ids are numbers, and {stray!r} is none of them"
            )
        if len(rowless) == 1 and rowless[0] in NO_ID:
            hierarchy.note(f"took the parent {rowless[0]}, which has no row, to mean no parent")
            meanings = {cell: [] if names == rowless else names for cell, names in meanings.items()}
        elif len(rowless) < len(named):
            missing = counted(len(rowless), "parent")
            hierarchy.note(f"made a top class of {missing} with no row, such as {rowless[0]!r}")
    return [meanings[cell] for cell in written]


def _check_relations(sheet: Sheet, ends: set[int], options: Options, hierarchy: Hierarchy) -> None:
    """A column that tells `is_a` from other relations changes what the rows mean."""
    for column in sheet.used():
        kinds = set(sheet.columns[column]) - {""}
        if column in ends or len(kinds) < 2:
            continue
        holds_relations = not sheet.header and any(map(headings.is_parent, kinds))
        if holds_relations or headings.is_relation(sheet.heading(column)):
            cause = f"{sheet.describe(column)} names several relations ({', '.join(sorted(kinds)[:3])})"
            if options.child_column is None or options.parent_column is None:
                raise Place(sheet.file).error(
                    f"{cause}: keep only the rows in which the child implies the parent, "
                    "or pass --child-column and --parent-column to read them all"
                )
            hierarchy.note(f"{cause}; read them all as links")
