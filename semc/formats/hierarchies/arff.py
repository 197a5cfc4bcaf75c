"""The rows of a hierarchical ARFF file, as features and labels."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semc import limits
from semc.errors import Place, suggestion
from semc.formats.hierarchies import arff_header
from semc.formats.hierarchies.classes import Hierarchy
from semc.formats.stored import read_stored

_MISSING = "?"
_UNKNOWN_LABEL = -1
_NUMERIC = ("numeric", "real", "integer")
_NO_FEATURE = ("string", "key", "date")
_SPARSE_ENTRY = re.compile(rf"\s*(\d{{1,9}})\s+({arff_header.QUOTED}|[^,]*?)\s*(?:,|$)")
_ROW_WEIGHT = re.compile(r",\s*\{[^{}]*\}$")

NumberedCells = list[tuple[int, str]]  # one attribute's value in each row, with the row's line


class ArffData(NamedTuple):
    features: NDArray[np.float64]  # (rows, features): NaN where missing; nominal attributes are one-hot
    feature_names: tuple[str, ...]
    classes: tuple[str, ...]
    edges: tuple[tuple[int, int], ...]  # (child, parent), as positions in `classes`
    labels: NDArray[np.int8]  # (rows, classes): 0 or 1, closed under ancestors; -1 where the class is `?`
    notes: tuple[str, ...]


def read_arff_data(path: Path) -> ArffData:
    file, lines = str(path), arff_header.content_lines(read_stored(path).text)
    attributes = arff_header.read_attributes(lines, file)
    written = list(lines)
    hierarchy = arff_header.declared_hierarchy(attributes, iter(written), file)
    hierarchy.check()
    limits.RESULT_VALUES.check(len(written) * (len(attributes) + len(hierarchy.classes)), Place(file))
    zeros = list(map(_omitted_value, attributes))
    rows = [(number, _values(line, zeros, Place(file, number))) for number, line in written]
    features: list[tuple[str, list[float]]] = []
    left_out = []
    for position, attribute in enumerate(attributes):
        column = [(number, values[position]) for number, values in rows]
        if attribute.is_hierarchy:
            labels = _labels(column, hierarchy)
        elif attribute.kind.lower().startswith(_NO_FEATURE):
            left_out.append(repr(attribute.name))
        else:
            features += _features(attribute, column, file)
    table = np.array([values for _, values in features], np.float64).reshape(len(features), len(rows))
    names = tuple(name for name, _ in features)
    notes = (f"{file}: left out text, keys and dates: {', '.join(left_out)}",) if left_out else ()
    return ArffData(table.T.copy(), names, tuple(hierarchy.classes), tuple(hierarchy.edges), labels, notes)


def _choices(attribute: arff_header.Attribute) -> list[str]:
    return arff_header.split_values(attribute.kind.strip("{}")) if attribute.kind.startswith("{") else []


def _omitted_value(attribute: arff_header.Attribute) -> str:
    """What a sparse row means by leaving the attribute out: 0, the first choice, or no class."""
    return arff_header.ROOT if attribute.is_hierarchy else next(iter(_choices(attribute)), "0")


def _values(line: str, omitted: list[str], place: Place) -> list[str]:
    if _ROW_WEIGHT.search(line):
        raise place.error("this row ends in a weight, and rows cannot be weighted: remove it")
    if line.startswith("{"):
        return _sparse_values(line, omitted, place)
    values = arff_header.split_values(line)
    if len(values) != len(omitted):
        raise place.error(f"expected {len(omitted)} values, and found {len(values)}")
    return values


def _sparse_values(line: str, omitted: list[str], place: Place) -> list[str]:
    """`{0 1.5, 3 a/b}`, in which attributes count from 0."""
    if not line.endswith("}"):
        raise place.error("a sparse row must end in '}'")
    entries, values, done = line[1:-1].strip(), omitted.copy(), 0
    while done < len(entries):
        if not (match := _SPARSE_ENTRY.match(entries, done)):
            raise place.error("expected a sparse row, such as {0 1.5, 3 a/b}")
        if int(match[1]) >= len(values):
            raise place.error(f"there is no attribute {match[1]}: they count from 0 to {len(values) - 1}")
        values[int(match[1])], done = arff_header.unquoted(match[2]), match.end()
    return values


def _features(
    attribute: arff_header.Attribute, column: NumberedCells, file: str
) -> list[tuple[str, list[float]]]:
    name, kind, line = attribute
    choices = _choices(attribute)
    if not choices and not kind.lower().startswith(_NUMERIC):
        raise Place(file, line).error(f"attribute {name!r} is {kind!r}, and must be numeric or nominal")
    parse = choices.index if choices else float
    values = []
    for number, cell in column:
        try:
            values.append(math.nan if cell == _MISSING else parse(cell))
        except ValueError:
            raise Place(file, number).error(f"{cell!r} is no value of {name!r}, which is {kind}") from None
    if not choices:
        return [(name, values)]
    return [
        (f"{name}={choice}", [value if math.isnan(value) else float(value == code) for value in values])
        for code, choice in enumerate(choices)
    ]


def _labels(column: NumberedCells, hierarchy: Hierarchy) -> NDArray[np.int8]:
    parents = hierarchy.parents()
    labels = np.zeros((len(column), len(parents)), np.int8)
    for row, (number, cell) in zip(labels, column, strict=True):
        if cell == _MISSING:
            row[:] = _UNKNOWN_LABEL
            continue
        stack = []
        for name in map(str.strip, cell.split("@")):
            if name in hierarchy.classes:
                stack.append(hierarchy.classes[name])
            elif name != arff_header.ROOT:
                hint = suggestion(name, hierarchy.classes)
                raise Place(hierarchy.file, number).error(f"unknown class {name!r}{hint}")
        while stack:
            if not row[member := stack.pop()]:
                row[member] = 1
                stack += parents[member]
    return labels
