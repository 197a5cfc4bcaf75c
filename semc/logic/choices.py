"""A variable with several values, as rules see it: one test for each value."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from semc.errors import InputError, suggestion
from semc.logic.formula import FALSE, TRUE, And, Formula, Or
from semc.logic.signature import Values
from semc.logic.terms import Expression, as_integer
from semc.logic.text import domain_text, show

_NUMERAL = re.compile(r"0|-?[1-9][0-9]{0,17}")


@dataclass(frozen=True, eq=False)
class Cases:
    """Tests that exclude one another. One of them holds, unless `end` does."""

    tests: Sequence[Formula]
    end: Formula | None = None

    def any_of(self, indices: Iterable[int]) -> Formula:
        chosen = [self.tests[index] for index in indices]
        if not chosen:
            return And((FALSE, self.tests[0]))  # false, and yet a rule that mentions the variable
        return chosen[0] if len(chosen) == 1 else Or(chosen)


class Choice(Expression):
    """A variable that takes one of several named or integer values. Compare it to get a formula."""

    __slots__ = ("_indices", "cases", "name", "numbers", "values")
    __hash__ = object.__hash__
    __array_ufunc__ = None  # so that NumPy leaves `label == choice` to us

    def __init__(self, name: str, values: Values, cases: Cases) -> None:
        self.name, self.values, self.cases, self.size = name, values, cases, 1
        # Looked up once, since hashing the values takes time in proportion to their number.
        self._indices = {} if isinstance(values, range) else _indices(values)
        self.numbers: Sequence[int] | None  # its values as integers, if they are
        self.numbers = values if isinstance(values, range) else _as_numbers(values)

    @property
    def kind(self) -> str:  # type: ignore[override]
        return f"the variable {self.name}, whose values are {domain_text(self.values)}"

    def find(self, value: Any) -> int | None:
        """The index of a value, if it has that one."""
        if value is TRUE or value is FALSE or isinstance(value, (bool, np.bool_)):
            value = int(value is TRUE if isinstance(value, Formula) else value)
        if isinstance(self.values, range):
            if isinstance(value, str) and not _NUMERAL.fullmatch(value):
                return None
            number = int(value) if isinstance(value, str) else as_integer(value)
            return number - self.values.start if number in self.values else None
        return self._indices.get(value if isinstance(value, str) else show(as_integer(value)))

    def index_of(self, value: Any) -> int:
        """Refuses a value outside its domain."""
        index = self.find(value)
        if index is None:
            is_misspelt = isinstance(value, str) and self.numbers is None
            hint = suggestion(value[:200], map(str, self.values)) if is_misspelt else ""
            shown = repr(value) if isinstance(value, str) else show(value)
            raise InputError(
                f"{shown} is not a value of {self.name}: expected {domain_text(self.values)}{hint}"
            )
        return index


@lru_cache(maxsize=64)
def _indices(names: tuple[str, ...]) -> dict[str, int]:
    return {name: index for index, name in enumerate(names)}


@lru_cache(maxsize=64)
def _as_numbers(names: tuple[str, ...]) -> tuple[int, ...] | None:
    return tuple(map(int, names)) if all(map(_NUMERAL.fullmatch, names)) else None
