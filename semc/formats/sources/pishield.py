"""The rule files of PiShield and ROAD-R: `y_0 or not y_28`, or `0.0 0 :- 28 n13`."""

import re
from pathlib import Path

from semc import limits
from semc.errors import Place
from semc.formats.sources.numbered import guessed_count_notes, variable_names
from semc.formats.sources.source import Source
from semc.logic.signature import Signature
from semc.logic.theory import Clauses, Theory
from semc.options import Options

_CLAUSE_LITERAL = re.compile(r"(not )?y_(\d{1,10})")
_RULE_LITERAL = re.compile(r"(n)?(\d{1,10})")


def read_pishield(text: str, path: Path, options: Options) -> Source:
    file = str(path)
    clauses, lines = [], []
    for number, line in enumerate(text.split("\n"), 1):
        words = line.partition("#")[0].lower().replace(":-", " :- ").split()
        if words and words[0] != "ordering":
            place = Place(file, number, 1, line)
            clauses.append(_rule(words, place) if ":-" in words else _clause(words, place))
            lines.append(number)
            limits.CLAUSES.check(len(clauses), place)
    count = max((abs(literal) for clause in clauses for literal in clause), default=0)
    names = variable_names(count, options.variables, file, exact=False, prefix="y_", first=0)
    notes = guessed_count_notes(count, options.variables, file)
    return Source(Theory(Signature(names), Clauses.of(clauses, lines)), notes=notes)


def _clause(words: list[str], place: Place) -> list[int]:
    parts = " ".join(words).split(" or ")
    return [_literal(_CLAUSE_LITERAL, part, "y_3 or not y_3", place) for part in parts]


def _rule(words: list[str], place: Place) -> list[int]:
    arrow = words.index(":-")
    if arrow not in (1, 2):
        raise place.error("expected one head before ':-', after an optional id")
    head, *body = [
        _literal(_RULE_LITERAL, word, "3 or n3", place) for word in (words[arrow - 1], *words[arrow + 1 :])
    ]
    return [head, *(-literal for literal in body)]


def _literal(form: re.Pattern[str], word: str, example: str, place: Place) -> int:
    if not (match := form.fullmatch(word)):
        place = place._replace(column=place.text.lower().find(word) + 1)
        raise place.error(f"expected a Boolean literal, such as {example}, and found {word[:40]!r}")
    return (int(match[2]) + 1) * (-1 if match[1] else 1)
