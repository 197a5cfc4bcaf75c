"""Hierarchies with one column for each level."""

from itertools import pairwise

from semc.errors import Place
from semc.formats.hierarchies import headings
from semc.formats.hierarchies.classes import Hierarchy
from semc.formats.hierarchies.link_columns import further_parents
from semc.formats.hierarchies.parent_cells import BLANK_WORDS, is_blank
from semc.formats.hierarchies.paths import hierarchy_of_paths, refuse_chained_pairs
from semc.formats.hierarchies.sheet import Sheet
from semc.formats.tables.delimited import Row, is_number
from semc.options import Options


def headed_levels(sheet: Sheet) -> list[int]:
    """The columns whose headings name levels, from the top down. Empty unless there are two."""
    numbered: dict[int, int] = {}
    named: dict[int, int] = {}
    for column, heading in enumerate(sheet.header):
        if (number := headings.level_number(heading)) is not None:
            numbered.setdefault(number, column)  # a level may have an id and a name
        elif (below := headings.subdivisions(heading)) is not None and not headings.is_parent(heading):
            named[column] = below
    if len(numbered) > 1:
        return [numbered[number] for number in sorted(numbered)]
    columns = [column for column in named if not _renames_any(sheet, column, named)]
    if len(columns) < 2:
        return []
    if len({named[column] for column in columns}) == len(columns):
        return sorted(columns, key=named.__getitem__)
    neighbours = list(pairwise(sheet.columns[column] for column in columns))
    against_order = sum(further_parents(lower, upper) for upper, lower in neighbours)
    against_reverse = sum(further_parents(upper, lower) for upper, lower in neighbours)
    return columns if against_order <= against_reverse else columns[::-1]


def look_like_levels(sheet: Sheet) -> bool:
    """Whether columns with no telling headings are levels, as opposed to links with further columns."""
    columns = [sheet.columns[column] for column in _unnamed_levels(sheet)]
    rows = set(zip(*columns, strict=True))
    if len(columns) > 1 and all(sum(map(bool, row)) == 1 for row in rows):
        return True  # an outline
    if len(columns) < 3 or any(lower and not upper for row in rows for upper, lower in pairwise(row)):
        return False
    paths = {tuple(filter(None, row)) for row in rows}
    if all(path[:-1] in paths for path in paths if len(path) > 1):
        return True
    thirds = {path[:3] for path in paths if len(path) > 2 and not is_number(path[2])}
    branches = len({path[:2] for path in thirds}) < len(thirds)
    return branches and further_parents(columns[1], columns[0]) <= further_parents(columns[0], columns[1])


def read_levels(sheet: Sheet, options: Options) -> Hierarchy:
    """An empty cell before a row's first name repeats the row above, as merged cells and outlines do."""
    columns = _level_columns(sheet, options)
    fillers = _fillers(sheet, columns)
    paths: list[Row] = []
    above: list[str] = []
    for line, *cells in zip(sheet.lines, *(sheet.columns[column] for column in columns), strict=True):
        while cells and cells[-1] in fillers:
            cells.pop()
        indent = next((position for position, cell in enumerate(cells) if cell), None)
        if indent is None or len(above) < indent:
            raise Place(sheet.file, line).error("this row has no class on the level above its first")
        above = above[:indent] + cells[indent:]
        paths.append((line, [cell for cell in above if cell]))
    is_numbered = headings.level_number(sheet.heading(columns[0])) is not None
    if options.layout is None and len(columns) == 2 and not is_numbered:
        refuse_chained_pairs(paths, sheet.file, "levels")
        _refuse_shared_children(paths, sheet.file)
    read_as = f"levels from {sheet.describe(columns[0])} down to {sheet.describe(columns[-1])}"
    hierarchy = Hierarchy(sheet.file, read_as)
    later = [column for column in sheet.used() if column > max(columns)]
    if later and options.child_column is None:
        advice = f"if it is a level, pass --layout levels --child-column {later[0] + 1}"
        hierarchy.note(f"left out {sheet.describe(later[0])}; {advice}")
    if words := sorted(fillers & BLANK_WORDS):
        hierarchy.note(f"took {words[0]!r} at the end of a row to mean no class")
    return hierarchy_of_paths(paths, " > ", hierarchy)


def _fillers(sheet: Sheet, columns: list[int]) -> set[str]:
    """What pads a short path. `NA` is a name if short paths end in empty cells, or if a name follows it."""
    cells = {cell for column in columns[1:] for cell in sheet.columns[column]}
    if "" in sheet.columns[columns[-1]]:
        cells -= BLANK_WORDS
    for upper, lower in pairwise(sheet.columns[column] for column in columns):
        cells -= {above for above, below in zip(upper, lower, strict=True) if not is_blank(below)}
    return {"", *filter(is_blank, cells)}


def _level_columns(sheet: Sheet, options: Options) -> list[int]:
    columns = headed_levels(sheet) or _unnamed_levels(sheet)
    if not columns:
        raise Place(sheet.file).error("expected a column for each level")
    if options.parent_column is None and options.child_column is None:
        return columns
    first, last = columns[0], columns[-1]
    if options.parent_column is not None:
        first = sheet.find(options.parent_column, "--parent-column")
    if options.child_column is not None:
        last = sheet.find(options.child_column, "--child-column")
    step = 1 if first <= last else -1
    return list(range(first, last + step, step))


def _unnamed_levels(sheet: Sheet) -> list[int]:
    """Every column but a first one that numbers the rows."""
    used = sheet.used()
    first = sheet.columns[used[0]]
    is_id = len(used) > 2 and len(set(first)) == len(first) and all(cell.isdecimal() for cell in first)
    return used[1:] if is_id or sheet.is_index(used[0]) else used


def _renames_any(sheet: Sheet, column: int, levels: dict[int, int]) -> bool:
    """Whether an earlier column is the same level, as `category_id` is beside `category_name`."""
    stem = headings.words(sheet.heading(column)).rpartition(" ")[0]
    peers = [other for other in levels if other < column and levels[other] == levels[column]]
    earlier = [headings.words(sheet.heading(other)) for other in peers]
    return bool(stem) and any(stem in (words, words.rpartition(" ")[0]) for words in earlier)


def _refuse_shared_children(paths: list[Row], file: str) -> None:
    parents: dict[str, str] = {}
    for line, steps in paths:
        if len(steps) == 2 and (other := parents.setdefault(steps[1], steps[0])) != steps[0]:
            raise Place(file, line).error(
                f"{steps[1]!r} is under both {other!r} and {steps[0]!r}: "
                "pass --layout edges if that is one class, or --layout levels if it is two"
            )
