"""What runs along a row of variables, as sums. Gates would mean the same, but tell the relaxation little."""

from collections import defaultdict
from itertools import pairwise

from semc.logic.structured import DEAD, Arithmetic, Regular
from semc.proof.solver import FALSE, TRUE
from semc.solver.model import Model


def define_steps(model: Model, positions: list[list[int]], ends: list[int]) -> None:
    """Give the model the gate of each pair of values in turn. One step leaves a value, and one enters it."""
    for (before, after), end in zip(pairwise(positions), ends[1:], strict=True):
        if end == TRUE:
            break
        steps = [[model.bare_gate([a, b]) for b in [*after, end]] for a in before]
        for value, leaving in zip(before, steps, strict=True):
            model.require_count([-value, *leaving], 1, 1)
        for value, entering in zip(after, zip(*steps, strict=True), strict=False):
            model.require_count([-value, *entering], 1, 1)
        model.require([-leaving[-1], end] for leaving in steps)


def require_accepted(model: Model, formula: Regular, args: list[int]) -> None:
    """One unit flows through the automaton, with a move for each true value."""
    moves, accepting = formula.automaton
    ways_in: dict[int, list[int]] = {0: [TRUE]}
    for block in formula.blocks(args):
        if all(symbol == FALSE for symbol in block):
            continue
        is_skipped = model.fresh()
        reading: list[list[int]] = [[] for _ in range(len(block) + 1)]
        earlier, ways_in = ways_in, defaultdict(list)
        for state, entering in earlier.items():
            leaving = []
            for value, target in enumerate([*moves[state], state]):
                if target != DEAD:
                    leaving.append(move := model.fresh())
                    reading[value].append(move)
                    ways_in[target].append(move)
            model.require_sum([*((1, move) for move in entering), *((-1, move) for move in leaving)], 0, 0)
        for symbol, own in zip([*block, is_skipped], reading, strict=True):
            model.require_count([-symbol, *own], 1, 1)
    model.require([-move] for state, own in ways_in.items() if not accepting[state] for move in own)


def require_equation(model: Model, formula: Arithmetic, args: list[int]) -> None:
    """Place by place, with an integer for each carry."""
    columns: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for addend, block in zip(formula.addends, formula.blocks(args), strict=True):
        columns[addend.place] += zip(addend.values, block, strict=True)
    base, last, rest = formula.base, max(columns), formula.low
    carry, reach = FALSE, 0
    for place in range(last):
        rest, digit = divmod(rest, base)
        sizes = [max(map(abs, addend.values)) for addend in formula.addends if addend.place == place]
        reach = (reach + sum(sizes) + digit) // base
        terms, carry = [*columns[place], (1, carry)], model.integer(-reach, reach)
        model.require_sum([*terms, (-base, carry)], digit, digit)
    model.require_sum([*columns[last], (1, carry)], rest, rest)
