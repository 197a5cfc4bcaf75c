"""The search: decide a variable, propagate, split into components, and cache each one.

All state lives in arrays, so `advance` can pause at any step: for larger arrays, for a look at the
budget, or to go on as compiled code.
"""

from semc.circuit.circuit import AND, FALSE, OR, TRUE
from semc.compiler.shannon.cache import entry_of, forget_since, link_entry
from semc.compiler.shannon.components import split
from semc.compiler.shannon.propagation import assign, propagate
from semc.compiler.shannon.state import (
    AT_ENTRIES,
    AT_GATES,
    AT_LEMMA_USES,
    AT_PENDING,
    AT_STACK,
    AT_TRAIL,
    BRANCH,
    CLAUSES,
    DEPTH,
    END,
    ENTRIES,
    ENTRY,
    FIRST_LEMMA,
    FIRST_NODE,
    GATES,
    KEYS,
    LEAVES,
    LEMMA_USES,
    LINKED,
    LITERAL,
    NEXT,
    NODE,
    PENDING,
    RECORD,
    ROOT,
    STACK,
    STAMP,
    TRAIL,
    UNOPENED,
    WORK,
    Search,
)
from semc.jit import Loop, helper

_SHOWN_FIRST = 1e12  # outweighs any priority: a sum over a hidden variable would not be deterministic


@Loop
def advance(s: Search, work_limit: int, room: int) -> None:
    """Search until the root is known, the work reaches its limit, or an array lacks `room`."""
    n = s.n
    for entry in range(n[LINKED], n[ENTRIES]):  # the buckets are new whenever the entries have grown
        link_entry(s, entry)
    while n[ROOT] < 0 and n[WORK] < work_limit and _has_room(s, room):
        frame = n[DEPTH]
        if s.frames[frame, NEXT] == UNOPENED:
            if not _open_branch(s, frame):
                _close_branch(s, frame, False)
        elif s.frames[frame, NEXT] == s.frames[frame, END]:
            _close_branch(s, frame, True)
        else:
            record = s.frames[frame, NEXT]
            s.frames[frame, NEXT] += 2 + s.stack[record] + s.stack[record + 1]
            entry = entry_of(s, record)
            node = s.entries[entry, NODE]
            if node < 0:
                n[DEPTH] += 1
                child = n[DEPTH]
                s.frames[child, RECORD], s.frames[child, ENTRY] = record, entry
                s.frames[child, LITERAL] = _decision(s, record)
                s.frames[child, BRANCH], s.frames[child, NEXT] = 0, UNOPENED
            else:
                _take(s, frame, node)
    n[LINKED] = n[ENTRIES]


@helper
def _has_room(s: Search, room: int) -> bool:
    n = s.n
    return (
        n[STACK] + room < len(s.stack)
        and n[KEYS] + 5 * room < len(s.keys)
        and n[ENTRIES] + 2 < len(s.entries)
        and n[PENDING] + room < len(s.pending)
        and n[GATES] + 2 * room < len(s.kinds)
        and s.starts[n[GATES]] + n[PENDING] + 4 * room < len(s.children)
    )


@helper
def _take(s: Search, frame: int, node: int) -> None:
    """Give a branch the node of one of its components. False ends it at the next step."""
    s.pending[s.n[PENDING]] = node
    s.n[PENDING] += 1
    if node == FALSE:
        s.frames[frame, NEXT] = s.frames[frame, END]


