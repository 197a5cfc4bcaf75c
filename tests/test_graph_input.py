"""Graphs as users give them, in YAML and from NetworkX, and the commands on their rules."""

import itertools
import pickle

import numpy as np
import pytest
from commands import run, run_json
from oracle import models
from samples import read
from valued import source_of

import semc
from semc.logic.rules import theory_of

TRIANGLE = "[[0, 1], [1, 2], [2, 0]]"


def text_of(*rules, graph=TRIANGLE, size=3):
    lines = "".join(f"  - {rule}\n" for rule in rules)
    return f"variables:\n  - x[{size}]\ngraphs:\n  g: {graph}\nconstraints:\n{lines}"


def chosen(theory):
    """Each model as a string of the numbers of its true variables."""
    return {"".join(str(i) for i, x in enumerate(state) if x) for state in models(theory)}


@pytest.mark.parametrize(
    ("rule", "graph", "expected"),
    [
        ("path(g, x, [0, 2])", TRIANGLE, {"01", "2"}),
        ("directed_path(g, x, [0, 2])", TRIANGLE, {"01"}),
        ("directed_path(g, x, 2, 0)", f"{{edges: {TRIANGLE}, directed: true}}", {"2"}),
        ("directed_path(g, x, [1, [1, 0, 0]])", "[[0, 1], [1, 0], [1, 2]]", {"1"}),
        ("node_path(g, x, [0, 2])", TRIANGLE, {"02"}),
        ("node_path(g, x, [0, 2])", "grid(1, 3, diagonals=true)", {"012"}),
        ("matching(g, x)", "grid(1, 4)", {"", "0", "1", "2", "02"}),
        ("matching(g, x, perfect=true)", "grid(1, 4)", {"02"}),
        ("matching(g, x, perfect=true)", "{edges: [[0, 1], [1, 2], [2, 3]], nodes: 5}", set()),
        ("spanning_tree(g, x)", "{edges: [[0, 1], [1, 0], [1, 2]], parallel: true}", {"02", "12"}),
        ("not spanning_tree(g, x)", TRIANGLE, {"", "0", "1", "2", "012"}),
        ("connected(g, x)", TRIANGLE, {"01", "02", "12", "012"}),
        ("connected(g, x)", f"graph({TRIANGLE}, nodes=4)", set()),
        ("connected(g, x, terminals=[0, 2])", "grid(1, 4)", {"01", "012"}),
        ("connected(g, nodes=x)", "grid(3, 1)", {"", "0", "1", "2", "01", "12", "012"}),
    ],
)
def test_rules_in_yaml_mean_what_they_say_and_print_as_they_read(rule, graph, expected):
    theory = source_of(text_of(rule, graph=graph)).theory
    assert chosen(theory) == expected
    assert chosen(source_of(text_of(repr(theory.rules[0].formula))).theory) == expected


@pytest.mark.parametrize(
    ("rules", "graph", "message"),
    [
        (["path(g, x, [0, 2])"], f"{{edges: {TRIANGLE}, directed: true}}", "this one is directed"),
        (["matching(g, x)"], "grid(2, 2, directed=true)", "this one is directed"),
        (["directed_path(g, x, [0, 3])"], "grid(1, 4)", "this one is undirected"),
        (["directed_path(g, x, [0, 2])", "connected(g, x)"], TRIANGLE, "line 7.*another as undirected"),
        (["spanning_tree(g, x)"], "[[0, 1], [1, 0], [1, 2]]", "listed twice"),
        (["directed_path(g, x, x)"], TRIANGLE, "which end is which"),
        (["directed_path(g, x, [1, 1])"], TRIANGLE, "two different nodes"),
        (["node_path(g, x, [0, 3])"], TRIANGLE, "from 0 to 2, not 3"),
        (["connected(g, x)"], "grid(1, 3)", r"write connected\(graph, nodes="),
        (["connected(g, x, nodes=x)"], TRIANGLE, "either edges"),
        (["matching(g, x, perfect=1)"], TRIANGLE, "perfect is true or false"),
        (["matching(g, x, true)"], TRIANGLE, r"edges, perfect=\.\.\."),
        (["matching(g, x, perfect=true, perfect=false)"], TRIANGLE, "given twice"),
        (["spanning_tree(x, g)"], TRIANGLE, "needs a graph first"),
        (["true"], "grid(2, 2, diagonal=true)", "did you mean 'diagonals'"),
        (["true"], "{edges: 'grid(2, 2)', directed: true}", "by itself"),
        (["true"], "{directed: true}", "no 'edges'"),
        (["true"], f"{{edges: {TRIANGLE}, nodes: 2}}", "at least 3 nodes"),
    ],
)
def test_mistakes_are_named(rules, graph, message):
    with pytest.raises(semc.InputError, match=message):
        source_of(text_of(*rules, graph=graph))


