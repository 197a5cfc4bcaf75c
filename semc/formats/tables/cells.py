"""What the text of one cell means."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence, Set

from semc.formats.tables.delimited import is_number

MISSING = ("", "?", "na", "n/a", "#n/a", "<na>", "null", "none", "nan")
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(MISSING, math.nan)
_FORMULA = re.compile(r"'*[-=+@\t\r]")


def number_in(cell: str) -> float | None:
    """NaN for a missing value, and None for other text. A comma is taken for a decimal mark."""
    text = cell.replace("\N{MINUS SIGN}", "-")
    return float(text.replace(",", ".")) if is_number(text) else _WORDS.get(text.lower())


def escaped(text: str) -> str:
    """With the apostrophe that stops a spreadsheet from running it as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def folded(name: str) -> str:
    """Without letter case and spaces, which users type freely; and with one encoding of each accent."""
    return unicodedata.normalize("NFC", "".join(name.split()).casefold())


def places_by_name(header: Sequence[str], known: Set[str]) -> Callable[[str], list[int]]:
    """Finds the columns of each known name: as spelt, or else but for case and spaces."""
    alike = Counter(map(folded, known))
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for place, name in enumerate(header):
        exact.setdefault(name, []).append(place)
        if name not in known and alike[folded(name)] == 1:
            loose.setdefault(folded(name), []).append(place)
    return lambda name: exact.get(name) or loose.get(folded(name), [])
