"""The best valid states of a batch, and whether states are valid, with the conventions of `Distribution`."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from semc.engine import queries
from semc.errors import CertificateError
from semc.forks import cached_property
from semc.logic.evaluate import Bools, holds, score_counts
from semc.logic.theory import Theory
from semc.options import DEFAULT_WORK, solver_work
from semc.query.arrays import UNKNOWN
from semc.query.batch import Batch, in_blocks
from semc.query.columns import Columns
from semc.solver.preferences import Preferences
from semc.solver.rows import Rows

if TYPE_CHECKING:
    from semc.solver.searches import Searches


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
        search = partial(self._top_k, k, solver_work(work))
        states, shortfall, proved = in_blocks(search, batch, k * self._width)
        return states, shortfall, proved

    def holds(self, batch: Batch) -> Bools:
        """Whether some model agrees with what each row gives."""
        return in_blocks(self._holds, batch, self._width)[0]

    def scores_of_favourites(self, batch: Batch) -> np.ndarray:
        """What the scores add to the state of each output's likeliest value; -inf if that is no model."""
        rows, outputs = Rows(self._columns, batch, queries.BEST), len(self._theory.signature.outputs)
        preferences = Preferences(self._theory.signature, rows)
        known = np.hstack([preferences.favourites[:, :outputs], preferences.known[:, outputs:]])
        states, is_model = self._completed(known)
        counts = score_counts(self._theory, states)
        return np.where(is_model, (np.where(counts > 0, rows.weights, 0) * counts).sum(axis=1), -math.inf)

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
        return (self._completed(Rows(self._columns, batch, queries.HOLDS).known)[1],)

    def _completed(self, known: np.ndarray) -> tuple[Bools, Bools]:
        """A state for each row, which is a model if the row has any; and whether it has."""
        states = known == 1
        is_model = holds(self._theory, states)
        is_open = ~is_model & (known == UNKNOWN).any(axis=1)
        if is_open.any():
            distinct, inverse = np.unique(known[is_open], axis=0, return_inverse=True)
            models = self._searches.completions(distinct)
            for row, at in zip(np.flatnonzero(is_open), inverse, strict=True):
                if (model := models[at]) is not None:
                    states[row], is_model[row] = model, True
        return states, is_model

    def _check(self, states: Bools, known: np.ndarray | int = UNKNOWN) -> None:
        """Against the formula itself, which shares nothing with its encoding."""
        if not holds(self._theory, states).all() or (states == 1 - known).any():
            raise CertificateError(
                "the solver gave a state that breaks the constraint: this is a bug in semc"
            )
