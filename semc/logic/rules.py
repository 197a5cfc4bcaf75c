"""Gathering formulas into a theory: naming the rules and ordering the columns."""

from collections.abc import Iterable, Mapping
from typing import Any

from semc.errors import InputError, suggestion
from semc.logic.declarations import Array, Origin, check_names
from semc.logic.formula import Formula, Variable, variables_in
from semc.logic.signature import Declaration, Signature
from semc.logic.terms import Sum, kind_of
from semc.logic.text import show
from semc.logic.theory import Rule, Theory

Constraints = Formula | Iterable[Formula] | Mapping[str, Formula]
Columns = str | Array | Iterable[Any]


def as_formula(value: object) -> Formula:
    if isinstance(value, Formula):
        return value
    advice = ""
    if isinstance(value, bool):
        advice = ": == between formulas compares Python objects, so write iff(a, b)"
    elif isinstance(value, Sum):
        advice = ": compare it, as in a + b <= 1"
    elif isinstance(value, Array | list):
        advice = ": index it, or wrap it in all(...) or any(...)"
    raise InputError(f"expected a formula, and got {kind_of(value)}{advice}")


def theory_of(constraints: Constraints, variables: Columns | None = None) -> Theory:
    """The theory in which all the constraints hold.

    Columns follow `variables` (names, variables and arrays). By default, they are the whole
    declarations that the constraints mention, oldest first.
    """
    if isinstance(constraints, Mapping):
        rules = [Rule(str(name), as_formula(formula)) for name, formula in constraints.items()]
    else:
        listed = constraints if isinstance(constraints, Iterable) else [constraints]
        rules = [Rule(show(formula), formula) for formula in map(as_formula, listed)]
    used = variables_in(rule.formula for rule in rules)
    given = [] if variables is None else _listed(variables)
    by_serial = {v.origin.serial: v.origin for v in used + given if isinstance(v, Variable) and v.origin}
    declarations = [by_serial[serial] for serial in sorted(by_serial)]
    if variables is None:
        declared = [name for declaration in declarations for name in declaration.names]
        names = tuple(dict.fromkeys(declared + [variable.name for variable in used]))
    else:
        names = tuple(item.name if isinstance(item, Variable) else item for item in given)
    check_names(names)
    columns = {name: column for column, name in enumerate(names)}
    for variable in used:
        if variable.name not in columns:
            hint = suggestion(variable.name, names)
            raise InputError(f"the constraints use {variable.name!r}, which is not in `variables`{hint}")
    return Theory(Signature(names, declarations=_spans(declarations, names, columns)), rules=tuple(rules))


def _listed(variables: Columns) -> list[Any]:
    if isinstance(variables, str):
        return variables.replace(",", " ").split()
    if not isinstance(variables, Iterable | Formula):
        raise InputError(f"`variables` lists names, variables and arrays, and this is {kind_of(variables)}")
    found: list[Any] = []
    for item in [variables] if isinstance(variables, Array | Formula) else variables:
        found += item.flat if isinstance(item, Array) else item if isinstance(item, tuple | list) else [item]
    return found


def _spans(
    declarations: list[Origin], names: tuple[str, ...], columns: dict[str, int]
) -> dict[str, Declaration]:
    """The arrays whose variables have consecutive columns."""
    spans = {}
    for declaration in declarations:
        if declaration.array and (start := columns.get(declaration.names[0])) is not None:
            stop = start + len(declaration.names)
            if names[start:stop] == declaration.names:
                spans[declaration.array] = Declaration(start, declaration.shape)
    return spans
