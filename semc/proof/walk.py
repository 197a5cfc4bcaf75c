"""Proving each node of a circuit from the source's clauses, from the root down.

A product is proved factor by factor, and a literal by propagation. A sum is proved in two cases: its left
side where some literal holds, and its right side where that does not. Any literal is sound for this, and
the one that the sum decides succeeds. Each proof of a sum is kept with its *context*, the literals that it
took from above, and serves again wherever those hold.

All state lives in arrays, so `advance` can pause: for larger arrays, or to have a solver prove a literal.
"""

from typing import NamedTuple

import numpy as np

from semc.circuit.circuit import AND, Ints
from semc.jit import Loop, helper
from semc.proof.trail import (
    ALWAYS,
    ASSIGNED,
    FACTS,
    HEADER,
    NEEDED,
    NEVER,
    NO_CLAUSE,
    STAMP,
    STORED,
    Trail,
    discharge,
    need,
    need_clause,
    propagate,
    store_clause,
)

PROVED, PAUSED, STUCK = range(3)
# How much of `goals`, `frames` and `contexts` is in use; the sums begun; and the literal left to the solver.
GOALS, DEPTH, REMEMBERED, PROOFS, WANTED = range(5)
# A frame is a sum under way: its node, the literal of its present case, and the heights of the stacks.
_NODE, _CASE, _IS_SECOND, _AT_GOALS, _AT_TRAIL, _AT_NEEDS, _AT_CASE_NEEDS, FRAME = range(8)
# A goal is `4 * subject + task`. The subject of the first two is a node, and of the others a literal.
_PRODUCT, _SUM, _TRY, _INSIST = range(4)
_MOST_CONTEXTS_TRIED = 64


class Walk(NamedTuple):
    n: np.ndarray
    gates: Ints
    leaf_literals: Ints
    goals: Ints
    frames: Ints  # the first is the root's, and assumes nothing
    contexts: Ints  # each is the place of the node's previous one, a size, and the literals
    newest_context: Ints  # this and the rest: per node
    seen: np.ndarray  # the last stamp
    stack: Ints


def new_walk(gates: Ints, leaf_literals: Ints, root: int) -> Walk:
    nodes = len(leaf_literals) + len(gates)
    n = np.zeros(WANTED + 1, np.int64)
    n[GOALS], n[REMEMBERED], n[WANTED] = 1, 1, ALWAYS
    return Walk(
        n,
        gates,
        leaf_literals,
        goals=np.array([4 * root + _PRODUCT], np.int32),
        frames=np.zeros((1, FRAME), np.int32),
        contexts=np.empty(1, np.int32),
        newest_context=np.zeros(nodes, np.int32),
        seen=np.zeros(nodes, np.int64),
        stack=np.empty(nodes + 1, np.int32),
    )


@Loop
def advance(w: Walk, t: Trail, first_need: int, most_proofs: int) -> int:
    """Go on. If a literal was wanted, the needs from that one on are now known to imply it."""
    wanted, lemma = w.n[WANTED], NO_CLAUSE
    if wanted:
        w.n[WANTED], lemma = 0, store_clause(t, wanted, first_need)
    while w.n[PROOFS] < most_proofs or lemma:
        if lemma:
            _assume(w, t, wanted, lemma)
            lemma = NO_CLAUSE
        if w.n[DEPTH] == 0:
            t.n[FACTS] = t.n[ASSIGNED]
        if not _has_room(w, t):
            break
        if w.n[GOALS] == w.frames[w.n[DEPTH], _AT_GOALS]:
            if w.n[DEPTH] == 0:
                return PROVED
            _close_case(w, t)
            continue
        w.n[GOALS] -= 1
        subject, task = w.goals[w.n[GOALS]] >> 2, w.goals[w.n[GOALS]] & 3
        if task == _PRODUCT:
            _take_factors(w, t, subject)
        elif task == _SUM:
            if not _recall(w, t, subject):
                _open_sum(w, t, subject)
        elif t.is_true[subject]:
            need(t, subject)
        else:
            wanted, lemma = subject, _probe(t, subject)
            if task == _INSIST:
                w.n[GOALS] += 1
                if not lemma:
                    w.n[WANTED] = subject
                    return STUCK
    return PAUSED


@helper
def step_size(w: Walk, t: Trail) -> int:
    """No step adds more than this to any array."""
    return 4 * len(w.stack) + 2 * len(t.literals) + 2 * t.n[STORED] + HEADER


@helper
def _has_room(w: Walk, t: Trail) -> bool:
    room = step_size(w, t)
    return (
        w.n[GOALS] + room < len(w.goals)
        and w.n[DEPTH] + 1 < len(w.frames)
        and w.n[REMEMBERED] + room < len(w.contexts)
        and t.n[STORED] + room < len(t.clauses)
        and t.n[NEEDED] + room < len(t.needs)
    )


@helper
def _add_goal(w: Walk, subject: int, task: int) -> None:
    w.goals[w.n[GOALS]] = 4 * subject + task
    w.n[GOALS] += 1


@helper
def _take_factors(w: Walk, t: Trail, product: int) -> None:
    """Literals come before sums, whose proofs rest on them. Each is tried before any is insisted on."""
    t.n[STAMP] += 1
    leaves, end = len(w.leaf_literals), len(w.stack)
    w.stack[0], height, unproved = product, 1, end  # the literals fill the stack from its other end
    while height:
        height -= 1
        node = w.stack[height]
        if node < leaves:
            if t.is_true[w.leaf_literals[node]]:
                need(t, w.leaf_literals[node])
            else:
                unproved -= 1
                w.stack[unproved] = w.leaf_literals[node]
        elif w.gates[node - leaves, 0] != AND:
            _add_goal(w, node, _SUM)
        else:
            height = _push(w, t, _push(w, t, height, w.gates[node - leaves, 1]), w.gates[node - leaves, 2])
    for task in range(_INSIST, _TRY - 1, -1):
        for at in range(unproved, end):
            _add_goal(w, w.stack[at], task)


