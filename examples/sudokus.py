"""Random sudokus with one solution each, for the example that reads them from images."""

import random
from collections.abc import Iterator
from itertools import islice

BLANK = 0
_DIGITS = set(range(1, 10))
_TRIES = 1000  # with 41 blanks, about one in three has only one solution
_HOUSES = [(row, column, (row // 3, column // 3)) for row in range(9) for column in range(9)]
_PEERS = [
    {other for other in range(81) if any(a == b for a, b in zip(own, _HOUSES[other], strict=True))}
    for own in _HOUSES
]

Options = dict[int, set[int]]  # for each open cell, the digits that it may still take


def puzzle(rng: random.Random, blanks: int) -> tuple[list[int], list[int]]:
    """Its 81 cells, row by row, and its solution."""
    filled = next(_fillings(dict.fromkeys(range(81), _DIGITS), rng))
    solution = [filled[cell] for cell in range(81)]
    for _ in range(_TRIES):
        blank = sorted(rng.sample(range(81), blanks))
        clues = [BLANK if cell in blank else digit for cell, digit in enumerate(solution)]
        options = {cell: _DIGITS - {clues[peer] for peer in _PEERS[cell]} for cell in blank}
        if len(list(islice(_fillings(options, rng), 2))) == 1:
            return clues, solution
    raise ValueError(f"found no puzzle with {blanks} blanks and only one solution")


def _fillings(options: Options, rng: random.Random) -> Iterator[dict[int, int]]:
    """By backtracking on the cell with the fewest options."""
    if not options:
        yield {}
        return
    cell = min(options, key=lambda cell: len(options[cell]))
    for digit in rng.sample(sorted(options[cell]), len(options[cell])):
        rest = options | {peer: options[peer] - {digit} for peer in _PEERS[cell] & options.keys()}
        del rest[cell]
        for filled in _fillings(rest, rng):
            yield filled | {cell: digit}
