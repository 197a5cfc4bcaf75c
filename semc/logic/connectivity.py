"""Whether some nodes of a graph are joined: in given states, and as a formula; and which way a path runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from semc import limits
from semc.logic.folded import all_of, any_of, count_of, only_if
from semc.logic.formula import FALSE, TRUE, Formula, Graph, negation

Bools = NDArray[np.bool_]


def are_joined(graph: Graph, links: Bools, members: Bools) -> Bools:
    """(rows,), for links of shape (edges, rows) and members of shape (nodes, rows)."""
    rows = members.shape[1]
    edge, row = np.nonzero(links)
    # The rows' graphs lie side by side as one, in which each node points at the lowest of its piece.
    u, v = np.array(graph.edges, np.int64).reshape(-1, 2)[edge].T * rows + row
    lowest = np.arange(members.size)
    while (apart := lowest[u] != lowest[v]).any():
        u, v = lowest[u[apart]], lowest[v[apart]]
        np.minimum.at(lowest, np.maximum(u, v), np.minimum(u, v))
        while not np.array_equal(lower := lowest[lowest], lowest):
            lowest = lower
    has_member = np.zeros(members.size, np.bool_)
    has_member[lowest[members.ravel()]] = True
    return np.asarray(has_member.reshape(members.shape).sum(axis=0) <= 1)


def joined(graph: Graph, links: Sequence[Formula], members: Sequence[Formula]) -> Formula:
    """The same, in plain gates and one count.

    A node that is removed hands its membership to those that it is linked to. A member that is linked to
    none was the last of its piece.
    """
    members, lasts = list(members), []
    for node, linked in _removed_in_turn(graph.nodes, graph.edges, links):
        lasts.append(all_of([members[node], negation(any_of(linked.values()))]))
        for near, link in linked.items():
            members[near] = any_of([members[near], all_of([members[node], link])])
    return count_of(lasts, None, 1)


def run_forwards(graph: Graph, links: Sequence[Formula], sources: Sequence[Formula]) -> list[Formula]:
    """For each edge (u, v) of a path or tree that grows from the one true source: whether u comes before v.

    Removing nodes shrinks the tree to one further node, before its source. Putting them back, each hangs
    from that one of its linked nodes which comes before all the others.
    """
    start = graph.nodes
    edges = [*graph.edges, *((start, node) for node in range(graph.nodes))]
    precedes: dict[tuple[int, int], Formula] = {}
    for node, linked in reversed(list(_removed_in_turn(graph.nodes, edges, [*links, *sources]))):
        for near in linked:
            onward = (only_if(link, precedes[near, far]) for far, link in linked.items() if far != near)
            precedes[near, node] = TRUE if near == start else all_of(onward)
            precedes[node, near] = negation(precedes[near, node])
    return [precedes.get(edge, FALSE) for edge in graph.edges]


def _removed_in_turn(
    nodes: int, edges: Sequence[tuple[int, int]], links: Sequence[Formula]
) -> Iterator[tuple[int, dict[int, Formula]]]:
    """Each node below `nodes`, the least linked first, with its links to those that remain.

    Removing a node links its neighbours to each other, so that what was joined stays joined.
    """
    linked: dict[int, dict[int, Formula]] = defaultdict(dict)

    def add_link(u: int, v: int, link: Formula) -> None:
        if link is not FALSE:
            linked[u][v] = linked[v][u] = any_of([linked[u].get(v, FALSE), link])

    for (u, v), link in zip(edges, links, strict=True):
        add_link(u, v, link)
    remaining, terms = set(range(nodes)), 0
    queue = sorted((len(linked[node]), node) for node in remaining)
    while queue:
        degree, node = heappop(queue)
        if node not in remaining or degree != len(linked[node]):
            continue
        limits.EXPANSION.check(terms := terms + degree * degree)
        remaining.remove(node)
        yield node, linked[node]
        for (u, to_u), (v, to_v) in combinations(linked[node].items(), 2):
            add_link(u, v, all_of([to_u, to_v]))
        for near in linked[node]:
            del linked[near][node]
            heappush(queue, (len(linked[near]), near))
