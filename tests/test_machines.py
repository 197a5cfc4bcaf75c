import itertools

import numpy as np
import pytest

import semc
from semc import limits
from semc.api import theory_from
from semc.compiler.diagrams import diagram_of
from semc.compiler.machines.frontier import distinct_rows
from semc.learn.fuzzy import FuzzyPenalty
from semc.logic.formula import Graph


def accepts(diagram, args):
    node = diagram.root
    while node > 1:
        (argument,), children = diagram.decisions[node - 2]
        node = children[args[argument]]
    return bool(node)


def paths_counted(graph, ends):
    """In a sweep along the nodes. Every argument matters to a path, so none is skipped."""
    formula = semc.path(graph, semc.array("e", len(graph.edges)), ends)
    touched = [*map(sorted, graph.edges), *([node] for node in range(graph.nodes))]
    diagram = diagram_of(formula, sorted(range(len(touched)), key=touched.__getitem__))
    counts = [0, 1]
    for _, children in diagram.decisions:
        counts.append(sum(counts[child] for child in children))
    return counts[diagram.root]


@pytest.mark.parametrize(
    ("side", "count"), [*enumerate([2, 12, 184, 8512, 1_262_816, 575_780_564, 789_360_053_252], 2)]
)
def test_corner_paths_match_oeis_a007764(side, count):
    assert paths_counted(semc.grid(side, side), [0, side * side - 1]) == count


@pytest.mark.parametrize("nodes", range(2, 9))
def test_paths_in_a_complete_graph_are_half_the_arrangements(nodes):
    graph = Graph(nodes, tuple(itertools.combinations(range(nodes), 2)))
    arrangements = sum(len(list(itertools.permutations(range(nodes), k))) for k in range(2, nodes + 1))
    assert paths_counted(graph, semc.array("end", nodes)) == arrangements // 2


def test_a_path_past_the_node_limit_is_refused_in_the_callers_process(monkeypatch):
    monkeypatch.setattr(limits, "DIAGRAM_NODES", limits.DIAGRAM_NODES._replace(most=20_000))
    with pytest.raises(semc.LimitError, match="more than 20,000 decision nodes"):
        FuzzyPenalty(theory_from(semc.path(semc.grid(20, 20), semc.array("e", 760), [0, 399])))


@pytest.mark.parametrize("width", [0, 1, 8, 19])
def test_distinct_rows_finds_the_kinds_that_sorting_does(width):
    rows = np.random.default_rng(width).choice(np.array([0, 128], np.uint8), (3000, width), p=[0.9, 0.1])
    kept, numbers = distinct_rows(rows)
    assert (rows[kept][numbers] == rows).all() and len(kept) == len(set(map(bytes, rows)))
