"""Gathering rules and scores into a theory."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from semc.errors import InputError
from semc.logic.arguments import as_formula
from semc.logic.formula import Formula, variables_in
from semc.logic.layout import Columns, signature_for
from semc.logic.scores import Scoring, score
from semc.logic.signature import Score, Signature
from semc.logic.terms import kind_of
from semc.logic.text import WIDEST_TEXT, shorten, show
from semc.logic.theory import Rule, ScoreRule, Theory

Constraints = Formula | Scoring | Iterable[Formula | Scoring] | Mapping[str, Formula | Scoring]


def theory_of(
    constraints: Constraints,
    variables: Columns | None = None,
    derived: Columns | None = None,
    hidden: Columns | None = None,
    scores: Mapping[str, Any] | None = None,
) -> Theory:
    """The theory in which all the constraints hold, apart from the soft ones.

    Columns follow `variables` (names, variables and arrays). By default, they are the whole declarations
    that the constraints and scores mention, oldest first, less those that are `derived` or `hidden`.
    """
    named: Iterable[tuple[str | None, Any]]
    if isinstance(constraints, Mapping):
        named = [(str(name), constraint) for name, constraint in constraints.items()]
    else:
        named = [
            (None, each) for each in (constraints if isinstance(constraints, Iterable) else [constraints])
        ]
    rules: list[Rule] = []
    scorings: dict[str, Scoring] = {}
    for name, constraint in named:
        if not isinstance(constraint, Scoring):
            text = show(as_formula(constraint), WIDEST_TEXT)
            rules.append(Rule(shorten(text) if name is None else name, constraint, text=text))
        elif constraint.is_cost:
            add_scoring(scorings, name or shorten(constraint.text), constraint)
        else:
            raise InputError(f"{constraint.text} is a score: give it a name, in scores={{...}}")
    if scores is not None and not isinstance(scores, Mapping):
        raise InputError(f"`scores` maps a name to each score, and this is {kind_of(scores)}")
    for name, counted in (scores or {}).items():
        add_scoring(scorings, str(name), score(counted))
    roles = (() if role is None else role for role in (derived, hidden))
    mentions = (formula for scoring in scorings.values() for formula in scoring.mentions)
    used = variables_in([*(rule.formula for rule in rules), *mentions])
    return assembled(signature_for(used, variables, *roles), rules, scorings)


def add_scoring(scorings: dict[str, Scoring], name: str, scoring: Scoring) -> None:
    if scorings.setdefault(name, scoring) is not scoring:
        raise InputError(f"two scores or soft rules are named {name!r}")


def check_visible(scoring: Scoring, hidden: set[str]) -> None:
    if hidden:
        for variable in variables_in(scoring.mentions):
            if variable.name in hidden:
                name = variable.origin.name if variable.origin else ""
                raise InputError(
                    f"a score or soft rule cannot use {name or variable.name!r}, which is hidden and so has "
                    "no one value: make it derived"
                )


def assembled(signature: Signature, rules: Sequence[Rule], scorings: Mapping[str, Scoring]) -> Theory:
    """The signature has every variable that they mention, and as yet no scores."""
    scores, start, hidden_names = {}, 0, set(signature.hidden)
    for name, scoring in scorings.items():
        check_visible(scoring, hidden_names)
        weights = scoring.weights or (0.0,) * math.prod(scoring.shape)
        scores[name] = Score(start, scoring.shape, weights, scoring.is_cost, scoring.is_fixed)
        start += len(weights)
    counted = {name: ScoreRule(each.counts, each.line, each.text) for name, each in scorings.items()}
    return Theory(replace(signature, scores=scores), rules=tuple(rules), scores=counted)
