"""Splitting what is left of a component into independent ones."""

from typing import Any

from semc.circuit.circuit import FALSE, TRUE
from semc.compiler.shannon.state import LITERALS, PENDING, SIZE, STACK, WORK, Search
from semc.jit import helper


@helper
def _find(leader: Any, variable: int) -> int:
    while leader[variable] != variable:
        leader[variable] = leader[leader[variable]]
        variable = leader[variable]
    return variable


@helper
def _unite(leader: Any, root: int, variable: int) -> int:
    """Join a variable to the set led by `root`, or by nothing if 0. The lowest variable leads."""
    other = _find(leader, variable)
    if root == 0 or root == other:
        return other
    leader[max(root, other)] = min(root, other)
    return min(root, other)


@helper
def split(s: Search, record: int) -> bool:
    """Push the components that are left of a record, or return False if a diagram has failed."""
    stack, value, leader, occurrences, cursor = s.stack, s.value, s.leader, s.occurrences, s.cursor
    first_part = record + 2 + stack[record]
    work = 0
    for index in range(record + 2, first_part):
        variable = stack[index]
        if value[2 * variable] == 0:
            leader[variable] = root = variable
            cursor[variable, 0] = cursor[variable, 1] = count = 0
            for at in range(s.earlier_start[variable], s.earlier_start[variable + 1]):
                other = s.earlier[at]
                if value[2 * other] == 0:
                    occurrences[other] += 1
                    count += 1
                    root = _unite(leader, root, other)
            occurrences[variable] = count
            work += s.earlier_start[variable + 1] - s.earlier_start[variable]
    parts = 0
    for index in range(first_part, first_part + stack[record + 1]):
        part, root = _join_clause(s, stack[index]) if stack[index] > 0 else _join_diagram(s, -stack[index])
        if part == FALSE:
            return False
        if root:
            s.live[parts, 0], s.live[parts, 1] = part, root
            parts += 1
    s.n[WORK] += work + 3 * stack[record] + 4 * stack[record + 1]

    for index in range(parts):
        s.live[index, 1] = _find(leader, s.live[index, 1])
        cursor[s.live[index, 1], 1] += 1
    for index in range(record + 2, first_part):
        variable = stack[index]
        if value[2 * variable] == 0:
            leader[variable] = leader[leader[variable]]  # lower variables already point at their leader
            cursor[leader[variable], 0] += 1
    top = s.n[STACK]
    for index in range(record + 2, first_part):
        variable = stack[index]
        if value[2 * variable] == 0 and occurrences[variable]:
            root = leader[variable]
            if root == variable:
                stack[top], stack[top + 1] = cursor[root, 0], cursor[root, 1]
                cursor[root, 0], cursor[root, 1] = top + 2, top + 2 + stack[top]
                top += 2 + stack[top] + stack[top + 1]
            stack[cursor[root, 0]] = variable
            cursor[root, 0] += 1
        elif value[2 * variable] == 0 and s.unbound[variable] != TRUE:
            s.pending[s.n[PENDING]] = s.unbound[variable]
            s.n[PENDING] += 1
    for index in range(parts):
        root = s.live[index, 1]
        stack[cursor[root, 1]] = s.live[index, 0]
        cursor[root, 1] += 1
    s.n[STACK] = top
    return True


@helper
def _join_clause(s: Search, part: int) -> tuple[int, int]:
    """The part as it now stands, and the leader of its open variables: 0 if it is satisfied."""
    first = (part >> 1) + LITERALS
    end = first + s.clauses[(part >> 1) + SIZE]
    for at in range(first, end):
        if s.value[s.clauses[at]] > 0:
            return TRUE, 0
    root = 0
    for at in range(first, end):
        if s.value[s.clauses[at]] == 0:
            s.occurrences[s.clauses[at] >> 1] += 1
            root = _unite(s.leader, root, s.clauses[at] >> 1)
        else:
            part |= 1
    return part, root


@helper
def _join_diagram(s: Search, node: int) -> tuple[int, int]:
    while node > TRUE and s.value[2 * s.tested[s.diagram[node, 0]]] != 0:
        node = s.diagram[node, 2 if s.value[2 * s.tested[s.diagram[node, 0]]] > 0 else 1]
    if node <= TRUE:
        return node, 0
    root, at = 0, s.diagram[node, 0]
    while s.tested[at]:
        if s.value[2 * s.tested[at]] == 0:
            s.occurrences[s.tested[at]] += 1
            root = _unite(s.leader, root, s.tested[at])
        at += 1
    s.n[WORK] += at - s.diagram[node, 0]
    return -node, root
