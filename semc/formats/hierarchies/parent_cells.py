"""Matching what a parent cell says with the names of the children."""

import re
from collections import Counter
from decimal import Decimal

from semc.forks import cached_property

_BLANKS = frozenset({"", "-", "N/A", "n/a", "#N/A", "\\N", "<NA>"})
# These mean "none" too, but each can be a name: North America, a kind of bread.
BLANK_WORDS = frozenset({"NULL", "null", "NA", "NaN", "nan", "None"})
NO_ID = frozenset({"0", "-1"})  # what databases write for "no parent"
_NUMBER = re.compile(r"-?\d{1,20}(?:[.,]\d{1,20})?(?:[eE]\+?\d{1,2})?")
_FLOAT_ID = re.compile(r"(-?\d+)[.,]0+")
_LIST_SEPARATOR = re.compile(r"[|;,]")


def is_blank(cell: str) -> bool:
    return cell in _BLANKS or cell in BLANK_WORDS


class ParentCells:
    """A column of parents, read beside a column of children."""

    def __init__(self, children: list[str], parents: list[str]) -> None:
        self.children = set(children) - {""}
        self._columns = children, parents

    @cached_property
    def _by_value(self) -> dict[str, str]:
        return _ids_by_value(*self._columns)

    @cached_property
    def _has_plain_ids(self) -> bool:
        return not any(map(_FLOAT_ID.fullmatch, self.children))

    def names(self, cell: str) -> list[str]:
        """The parents that a cell names: none, one, or several if each of them has a row."""
        if cell in self.children:
            return [cell]
        if is_blank(cell):
            return []
        if (value := _integer(cell)) and value in self._by_value and not _is_padded(cell):
            return [self._by_value[value]]
        if (match := _FLOAT_ID.fullmatch(cell)) and self._has_plain_ids:
            return [match[1]]
        listed = [name.strip() for name in _LIST_SEPARATOR.split(cell)]
        return listed if self.children.issuperset(listed) else [cell]


def _ids_by_value(children: list[str], parents: list[str]) -> dict[str, str]:
    """pandas writes the id `07` as `7.0` in a column with gaps. But section `1.0` is not chapter `1`."""
    values = {child: value for child in set(children) if (value := _integer(child))}
    for child, parent in zip(children, parents, strict=True):
        if child in values and not _FLOAT_ID.fullmatch(parent) and values[child] == _integer(parent):
            return {}
    uses = Counter(values.values())
    return {value: child for child, value in values.items() if uses[value] == 1}


def _integer(cell: str) -> str:
    """The whole number that the cell spells, in its shortest form, or nothing."""
    if not _NUMBER.fullmatch(cell):
        return ""
    value = Decimal(cell.replace(",", "."))
    return str(int(value)) if value == int(value) else ""


def _is_padded(cell: str) -> bool:
    """Leading zeros were written on purpose, so they are no other spelling of a child."""
    return cell.startswith("0") and cell[1:2].isdigit()
