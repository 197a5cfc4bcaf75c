"""Choosing what separates the cells of a hierarchy's table, and the classes of a path."""

import re
from collections.abc import Sequence

from semc.formats.hierarchies import headings
from semc.formats.tables.delimited import Row, find_separator, rows
from semc.options import Options

_COMMENT = re.compile(r"[ \t]*#+(?:[ \t]+(.*)|$)")  # `#tag` is a name
_STEP = re.compile(r"^[^<]*?[^-=<>\s]\s*>\s*[^=>\s]")  # `a > b`, but not `a -> b`, `a >= 1` or `<a> <b>`
_OTHER_PATH_SEPARATORS = ("::", "/", "\\", "»", "›", ".")
_CELL_BREAK = re.compile(r"[\t;|]|,(?! )")  # a comma before a space may be part of a name


def split_table(text: str, file: str, options: Options) -> tuple[list[Row], list[str]]:
    """The rows that hold anything, and the cells of the comment above them, which may be a header."""
    lines = [line + "\n" for line in text.split("\n")]
    comment, has_begun = "", False
    for position, line in enumerate(lines):
        if match := _COMMENT.match(line):
            lines[position] = "\n"
            comment = comment if has_begun else match[1] or ""
        has_begun = has_begun or bool(lines[position].strip())
    separator = options.separator or _cell_separator(lines, options)
    commented = _split([comment.replace('"', "")], separator, file)
    return _split(lines, separator, file), commented[0][1] if commented else []


def path_separator(cells: Sequence[str], *, only_sure: bool = False) -> str | None:
    """What the cells, as paths, have between their classes. Only `>` is sure; the rest occur in names."""
    if any(">" in cell and _STEP.match(cell) for cell in cells):
        return ">"
    for separator in () if only_sure else _OTHER_PATH_SEPARATORS:
        tops = [cell.removeprefix(separator).partition(separator)[0].strip() for cell in set(cells) if cell]
        if len(set(tops)) < len(tops):
            return separator
    return None


def _split(lines: list[str], separator: str, file: str) -> list[Row]:
    if separator == " ":
        lines = [line.replace("\t", " ").strip(" \n") + "\n" for line in lines]
    return list(rows(lines, separator, file))


def _cell_separator(lines: list[str], options: Options) -> str:
    """A tab stands for none, where each line is one path."""
    content = [line.strip(" \n") for line in lines if line.strip()]
    if options.path_separator:
        content = [line.replace(options.path_separator, ">") for line in content]
    separator = find_separator(content)
    if content and sum(map(headings.is_known, content[0].split(separator))) > 1:
        return separator
    if path_separator(content, only_sure=True):
        has_cells = 2 * sum(bool(_CELL_BREAK.search(line)) for line in content) > len(content)
        return separator if has_cells else "\t"
    if 2 * sum(separator in line for line in content) > len(content):
        return separator
    first = content[0].split() if content else []
    has_spaced_header = (
        len(first) > 1 and all(map(headings.is_known, first)) and any(map(headings.is_parent, first))
    )
    if options.layout != "paths" and (has_spaced_header or _are_spaced_links(content)):
        return " "
    if path_separator(content):
        return "\t"
    if any(separator in line for line in content):
        return separator
    words = [word for line in content for word in set(line.split())]
    return " " if options.layout or options.child_column or len(set(words)) < len(words) else separator


def _are_spaced_links(content: list[str]) -> bool:
    """Whether some name is a link's first word on one line and its second on another."""
    pairs = [words for line in content if len(words := line.split()) == 2]
    is_chained = not {first for first, _ in pairs}.isdisjoint(second for _, second in pairs)
    return is_chained and 2 * len(pairs) > len(content)
