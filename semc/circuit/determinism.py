"""Proving that the two sides of each sum exclude each other."""

from typing import NamedTuple

import numpy as np

from semc.circuit.circuit import AND, FALSE, OR, TRUE, Circuit, Ints, signed_literal
from semc.circuit.first_true import unsettled_sums
from semc.jit import Loop, helper

# Whether two nodes exclude each other: not plainly; yes; if both smaller pairs do; if either does.
_NO, _YES, _BOTH, _EITHER = range(4)
_GUARD_DEPTH = 6
_MOST_ANSWERS = 2**24
_SAT_CONFLICTS = 200_000


class _Work(NamedTuple):
    spans: Ints  # per node: the first and last position below it
    answers: np.ndarray  # a cache of pairs of nodes, each as `a << 32 | b << 1 | whether they exclude`
    stack: Ints  # two nodes, and how many of their two sub-questions are answered
    parts: Ints  # the two pairs of nodes that `_split` gives


def is_deterministic(circuit: Circuit) -> bool | None:
    """True or False with proof, or None past the budget.

    Decisions and SDDs are settled from their structure. A SAT solver takes the sums that are left.
    """
    budget = 5_000_000 + 50 * len(circuit.gates)
    quick = 20 * len(circuit.gates)  # enough for most circuits, and little enough to interpret
    unsettled = unsettled_sums(circuit)
    if not unsettled.any():
        return True
    doubtful, is_exhausted = _doubtful_sums(circuit, unsettled, quick)
    if is_exhausted:
        doubtful, _ = _doubtful_sums(circuit, unsettled, budget)
    return _sides_exclude(circuit, circuit.gates[doubtful]) if doubtful.any() else True


def _doubtful_sums(circuit: Circuit, unsettled: np.ndarray, budget: int) -> tuple[np.ndarray, bool]:
    """Those that their structure does not settle either, and whether the budget ran out."""
    work = _Work(
        spans=np.empty((circuit.nodes, 2), np.int32),
        answers=np.zeros(min(_MOST_ANSWERS, 1 << budget.bit_length()), np.int64),
        stack=np.empty((2 * circuit.nodes, 3), np.int32),
        parts=np.empty(4, np.int32),
    )
    work.spans[: circuit.leaves] = circuit.positions()[:, None]
    doubtful = unsettled.copy()
    return doubtful, _settle(budget // 5)(circuit.gates, work, doubtful, budget) == 0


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
def _settle(gates: Ints, work: _Work, doubtful: np.ndarray, budget: int) -> int:
    """Clear the doubt about each sum whose sides exclude each other. Returns what is left of the budget."""
    spans, stack, answers = work.spans, work.stack, work.answers
    leaves = len(spans) - len(gates)
    for gate in range(len(gates)):
        left, right = gates[gate, 1], gates[gate, 2]
        spans[leaves + gate, 0] = min(spans[left, 0], spans[right, 0])
        spans[leaves + gate, 1] = max(spans[left, 1], spans[right, 1])
        stack[0, 0], stack[0, 1], stack[0, 2] = left, right, 0
        top, answer = 0 if doubtful[gate] else -1, _YES
        while top >= 0:
            a, b, answered = int(stack[top, 0]), int(stack[top, 1]), stack[top, 2]
            pair, slot = a << 32 | b << 1, (a * 2654435761 + b) & (len(answers) - 1)
            verdict = _split(gates, spans, leaves, a, b, work.parts)
            if verdict <= _YES:
                answer = verdict
            elif answered == 0 and answers[slot] >> 1 == pair >> 1:
                answer = answers[slot] & 1
            elif answered == 2 or (answered == 1 and answer == (_NO if verdict == _BOTH else _YES)):
                answers[slot] = pair | answer
            elif budget > 0:
                budget -= 1
                stack[top, 2] = answered + 1
                stack[top + 1, 0], stack[top + 1, 1] = work.parts[2 * answered], work.parts[2 * answered + 1]
                stack[top + 1, 2] = 0
                top += 2  # one up, after the step down below
            else:
                top, answer = 0, _NO
            top -= 1
        doubtful[gate] = answer == _NO
    return budget


@helper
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


@helper
def _meet(spans: Ints, a: int, b: int) -> bool:
    return spans[a, 0] <= spans[b, 1] and spans[b, 0] <= spans[a, 1]


@helper
def _guard(gates: Ints, leaves: int, node: int) -> int:
    """A literal that the node plainly implies, or -2."""
    for _ in range(_GUARD_DEPTH):
        if node < leaves or gates[node - leaves, 0] == OR:
            break
        left, right = gates[node - leaves, 1], gates[node - leaves, 2]
        node = right if right < leaves <= left else left
    return node if node < leaves else -2


@helper
def _rank(gates: Ints, spans: Ints, leaves: int, node: int) -> int:
    """Sums are split first, since that loses nothing; then the wider node."""
    if node < leaves:
        return -1
    return int(spans[node, 1] - spans[node, 0]) + (leaves if gates[node - leaves, 0] == OR else 0)
