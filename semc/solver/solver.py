"""The best valid states of a batch, and whether states are valid, with the conventions of `Distribution`."""

from __future__ import annotations

import math
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from semc.engine import queries
from semc.errors import CertificateError, InputError
from semc.forks import cached_property
from semc.logic.evaluate import Bools, holds
from semc.logic.theory import Theory
from semc.query.arrays import UNKNOWN
from semc.query.batch import Batch, in_blocks
from semc.query.columns import Columns
from semc.solver.preferences import Preferences
from semc.solver.rows import Rows

if TYPE_CHECKING:
    from semc.solver.searches import Searches

DEFAULT_WORK = 1.0  # for each row, in CP-SAT's deterministic units, of which one takes about a second


class StateSolver:
    """A row's answer depends on nothing but that row and the limit on work."""

    def __init__(self, theory: Theory) -> None:
        self._theory, self._columns = theory, Columns(theory.signature)
        self._width = len(theory.signature.names)

    def top_k(self, k: int, batch: Batch, work: float = DEFAULT_WORK) -> tuple[np.ndarray, np.ndarray, Bools]:
        """(rows, k, columns) models; each one's nats below the first; and whether its rank is proved.

        Each is the best that so much work found. A proof is for the logits and weights as rounded to
        multiples of 2⁻²⁰. Where a row has no more models, or none at all, the nats are infinite.
        """
        if isinstance(work, bool) or not isinstance(work, Real) or not 0 <= work < math.inf:
            raise InputError(f"work must be a finite number from 0, not {work!r}")
        states, shortfall, proved = in_blocks(partial(self._top_k, k, float(work)), batch, k * self._width)
        return states, shortfall, proved

    def holds(self, batch: Batch) -> Bools:
        """Whether some model agrees with what each row gives."""
        return in_blocks(self._holds, batch, self._width)[0]

    def model(self) -> dict[str, int] | None:
        """The value of each column in some model, or None if there is none."""
        [state] = self._searches.completions(np.full((1, self._width), UNKNOWN, np.int8))
        if state is None:
            return None
        self._check(state[None])
        return dict(zip(self._theory.signature.names, map(int, state), strict=True))

    @cached_property
    def _searches(self) -> Searches:
        from semc.solver.searches import Searches  # OR-Tools is slow to import, and many rows need none

        return Searches(self._theory, self._columns)

    def _top_k(self, k: int, work: float, batch: Batch) -> tuple[np.ndarray, np.ndarray, Bools]:
        rows = Rows(self._columns, batch, queries.BEST)
        preferences = Preferences(self._theory.signature, rows)
        states = np.repeat(preferences.favourites[:, None], k, axis=1)
        shortfall, proved = np.zeros((len(rows), k)), np.ones((len(rows), k), np.bool_)
        is_open = np.ones(len(rows), np.bool_)
        if k == 1:  # with no score to gain, nothing beats each variable's own favourite
            is_open = rows.weights.any(axis=1) | ~holds(self._theory, preferences.favourites)
        if is_open.any():
            inputs = (matrix[is_open] for matrix in (preferences.known, preferences.logits, rows.weights))
            rankings = self._searches.best(k, *inputs, work)
            shortfall[is_open] = math.inf
            for row, ranking in zip(np.flatnonzero(is_open), rankings, strict=True):
                for place, ranked in enumerate(ranking):
                    states[row, place], shortfall[row, place], proved[row, place] = ranked
                states[row, len(ranking) :] = states[row, 0]
            is_found = is_open[:, None] & (shortfall < math.inf)
            self._check(states[is_found], preferences.known[is_found.nonzero()[0]])
        restored = rows.restored(states.reshape(len(rows) * k, self._width), k)
        return restored.reshape(len(rows), k, restored.shape[1]), shortfall, proved

    def _holds(self, batch: Batch) -> tuple[Bools]:
        known = Rows(self._columns, batch, queries.HOLDS).known
        found = holds(self._theory, known == 1)
        is_open = ~found & (known == UNKNOWN).any(axis=1)
        if is_open.any():
            distinct, inverse = np.unique(known[is_open], axis=0, return_inverse=True)
            models = self._searches.completions(distinct)
            found[is_open] = np.array([model is not None for model in models])[inverse]
        return (found,)

    def _check(self, states: Bools, known: np.ndarray | int = UNKNOWN) -> None:
        """Against the formula itself, which shares nothing with its encoding."""
        if not holds(self._theory, states).all() or (states == 1 - known).any():
            raise CertificateError(
                "the solver gave a state that breaks the constraint: this is a bug in semc"
            )
