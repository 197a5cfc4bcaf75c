"""The lines of a DIMACS file that are not clauses."""

import re
from typing import NamedTuple

from semc import limits
from semc.errors import InputError, Place
from semc.formats.sources.dimacs_weights import LiteralWeights, parse_weight

# The model counting competition of 2020 put `w` for weights and `p` for a projection before `cnf`.
_HEADER = re.compile(r"p\s+(w?p?|pw)cnf\s+(\d{1,18})\s+(\d{1,18})(\s+\d+)?\s*", re.IGNORECASE)
_NAME = re.compile(r"c\s+(varname\s+)?(\d{1,10})\$?\s+(\S.*)", re.IGNORECASE)
_INDEPENDENT = re.compile(r"c\s+ind(\s+-?\d+)+\s*", re.IGNORECASE)


class DimacsHeader(NamedTuple):
    variables: int
    clauses: int
    is_weighted: bool


class Directives:
    def __init__(self, file: str) -> None:
        self.file = file
        self.header: DimacsHeader | None = None
        self.header_line = 0
        self.xors: list[tuple[int, list[int]]] = []  # line, literals
        self.highest = (0, 0)  # the highest variable that these lines use, and its line
        self.shown: set[int] | None = None  # a projection
        self.independent: set[int] | None = None  # `c ind`: a projection to some tools, and a hint to others
        self.independent_line = 0
        self.declared_names: dict[int, str] = {}
        self.numbered_comments: list[tuple[int, str]] = []
        self.weights = LiteralWeights(file)
        self._weight_list: tuple[Place, int] | None = None  # miniC2D's line, and how many weights it has
        self._may_be_maxsat = False

    def read(self, text: str, line: int) -> None:
        place, words = Place(self.file, line, 1, text), text.lower().split()
        if not words:
            return
        if words[:3] == ["c", "p", "show"] or words[0] == "vp":
            self.shown = self._with_variables(self.shown, words[1 if words[0] == "vp" else 3 :], place)
        elif _INDEPENDENT.fullmatch(text):
            self.independent = self._with_variables(self.independent, words[2:], place)
            self.independent_line = self.independent_line or line
        elif words[:3] == ["c", "p", "weight"]:
            self._read_weight(words[3:], place, is_bare=False)
        elif words[0] == "w":
            self._read_weight(words[1:], place, is_bare=len(words) == 3)
        elif words[:2] == ["c", "weights"]:
            self._read_weight_list(words[2:], place)
        elif name := _NAME.match(text):
            if name[1]:
                self.declared_names[int(name[2])] = name[3].strip()
            else:
                self.numbered_comments.append((int(name[2]), name[3].strip()))
        elif text[0] in "pP":
            self._read_header(place)
        elif text[0] in "xX":
            self.xors.append((line, self._literals(text[1:].split(), place)))
        elif words[0] == "h":
            raise _maxsat_error(place)
        elif text[0] not in "cC#":
            raise place.error("expected a clause, the 'p cnf' header or a comment that starts with 'c'")

    def finish(self) -> None:
        """Check what needs every line."""
        if self._may_be_maxsat and not self.weights:
            raise _maxsat_error(Place(self.file, self.header_line))
        if self._weight_list and self.header and self._weight_list[1] != 2 * self.header.variables:
            place, found = self._weight_list
            raise place.error(
                f"expected two weights for each of {self.header.variables} variables, and found {found}"
            )

    def _read_header(self, place: Place) -> None:
        match = _HEADER.fullmatch(place.text)
        if not match or (match[4] and not match[1]):
            raise place.error("expected the header 'p cnf VARIABLES CLAUSES'")
        dialect = match[1].lower()
        self._may_be_maxsat = dialect == "w"
        if self._may_be_maxsat and match[4]:
            raise _maxsat_error(place)
        header = DimacsHeader(int(match[2]), int(match[3]), "w" in dialect)
        if self.header not in (None, header):
            raise place.error(f"a second header, which differs from that of line {self.header_line}")
        limits.VARIABLES.check(header.variables, place)
        self.header, self.header_line = header, place.line

    def _with_variables(self, earlier: set[int] | None, words: list[str], place: Place) -> set[int]:
        variables = earlier or set()
        variables.update(map(abs, self._literals(words, place)))
        return variables

    def _literals(self, words: list[str], place: Place) -> list[int]:
        try:
            literals = [int(word) for word in (words[:-1] if words[-1:] == ["0"] else words)]
        except ValueError:
            raise place.error("expected literals, such as 3 or -3, and then 0") from None
        if 0 in literals:
            raise place.error("0 ends the line, and is no literal")
        self.highest = max(self.highest, (max(map(abs, literals), default=0), place.line))
        return literals

    def _read_weight(self, words: list[str], place: Place, is_bare: bool) -> None:
        if len(words) < 2 or words[2:] not in ([], ["0"]):
            raise place.error("expected a literal and its weight")
        if (weight := parse_weight(words[1])) is None:
            raise place.error(f"a weight is a finite number or fraction, and this is {words[1][:40]}")
        [literal] = self._literals([words[0], "0"], place)
        self.weights.add(literal, weight, place, is_bare=is_bare)

    def _read_weight_list(self, words: list[str], place: Place) -> None:
        """miniC2D's line gives the weights of 1, -1, 2, -2 and so on. With words, it is a comment."""
        weights = [weight for weight in map(parse_weight, words) if weight is not None]
        if not weights or len(weights) < len(words):
            return
        self._weight_list = place, len(weights)
        for position, weight in enumerate(weights):
            variable, is_negated = divmod(position + 2, 2)
            self.weights.add(-variable if is_negated else variable, weight, place)


def _maxsat_error(place: Place) -> InputError:
    return place.error(
        "this is a MaxSAT file ('p wcnf' or 'h' lines), which weighs clauses and not literals: "
        "save its hard clauses, without their weights, under 'p cnf'"
    )
