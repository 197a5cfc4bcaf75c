"""The rule files of PiShield and ROAD-R: `y_0 or not y_28`, `y_0 :- y_28` or `0.0 0 :- 28 n13`."""

import re
from pathlib import Path

from semc import limits
from semc.errors import Place
from semc.formats.sources.numbered import guessed_count_notes, variable_names
from semc.formats.sources.source import Source
from semc.logic.signature import Signature
from semc.logic.theory import Clauses, Theory
from semc.options import Options

_LABEL_LITERAL = re.compile(r"(not )?y_(\d{1,10})")
_ANY_LITERAL = re.compile(r"(not |n)?(?:y_)?(\d{1,10})")
_TERM = re.compile(r"(?:not )?[^\s,]+")


def read_pishield(text: str, path: Path, options: Options) -> Source:
    file = str(path)
    clauses, lines, ordered = [], [], []
    for number, line in enumerate(text.split("\n"), 1):
        content = " ".join(line.partition("#")[0].lower().split())
        place = Place(file, number, 1, line)
        if content.partition(" ")[0] == "ordering":
            # It is the order in which PiShield corrects them: y_3 is column 3 wherever it stands.
            ordered += _terms(content.removeprefix("ordering"), place)
        elif content:
            clauses.append(_rule(content, place) if ":-" in content else _clause(content, place))
            lines.append(number)
            limits.CLAUSES.check(len(clauses), place)
    count = max((abs(literal) for clause in (*clauses, ordered) for literal in clause), default=0)
    names = variable_names(count, options.variables, file, exact=False, prefix="y_", first=0)
    notes = () if ordered else guessed_count_notes(count, options.variables, file)
    return Source(Theory(Signature(names), Clauses.of(clauses, lines)), notes=notes)


def _clause(content: str, place: Place) -> list[int]:
    return [_literal(_LABEL_LITERAL, part, "y_3 or not y_3", place) for part in content.split(" or ")]


def _rule(content: str, place: Place) -> list[int]:
    before, _, body = content.partition(":-")
    heads = _TERM.findall(before)
    if len(heads) not in (1, 2) or (len(heads) == 2 and _LABEL_LITERAL.fullmatch(heads[0])):
        raise place.error("expected one head before ':-', after an optional id")
    return [*_terms(heads[-1], place), *(-literal for literal in _terms(body.removesuffix("."), place))]


def _terms(text: str, place: Place) -> list[int]:
    return [_literal(_ANY_LITERAL, term, "3, n3, y_3 or not y_3", place) for term in _TERM.findall(text)]


def _literal(form: re.Pattern[str], word: str, example: str, place: Place) -> int:
    if not (match := form.fullmatch(word)):
        place = place._replace(column=place.text.lower().find(word) + 1)
        raise place.error(f"expected a Boolean literal, such as {example}, and found {word[:40]!r}")
    return (int(match[2]) + 1) * (-1 if match[1] else 1)
