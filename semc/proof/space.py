"""The states over which two constraints are compared. Variables match by name, and values by value."""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

from semc.logic.signature import Declaration, Signature, Values, end_name
from semc.proof.solver import State
from semc.proof.values import cell_names


class View(NamedTuple):
    """How one constraint sees the shared states."""

    shared: dict[str, str]  # the shared name of each column of its own that has one
    bounds: State  # the end columns that keep a sequence within the lengths that it allows


class Space(NamedTuple):
    signature: Signature
    views: tuple[View, View]
    notes: list[str]


def shared_space(a: Signature, b: Signature) -> Space:
    """A variable that one side lacks is free there, and a value or a length that it lacks is ruled out.

    A derived variable that one side lacks is compared as a hidden one is: only through what it allows.
    """
    if len(a.outputs) == len(b.outputs) and set(a.outputs).isdisjoint(b.outputs) and _is_flat(a, b):
        by_name, by_position = (View(dict(zip(side.outputs, a.outputs, strict=True)), {}) for side in (a, b))
        note = "the two share no variable name, so columns are matched by position"
        return Space(Signature(a.outputs), (by_name, by_position), [note])
    signature = _union(a, b)
    return Space(signature, (_view(a, signature), _view(b, signature)), _notes(a, b, signature))


def _is_flat(*sides: Signature) -> bool:
    has_values = any(found.values for side in sides for found in side.declarations.values())
    return not has_values and not any(side.derived or side.ends for side in sides)


def _union(a: Signature, b: Signature) -> Signature:
    columns: dict[str, None] = {}
    declarations: dict[str, Declaration] = {}
    for own, other in ((a, b), (b, a)):
        starts = {found.start: name for name, found in own.declarations.items()}
        foreign = set(other.names[: other.visible])
        column = 0
        while column < own.visible:
            name = starts.get(column)
            stop = own.declarations[name].stop if name else column + 1
            names = own.names[column:stop]
            is_shared = column < len(own.outputs) or name in other.declarations or foreign.intersection(names)
            if is_shared and name not in declarations:
                merged = _merged(own.declarations[name], other.declarations.get(name)) if name else None
                # Where the other side has these columns as plain Booleans, it may set any number of them.
                if name and merged and (name in other.declarations or foreign.isdisjoint(names)):
                    declarations[name] = merged._replace(start=len(columns))
                    names = _column_names(name, merged)
                columns |= dict.fromkeys(names)
            column = stop
    first_end = len(columns)
    for name, found in declarations.items():
        if found.first_end is not None:
            declarations[name] = found._replace(first_end=first_end)
            first_end += found.shape[0]
    return Signature(tuple(columns), declarations=declarations)


def _merged(own: Declaration, other: Declaration | None) -> Declaration | None:
    """One that covers both; None if they are of different kinds, or need none."""
    other = other or own
    first_end = other.first_end if own.first_end is None else own.first_end
    if len(own.shape) != len(other.shape):
        return None
    shape = tuple(map(max, own.shape, other.shape))
    if own.values is not None and other.values is not None:
        return Declaration(0, shape, _all_values(own.values, other.values), first_end)
    if own.values is None and other.values is None and first_end is not None:
        return Declaration(0, shape, None, first_end)
    return None


def _all_values(a: Values, b: Values) -> Values:
    if isinstance(a, range) and isinstance(b, range) and a.start <= b.stop and b.start <= a.stop:
        return range(min(a.start, b.start), max(a.stop, b.stop))
    return tuple(dict.fromkeys(map(str, (*a, *b))))


def _column_names(name: str, found: Declaration) -> tuple[str, ...]:
    indices = product(*map(range, found.shape))
    cells = [f"{name}[{','.join(map(str, index))}]" for index in indices] if found.shape else [name]
    if found.values is None:
        return tuple(cells)
    return tuple(f"{cell}={value}" for cell in cells for value in found.values)


def _view(own: Signature, union: Signature) -> View:
    shared = {name: name for name in own.names[: own.visible + own.ends] if name in union.columns}
    bounds = {}
    for name, sequence in union.sequences.items():
        if found := own.declarations.get(name):
            length = found.shape[0]
            if length < sequence.shape[0]:
                bounds[end_name(name, length)] = 1
            if found.first_end is None:
                bounds[end_name(name, length - 1)] = 0
    return View(shared, bounds)


def _notes(a: Signature, b: Signature, union: Signature) -> list[str]:
    cells = [set(cell_names(side)) for side in (a, b)]
    cell_of = dict(zip(union.outputs, cell_names(union), strict=True))
    shared_cells = set(cell_of.values())
    lone_columns = set(a.names[: a.visible]) ^ set(b.names[: b.visible])
    lone_cells = {cell for cell in cells[0] ^ cells[1] if not _is_in_shared_sequence(cell, a, b, union)}
    lone_values = {
        name for name in lone_columns & cell_of.keys() if all(cell_of[name] in side for side in cells)
    }
    notes = [
        f"{len(found):,} {kind}, such as {min(found)}, are on one side only, and so {effect}"
        if len(found) > 1
        else f"{min(found)} is on one side only, and so {effect}"
        for found, kind, effect in (
            (lone_cells & shared_cells, "variables", "free"),
            (lone_cells - shared_cells, "derived variables", "not compared"),
            (lone_values, "values", "ruled out on the other"),
        )
        if found
    ]
    if not lone_columns and a.outputs != b.outputs and set(a.outputs) == set(b.outputs):
        notes.append("the two have their columns in different orders, and are matched by name")
    return notes


def _is_in_shared_sequence(cell: str, a: Signature, b: Signature, union: Signature) -> bool:
    name = cell.rpartition("[")[0]
    return name in union.sequences and name in a.declarations and name in b.declarations
