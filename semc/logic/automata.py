"""Finite automata over the indices of values: from pieces with empty moves to a minimal deterministic one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from semc import limits
from semc.logic.structured import DEAD, Automaton


class Arc(NamedTuple):
    source: int
    target: int
    values: frozenset[int] | None = None  # None for a move that reads nothing


class Fragment(NamedTuple):
    """A nondeterministic automaton from state 0 to state 1. No arc enters the one or leaves the other."""

    states: int
    arcs: list[Arc]


EMPTY = Fragment(2, [Arc(0, 1)])


def one_of(values: Iterable[int]) -> Fragment:
    return Fragment(2, [Arc(0, 1, frozenset(values))])


def _assembled(states: int, links: Iterable[tuple[int, int, Fragment]]) -> Fragment:
    """A copy of each fragment between two of the given states."""
    arcs: list[Arc] = []
    for start, stop, fragment in links:
        renumbered = [start, stop, *range(states, states + fragment.states - 2)]
        arcs += [
            Arc(renumbered[source], renumbered[target], values) for source, target, values in fragment.arcs
        ]
        states += fragment.states - 2
        limits.EXPANSION.check(len(arcs))
    return Fragment(states, arcs)


def either(fragments: Sequence[Fragment]) -> Fragment:
    return _assembled(2, ((0, 1, fragment) for fragment in fragments))


def in_turn(fragments: Sequence[Fragment], required: int | None = None) -> Fragment:
    """One after another. It may stop after the first `required` of them."""
    stops = [0, *range(2, len(fragments) + 2)]
    links = list(zip(stops, stops[1:], fragments, strict=False))
    exits = [(stop, 1, EMPTY) for stop in stops[len(fragments) if required is None else required :]]
    return _assembled(len(stops) + 1, links + exits)


def repeated(fragment: Fragment, least: int, most: int | None) -> Fragment:
    limits.EXPANSION.check(max(least, most or 0) * len(fragment.arcs))
    if most is not None:
        return in_turn([fragment] * most, least)
    loop = [(0, 2, EMPTY), (2, 3, fragment), (3, 2, EMPTY), (3, 1, EMPTY)]
    if not least:
        return _assembled(4, [*loop, (0, 1, EMPTY)])
    return in_turn([*[fragment] * (least - 1), _assembled(4, loop)])


def determinised(fragment: Fragment, values: int) -> Automaton:
    """By the subset construction."""
    leaving: list[list[Arc]] = [[] for _ in range(fragment.states)]
    for arc in fragment.arcs:
        leaving[arc.source].append(arc)
    subsets: list[frozenset[int]] = []
    numbers: dict[frozenset[int], int] = {frozenset(): DEAD}
    work = 0

    def number_of(states: frozenset[int]) -> int:
        nonlocal work
        reached, queue = set(states), list(states)
        for state in queue:
            for _, target, read in leaving[state]:
                if read is None and target not in reached:
                    reached.add(target)
                    queue.append(target)
        limits.EXPANSION.check(work := work + len(reached))
        if (subset := frozenset(reached)) not in numbers:
            numbers[subset] = len(subsets)
            subsets.append(subset)
            limits.AUTOMATON_STATES.check(len(subsets))
        return numbers[subset]

    number_of(frozenset({0}))
    moves: list[tuple[int, ...]] = []
    while len(moves) < len(subsets):
        reading = [arc for state in subsets[len(moves)] for arc in leaving[state] if arc.values]
        targets = [
            frozenset(arc.target for arc in reading if value in (arc.values or ())) for value in range(values)
        ]
        found = {states: number_of(states) for states in dict.fromkeys(targets)}
        moves.append(tuple(found[states] for states in targets))
        limits.EXPANSION.check(len(moves) * values)
    return minimised(Automaton(tuple(moves), tuple(1 in subset for subset in subsets)))


def minimised(automaton: Automaton) -> Automaton:
    """With states numbered breadth first, so that equal languages give equal automata."""
    block_of = _equivalent_states(automaton)
    numbers = {block_of[DEAD]: DEAD}
    members = [0]  # one of each block, by its new number
    numbers.setdefault(block_of[0], 0)
    moves = []
    for state in members:
        for target in automaton.moves[state]:
            if block_of[target] not in numbers:
                numbers[block_of[target]] = len(members)
                members.append(target)
        moves.append(tuple(numbers[block_of[target]] for target in automaton.moves[state]))
    return Automaton(tuple(moves), tuple(automaton.accepting[state] for state in members))


def _equivalent_states(automaton: Automaton) -> list[int]:
    """Each state's block, and last that of DEAD, by Hopcroft's refinement."""
    dead = len(automaton.moves)
    # Values that act alike share a column.
    columns = {(*column, DEAD) for column in zip(*automaton.moves, strict=True)}
    sources: list[dict[int, list[int]]] = []  # for each column and state: the states that move to it
    for column in columns:
        sources.append(defaultdict(list))
        for state, target in enumerate(column):
            sources[-1][dead if target == DEAD else target].append(state)
    block_of = [*map(int, automaton.accepting), 0]
    blocks = [{state for state, own in enumerate(block_of) if own == block} for block in (0, 1)]
    splitters = [1]
    while splitters:
        splitter = list(blocks[splitters.pop()])
        for by_target in sources:
            entering = defaultdict(set)
            for target in splitter:
                for state in by_target.get(target, ()):
                    entering[block_of[state]].add(state)
            for block, inside in entering.items():
                if len(inside) < len(blocks[block]):
                    smaller = inside if 2 * len(inside) <= len(blocks[block]) else blocks[block] - inside
                    blocks[block] -= smaller
                    for state in smaller:
                        block_of[state] = len(blocks)
                    splitters.append(len(blocks))
                    blocks.append(smaller)
    return block_of
