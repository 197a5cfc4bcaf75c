"""Spelling a structured formula in plain gates, for code that has no use for its structure."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise
from typing import Any

from semc import limits
from semc.logic.connectivity import joined
from semc.logic.formula import TRUE, And, Formula, Or
from semc.logic.graph_rules import GraphRule
from semc.logic.structured import DEAD, Addend, Arithmetic, Regular, Structured, Table

# From a state, a block's number, and its true argument or None: the next state, or None to reject.
Move = Callable[[Any, int, int | None], Hashable | None]


def expanded(formula: Structured | GraphRule) -> Formula:
    """An equivalent formula of `And`, `Or` and `Not` over the same arguments. A graph's has counts too."""
    if isinstance(formula, GraphRule):
        conditions, links, members = formula.meaning()
        return And([*conditions, joined(formula.graph, links, members)])
    blocks = formula.blocks(formula.args)
    match formula:
        case Table(_, rows):
            return Or(And(block[index] for block, index in zip(blocks, row, strict=True)) for row in rows)
        case Regular((moves, accepting)):

            def move(state: int, _: int, value: int | None) -> int | None:
                return (
                    state if value is None else None if moves[state][value] == DEAD else moves[state][value]
                )

            return _unrolled(blocks, 0, move, accepting.__getitem__)
    assert isinstance(formula, Arithmetic)
    order = sorted(range(len(blocks)), key=lambda block: formula.addends[block].place)
    addends = [formula.addends[block] for block in order]
    blocks = [blocks[block] for block in order]
    if formula.modulus:
        return _by_residues(formula, addends, blocks)
    base, low, high = formula.base, formula.low, formula.high
    if low == high:
        return _by_carries(base, addends, blocks, low, exactly=True)
    return _by_carries(base, addends, blocks, low) & ~_by_carries(base, addends, blocks, high + 1)


def _unrolled(
    blocks: list[Sequence[Formula]], start: Hashable, move: Move, accepts: Callable[[Any], bool]
) -> Formula:
    """For each block in turn, a formula for each state that the blocks so far can lead to."""
    reached: dict[Hashable, Formula] = {start: TRUE}
    size = 0
    for number, block in enumerate(blocks):
        tests: dict[int | None, Formula] = {**dict(enumerate(block)), None: ~Or(block)}
        ways = defaultdict(list)
        for state, before in reached.items():
            leading = defaultdict(list)
            for value, test in tests.items():
                if (target := move(state, number, value)) is not None:
                    leading[target].append(test)
            for target, own in leading.items():
                ways[target].append(before & (own[0] if len(own) == 1 else Or(own)))
            limits.DIAGRAM_NODES.check(size := size + len(tests))
        reached = {state: own[0] if len(own) == 1 else Or(own) for state, own in ways.items()}
    return Or(formula for state, formula in reached.items() if accepts(state))


def _by_residues(formula: Arithmetic, addends: list[Addend], blocks: list[Sequence[Formula]]) -> Formula:
    modulus = formula.modulus
    powers = [pow(formula.base, addend.place, modulus) for addend in addends]

    def move(residue: int, block: int, value: int | None) -> int:
        return (
            residue if value is None else (residue + addends[block].values[value] * powers[block]) % modulus
        )

    return _unrolled(blocks, -formula.low % modulus, move, lambda left: left <= formula.high - formula.low)


def _by_carries(
    base: int, addends: list[Addend], blocks: list[Sequence[Formula]], bound: int, exactly: bool = False
) -> Formula:
    """Whether the total is at least the bound, or exactly it. The state is the carry."""
    places = [0, *(addend.place for addend in addends)]
    steps, rest = [], bound  # before each block: the power carried across, and the bound's digits under it
    for before, place in pairwise(places):
        power = base ** (place - before)
        rest, digits = divmod(rest, power)
        steps.append((power, digits))

    def move(carry: int, block: int, value: int | None) -> int | None:
        power, digits = steps[block]
        carry, left = divmod(carry - digits, power)
        if exactly and left:
            return None
        return carry if value is None else carry + addends[block].values[value]

    return _unrolled(blocks, 0, move, lambda carry: carry == rest if exactly else carry >= rest)
