"""The shape of a graph: its layers, its short cycles, and orders that keep neighbours together."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import accumulate, combinations, compress, count, groupby

from semc.logic.formula import Graph

Neighbours = Sequence[Sequence[int]]
_MOST_NEIGHBOURS_PAIRED = 8  # so that a dense graph's cycles stay in proportion to its nodes
_FEW_NEIGHBOURS = 4
_GUESSES_AT_THE_CENTRE = 4


def neighbours_of(graph: Graph) -> list[list[int]]:
    """Whichever way the edges run."""
    near: list[set[int]] = [set() for _ in range(graph.nodes)]
    for u, v in graph.edges:
        near[u].add(v)
        near[v].add(u)
    return [sorted(nodes) for nodes in near]


def edges_at(graph: Graph) -> list[list[int]]:
    """For each node, the numbers of the edges that meet there."""
    meeting: list[list[int]] = [[] for _ in range(graph.nodes)]
    for number, edge in enumerate(graph.edges):
        for node in edge:
            meeting[node].append(number)
    return meeting


def distances_from(starts: Sequence[int], neighbours: Neighbours) -> dict[int, int]:
    """Of the nodes that can be reached, nearest first."""
    distances, queue = dict.fromkeys(starts, 0), list(starts)
    for node in queue:
        for near in neighbours[node]:
            if near not in distances:
                distances[near] = distances[node] + 1
                queue.append(near)
    return distances


def layers_of(neighbours: Neighbours) -> list[list[int]]:
    """Small sets of nodes, in an order in which no edge skips one. A square grid's are its rows."""
    order = narrow_order(neighbours)
    width = _width(order, neighbours)  # with diagonals, one more than a row
    choices = [_layers_from(order[:size], order, neighbours) for size in (width, max(0, width - 1))]
    return min(choices, key=lambda layers: max(map(len, layers)))


def _layers_from(first: list[int], order: list[int], neighbours: Neighbours) -> list[list[int]]:
    """By distance from the first layer. Other components follow, each from its earliest node."""
    layers: list[list[int]] = []
    seen: set[int] = set()
    for starts in (first, *([node] for node in order)):
        if seen.isdisjoint(starts):
            distances = distances_from(starts, neighbours)
            layers += [list(nodes) for _, nodes in groupby(distances, key=distances.__getitem__)]
            seen.update(distances)
    return layers


def central_node(neighbours: Neighbours) -> int:
    """Of the first node's component. Each guess adds the node furthest from it to those to be near."""
    centre, outposts = 0, []
    for _ in range(_GUESSES_AT_THE_CENTRE):
        furthest = next(reversed(distances_from([centre], neighbours)))
        outposts.append(distances_from([furthest], neighbours))
        centre = min(outposts[0], key=lambda node: sum(distances[node] ** 2 for distances in outposts))
    return centre


def short_cycles(neighbours: Neighbours) -> Iterator[tuple[int, ...]]:
    """The nodes of triangles, and of squares with no diagonal. Of a dense graph, only some."""
    adjacent = [set(near) for near in neighbours]
    for lowest, near in enumerate(neighbours):
        higher = [node for node in near if node > lowest][:_MOST_NEIGHBOURS_PAIRED]
        for left, right in combinations(higher, 2):
            if right in adjacent[left]:
                yield lowest, left, right
                continue
            opposite = sorted((adjacent[left] & adjacent[right]) - adjacent[lowest])
            for node in [node for node in opposite if node > lowest][:_MOST_NEIGHBOURS_PAIRED]:
                yield lowest, left, node, right


def sparse_cycles(neighbours: Neighbours, length: int) -> Iterator[tuple[int, ...]]:
    """The nodes of each cycle of this length, in turn, that keeps to nodes with few neighbours."""
    is_sparse = [len(near) <= _FEW_NEIGHBOURS for near in neighbours]
    for lowest in compress(range(len(neighbours)), is_sparse):
        walks: list[tuple[int, ...]] = [(lowest,)]
        for _ in range(length - 1):
            steps = ((walk, near) for walk in walks for near in neighbours[walk[-1]] if near > lowest)
            walks = [(*walk, near) for walk, near in steps if is_sparse[near] and near not in walk]
        yield from (walk for walk in walks if lowest in neighbours[walk[-1]] and walk[1] < walk[-1])


