"""Saying the rules as a person would: caps that belong together become one formula, with a name."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from semc.logic.formula import And, Formula, Iff, Implies
from semc.logic.theory import Theory
from semc.mining.caps import Cap, Found, false, negated, true
from semc.mining.rowsets import RowSet, union, without
from semc.mining.sample import Sample
from semc.mining.vocabulary import Vocabulary

Kind = Literal["equivalence", "implication", "exactly one", "at most one", "some", "count", "clause"]


class Phrase(NamedTuple):
    name: str
    kind: Kind
    formula: Formula
    parts: tuple[Found, ...]
    applies: RowSet  # the rows that put it to the test
    broken: RowSet
    cost: float | None


def phrased(rules: Sequence[Found], known_caps: Sequence[Cap], sample: Sample, known: Theory) -> list[Phrase]:
    """In the order of the rules."""
    words, waiting = Vocabulary(known.signature), {found.cap: found for found in rules}
    rank = {cap: place for place, cap in enumerate(waiting)}
    certain = {*known_caps, *(found.cap for found in rules if found.is_hard)}
    phrases = []
    for cap in sorted(waiting, key=lambda cap: not cap.falses):  # a cover takes up its members' exclusion
        if cap not in waiting:
            continue
        parts = [waiting.pop(cap)]
        for partner in _partners(cap, certain):
            if partner in waiting and waiting[partner].is_hard == parts[0].is_hard:
                parts.append(waiting.pop(partner))
                break
        broken = union(sample.full_and_broken(part.cap)[1] for part in parts)
        name, kind, formula = _two_sided(words, cap, parts[1].cap) if parts[1:] else _one_sided(words, cap)
        applies = _applies(sample, cap, kind) | broken
        phrases.append(Phrase(name, kind, formula, tuple(parts), applies, broken, parts[0].cost))
    phrases.sort(key=lambda phrase: min(rank[part.cap] for part in phrase.parts))
    return list(_with_distinct_names(phrases, {*(rule.name for rule in known.rules), *known.scores}))


def _partners(cap: Cap, certain: set[Cap]) -> Iterator[Cap]:
    """The caps that would make one rule with this one."""
    members = tuple(map(true, cap.falses))
    if cap.is_implication:
        yield Cap.never_all(map(negated, cap.literals))
    elif not cap.trues:
        yield from (Cap(members, most) for most in range(1, len(members)))
    elif cap.is_clause and len(cap.trues) == 1:
        # Under a premise, an exclusion says as much as alone only if no member can do without the premise.
        links = {Cap.never_all([member, false(cap.trues[0])]) for member in members}
        if links <= certain:
            yield Cap(members, 1)


def _two_sided(words: Vocabulary, cap: Cap, partner: Cap) -> tuple[str, Kind, Formula]:
    if cap.is_implication:
        left, right = sorted(cap.columns)
        return (
            f"{words.names[left]} equals {words.names[right]}",
            "equivalence",
            Iff(words.each([left, right])),
        )
    members, low, high = cap.falses, len(cap.falses) - cap.most, partner.most
    if cap.trues:
        formula = Implies([*words.each(cap.trues), words.count(members, 1, 1)])
        return f"{words.listed(cap.trues)} has one child", "exactly one", formula
    if low == high == 1:
        return f"one of {words.listed(members)}", "exactly one", words.count(members, 1, 1)
    amount = low if low == high else f"{low} to {high}"
    return f"{amount} of {words.listed(members)}", "count", words.count(members, low, high)


def _one_sided(words: Vocabulary, cap: Cap) -> tuple[str, Kind, Formula]:
    trues, falses = cap.trues, cap.falses
    if cap.is_exclusion:
        return f"at most one of {words.listed(trues)}", "at most one", words.count(trues, None, 1)
    if not falses:
        return f"at most {cap.most} of {words.listed(trues)}", "count", words.count(trues, None, cap.most)
    if not trues and cap.is_clause:
        return f"some of {words.listed(falses)}", "some", words.some(falses)
    if not trues:
        least = len(falses) - cap.most
        return f"at least {least} of {words.listed(falses)}", "count", words.count(falses, least, None)
    premise = And(words.each(trues)) if len(trues) > 1 else words.each(trues)[0]
    formula = Implies([premise, words.some(falses)])
    if cap.is_implication:
        return f"{words.listed(trues)} implies {words.listed(falses)}", "implication", formula
    some = "some of " * (len(falses) > 1)
    return (
        f"{words.listed(trues)} needs {some}{words.listed(falses)}",
        "clause" if trues[1:] else "some",
        formula,
    )


def _applies(sample: Sample, cap: Cap, kind: Kind) -> RowSet:
    """The rows that meet its premise, less those whose unknown labels leave open whether it is met."""
    if not cap.falses:
        return sample.full_and_broken(cap)[0] if kind == "at most one" else sample.every_row
    rows = sample.every_row
    for column in cap.trues:
        rows &= sample.rows[true(column)]
    enough = len(cap.literals) - cap.most
    too_few = without(
        sample.every_row, sample.counted(list(map(true, cap.falses))).at_and_above(enough - 1)[1]
    )
    return without(rows, too_few)


def _with_distinct_names(phrases: list[Phrase], taken: set[str]) -> Iterator[Phrase]:
    for phrase in phrases:
        # The reader takes an open bracket or quote in a name for a formula that YAML has cut at a colon.
        plain = phrase.name.replace('"', "'").replace(
            "[", "(" if phrase.name.count("[") > phrase.name.count("]") else "["
        )
        numbered = (f"{plain} ({number})" for number in itertools.count(2))
        name = next(name for name in itertools.chain([plain], numbered) if name not in taken)
        taken.add(name)
        yield phrase._replace(name=name)
