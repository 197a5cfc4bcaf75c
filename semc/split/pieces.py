"""The smallest pieces that a theory falls into by itself: its conjuncts, and what its scores count."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from semc.compiler.problem import problem_of
from semc.compiler.scores import scored_formulas
from semc.logic.formula import FALSE, Formula, Or, Variable, conjuncts, variables_in
from semc.logic.linear import bounded
from semc.logic.signature import Signature
from semc.logic.theory import Theory
from semc.split.variables import Scope, Variables

_MOST_VALUES_ALWAYS_WHOLE = 12
_CLAUSES = "the clauses"  # in place of a rule's name


class Piece(NamedTuple):
    formula: Formula
    scope: Scope
    rule: str  # the name of the rule or score that it comes from
    weight: int | None = None  # of the score that counts it. Without one, it must hold.


def pieces_of(theory: Theory, variables: Variables) -> list[Piece]:
    """Domain rules are not among them. Each part has its own variables', and lengths are always given."""
    of_domains = set(map(id, theory.domain_rules))
    rules = [rule for rule in theory.hard_rules if id(rule) not in of_domains]
    found: list[tuple[Formula, str, int | None]] = [(each, _CLAUSES, None) for each in _of_clauses(theory)]
    found += [(formula, rule.name, None) for rule in rules for formula in conjuncts(rule.formula)]
    score_of = {at: name for name, s in theory.signature.scores.items() for at in range(s.start, s.stop)}
    found += [(formula, score_of[weight], weight) for weight, formula in scored_formulas(theory)]
    for number in _read_by_value([formula for formula, _, _ in found], variables):
        values = [Variable(name) for name in variables.wholes[number].names]
        found.append((bounded(values, [1] * len(values), 1, 1), "", None))
        variables.spell_out(number)
    return [Piece(formula, variables.scope([formula]), rule, weight) for formula, rule, weight in found]


def _of_clauses(theory: Theory) -> Iterator[Formula]:
    """Simplified, and with each at-most-one as a single piece."""
    names = theory.signature.names
    problem = problem_of(Theory(Signature(names), theory.clauses))
    literals = [FALSE, ~FALSE, *(side for leaf in map(Variable, names) for side in (leaf, ~leaf))]
    if problem.unsatisfiable:
        yield FALSE
    yield from (literals[literal] for literal in problem.fixed)
    for group in problem.groups:
        yield bounded([literals[literal] for literal in group], [1] * len(group), None, 1)
    yield from (Or(literals[literal] for literal in clause) for clause in problem.clauses)


def _read_by_value(formulas: list[Formula], variables: Variables) -> list[int]:
    """Variables with many values, of which each piece asks for one, as those of `all_different` do.

    Messages about all their values would cost many times more, and say no more.
    """
    counts: dict[int, list[int]] = defaultdict(list)
    for formula in formulas:
        names = {variable.name for variable in variables_in([formula])}
        for number, count in Counter(map(variables.number_of.__getitem__, names)).items():
            counts[number].append(count)
    return [
        number
        for number, own in sorted(counts.items())
        if min(len(own), variables.columns([number])) > _MOST_VALUES_ALWAYS_WHOLE
        and max(own) == 1
        and not variables.wholes[number].is_hidden
    ]
