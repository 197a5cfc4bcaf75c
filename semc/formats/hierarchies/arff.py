"""Hierarchical ARFF, the format of the Clus data sets."""

import csv
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semc import limits
from semc.errors import Place, suggestion
from semc.formats.hierarchies.classes import Hierarchy
from semc.formats.stored import read_stored

_ATTRIBUTE = re.compile(r"""@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(.*)""", re.IGNORECASE)
_HIERARCHICAL = "hierarchical"
_ROOT = "root"
_MISSING = "?"

Lines = Iterator[tuple[int, str]]


class ArffData(NamedTuple):
    features: NDArray[np.float64]  # (rows, features): NaN where missing; nominal attributes are one-hot
    feature_names: tuple[str, ...]
    classes: tuple[str, ...]
    edges: tuple[tuple[int, int], ...]  # (child, parent), as positions in `classes`
    labels: NDArray[np.uint8]  # (rows, classes): 0 or 1, closed under ancestors


class _Attribute(NamedTuple):
    name: str
    kind: str
    line: int

    @property
    def is_hierarchy(self) -> bool:
        return self.kind[: len(_HIERARCHICAL)].lower() == _HIERARCHICAL


def parse_arff_hierarchy(text: str, file: str) -> Hierarchy:
    return _hierarchy(_attributes(_lines(text), file), file)


def read_arff_data(path: Path) -> ArffData:
    file, lines = str(path), _lines(read_stored(path).text)
    attributes = _attributes(lines, file)
    hierarchy = _hierarchy(attributes, file)
    hierarchy.check()
    rows = [(number, _cells(line, Place(file, number))) for number, line in lines]
    for number, cells in rows:
        if len(cells) != len(attributes):
            raise Place(file, number).error(f"expected {len(attributes)} values, and found {len(cells)}")
    features: list[tuple[str, list[float]]] = []
    for position, attribute in enumerate(attributes):
        column = [(number, cells[position]) for number, cells in rows]
        if attribute.is_hierarchy:
            labels = _labels(column, hierarchy)
        else:
            features += _features(attribute, column, file)
    table = np.array([values for _, values in features], np.float64).reshape(len(features), len(rows))
    names = tuple(name for name, _ in features)
    return ArffData(table.T.copy(), names, tuple(hierarchy.classes), tuple(hierarchy.edges), labels)


def _lines(text: str) -> Lines:
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line and line[0] != "%":
            yield number, line


def _attributes(lines: Lines, file: str) -> list[_Attribute]:
    """Read up to and including the @DATA line."""
    attributes = []
    for number, line in lines:
        if match := _ATTRIBUTE.fullmatch(line):
            attributes.append(_Attribute(match[1].strip("'\""), match[2], number))
        elif line.lower().startswith("@data"):
            break
        elif not line.lower().startswith("@relation"):
            raise Place(file, number, 1, line).error("expected @RELATION, @ATTRIBUTE or @DATA")
    return attributes


def _hierarchy(attributes: list[_Attribute], file: str) -> Hierarchy:
    found = [attribute for attribute in attributes if attribute.is_hierarchy]
    if len(found) != 1:
        raise Place(file).error(f"expected one '@ATTRIBUTE class hierarchical' line, and found {len(found)}")
    _, kind, line = found[0]
    entries = [entry.strip() for entry in kind[len(_HIERARCHICAL) :].strip(" \t{}").split(",")]
    paths = [entry.split("/") for entry in entries if entry]
    if empty := next((path for path in paths if not all(path)), None):
        raise Place(file, line).error(f"{'/'.join(empty)!r} has an empty class name")
    hierarchy = Hierarchy(file)
    # The file does not say which form it has. Only a list of edges has pairs alone, and some from root.
    if all(len(path) == 2 for path in paths) and any(path[0] == _ROOT for path in paths):
        _add_edges(hierarchy, paths, line)
    else:
        limits.FILE_BYTES.check(
            sum(len(entry) * entry.count("/") // 2 for entry in entries), Place(file, line)
        )
        _add_paths(hierarchy, paths, line)
    return hierarchy


def _add_edges(hierarchy: Hierarchy, pairs: list[list[str]], line: int) -> None:
    for parent, child in pairs:
        if child == _ROOT:
            raise Place(hierarchy.file, line).error(f"the root cannot be a child, as in '{parent}/{child}'")
        if parent == _ROOT:
            hierarchy.add_class(child)
        else:
            hierarchy.add_class(parent)
            hierarchy.add_edge(child, parent, line)


def _add_paths(hierarchy: Hierarchy, paths: list[list[str]], line: int) -> None:
    """Listed classes keep their order, and ancestors that are only implied come after them."""
    names = ["/".join(path) for path in paths if path != [_ROOT]]
    for name in names:
        hierarchy.add_class(name)
    for name in names:
        parent = name.rpartition("/")[0]
        if parent and parent != _ROOT:
            if parent not in hierarchy.classes:
                names.append(parent)
            hierarchy.add_edge(name, parent, line)


def _cells(line: str, place: Place) -> list[str]:
    if line.startswith("{"):
        raise place.error("sparse rows are not supported: write every value")
    try:
        row = next(csv.reader([line], quotechar='"' if '"' in line else "'", skipinitialspace=True))
    except csv.Error as error:
        raise place.error(str(error)) from None
    return [cell.strip() for cell in row]


def _features(
    attribute: _Attribute, column: list[tuple[int, str]], file: str
) -> list[tuple[str, list[float]]]:
    name, kind, line = attribute
    nominal = kind.startswith("{")
    if not nominal and not kind.lower().startswith(("numeric", "real", "integer")):
        raise Place(file, line).error(f"attribute {name!r} is {kind!r}, and must be numeric or nominal")
    choices = _cells(kind.strip("{}"), Place(file, line)) if nominal else []
    parse = choices.index if nominal else float
    values = []
    for number, cell in column:
        try:
            values.append(math.nan if cell == _MISSING else parse(cell))
        except ValueError:
            raise Place(file, number).error(f"{cell!r} is no value of {name!r}, which is {kind}") from None
    if not nominal:
        return [(name, values)]
    return [
        (f"{name}={choice}", [value if math.isnan(value) else float(value == code) for value in values])
        for code, choice in enumerate(choices)
    ]


def _labels(column: list[tuple[int, str]], hierarchy: Hierarchy) -> NDArray[np.uint8]:
    parents: list[list[int]] = [[] for _ in hierarchy.classes]
    for child, parent in hierarchy.edges:
        parents[child].append(parent)
    labels = np.zeros((len(column), len(parents)), np.uint8)
    for row, (number, cell) in zip(labels, column, strict=True):
        stack = []
        for name in map(str.strip, cell.split("@")):
            if name in hierarchy.classes:
                stack.append(hierarchy.classes[name])
            elif name != _ROOT:
                hint = suggestion(name, hierarchy.classes)
                raise Place(hierarchy.file, number).error(f"unknown class {name!r}{hint}")
        while stack:
            if not row[member := stack.pop()]:
                row[member] = 1
                stack += parents[member]
    return labels
