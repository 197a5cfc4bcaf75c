"""The automata of span tagging schemes, which the tags' own names tell apart."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from semc.errors import InputError
from semc.logic.automata import minimised
from semc.logic.structured import DEAD, Automaton

_TAG = re.compile(r"([BIESLU])(?:[-_](.+))?", re.IGNORECASE | re.DOTALL)
_SCHEMES = ("BI", "BIES", "BILU")  # begin, inside, then last and single where the scheme has them


class _Tag(NamedTuple):
    role: str  # O, or a letter of BIES
    span: str = ""


def tagging_automaton(names: Sequence[str]) -> Automaton:
    """State 0 is outside any span, and each kind of span has a state for being inside it."""
    tags = _tags(names)
    spans = list(dict.fromkeys(tag.span for tag in tags if tag.role == "B"))
    must_close = any(tag.role in "ES" for tag in tags)
    for name, (role, span) in zip(names, tags, strict=True):
        if role in "IE" and span not in spans:
            raise InputError(f"{name} can never occur, since no tag begins its span: add B{name[1:]}")
        if role == "B" and must_close and _Tag("E", span) not in tags:
            raise InputError(f"{name} can never occur, since no tag ends its span")
    inside = {span: state for state, span in enumerate(spans, 1)}

    def move(state: int, tag: _Tag) -> int:
        if tag.role in "IE":
            return DEAD if state != inside[tag.span] else state if tag.role == "I" else 0
        if state and must_close:
            return DEAD
        return inside[tag.span] if tag.role == "B" else 0

    states = range(len(spans) + 1)
    moves = tuple(tuple(move(state, tag) for tag in tags) for state in states)
    return minimised(Automaton(moves, tuple(not (state and must_close) for state in states)))


def _tags(names: Sequence[str]) -> list[_Tag]:
    tags = []
    for name in names:
        if name.upper() == "O":
            tags.append(_Tag("O"))
        elif found := _TAG.fullmatch(name):
            tags.append(_Tag(found[1].upper(), found[2] or ""))
        else:
            raise InputError(
                f"bio needs tags such as O, B-PER and I-PER, and one is {name!r}; see regular(...)"
            )
    letters = {tag.role for tag in tags} - {"O"}
    if not any(letters <= set(scheme) for scheme in _SCHEMES):
        raise InputError("the tags mix two schemes: use B, I, E and S, or B, I, L and U")
    return [tag._replace(role={"L": "E", "U": "S"}.get(tag.role, tag.role)) for tag in tags]
