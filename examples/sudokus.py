"""Random sudokus with one solution each, for the example that reads them from images."""

import random
from collections.abc import Iterator
from itertools import islice

BLANK = 0
_HOUSES = [(row, column, (row // 3, column // 3)) for row in range(9) for column in range(9)]
_PEERS = [
    [other for other in range(81) if any(a == b for a, b in zip(own, _HOUSES[other], strict=True))]
    for own in _HOUSES
]


def puzzle(rng: random.Random, blanks: int) -> tuple[list[int], list[int]]:
    """Its 81 cells, row by row, and its solution."""
    while True:
        solution = next(_solutions([BLANK] * 81, rng))
        blank = set(rng.sample(range(81), blanks))
        clues = [BLANK if cell in blank else digit for cell, digit in enumerate(solution)]
        if len(list(islice(_solutions(clues, rng), 2))) == 1:
            return clues, solution


def _solutions(cells: list[int], rng: random.Random) -> Iterator[list[int]]:
    """By backtracking on the cell with the fewest options."""
    options = {
        cell: set(range(1, 10)).difference(cells[peer] for peer in _PEERS[cell])
        for cell in range(81)
        if cells[cell] == BLANK
    }
    if not options:
        yield cells
        return
    cell = min(options, key=lambda cell: len(options[cell]))
    for digit in rng.sample(sorted(options[cell]), len(options[cell])):
        yield from _solutions([*cells[:cell], digit, *cells[cell + 1 :]], rng)
