"""The weights of literals, in the dialects of the model counters."""

import math
import sys
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, DecimalException
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semc.errors import Place

# So that 1 - w keeps its digits, and no w is 0 or inf.
_EXACT = Context(prec=60, Emin=MIN_EMIN, Emax=MAX_EMAX)
_ONE = Decimal(1)
_UNWEIGHTED = -1  # in Cachet's form: both values weigh 1


class _Weight(NamedTuple):
    value: Decimal
    line: int


def parse_weight(word: str) -> Decimal | None:
    """A finite decimal or fraction."""
    numerator, slash, denominator = word.partition("/")
    try:
        value = _EXACT.divide(Decimal(numerator), Decimal(denominator) if slash else _ONE)
    except DecimalException:
        return None
    return value if value.is_finite() else None


class LiteralWeights:
    def __init__(self, file: str) -> None:
        self.file = file
        self._given: dict[int, _Weight] = {}  # by literal
        self._has_bare_lines = False

    def __bool__(self) -> bool:
        return bool(self._given)

    def add(self, literal: int, value: Decimal, place: Place, *, is_bare: bool = False) -> None:
        """A bare line is `w LITERAL WEIGHT`, with no 0 at its end."""
        first = self._given.setdefault(literal, _Weight(value, place.line))
        if first.value != value:
            raise place.error(f"literal {literal} already has another weight, on line {first.line}")
        self._has_bare_lines = self._has_bare_lines or is_bare

    def table(
        self, shown: NDArray[np.int64], header_is_weighted: bool, notes: list[str]
    ) -> NDArray[np.float64]:
        """Each shown variable's weights for true and false. NaN stands for what float64 cannot hold."""
        is_cachet = self._has_bare_lines and not header_is_weighted and min(self._given) > 0
        table = np.full((len(shown), 2), 0.5 if is_cachet else 1.0)
        rows = {variable: row for row, variable in enumerate(shown.tolist())}
        faults: dict[str, int] = {}  # note -> first line
        for literal, (value, line) in self._given.items():
            if is_cachet and value == _UNWEIGHTED:
                value = opposite = _ONE
            elif -literal in self._given:
                opposite = self._given[-literal].value
            else:  # a lone probability implies its complement
                opposite = _EXACT.subtract(_ONE, value) if value <= 1 and not header_is_weighted else _ONE
            if abs(literal) not in rows:
                if (value, opposite) != (1, 1):
                    faults.setdefault("left out the weights of variables that are projected away", line)
                continue
            pair = [_as_float(value), _as_float(opposite)]
            table[rows[abs(literal)]] = pair if literal > 0 else pair[::-1]
            if math.isnan(pair[0]):
                faults.setdefault(
                    "a weight is beyond float64 (1e-308 to 1e308), so the weights cannot be used", line
                )
            elif value < 0:
                faults.setdefault("a weight is negative, so the weights cannot be used", line)
        notes += [Place(self.file, line).describe(fault) for fault, line in faults.items()]
        return table


def _as_float(value: Decimal) -> float:
    rounded = float(value)
    return rounded if not value or sys.float_info.min <= abs(rounded) < math.inf else math.nan
