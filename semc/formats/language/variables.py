"""The keys `variables`, `derived` and `hidden` of a constraint file."""

import re
from collections.abc import Iterator
from typing import Any

from semc import limits
from semc.errors import InputError, SemcError
from semc.formats.language.scope import Scope
from semc.formats.language.yaml_tree import Document, Entry, errors_at, placed
from semc.logic.declarations import Array, check_name, check_names, declare, integer_values, named_values
from semc.logic.formula import Variable
from semc.logic.signature import Values

ROLES = ("variables", "derived", "hidden")
_ARRAY = re.compile(r"([^\[\]]*[^\[\]\s])\s*\[([-\d\s,]{0,200}|[-\d\s,]{0,100}\.\.[-.\d\s,]{0,100})\]")
_SEQUENCE = re.compile(r"\s*\.\.\s*(\d+)\s*")
_INTEGERS = re.compile(r"\s*(-?\d{1,30})\s*\.\.\s*(-?\d{1,30})\s*")
_UNSPACED_VALUES = re.compile(r"[^:]+:\s*(\[.*\]|\d+\s*\.\.\s*\d+)")
_BOOLEAN = ("", "bool", "boolean")


class VariableReader:
    """What a file has declared so far. Each name is made known to its formulas."""

    def __init__(self, document: Document, scope: Scope) -> None:
        self._document, self._scope = document, scope
        self.by_role: dict[str, list[Any]] = {role: [] for role in ROLES}
        self.columns: dict[str, str] = {}  # each with its role

    def read(self, section: Entry, role: str) -> None:
        for key, domain in self._entries(section):
            text = self._document.text(key, "a variable's name").strip()
            if domain is None and ":" in text and _UNSPACED_VALUES.fullmatch(text):
                raise self._document.place(key).error(
                    "YAML needs a plain space after the colon, as in colour: [red, green]"
                )
            array = _ARRAY.fullmatch(text) if text.endswith("]") else None
            name, sizes = array.groups() if array else (text, None)
            values = None if domain is None else self._values(name, domain)
            try:
                self._declare(name, sizes, values, role)
            except SemcError as error:
                raise placed(error, self._document.place(key)) from None

    def add_booleans(self, names: list[str]) -> None:
        check_names(names)
        for name in names:
            self._declare(name, None, None, "variables")

    def _declare(self, name: str, sizes: str | None, values: Values | None, role: str) -> None:
        declared: Any
        if sizes is None and values is None:
            check_name(name)
            declared = Variable(name)
        else:
            shape, is_sequence = ([], False) if sizes is None else _shape(sizes)
            if is_sequence and role != "variables":
                raise InputError(
                    f"a sequence cannot be {role}: give it a fixed length, or list it in variables"
                )
            declared = declare(name, shape, values, is_sequence)
        self._scope.bind(name, declared)
        for cell in declared.flat if isinstance(declared, Array) else [declared]:
            self._scope.bind(cell.name, cell)
            for test in [cell] if values is None else cell.cases.tests:
                if test.name in self.columns:
                    raise InputError(f"two columns are named {test.name!r}")
                self.columns[test.name] = role
        limits.VARIABLES.check(len(self.columns))
        self.by_role[role].append(declared)
        self._scope.has_choices |= values is not None
        if isinstance(values, tuple):
            self._scope.value_names.update(values)

    def _entries(self, section: Entry) -> Iterator[tuple[Entry, Entry | None]]:
        """Each declaration, and its values if it states any."""
        if section.kind == "text":
            raise self._document.place(section).error("expected a list of variables, such as [a, b, c]")
        for item in section.items if section.kind == "list" else [section]:
            if item.kind == "mapping":
                yield from self._document.mapping(item, "variables").values()
            else:
                yield item, None

    def _values(self, name: str, domain: Entry) -> Values | None:
        if domain.kind == "list" and len(domain.items) == 1 and _INTEGERS.fullmatch(domain.items[0].text):
            domain = domain.items[0]
        place = self._document.place(domain)
        if domain.kind == "list":
            names = [self._document.text(value, "a value's name").strip() for value in domain.items]
            with errors_at(place):
                return named_values(name, names)
        if bounds := _INTEGERS.fullmatch(domain.text):
            with errors_at(place):
                return integer_values(name, int(bounds[1]), int(bounds[2]))
        if domain.kind == "text" and domain.text.lower() in _BOOLEAN:
            return None
        raise place.error(
            f"expected the values of {name!r}: names, as in [red, green], or integers, as in 0..9"
        )


def _shape(sizes: str) -> tuple[list[int], bool]:
    """And whether it is that of a sequence."""
    if ".." in sizes:
        if not (sequence := _SEQUENCE.fullmatch(sizes)):
            raise InputError("a sequence has one axis and a greatest length, as in tag[..512]")
        return [int(sequence[1])], True
    try:
        return [int(size) for size in sizes.split(",")], False
    except ValueError:
        raise InputError("expected an array's sizes, as in rank[4, 4]") from None
