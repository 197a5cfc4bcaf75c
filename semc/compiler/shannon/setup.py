"""Laying a problem out in the arrays of a search."""

from collections import defaultdict

import numpy as np

from semc.circuit.circuit import AND, FALSE, OR, TRUE, Draft, leaf_count
from semc.compiler.algebra import build_formula, build_group
from semc.compiler.effort import Effort
from semc.compiler.obdd import Obdd
from semc.compiler.problem import Problem, literals_of
from semc.compiler.shannon import state
from semc.compiler.shannon.state import Search

WIDEST_DIRECT_GROUP = 64  # up to here a group propagates through implication lists; above, it is a diagram
_LEMMA_ROOM = 400_000


def new_search(problem: Problem, order: list[int], priority: np.ndarray, effort: Effort) -> Search:
    """Search variable v is column `order[v - 1]`. `priority` is per column."""
    count = len(order) + 1
    position = np.append(0, 1 + np.argsort(order))  # by literal >> 1
    renamed = 2 * np.repeat(position, 2) + np.arange(2 * count) % 2
    leaf = np.argsort(renamed)
    leaf[leaf >= leaf_count(problem.shown)] = TRUE

    pairs = renamed[_exclusive_pairs(problem)]
    implied_start, implied = _lists(pairs[:, 0], pairs[:, 1] ^ 1, 2 * count)
    ordered = pairs[pairs[:, 0] > pairs[:, 1]] >> 1
    earlier_start, earlier = _lists(ordered[:, 0], ordered[:, 1], count)
    clauses, watcher, offsets = _watched_clauses(problem, renamed.tolist())
    diagram, tested, roots = _diagrams(problem, position.tolist(), effort)
    parts = [2 * offset for offset in offsets] + [-root for root in roots]
    record = [count - 1, len(parts), *range(1, count), *parts]

    draft = Draft(problem.shown)
    twins = _twins(problem, draft)[leaf]
    unbound = _unbound(leaf, twins, draft)

    def ints(*shape: int) -> np.ndarray:
        return np.zeros(shape, np.int32)

    search = Search(
        n=np.zeros(state.COUNTERS, np.int64),
        frames=np.zeros((count + 1, state.FRAME_FIELDS), np.int64),
        leaf=leaf.astype(np.int32),
        twins=twins,
        unbound=unbound,
        implied_start=implied_start,
        implied=implied,
        earlier_start=earlier_start,
        earlier=earlier,
        clauses=np.append(np.array(clauses, np.int32), ints(_LEMMA_ROOM)),
        diagram=np.array(diagram, np.int32),
        tested=np.array(tested, np.int32),
        priority=np.append(0.0, priority[order]),
        value=np.zeros(2 * count, np.int8),
        level=ints(count),
        reason=ints(count),
        trail=ints(count),
        watcher=np.array(watcher, np.int32),
        activity=np.zeros(count),
        seen=np.zeros(count, np.int64),
        lemma=ints(count + 1),
        stack=np.array(record, np.int32),
        owner=np.zeros(count, np.int64),
        leader=ints(count),
        occurrences=ints(count),
        cursor=ints(count, 2),
        live=ints(len(parts), 2),
        keys=np.zeros(1, np.uint8),
        entries=np.zeros((2, state.ENTRY_FIELDS), np.int64),
        buckets=ints(2),
        pending=ints(1),
        kinds=np.array(draft.kinds, np.int32),
        starts=np.array(draft.starts, np.int32),
        children=np.array(draft.children, np.int32),
    )
    n = search.n
    n[state.STACK], n[state.LEAVES], n[state.ROOT] = len(record), leaf_count(problem.shown), -1
    n[state.GATES] = len(draft.kinds)
    n[state.CLAUSES] = n[state.FIRST_LEMMA] = len(clauses)
    n[state.ENTRIES] = n[state.LINKED] = 1  # entry 0 ends a chain
    search.frames[0, state.NEXT] = state.UNOPENED
    search.value[FALSE] = -1  # the second watch of a lemma with one literal
    return search


