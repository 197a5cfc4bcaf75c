"""DIMACS CNF, with the names, weights, XOR lines and projections that occur in it."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from semc import limits
from semc.errors import InputError, Place
from semc.formats.sources.dimacs_directives import Directives
from semc.formats.sources.dimacs_names import column_names
from semc.formats.sources.dimacs_projection import chosen_projection
from semc.formats.sources.header_count import count_notes
from semc.formats.sources.numbered import variable_names
from semc.formats.sources.source import Source
from semc.formats.stored import place_at
from semc.logic.formula import Variable, Xor
from semc.logic.signature import Signature
from semc.logic.theory import Clauses, Rule, Theory
from semc.options import Options

_DIRECTIVE = re.compile(r"\n[ \t]*([^-+\d\s].*)")
_NOT_A_LITERAL = re.compile(r"(?<!\S)(?![-+]?[0-9]{1,10}(?!\S))\S+", re.ASCII)
_LONGEST_LITERAL = 10


def read_dimacs(text: str, path: Path, options: Options) -> Source:
    file = str(path)
    directives = Directives(file)
    body = _take_directives(text, directives)
    directives.finish()
    numbers, lines = _numbers(body, file)
    notes = []
    if len(numbers) and numbers[-1]:
        notes.append(Place(file, int(lines[-1])).describe("the last clause does not end in 0"))
        numbers, lines = np.append(numbers, 0), np.append(lines, lines[-1])
    ends = np.flatnonzero(numbers == 0)
    limits.CLAUSES.check(len(ends), Place(file))
    count = _variable_count(directives, numbers, lines, options)
    notes += _clause_count_notes(directives, len(ends), options)
    written = Clauses(
        numbers[numbers != 0].astype(np.int32),
        np.append(0, ends - np.arange(len(ends))),
        lines[np.append(0, ends + 1)[:-1]].astype(np.int32),
    )

    projection = chosen_projection(directives, written, count, options.project, notes)
    shown = np.arange(1, count + 1) if projection is None else np.array(sorted(projection), np.int64)
    order = np.concatenate([shown, np.setdiff1d(np.arange(1, count + 1), shown)])
    names = column_names(directives, order.tolist(), len(shown), options.variables, notes)
    renumbered = np.zeros(count + 1, np.int32)
    renumbered[order] = np.arange(1, count + 1)
    clauses = replace(written, literals=renumbered[np.abs(written.literals)] * np.sign(written.literals))
    rules = tuple(
        _xor_rule(line, [(names[renumbered[abs(literal)] - 1], literal > 0) for literal in xor])
        for line, xor in directives.xors
    )
    is_weighted = directives.header is not None and directives.header.is_weighted
    signature = Signature(
        names[: len(shown)],
        hidden=names[len(shown) :],
        file_weights=directives.weights.table(shown, is_weighted, notes) if directives.weights else None,
    )
    return Source(Theory(signature, clauses, rules), notes=tuple(notes))


def _take_directives(text: str, directives: Directives) -> str:
    """Hand over each line that holds no clause, and return the text with those lines left empty."""
    text = "\n" + text
    pieces, done, line = [], 0, 0
    for match in _DIRECTIVE.finditer(text):
        pieces.append(text[done : match.start() + 1])
        line += pieces[-1].count("\n")
        done = match.end()
        if match[1].startswith("%"):
            break
        directives.read(match[1], line)
    else:
        pieces.append(text[done:])
    return "".join(pieces)[1:]


def _numbers(body: str, file: str) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """Every number in the text, and its line."""
    raw = f" {body} ".encode()
    characters = np.frombuffer(raw, np.uint8)
    inside = characters > ord(" ")
    bounds = np.flatnonzero(inside[1:] != inside[:-1]) + 1
    starts, stops = bounds[::2], bounds[1::2]
    signed = characters[starts] < ord("0")
    digits = stops - starts - signed
    if (
        raw.translate(None, b"0123456789+- \t\n\f\v")
        or np.count_nonzero(signed) != raw.count(b"-") + raw.count(b"+")
        or ((digits < 1) | (digits > _LONGEST_LITERAL)).any()
    ):
        raise _bad_word(body, file)
    numbers = np.fromstring(raw, np.int64, sep=" ") if len(starts) else np.zeros(0, np.int64)
    return numbers, np.searchsorted(np.flatnonzero(characters == ord("\n")), starts) + 1


def _bad_word(body: str, file: str) -> InputError:
    word = next(_NOT_A_LITERAL.finditer(body))
    cause = f"expected a literal, such as 3 or -3, or the 0 that ends a clause; found {word[0][:40]!r}"
    return place_at(body, word.start(), file).error(cause)


def _variable_count(
    directives: Directives, numbers: NDArray[np.int64], lines: NDArray[np.intp], options: Options
) -> int:
    file, used = directives.file, np.abs(numbers)
    highest, line = max((int(used.max(initial=0)), 0), directives.highest)
    if directives.header is None:
        if not options.ignore_header and options.variables is None:
            raise Place(file).error("no 'p cnf VARIABLES CLAUSES' header: add one, or give --variables")
        return len(variable_names(highest, options.variables, file, exact=False))
    count = directives.header.variables
    if highest > count:
        if not line:
            first = np.argmax(used > count)
            highest, line = int(used[first]), int(lines[first])
        raise Place(file, line).error(f"variable {highest} is beyond the {count} that the header declares")
    return count


def _clause_count_notes(directives: Directives, clauses: int, options: Options) -> tuple[str, ...]:
    """Some writers count XOR lines as clauses, and some do not."""
    found = clauses + len(directives.xors)
    if directives.header is None or clauses <= directives.header.clauses <= found:
        return ()
    place = Place(directives.file, directives.header_line)
    return count_notes(directives.header.clauses, found, "clause", place, options.ignore_header)


def _xor_rule(line: int, literals: list[tuple[str, bool]]) -> Rule:
    text = " xor ".join(name if positive else f"not {name}" for name, positive in literals)
    atoms = [(Variable(name), positive) for name, positive in literals]
    return Rule(text or "false", Xor([a if positive else ~a for a, positive in atoms]), line)