@pytest.mark.parametrize("rows", ["from,to\n0,1\n1,0\n1,2\n", "Roads\nTarget,Source\n1,0\n0,1\n2,1\n"])
def test_a_file_of_edges_can_be_directed(rows, tmp_path):
    (tmp_path / "roads.csv").write_text(rows)
    text = text_of("directed_path(g, x, [0, 2])", graph="{edges: roads.csv, directed: true}")
    assert chosen(read(tmp_path, "a.yaml", text).theory) == {"02"}


def test_a_grid_lists_its_edges_in_the_documented_order():
    edges = ((0, 1), (2, 3), (0, 2), (1, 3), (0, 3), (1, 2))
    assert semc.grid(2, 2, diagonals=True, directed=True).edges == (*edges, *(edge[::-1] for edge in edges))


def test_an_array_of_nodes_has_the_shape_of_its_grid():
    cell = semc.array("cell", 3, 2)
    rule = semc.node_path(semc.grid(2, 3, diagonals=True), cell.T, [0, 5])
    transposed = "[[cell[0,0], cell[1,0], cell[2,0]], [cell[0,1], cell[1,1], cell[2,1]]]"
    assert repr(rule) == f"node_path(grid(2, 3, diagonals=true), {transposed}, [0, 5])"
    with pytest.raises(semc.InputError, match=r"shape \[2, 3\].*shape \[3, 2\]"):
        semc.node_path(semc.grid(2, 3), cell, [0, 5])


def test_a_grids_node_is_a_number_or_a_row_and_a_column():
    graph, cell = semc.grid(2, 3), semc.array("cell", 2, 3)
    assert chosen(theory_of(semc.node_path(graph, cell, [(1, 0), [1, 1]]))) == {"34"}
    assert chosen(theory_of(semc.node_path(graph, cell, [[0, 0, 0], [1, 1, 0]]))) == {"34"}
    with pytest.raises(semc.InputError, match=r"no node \[0, 3\]"):
        semc.node_path(graph, cell, [(0, 0), (0, 3)])
    with pytest.raises(semc.InputError, match="as node numbers"):
        semc.node_path(semc.grid(2, 2), cell[:, :2], [(0, 0), (1, 1)])


