"""The searches, in order. Each later one looks only for what the earlier ones leave unexplained."""

from semc.logic.theory import Theory
from semc.mining.clauses import find_clauses, find_remaining_pairs
from semc.mining.counts import find_clustered_bounds, find_natural_bounds, natural_sets
from semc.mining.groups import find_groups, find_late_covers
from semc.mining.hardening import harden
from semc.mining.implications import adopt_rare_children, find_equivalences, find_implications
from semc.mining.knowledge import Knowledge
from semc.mining.sample import Sample


def search(sample: Sample, known: Theory, min_support: int) -> Knowledge:
    knowledge = Knowledge(sample, known, min_support)
    find_equivalences(knowledge)
    find_implications(knowledge)
    adopt_rare_children(knowledge)
    knowledge.absorb_known()
    find_groups(knowledge)
    hierarchy = knowledge.implies.copy()
    find_remaining_pairs(knowledge)
    sets = natural_sets(knowledge)
    knowledge.treat_choices_as_variables()
    harden(knowledge, sets)
    find_clustered_bounds(knowledge, sets)
    find_clauses(knowledge, sets)
    find_late_covers(knowledge, hierarchy)
    harden(knowledge, sets)
    find_natural_bounds(knowledge, sets)
    return knowledge