@helper
def _open_branch(s: Search, frame: int) -> bool:
    """Assign its literal, and push the components that are left. False after a conflict."""
    n, record = s.n, s.frames[frame, RECORD]
    s.frames[frame, AT_TRAIL] = n[TRAIL]
    s.frames[frame, AT_STACK] = n[STACK]
    s.frames[frame, AT_PENDING] = n[PENDING]
    s.frames[frame, AT_ENTRIES] = n[ENTRIES]
    s.frames[frame, AT_GATES] = n[GATES]
    s.frames[frame, AT_LEMMA_USES] = n[LEMMA_USES]
    if n[DEPTH]:
        if n[CLAUSES] > n[FIRST_LEMMA]:
            n[STAMP] += 1
            for index in range(record + 2, record + 2 + s.stack[record]):
                s.owner[s.stack[index]] = n[STAMP]
        assign(s, s.frames[frame, LITERAL] ^ s.frames[frame, BRANCH], 0)
        if not propagate(s, s.frames[frame, AT_TRAIL]):
            return False
    top = n[PENDING]
    for index in range(s.frames[frame, AT_TRAIL], n[TRAIL]):
        s.pending[top], s.pending[top + 1] = s.leaf[s.trail[index]], s.twins[s.trail[index]]
        top += 1 + (s.pending[top + 1] != TRUE)
    n[PENDING] = top
    if not split(s, record):
        return False
    s.frames[frame, NEXT], s.frames[frame, END] = s.frames[frame, AT_STACK], n[STACK]
    return True


@helper
def _close_branch(s: Search, frame: int, opened: bool) -> None:
    """Undo it. Then go on to the other branch, or give the component's node to the frame above."""
    n = s.n
    node = FALSE
    if opened and (n[PENDING] == s.frames[frame, AT_PENDING] or s.pending[n[PENDING] - 1] != FALSE):
        node = _emit(s, AND, s.frames[frame, AT_PENDING])
    elif n[LEMMA_USES] != s.frames[frame, AT_LEMMA_USES]:
        # Lemmas follow from the whole formula, so beside an unsatisfiable component they can imply anything.
        forget_since(s, frame)
    for index in range(s.frames[frame, AT_TRAIL], n[TRAIL]):
        s.value[s.trail[index]] = s.value[s.trail[index] ^ 1] = 0
    n[TRAIL] = s.frames[frame, AT_TRAIL]
    n[STACK] = s.frames[frame, AT_STACK]
    n[PENDING] = s.frames[frame, AT_PENDING]
    if n[DEPTH] == 0:
        n[ROOT] = node
        return
    if s.leaf[s.frames[frame, LITERAL]] == TRUE and node != FALSE:
        node = TRUE  # only hidden variables are left, and one way to set them is enough
    elif s.frames[frame, BRANCH] == 0:
        s.frames[frame, BRANCH], s.frames[frame, FIRST_NODE], s.frames[frame, NEXT] = 1, node, UNOPENED
        return
    elif node == FALSE:
        node = s.frames[frame, FIRST_NODE]
    elif s.frames[frame, FIRST_NODE] != FALSE:
        s.pending[n[PENDING]], s.pending[n[PENDING] + 1] = s.frames[frame, FIRST_NODE], node
        n[PENDING] += 2
        node = _emit(s, OR, s.frames[frame, AT_PENDING])
    s.entries[s.frames[frame, ENTRY], NODE] = node
    n[DEPTH] -= 1
    _take(s, n[DEPTH], node)


@helper
def _emit(s: Search, kind: int, first: int) -> int:
    """Make a gate of the pending nodes from `first` on."""
    n = s.n
    end = s.starts[n[GATES]]
    for index in range(first, n[PENDING]):
        s.children[end] = s.pending[index]
        end += 1
    s.kinds[n[GATES]] = kind
    n[GATES] += 1
    s.starts[n[GATES]] = end
    n[PENDING] = first
    return n[LEAVES] + n[GATES] - 1


@helper
def _decision(s: Search, record: int) -> int:
    variables, parts = s.stack[record], s.stack[record + 1]
    in_order = parts > 0 and s.stack[record + 1 + variables + parts] < 0  # diagrams advance only in order
    best, best_score = 0, -1e18
    for index in range(record + 2, record + 2 + variables):
        variable = s.stack[index]
        score = 0.0 if in_order else s.priority[variable] + s.occurrences[variable] + s.activity[variable]
        if s.leaf[2 * variable] != TRUE:
            score += _SHOWN_FIRST
        if score > best_score:
            best, best_score = variable, score
    return 2 * best
