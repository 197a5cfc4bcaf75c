"""Shortest paths between two nodes of a 4×4 grid from which some edges are removed."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from semc.errors import Place
from semc.formats.stored import read_stored
from semc.formats.tables.examples import Examples, numbered
from semc.logic import graph_builders
from semc.logic.declarations import array
from semc.logic.graphs import grid
from semc.train.config import DataConfig
from semc.train.data.data_set import DataSet

_GRID = grid(4, 4)
_EDGES, _NODES = len(_GRID.edges), 16
_REMOVED = 8
_PAIRS_PER_GRAPH = 5

Example = tuple[list[int], list[int], list[int]]  # removed edges, ends, the path's edges


def data_set(config: DataConfig) -> DataSet:
    if config.path:
        examples = _read(config.path)
    else:
        examples = list(islice(_generate(np.random.default_rng(config.seed)), config.rows))
    present, states = np.ones((len(examples), _EDGES)), np.zeros((len(examples), _EDGES + _NODES), np.int8)
    for row, (removed, ends, path) in enumerate(examples):
        present[row, removed] = 0
        states[row, [*path, *(_EDGES + end for end in ends)]] = 1
    by_graph = config.group == "graph" or not config.path
    rows = Examples(
        str(config.path or "the generated paths"),
        numbered("present", _EDGES),
        present,
        numbered("edge", _EDGES) + numbered("end", _NODES),
        states,
        np.unique(present, axis=0, return_inverse=True)[1] if by_graph else None,
    )
    route = graph_builders.path(_GRID, array("edge", _EDGES), array("end", _NODES))
    return DataSet(rows, {"route": route}, evidence=("end",))


def _read(path: Path) -> list[Example]:
    examples = []
    for number, line in enumerate(read_stored(path).text.split("\n"), 1):
        if not line.strip():
            continue
        place = Place(str(path), number)
        try:
            removed, ends, label = (
                [int(word) for word in field.split("-")] if field.strip() else []
                for field in line.split(",")[:3]
            )
        except ValueError:
            raise place.error("expected removed edges, two ends and a path, as in 3-7,0-2,0-1") from None
        if len(set(ends)) != 2 or max(ends) >= _NODES:
            raise place.error(f"the ends must be two different nodes from 0 to {_NODES - 1}")
        if max(removed + label, default=0) >= _EDGES:
            raise place.error(f"edges are numbered from 0 to {_EDGES - 1}")
        examples.append((removed, ends, label))
    if not examples:
        raise Place(str(path)).error("the file has no rows")
    return examples


def _generate(rng: np.random.Generator) -> Iterator[Example]:
    while True:
        removed = rng.choice(_EDGES, _REMOVED, replace=False).tolist()
        for _ in range(_PAIRS_PER_GRAPH):
            ends = sorted(rng.choice(_NODES, 2, replace=False).tolist())
            if path := _shortest_path(removed, *ends):
                yield removed, ends, path


def _shortest_path(removed: list[int], start: int, goal: int) -> list[int] | None:
    """Of equally short paths, the one that takes lower-numbered edges first."""
    paths: dict[int, list[int]] = {start: []}
    queue = deque([start])
    while queue:
        node = queue.popleft()
        for edge, pair in enumerate(_GRID.edges):
            if node in pair and edge not in removed and (other := sum(pair) - node) not in paths:
                paths[other] = [*paths[node], edge]
                queue.append(other)
    return paths.get(goal)
