"""The lines of a DIMACS file that are not clauses."""

import math
import re

import numpy as np
from numpy.typing import NDArray

from semc import limits
from semc.errors import Place

_HEADER = re.compile(r"p\s+cnf\s+(\d{1,18})\s+(\d{1,18})\s*", re.IGNORECASE)
_NAME = re.compile(r"c\s+(varname\s+)?(\d{1,10})\$?\s+(\S.*)")
_SHORTEST_PARTIAL_NAMING = 3
_UNWEIGHTED = -1  # in a `w VAR P` line: both values weigh 1


class Directives:
    def __init__(self, file: str) -> None:
        self.file = file
        self.header: tuple[int, int] | None = None  # variables, clauses
        self.header_line = 0
        self.xors: list[tuple[int, list[int]]] = []  # line, literals
        self.highest = (0, 0)  # the highest variable that these lines use, and its line
        self._shown: set[int] | None = None
        self._declared_names: dict[int, str] = {}
        self._numbered_comments: list[tuple[int, str]] = []
        self._weights: dict[int, float] = {}  # by literal
        self._default_weight = 1.0

    def read(self, text: str, line: int) -> None:
        place, words = Place(self.file, line, 1, text), text.split()
        if words[:3] == ["c", "p", "show"]:
            self._shown = self._shown or set()
            self._shown.update(map(abs, self._literals(words[3:], place)))
        elif words[:3] == ["c", "p", "weight"]:
            self._read_weight(words[3:], place)
        elif name := _NAME.match(text):
            if name[1]:
                self._declared_names[int(name[2])] = name[3].strip()
            else:
                self._numbered_comments.append((int(name[2]), name[3].strip()))
        elif text[0] in "pP":
            self._read_header(place)
        elif text[0] == "x":
            self.xors.append((line, self._literals(text[1:].split(), place)))
        elif words[0] == "w":
            self._read_weight(words[1:], place)
            if len(words) == 3:
                self._default_weight = 0.5  # Cachet's form, in which unlisted variables are fair coins
        elif text[0] not in "cC#":
            raise place.error("expected a clause, the 'p cnf' header or a comment that starts with 'c'")

    def _read_header(self, place: Place) -> None:
        match = _HEADER.fullmatch(place.text)
        if not match:
            raise place.error("expected the header 'p cnf VARIABLES CLAUSES'")
        header = int(match[1]), int(match[2])
        if self.header not in (None, header):
            raise place.error(f"a second header, which differs from that of line {self.header_line}")
        limits.VARIABLES.check(header[0], place)
        self.header, self.header_line = header, place.line

    def _literals(self, words: list[str], place: Place) -> list[int]:
        try:
            literals = [int(word) for word in (words[:-1] if words[-1:] == ["0"] else words)]
        except ValueError:
            raise place.error("expected literals, such as 3 or -3, and then 0") from None
        if 0 in literals:
            raise place.error("0 ends the line, and is no literal")
        self.highest = max(self.highest, (max(map(abs, literals), default=0), place.line))
        return literals

    def _read_weight(self, words: list[str], place: Place) -> None:
        try:
            if words[2:] not in ([], ["0"]):
                raise ValueError
            numerator, _, denominator = words[1].partition("/")
            weight = float(numerator) / float(denominator or 1)
        except (IndexError, ValueError, ZeroDivisionError):
            raise place.error("expected a literal and its weight") from None
        [literal] = self._literals([words[0], "0"], place)
        if weight == _UNWEIGHTED and len(words) == 2:
            self._weights[literal] = self._weights[-literal] = 1.0
        elif 0 <= weight < math.inf:
            self._weights[literal] = weight
        else:
            raise place.error(f"a weight must be finite and not negative, and this is {words[1]}")

    def shown_variables(self, count: int) -> NDArray[np.int64]:
        return np.arange(1, count + 1) if self._shown is None else np.array(sorted(self._shown), np.int64)

    def weight_table(self, count: int) -> NDArray[np.float64] | None:
        """Each variable's weights for true and false. A lone probability implies its complement."""
        if not self._weights:
            return None
        table = np.full((count, 2), self._default_weight)
        for literal, weight in self._weights.items():
            opposite = self._weights.get(-literal, 1 - weight if weight <= 1 else 1.0)
            table[abs(literal) - 1] = (weight, opposite) if literal > 0 else (opposite, weight)
        return table

    def names(self, count: int, shown: list[int]) -> dict[int, str]:
        """Names by variable.

        `c 9 Cream Cheese` looks like `c 100 BN nodes`, so such comments are names only when they
        name each shown variable once, or count up from 1 for several lines.
        """
        comments = [(number, name) for number, name in self._numbered_comments if 1 <= number <= count]
        named = dict(comments)
        if len(named) < len(comments) or not named.keys() >= set(shown):
            runs: list[dict[int, str]] = [{}]
            for number, name in comments:
                if number != len(runs[-1]) + 1:
                    runs.append({})
                if number == len(runs[-1]) + 1:
                    runs[-1][number] = name
            longest = max(runs, key=len)
            named = longest if len(longest) >= min(count, _SHORTEST_PARTIAL_NAMING) else {}
        return named | self._declared_names
