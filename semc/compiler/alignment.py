"""An order of whole variables that lines up the digits of numbers, and the positions of sequences."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from semc.compiler.scores import tallied
from semc.logic.formula import Formula, Variable, conjuncts, fold
from semc.logic.signature import Signature
from semc.logic.structured import Addend, Arithmetic, Regular
from semc.logic.theory import Theory, Transitions

Columns = tuple[int, ...]  # of one variable: a column for each value, or the one column of a Boolean
_Chain = list[tuple[int, float]]  # variables that are best read in turn, each with its place

_LOCAL = 6  # a formula of up to this many variables wants them close together
_HUB = 12  # a variable with more neighbours than this goes before them


def whole_variables(signature: Signature) -> list[Columns]:
    """As they were declared."""
    groups = [*signature.groups, *signature.hidden_groups]
    grouped = {column for group in groups for column in group}
    return sorted(groups + [(column,) for column in range(len(signature.names)) if column not in grouped])


class Alignment:
    """Long rules give their variables a place each. Others join those that local rules tie them to."""

    def __init__(self, theory: Theory) -> None:
        self.variables = whole_variables(theory.signature)
        self._owner = {column: index for index, columns in enumerate(self.variables) for column in columns}
        self._theory = theory
        self._neighbours: dict[int, set[int]] = defaultdict(set)
        self._chains = self._declared_chains()
        rules = [rule.formula for rule in theory.rules]
        first_indicator = theory.signature.compiled - len(theory.indicated)
        for column, formula in enumerate(theory.indicated, first_indicator):
            rules.append(Variable(theory.signature.names[column]) ^ formula)
        formulas = [part for rule in rules for part in conjuncts(rule)]
        fold([*formulas, *(formula for _, formula in tallied(theory))], self._local_variables)
        for clause in theory.clauses:
            if len(clause) <= _LOCAL:
                self._tie({self._owner[abs(literal) - 1] for literal in clause})

    @property
    def has_chains(self) -> bool:
        """Whether there is a sequence, or a rule that only a sweep in the right order keeps small."""
        return bool(self._chains)

    def order(self) -> list[Columns]:
        """Unrelated parts one after another, and each by place."""
        places: dict[int, float] = {}
        linked = defaultdict(list, {index: sorted(near) for index, near in self._neighbours.items()})
        for chain in self._chains:
            for index, place in chain:
                places.setdefault(index, place)
                linked[index].append(chain[0][0])
                linked[chain[0][0]].append(index)
        order: dict[int, None] = {}
        for first in range(len(self.variables)):
            if first not in order:
                part = _reached([first], linked)
                placed = sorted((index for index in part if index in places), key=lambda i: (places[i], i))
                order |= dict.fromkeys(self._by_place(placed, places, linked) if placed else part)
        return [self.variables[index] for index in order]

    def _by_place(
        self, placed: list[int], places: dict[int, float], linked: dict[int, list[int]]
    ) -> list[int]:
        part = _reached(placed, linked)
        for index, parent in part.items():
            places[index] = places[parent]
        follows = {index: part[index] == index or len(linked[index]) <= _HUB for index in part}
        return sorted(part, key=lambda index: (places[index], follows[index]))

    def _declared_chains(self) -> list[_Chain]:
        signature, scores = self._theory.signature, self._theory.scores.values()
        stepped = [score.counts.declaration for score in scores if isinstance(score.counts, Transitions)]
        chains = []
        for name in dict.fromkeys([*signature.sequences, *stepped]):
            array = signature.declarations[name]
            firsts = range(array.start, array.stop, len(array.values or [True]))
            chain = [(self._owner[column], float(position)) for position, column in enumerate(firsts)]
            if array.first_end is not None:
                chain += [(self._owner[array.first_end + t], t - 0.5) for t in range(len(firsts))]
            chains.append(chain)
        return chains

    def _local_variables(self, formula: Formula, args: list[set[int] | None]) -> set[int] | None:
        """The formula's variables if they are few, which it then ties together."""
        if isinstance(formula, Variable):
            return {self._owner[self._theory.columns[formula.name]]}
        found = None if None in args else set().union(*filter(None, args))
        is_local = found is not None and len(found) <= _LOCAL
        if isinstance(formula, Arithmetic) and not is_local:
            places = [_place(addend, formula.base) for addend in formula.addends]
            self._add_chain(formula.blocks(args), places)
        elif isinstance(formula, Regular) and not is_local:
            self._add_chain(formula.blocks(args), range(len(formula.sizes)))
        elif is_local and found:
            self._tie(found)
        return found if is_local else None

    def _add_chain(self, blocks: list[Sequence[set[int] | None]], places: Iterable[float]) -> None:
        chain = [
            (index, place)
            for block, place in zip(blocks, places, strict=True)
            for index in sorted(set().union(*filter(None, block)))
        ]
        # A plain total is as small in any order.
        self._chains.append(chain if len({place for _, place in chain}) > 1 else [])

    def _tie(self, indices: set[int]) -> None:
        for index in indices:
            self._neighbours[index] |= indices - {index}


def _place(addend: Addend, base: int) -> float:
    """The most significant digit comes first, as it is declared."""
    unit = min(filter(None, map(abs, addend.values)), default=1)
    return -round(math.log2(unit) + addend.place * math.log2(max(base, 1)), 6)


def _reached(starts: list[int], linked: dict[int, list[int]]) -> dict[int, int]:
    """Breadth first: each variable, and the one that it was reached from."""
    parents = {start: start for start in starts}
    queue = list(starts)
    for index in queue:
        for near in linked[index]:
            if near not in parents:
                parents[near] = index
                queue.append(near)
    return parents
