"""Mining, from top to bottom."""

import sys

from semc.logic.text import show
from semc.logic.theory import Rule, Theory
from semc.mining.entailment import without_implied
from semc.mining.groups import find_groups
from semc.mining.implications import adopt_rare_children, find_equivalences, find_implications
from semc.mining.knowledge import Knowledge
from semc.mining.phrasing import phrased
from semc.mining.result import Mined, MinedRule
from semc.mining.sample import Sample, States


def mine_states(states: States, known: Theory, *, soft: bool, min_support: int, estimate: bool) -> Mined:
    sample = Sample(states)
    knowledge = Knowledge(sample, known, min_support)
    find_equivalences(knowledge)
    find_implications(knowledge)
    adopt_rare_children(knowledge)
    knowledge.absorb_known()
    find_groups(knowledge)
    rules = without_implied(known, [found for found in knowledge.found if found.is_hard])
    found = tuple(
        MinedRule(p.name, p.kind, show(p.formula, sys.maxsize), p.applies.bit_count(), 0, None, p.formula)
        for p in phrased(rules, knowledge.known_caps, sample, known.signature)
    )
    added = tuple(Rule(rule.name, rule.formula, text=rule.text) for rule in found)
    return Mined(
        known.signature, known.clauses, known.rules + added, known.scores, known.indicated, found, len(states)
    )
