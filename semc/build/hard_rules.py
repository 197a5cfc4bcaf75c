"""Naming the rules that make a compile hard. It runs in a worker of its own, beside the compile or after it.

A rule is hard if it lies where the variables are tied to one another too densely to be taken a few at a time,
or if it is a sum with very many partial totals.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from semc.build.steps import Given, source_of
from semc.compiler.effort import Report
from semc.logic.formula import Formula, Linear, conjuncts, postorder
from semc.logic.graph_rules import GraphRule
from semc.logic.text import shorten
from semc.logic.theory import Theory
from semc.options import Options
from semc.split.variables import Scope, Variables

_WIDEST_EASY = 16  # neighbours
_MOST_EASY_TOTALS = 2**21
_MOST_NAMED = 6


class _Tie(NamedTuple):
    owner: int  # a rule; or past those, a clause
    scope: Scope


def hard_rules(report: Report, given: Given, options: Options) -> str:
    """A phrase that lists them, or nothing."""
    theory = source_of(given, options).theory
    variables = Variables(theory)
    ties = list(_ties(theory, variables))
    core = _dense_core([tie.scope for tie in ties], len(variables.wholes))
    is_hard = {tie.owner for tie in ties if len(tie.scope & core) > max(1, len(tie.scope) // 2)}
    is_hard |= {owner for owner, rule in enumerate(theory.rules) if _has_large_sum(rule.formula)}

    rules = [theory.rules[owner] for owner in sorted(is_hard) if owner < len(theory.rules)]
    named = [
        shorten(rule.name) + (f" (line {rule.line})" if rule.line else "") for rule in rules[:_MOST_NAMED]
    ]
    if len(rules) > _MOST_NAMED:
        named.append(f"and {len(rules) - _MOST_NAMED:,} more")
    if clauses := [owner - len(theory.rules) for owner in is_hard if owner >= len(theory.rules)]:
        lines = theory.clauses.lines[clauses]
        where = f" (lines {lines.min():,} to {lines.max():,})" if lines.min() else ""
        examples = ", ".join(variables.wholes[number].names[0] for number in sorted(core)[:3])
        named.append(f"{len(clauses):,} clauses{where}, which tie {len(core):,} variables such as {examples}")
    return ", ".join(named)


def _ties(theory: Theory, variables: Variables) -> Iterator[_Tie]:
    for owner, rule in enumerate(theory.rules):
        for conjunct in conjuncts(rule.formula):
            parts = list(postorder([conjunct]))
            innermost = [part for part in parts if len(part.args) > 1 and not any(a.args for a in part.args)]
            of_graphs = [each for part in parts if isinstance(part, GraphRule) for each in part.implied()]
            for formula in dict.fromkeys([conjunct, *innermost, *of_graphs]):
                yield _Tie(owner, variables.scope([formula]))
    names = theory.signature.names
    for owner, clause in enumerate(theory.clauses, len(theory.rules)):
        yield _Tie(owner, frozenset(variables.number_of[names[abs(literal) - 1]] for literal in clause))


def _dense_core(scopes: list[Scope], variables: int) -> set[int]:
    """The variables near what is left once all that has few neighbours is taken away, and those are joined.

    If nothing is left, they are those near the widest neighbourhood met.
    """
    near: dict[int, set[int]] = defaultdict(set)
    for hub, scope in enumerate(scopes, variables):
        near[hub] = set(scope)
        for number in scope:
            near[number].add(hub)
    heap = [(len(own), vertex) for vertex, own in near.items()]
    heapq.heapify(heap)
    taken: list[tuple[int, set[int]]] = []
    while heap and heap[0][0] <= _WIDEST_EASY:
        degree, vertex = heapq.heappop(heap)
        if vertex in near and degree == len(near[vertex]):
            taken.append((vertex, others := near.pop(vertex)))
            for other in others:
                near[other] |= others
                near[other] -= {other, vertex}
                heapq.heappush(heap, (len(near[other]), other))
    core = set(near) or max((others for _, others in taken), key=len, default=set())
    # What joined two vertices of the core has helped to make it dense.
    for vertex, others in reversed(taken):
        if len(others & core) > 1:
            core.add(vertex)
    return {vertex for vertex in core if vertex < variables}


def _has_large_sum(formula: Formula) -> bool:
    sums = (part.bounds for part in postorder([formula]) if isinstance(part, Linear))
    for weights, low, high in sums:
        most = sum(map(abs, weights))
        bound = max(min(abs(each), most - abs(each)) for each in (low, high))
        if len(weights) * min(bound, 2 ** (len(weights) // 2)) > _MOST_EASY_TOTALS:
            return True
    return False
