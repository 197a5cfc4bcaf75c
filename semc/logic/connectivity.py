"""Whether some nodes of a graph are joined: in given states, and as a formula."""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from semc import limits
from semc.logic.folded import all_of, any_of, count_of
from semc.logic.formula import FALSE, Formula, Graph, negation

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

    Nodes are removed in turn, the least linked first. Each hands its membership to those that it is linked
    to, and links them to each other. A member that is linked to none was the last of its piece.
    """
    linked: list[dict[int, Formula]] = [{} for _ in range(graph.nodes)]

    def add_link(u: int, v: int, link: Formula) -> None:
        if link is not FALSE:
            linked[u][v] = linked[v][u] = any_of([linked[u].get(v, FALSE), link])

    for (u, v), link in zip(graph.edges, links, strict=True):
        add_link(u, v, link)
    remaining, lasts, terms = dict(enumerate(members)), [], 0
    queue = [(len(own), node) for node, own in enumerate(linked)]
    heapify(queue)
    while queue:
        degree, node = heappop(queue)
        if node not in remaining or degree != len(linked[node]):
            continue
        limits.EXPANSION.check(terms := terms + degree * degree)
        member = remaining.pop(node)
        lasts.append(all_of([member, negation(any_of(linked[node].values()))]))
        for (u, to_u), (v, to_v) in combinations(linked[node].items(), 2):
            add_link(u, v, all_of([to_u, to_v]))
        for near, link in linked[node].items():
            remaining[near] = any_of([remaining[near], all_of([member, link])])
            del linked[near][node]
            heappush(queue, (len(linked[near]), near))
    return count_of(lasts, None, 1)
