"""Ontologies in the OBO format, such as the Gene Ontology."""

import re
from collections import defaultdict
from dataclasses import dataclass

from semc.errors import Place
from semc.formats.hierarchies.classes import Hierarchy
from semc.formats.notes import counted

_LINE = re.compile(
    r"\n[ \t]*(?:\[(\w+)\]|(id|alt_id|name|xref|is_a|is_obsolete|relationship|intersection_of|"
    r"union_of|equivalent_to|disjoint_from)[ \t]*:(.*))",
    re.IGNORECASE,
)
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_CONDITION = re.compile(r"\bgci_(filler|relation)\b")
_NOT_ASSERTED = re.compile(r"\b(cardinality|maxCardinality)\s*=\s*\"?0\b|\ball_only\s*=\s*\"?true")
_IS_A = {"is_a", "obo_rel:is_a", "rdfs:subclassof"}
_PART_OF = {"part_of", "part of", "obo_rel:part_of", "bfo:0000050"}
_AXIOMS = ("disjoint_from", "union_of", "equivalent_to")


@dataclass(slots=True)
class _Tag:
    name: str
    value: str  # with its modifiers and comment
    words: list[str]  # without them
    line: int

    @property
    def word(self) -> str:
        return self.words[0] if self.words else ""


@dataclass(slots=True)
class _Stanza:
    kind: str
    line: int
    tags: list[_Tag]


def parse_obo(text: str, file: str, part_of: bool) -> Hierarchy:
    """The classes are the ids of the terms that are not obsolete."""
    hierarchy, stanzas = Hierarchy(file), _stanzas(text)
    terms = _live_terms(stanzas, file)
    for name, _ in terms:
        hierarchy.add_class(name)
    ids = {tag.word: name for name, term in terms for tag in term.tags if tag.name == "alt_id"}
    ids |= {name: name for name in hierarchy.classes}
    is_a = _relation_ids(stanzas, _IS_A)
    followed = is_a | _relation_ids(stanzas, _PART_OF) if part_of else is_a
    conditional, undefined, has_parts = [], [], False
    for child, term in terms:
        for relation, parent, tag in _links(term, file):
            if relation not in followed:
                continue
            has_parts = has_parts or relation not in is_a
            if _is_conditional(tag):
                conditional.append((parent, tag.line))
            elif parent not in ids:
                undefined.append((parent, tag.line))
            elif parent == child or ids[parent] != child:  # a term may keep a link to one merged into it
                hierarchy.add_edge(child, ids[parent], tag.line)
    _note_left_out(hierarchy, undefined, "to terms that are obsolete or not here")
    _note_left_out(hierarchy, conditional, "that apply only under a condition")
    if axioms := [tag for _, term in terms for tag in term.tags if tag.name in _AXIOMS]:
        name, line = axioms[0].name, axioms[0].line
        hierarchy.note(f"left out {counted(len(axioms), 'axiom')} other than links, such as {name}", line)
    if part_of and not has_parts:
        hierarchy.note("--part-of matched nothing, since no term is part of another")
    return hierarchy


def _stanzas(text: str) -> list[_Stanza]:
    """Each stanza, with those of its lines that matter."""
    text = "\n" + text
    stanzas = [_Stanza("header", 1, [])]
    line = done = 0
    for match in _LINE.finditer(text):
        line += text.count("\n", done, match.end())
        done = match.end()
        kind, name, value = match.groups()
        if kind:
            stanzas.append(_Stanza(kind.lower(), line, []))
        else:
            words = value.partition("!")[0].partition("{")[0].split()
            stanzas[-1].tags.append(_Tag(name.lower(), value, words, line))
    return stanzas


def _live_terms(stanzas: list[_Stanza], file: str) -> list[tuple[str, _Stanza]]:
    """Stanzas with one id describe one term, so any of them can make it obsolete."""
    terms, obsolete = [], set()
    for term in (stanza for stanza in stanzas if stanza.kind == "term"):
        ids = [tag.words[0] for tag in term.tags if tag.name == "id" and tag.words]
        if len(ids) != 1:
            raise Place(file, term.line).error(f"a [Term] needs one id, and this one has {len(ids)}")
        terms.append((ids[0], term))
        for tag in term.tags:
            if tag.name == "is_obsolete" and tag.word.lower() == "true":
                obsolete.add(ids[0])
    return [(name, term) for name, term in terms if name not in obsolete]


def _relation_ids(stanzas: list[_Stanza], spellings: set[str]) -> set[str]:
    """The spellings, and the ids of the file's [Typedef]s that are that relation or a narrower one."""
    found = set(spellings)
    narrower: defaultdict[str, list[str]] = defaultdict(list)
    for typedef in (stanza for stanza in stanzas if stanza.kind == "typedef"):
        ids = [tag.word.lower() for tag in typedef.tags if tag.name in ("id", "alt_id")]
        for tag in typedef.tags:
            if tag.name in ("name", "xref", "is_a"):
                narrower[" ".join(tag.words).lower()] += ids
    waiting = list(found)
    while waiting:
        new = set(narrower.pop(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found


def _links(term: _Stanza, file: str) -> list[tuple[str, str, _Tag]]:
    """The relation and target of each link, in file order. A term implies each part of its definition."""
    links = []
    for tag in term.tags:
        if tag.name in ("is_a", "relationship", "intersection_of"):
            words = tag.words
            if tag.name == "is_a" or (tag.name == "intersection_of" and len(words) == 1):
                words = ["is_a", *words]
            if len(words) < 2:
                raise Place(file, tag.line).error(f"this {tag.name} names no term")
            links.append((words[0].lower(), words[1], tag))
    return links


def _is_conditional(tag: _Tag) -> bool:
    before, _, modifiers = tag.value.partition("{")
    if not modifiers or "!" in before:
        return False
    return bool(_CONDITION.search(_QUOTED.sub("", modifiers)) or _NOT_ASSERTED.search(modifiers))


def _note_left_out(hierarchy: Hierarchy, links: list[tuple[str, int]], why: str) -> None:
    if links:
        parent, line = links[0]
        hierarchy.note(f"left out links {why}: {len(links):,}, such as this one to {parent!r}", line)
