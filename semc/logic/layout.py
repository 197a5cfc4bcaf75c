"""Giving declared variables their columns."""

from collections.abc import Iterable, Sequence
from typing import Any

from semc import limits
from semc.errors import InputError, suggestion
from semc.logic.choices import Choice
from semc.logic.declarations import Array, Origin, check_names
from semc.logic.formula import Variable
from semc.logic.signature import Declaration, Signature
from semc.logic.terms import Term, kind_of

Columns = str | Term | Array | Iterable[Any]


def signature_for(
    used: Sequence[Variable], outputs: Columns | None, derived: Columns = (), hidden: Columns = ()
) -> Signature:
    """By default, the outputs are all else that was declared with the variables used, oldest first."""
    listed = {
        role: _listed(items, role)
        for role, items in (("variables", outputs), ("derived", derived), ("hidden", hidden))
        if items is not None
    }
    mentioned = [*used, *(item for items in listed.values() for item in items if isinstance(item, Variable))]
    origins = sorted(dict.fromkeys(v.origin for v in mentioned if v.origin), key=lambda origin: origin.serial)
    _check_origins(origins)
    declared = dict.fromkeys(column for origin in origins for column in origin.columns)
    declared |= dict.fromkeys(variable.name for variable in used if not variable.origin)
    columns = {role: _column_names(items, origins, declared, role) for role, items in listed.items()}
    if outputs is None:
        taken = {*columns["derived"], *columns["hidden"]}
        columns["variables"] = tuple(name for name in declared if name not in taken)
    check_names([*columns["variables"], *columns["derived"], *columns["hidden"]])
    signature = _signature(origins, columns["variables"], columns["derived"], columns["hidden"])
    if signature.sequences:
        check_names(signature.names)
    for variable in used:
        if variable.name not in signature.columns:
            name = (
                variable.origin.name
                if variable.origin and _is_indivisible(variable.origin)
                else variable.name
            )
            hint = suggestion(name, columns["variables"])
            raise InputError(f"the constraints use {name!r}, which is not in `variables`{hint}")
    return signature


def _listed(items: Columns, role: str) -> list[Variable | str]:
    if isinstance(items, str):
        return [*items.replace(",", " ").split()]
    found: list[Variable | str] = []
    for item in items if isinstance(items, Iterable) and not isinstance(items, Array) else [items]:
        cells = item.flat if isinstance(item, Array) else item if isinstance(item, (tuple, list)) else [item]
        for cell in cells:
            if isinstance(cell, (Variable, str)):
                found.append(cell)
            elif isinstance(cell, Choice) and all(isinstance(test, Variable) for test in cell.cases.tests):
                found += cell.cases.tests  # type: ignore[arg-type]
            else:
                raise InputError(f"`{role}` lists names, variables and arrays, and this is {kind_of(cell)}")
    return found


def _column_names(
    items: list[Variable | str], origins: list[Origin], declared: dict[str, None], role: str
) -> tuple[str, ...]:
    """The name of a declaration stands for all its columns. A new name among the outputs is a Boolean."""
    by_name = {origin.name: origin.columns for origin in origins if origin.name}
    names: list[str] = []
    for item in items:
        if isinstance(item, Variable):
            names.append(item.name)
        elif item in by_name and item not in declared:
            names += by_name[item]
        elif item in declared or role == "variables":
            names.append(item)
        else:
            hint = suggestion(item, [*by_name, *declared])
            raise InputError(f"`{role}` lists {item!r}, which no rule mentions{hint}")
    return tuple(names)


def _is_indivisible(origin: Origin) -> bool:
    return origin.values is not None or origin.is_sequence


def _check_origins(origins: list[Origin]) -> None:
    """The same declaration may be made twice, but a name cannot stand for two kinds of thing."""
    booleans = {column for origin in origins if not origin.name for column in origin.columns}
    first: dict[str, Origin] = {}
    for origin in (origin for origin in origins if origin.name):
        other = first.setdefault(origin.name, origin)
        differs = (origin.columns, origin.is_sequence) != (other.columns, other.is_sequence)
        is_boolean_too = origin.name in booleans or not booleans.isdisjoint(origin.columns[:1])
        if (_is_indivisible(origin) or _is_indivisible(other)) and (differs or is_boolean_too):
            raise InputError(f"{origin.name!r} is declared twice, with other values or another shape")


def _signature(
    origins: list[Origin], outputs: tuple[str, ...], derived: tuple[str, ...], hidden: tuple[str, ...]
) -> Signature:
    visible = _declarations(origins, outputs, 0) | _declarations(origins, derived, len(outputs))
    hidden_declarations = _declarations(origins, hidden, 0)
    placed = {*outputs, *derived, *hidden}
    sequences = set()
    for origin in filter(_is_indivisible, origins):
        found = visible.get(origin.name)
        if found is None and origin.name not in hidden_declarations:
            if not placed.isdisjoint(origin.columns):
                raise InputError(f"{origin.name!r} must be listed whole and in order, in one place")
        elif origin.is_sequence:
            if found is None or found.start >= len(outputs):
                raise InputError(f"{origin.name!r} is a sequence, and so cannot be derived or hidden")
            sequences.add(origin.name)
    declarations, end = {}, len(outputs) + len(derived)
    for name, found in sorted(visible.items(), key=lambda item: item[1].start):
        declarations[name] = found._replace(first_end=end) if name in sequences else found
        end += found.shape[0] if name in sequences else 0
    limits.VARIABLES.check(end + len(hidden))
    return Signature(outputs, derived, hidden, declarations, hidden_declarations=hidden_declarations)


def _declarations(origins: list[Origin], names: tuple[str, ...], offset: int) -> dict[str, Declaration]:
    """Those whose columns are consecutive among these names."""
    columns = {name: column for column, name in enumerate(names)}
    found = {}
    for origin in origins:
        start = columns.get(origin.columns[0]) if origin.name else None
        if start is not None and names[start : start + len(origin.columns)] == origin.columns:
            found[origin.name] = Declaration(offset + start, origin.shape, origin.values)
    return found