def _twins(problem: Problem, draft: Draft) -> np.ndarray:
    """For each leaf, the conjunction of the shown literals that equal it."""
    equal = defaultdict(list)
    for own, other in problem.twins.items():
        if own < leaf_count(problem.shown):
            equal[other].append(own)
            equal[other ^ 1].append(own ^ 1)
    nodes = np.full(leaf_count(problem.shown), TRUE, np.int32)
    for leaf, literals in equal.items():
        nodes[leaf] = literals[0] if len(literals) == 1 else draft.gate(AND, literals)
    return nodes


def _unbound(leaf: np.ndarray, twins: np.ndarray, draft: Draft) -> np.ndarray:
    """For each variable that has twins, the node in which they all take either value together."""
    nodes = np.full(len(leaf) // 2, TRUE, np.int32)
    for variable in np.flatnonzero(twins[::2] != TRUE):
        sides = [draft.gate(AND, [leaf[own], twins[own]]) for own in (2 * variable, 2 * variable + 1)]
        nodes[variable] = draft.gate(OR, sides)
    return nodes


def _exclusive_pairs(problem: Problem) -> np.ndarray:
    """Literals that cannot be true together, both ways round."""
    binary = [clause for clause in problem.clauses if len(clause) == 2]
    pairs = [np.array(binary, np.int64).reshape(-1, 2) ^ 1]
    pairs.append(np.array([group for group in problem.groups if len(group) == 2], np.int64).reshape(-1, 2))
    for group in problem.groups:
        if 2 < len(group) <= WIDEST_DIRECT_GROUP:
            pairs.append(np.array(group)[np.transpose(np.triu_indices(len(group), 1))])
    one_way = np.concatenate(pairs)
    return np.concatenate([one_way, one_way[:, ::-1]])


def _lists(owners: np.ndarray, members: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    packed = np.sort(owners << 32 | members)
    packed = packed[np.diff(packed, prepend=-1) != 0]
    starts = np.searchsorted(packed >> 32, np.arange(count + 1))
    return starts.astype(np.int32), (packed & 0xFFFFFFFF).astype(np.int32)


def _watched_clauses(problem: Problem, renamed: list[int]) -> tuple[list[int], list[int], list[int]]:
    clauses, watcher, offsets = [0], [0] * len(renamed), []
    for literals in sorted(
        sorted(renamed[x] for x in clause) for clause in problem.clauses if len(clause) > 2
    ):
        offsets.append(len(clauses))
        first, second = literals[-2:]
        clauses += [len(literals), watcher[first], watcher[second], first, second, *literals]
        watcher[first] = watcher[second] = offsets[-1]
    return clauses, watcher, offsets


def _diagrams(
    problem: Problem, position: list[int], effort: Effort
) -> tuple[list[tuple[int, int, int]], list[int], list[int]]:
    """Every diagram's nodes in one table, the variables that each tests, and their roots."""
    nodes, tested, roots = [(0, FALSE, FALSE), (0, TRUE, TRUE)], [0], []

    def add(obdd: Obdd, root: int, literals: list[int]) -> None:
        variables = sorted({position[literal >> 1] for literal in literals})
        place = {variable: at for at, variable in enumerate(variables, len(tested))}
        tested.extend([*variables, 0])
        shift = len(nodes) - 2
        for variable, if_false, if_true in obdd.nodes[2 : root + 1]:
            nodes.append(
                (place[variable], if_false + shift * (if_false > 1), if_true + shift * (if_true > 1))
            )
        roots.append(root + shift * (root > 1))

    for group in problem.groups:
        if len(group) > WIDEST_DIRECT_GROUP:
            obdd = Obdd(position, effort)
            add(obdd, build_group(obdd, group, position), group)
    for formula in problem.formulas:
        obdd = Obdd(position, effort)
        add(obdd, build_formula(obdd, formula, position), literals_of(formula))
    return nodes, tested, roots