def positions_in(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def narrow_order(neighbours: Neighbours) -> list[int]:
    """An order in which few nodes wait for a later neighbour. It is their own, unless another is narrower."""
    orders = [list(range(len(neighbours)))]
    for starts in far_ends(neighbours):
        orders.append([node for start in starts for node in distances_from([start], neighbours)])
        orders.append([node for start in starts for node in _from_far_side(start, neighbours)])
        orders += [_grown(starts, neighbours, prefers_newest) for prefers_newest in (False, True)]
        orders.append([node for start in starts for node in _small_branches_first(start, neighbours)])
    return min(orders, key=lambda order: _width(order, neighbours))


def far_ends(neighbours: Neighbours) -> tuple[list[int], list[int]]:
    """For each component, two nodes that lie far apart."""
    ends: tuple[list[int], list[int]] = [], []
    seen: set[int] = set()
    for node in range(len(neighbours)):
        if node not in seen:
            for found in ends:
                distances = distances_from([node], neighbours)
                node = max(distances, key=lambda far: (distances[far], -len(neighbours[far])))
                found.append(node)
            seen.update(distances)
    return ends


def _width(order: Sequence[int], neighbours: Neighbours) -> int:
    """The most nodes that wait at once for a later neighbour."""
    position = positions_in(order)
    changes = [0] * len(order)
    for node, near in enumerate(neighbours):
        changes[position[node]] += 1
        changes[max(position[other] for other in (node, *near))] -= 1
    return max(accumulate(changes), default=0)


def _from_far_side(start: int, neighbours: Neighbours) -> list[int]:
    """Breadth first from all the furthest nodes at once. With diagonals, layers round one node bend."""
    distances = distances_from([start], neighbours)
    furthest = max(distances.values())
    return list(distances_from([node for node in distances if distances[node] == furthest], neighbours))


def _small_branches_first(root: int, neighbours: Neighbours) -> list[int]:
    """Depth first down the tree of shortest paths. On a tree, only logarithmically many nodes wait."""
    distances = distances_from([root], neighbours)
    children: dict[int, list[int]] = {node: [] for node in distances}
    sizes = dict.fromkeys(distances, 1)
    for node in reversed(list(distances)[1:]):
        parent = min(neighbours[node], key=distances.__getitem__)
        children[parent].append(node)
        sizes[parent] += sizes[node]
    order, stack = [], [root]
    while stack:
        order.append(stack.pop())
        stack += sorted(children[order[-1]], key=sizes.__getitem__, reverse=True)
    return order


def _grown(starts: Sequence[int], neighbours: Neighbours, prefers_newest: bool) -> list[int]:
    """Each next node is a neighbour of the earlier ones that leaves the fewest of them waiting."""
    placed: dict[int, None] = {}
    awaited = [len(near) for near in neighbours]  # neighbours not placed yet
    releases = [0] * len(neighbours)  # placed nodes that wait for this one alone
    met: dict[int, int] = {}
    clock = count(step=-1 if prefers_newest else 1)
    candidates: list[tuple[int, int, int]] = []

    def offer(node: int) -> None:
        growth = (awaited[node] > 0) - releases[node]  # it only falls, so the latest offer comes up first
        heappush(candidates, (growth, met.setdefault(node, next(clock)), node))

    for start in starts:
        offer(start)
        while candidates:
            if (node := heappop(candidates)[-1]) in placed:
                continue
            placed[node] = None
            for near in neighbours[node]:
                awaited[near] -= 1
                if near not in placed:
                    offer(near)
            for waiting in (node, *neighbours[node]):
                if waiting in placed and awaited[waiting] == 1:
                    last = next(near for near in neighbours[waiting] if near not in placed)
                    releases[last] += 1
                    offer(last)
    return list(placed)
