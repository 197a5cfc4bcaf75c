"""Meaning by enumeration, sharing no logic with semc, and random theories to hold against it."""

from itertools import combinations, permutations, product

from hypothesis import strategies as st

from semc.logic.formula import (
    FALSE,
    TRUE,
    And,
    Bounds,
    Graph,
    Iff,
    Implies,
    Linear,
    Not,
    Or,
    Variable,
    Xor,
)
from semc.logic.graph_rules import (
    GRAPH_RULES,
    Connected,
    DirectedPath,
    GraphRule,
    NodePath,
    Region,
    SimplePath,
    SpanningTree,
)
from semc.logic.signature import Signature
from semc.logic.theory import Clauses, Rule, Theory


def models(theory):
    """The theory's models over its shown variables, as sorted tuples of 0 and 1."""
    names = theory.signature.outputs + theory.signature.hidden
    clauses = list(theory.clauses)
    found = set()
    for state in product((0, 1), repeat=len(names)):
        if all(any(state[abs(literal) - 1] == (literal > 0) for literal in clause) for clause in clauses):
            values, known = dict(zip(names, state, strict=True)), {}
            if all(holds(rule.formula, values, known) for rule in theory.rules):
                found.add(state[: len(theory.signature.outputs)])
    return sorted(found)


def holds(formula, values, known=None):
    """Whether the formula is true when each variable has the value under its name."""
    known = {} if known is None else known
    if id(formula) not in known:
        known[id(formula)] = _apply(formula, [holds(arg, values, known) for arg in formula.args], values)
    return known[id(formula)]


def _apply(formula, args, values):
    match formula:
        case Variable():
            return bool(values[formula.name])
        case Not():
            return not args[0]
        case And():
            return all(args)
        case Or():
            return any(args)
        case Xor():
            return sum(args) % 2 == 1
        case Implies():
            return not args[0] or args[1]
        case Iff():
            return args[0] == args[1]
        case Linear():
            weights, low, high = formula.bounds
            return low <= sum(weight * arg for weight, arg in zip(weights, args, strict=True)) <= high
        case GraphRule():
            return graph_rule_holds(type(formula), formula.graph, args)


def graph_rule_holds(kind, graph, args):
    if kind in (NodePath, Region):
        edges = [(u, v) for u, v in graph.edges if args[u] and args[v]]
    else:
        edges = [edge for edge, arg in zip(graph.edges, args, strict=False) if arg]
        args = args[len(graph.edges) :]
    first, second = (
        [node for node, arg in enumerate(block) if arg]
        for block in (args[: graph.nodes], args[graph.nodes :])
    )
    if kind is SimplePath:
        return _is_path(edges, first)
    if kind is DirectedPath:
        return len(first) == len(second) == 1 and _is_directed_path(edges, first[0], second[0])
    if kind is NodePath:
        return set(first) == {node for edge in edges for node in edge} and _is_path(edges, second)
    if kind is SpanningTree:
        return len(edges) == graph.nodes - 1 and _are_joined(edges, range(graph.nodes))
    assert kind in (Connected, Region)
    return _are_joined(edges, first)


def _are_joined(edges, nodes):
    reached = set(nodes[:1])
    for _ in edges:
        reached |= {node for edge in edges if reached & set(edge) for node in edge}
    return reached >= set(nodes)


def _is_directed_path(edges, source, target):
    onward, visited = dict(edges), [source]
    while visited[-1] != target and visited[-1] in onward:
        visited.append(onward.pop(visited[-1]))
    return visited[-1] == target and len(set(visited)) == len(visited) == len(edges) + 1 > 1


def _is_path(edges, ends):
    """Whether a walk from one end, with never a choice to make, uses every edge and stops at the other."""
    if len(ends) != 2:
        return False
    here = ends[0]
    while here != ends[1]:
        onward = [edge for edge in edges if here in edge]
        if len(onward) != 1:
            return False
        edges.remove(onward[0])
        here = sum(onward[0]) - here
    return not edges


def _names(count):
    return tuple(f"x{number}" for number in range(1, count + 1))


@st.composite
def cnf_theories(draw, max_variables=8, hidden=False):
    """Random clauses, repeated literals and tautologies among them. With `hidden`, some are projected."""
    count = draw(st.integers(1, max_variables))
    literals = st.sampled_from([sign * number for number in range(1, count + 1) for sign in (1, -1)])
    clauses = draw(st.lists(st.lists(literals, min_size=1, max_size=4), max_size=2 * count))
    shown = draw(st.integers(1, count)) if hidden else count
    names = _names(count)
    return Theory(
        Signature(names[:shown], hidden=names[shown:]), Clauses.of(clauses, range(2, len(clauses) + 2))
    )


@st.composite
def graph_rules(draw, parts_at, most_nodes=4, most_edges=5):
    """Of any kind, on a graph that may repeat edges. `parts_at(i)` is the strategy for argument i."""
    kind, nodes = draw(st.sampled_from(list(GRAPH_RULES.values()))), draw(st.integers(2, most_nodes))
    pairs = st.sampled_from(list((permutations if kind.has_edges else combinations)(range(nodes), 2)))
    edges = draw(st.lists(pairs, min_size=1, max_size=most_edges, unique=not kind.has_edges))
    args = [draw(parts_at(i)) for i in range(kind.has_edges * len(edges) + kind.node_blocks * nodes)]
    if kind not in (SpanningTree, Region) and (ends := draw(st.none() | pairs)):
        fixed = [ends[:1], ends[1:]] if kind is DirectedPath else [ends]
        args[-len(fixed) * nodes :] = [(FALSE, TRUE)[node in own] for own in fixed for node in range(nodes)]
    return kind(args, Graph(nodes, tuple(edges), kind.is_directed))


@st.composite
def _compounds(draw, parts):
    op = draw(st.sampled_from([Not, And, Or, Xor, Implies, Iff, Linear, GraphRule]))
    size = {Not: 1, Implies: 2, Iff: 2}.get(op) or draw(st.integers(1, 5))
    if op is Linear:
        weights = draw(st.just([1] * size) | st.lists(st.integers(-4, 5), min_size=size, max_size=size))
        low = draw(st.integers(-3, 4))
        data = Bounds(tuple(weights), low, low + draw(st.integers(0, 5)))
        return Linear([draw(parts) for _ in range(size)], data)
    if op is GraphRule:
        return draw(graph_rules(lambda _: parts))
    return op([draw(parts) for _ in range(size)])


@st.composite
def theories(draw, max_variables=8):
    """Random rules over every operator, which share sub-formulas."""
    names = _names(draw(st.integers(1, max_variables)))
    variables = [Variable(name) for name in names]
    pool = [*variables, *variables, *(~variable for variable in variables), TRUE, FALSE]
    for _ in range(size := draw(st.integers(1, 6))):
        pool.append(draw(_compounds(st.integers(0, len(pool) - 1).map(pool.__getitem__))))
    roots = pool[-draw(st.integers(1, min(size, 3))) :]
    return Theory(
        Signature(names), rules=tuple(Rule(f"rule{i}", root, i + 1) for i, root in enumerate(roots))
    )
