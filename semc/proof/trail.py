"""Unit propagation that can say which earlier literals a conclusion rests on.

A solver's symbol s is the literal `2s`, and its negation `2s + 1`. Every clause follows from the source,
and a literal is implied only by a clause whose other literals are all false. Nothing else bears on soundness:
a watch that is out of place only misses an implication.
"""

from typing import NamedTuple

import numpy as np

from semc.circuit.circuit import Ints, literal_node
from semc.jit import helper
from semc.proof.solver import FALSE, TRUE

ALWAYS, NEVER = literal_node(TRUE), literal_node(FALSE)
NO_CLAUSE = 0
# How much of `literals`, `clauses` and `needs` is in use, and how many first literals need no assumption.
ASSIGNED, STORED, NEEDED, FACTS, STAMP = range(5)
# A clause is its size, the link from each of its two watches, and then its literals, the watched ones first.
_LINKS, HEADER = 1, 3


class Trail(NamedTuple):
    n: np.ndarray
    literals: Ints  # the true ones, oldest first
    clauses: Ints
    needs: Ints  # a stack of true literals, on which the proofs under way rest
    is_true: np.ndarray  # this and the rest: per literal
    position: Ints
    reason: Ints  # the clause that implied it
    watches: Ints  # the first of a list, each as `2 * clause + which of its two`
    seen: np.ndarray  # the last stamp


def new_trail(symbols: int, room: int) -> Trail:
    size = 2 * symbols + 2
    n = np.zeros(STAMP + 1, np.int64)
    n[STORED] = NO_CLAUSE + 1
    literals, position, reason, watches = np.zeros((4, size), np.int32)
    clauses, needs = np.empty((2, room), np.int32)
    return Trail(
        n,
        literals,
        clauses,
        needs,
        np.zeros(size, np.bool_),
        position,
        reason,
        watches,
        np.zeros(size, np.int64),
    )


@helper
def need(t: Trail, literal: int) -> None:
    t.needs[t.n[NEEDED]] = literal
    t.n[NEEDED] += 1


@helper
def need_clause(t: Trail, clause: int, implied: int) -> None:
    """Need what makes each of its literals false, but for the implied one."""
    for at in range(clause + HEADER, clause + HEADER + t.clauses[clause]):
        if t.clauses[at] != implied:
            need(t, t.clauses[at] ^ 1)


@helper
def store_clause(t: Trail, literal: int, first_need: int) -> int:
    """Take the needs from that one on, and store the clause that they imply the literal."""
    clause, size = t.n[STORED], 1
    first = clause + HEADER
    t.clauses[first], t.clauses[first + 1] = literal, NEVER
    for at in range(first_need, t.n[NEEDED]):
        t.clauses[first + size] = t.needs[at] ^ 1
        if t.position[t.needs[at]] > t.position[t.clauses[first + 1] ^ 1]:  # the first to be undone
            t.clauses[first + 1], t.clauses[first + size] = t.clauses[first + size], t.clauses[first + 1]
        size += 1
    t.clauses[clause] = max(size, 2)
    t.n[NEEDED], t.n[STORED] = first_need, first + t.clauses[clause]
    for side in range(2):
        _watch(t, clause, side)
    return clause


@helper
def _watch(t: Trail, clause: int, side: int) -> None:
    literal = t.clauses[clause + HEADER + side]
    t.clauses[clause + _LINKS + side], t.watches[literal] = t.watches[literal], 2 * clause + side


@helper
def _assign(t: Trail, literal: int, reason: int) -> None:
    t.is_true[literal], t.position[literal], t.reason[literal] = True, t.n[ASSIGNED], reason
    t.literals[t.n[ASSIGNED]] = literal
    t.n[ASSIGNED] += 1


@helper
def propagate(t: Trail, literal: int, reason: int) -> int:
    """Make an open literal true, with all that follows. Returns a clause that is then false, if any."""
    clauses, done = t.clauses, t.n[ASSIGNED]
    _assign(t, literal, reason)
    while done < t.n[ASSIGNED]:
        false = t.literals[done] ^ 1
        done += 1
        watch, previous_link = t.watches[false], 0
        while watch:
            clause, side = watch >> 1, watch & 1
            first, link = clause + HEADER, clause + _LINKS + side
            watch, other = clauses[link], clauses[first + 1 - side]
            if not t.is_true[other]:
                at, end = first + 2, first + clauses[clause]
                while at < end and t.is_true[clauses[at] ^ 1]:
                    at += 1
                if at < end:
                    if previous_link:
                        clauses[previous_link] = watch
                    else:
                        t.watches[false] = watch
                    clauses[first + side], clauses[at] = clauses[at], clauses[first + side]
                    _watch(t, clause, side)
                    continue
                if t.is_true[other ^ 1]:
                    return clause
                _assign(t, other, clause)
            previous_link = link
    return NO_CLAUSE


@helper
def discharge(t: Trail, first_need: int, assumed_at: int) -> None:
    """Undo the last assumption, and replace the needs that followed from it by their earlier causes."""
    t.n[STAMP] += 1
    kept = at = first_need
    while at < t.n[NEEDED]:
        literal = t.needs[at]
        at += 1
        if t.seen[literal] != t.n[STAMP] and t.position[literal] >= t.n[FACTS]:
            t.seen[literal] = t.n[STAMP]
            if t.position[literal] < assumed_at:
                t.needs[kept] = literal
                kept += 1
            elif t.reason[literal] != NO_CLAUSE:
                need_clause(t, t.reason[literal], literal)
    for at in range(assumed_at, t.n[ASSIGNED]):
        t.is_true[t.literals[at]] = False
    t.n[NEEDED], t.n[ASSIGNED] = kept, assumed_at
