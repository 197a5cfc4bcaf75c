"""Choosing the branching order, and running the search to its end."""

import math
from collections.abc import Iterator

import numpy as np

from semc import limits
from semc.circuit.circuit import AND, FALSE, Draft, leaf_count
from semc.compiler.effort import Effort
from semc.compiler.orders import MOST_SWEPT_STATES, best_linear_order
from semc.compiler.problem import Problem
from semc.compiler.shannon import state
from semc.compiler.shannon.search import advance
from semc.compiler.shannon.setup import WIDEST_DIRECT_GROUP, new_search
from semc.compiler.shannon.state import Search
from semc.compiler.structure import Structure, columns_of

_INTERPRETED_SLICE = 50_000
_COMPILED_SLICE = 50_000_000
_FIRST_ATTEMPT_WORK = 2_000_000
_WORK_PER_STEP = 256  # a power of two, so that the steps do not depend on how the work is sliced
_STEPS_PER_EDGE = 0.25  # to tidy, smooth and certify it
_TRIALS = 30
_SWEEP_ADVANTAGE = 64  # a sweep never splits into components, so its estimate has to win by far
_DEPTH_WEIGHT = 30  # against one occurrence in a clause, or one recent conflict


def compile_shannon(structure: Structure, effort: Effort) -> Draft:
    if structure.aligned is None and _is_worth_simplifying(structure.problem):
        from semc.compiler.simplify import simplified  # its solver is slow to import

        effort.describe("simplifying")
        structure = Structure(simplified(structure.problem))
    if structure.problem.unsatisfiable:
        draft = Draft(structure.problem.shown)
        draft.root = FALSE
        return draft
    for order, priority, work in _attempts(structure):
        search = new_search(structure.problem, order, priority, effort)
        while search.n[state.ROOT] < 0 and search.n[state.WORK] < work:
            before = _steps(search)
            affordable = search.n[state.WORK] + 1 + (effort.budget - effort.spent) * _WORK_PER_STEP
            search = _run_slice(search, min(work, affordable))
            effort.spend(_steps(search) - before)
            effort.describe(f"{search.n[state.ENTRIES]:,} components, {_edges(search):,} edges")
        if search.n[state.ROOT] >= 0:
            break
    effort.spend(_STEPS_PER_EDGE * _edges(search))
    return _draft_of(search, structure.problem, order)


def _is_worth_simplifying(problem: Problem) -> bool:
    """Among binary clauses alone, propagation finds next to nothing."""
    is_clausal = not problem.formulas and problem.widest_group <= WIDEST_DIRECT_GROUP
    return is_clausal and any(len(clause) > 2 for clause in problem.clauses)


def _edges(search: Search) -> int:
    return int(search.starts[search.n[state.GATES]])


def _steps(search: Search) -> float:
    return float(search.n[state.WORK]) / _WORK_PER_STEP


def _attempts(structure: Structure) -> Iterator[tuple[list[int], np.ndarray, float]]:
    """An order of the columns, each column's priority, and the work allowed. The last has no limit."""
    problem = structure.problem
    if problem.formulas or problem.widest_group > 2:
        states, order = best_linear_order(structure)
        has_diagrams = problem.formulas or problem.widest_group > WIDEST_DIRECT_GROUP
        if states < min(MOST_SWEPT_STATES, structure.eliminations(1)[0].cost / _SWEEP_ADVANTAGE):
            yield order, -1e5 * np.argsort(order), math.inf
        if has_diagrams:
            yield order, _priority(structure, 1)[1], math.inf
    # Most problems are done before a search for a better decomposition would have paid off.
    yield *_priority(structure, 1), _FIRST_ATTEMPT_WORK
    yield *_priority(structure, _TRIALS), math.inf


def _priority(structure: Structure, trials: int) -> tuple[list[int], np.ndarray]:
    forest = structure.forest(centred=True, trials=trials)
    # A wide decomposition promises nothing: propagation and conflicts are then the better guide.
    is_narrow = structure.eliminations(trials)[0].width <= max(32, structure.problem.variables / 12)
    return forest.preorder(), -_DEPTH_WEIGHT * is_narrow * np.array(forest.depth, np.float64)


def _run_slice(search: Search, most_work: float) -> Search:
    # The most that one step can add to any array.
    room = 4 * len(search.level) + 2 * len(search.live) + len(search.tested)
    n = search.n
    edges = _edges(search)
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
    advance(_INTERPRETED_SLICE)(search, int(min(n[state.WORK] + work, most_work)), room)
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
    fixed = [literal for literal in problem.fixed if literal < leaf_count(problem.shown)]
    draft.root = draft.gate(AND, [int(search.n[state.ROOT]), *fixed])
    place = np.argsort(order)  # a twin goes beside its other half
    place[columns_of([*problem.twins])] = place[columns_of([*problem.twins.values()])]
    draft.order = np.argsort(place[: problem.shown], kind="stable").astype(np.int32)
    return draft
