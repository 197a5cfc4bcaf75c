"""Mining, from top to bottom."""

import sys
from collections.abc import Sequence
from contextlib import closing, nullcontext
from functools import partial

import numpy as np

from semc import limits
from semc.api import compile
from semc.auditing.labels import all_columns, are_allowed
from semc.constraint import Constraint
from semc.errors import InputError
from semc.formats.notes import counted, log_notes
from semc.logic.text import show
from semc.logic.theory import Theory
from semc.mining.baseline import Baseline
from semc.mining.caps import Found
from semc.mining.chance import LEAST_COST
from semc.mining.costs import fitted_costs
from semc.mining.entailment import without_contradicted, without_implied
from semc.mining.held_out import Folds
from semc.mining.knowledge import Knowledge
from semc.mining.phrasing import Phrase, phrased
from semc.mining.result import Mined, MinedRule, with_rules
from semc.mining.sample import Sample, States
from semc.mining.search import search
from semc.mining.trial import compilable_count

MIN_SUPPORT = 5
_LEAST_FITTED_COST = 0.75 * LEAST_COST  # lower than at first, so that the fit's noise drops no sound rule


def mine_states(
    states: States, subject: Constraint | Theory, *, soft: bool, min_support: int, estimate: bool
) -> Mined:
    """`states` has the columns that `read_states` gives."""
    known = subject if isinstance(subject, Theory) else subject.theory
    limits.MINED_COLUMNS.check(len(known.signature.outputs))
    sample = Sample(_usable_rows(states, subject, known))
    knowledge = search(sample, known, min_support)
    baseline = Baseline(subject, known, sample)
    rules = baseline.beyond_chance([found for found in knowledge.found if soft or found.is_hard], sample)

    def rules_of(part: Sample) -> list[Found]:
        return baseline.beyond_chance(search(part, known, min_support).found, part)

    with closing(Folds(sample, rules_of)) if estimate else nullcontext() as folds:
        phrases, left_out = _settled(knowledge, rules)
        too_costly = {part.cap for phrase in left_out for part in phrase.parts}
        held_out = folds.held_out(known, too_costly) if folds else None
    found = tuple(map(_as_rule, phrases))
    constant = np.flatnonzero(knowledge.is_eligible & ~knowledge.varies)
    whole = with_rules(known, found)
    return Mined(
        whole.signature,
        whole.clauses,
        whole.rules,
        whole.scores,
        whole.indicated,
        known=known,
        found=found,
        left_out=tuple(map(_as_rule, left_out)),
        constant=tuple(known.signature.outputs[column] for column in constant),
        rows=sample.size,
        held_out=held_out,
    )


def with_mined_rules(states: States, subject: Constraint | Theory) -> tuple[Mined, Constraint]:
    """The hard rules that training labels obey, compiled with the known ones: in parts, if those were."""
    mined = mine_states(states, subject, soft=False, min_support=MIN_SUPPORT, estimate=False)
    if isinstance(subject, Theory):
        return mined, compile(mined)
    return mined, compile(mined, split=not subject.exact) if mined.found else subject


def _usable_rows(states: States, subject: Constraint | Theory, known: Theory) -> States:
    """The outputs of the rows that have a label, and that the known constraint allows."""
    outputs = states[:, : len(known.signature.outputs)]
    is_usable = outputs.max(axis=1, initial=-1) >= 0
    if known.hard_rules or len(known.clauses):
        is_allowed = are_allowed(subject, all_columns(known.signature, states))
        if len(broken := np.flatnonzero(~is_allowed)):
            cause = f"{counted(len(broken), 'row')}, from row {broken[0] + 1}, break the known constraint"
            log_notes([f"{cause}, and are left out: `semc audit` says more"])
        is_usable &= is_allowed
    if not is_usable.any():
        raise InputError("there is no row to mine: each has no label, or breaks the known constraint")
    return outputs if is_usable.all() else outputs[is_usable]


def _settled(knowledge: Knowledge, rules: list[Found]) -> tuple[list[Phrase], list[Phrase]]:
    """The rules that stay, with fitted costs, and those that would not compile with them."""
    known, sample = knowledge.known, knowledge.sample
    rules = without_implied(known, sorted(rules, key=lambda found: not found.is_hard))
    phrases = phrased(rules, knowledge.known_caps, sample, known)
    if (count := _compilable_count(known, phrases)) is None:
        log_notes(
            ["the known constraint is too large for a trial compile, so costs are only first estimates"]
        )
        return phrases, []
    phrases, left_out = phrases[:count], phrases[count:]
    if not phrases or (not sample.is_partial and all(phrase.cost is None for phrase in phrases)):
        return phrases, left_out
    alpha = compile(with_rules(known, list(map(_as_rule, phrases))))
    if sample.is_partial and len(stranded := sample.states[~alpha.satisfied(sample.states)]):
        rules = without_contradicted(known, [part for phrase in phrases for part in phrase.parts], stranded)
        phrases, further = _settled(knowledge, rules)  # once: fewer rules strand no row
        return phrases, further + left_out
    sound = _with_fitted_costs(alpha, sample, phrases)
    if len(sound) < len(phrases):  # a compiler may choose otherwise for fewer rules
        count = _compilable_count(known, sound) or 0
    return sound[:count], sound[count:] + left_out


def _with_fitted_costs(alpha: Constraint, sample: Sample, phrases: list[Phrase]) -> list[Phrase]:
    """Without the soft rules that the others account for."""
    # Where some member is always true, low logits can do all that a soft "at most one" does. The likelihood
    # then cannot tell its cost, which stays the pooled odds ratio.
    covered = [
        phrase.parts[0].cap.falses for phrase in phrases if phrase.kind == "some" and phrase.cost is None
    ]
    exceptions = {
        phrase.name: phrase.broken.bit_count()
        for phrase in phrases
        if phrase.cost is not None
        and not (phrase.kind == "at most one" and phrase.parts[0].cap.trues in covered)
    }
    costs: dict[str, float] = {}
    dropped: list[str] = []
    while exceptions and costs.keys() != exceptions.keys():
        costs = fitted_costs(alpha, sample, exceptions, dropped)
        dropped += [name for name, cost in costs.items() if cost < _LEAST_FITTED_COST]
        exceptions = {name: count for name, count in exceptions.items() if costs[name] >= _LEAST_FITTED_COST}
    return [
        phrase._replace(cost=costs.get(phrase.name, phrase.cost))
        for phrase in phrases
        if phrase.name not in dropped
    ]


def _compilable_count(known: Theory, phrases: Sequence[Phrase]) -> int | None:
    return compilable_count(list(map(_as_rule, phrases)), partial(with_rules, known))


def _as_rule(phrase: Phrase) -> MinedRule:
    exceptions = phrase.broken.bit_count()
    return MinedRule(
        phrase.name,
        phrase.kind,
        show(phrase.formula, sys.maxsize),
        support=phrase.applies.bit_count() - exceptions,
        exceptions=exceptions,
        cost=None if phrase.cost is None else round(phrase.cost, 2),
        formula=phrase.formula,
    )
