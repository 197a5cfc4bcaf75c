"""Errors, classed by what the caller can do about them."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import NamedTuple

_EXCERPT_WIDTH = 100


class SemcError(Exception):
    """The root of every error that semc raises on purpose."""

    exit_status = 2


class InputError(SemcError, ValueError):
    """A file, argument or array is wrong: fix it and call again."""


class RowError(InputError):
    """One row of a batch is wrong. Rows count from 0. `rows` are all that the same check found."""

    def __init__(self, row: int, cause: str, rows: Sequence[int] = ()) -> None:
        super().__init__(row, cause)
        self.row, self.cause, self.rows = row, cause, rows or [row]

    def __str__(self) -> str:
        return f"row {self.row}: {self.cause}"


class CheckError(SemcError):
    """The input was understood, and a check on it said no."""

    exit_status = 1


class UnsatisfiableError(CheckError):
    """No state obeys the constraint."""


class CertificateError(CheckError):
    """A circuit lacks a property that exact evaluation needs."""


class LimitError(SemcError):
    """The job passed a limit on time, memory or size."""

    exit_status = 3


class NoStackError(LimitError):
    """The system refused the stack that PySDD needs."""


class Place(NamedTuple):
    """A spot in a user's file. Lines and columns count from 1; 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0
    text: str = ""

    def describe(self, cause: str) -> str:
        """`file, line 2, column 5: cause`, then the line with a caret when it is known."""
        where = [self.file] + [f"{k} {v}" for k, v in (("line", self.line), ("column", self.column)) if v]
        message = f"{', '.join(where)}: {cause}"
        if self.text and self.column:
            start = max(0, self.column - _EXCERPT_WIDTH // 2) if len(self.text) > _EXCERPT_WIDTH else 0
            excerpt = "".join(
                c if c.isprintable() else " " for c in self.text[start : start + _EXCERPT_WIDTH]
            )
            message += f"\n  {excerpt}\n  {' ' * (self.column - 1 - start)}^"
        return message

    def error(self, cause: str) -> InputError:
        return InputError(self.describe(cause))


def suggestion(name: str, known: Iterable[str]) -> str:
    """`; did you mean 'x'?` for a misspelt name, or nothing."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(name.casefold(), by_folded, n=1)
    return f"; did you mean {by_folded[close[0]]!r}?" if close else ""
