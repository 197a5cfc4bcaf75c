"""The variables that parts share, and the helpers that cutting a rule adds to them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from semc.compiler.alignment import whole_variables
from semc.logic.formula import Formula, Variable, variables_in
from semc.logic.theory import Theory

Scope = frozenset[int]  # numbers of variables


class Whole(NamedTuple):
    """A variable: the one column of a Boolean, or a column for each value."""

    names: tuple[str, ...]
    has_values: bool
    is_hidden: bool


class Variables:
    def __init__(self, theory: Theory) -> None:
        self._signature = signature = theory.signature
        self.wholes: list[Whole] = []
        self.number_of: dict[str, int] = {}  # by the name of a column
        self._definitions = list(theory.indicated)
        groups = {*signature.groups, *signature.hidden_groups}
        for columns in whole_variables(signature):
            names = tuple(signature.names[column] for column in columns)
            self._add(Whole(names, columns in groups, columns[0] >= signature.compiled))

    @property
    def first_output(self) -> int:
        return self.number_of[self._signature.outputs[0]]

    def scope(self, formulas: Iterable[Formula]) -> Scope:
        return frozenset(self.number_of[variable.name] for variable in variables_in(formulas))

    def columns(self, scope: Iterable[int]) -> int:
        return sum(len(self.wholes[number].names) for number in scope)

    def helper(self, definitions: Sequence[Formula]) -> list[Variable]:
        """A new Boolean that equals the one formula, or a variable with a value for each of several."""
        return self.helpers([definitions])[0]

    def helpers(self, each_defined: Sequence[Sequence[Formula]]) -> list[list[Variable]]:
        """Several at once, so that what their definitions share is read once."""
        scope = self.scope(formula for definitions in each_defined for formula in definitions)
        is_hidden, helpers = any(self.wholes[number].is_hidden for number in scope), []
        for definitions in each_defined:
            first = len(self._definitions)
            names = tuple(f"<indicator {number}>" for number in range(first, first + len(definitions)))
            self._definitions += definitions
            self._add(Whole(names, len(names) > 1, is_hidden))
            helpers.append([Variable(name) for name in names])
        return helpers

    def spell_out(self, number: int) -> None:
        """Let each value of a variable be a Boolean of its own."""
        for name in self.wholes[number].names:
            self._add(Whole((name,), has_values=False, is_hidden=False))

    def with_helpers(self) -> Theory:
        """The columns, with an indicator for each of a helper's, and no rule but their definitions."""
        signature = replace(self._signature, indicators=len(self._definitions), scores={}, file_weights=None)
        return Theory(signature, indicated=tuple(self._definitions))

    def _add(self, whole: Whole) -> None:
        self.number_of |= dict.fromkeys(whole.names, len(self.wholes))
        self.wholes.append(whole)
