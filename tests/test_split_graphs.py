"""Graph rules that are cut into flows and bands, against the whole circuit."""

import itertools

import numpy as np
import pytest

import semc
from semc import limits
from semc.api import theory_from
from semc.logic.connectivity import run_forwards
from semc.logic.evaluate import formulas_hold
from semc.logic.formula import Variable
from semc.logic.topology import central_node, layers_of, neighbours_of, sparse_cycles
from semc.split.bands import Bands
from semc.split.flows import as_flow
from semc.split.plan import plan_of
from semc.split.variables import Variables

SQUARES, KINGS = semc.grid(2, 3), semc.grid(3, 3, diagonals=True)


def test_every_path_is_followed_from_its_source():
    graph = semc.graph([(0, 1), (2, 1), (2, 3), (0, 3), (1, 3), (4, 2), (4, 0), (1, 4)])
    walks = [walk for size in range(2, 6) for walk in itertools.permutations(range(5), size)]
    walks = [w for w in walks if all({a, b} in map(set, graph.edges) for a, b in itertools.pairwise(w))]
    steps = [set(itertools.pairwise(walk)) for walk in walks]
    there, back = (np.array([[e[::way] in own for e in graph.edges] for own in steps]) for way in (1, -1))
    states = np.hstack([there | back, *(np.eye(5, dtype=bool)[[w[at] for w in walks]] for at in (0, -1))])
    args = [Variable(str(column)) for column in range(18)]
    forwards = run_forwards(graph, args[:8], args[8:13])
    found = formulas_hold(forwards, {arg.name: column for column, arg in enumerate(args)}, states).T
    assert len(walks) > 100 and np.array_equal(found & (there | back), there)


def small_paths():
    edge, cell, end = semc.array("edge", 7), semc.array("cell", 9), semc.array("end", 6)
    return {
        "fixed ends": semc.path(SQUARES, edge, [5, 0]),
        "free ends": semc.path(SQUARES, edge, end),
        "one free end": semc.path(SQUARES, [*edge[:6], semc.TRUE], [*end[:3], True, False, end[5]]),
        "nodes": semc.node_path(KINGS, [*cell[:4], semc.FALSE, *cell[5:]], [0, 8]),
        "nodes, free ends": semc.node_path(KINGS, cell, [*end, False, False, False]),
    }


def truths(rule, cut):
    """Of the rule, and of all the formulas that `cut` makes of it, in every state."""
    theory = theory_from(rule)
    variables = Variables(theory)
    pieces = semc.all(cut(rule, variables))
    helpers = variables.with_helpers()
    states = np.array(list(itertools.product([False, True], repeat=len(theory.columns))))
    defined = formulas_hold(list(helpers.indicator_formulas().values()), theory.columns, states).T
    return formulas_hold([rule, pieces], helpers.columns, np.hstack([states, defined]))


@pytest.mark.parametrize("kind", small_paths())
def test_a_flow_holds_on_just_the_paths(kind):
    is_path, flows = truths(small_paths()[kind], as_flow)
    assert is_path.any() and np.array_equal(flows, is_path)


def random_graph(rng, nodes, edges):
    """With parallel edges, and often in several pieces."""
    return semc.graph([rng.choice(nodes, 2, replace=False) for _ in range(edges)], nodes=nodes, parallel=True)


def test_a_flow_holds_on_every_tree():
    rng, trees = np.random.default_rng(0), 0
    for graph in [semc.grid(3, 3), *(random_graph(rng, 7, 12) for _ in range(20))]:
        is_tree, flows = truths(semc.spanning_tree(graph, semc.array("x", 12)), as_flow)
        assert flows[is_tree].all() and flows.sum() <= 2 * is_tree.sum()
        trees += is_tree.sum()
    assert trees > 1000


@pytest.mark.parametrize("kind", ["all", "terminals", "chosen terminals", "nodes"])
def test_bands_hold_wherever_the_rule_does_and_the_widest_only_there(kind):
    rng, x = np.random.default_rng(1), semc.array("x", 13)
    for graph in [semc.grid(4, 2), *(random_graph(rng, 8, 10) for _ in range(8))]:
        terminals = {"terminals": [0, 3, 7], "chosen terminals": [x[10], False, x[11], *[False] * 4, x[12]]}
        rule = semc.connected(graph, x[:10], terminals=terminals.get(kind))
        if kind == "nodes":
            rule = semc.connected(graph, nodes=x[:8])
        for width in (1, 2, 3, 8):

            def banded(rule, variables, width=width):
                bands = Bands(rule, variables)
                return [*bands.definitions, *bands.of_width(width)]

            holds, bands_hold = truths(rule, banded)
            assert bands_hold[holds].all() and (width < 8 or not bands_hold[~holds].any())


