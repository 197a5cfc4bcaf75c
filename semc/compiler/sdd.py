"""The SDD back end: conjoin a problem's parts from the leaves of a vtree up."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import itemgetter, or_
from typing import NamedTuple

import numpy as np

from semc.circuit.circuit import AND, Circuit, Draft
from semc.circuit.vtree import Vtree
from semc.compiler.algebra import OverBudgetError, build_formula, build_group
from semc.compiler.effort import Effort
from semc.compiler.manager import Manager, SddNode, on_deep_stack, text_of
from semc.compiler.orders import MOST_SWEPT_STATES
from semc.compiler.problem import Problem, literals_of
from semc.compiler.structure import Structure
from semc.compiler.vtrees import Candidate, candidates, forest_vtree, linear_vtree, restricted
from semc.formats.export.vtree import vtree_text
from semc.formats.sources.sdd import parse_sdd

# Work is counted in SDD elements made.
_BASE_WORK = 50_000
_WORK_PER_LITERAL = 12
_CONVERSION_WORK = 40_000_000
_LARGEST_MINIMISED = 50_000
_WORK_OF_MINIMISING = 15  # per element


class Sdd(NamedTuple):
    draft: Draft
    vtree: Vtree


class _Result(NamedTuple):
    size: int
    manager: Manager
    root: SddNode


def compile_sdd(structure: Structure, effort: Effort, thorough: bool) -> Sdd | None:
    """The smallest SDD over the candidate vtrees, or None if each one passes its budget."""
    problem = structure.problem
    literals = len(problem.fixed) + sum(map(len, problem.clauses + problem.groups))
    budget = (_BASE_WORK + _WORK_PER_LITERAL * literals) * (8 if thorough else 1)

    def job() -> Sdd | None:
        best = None
        for number, candidate in enumerate(candidates(structure, thorough), 1):
            effort.describe(f"vtree {number}")
            allowed = budget + candidate.expected_work
            if best and not thorough:
                allowed = min(best.manager.work, _BASE_WORK)  # a better vtree is also a quicker one
            manager = Manager(
                candidate.vtree,
                allowed,
                effort,
                grows_with_rules=not best,
                wary=candidate.states > MOST_SWEPT_STATES,
            )
            try:
                root = _project(manager, problem, _conjoin_parts(manager, problem, candidate))
            except OverBudgetError:
                continue
            finally:
                effort.spend(manager.work)
            if not best or root.size() < best.size:
                best = _Result(root.size(), manager, root)
        return best and _finished(best, problem, thorough)

    return on_deep_stack(problem.variables, job)


def convert_to_sdd(circuit: Circuit, structure: Structure, effort: Effort) -> Sdd | None:
    """Rebuild a decision circuit as an SDD. Unlike conjoining, this never passes through larger functions."""
    problem = structure.problem
    if structure.aligned is None:
        vtree = forest_vtree(structure.forest(centred=True))
    else:
        vtree = linear_vtree(problem, structure.aligned)

    def job() -> Sdd | None:
        manager = Manager(vtree, _CONVERSION_WORK, effort)
        try:
            root = _rebuilt(manager, circuit)
        except OverBudgetError:
            return None
        return _finished(_Result(root.size(), manager, root), problem, thorough=True)

    return on_deep_stack(problem.variables, job)


def sdd_files(circuit: Circuit, vtree: Vtree) -> tuple[str, str]:
    """The text of the `.sdd` and `.vtree` files of a circuit that came from an SDD on this vtree."""

    def job() -> tuple[str, str]:
        manager = Manager(vtree, np.inf, Effort())
        return text_of(_rebuilt(manager, circuit)), vtree_text(vtree)

    return on_deep_stack(circuit.variables, job)


def _rebuilt(manager: Manager, circuit: Circuit) -> SddNode:
    nodes = [manager.false, manager.true, *map(manager.literal, range(2, circuit.leaves))]
    for kind, left, right in circuit.gates.tolist():
        a, b = nodes[left], nodes[right]
        nodes.append(manager.conjoin(a, b) if kind == AND else a | b)
    return nodes[circuit.root]


def _finished(result: _Result, problem: Problem, thorough: bool) -> Sdd:
    size, manager, root = result
    # Unless asked for the best, minimising may cost only about as much as compiling did.
    if size <= _LARGEST_MINIMISED and (thorough or _WORK_OF_MINIMISING * size <= manager.work):
        manager.minimise()
    draft = parse_sdd(text_of(root), problem.shown, "PySDD's output")
    vtree = restricted(manager.vtree, problem.shown) if problem.shown < problem.variables else manager.vtree
    draft.order = vtree.order()
    return Sdd(draft, vtree)


def _project(manager: Manager, problem: Problem, root: SddNode) -> SddNode:
    for column in range(problem.shown, problem.variables):
        root = manager.conjoin(manager.raw.exists(column + 1, root), manager.true)
    return root


def _parts(
    manager: Manager, problem: Problem, position: list[int]
) -> Iterator[tuple[list[int], Callable[[], SddNode]]]:
    """Each part's literals, and a function that builds its SDD."""

    def clause_node(clause: list[int]) -> SddNode:
        ordered = clause if len(clause) < 3 else sorted(clause, key=lambda literal: -position[literal >> 1])
        return reduce(or_, map(manager.literal, ordered))

    for literal in problem.fixed:
        yield [literal], partial(manager.literal, literal)
    for group in problem.groups:
        if len(group) == 2:
            yield group, partial(clause_node, [group[0] ^ 1, group[1] ^ 1])
        else:
            yield group, partial(build_group, manager, group, position)
    for clause in problem.clauses:
        yield clause, partial(clause_node, clause)
    for formula in problem.formulas:
        yield literals_of(formula), partial(build_formula, manager, formula, position)


def _conjoin_parts(manager: Manager, problem: Problem, candidate: Candidate) -> SddNode:
    inorder, joins, leaves = candidate.vtree.inorder, candidate.vtree.joins.tolist(), problem.variables
    position = [0, *np.argsort(inorder)[:leaves].tolist()]  # by literal >> 1
    parent = {child: node for node, pair in enumerate(joins, leaves) for child in pair}
    rightmost = position[1:]
    for _, right in joins:
        rightmost.append(rightmost[right])

    attached = defaultdict(list)
    for literals, build in _parts(manager, problem, position):
        places = tuple(sorted([position[literal >> 1] for literal in literals])) or (0,)
        if candidate.at_last_variable:
            node = inorder[places[-1]]
            if node in parent and joins[parent[node] - leaves][0] == node:
                node = parent[node]  # above the subtrees that depend on that variable
        else:
            node = inorder[places[0]]
            while rightmost[node] < places[-1]:
                node = parent[node]
        attached[node].append((places, build))

    results: dict[int, SddNode] = {}
    for node in range(2 * leaves - 1):
        result = manager.true
        if node >= leaves:
            result = manager.conjoin_parts(*(results.pop(child) for child in joins[node - leaves]))
        results[node] = result
        if node not in attached:
            continue
        # Parts over the same variables meet first: exactly-one is cheaper to apply than its two halves.
        alike: dict[tuple[int, ...], SddNode] = {}
        for places, build in sorted(attached[node], key=itemgetter(0), reverse=True):
            alike[places] = manager.conjoin(alike[places], build()) if places in alike else build()
        for part in alike.values():
            results[node] = manager.conjoin_parts(results[node], part)
    return results[node]
