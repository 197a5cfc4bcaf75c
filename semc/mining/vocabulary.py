"""Formulas over columns that print as the constraint language reads them."""

import sys
from collections.abc import Sequence
from itertools import groupby

from semc.logic.formula import Formula, Not, Or, Variable, as_written
from semc.logic.linear import bounded
from semc.logic.quoting import in_quotes, quoted
from semc.logic.signature import Signature
from semc.logic.text import show
from semc.logic.written import Tightness, Written
from semc.mining.caps import Cap

_NAMES_SHOWN = 3
_SHORTEST_SLICE = 8


class Vocabulary:
    def __init__(self, signature: Signature) -> None:
        self.names, self._declarations = signature.names, signature.declarations
        self._arrays = {  # by column, for arrays of Booleans with one axis
            column: name
            for name, found in signature.declarations.items()
            if found.values is None and len(found.shape) == 1
            for column in range(found.start, found.stop)
        }
        self._tests: dict[str, tuple[str, str]] = {}
        hidden = [
            found._replace(start=found.start + signature.compiled)
            for found in signature.hidden_declarations.values()
        ]
        for found in [*signature.declarations.values(), *hidden]:
            for column in range(found.start, found.stop) if found.values is not None else ():
                assert found.values is not None
                value = found.values[(column - found.start) % len(found.values)]
                # A bare word could be a variable's name, so a value always has quotes.
                text = str(value) if isinstance(value, int) else in_quotes(value)
                self._tests[self.names[column]] = quoted(self.names[column].removesuffix(f"={value}")), text

    def named(self, name: str, holds: bool = True) -> Formula:
        formula = Variable(name) if holds else Not([Variable(name)])
        if name not in self._tests:
            return formula
        variable, value = self._tests[name]
        return as_written(
            formula, Written([f"{variable} {'==' if holds else '!='} {value}"], Tightness.COMPARISON)
        )

    def each(self, columns: Sequence[int], holds: bool = True) -> list[Formula]:
        return [self.named(self.names[column], holds) for column in columns]

    def some(self, columns: Sequence[int]) -> Formula:
        options = self.each(columns)
        return (
            options[0]
            if len(options) == 1
            else as_written(Or(options), Written([f"any({self._arguments(columns)})"]))
        )

    def count(self, columns: Sequence[int], low: int | None, high: int | None) -> Formula:
        formula, arguments = (
            bounded(self.each(columns), [1] * len(columns), low, high),
            self._arguments(columns),
        )
        if low is not None and high is not None and low < high:
            return as_written(
                formula, Written([f"{low} <= sum({arguments}) <= {high}"], Tightness.COMPARISON)
            )
        name, bound = ("at_least", low) if high is None else ("at_most" if low is None else "exactly", high)
        opening = f"{name}_one(" if bound == high == 1 else f"{name}({bound}, "
        return as_written(formula, Written([f"{opening}{arguments})"]))

    def _arguments(self, columns: Sequence[int]) -> str:
        """A long run of an array's cells is a slice."""
        texts = []
        for (name, _), run in groupby(
            enumerate(columns), lambda at: (self._arrays.get(at[1]), at[1] - at[0])
        ):
            own = [column for _, column in run]
            if name is None or len(own) < _SHORTEST_SLICE:
                texts += [show(formula, sys.maxsize) for formula in self.each(own)]
                continue
            start, stop = self._declarations[name].start, self._declarations[name].stop
            is_whole = len(own) == stop - start
            texts.append(quoted(name) + ("" if is_whole else f"[{own[0] - start}:{own[-1] + 1 - start}]"))
        return ", ".join(texts)

    def cap(self, cap: Cap) -> Formula:
        literals = [*self.each(cap.trues), *self.each(cap.falses, holds=False)]
        return bounded(literals, [1] * len(literals), None, cap.most)

    def listed(self, columns: Sequence[int]) -> str:
        names = [self.names[column] for column in columns]
        return ", ".join(names) if len(names) <= _NAMES_SHOWN else f"{names[0]} to {names[-1]}"