def test_sparse_cycles_are_each_found_once():
    assert len(list(sparse_cycles(neighbours_of(semc.grid(4, 5)), 6))) == 3 * 3 + 2 * 4  # the dominoes
    assert len(list(sparse_cycles(neighbours_of(semc.graph(itertools.combinations(range(5), 2))), 5))) == 12


def test_the_layers_of_a_grid_are_its_rows_and_its_centre_is_in_the_middle():
    for diagonals in (False, True):
        neighbours = neighbours_of(semc.grid(7, 7, diagonals=diagonals))
        assert layers_of(neighbours) == np.arange(49).reshape(7, 7).tolist()
    assert central_node(neighbours_of(semc.grid(7, 7))) == 24


@pytest.mark.parametrize("kind", ["tree", "optional tree", "connected", "terminals", "blob"])
def test_joined_nodes_cost_nothing_and_their_loss_is_near_the_true_one(kind):
    graph, x, rng = semc.grid(6, 6), semc.array("x", 60), np.random.default_rng(0)
    rule, error = {
        "tree": (semc.spanning_tree(graph, x), 0.1),
        "optional tree": (semc.implies(semc.array("c", 1)[0], semc.spanning_tree(graph, x)), 0.2),
        "connected": (semc.connected(graph, x), 0.25),
        "terminals": (semc.connected(graph, x, terminals=[0, 5, 30, 35]), 0.4),
        "blob": (semc.connected(semc.grid(7, 7), nodes=semc.array("x", 49)), 0.1),
    }[kind]
    whole, split = semc.compile(rule), semc.compile(rule, split=True, whole_work=0, part_edges=300)
    wishes = np.full(len(whole.variables), -1.2 if kind == "blob" else 0.0)
    wishes[np.array(whole.variables) == "c[0]"] = 99
    models = whole.sample(20, logits=wishes, seed=0)
    z = 4 * (2 * models - 1) + 2 * rng.normal(size=models.shape)
    assert len(split.artifact.parts.uses) > 3
    np.testing.assert_allclose(split.loss(probs=models), 0, atol=1e-9)
    assert (split.lower_bound(logits=z) <= whole.loss(logits=z) + 1e-9).all()
    assert np.abs(split.loss(logits=z) / whole.loss(logits=z) - 1).mean() < error


@pytest.mark.parametrize("kind", ["tree", "path"])
def test_a_graph_too_large_for_a_flow_is_cut_all_the_same(kind, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION", limits.Limit(100, "terms"))
    graph, x = semc.grid(7, 7), semc.array("x", 84)
    rule = semc.spanning_tree(graph, x) if kind == "tree" else semc.path(graph, x, [0, 48])
    plan = plan_of(theory_from(rule), part_edges=0, describe=lambda detail: None)
    assert len(plan.parts) > 3 and not plan.helpers.indicated


@pytest.mark.parametrize("kind", ["edges", "nodes", "given ends"])
def test_the_loss_of_a_split_path_is_close_under_costs(kind):
    graph, rng = semc.grid(7, 7, diagonals=kind == "nodes"), np.random.default_rng(0)
    x, end = semc.array("x", 49 if kind == "nodes" else 84), semc.array("end", 49)
    rule = (semc.node_path if kind == "nodes" else semc.path)(
        graph, x, end if kind == "given ends" else [0, 48]
    )
    whole, split = semc.compile(rule), semc.compile(rule, split=True, whole_work=0, part_edges=100)
    query = {"logits": -rng.uniform(1, 10, (8, len(whole.variables)))}
    if kind == "given ends":
        query["given"] = {"end": np.isin(np.arange(49), [6, 36]).astype(int)}
    assert len(split.artifact.parts.uses) > 10
    np.testing.assert_allclose(split.loss(**query), whole.loss(**query), rtol=0.1)
    assert np.abs(split.marginals(**query) - whole.marginals(**query)).mean() < 0.04
