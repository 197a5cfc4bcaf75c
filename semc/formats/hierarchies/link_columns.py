"""Telling which columns of an edge list hold the children, and which their parents."""

import re
from itertools import combinations
from typing import NamedTuple

from semc.errors import InputError, Place
from semc.formats.hierarchies import headings
from semc.formats.hierarchies.parent_cells import NO_ID, ParentCells, is_blank
from semc.formats.hierarchies.sheet import Sheet
from semc.formats.tables.delimited import is_number
from semc.options import Options

_MOST_COLUMNS_TRIED = 16
_MEASURE = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*")
# How surely a heading makes its column the children of a given parent column.
_STATED, _COUNTERPART, _PLAUSIBLE, _UNKNOWN, _INDEX = range(5)


class _Pair(NamedTuple):
    child: int
    parent: int
    rank: int
    found: float  # the share of the parents that occur among the children


def link_columns(sheet: Sheet, options: Options) -> tuple[int, list[int]]:
    """The column of the children, and those of their parents: `parent1` and `parent2` both count."""
    child = None if options.child_column is None else sheet.find(options.child_column, "--child-column")
    parent = None if options.parent_column is None else sheet.find(options.parent_column, "--parent-column")
    if child is not None and parent is not None:
        if child == parent:
            raise Place(sheet.file).error("--child-column and --parent-column name the same column")
        return child, [parent]
    children = _likely_children(sheet) if child is None else [child]
    if parent is not None:
        return _best_pair(sheet, children, [parent]).child, [parent]
    others = [column for column in range(len(sheet.columns)) if column != child]
    parents = [column for column in others if headings.is_parent(sheet.heading(column))]
    parents = parents or [column for column in others if headings.mentions_parent(sheet.heading(column))]
    if parents:
        numbered = [column for column in parents if sheet.heading(column)[-1].isdigit()]
        children = [column for column in children if column not in parents]
        best = _best_pair(sheet, children, parents[:1] if numbered else parents[:_MOST_COLUMNS_TRIED])
        return best.child, sorted({best.parent, *numbered})
    named = [column for column in children if column == child or headings.is_child(sheet.heading(column))]
    if named:
        others = [column for column in sheet.used() if column not in named]
        telling = [column for column in others if headings.subdivisions(sheet.heading(column)) == 0]
        best = _best_pair(sheet, named, telling if telling and child is None else others)
        return best.child, [best.parent]
    child, parent = _directed(sheet, *_unnamed_ends(sheet))
    return child, [parent]


def further_parents(children: list[str], parents: list[str]) -> int:
    """How many links would have to go for each child to have one parent."""
    links = {link for link in zip(children, parents, strict=True) if not any(map(is_blank, link))}
    return len(links) - len({child for child, _ in links})


def _likely_children(sheet: Sheet) -> list[int]:
    """A wide table's columns are not all tried: those with telling headings come first."""
    used = sheet.used()
    telling_first = sorted(used, key=lambda column: not headings.is_known(sheet.heading(column)))
    return sorted(telling_first[:_MOST_COLUMNS_TRIED])


def _best_pair(sheet: Sheet, children: list[int], parents: list[int]) -> _Pair:
    """The pair in which most parents occur among the children, of those that the headings favour."""
    pairs = [
        _Pair(child, parent, _rank(sheet, child, parent), _share_found(sheet, child, parent))
        for parent in parents[:_MOST_COLUMNS_TRIED]
        for child in children
        if child != parent
    ]
    if not pairs:
        raise _two_columns_needed(sheet)
    if any(pair.rank == _STATED for pair in pairs):
        pairs = [pair for pair in pairs if pair.rank == _STATED]
    supported = [pair for pair in pairs if pair.found]
    surest = min(pair.rank for pair in supported or pairs)
    if supported:
        most = max(pair.found for pair in supported if pair.rank == surest)
        best = [pair for pair in supported if (pair.rank, pair.found) == (surest, most)]
        # A heading such as `id` beside `parent_id` is not overruled by what may be a coincidence.
        best += [pair for pair in pairs if pair.rank == _COUNTERPART < surest]
    else:  # a flat hierarchy, whose parents have no rows
        best = [pair for pair in pairs if pair.rank == surest]
        paired = [
            p for p in best if headings.are_counterparts(sheet.heading(p.child), sheet.heading(p.parent))
        ]
        alike = [p for p in best if _is_numeric(sheet, p.child) == _is_numeric(sheet, p.parent)]
        best = paired[:1] or alike or best
    if len(best) > 1 and not _give_one_hierarchy(sheet, best):
        raise _ambiguous(sheet, [(pair.child, pair.parent) for pair in best])
    return best[0]


def _rank(sheet: Sheet, child: int, parent: int) -> int:
    heading = sheet.heading(child)
    if sheet.is_index(child) or sheet.is_index(parent):
        return _INDEX
    if headings.is_child(heading):
        return _STATED
    if headings.are_counterparts(heading, sheet.heading(parent)):
        return _COUNTERPART
    return _PLAUSIBLE if headings.names_a_class(heading) else _UNKNOWN


