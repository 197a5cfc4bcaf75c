"""The arrays of a search. Variables count from 1, and the literals of variable v are 2v and 2v + 1.

A component is a record in `stack`: its variable count, its part count, its variables in order, then
its parts. A part is a live long clause (twice its offset, plus 1 once a literal in it is false) or
minus the node that a diagram has reached.
"""

from typing import Any, NamedTuple


class Search(NamedTuple):
    n: Any  # the counters named below
    frames: Any  # per depth: the fields named below
    # The problem.
    leaf: Any  # per literal: its circuit node, or TRUE if its variable is projected away
    twins: Any  # per literal: the node of the literals that equal it, or TRUE
    unbound: Any  # per variable: the node that gives it and its twins either value, or TRUE if it has none
    implied_start: Any  # literal l implies implied[implied_start[l]:implied_start[l + 1]]
    implied: Any
    earlier_start: Any  # likewise per variable: the lower variables that it shares an implication with
    earlier: Any
    clauses: Any  # per clause: its size, the next watcher for two watched literals, those, then its literals
    diagram: Any  # per node: its place in `tested`, the node if false, the node if true
    tested: Any  # each diagram's variables in order, then 0
    priority: Any  # per variable: how early the decomposition wants it decided
    # The assignment.
    value: Any  # per literal: 1 true, -1 false, 0 open
    level: Any
    reason: Any  # a clause's offset, minus the literal that implied it, or 0 for a decision
    trail: Any
    watcher: Any  # per literal: the first clause that watches it, or 0
    activity: Any
    seen: Any
    lemma: Any
    # Components.
    stack: Any
    owner: Any  # per variable: the stamp of the last branch whose component held it
    leader: Any  # union-find
    occurrences: Any
    cursor: Any  # per leader: where its next variable and part go
    live: Any  # the parts that survive a split, each with one of its variables
    # The cache.
    keys: Any
    entries: Any  # per entry: the fields named below
    buckets: Any
    # The circuit.
    pending: Any  # children of the branches that are still open
    kinds: Any
    starts: Any
    children: Any


# The first eight say how much of an array is in use. LEMMA_USES counts what lemmas have implied, and LINKED
# the entries in buckets. FIRST_LEMMA and LAST_LEMMA are offsets in `clauses`. ROOT is -1 until it is known.
(
    DEPTH, TRAIL, STACK, PENDING, CLAUSES, KEYS, ENTRIES, GATES, LEAVES, STAMP, WORK, CONFLICTS, LEMMA_USES,
    FIRST_LEMMA, LAST_LEMMA, ROOT, LINKED, COUNTERS,
) = range(18)  # fmt: skip
# A frame decides LITERAL, and in BRANCH 1 its negation. The records of the branch's components run from NEXT
# to END. Each AT_ field is that counter as the branch opened.
(
    RECORD, ENTRY, LITERAL, BRANCH, FIRST_NODE, NEXT, END, AT_TRAIL, AT_STACK, AT_PENDING, AT_ENTRIES,
    AT_GATES, AT_LEMMA_USES, FRAME_FIELDS,
) = range(14)  # fmt: skip
KEY_START, HASH, CHAIN, NODE, ENTRY_FIELDS = range(5)
SIZE, NEXT_WATCHER, WATCHED, LITERALS = 0, 1, 3, 5

UNOPENED = -1
