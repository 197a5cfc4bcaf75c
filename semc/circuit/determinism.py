"""Proving that the two sides of each sum exclude each other."""

import numpy as np

from semc.circuit.circuit import AND, FALSE, OR, TRUE, Circuit, Ints, signed_literal
from semc.circuit.first_true import unsettled_sums
from semc.jit import Loop, lean_helper

_NO, _YES, _BOTH, _EITHER = 0, 1, 2, 3
_GUARD_DEPTH = 6
_SAT_CONFLICTS = 200_000


def is_deterministic(circuit: Circuit) -> bool | None:
    """True or False with proof, or None past the budget.

    Decisions and SDDs are settled from their structure. A SAT solver takes the sums that are left.
    """
    budget = 5_000_000 + 50 * len(circuit.gates)
    positions = circuit.positions()
    quick = 20 * len(circuit.gates)  # enough for most circuits, and little enough to interpret
    unsettled = unsettled_sums(circuit)
    if not unsettled.any():
        return True
    doubtful, exhausted = _doubtful_sums(4 * len(circuit.gates))(circuit.gates, positions, unsettled, quick)
    if exhausted:
        doubtful, _ = _doubtful_sums(40 * len(circuit.gates))(circuit.gates, positions, unsettled, budget)
    return _sides_exclude(circuit, circuit.gates[doubtful]) if doubtful.any() else True


def _sides_exclude(circuit: Circuit, sums: Ints) -> bool | None:
    from pysat.solvers import Cadical153

    def symbol(node: int) -> int:
        if node <= TRUE:
            return circuit.nodes if node == TRUE else -circuit.nodes
        return signed_literal(node) if node < circuit.leaves else node

    with Cadical153(bootstrap_with=[[symbol(TRUE)]]) as solver:
        for node, (kind, left, right) in enumerate(circuit.gates.tolist(), circuit.leaves):
            for clause in ([left], [right]) if kind == AND else ([left, right],):
                solver.add_clause([-node, *map(symbol, clause)])
        for _, left, right in sums.tolist():
            remaining = _SAT_CONFLICTS - solver.accum_stats()["conflicts"]
            solver.conf_budget(max(1, remaining))
            overlap = solver.solve_limited([symbol(left), symbol(right)])
            if overlap is not False:
                return None if overlap is None else False
    return True


@Loop
def _doubtful_sums(
    gates: Ints, positions: Ints, unsettled: np.ndarray, budget: int
) -> tuple[np.ndarray, bool]:
    leaves = len(positions)
    spans = np.empty((leaves + len(gates), 2), np.int32)  # first and last position below each node
    spans[:leaves, 0] = positions
    spans[:leaves, 1] = positions
    doubtful = np.zeros(len(gates), np.bool_)
    excludes = {0: _YES}
    stack = [(0, 0, 0)]  # two nodes, and how many of their two sub-questions are answered
    parts = np.empty(4, np.int64)
    for gate in range(len(gates)):
        left, right = gates[gate, 1], gates[gate, 2]
        spans[leaves + gate, 0] = min(spans[left, 0], spans[right, 0])
        spans[leaves + gate, 1] = max(spans[left, 1], spans[right, 1])
        if not unsettled[gate]:
            continue
        stack.clear()
        stack.append((left + 0, right + 0, 0))
        answer = _NO
        while stack:
            a, b, answered = stack.pop()
            pair = int(a) << 32 | int(b)
            verdict = _split(gates, spans, leaves, a, b, parts)
            if verdict <= _YES:
                answer = verdict
            elif answered == 0 and pair in excludes:
                answer = excludes[pair]
            elif answered == 2 or (answered == 1 and answer == (_NO if verdict == _BOTH else _YES)):
                excludes[pair] = answer
            elif budget > 0:
                budget -= 1
                stack.append((a, b, answered + 1))
                stack.append((parts[2 * answered], parts[2 * answered + 1], 0))
            else:
                answer = _NO
                break
        doubtful[gate] = answer == _NO
    return doubtful, budget == 0


@lean_helper
def _split(gates: Ints, spans: Ints, leaves: int, a: int, b: int, parts: np.ndarray) -> int:
    """Whether a and b exclude each other, or else two smaller pairs of which both or either must."""
    turns = 0
    while turns < 2:
        if a == FALSE or b == FALSE or _guard(gates, leaves, a) == _guard(gates, leaves, b) ^ 1:
            return _YES
        if a == b or not _meet(spans, a, b):
            return _NO
        turns += 1
        if a >= leaves and gates[a - leaves, 0] == AND:
            left, right = gates[a - leaves, 1], gates[a - leaves, 2]
            # A conjunct that shares no variable with the other node cannot be what excludes it.
            if not (_meet(spans, left, b) and _meet(spans, right, b)):
                a, turns = left if _meet(spans, left, b) else right, 0
        a, b = b, a
    if _rank(gates, spans, leaves, b) > _rank(gates, spans, leaves, a):
        a, b = b, a
    if a < leaves:
        return _NO
    parts[0], parts[1], parts[2], parts[3] = gates[a - leaves, 1], b, gates[a - leaves, 2], b
    return _BOTH if gates[a - leaves, 0] == OR else _EITHER


@lean_helper
def _meet(spans: Ints, a: int, b: int) -> bool:
    return spans[a, 0] <= spans[b, 1] and spans[b, 0] <= spans[a, 1]


@lean_helper
def _guard(gates: Ints, leaves: int, node: int) -> int:
    """A literal that the node plainly implies, or -2."""
    for _ in range(_GUARD_DEPTH):
        if node < leaves or gates[node - leaves, 0] == OR:
            break
        left, right = gates[node - leaves, 1], gates[node - leaves, 2]
        node = right if right < leaves <= left else left
    return node if node < leaves else -2


@lean_helper
def _rank(gates: Ints, spans: Ints, leaves: int, node: int) -> int:
    """Sums are split first, since that loses nothing; then the wider node."""
    if node < leaves:
        return -1
    return int(spans[node, 1] - spans[node, 0]) + (leaves if gates[node - leaves, 0] == OR else 0)
