"""Telling a spreadsheet's closing `Total` or `Mean` row from an example that has such a name."""

import re
from collections.abc import Sequence

import numpy as np

from semc.errors import Place
from semc.formats.notes import log_notes
from semc.formats.tables.cells import number_in
from semc.formats.tables.columns import Floats
from semc.formats.tables.delimited import Row

CLOSING_ROWS = 4
_NAME = re.compile(r"((grand |sub)?totals?|sum|mean|average|avg)\s*:?", re.IGNORECASE)
_DECIMALS = re.compile(r"[-+]?\d*[.,](\d+)")


class ColumnTotals:
    def __init__(self, width: int) -> None:
        self._sums, self._counts = np.zeros(width), np.zeros(width)

    @np.errstate(all="ignore")  # logits may be infinite
    def add(self, table: Floats) -> None:
        sums, counts = np.einsum("rc->c", table, dtype=np.float64), np.full(table.shape[1], len(table))
        if np.isnan(sums).any():
            sums, counts = np.nansum(table, axis=0), (~np.isnan(table)).sum(axis=0)
        self._sums += sums
        self._counts += counts

    @np.errstate(all="ignore")
    def refuse_summary(self, last_rows: Sequence[Row], picks: Sequence[int], file: str) -> None:
        """A summary has such a name, and holds the sums or the means of the rows above it."""
        sums, counts, picked = self._sums, self._counts, set(picks)
        for line, cells in reversed(last_rows):
            texts = [cells[pick] if pick < len(cells) else "" for pick in picks]
            values = np.array([number_in(text) for text in texts], np.float64)
            known = ~np.isnan(values)
            sums, counts = sums - np.where(known, values, 0), counts - known
            names = [cell for at, cell in enumerate(cells) if at not in picked and _NAME.fullmatch(cell)]
            if not names or not known.any():
                continue
            margin = np.array(list(map(_rounding, texts))) + 1e-6 * np.abs(values)
            if any((np.abs(values - total) <= margin)[known].all() for total in (sums, sums / counts)):
                raise Place(file, line).error(
                    f"the row {names[0]!r} is a summary of those above it: remove it, or else rename it"
                )
            if line == last_rows[-1][0] and cells[0] == names[0]:
                log_notes([f"{file}, line {line}: {names[0]!r} is read as a row like any other"])


def summary_advice(cells: Sequence[str]) -> str:
    """For a row that holds a number out of range."""
    return "; if this row is a summary, remove it" if any(map(_NAME.fullmatch, cells)) else ""


def _rounding(text: str) -> float:
    """How far the number may be from what it was rounded from."""
    decimals = _DECIMALS.fullmatch(text)
    return 0.5 * 10.0 ** -len(decimals[1]) if decimals else 0.0
