"""Matching the names in a header to the wanted columns."""

import re
from collections.abc import Sequence

from semc.formats.tables.cells import places_by_name, unescaped
from semc.formats.tables.columns import Column, flat_columns


def header_names(cells: list[str], separator: str, flat: Sequence[Column]) -> list[str]:
    """A header's names. One such as `rank[0,1]` is put together again if it was written unquoted."""
    names: list[str] = []
    for cell in cells:
        if names and re.search(r"\[[\d,]+$", names[-1]) and re.fullmatch(r"\d+(\].*)?", cell):
            names[-1] += "," + cell
        else:
            names.append(unescaped(cell))
    if names[0].startswith("#") and all(names[0] != column.name for column in flat):
        # NumPy writes `# ` before the header. Before any other separator, a lone `#` is a name.
        if names[0] != "#":
            names[0] = names[0].removeprefix("#").strip()
        elif separator == " ":
            del names[0]
    return names


def find_columns(header: list[str], wanted: Sequence[Column]) -> list[tuple[Column, list[int]]]:
    """Each wanted column, and the places of its name: as spelt, or else but for case and spaces."""
    known = {column.name for column in (*wanted, *flat_columns(wanted))}
    places_of = places_by_name(header, known)

    def places(column: Column) -> list[int]:
        return places_of(column.name)

    matches = []
    for column in wanted:
        parts = [(part, places(part)) for part in column.flat()]
        if column.values is None:
            matches += parts
        elif places(column) and all(found for _, found in parts):
            matches.append((column, places(column) + parts[0][1]))  # the two forms might disagree
        elif places(column) or not any(found for _, found in parts):
            matches.append((column, places(column)))
        else:
            matches += parts
    return [(column, found) for column, found in matches if found or not column.is_optional]
