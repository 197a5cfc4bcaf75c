"""Unit propagation with two watched literals, and learning from conflicts."""

from semc.circuit.circuit import FALSE
from semc.compiler.shannon.state import (
    CLAUSES,
    CONFLICTS,
    DEPTH,
    FIRST_LEMMA,
    LAST_LEMMA,
    LEMMA_USES,
    LITERALS,
    NEXT_WATCHER,
    SIZE,
    STAMP,
    TRAIL,
    WATCHED,
    WORK,
    Search,
)
from semc.jit import helper

_LONGEST_LEMMA = 60
_CONFLICTS_PER_HALVING = 128  # of each activity


@helper
def assign(s: Search, literal: int, reason: int) -> None:
    s.value[literal], s.value[literal ^ 1] = 1, -1
    s.level[literal >> 1], s.reason[literal >> 1] = s.n[DEPTH], reason
    s.trail[s.n[TRAIL]] = literal
    s.n[TRAIL] += 1


@helper
def propagate(s: Search, head: int) -> bool:
    """Unit propagation from `trail[head]` on. On a conflict, learn from it and return False."""
    n, value, clauses = s.n, s.value, s.clauses
    if n[LAST_LEMMA]:
        _assert_last_lemma(s)
    while head < n[TRAIL]:
        literal = s.trail[head]
        head += 1
        n[WORK] += 1 + s.implied_start[literal + 1] - s.implied_start[literal]
        for index in range(s.implied_start[literal], s.implied_start[literal + 1]):
            if value[s.implied[index]] == 0:
                assign(s, s.implied[index], -literal)
            elif value[s.implied[index]] < 0:
                _learn(s, -literal, s.implied[index])
                return False
        false, link, clause = literal ^ 1, 0, s.watcher[literal ^ 1]
        while clause:
            n[WORK] += 2
            side = 0 if clauses[clause + WATCHED] == false else 1
            following, other = clauses[clause + NEXT_WATCHER + side], clauses[clause + WATCHED + 1 - side]
            substitute = 0
            if value[other] <= 0:
                for index in range(clause + LITERALS, clause + LITERALS + clauses[clause + SIZE]):
                    if value[clauses[index]] >= 0 and clauses[index] != other:
                        substitute = clauses[index]
                        break
            if substitute:
                if link:
                    clauses[link] = following
                else:
                    s.watcher[false] = following
                watch(s, clause, side, substitute)
            else:
                link = clause + NEXT_WATCHER + side
                if value[other] < 0:
                    n[LEMMA_USES] += clause >= n[FIRST_LEMMA]
                    _learn(s, clause, other)
                    return False
                if value[other] == 0:
                    _imply(s, other, clause)
            clause = following
    return True


@helper
def _imply(s: Search, literal: int, clause: int) -> None:
    """A lemma may reach into other components, and must not act there."""
    if clause < s.n[FIRST_LEMMA]:
        assign(s, literal, clause)
    elif s.owner[literal >> 1] == s.n[STAMP]:
        s.n[LEMMA_USES] += 1
        assign(s, literal, clause)


@helper
def watch(s: Search, clause: int, side: int, literal: int) -> None:
    s.clauses[clause + WATCHED + side] = literal
    s.clauses[clause + NEXT_WATCHER + side] = s.watcher[literal]
    s.watcher[literal] = clause


@helper
def _assert_last_lemma(s: Search) -> None:
    """The newest lemma may have been unit since before this branch, where no watch would notice."""
    clause = s.n[LAST_LEMMA]
    s.n[LAST_LEMMA] = 0
    for index in range(clause + LITERALS + 1, clause + LITERALS + s.clauses[clause + SIZE]):
        if s.value[s.clauses[index]] >= 0:
            return
    if s.value[s.clauses[clause + LITERALS]] == 0:
        _imply(s, s.clauses[clause + LITERALS], clause)


@helper
def _learn(s: Search, reason: int, false_literal: int) -> None:
    """Resolve back to the first unique implication point. `reason` implies a literal that is false."""
    n = s.n
    n[CONFLICTS] += 1
    if n[CONFLICTS] % _CONFLICTS_PER_HALVING == 0:
        for variable in range(len(s.activity)):
            s.activity[variable] /= 2
    size, unresolved = _mark(s, false_literal, 1, 0)
    index = n[TRAIL]
    while True:
        if reason < 0:
            size, unresolved = _mark(s, -reason ^ 1, size, unresolved)
        else:
            for at in range(reason + LITERALS, reason + LITERALS + s.clauses[reason + SIZE]):
                size, unresolved = _mark(s, s.clauses[at], size, unresolved)
        index -= 1
        while s.seen[s.trail[index] >> 1] != n[CONFLICTS]:
            index -= 1
        unresolved -= 1
        reason = s.reason[s.trail[index] >> 1]
        if unresolved == 0:
            break
    s.lemma[0] = s.trail[index] ^ 1
    clause = n[CLAUSES]
    if size > _LONGEST_LEMMA or clause + LITERALS + size > len(s.clauses):
        return
    s.clauses[clause + SIZE] = size
    latest = min(1, size - 1)
    for at in range(size):
        s.clauses[clause + LITERALS + at] = s.lemma[at]
        if at and s.level[s.lemma[at] >> 1] > s.level[s.lemma[latest] >> 1]:
            latest = at
    watch(s, clause, 0, s.lemma[0])
    if latest:
        watch(s, clause, 1, s.lemma[latest])
    else:
        s.clauses[clause + WATCHED + 1] = FALSE
    n[CLAUSES], n[LAST_LEMMA] = clause + LITERALS + size, clause


@helper
def _mark(s: Search, literal: int, size: int, unresolved: int) -> tuple[int, int]:
    """Returns the lemma's size, and how many literals of this level are left to resolve."""
    variable = literal >> 1
    if s.seen[variable] == s.n[CONFLICTS]:
        return size, unresolved
    s.seen[variable] = s.n[CONFLICTS]
    s.activity[variable] += 1
    if s.level[variable] == s.n[DEPTH]:
        return size, unresolved + 1
    s.lemma[size] = literal
    return size + 1, unresolved
