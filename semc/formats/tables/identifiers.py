"""Telling a column that names each row from one that describes it. A network would learn its order."""

import re
from collections.abc import Iterable

import numpy as np

from semc.formats.notes import log_notes

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|#")
_IDENTIFIERS = {"id", "uid", "uuid", "guid", "rowid"}
_COUNTERS = {"index", "idx", "row", "key", "no", "nr", "number", "#", "row number", "row index", "level 0"}


def is_identifier(name: str, numbers: Iterable[float]) -> bool:
    """By the column's name, checked against some of its numbers."""
    words = [word.lower() for word in _WORD.findall(name)]
    known = np.fromiter(numbers, np.float64)
    known = known[~np.isnan(known)]
    if not words or (known != np.round(known)).any():
        return False
    if words[0] in _IDENTIFIERS or words[-1] in _IDENTIFIERS:
        return len(known) <= 2 or not np.isin(known, (0, 1)).all()  # a flag, such as has_id
    is_counter = " ".join(words) in _COUNTERS or words[0] == "unnamed"  # pandas' name for a saved index
    return is_counter and len(np.unique(known)) == len(known)


def note_left_out(file: str, name: str) -> None:
    advice = "to use it, list it in data.features"
    log_notes([f"{file}: the column {name!r} looks like an id, and is left out; {advice}"])
