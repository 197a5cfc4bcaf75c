"""Ontologies in the OBO format, such as the Gene Ontology."""

import re

from semc.errors import Place
from semc.formats.hierarchies.classes import Hierarchy

_LINE = re.compile(
    r"\n[ \t]*(?:\[(\w+)\]|(id|is_a|is_obsolete|relationship(?=:[ \t]*part_of\s)):"
    r"[ \t]*(?:part_of[ \t]+)?([^\s!{]*))",
    re.IGNORECASE,
)


def parse_obo(text: str, file: str, part_of: bool) -> Hierarchy:
    """The classes are the ids of the terms that are not obsolete."""
    hierarchy = Hierarchy(file)
    links = []
    for start, tags in _terms(text):
        ids = [value for tag, value, _ in tags if tag == "id"]
        if len(ids) != 1 or not ids[0]:
            raise Place(file, start).error(f"a [Term] needs one id, and this one has {sum(map(bool, ids))}")
        if not any(tag == "is_obsolete" and value.lower() == "true" for tag, value, _ in tags):
            hierarchy.add_class(ids[0])
            links += [
                (ids[0], value, line)
                for tag, value, line in tags
                if tag == "is_a" or (part_of and tag == "relationship")
            ]
    undefined = [(parent, line) for _, parent, line in links if parent not in hierarchy.classes]
    for child, parent, line in links:
        if parent in hierarchy.classes:
            hierarchy.add_edge(child, parent, line)
    if undefined:
        parent, line = undefined[0]
        cause = (
            f"left out {len(undefined)} link(s) to terms that are obsolete or not here, such as {parent!r}"
        )
        hierarchy.notes.append(Place(file, line).describe(cause))
    return hierarchy


def _terms(text: str) -> list[tuple[int, list[tuple[str, str, int]]]]:
    """Each [Term] stanza's line, and the tag, value and line of each of its lines that matter."""
    text = "\n" + text
    terms: list[tuple[int, list[tuple[str, str, int]]]] = []
    tags: list[tuple[str, str, int]] = []
    line = counted = 0
    for match in _LINE.finditer(text):
        line += text.count("\n", counted, match.end())
        counted = match.end()
        stanza, tag, value = match.groups()
        if stanza is None:
            tags.append((tag.lower(), value, line))
        else:
            tags = []
            if stanza.lower() == "term":
                terms.append((line, tags))
    return terms
