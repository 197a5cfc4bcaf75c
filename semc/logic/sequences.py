"""The functions of the language on sequences, and on rows of variables that are read in order."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from semc.errors import InputError
from semc.forks import no_fork
from semc.logic.arguments import as_given, flatten
from semc.logic.choices import Cases, Choice
from semc.logic.declarations import Array, end_of, is_cell
from semc.logic.formula import FALSE, TRUE, And, Formula, Or, as_written, negation
from semc.logic.quoting import in_quotes
from semc.logic.structured import Automaton, Regular
from semc.logic.tagging import tagging_automaton
from semc.logic.terms import Expression, kind_of
from semc.logic.text import domain_text, show
from semc.logic.values import as_choice, total
from semc.logic.written import Part, Written, written_call


def positions_of(row: Any, function: str) -> list[Choice]:
    """The variables of one row, which must have the same values."""
    if isinstance(row, Array) and len(row.shape) > 1:
        raise InputError(f"{function} reads one row, and {row!r} has shape {list(row.shape)}: index it")
    if isinstance(row, str) or not isinstance(row, Iterable):
        raise InputError(f"{function} needs a sequence or an array first, and this is {kind_of(row)}")
    positions = [as_choice(variable, function) for variable in flatten(row)]
    if not positions:
        raise InputError(f"{function} needs at least one position")
    for position in positions:
        if position.values != positions[0].values:
            raise InputError(
                f"{function} needs the same values throughout: {positions[0].name} has "
                f"{domain_text(positions[0].values)}, and {position.name} has {domain_text(position.values)}"
            )
    return positions


def regular(row: Any, pattern: str) -> Formula:
    """The values, in order and to their end, match the pattern: `regular(tag, "(O | B I*)*")`."""
    with no_fork():
        from semc.logic.patterns import automaton_of  # Lark is slow to import

    [given] = as_given([row])
    positions = positions_of(given, "regular")
    if not isinstance(pattern, str):
        raise InputError(f"regular needs a pattern in quotes, and this is {kind_of(pattern)}")
    named = Choice(show(given), positions[0].values, positions[0].cases)
    written = Written(["regular(", Part(given), f", {in_quotes(pattern)})"])
    return as_written(_accepted(positions, automaton_of(pattern, named)), written)


def bio(row: Any) -> Formula:
    """The tags form whole spans, in the scheme that their names show: BIO, BIOES or BILOU."""
    [given] = as_given([row])
    positions = positions_of(given, "bio")
    automaton = tagging_automaton([str(value) for value in positions[0].values])
    return as_written(_accepted(positions, automaton), written_call("bio", given))


def _accepted(positions: list[Choice], automaton: Automaton) -> Formula:
    return Regular((test for position in positions for test in position.cases.tests), automaton)


def present(position: Any) -> Formula:
    """Whether a position lies before the end of its sequence."""
    if not is_cell(position):
        raise InputError(f"present needs one position of a sequence, and this is {kind_of(position)}")
    end = end_of(position)
    return TRUE if end is None else as_written(~end, written_call("present", position))


@dataclass(frozen=True, eq=False)
class _Lengths(Cases):
    ended: tuple[Formula, ...] = ()  # entry k says that the length is below k

    def any_of(self, indices: Iterable[int]) -> Formula:
        """A run of lengths needs only the ends at its two sides."""
        runs = [list(run) for _, run in groupby(enumerate(indices), lambda pair: pair[1] - pair[0])]
        spans = [_length_within(self.ended, run[0][1], run[-1][1]) for run in runs]
        return Or(spans) if len(spans) > 1 else spans[0] if spans else super().any_of(())


def _length_within(ended: tuple[Formula, ...], least: int, most: int) -> Formula:
    bounds = [bound for bound in (negation(ended[least]), ended[most + 1]) if bound is not TRUE]
    return And(bounds) if len(bounds) > 1 else bounds[0] if bounds else Or((TRUE, ended[1]))


def length(row: Any) -> Expression | int:
    """How many positions a sequence has, as an integer variable. For any other array, its first size."""
    if not isinstance(row, Array | list):
        raise InputError(f"length needs a sequence or an array, and this is {kind_of(row)}")
    if not (isinstance(row, Array) and row.origin.is_sequence):
        return len(row)
    result: Expression
    if row.is_whole:
        ended = (FALSE, *(end for cell in row.flat if (end := end_of(cell)) is not None), TRUE)
        lengths = range(len(row) + 1)
        tests = [_length_within(ended, size, size) for size in lengths]
        result = Choice(f"length({row!r})", lengths, _Lengths(tests, None, ended))
    else:
        result = total(map(present, row.flat))
    if row.written is None:  # the length of a list would count the missing positions too
        result.written = written_call("length", row)
    return result
