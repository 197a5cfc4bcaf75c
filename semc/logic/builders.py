"""The functions of the constraint language on formulas, for Python and YAML alike.

Wherever a function takes several formulas, it takes arrays, slices, lists and generators of them too.
"""

import builtins
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from semc.errors import InputError
from semc.logic.arguments import Formulas, as_formula, flatten, formulas_in
from semc.logic.declarations import Array, variables
from semc.logic.formula import And, Formula, Iff, Implies, Or, Variable, as_written
from semc.logic.graphs import cycle_cause, find_cycle
from semc.logic.linear import bounded
from semc.logic.terms import Term, as_integer, kind_of
from semc.logic.written import written_call


def all(*formulas: Formulas) -> Formula:
    """Every one of the formulas holds."""
    return And(formulas_in(*formulas))


def any(*formulas: Formulas) -> Formula:
    """At least one of the formulas holds."""
    return Or(formulas_in(*formulas))


def implies(premise: Formula, conclusion: Formula) -> Formula:
    return Implies((as_formula(premise), as_formula(conclusion)))


def iff(left: Formula, right: Formula) -> Formula:
    return Iff((as_formula(left), as_formula(right)))


def _count(formulas: tuple[Formulas, ...], low: int | None, high: int | None) -> Formula:
    args = formulas_in(*formulas)
    return bounded(args, [1] * len(args), low, high)


def _how_many(k: int) -> int:
    if isinstance(k, (Term, Iterable)):
        raise InputError(f"the count comes first, as in at_most(2, a, b, c), and this is {kind_of(k)}")
    return as_integer(k)


def exactly(k: int, *formulas: Formulas) -> Formula:
    """Exactly `k` of the formulas hold."""
    return _count(formulas, k := _how_many(k), k)


def at_most(k: int, *formulas: Formulas) -> Formula:
    """No more than `k` of the formulas hold."""
    return _count(formulas, None, _how_many(k))


def at_least(k: int, *formulas: Formulas) -> Formula:
    """No fewer than `k` of the formulas hold."""
    return _count(formulas, _how_many(k), None)


def exactly_one(*formulas: Formulas) -> Formula:
    return _count(formulas, 1, 1)


def at_most_one(*formulas: Formulas) -> Formula:
    return _count(formulas, None, 1)


def permutation(matrix: Iterable[Formulas]) -> Formula:
    """Each row and each column of a square array has exactly one true cell."""
    rows = [formulas_in(row) for row in matrix] if isinstance(matrix, Iterable) else []
    if not rows or builtins.any(len(row) != len(rows) for row in rows):
        found = f"has shape {list(matrix.shape)}" if isinstance(matrix, Array) else "is not one"
        raise InputError(f"permutation needs a square array, and this {found}")
    lines = all(map(exactly_one, rows), map(exactly_one, zip(*rows, strict=True)))
    return as_written(lines, written_call("permutation", matrix if isinstance(matrix, Array) else rows))


def hierarchy(edges: Iterable[Sequence[Any]] | Mapping[Any, Any]) -> Formula:
    """Each class implies its parents.

    `edges` holds (child, parent) pairs, or maps each child to its parent or parents. A class is a
    variable, or a name, which declares one.
    """
    keys = list(edges) if isinstance(edges, Mapping) else []
    if isinstance(edges, Mapping):
        edges = [(child, parent) for child in edges for parent in flatten(edges[child]) if parent is not None]
    pairs = [flatten(pair) for pair in edges]
    classes = [*(member for pair in pairs for member in pair), *keys]
    if builtins.any(len(pair) != 2 for pair in pairs) or not builtins.all(map(_is_class, classes)):
        raise InputError("a hierarchy is made of (child, parent) pairs of variables or names")
    names = list(dict.fromkeys(member for member in classes if isinstance(member, str)))
    declared = dict(zip(names, variables(names), strict=True))
    links = [(declared.get(child, child), declared.get(parent, parent)) for child, parent in pairs]
    if cycle := find_cycle((child.name, parent.name) for child, parent in links):
        raise InputError(cycle_cause(cycle))
    # A class that no link brings a column for implies itself, which does.
    linked = {member.origin for link in links for member in link}
    tops = (declared.get(key, key) for key in keys)
    links += [(top, top) for top in tops if top.origin not in linked]
    return And([Implies(link) for link in links])


def _is_class(member: object) -> bool:
    return isinstance(member, str | Variable)
