"""A YAML document as text, lists and mappings that know where they stand.

No scalar is converted, so `on`, `no`, `null` and `010` stay as they were written.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import yaml

from semc import limits
from semc.errors import InputError, LimitError, Place, SemcError

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
Kind = Literal["text", "list", "mapping"]
_KINDS: dict[type, Kind] = {
    yaml.ScalarEvent: "text",
    yaml.SequenceStartEvent: "list",
    yaml.MappingStartEvent: "mapping",
}
_LEAD = r"\s*(?:- +|[^:#]+: +)"
_BANG = "YAML reads a leading '!' as a tag: write 'not' or '~', or put the whole formula in single quotes"
COLON_ADVICE = "YAML reads ': ' as a mapping: drop the space after the colon, or quote the whole formula"
_ADVICE = {  # by the look of the line that YAML refused
    r"\s*\t": "YAML indents with spaces, not tabs",
    _LEAD + "!": _BANG,
    _LEAD + r"""("[^"]*"|'[^']*')\s*[^\s:#]""": (
        "YAML ends a value at its closing quote: put the whole formula in parentheses"
    ),
    r".*\{\s*\w+: +[^'\"{}]*\w[\[{]": "inside {...}, YAML needs quotes round a formula that has brackets",
    _LEAD
    + r"\[.*\w\[": "inside [...], YAML needs quotes round anything with brackets: write one item a line",
    r".*\[[^\]]*: ": COLON_ADVICE,
}


@contextmanager
def errors_at(place: Place) -> Iterator[None]:
    """Add a place to the errors of code that knows of no file. Hot loops use `placed`, which costs less."""
    try:
        yield
    except SemcError as error:
        raise placed(error, place) from None


def placed(error: SemcError, place: Place) -> SemcError:
    return (LimitError if isinstance(error, LimitError) else InputError)(place.describe(str(error)))


@dataclass(eq=False, slots=True)
class Entry:
    kind: Kind
    line: int  # from 0, as is the column
    column: int
    text: str
    items: list[Entry]  # of a mapping: key, value, key, value, ...
    size: int = 1  # values, once aliases are expanded


class Document:
    def __init__(self, text: str, file: str) -> None:
        self.file = file
        self._lines = re.split("[\n\x85\u2028\u2029]", text)
        try:
            self.root = self._compose(text)
        except yaml.YAMLError as error:
            raise self._syntax_error(error) from None

    def place(self, entry: Entry) -> Place:
        return self._place(entry.line, entry.column)

    def locate(self, entry: Entry, offset: int) -> Place:
        """Where a character of a scalar stands, whatever quoting and folding lie between."""
        line, column = entry.line, entry.column
        if self._lines[line][column : column + 1] in ("|", ">"):
            line, column = line + 1, 0
        for character in "".join(entry.text[: offset + 1].split()):
            while line < len(self._lines) and not (column := self._lines[line].find(character, column) + 1):
                line += 1
        if line >= len(self._lines) or not entry.text.strip():
            return self.place(entry)
        return self._place(line, column - (offset < len(entry.text)))

    def mapping(self, entry: Entry, expected: str) -> dict[str, tuple[Entry, Entry]]:
        """Each key's own entry and that of its value."""
        if entry.kind != "mapping":
            raise self.place(entry).error(f"expected {expected}")
        found: dict[str, tuple[Entry, Entry]] = {}
        items = iter(entry.items)
        for key in items:
            if self.text(key, "a name") in found:
                first = found[key.text][0].line + 1
                raise self.place(key).error(f"{key.text!r} is given twice, first on line {first}")
            found[key.text] = key, next(items)
        return found

    def text(self, entry: Entry, expected: str) -> str:
        if entry.kind != "text":
            raise self.place(entry).error(f"expected {expected}, and found a {entry.kind}")
        return entry.text

    def _place(self, line: int, column: int) -> Place:
        line = min(line, len(self._lines) - 1)
        return Place(self.file, line + 1, column + 1, self._lines[line])

    def _compose(self, text: str) -> Entry:
        stack = [Entry("list", 0, 0, "", [])]
        anchors: dict[str, Entry] = {}
        aliased = 0
        event: Any
        mark: Any
        for event in iter(_LOADER(text).get_event, None):
            if isinstance(event, yaml.CollectionEndEvent):
                entry = stack.pop()
            elif kind := _KINDS.get(type(event)):
                mark, value = event.start_mark, event.value if kind == "text" else ""
                entry = Entry(kind, mark.line, mark.column, value, [], 1 + len(value) // 10)
                if event.tag:
                    raise self.place(entry).error(_BANG)
                if event.anchor:
                    anchors[event.anchor] = entry
                if kind != "text":
                    stack.append(entry)
                    if len(stack) > limits.NESTING.most:
                        limits.NESTING.check(len(stack), self.place(entry))
                    continue
            elif isinstance(event, yaml.AliasEvent):
                mark = event.start_mark
                place = self._place(mark.line, mark.column)
                if event.anchor not in anchors or (entry := anchors[event.anchor]) in stack:
                    raise place.error(f"*{event.anchor} names no finished value above it")
                limits.YAML_ALIASES.check(aliased := aliased + entry.size, place)
            else:
                continue
            stack[-1].items.append(entry)
            stack[-1].size += entry.size
        documents = [entry for entry in stack[0].items if entry.items or entry.text]
        if len(documents) != 1:
            raise Place(self.file).error(f"expected one YAML document, and found {len(documents)}")
        return documents[0]

    def _syntax_error(self, error: yaml.YAMLError) -> InputError:
        mark = getattr(error, "problem_mark", None)
        if mark is None:
            return Place(self.file).error(f"not valid YAML: {str(error).splitlines()[0]}")
        place = self._place(mark.line, mark.column)
        if any(":\xa0" in line for line in self._lines[max(0, mark.line - 1) : mark.line + 1]):
            return place.error("YAML needs a plain space after a colon, and a no-break space stands there")
        advice = next((text for look, text in _ADVICE.items() if re.match(look, place.text[:500])), None)
        return place.error(advice or f"not valid YAML: {getattr(error, 'problem', error)}")
