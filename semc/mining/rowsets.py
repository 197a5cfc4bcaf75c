"""Sets of rows as the bits of an integer, so that one operation takes every row at once."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from semc.logic.evaluate import Bools

RowSet = int

_BLOCK_WORDS = 2**16  # counted together, so that the temporaries stay in cache
_MOST_SUMMED = 1023  # words, whose bits a uint16 can count


def row_sets(cells: Bools) -> list[RowSet]:
    """For each column, the rows in which it is true."""
    packed = np.zeros(((len(cells) + 7) // 8, cells.shape[1]), np.uint8)
    for bit in range(8):  # several times quicker than `packbits` along this axis
        rows = cells[bit::8].view(np.uint8)
        packed[: len(rows)] |= rows * np.uint8(1 << bit)
    return [int.from_bytes(column.tobytes(), "little") for column in packed.T]


def as_mask(rows: RowSet, length: int) -> Bools:
    packed = np.frombuffer(rows.to_bytes((length + 7) // 8, "little"), np.uint8)
    return np.unpackbits(packed, count=length, bitorder="little").view(np.bool_)


def thinned(rows: RowSet, enough: int) -> RowSet:
    """About so many of the rows at most, spread evenly, in whole words so that `Overlaps` skips the rest."""
    step = rows.bit_count() // enough
    if step < 2:
        return rows
    period = b"\xff" * 8 + bytes(8 * (step - 1))
    kept = rows & int.from_bytes(period * (rows.bit_length() // (64 * step) + 1), "little")
    return kept or rows


def without(rows: RowSet, others: RowSet) -> RowSet:
    # `& ~` would go through a negative number, which is slower.
    return rows ^ shared if (shared := rows & others) else rows


def union(sets: Iterable[RowSet]) -> RowSet:
    rows = 0
    for own in sets:
        rows |= own
    return rows


class Overlaps:
    """Counts the rows that one set shares with each of many, several times quicker than integers do."""

    def __init__(self, sets: Sequence[RowSet], length: int) -> None:
        self._size = (length + 63) // 64
        self._words = np.empty((self._size, len(sets)), np.uint64)
        for place, rows in enumerate(sets):
            self._words[:, place] = self._words_of(rows)

    def of(self, rows: RowSet) -> NDArray[np.int64]:
        words, sets = self._words_of(rows), self._words.shape[1]
        occupied, counts = np.flatnonzero(words), np.zeros(sets, np.int64)
        step = min(_BLOCK_WORDS // sets + 1, _MOST_SUMMED)
        for start in range(0, len(occupied), step):
            places = occupied[start : start + step]
            shared = self._words[places]
            shared &= words[places, None]
            counts += np.bitwise_count(shared).sum(axis=0, dtype=np.uint16)
        return counts

    def _words_of(self, rows: RowSet) -> NDArray[np.uint64]:
        return np.frombuffer(rows.to_bytes(8 * self._size, "little"), np.uint64)


class RowCounts:
    """In how many of some sets each row lies, as one set for each binary digit."""

    def __init__(self, every_row: RowSet, sets: Iterable[RowSet] = ()) -> None:
        self._every_row = every_row
        self._digits: list[RowSet] = []
        for rows in sets:
            self.add(rows)

    def add(self, rows: RowSet) -> None:
        carry = rows
        for place, digit in enumerate(self._digits):
            if not carry:
                return
            self._digits[place], carry = digit ^ carry, digit & carry
        if carry:
            self._digits.append(carry)

    def at_and_above(self, count: int) -> tuple[RowSet, RowSet]:
        """The rows with exactly this count, and those with more."""
        if count >> len(self._digits):
            return 0, 0
        at, above = self._every_row, 0
        for place in reversed(range(len(self._digits))):
            with_digit = at & self._digits[place]
            if count >> place & 1:
                at = with_digit
            else:
                at, above = at ^ with_digit, above | with_digit
        return at, above

    def highest(self) -> int:
        rows, count = self._every_row, 0
        for place in reversed(range(len(self._digits))):
            if with_digit := rows & self._digits[place]:
                rows, count = with_digit, count | 1 << place
        return count
