"""Recognising at-most-one groups among binary clauses."""

from itertools import pairwise

import numpy as np

from semc.circuit.circuit import Ints


def find_groups(pairs: Ints) -> list[list[int]]:
    """Cliques that cover the given pairs of literals, where no pair may be true together."""
    both_ways = np.concatenate([pairs, pairs[:, ::-1]]).astype(np.int64)
    arcs = np.sort(both_ways[:, 0] << 32 | both_ways[:, 1])
    literals, starts = np.unique(arcs >> 32, return_index=True)
    targets = (arcs & 0xFFFFFFFF).tolist()
    spans = pairwise([*starts.tolist(), len(arcs)])
    ordered = {literal: targets[a:b] for literal, (a, b) in zip(literals.tolist(), spans, strict=True)}
    rivals = {literal: set(others) for literal, others in ordered.items()}
    covered: dict[int, set[int]] = {literal: set() for literal in rivals}
    groups = []
    for literal, others in ordered.items():
        if len(covered[literal]) == len(rivals[literal]):
            continue
        for other in others:
            if other not in covered[literal]:
                group = _grown([literal, other], rivals, covered[literal])
                for member in group:
                    covered[member].update(group)
                    covered[member].remove(member)
                groups.append(sorted(group))
    return groups


def _grown(group: list[int], rivals: dict[int, set[int]], covered: set[int]) -> list[int]:
    candidates = rivals[group[0]] & rivals[group[1]]
    for candidate in sorted(candidates, key=lambda literal: (literal in covered, literal)):
        if candidate in candidates:
            group.append(candidate)
            candidates &= rivals[candidate]
    return group
