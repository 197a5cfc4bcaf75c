"""Scores for the back ends that know only logic: each formula is a literal, or gets a column of its own."""

from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np

from semc import limits
from semc.circuit.circuit import Ints, true_leaf
from semc.logic.formula import Formula, Variable
from semc.logic.signature import end_name
from semc.logic.theory import Last, Tally, Theory, Transitions


def tallied(theory: Theory) -> Iterator[tuple[int, Formula]]:
    """Each formula that a score lists, after the number of its weight."""
    for name, score in theory.signature.scores.items():
        if isinstance(counts := theory.scores[name].counts, Tally):
            for weight, formulas in enumerate(counts.formulas, score.start):
                yield from ((weight, formula) for formula in formulas)


def transitions_counted(theory: Theory) -> int:
    """How many formulas `transitions` and `last` come to, when they are spelt out."""
    count = 0
    for name, score in theory.signature.scores.items():
        if not isinstance(counts := theory.scores[name].counts, Tally):
            count += (score.stop - score.start) * theory.signature.declarations[counts.declaration].shape[0]
    return count


def scored_formulas(theory: Theory) -> list[tuple[int, Formula]]:
    """As `tallied`, with each transition at each position too."""
    limits.SPELT_TRANSITIONS.check(transitions_counted(theory))
    return [*tallied(theory), *_spelt_out(theory)]


def with_marked_literals(theory: Theory) -> tuple[Theory, Ints]:
    """The theory with the indicators that its scores need, and the marks of its circuit."""
    weight_of: dict[int, int] = {}  # by column
    indicated: list[Formula] = []
    for weight, formula in scored_formulas(theory):
        if isinstance(formula, Variable) and theory.columns[formula.name] not in weight_of:
            weight_of[theory.columns[formula.name]] = weight
        else:
            weight_of[theory.signature.compiled + len(indicated)] = weight
            indicated.append(formula)
    marks = np.array([(true_leaf(column), weight) for column, weight in sorted(weight_of.items())], np.int32)
    return theory.with_indicators(indicated) if indicated else theory, marks.reshape(-1, 2)


def _spelt_out(theory: Theory) -> Iterator[tuple[int, Formula]]:
    signature = theory.signature
    for name, score in signature.scores.items():
        counts = theory.scores[name].counts
        if isinstance(counts, Tally):
            continue
        array = signature.declarations[counts.declaration]
        columns = np.arange(array.start, array.stop).reshape(array.column_shape).tolist()
        tests = [[Variable(signature.names[column]) for column in position] for position in columns]
        if isinstance(counts, Transitions):
            for pair in pairwise(tests):
                yield from enumerate((a & b for a, b in product(*pair)), score.start)
        elif isinstance(counts, Last):
            for following, position in enumerate(tests[:-1], 1):
                ends = Variable(end_name(counts.declaration, following))
                yield from enumerate((test & ends for test in position), score.start)
            yield from enumerate(tests[-1], score.start)
