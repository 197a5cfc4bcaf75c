"""Hierarchies with one path in each row, such as `Animals > Pets > Dogs`."""

import re
from collections import Counter

from semc import limits
from semc.errors import Place
from semc.formats.hierarchies import headings
from semc.formats.hierarchies.classes import Hierarchy
from semc.formats.hierarchies.sheet import Sheet, refuse_doubtful_start
from semc.formats.hierarchies.splitting import path_separator
from semc.formats.notes import counted
from semc.formats.tables.delimited import Row
from semc.options import Options

_LEADING_ID = re.compile(r"\d+(?:\s+[-–—]|[,:])\s+")  # as in `3237 - Animals > Live Animals`
_TOP = -1


def path_columns(sheet: Sheet, options: Options) -> list[int]:
    """The columns that look like paths."""
    used = sheet.used()
    if len(used) == 1:
        return used if options.path_separator or path_separator(sheet.columns[used[0]]) else []
    found = []
    for column in used:
        cells = sheet.columns[column]
        is_expected = options.layout == "paths" or headings.is_path(sheet.heading(column))
        separator = options.path_separator or path_separator(cells, only_sure=not is_expected)
        holding = sum(separator in cell for cell in cells) if separator else 0
        if holding and (is_expected or 4 * holding >= len(cells)):
            found.append(column)
    return [column for column in found if headings.is_path(sheet.heading(column))] or found


def read_paths(sheet: Sheet, options: Options) -> Hierarchy:
    if options.parent_column is not None:
        raise Place(sheet.file).error("--parent-column does not apply to paths: --child-column names theirs")
    if options.child_column is not None:
        columns = [sheet.find(options.child_column, "--child-column")]
    else:
        columns = path_columns(sheet, options) or sheet.used()
    if len(columns) > 1:
        raise Place(sheet.file).error("cannot tell which column holds the paths: pass --child-column")
    cells = sheet.columns[columns[0]]
    separator = options.path_separator or path_separator(cells)
    if separator is None:
        raise Place(sheet.file).error("cannot tell what separates a path's classes: pass --path-separator")
    if all(map(_LEADING_ID.match, cells[1:] or cells)):
        cells = [cell[match.end() :] if (match := _LEADING_ID.match(cell)) else cell for cell in cells]
    paths = [
        (line, _steps(cell, separator, Place(sheet.file, line)))
        for line, cell in zip(sheet.lines, cells, strict=True)
    ]
    if not sheet.header and options.header is None and len(paths[0][1]) == 1:
        refuse_doubtful_start([(line, steps[:1]) for line, steps in paths if steps], sheet.file)
    if options.layout is None:
        refuse_chained_pairs(paths, sheet.file, "paths")
    where = f" in {sheet.describe(columns[0])}" if len(sheet.used()) > 1 else ""
    joint = f" {separator} " if any(f" {separator} " in cell for cell in cells) else separator
    return hierarchy_of_paths(paths, joint, Hierarchy(sheet.file, f"paths{where}, split at {separator!r}"))


def _steps(cell: str, separator: str, place: Place) -> list[str]:
    steps = [step.strip() for step in cell.removeprefix(separator).removesuffix(separator).split(separator)]
    if not all(steps):
        raise place.error(f"the path {cell[:80]!r} has an empty class name")
    return steps


def refuse_chained_pairs(paths: list[Row], file: str, layout: str) -> None:
    """`Animal, Dog` and `Dog, Puppy` are either two links, or two paths with a class `Dog` in each."""
    if any(len(steps) > 2 for _, steps in paths):
        return
    tops = {steps[0] for _, steps in paths}
    for line, steps in paths:
        if len(steps) == 2 and steps[1] in tops:
            links = "--layout edges" + (
                " with --separator and --parent-column 1" if layout == "paths" else ""
            )
            raise Place(file, line).error(
                f"{steps[1]!r} is both at the top and under {steps[0]!r}: "
                f"pass {links} if that is one class, or --layout {layout} if it is two"
            )


def hierarchy_of_paths(paths: list[Row], joint: str, hierarchy: Hierarchy) -> Hierarchy:
    """Each place in the tree is a class. It has its own name, or its whole path where that would not do."""
    places: dict[tuple[int, str], int] = {}  # (parent, name) -> class
    lines: list[int] = []
    for line, steps in paths:
        parent = _TOP
        for step in steps:
            parent = places.setdefault((parent, step), len(places))
            if parent == len(lines):
                lines.append(line)
    limits.VARIABLES.check(len(places), Place(hierarchy.file))
    uses = Counter(step for _, step in places)
    whole: list[str] = []
    names: list[str] = []
    characters = 0
    for (parent, step), line in zip(places, lines, strict=True):
        whole.append(step if parent == _TOP else whole[parent] + joint + step)
        characters += len(whole[-1])
        limits.FILE_BYTES.check(characters, Place(hierarchy.file, line))
        names.append(step if uses[step] == 1 and not step.isdecimal() else whole[-1])
        if hierarchy.add_class(names[-1]) != len(names) - 1:
            raise Place(hierarchy.file, line).error(f"two classes would be named {names[-1]!r}")
        if parent != _TOP:
            hierarchy.add_edge(names[-1], names[parent], line)
    if repeated := [step for step, count in uses.items() if count > 1 and not step.isdecimal()]:
        hierarchy.note(
            f"found {counted(len(repeated), 'name')} in several places, such as {repeated[0]!r}: "
            "each place is a class, named by its whole path"
        )
    return hierarchy
