"""Candidate vtrees, from a problem's structure."""

from typing import NamedTuple

import numpy as np

from semc.circuit.vtree import Vtree
from semc.compiler.orders import MOST_SWEPT_STATES, best_linear_order
from semc.compiler.problem import Problem
from semc.compiler.structure import Forest, Structure, columns_of, forest_of
from semc.logic.formula import postorder
from semc.logic.graph_rules import GraphRule

_MOST_SWEPT_FOR_CLAUSES = 2000  # variables; past this a linear vtree rarely repays finding its order


class Candidate(NamedTuple):
    vtree: Vtree
    at_last_variable: bool  # where a part is conjoined; otherwise at the lowest node over all its variables
    states: float  # a bound on the states that cross its nodes
    expected_work: float = 0  # known in advance to be needed, and so no sign of a blow-up


def candidates(structure: Structure, thorough: bool) -> list[Candidate]:
    """The most promising first."""
    problem = structure.problem
    eliminations = structure.eliminations(8 if thorough else 1)[:2]
    forests = [
        Candidate(forest_vtree(forest_of(elimination, problem.variables, centred)), True, elimination.cost)
        for elimination in eliminations
        for centred in (False, True)[: 1 + thorough]
    ]
    if problem.variables > _MOST_SWEPT_FOR_CLAUSES and not problem.formulas and problem.widest_group <= 2:
        return forests
    states, order = best_linear_order(structure)
    is_swept = states <= MOST_SWEPT_STATES and problem.widest_group > 2
    linear = Candidate(linear_vtree(problem, order), False, states, 2 * states if is_swept else 0)
    if structure.aligned or any(isinstance(part, GraphRule) for part in postorder(problem.formulas)):
        return [linear]  # in any other order, a rule's own diagram explodes before work can be counted
    return [linear, *forests] if problem.formulas or states < eliminations[0].cost else [*forests, linear]


class _Joiner:
    def __init__(self, variables: int) -> None:
        self.variables = variables
        self.joins: list[tuple[int, int]] = []

    def join(self, left: int, right: int) -> int:
        self.joins.append((left, right))
        return self.variables + len(self.joins) - 1

    def chain(self, nodes: list[int]) -> int:
        joined = nodes[-1]
        for node in reversed(nodes[:-1]):
            joined = self.join(node, joined)
        return joined

    def balance(self, nodes: list[int]) -> int:
        while len(nodes) > 1:
            odd = len(nodes) % 2
            nodes = nodes[:odd] + [
                self.join(*nodes[index : index + 2]) for index in range(odd, len(nodes), 2)
            ]
        return nodes[0]

    def vtree(self) -> Vtree:
        return Vtree(np.array(self.joins, np.int32).reshape(-1, 2))


def forest_vtree(forest: Forest) -> Vtree:
    """Each variable is the left child above its subtrees."""
    joiner = _Joiner(len(forest.depth))
    subtree = list(range(joiner.variables))
    for column in reversed(forest.preorder()):
        if forest.children[column]:
            subtree[column] = joiner.join(
                column, joiner.balance([subtree[c] for c in forest.children[column]])
            )
    joiner.balance([subtree[root] for root in forest.children[-1]])
    return joiner.vtree()


def linear_vtree(problem: Problem, order: list[int]) -> Vtree:
    """Right-linear, except that an at-most-one group of neighbours is decided in one step."""
    position = np.argsort(order).tolist()
    block_end = [index + 1 for index in range(len(order))]
    for group in problem.groups:
        places = [position[column] for column in columns_of(group)]
        if 2 < len(group) == 1 + max(places) - min(places):
            block_end[min(places)] = max(block_end[min(places)], 1 + max(places))
    joiner, blocks, start = _Joiner(len(order)), [], 0
    while start < len(order):
        blocks.append(joiner.chain(order[start : block_end[start]]))
        start = block_end[start]
    joiner.chain(blocks)
    return joiner.vtree()


def restricted(vtree: Vtree, shown: int) -> Vtree:
    """Without the leaves of the columns from `shown` on."""
    joiner = _Joiner(shown)
    kept = [[column] if column < shown else [] for column in range(vtree.variables)]
    for left, right in vtree.joins.tolist():
        both = kept[left] + kept[right]
        kept.append([joiner.chain(both)] if both else [])
    return joiner.vtree()
