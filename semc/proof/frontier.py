"""Graph rules in plain gates that follow a circuit's order.

After any first variables, all that they mean for the rest is then in a few gates, about the nodes that still
wait for a link. Those are the contexts of a walk, which recur as the circuit's nodes do.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from semc.logic.folded import all_of, any_of, count_of
from semc.logic.formula import FALSE, TRUE, And, Formula, Variable, fold, negation, postorder
from semc.logic.graph_rules import GraphRule, SpanningTree
from semc.logic.theory import Theory

_WIDEST_FRONTIER = 32  # each link costs gates for every pair of waiting nodes


def has_graph_rule(theory: Theory) -> bool:
    return any(isinstance(part, GraphRule) for part in postorder(rule.formula for rule in theory.rules))


def along_order(theory: Theory, position: Mapping[str, int]) -> Theory:
    """An equivalent theory, whatever the positions of the variables are."""

    def spelt(formula: Formula, args: list[Formula]) -> Formula:
        if not args:
            return formula
        formula = formula.with_args(args)
        return _spelt_along(formula, position) if isinstance(formula, GraphRule) else formula

    formulas = fold([rule.formula for rule in theory.rules], spelt)
    rules = (rule._replace(formula=own) for rule, own in zip(theory.rules, formulas, strict=True))
    return replace(theory, rules=tuple(rules))


def _spelt_along(rule: GraphRule, position: Mapping[str, int]) -> Formula:
    conditions, links, members = rule.meaning()
    pieces = _Pieces()
    for nodes, formula in _in_turn(rule.graph.edges, links, members, position):
        if len(nodes) == 2:
            pieces.link(nodes[0], nodes[1], formula)
        else:
            pieces.retire(nodes[0], formula)
        if len(pieces.joined) > _WIDEST_FRONTIER:
            return rule
    if isinstance(rule, SpanningTree):
        conditions = []  # edges that join n nodes number n - 1 just if they form no cycle, which is local
    if rule.is_acyclic:
        conditions += map(negation, pieces.cycles)
    times = _times_known(conditions, position)
    conditions = [conditions[index] for index in sorted(range(len(times)), key=times.__getitem__)]
    return And([*conditions, count_of(pieces.closed, None, 1)])


def _in_turn(
    edges: Sequence[tuple[int, int]],
    links: Sequence[Formula],
    members: Sequence[Formula],
    position: Mapping[str, int],
) -> Iterator[tuple[tuple[int, ...], Formula]]:
    """Each edge with its link once that is known; and after its edges, each node with its membership."""
    node_times = _times_known(members, position)
    events: list[tuple[int, tuple[int, ...], Formula]] = []
    for edge, link, time in zip(edges, links, _times_known(links, position), strict=True):
        if link is not FALSE:
            events.append((time, edge, link))
            for node in edge:
                node_times[node] = max(node_times[node], time)
    events += [(node_times[node], (node,), member) for node, member in enumerate(members)]
    return ((nodes, formula) for _, nodes, formula in sorted(events, key=lambda event: event[0]))


def _times_known(formulas: Sequence[Formula], position: Mapping[str, int]) -> list[int]:
    """The position of each formula's last variable."""

    def latest(formula: Formula, args: list[int]) -> int:
        return position.get(formula.name, -1) if isinstance(formula, Variable) else max(args, default=-1)

    return fold(formulas, latest)


class _Pieces:
    """What the links so far say of the nodes that wait for more."""

    def __init__(self) -> None:
        self.joined: dict[int, dict[int, Formula]] = {}  # for each two of them
        self.has_member: dict[int, Formula] = {}  # whether its piece has one that no longer waits
        self.cycles: list[Formula] = []  # for each link: whether it closes one
        self.closed: list[Formula] = []  # for each retired node: whether it ended a piece with a member

    def link(self, u: int, v: int, link: Formula) -> None:
        self._meet(u)
        self._meet(v)
        joined, has_member = self.joined, self.has_member
        self.cycles.append(all_of([link, joined[u][v]]))
        takes_part = {node: all_of([link, any_of([row[u], row[v]])]) for node, row in joined.items()}
        for a, b in combinations(joined, 2):
            joined[a][b] = joined[b][a] = any_of([joined[a][b], all_of([takes_part[a], takes_part[b]])])
        either_has = any_of([has_member[u], has_member[v]])
        for node in joined:
            has_member[node] = any_of([has_member[node], all_of([takes_part[node], either_has])])

    def retire(self, node: int, is_member: Formula) -> None:
        self._meet(node)
        del self.joined[node]
        to_others = {other: row.pop(node) for other, row in self.joined.items()}
        had_member = any_of([self.has_member.pop(node), is_member])
        self.closed.append(all_of([had_member, negation(any_of(to_others.values()))]))
        for other, is_joined in to_others.items():
            self.has_member[other] = any_of([self.has_member[other], all_of([is_joined, is_member])])

    def _meet(self, node: int) -> None:
        if node not in self.joined:
            for row in self.joined.values():
                row[node] = FALSE
            self.joined[node] = dict.fromkeys(self.joined, FALSE) | {node: TRUE}
            self.has_member[node] = FALSE
