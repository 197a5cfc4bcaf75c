"""Whether a circuit's marks count what the scores' formulas do, and whether two theories' scores agree."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

from semc.circuit.circuit import AND, Circuit, column_of
from semc.logic.formula import Bounds
from semc.logic.signature import Score, Signature
from semc.logic.theory import Last, Tally, Theory, Transitions
from semc.proof.encoding import formula_symbols, leaf_symbols
from semc.proof.meaning import Side, counterexample, solver_over
from semc.proof.numbers import count_within
from semc.proof.solver import FALSE, TRUE, Solver, Symbols
from semc.proof.summaries import MOST_SUMS, marks_count

_Surplus = frozenset[tuple[int, int]]  # for each weight, its marks less its formulas, where that is not 0
_Table = dict[frozenset[int], _Surplus]


def marks_agree(side: Side, space: Signature, name: str) -> bool:
    """Whether every model of a certified circuit marks each weight of a score as often as it counts."""
    circuit, theory = side.circuit, side.theory
    assert circuit is not None
    score, counts = theory.signature.scores[name], theory.scores[name].counts
    marks = {node: weight for node, weight in circuit.marks.tolist() if score.start <= weight < score.stop}
    indicator_leaves = range(circuit.leaves - 2 * theory.signature.indicators, circuit.leaves)
    if not isinstance(counts, Tally) and marks.keys().isdisjoint(indicator_leaves):
        return _agree_gate_by_gate(circuit, marks, _neighbours(theory.signature, counts, score.start))
    marked: list[list[int]] = [[] for _ in range(score.start, score.stop)]
    for node, weight in marks.items():
        marked[weight - score.start].append(node)
    if isinstance(counts, Tally) and len(marked) <= MOST_SUMS:
        own = {name: column for name, column in theory.columns.items() if column < circuit.variables}
        if all(marks_count(circuit, *pair, own) for pair in zip(marked, counts.formulas, strict=True)):
            return True

    solver, shared = solver_over(space)
    symbols = side.require(solver, shared)
    columns = [symbols[column] for column in theory.signature.names[: circuit.variables]]
    on_leaves = all(node < circuit.leaves for node in marks)
    is_visited = leaf_symbols(columns) if on_leaves else _visits(solver, circuit, columns)
    visits = [[is_visited[node] for node in nodes] for nodes in marked]
    return _counts_agree(solver, visits, counted_symbols(solver, theory, name, symbols))


def differing_scores(a: Side, b: Side, space: Signature) -> list[str]:
    """Those that one side lacks, or that differ in their weights or in what they count in a shared model."""
    ours, theirs = a.theory.signature.scores, b.theory.signature.scores
    alike = [name for name in ours if name in theirs and _weights(ours[name]) == _weights(theirs[name])]
    same = {name for name in alike if _read_the_same_array(a.theory, b.theory, name)}
    if open_names := [name for name in alike if name not in same]:
        solver, shared = solver_over(space)
        sides = [(side.theory, side.require(solver, shared)) for side in (a, b)]
        for name in open_names:
            first, second = (counted_symbols(solver, theory, name, symbols) for theory, symbols in sides)
            if _counts_agree(solver, first, second):
                same.add(name)
    return [name for name in {**ours, **theirs} if name not in same]


def _weights(score: Score) -> tuple[object, ...]:
    return score.shape, score.default, score.is_cost


def _read_the_same_array(a: Theory, b: Theory, name: str) -> bool:
    counts = a.scores[name].counts
    if isinstance(counts, Tally) or counts != b.scores[name].counts:
        return False
    first, second = (theory.signature.declarations[counts.declaration] for theory in (a, b))
    return (first.shape, first.values) == (second.shape, second.values)


def _neighbours(signature: Signature, counts: Transitions | Last, start: int) -> dict[tuple[int, int], int]:
    """The weight that counts each pair of true columns. A column that counts alone is paired with itself."""
    array = signature.declarations[counts.declaration]
    columns = np.arange(array.start, array.stop).reshape(array.shape[0], -1).tolist()
    values = range(len(columns[0]))
    if isinstance(counts, Transitions):
        return {
            (columns[position][i], columns[position + 1][j]): start + i * len(values) + j
            for position, i, j in product(range(len(columns) - 1), values, values)
        }
    pairs = {(column, column): start + i for i, column in enumerate(columns[-1])}
    if array.first_end is not None:
        for next_end, row in enumerate(columns[:-1], array.first_end + 1):
            pairs |= {(column, next_end): start + i for i, column in enumerate(row)}
    return pairs


def _agree_gate_by_gate(circuit: Circuit, marks: dict[int, int], pairs: dict[tuple[int, int], int]) -> bool:
    """From the leaves up, the surplus of marks over pairs in each node's models.

    What a model can still add depends only on its true columns that have a partner outside the node.
    So models that share those must share their surplus, and at the root it must be nothing.
    """
    partners: dict[int, int] = defaultdict(int)  # as bits
    for a, b in pairs:
        partners[a] |= 1 << b
        partners[b] |= 1 << a
    gates = circuit.gates.tolist()
    last_use = {
        child: node for node, (_, *children) in enumerate(gates, circuit.leaves) for child in children
    }
    last_use[circuit.root] = circuit.nodes
    nothing: frozenset = frozenset()
    known: dict[int, tuple[int, _Table]] = {}  # each node's scope as bits, and its table
    for node in range(circuit.nodes):
        own = [(marks[node], 1)] if node in marks else []
        if node < circuit.leaves:
            column = column_of(node)
            is_true = node % 2 == 0 and column in partners
            scope = 1 << column if column in partners else 0
            own += [(pairs[column, column], -1)] if is_true and (column, column) in pairs else []
            is_open = is_true and partners[column] != scope
            entries = [(frozenset([column]) if is_open else nothing, nothing)] if node else []
        else:
            kind, *children = gates[node - circuit.leaves]
            (left_scope, left), (right_scope, right) = (known[child] for child in children)
            scope = left_scope | right_scope
            entries = (
                [*_joined(left, right, scope, pairs, partners)]
                if kind == AND
                else [*left.items(), *right.items()]
            )
            for child in children:
                if last_use[child] == node:
                    known.pop(child, None)
        table: _Table = {}
        for open_columns, surplus in entries:
            surplus = _plus(surplus, own)
            if table.setdefault(open_columns, surplus) != surplus:
                return False
        known[node] = scope, table
    return not any(known[circuit.root][1].values())


def _joined(
    left: _Table, right: _Table, scope: int, pairs: dict[tuple[int, int], int], partners: dict[int, int]
) -> Iterator[tuple[frozenset[int], _Surplus]]:
    for (ours, our_surplus), (theirs, their_surplus) in product(left.items(), right.items()):
        met = [pair for a, b in product(ours, theirs) for pair in ((a, b), (b, a)) if pair in pairs]
        still_open = frozenset(c for c in ours | theirs if partners[c] & scope != partners[c])
        yield still_open, _plus(our_surplus, [*their_surplus, *((pairs[pair], -1) for pair in met)])


def _plus(surplus: _Surplus, changes: list[tuple[int, int]]) -> _Surplus:
    if not changes:
        return surplus
    total = dict(surplus)
    for weight, change in changes:
        total[weight] = total.get(weight, 0) + change
    return frozenset(item for item in total.items() if item[1])


def counted_symbols(solver: Solver, theory: Theory, name: str, symbols: Symbols) -> list[list[int]]:
    """For each weight of a score, the symbols of its formulas."""
    signature, counts = theory.signature, theory.scores[name].counts
    if isinstance(counts, Tally):
        return [formula_symbols(solver, formulas, symbols) for formulas in counts.formulas]
    score = signature.scores[name]
    counted: list[list[int]] = [[] for _ in range(score.start, score.stop)]
    for pair, weight in _neighbours(signature, counts, 0).items():
        counted[weight].append(solver.all([symbols[signature.names[column]] for column in pair]))
    return counted


def _visits(solver: Solver, circuit: Circuit, columns: list[int]) -> list[int]:
    """For each node, whether it is in the model's proof tree: it holds, and so does a parent in the tree."""
    holds = leaf_symbols(columns)
    parents: list[list[int]] = [[] for _ in range(circuit.nodes)]
    for node, (kind, *children) in enumerate(circuit.gates.tolist(), circuit.leaves):
        holds.append((solver.all if kind == AND else solver.any)([holds[child] for child in children]))
        for child in children:
            parents[child].append(node)
    visits = [FALSE] * circuit.nodes
    for node in reversed(range(circuit.nodes)):
        is_asked = TRUE if node == circuit.root else solver.any([visits[parent] for parent in parents[node]])
        visits[node] = solver.all([is_asked, holds[node]])
    return visits


def _counts_agree(solver: Solver, ours: list[list[int]], theirs: list[list[int]]) -> bool:
    conditions = []
    for first, second in zip(ours, theirs, strict=True):
        difference = Counter(first)
        difference.subtract(second)  # most cancel, since equal formulas get the same symbol
        conditions.append(count_within(solver, Bounds(tuple(difference.values()), 0, 0), list(difference)))
    return counterexample(solver, conditions, {}) is None
