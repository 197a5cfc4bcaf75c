"""Compiled graph rules against closed forms and published counts."""

import itertools
import math

import numpy as np
import pytest

import semc
from semc import limits
from semc.compiler.diagrams import diagram_of
from semc.compiler.machines.graphs import argument_order
from semc.compiler.machines.slots import visits_of


def edges_of(graph):
    return semc.array("e", len(graph.edges))


def count(rule):
    return semc.compile(rule).model_count


def complete(nodes, directed=False):
    pairs = (itertools.permutations if directed else itertools.combinations)(range(nodes), 2)
    return semc.graph(pairs, directed=directed)


def renumbered(graph, seed):
    rng = np.random.default_rng(seed)
    return semc.graph(rng.permutation(graph.nodes)[rng.permutation(graph.edges)], directed=False)


def tree_weight(graph, weights):
    """The matrix-tree theorem."""
    laplacian = np.zeros((graph.nodes, graph.nodes))
    for edge, weight in zip(graph.edges, weights, strict=True):
        laplacian[np.ix_(edge, edge)] += weight * np.array([[1, -1], [-1, 1]])
    return np.linalg.det(laplacian[1:, 1:])


@pytest.mark.parametrize("seed", range(4))
def test_spanning_trees_are_counted_and_weighed_as_the_matrix_tree_theorem_says(seed):
    rng = np.random.default_rng(seed)
    pairs = [(node, rng.integers(node)) for node in range(1, 12)]
    graph = semc.graph([*pairs, *(rng.choice(12, 2, replace=False) for _ in range(12))], parallel=True)
    alpha, logits = semc.compile(semc.spanning_tree(graph, edges_of(graph))), rng.normal(size=23)
    assert alpha.model_count == round(tree_weight(graph, np.ones(23)))
    expected = np.logaddexp(0, logits).sum() - np.log(tree_weight(graph, np.exp(logits)))
    assert alpha.loss(logits=logits) == pytest.approx(expected)


def test_a_complete_graph_has_cayleys_trees_and_the_known_connected_subgraphs():
    graph = complete(6)
    assert count(semc.spanning_tree(graph, edges_of(graph))) == 6**4
    assert count(semc.connected(graph, edges_of(graph))) == 26_704  # OEIS A001187


def test_matchings_are_domino_tilings_and_involutions():
    board, graph = semc.grid(8, 8), complete(8)
    assert count(semc.matching(board, edges_of(board), perfect=True)) == 12_988_816
    assert count(semc.matching(graph, edges_of(graph), perfect=True)) == 7 * 5 * 3
    assert count(semc.matching(graph, edges_of(graph))) == 764  # OEIS A000085


def test_directed_paths_follow_the_arrows():
    both_ways = semc.grid(5, 5, directed=True)
    assert count(semc.directed_path(both_ways, edges_of(both_ways), [0, 24])) == 8512  # OEIS A007764
    onward = semc.grid(6, 6).edges
    assert count(semc.directed_path(onward, semc.array("e", 60), [0, 35])) == math.comb(10, 5)
    with pytest.raises(semc.UnsatisfiableError):
        count(semc.directed_path(onward, semc.array("e", 60), [35, 0]))
    graph = complete(5, directed=True)
    free = semc.directed_path(graph, edges_of(graph), semc.array("end", 2, 5))
    assert count(free) == sum(math.perm(5, length) for length in range(2, 6))


def test_a_kings_paths_across_the_board():
    for side, paths in ((2, 5), (3, 235), (4, 96_371)):  # OEIS A140518
        graph = semc.grid(side, side, diagonals=True)
        assert count(semc.path(graph, edges_of(graph), [0, side * side - 1])) == paths


def test_the_longest_node_paths_are_the_snakes_of_oeis_a331968():
    for side, length in ((3, 7), (4, 11), (5, 17)):
        cell, end = semc.array("cell", side, side), semc.array("end", side, side)
        snakes = semc.compile(semc.node_path(semc.grid(side, side), cell, end), hidden=end)
        assert snakes.mode(logits=np.ones((side, side))).sum() == length


def test_node_paths_are_those_that_a_search_finds_with_no_shortcut():
    cells = list(itertools.product(range(4), range(6)))

    def touch(a, b):
        return max(abs(a[0] - b[0]), abs(a[1] - b[1])) <= 1

    def completions(walk):
        if walk[-1] == cells[-1]:
            return 1
        onward = (c for c in cells if touch(c, walk[-1]) and not any(touch(c, old) for old in walk[:-1]))
        return sum(completions([*walk, cell]) for cell in onward if cell != walk[-1])

    rule = semc.node_path(semc.grid(4, 6, diagonals=True), semc.array("cell", 4, 6), [0, 23])
    assert count(rule) == completions([(0, 0)])


def test_regions_of_a_grid_match_oeis_a059525():
    for side, regions in ((3, 218), (4, 11_506), (5, 2_301_877)):
        cell = semc.array("cell", side, side)
        assert count(semc.connected(semc.grid(side, side), nodes=cell) & semc.any(cell)) == regions


@pytest.mark.parametrize(
    ("graph", "widest"),
    [
        (semc.grid(4, 40), 5),
        (semc.grid(40, 4, diagonals=True), 6),
        (renumbered(semc.grid(6, 20), 0), 7),
        (renumbered(semc.grid(5, 20, diagonals=True), 1), 8),
        (semc.graph([(node, (node - 1) // 2) for node in range(1, 511)]), 9),
        (semc.graph([(0, leaf) for leaf in range(1, 100)]), 2),
    ],
)
def test_the_frontier_is_narrow_however_the_nodes_are_numbered(graph, widest):
    rule = semc.spanning_tree(graph, edges_of(graph))
    assert visits_of(rule, argument_order(rule))[1] <= widest


def test_a_map_with_walls_is_no_wider_than_one_without():
    graph, cell = semc.grid(5, 30, diagonals=True), semc.array("cell", 150)
    walled = [semc.FALSE if node % 7 == 3 else cell[node] for node in range(150)]
    sizes = []
    for nodes in (walled, cell):
        rule = semc.node_path(graph, nodes, [0, 149])
        sizes.append(len(diagram_of(rule, argument_order(rule)).decisions))
    assert 0 < sizes[0] < sizes[1] < 5000


def test_a_machine_that_grows_too_large_stops(monkeypatch):
    monkeypatch.setattr(limits, "DIAGRAM_NODES", limits.DIAGRAM_NODES._replace(most=20_000))
    graph, cell = semc.grid(20, 20), semc.array("cell", 400)
    for rule in (semc.spanning_tree(graph, edges_of(graph)), semc.node_path(graph, cell, [0, 399])):
        with pytest.raises(semc.LimitError, match="more than 20,000 decision nodes"):
            diagram_of(rule, argument_order(rule))
