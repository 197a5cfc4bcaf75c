"""Which pieces belong together. Those that share most of their variables join first, two at a time."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from semc.split.variables import Scope

_MOST_ROUNDS = 200
_NEAREST_HOLDERS = 16  # of one variable, each meets only so many, which keeps a round linear
_NEARLY_BEST = 0.7


class Cluster(NamedTuple):
    pieces: list[int]
    scope: Scope
    sides: tuple["Cluster", ...] = ()  # that it joined, the one with more pieces first

    def lineage(self) -> list["Cluster"]:
        """Itself, its larger side, the larger side of that, and so on down to one piece."""
        found = [self]
        while found[-1].sides:
            found.append(found[-1].sides[0])
        return found


def clustered(scopes: Sequence[Scope], most_variables: int) -> list[Cluster]:
    clusters = [Cluster([piece], scope) for piece, scope in enumerate(scopes)]
    for _ in range(_MOST_ROUNDS):
        joined: dict[int, Cluster | None] = {}
        for first, second in _close_pairs([cluster.scope for cluster in clusters], most_variables):
            if first not in joined and second not in joined:
                a, b = sorted([clusters[first], clusters[second]], key=lambda side: -len(side.pieces))
                joined[first], joined[second] = Cluster(a.pieces + b.pieces, a.scope | b.scope, (a, b)), None
        if not joined:
            break
        clusters = list(filter(None, (joined.get(at, cluster) for at, cluster in enumerate(clusters))))
    return clusters


def _close_pairs(scopes: list[Scope], most_variables: int) -> list[list[int]]:
    """The closest first. Neither of a pair has a much closer partner, for which it should wait."""
    sizes = np.array(list(map(len, scopes)), np.int64)
    variables = np.fromiter(chain.from_iterable(scopes), np.int64)
    by_variable = np.argsort(variables, kind="stable")
    variables, holders = variables[by_variable], np.repeat(np.arange(len(scopes)), sizes)[by_variable]
    meetings = [
        (holders[:-gap] << 32 | holders[gap:])[variables[:-gap] == variables[gap:]]
        for gap in range(1, _NEAREST_HOLDERS + 1)
    ]
    packed, shared = np.unique(np.concatenate(meetings), return_counts=True)
    pairs = np.column_stack([packed >> 32, packed & 0xFFFFFFFF])
    together = sizes[pairs].sum(axis=1) - shared
    is_small = together <= most_variables
    pairs, closeness = pairs[is_small], (shared / together)[is_small]
    best = np.zeros(len(scopes))
    np.maximum.at(best, pairs, closeness[:, None])
    is_close = closeness >= _NEARLY_BEST * best[pairs].max(axis=1, initial=0)
    return pairs[is_close][np.argsort(-closeness[is_close], kind="stable")].tolist()
