"""The rules so far, known and found, and what they say about any further one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from semc.logic.theory import Theory
from semc.mining.caps import Cap, Found, Literal, caps_in, column_of, false, is_true, negated, signed, true
from semc.mining.chance import LEAST_COST, Meetings
from semc.mining.rowsets import RowCounts, RowSet, union, without
from semc.mining.sample import Sample

Scope = Callable[[Literal], RowSet]  # the rows in which a literal is put to the test


class Knowledge:
    def __init__(self, sample: Sample, known: Theory, min_support: int) -> None:
        self.sample, self.known, self.min_support = sample, known, min_support
        self.found: list[Found] = []
        width = sample.width
        self.implies = np.eye(width, dtype=np.bool_)  # [a, b], closed under chains
        self.excludes = np.zeros((width, width), np.bool_)  # closed under `implies`
        self.stand_in = np.arange(width)  # of equivalent columns, one takes part in the searches
        self.is_eligible = np.ones(width, np.bool_)
        for sequence in known.signature.sequences.values():
            self.is_eligible[sequence.start : sequence.stop] = False
        self.varies = self.is_eligible & (sample.true_counts > 0) & (sample.false_counts > 0)
        self.variable = np.arange(width)  # shared by the columns of one variable's values
        for group in known.signature.groups:
            if max(group) < width:
                self.variable[list(group)] = group[0]
        self.known_caps = list(caps_in(known))
        self._choices: set[Cap] = set()
        self._contexts: dict[int, RowSet] = {}
        self._forced: list[RowSet] = [0] * width
        for cap in self.known_caps:
            if cap.is_implication:
                self.link(cap.trues[0], cap.falses[0])
        self.is_in_known_hierarchy = (self.implies.sum(axis=0) > 1) | (self.implies.sum(axis=1) > 1)

    @property
    def searched(self) -> np.ndarray:
        """The columns that searches go through, commonest first."""
        columns = np.flatnonzero(self.varies & (self.stand_in == np.arange(self.sample.width)))
        return columns[np.argsort(-self.sample.true_counts[columns], kind="stable")]

    @property
    def choices(self) -> int:
        """How many columns a search could have picked from."""
        return int(self.varies.sum())

    def accept(self, found: Found) -> None:
        self.found.append(found)
        cap = found.cap
        if cap.is_implication:
            self.link(cap.trues[0], cap.falses[0])
        self._absorb(cap)

    def link(self, child: int, parent: int) -> None:
        self.implies[self.implies[:, child]] |= self.implies[parent]
        self._contexts.clear()

    def absorb_known(self) -> None:
        """Once the implications are all there, since exclusions pass down along them."""
        for cap in self.known_caps:
            self._absorb(cap)
        for group in self.known.signature.groups:
            if max(group) < self.sample.width:
                self._set_apart(group)

    def _absorb(self, cap: Cap) -> None:
        if cap.is_exclusion:
            self._set_apart(cap.columns)
        self._force(cap)

    def treat_choices_as_variables(self) -> None:
        """Where exactly one of a group is true, no member can change alone, but it can give way to another.

        So such a group is tested from now on as a variable with several values is.
        """
        hard = {*self.known_caps, *(found.cap for found in self.found if found.is_hard)}
        for cover in sorted(cap for cap in hard if cap.is_clause and len(cap.trues) < 2):
            members, exclusion = cover.falses, Cap.of(map(true, cover.falses), 1)
            if exclusion in hard and (np.bincount(self.variable)[self.variable[members]] == 1).all():
                self.variable[members] = members[0]
                self._choices |= {cover, exclusion}
        self._force_anew()

    def retract(self, found: Found) -> None:
        self.found.remove(found)
        self._force_anew()

    def _force_anew(self) -> None:
        self._forced = [0] * self.sample.width
        for cap in {*self.known_caps, *(found.cap for found in self.found)} - self._choices:
            self._force(cap)

    def _force(self, cap: Cap) -> None:
        if len(set(self.stand_in[cap.columns])) == 1:
            return  # equivalent columns change together
        full = union(self.sample.full_and_broken(cap))
        for literal in cap.literals:
            self._forced[self.stand_in[column_of(literal)]] |= full & self.sample.rows[negated(literal)]

    def _set_apart(self, columns: Sequence[int]) -> None:
        below = self.implies[:, columns].T
        members_above = below.sum(axis=0)
        for own in below:
            self.excludes[own] |= members_above > own

    def consequences(self, literal: Literal) -> list[Literal]:
        """The literals of its sign that it implies with no exception, commonest first."""
        column, sample = column_of(literal), self.sample
        is_implied = self.implies[column] if is_true(literal) else self.implies[:, column]
        implied = signed(np.flatnonzero(is_implied & self.varies), is_true(literal)).tolist()
        certain = [x for x in implied if not sample.rows[literal] & sample.rows[negated(x)]]
        return sorted(certain, key=lambda other: -sample.counts[other])

    def context(self, column: int) -> RowSet:
        """The rows in which all that the column implies is true. Anywhere else, its absence is no news."""
        if column not in self._contexts:
            rows = self.sample.known(column)
            above = np.flatnonzero(self.implies[column])
            for other in above[~self.implies[above, column]]:
                rows &= self.sample.rows[true(other)]
            self._contexts[column] = rows
        return self._contexts[column]

    def free(self, column: int) -> RowSet:
        """The rows in which the rules so far would let the column change, all else staying as it is."""
        if self.stand_in[column] != column:
            return 0
        return without(self.sample.known(column), self._forced[column])

    def free_scope(self, cap: Cap) -> Scope:
        return self.scope(cap, self.free)

    def scope(self, cap: Cap, rows_of: Callable[[int], RowSet]) -> Scope:
        """Without the rows in which another value of the same variable is true."""
        values: dict[int, RowSet] = defaultdict(int)
        for column in cap.columns:
            values[self.variable[column]] |= self.sample.rows[true(column)]

        def rows(literal: Literal) -> RowSet:
            column = column_of(literal)
            return without(rows_of(column), values[self.variable[column]] & self.sample.rows[false(column)])

        return rows

    def in_turn(self, cap: Cap, scope: Scope) -> Meetings:
        """Each literal against those before it. The one with the widest scope comes last."""
        scopes = {literal: scope(literal) for literal in cap.literals}

        def width(literal: Literal) -> tuple[int, int]:
            rows = scopes[literal]
            varies = 0 != rows & self.sample.rows[literal] != rows  # else the scope can show nothing
            return rows.bit_count() if varies else 0, -self.sample.counts[literal]

        order = sorted(cap.literals, key=width)
        earlier, triples = RowCounts(self.sample.every_row), []
        for step, literal in enumerate(order):
            if step >= cap.most:
                full, broken = earlier.at_and_above(cap.most)
                triples.append((without(scopes[literal], broken), self.sample.rows[literal], full))
            earlier.add(self.sample.rows[literal])
        return Meetings.of(triples)

    def against_the_rest(self, cap: Cap, scope: Scope) -> Meetings:
        """Each literal against all the others."""
        full, broken = self.sample.full_and_broken(cap)
        rows = self.sample.rows
        return Meetings.of([(scope(x), rows[x], without(full, rows[x]) | broken) for x in cap.literals])

    def judged(self, cap: Cap, meetings: Meetings, needed: float, most_exceptions: float) -> Found | None:
        """The cap as a hard or a soft rule, if the meetings are too few for chance."""
        evidence, exceptions = meetings.joint_evidence(), self.sample.full_and_broken(cap)[1].bit_count()
        if evidence < needed or exceptions > most_exceptions:
            return None
        if not exceptions:
            return Found(cap, evidence)
        return Found(cap, evidence, cost) if (cost := meetings.cost()) >= LEAST_COST else None

    def any_true(self, columns: Iterable[int]) -> RowSet:
        return union(self.sample.rows[true(column)] for column in columns)

    def unexplained_correlations(self, columns: np.ndarray) -> NDArray[np.float32]:
        """In standard errors, and 0 for two columns that a rule joins already."""
        scores = np.empty((len(columns), len(columns)), np.float32)
        for row, column in zip(scores, columns, strict=True):
            row[:] = self.sample.pairs.meetings(column, columns, (True, True)).standard_scores()
        among = np.ix_(columns, columns)
        is_linked = self.implies[among]
        scores[is_linked | is_linked.T | self.excludes[among]] = 0
        return scores

    def families(self) -> dict[int | None, list[int]]:
        """The columns directly below each parent, and under None those that have no parent."""
        is_own = self.stand_in == np.arange(self.sample.width)
        columns = np.flatnonzero(is_own & self.is_eligible & (self.varies | self.is_in_known_hierarchy))
        among = self.implies[np.ix_(columns, columns)]
        above = among & ~among.T
        families: dict[int | None, list[int]] = defaultdict(list, {None: []})
        for column, own in zip(columns.tolist(), above, strict=True):
            for parent in columns[own & ~above[own].any(axis=0)].tolist() or [None]:
                families[parent].append(column)
        return dict(families)