def _share_found(sheet: Sheet, child: int, parent: int) -> float:
    cells = ParentCells(sheet.columns[child], sheet.columns[parent])
    parents = {name for cell in set(sheet.columns[parent]) for name in cells.names(cell)}
    parents -= NO_ID - cells.children
    return len(parents & cells.children) / len(parents) if parents else 0.0


def _is_numeric(sheet: Sheet, column: int) -> bool:
    return all(is_number(cell) for cell in set(sheet.columns[column]) if not is_blank(cell))


def _give_one_hierarchy(sheet: Sheet, pairs: list[_Pair]) -> bool:
    """Whether the pairs differ only in what they call the classes, as ids and names do."""
    if len({pair.child for pair in pairs}) < len(pairs) or not all(pair.found for pair in pairs):
        return not any(name for pair in pairs for name in sheet.columns[pair.parent])
    shapes = set()
    for pair in pairs:
        children, parents = sheet.columns[pair.child], sheet.columns[pair.parent]
        cells, numbers = ParentCells(children, parents), dict[str, int]()
        rows = ([child, *cells.names(cell)] for child, cell in zip(children, parents, strict=True))
        no_parent = NO_ID - cells.children
        named = ([name for name in row if name not in no_parent] for row in rows)
        shapes.add(tuple(tuple(numbers.setdefault(name, len(numbers)) for name in row) for row in named))
    return len(shapes) == 1


def _unnamed_ends(sheet: Sheet) -> tuple[int, int]:
    """The two columns that hold the links, where no heading tells."""
    columns = [column for column in sheet.used() if not sheet.is_index(column)]
    if len(ends := [column for column in columns if headings.is_link_end(sheet.heading(column))]) == 2:
        return ends[0], ends[1]
    if len(columns) < 2:
        raise _two_columns_needed(sheet)
    if len(columns) == 2:
        return columns[0], columns[1]
    widths = {len(cells): line for line, cells in reversed(sheet.rows) if len(cells) > 1}
    if len(widths) > 1 and not sheet.header:
        raise Place(sheet.file, widths[max(widths)]).error(
            f"this row has {max(widths)} cells, and another {min(widths)}: quote a name that holds the "
            "separator, or pass --child-column and --parent-column, or --layout levels"
        )
    columns = [column for column in columns[:_MOST_COLUMNS_TRIED] if not _holds_no_classes(sheet, column)]
    pairs = list(combinations(columns, 2))
    linked = [(a, b) for a, b in pairs if _share_found(sheet, a, b) or _share_found(sheet, b, a)]
    worded = [(a, b) for a, b in pairs if not _is_numeric(sheet, a) and not _is_numeric(sheet, b)]
    candidates = linked or worded or pairs
    if len(candidates) != 1:
        raise _ambiguous(sheet, candidates)
    return candidates[0]


def _holds_no_classes(sheet: Sheet, column: int) -> bool:
    """Whether the column holds weights, or the name of a relation."""
    cells = set(sheet.columns[column]) - {""}
    if _is_numeric(sheet, column):
        return any(map(_MEASURE.fullmatch, cells))
    return all(headings.is_parent(cell) or not headings.words(cell) for cell in cells)


def _directed(sheet: Sheet, left: int, right: int) -> tuple[int, int]:
    """The two as child and parent. A hierarchy fans out downwards, and a top class may have a row alone."""
    lefts, rights = sheet.columns[left], sheet.columns[right]
    tops_left, tops_right = _lists_top_classes(lefts, rights), _lists_top_classes(rights, lefts)
    if tops_left != tops_right:
        return (left, right) if tops_left else (right, left)
    against_left, against_right = further_parents(lefts, rights), further_parents(rights, lefts)
    # With no header, the child comes first by convention. So it takes more to show that the parent does.
    if against_left < against_right or (against_left == against_right and not sheet.header):
        return left, right
    is_deep = not set(lefts).isdisjoint(set(rights) - {""})
    if against_left >= 3 * against_right + (2 if is_deep else 3):
        return right, left
    raise Place(sheet.file).error(
        f"cannot tell which of {sheet.describe(left)} and {sheet.describe(right)} holds the parents: "
        f"pass --parent-column {left + 1} or --parent-column {right + 1}"
    )


def _lists_top_classes(children: list[str], parents: list[str]) -> bool:
    """Whether a class has a row with no parent, has none in any other row, and is a parent itself."""
    rows = list(zip(children, parents, strict=True))
    alone = {child for child, parent in rows if is_blank(parent)}
    alone -= {child for child, parent in rows if not is_blank(parent)}
    return not (alone - {""}).isdisjoint(parents)


def _two_columns_needed(sheet: Sheet) -> InputError:
    return Place(sheet.file).error(
        "expected two columns, child and parent, or paths such as 'Animals > Pets'; "
        "--separator or --path-separator says what stands between the names"
    )


def _ambiguous(sheet: Sheet, pairs: list[tuple[int, int]]) -> InputError:
    choices = ", or ".join(f"{sheet.describe(a)} and {sheet.describe(b)}" for a, b in pairs[:3])
    return Place(sheet.file).error(
        f"cannot tell which columns hold child and parent{f' ({choices})' if choices else ''}: "
        "pass --child-column and --parent-column, or --layout levels if each column is a level"
    )
