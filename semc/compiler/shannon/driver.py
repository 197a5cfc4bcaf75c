"""Choosing the branching order, and running the search to its end."""

from collections.abc import Callable

import numpy as np

from semc import limits
from semc.circuit.circuit import AND, Draft
from semc.compiler.orders import best_linear_order
from semc.compiler.problem import Problem
from semc.compiler.shannon import state
from semc.compiler.shannon.search import advance
from semc.compiler.shannon.setup import WIDEST_DIRECT_GROUP, new_search
from semc.compiler.shannon.state import Search
from semc.compiler.structure import Structure

_INTERPRETED_SLICE = 50_000
_COMPILED_SLICE = 50_000_000


def compile_shannon(structure: Structure, report: Callable[[str], None]) -> Draft:
    problem = structure.problem
    forest = structure.forest(centred=True)
    has_diagrams = problem.formulas or any(len(group) > WIDEST_DIRECT_GROUP for group in problem.groups)
    order = best_linear_order(structure)[1] if has_diagrams else forest.preorder()
    depth = np.array(forest.depth, np.float64)
    search = new_search(problem, order, 1000 * (depth.max(initial=0) - depth))
    while search.n[state.ROOT] < 0:
        search = _run_slice(search)
        report(f"{search.n[state.ENTRIES]:,} components")
    return _draft_of(search, problem, order)


def _run_slice(search: Search) -> Search:
    # The most that one step can add to any array.
    room = 4 * len(search.level) + 2 * len(search.live) + len(search.tested)
    n = search.n
    edges = int(search.starts[n[state.GATES]])
    limits.CIRCUIT_EDGES.check(edges)
    entries = _grown(search.entries, n[state.ENTRIES] + 2)
    if entries is not search.entries:
        search = search._replace(entries=entries, buckets=np.zeros(len(entries), np.int32))
        n[state.LINKED] = 1
    search = search._replace(
        stack=_grown(search.stack, n[state.STACK] + room),
        keys=_grown(search.keys, n[state.KEYS] + 5 * room),
        pending=_grown(search.pending, n[state.PENDING] + room),
        kinds=_grown(search.kinds, n[state.GATES] + 2 * room),
        starts=_grown(search.starts, n[state.GATES] + 2 * room),
        children=_grown(search.children, edges + n[state.PENDING] + 4 * room),
    )
    work = _COMPILED_SLICE if advance.is_compiled else _INTERPRETED_SLICE
    advance(_INTERPRETED_SLICE)(search, int(n[state.WORK]) + work, room)
    return search


def _grown(array: np.ndarray, needed: int) -> np.ndarray:
    """The array itself if it is longer than needed, or else a copy whose length is a power of two."""
    if len(array) > needed:
        return array
    grown = np.zeros((max(2**14, 2 << int(needed).bit_length()), *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


def _draft_of(search: Search, problem: Problem, order: list[int]) -> Draft:
    draft, gates = Draft(problem.shown), search.n[state.GATES]
    draft.kinds.frombytes(search.kinds[:gates].data.cast("B"))
    draft.starts.frombytes(search.starts[1 : gates + 1].data.cast("B"))
    draft.children.frombytes(search.children[: search.starts[gates]].data.cast("B"))
    fixed = [literal for literal in problem.fixed if literal < 2 + 2 * problem.shown]
    draft.root = draft.gate(AND, [int(search.n[state.ROOT]), *fixed])
    draft.order = np.array([column for column in order if column < problem.shown], np.int32)
    return draft
