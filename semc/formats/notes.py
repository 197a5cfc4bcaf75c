"""Telling a Python caller what a reader noted."""

import logging
from collections.abc import Iterable


def log_notes(notes: Iterable[str]) -> None:
    for note in notes:
        logging.getLogger("semc").warning("%s", note)


def counted(count: int, singular: str, plural: str = "") -> str:
    """`1 link`, `2,048 links`."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"
