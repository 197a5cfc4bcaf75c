"""That nodes are joined, said of one band of the graph at a time.

The nodes lie in layers, and a band is a few layers in a row. All that comes before a band shrinks to one
node, and so does all that comes after. What was joined stays so, and an island in the band is still one.
"""

from collections.abc import Sequence
from itertools import accumulate, chain

from semc.logic.folded import any_of
from semc.logic.formula import FALSE, TRUE, Formula, Graph, Iff
from semc.logic.graph_rules import Connected, GraphRule, Region
from semc.logic.topology import edges_at, layers_of, narrow_order, neighbours_of
from semc.split.variables import Variables

_BEFORE, _AFTER = 0, 1  # the first nodes of a band's own graph


class Bands:
    """`definitions` are those of the helpers in the bands, and hold whether or not the rule does."""

    def __init__(self, rule: GraphRule, variables: Variables) -> None:
        _, self._links, self._members = rule.meaning()
        self._edges, self._edges_at = rule.graph.edges, edges_at(rule.graph)
        self._neighbours = neighbours_of(rule.graph)
        self._layers = layers_of(self._neighbours)
        self._depth = {node: depth for depth, layer in enumerate(self._layers) for node in layer}
        # Messages count an island once for each band that sees it. Where all of an island's nodes are
        # members, it can be left to the last band that holds its first layer.
        self._takes_turns = isinstance(rule, Region) or all(member is TRUE for member in self._members)

        self.definitions: list[Formula] = []
        has_member = [any_of(self._members[node] for node in layer) for layer in self._layers]
        self._has_member_before = self._any_before_each(has_member, variables)
        self._has_member_after = [FALSE] * len(has_member)
        if not self._takes_turns:
            self._has_member_after = self._any_before_each(has_member[::-1], variables)[::-1]

    def of_width(self, width: int) -> list[Formula]:
        """Each overlaps the next by about half."""
        last = max(0, len(self._layers) - width)
        starts = [*range(0, last, (width + 1) // 2), last]
        following = [*starts[1:], len(self._layers)]
        return [
            self._band(start, min(start + width, len(self._layers)), next_start)
            for start, next_start in zip(starts, following, strict=True)
        ]

    def _band(self, start: int, stop: int, next_start: int) -> Formula:
        nodes = self._in_narrow_order(sorted(chain.from_iterable(self._layers[start:stop])))
        number_of = {node: number for number, node in enumerate(nodes, _AFTER + 1)}

        def renumbered(node: int) -> int:
            return number_of.get(node, _BEFORE if self._depth[node] < start else _AFTER)

        edges = sorted({edge for node in nodes for edge in self._edges_at[node]})
        pairs = tuple((renumbered(u), renumbered(v)) for u, v in map(self._edges.__getitem__, edges))
        members_stop = next_start if self._takes_turns else stop
        members = [self._members[node] if self._depth[node] < members_stop else FALSE for node in nodes]
        terminals = [self._has_member_before[start], self._has_member_after[stop - 1], *members]
        return Connected([*(self._links[edge] for edge in edges), *terminals], Graph(len(terminals), pairs))

    def _in_narrow_order(self, nodes: list[int]) -> list[int]:
        """The compiler would not find it, since the two shrunken nodes bring all the others close."""
        place = {node: at for at, node in enumerate(nodes)}
        within = [[place[near] for near in self._neighbours[node] if near in place] for node in nodes]
        return [nodes[at] for at in narrow_order(within)]

    def _any_before_each(self, formulas: Sequence[Formula], variables: Variables) -> list[Formula]:
        """Whether an earlier formula holds: a constant, or else a helper."""
        meanings = list(accumulate(formulas[:-1], lambda *either: any_of(either), initial=FALSE))
        varying = [at for at, meaning in enumerate(meanings) if meaning is not TRUE and meaning is not FALSE]
        found = meanings.copy()
        for at, [helper] in zip(varying, variables.helpers([[meanings[at]] for at in varying]), strict=True):
            found[at] = helper
            self.definitions.append(Iff([helper, any_of([found[at - 1], formulas[at - 1]])]))
        return found
