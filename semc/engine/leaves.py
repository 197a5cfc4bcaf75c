"""The leaves of a program, and the kind of weight that each one takes.

Kernels number columns in one sequence. A row of inputs is a prefix of it, and a state is a suffix:

    scores | the edge layer's choices | outputs | derived | ends
    <--------------- inputs ---------------->
                                      <------- state ------->
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from semc.circuit.circuit import TRUE, Ints
from semc.forks import cached_property

FIRST_LEAF = TRUE + 1


@dataclass(frozen=True, eq=False)
class Leaves:
    """After 0 and 1 come two leaves for each pair, one for each member of a group, and one for each score."""

    scores: int  # each weighs the exponential of its input, and any number of gates may read it
    inputs: int
    first_state: int
    columns: int
    pairs: Ints  # the columns with a leaf for true and then one for false
    sigmoids: int  # so many pairs come first and are inputs; the rest are derived
    members: Ints  # the columns of the groups. Each has a leaf for true, and false weighs 1.
    starts: Ints  # group g is members[starts[g]:starts[g + 1]]
    softmaxes: int  # so many groups come first and are inputs; the rest are derived

    @classmethod
    def of(
        cls, *, scores: int, inputs: int, first_state: int, columns: int, groups: Sequence[Sequence[int]]
    ) -> Leaves:
        ordered = sorted(map(sorted, groups))
        members = np.fromiter(chain.from_iterable(ordered), np.int32)
        is_pair = np.arange(columns) >= scores
        is_pair[members] = False
        return cls(
            scores=scores,
            inputs=inputs,
            first_state=first_state,
            columns=columns,
            pairs=np.flatnonzero(is_pair).astype(np.int32),
            sigmoids=int(is_pair[:inputs].sum()),
            members=members,
            starts=np.cumsum([0, *map(len, ordered)], dtype=np.int32),
            softmaxes=sum(group[0] < inputs for group in ordered),
        )

    @property
    def state_columns(self) -> int:
        return self.columns - self.first_state

    @property
    def first_derived_pair(self) -> int:
        return FIRST_LEAF + 2 * self.sigmoids

    @property
    def first_member(self) -> int:
        return FIRST_LEAF + 2 * len(self.pairs)

    @property
    def first_derived_member(self) -> int:
        return self.first_member + int(self.starts[self.softmaxes])

    @property
    def first_score(self) -> int:
        return self.first_member + len(self.members)

    @property
    def count(self) -> int:
        """Rounded up to an even number, as in any circuit."""
        used = self.first_score + self.scores
        return used + used % 2

    @cached_property
    def by_column(self) -> Ints:
        """(columns, 2): the leaves for true and for false."""
        found = np.full((self.columns, 2), TRUE, np.int32)
        found[self.pairs] = np.arange(FIRST_LEAF, self.first_member).reshape(-1, 2)
        found[self.members, 0] = np.arange(self.first_member, self.first_score)
        found[: self.scores, 0] = self.first_score + np.arange(self.scores)
        return found
