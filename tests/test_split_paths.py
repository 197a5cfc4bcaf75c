"""Paths that are cut into flows, against the whole circuit."""

import itertools

import numpy as np
import pytest

import semc
from semc.api import theory_from
from semc.logic.connectivity import run_forwards
from semc.logic.evaluate import formulas_hold
from semc.logic.formula import Variable
from semc.split.flows import as_flow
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
    forwards = run_forwards(graph, args[:8], args[8:13], args[13:])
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


@pytest.mark.parametrize("kind", small_paths())
def test_a_flow_holds_on_just_the_paths(kind):
    theory = theory_from(path := small_paths()[kind])
    variables = Variables(theory)
    flow = semc.all(as_flow(path, variables))
    helpers = variables.with_helpers()
    states = np.array(list(itertools.product([False, True], repeat=len(theory.columns))))
    defined = formulas_hold(list(helpers.indicator_formulas().values()), theory.columns, states).T
    is_path, flows = formulas_hold([path, flow], helpers.columns, np.hstack([states, defined]))
    assert is_path.any() and flows[is_path].all() and not flows[~is_path].any()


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
