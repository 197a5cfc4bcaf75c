"""Comparing what a file's header declares with what the file holds."""

from semc.errors import Place
from semc.formats.notes import counted


def count_notes(declared: int, found: int, noun: str, header: Place, ignore_header: bool) -> tuple[str, ...]:
    """More than declared are read. Fewer are refused, since part of a file is another constraint."""
    if declared == found:
        return ()
    mismatch = f"the header declares {counted(declared, noun)}, but the file has {found:,}"
    if found < declared and not ignore_header:
        raise header.error(f"{mismatch}, so it may be cut short; if it is whole, pass --ignore-header")
    return (header.describe(f"{mismatch}; read them all"),)