@pytest.mark.parametrize("kind", ["Graph", "MultiGraph", "DiGraph", "MultiDiGraph"])
def test_networkx_agrees_about_its_own_graphs(kind):
    nx = pytest.importorskip("networkx")
    graph = getattr(nx, kind)([tuple(pair) for pair in ["cb", "ba", "ab", "bb", "ca", "ad", "db", "cb"]])
    edges, x = list(graph.edges), semc.array("x", graph.number_of_edges())
    subsets = [set(some) for size in range(len(edges) + 1) for some in itertools.combinations(edges, size)]

    def found(rule):
        alpha = semc.compile(rule)
        states = np.array([[edge in subset for edge in edges] for subset in subsets])
        assert alpha.model_count == alpha.satisfied(states).sum()
        return list(itertools.compress(subsets, alpha.satisfied(states)))

    def spanning(subset):
        part = nx.MultiGraph(edge[:2] for edge in subset)
        part.add_nodes_from(graph)
        return part

    right, wrong = (semc.directed_path, semc.path) if graph.is_directed() else (semc.path, semc.directed_path)
    number = {edge: x[index] for index, edge in enumerate(edges)}
    walks = found(right(graph, number.values(), ["c", "d"]))
    assert len(walks) == len(list(nx.all_simple_edge_paths(graph, "c", "d")))
    numbered = nx.convert_node_labels_to_integers(nx.create_empty_copy(graph))
    numbered.add_edges_from([(0, 1), (1, 2)])
    for given in (graph, numbered.edges(), numbered.edges([0, 1])):
        with pytest.raises(semc.InputError, match=r"this one is (un)?directed"):
            wrong(given, x, [0, 2])
    if not graph.is_directed():
        assert found(semc.spanning_tree(graph, x)) == [s for s in subsets if nx.is_tree(spanning(s))]
        assert found(semc.connected(graph, x)) == [s for s in subsets if nx.is_connected(spanning(s))]
        matchings = [s for s in subsets if max(degree for _, degree in spanning(s).degree) < 2]
        assert found(semc.matching(graph, x)) == matchings


def test_networkx_nodes_keep_their_names_and_numbers():
    nx = pytest.importorskip("networkx")
    x = semc.array("x", 4)
    assert chosen(theory_of(semc.node_path(nx.grid_2d_graph(2, 2), x, [(0, 0), (1, 1)]))) == {"013", "023"}
    assert chosen(theory_of(semc.node_path(nx.path_graph([3, 0, 2, 1]), x, [3, 2]))) == {"023"}
    assert chosen(theory_of(semc.node_path(nx.path_graph([4, 1, 3, 2]), x, [4, 3]))) == {"012"}
    by_name = dict(zip("dcba", x, strict=True))
    assert chosen(theory_of(semc.node_path(nx.path_graph("abcd"), by_name, ["a", "b"]))) == {"23"}
    with pytest.raises(semc.InputError, match="4 nodes, but node_path got 2"):
        semc.node_path(nx.path_graph("abcd"), x, {"a": x[0], "b": x[1]})
    with pytest.raises(semc.InputError, match="no node 'e'"):
        semc.node_path(nx.path_graph("abcd"), x, ["a", "e"])
    with pytest.raises(semc.InputError, match=r"no node \(2, 2\)"):
        semc.node_path(nx.grid_2d_graph(2, 2), x, [(0, 0), (2, 2)])


def test_the_commands_prove_compare_and_audit_graph_rules(tmp_path):
    def source(name, *rules):
        (tmp_path / name).write_text(text_of(*rules, graph="grid(3, 3)", size=12))
        return tmp_path / name

    tree, artifact = source("tree.yaml", "spanning_tree(g, x)"), tmp_path / "tree.semc"
    run("compile", tree, "-o", artifact)
    run("verify", artifact)
    assert pickle.loads(pickle.dumps(semc.load(artifact))).model_count == 192
    run("diff", tree, source("same.yaml", "connected(g, x)", "exactly(8, x)"))
    run("diff", tree, source("wider.yaml", "connected(g, x)"), status=1)
    clash = run("compile", source("clash.yaml", "x[0]", "matching(g, x)", "connected(g, x)"), status=1).output
    assert "matching(g, x)" in clash and "connected(g, x)" in clash

    rows = [[1] * 6 + [1, 1, 0, 0, 0, 0], [1] * 12]
    lines = [[f"x[{i}]" for i in range(12)], *rows]
    (tmp_path / "labels.csv").write_text("\n".join(",".join(map(str, line)) for line in lines))
    assert run_json("audit", tree, tmp_path / "labels.csv", status=1)["violating_rows"] == [2]