@helper
def _push(w: Walk, t: Trail, height: int, node: int) -> int:
    """Unless it was pushed under this stamp. Returns the stack's height."""
    if w.seen[node] == t.n[STAMP]:
        return height
    w.seen[node], w.stack[height] = t.n[STAMP], node
    return height + 1


@helper
def _probe(t: Trail, literal: int) -> int:
    """A clause that implies the literal here, if its negation propagates to a conflict."""
    if t.is_true[literal ^ 1]:
        return NO_CLAUSE
    first_need, assumed_at = t.n[NEEDED], t.n[ASSIGNED]
    conflict = propagate(t, literal ^ 1, NO_CLAUSE)
    is_new = False
    if conflict:
        need_clause(t, conflict, 0)
        for at in range(first_need, t.n[NEEDED]):
            is_new |= t.position[t.needs[at]] > assumed_at
    discharge(t, first_need, assumed_at)
    if is_new:
        return store_clause(t, literal, first_need)
    t.n[NEEDED] = first_need
    return conflict


@helper
def _assume(w: Walk, t: Trail, literal: int, reason: int) -> None:
    """A contradiction proves all that is left of the present case."""
    if t.is_true[literal]:
        return
    is_false = t.is_true[literal ^ 1]
    conflict = reason if is_false else propagate(t, literal, reason)
    if is_false or conflict:
        w.n[GOALS], t.n[NEEDED] = w.frames[w.n[DEPTH], _AT_GOALS], w.frames[w.n[DEPTH], _AT_CASE_NEEDS]
        if conflict:
            need_clause(t, conflict, 0)
        else:
            need(t, literal ^ 1)


@helper
def _recall(w: Walk, t: Trail, node: int) -> bool:
    """Whether an earlier proof serves. Its context is then needed."""
    context, first_need = w.newest_context[node], t.n[NEEDED]
    for _ in range(_MOST_CONTEXTS_TRIED):
        if not context:
            break
        at, end = context + 2, context + 2 + w.contexts[context + 1]
        while at < end and t.is_true[w.contexts[at]]:
            need(t, w.contexts[at])
            at += 1
        if at == end:
            return True
        context, t.n[NEEDED] = w.contexts[context], first_need
    return False


@helper
def _remember(w: Walk, t: Trail, node: int, first_need: int) -> None:
    context, size = w.n[REMEMBERED], t.n[NEEDED] - first_need
    w.contexts[context], w.contexts[context + 1] = w.newest_context[node], size
    for index in range(size):
        w.contexts[context + 2 + index] = t.needs[first_need + index]
    w.newest_context[node], w.n[REMEMBERED] = context, context + 2 + size


@helper
def _leading_literal(w: Walk, t: Trail, node: int) -> int:
    """One that is not false, among those that the node's terms start with; or NEVER."""
    t.n[STAMP] += 1
    leaves, height = len(w.leaf_literals), _push(w, t, 0, node)
    while height:
        height -= 1
        node = w.stack[height]
        if node >= leaves:
            if w.gates[node - leaves, 0] != AND:
                height = _push(w, t, height, w.gates[node - leaves, 2])
            height = _push(w, t, height, w.gates[node - leaves, 1])
        elif not t.is_true[w.leaf_literals[node] ^ 1]:
            return w.leaf_literals[node]
    return NEVER


@helper
def _open_sum(w: Walk, t: Trail, node: int) -> None:
    w.n[PROOFS] += 1
    w.n[DEPTH] += 1
    frame, left = w.n[DEPTH], w.gates[node - len(w.leaf_literals), 1]
    w.frames[frame, _NODE], w.frames[frame, _CASE] = node, _leading_literal(w, t, left)
    w.frames[frame, _IS_SECOND] = False
    w.frames[frame, _AT_GOALS], w.frames[frame, _AT_TRAIL] = w.n[GOALS], t.n[ASSIGNED]
    w.frames[frame, _AT_NEEDS] = w.frames[frame, _AT_CASE_NEEDS] = t.n[NEEDED]
    _add_goal(w, left, _PRODUCT)
    _assume(w, t, w.frames[frame, _CASE], NO_CLAUSE)


@helper
def _close_case(w: Walk, t: Trail) -> None:
    frame = w.n[DEPTH]
    node = w.frames[frame, _NODE]
    discharge(t, w.frames[frame, _AT_NEEDS], w.frames[frame, _AT_TRAIL])
    if w.frames[frame, _IS_SECOND]:
        _remember(w, t, node, w.frames[frame, _AT_NEEDS])
        w.n[DEPTH] -= 1
        return
    gate = node - len(w.leaf_literals)
    w.frames[frame, _IS_SECOND], w.frames[frame, _AT_CASE_NEEDS] = True, t.n[NEEDED]
    _add_goal(w, w.gates[gate, 2], _PRODUCT)
    _assume(w, t, w.frames[frame, _CASE] ^ 1, NO_CLAUSE)
    # A left side that takes several values of a variable has a case for each.
    if w.n[GOALS] > w.frames[frame, _AT_GOALS] and _leading_literal(w, t, w.gates[gate, 1]) != NEVER:
        w.goals[w.n[GOALS] - 1] = 4 * node + _SUM
