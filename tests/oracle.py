"""Meaning by enumeration, sharing no logic with semc, and random theories to hold against it."""

from itertools import combinations, product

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
    SimplePath,
    Variable,
    Xor,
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
        case SimplePath():
            edges = formula.graph.edges
            chosen = [edge for edge, arg in zip(edges, args, strict=False) if arg]
            return _is_path(chosen, [node for node, arg in enumerate(args[len(edges) :]) if arg])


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
def _compounds(draw, parts):
    op = draw(st.sampled_from([Not, And, Or, Xor, Implies, Iff, Linear, SimplePath]))
    size = {Not: 1, Implies: 2, Iff: 2}.get(op) or draw(st.integers(1, 5))
    if op is Linear:
        weights = draw(st.just([1] * size) | st.lists(st.integers(-4, 5), min_size=size, max_size=size))
        low = draw(st.integers(-3, 4))
        data = Bounds(tuple(weights), low, low + draw(st.integers(0, 5)))
        return Linear([draw(parts) for _ in range(size)], data)
    if op is SimplePath:
        nodes = draw(st.integers(2, 4))
        pairs = st.sampled_from(list(combinations(range(nodes), 2)))
        data = Graph(nodes, tuple(draw(st.lists(pairs, min_size=1, max_size=5, unique=True))))
        args = [draw(parts) for _ in data.edges]
        fixed = draw(st.none() | pairs)
        ends = [draw(parts) if fixed is None else (FALSE, TRUE)[node in fixed] for node in range(nodes)]
        return SimplePath(args + ends, data)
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
