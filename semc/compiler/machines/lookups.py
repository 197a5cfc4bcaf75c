"""Rules whose moves can be listed in advance: tables, and automata."""

from collections.abc import Sequence

import numpy as np

from semc.circuit.circuit import Ints
from semc.compiler.machines.frontier import Bools, distinct_rows
from semc.logic.structured import DEAD, Automaton, Table


class Lookup:
    """A state is one number, and `moves[level][state, value]` is the next."""

    def __init__(self, moves: Sequence[Ints], accepting: Bools) -> None:
        self.start = np.zeros(1, np.int32)
        self._moves, self._accepting = moves, accepting

    def step(self, level: int, states: np.ndarray) -> tuple[np.ndarray, Bools]:
        following = self._moves[level][states[:, 0]]
        return following[..., None], following != DEAD

    def accepts(self, states: np.ndarray) -> Bools:
        return np.asarray(self._accepting[states[:, 0]])


def automaton_machine(automaton: Automaton, positions: int) -> Lookup:
    """Value 0, which is no value at all, leaves the state as it is."""
    moves = np.column_stack([np.arange(len(automaton.moves)), automaton.moves]).astype(np.int32)
    return Lookup([moves] * positions, np.array(automaton.accepting, np.bool_))


def table_machine(table: Table, blocks: Sequence[int]) -> Lookup:
    """The trie of the rows, read in this order of the blocks. A state numbers the start of a row."""
    rows = np.array(table.rows, np.int32).reshape(len(table.rows), len(table.widths))
    prefixes, count, moves = np.zeros(len(rows), np.int32), 1, []
    for block in blocks:
        kept, longer = distinct_rows(np.column_stack([prefixes, rows[:, block]]))
        moves.append(np.full((count, 1 + table.widths[block]), DEAD, np.int32))
        moves[-1][prefixes, 1 + rows[:, block]] = longer
        prefixes, count = longer, len(kept)
    return Lookup(moves, np.full(count, len(rows) > 0))
