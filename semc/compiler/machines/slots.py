"""The frontier of a graph rule. A state has a slot for each node from its first argument to its last."""

from collections.abc import Sequence
from typing import NamedTuple

from semc.logic.graph_rules import GraphRule
from semc.logic.topology import neighbours_of


class Visit(NamedTuple):
    """What one argument does to the frontier."""

    block: int  # of the rule's arguments
    slots: list[int]  # of the nodes that it is about: two for an edge, one for a node
    opened: list[int]  # of those, the ones that no earlier argument was about
    is_decided: bool  # in a rule over nodes: whether this node's own argument came earlier
    beside: list[int]  # for a node's own argument: the slots of the neighbours whose own came earlier
    freed: list[int]  # the slots that no later argument needs


def visits_of(rule: GraphRule, read: Sequence[int]) -> tuple[list[Visit], int]:
    """The visits of these arguments in turn, and how many slots they need."""
    touched, neighbours = rule.touched, neighbours_of(rule.graph)
    block_of = [number for number, block in enumerate(rule.blocks) for _ in block]
    decided_at = (
        {} if rule.has_edges else {arg: level for level, arg in enumerate(read) if block_of[arg] == 0}
    )

    def beside(level: int, argument: int) -> list[int]:
        near = neighbours[argument] if argument in decided_at else ()
        return [node for node in near if decided_at.get(node, level) < level]

    last_needed = {
        node: level for level, arg in enumerate(read) for node in (*touched[arg], *beside(level, arg))
    }
    slot_of: dict[int, int] = {}
    spare: list[int] = []
    visits, width = [], 0
    for level, argument in enumerate(read):
        own, near = touched[argument], beside(level, argument)
        new = [node for node in own if node not in slot_of]
        for node in new:
            slot_of[node] = spare.pop() if spare else width
            width = max(width, slot_of[node] + 1)
        done = [node for node in (*own, *near) if last_needed[node] == level]
        slots, opened, linked, freed = ([slot_of[node] for node in nodes] for nodes in (own, new, near, done))
        is_decided = decided_at.get(own[0], level) < level
        visits.append(Visit(block_of[argument], slots, opened, is_decided, linked, freed))
        spare += freed
    return visits, width
