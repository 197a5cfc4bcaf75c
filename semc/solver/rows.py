"""A batch in all of a theory's columns, with each sequence's kept positions first, and the way back."""

import math

import numpy as np
from numpy.typing import NDArray

from semc.engine.queries import Input, Query
from semc.errors import RowError
from semc.logic.evaluate import Bools
from semc.query.arrays import UNKNOWN, is_state, refuse
from semc.query.batch import Batch
from semc.query.columns import Columns, Run
from semc.query.faults import explain
from semc.query.packing import Packing

_NOT_A_NUMBER = "the result is not a number"


class Rows:
    """`known` holds 0, 1 or -1 for each column, and `logits` 0 wherever it is not -1."""

    def __init__(self, columns: Columns, batch: Batch, query: Query) -> None:
        self._columns, self._dtype = columns, batch.inputs.dtype
        self._packing = Packing(columns, batch.spans, batch.given) if batch.spans else None
        self._kept = columns.kept(self._packing.spans if self._packing else ())
        given = self._given(batch)
        is_faulty = ~is_state(given).all(axis=1)
        self.known = self._known(given)
        if query.input is Input.LOGITS:
            self.weights, self.logits = self._inputs(batch)
            is_faulty |= np.isnan(self.logits).any(axis=1) | ~(self.weights < math.inf).all(axis=1)
        try:
            refuse(is_faulty, _NOT_A_NUMBER)
        except RowError as error:
            raise explain(error, query, batch, columns, has_logits=True) from None

    def __len__(self) -> int:
        return len(self.known)

    def restored(self, states: Bools, repeat: int = 1) -> np.ndarray:
        """States of the theory's columns, `repeat` for each row, in the columns and type of the batch."""
        found = states[:, self._kept].astype(self._dtype)
        return self._packing.unpack(found, self._columns.state, (0, 1), repeat) if self._packing else found

    def _given(self, batch: Batch) -> np.ndarray:
        if batch.given is None:
            return np.empty((len(batch.inputs), 0))
        return self._packing.pack(batch.given, self._columns.state, UNKNOWN) if self._packing else batch.given

    def _known(self, given: np.ndarray) -> NDArray[np.int8]:
        """With what the domain rules settle at a glance, so that whole states need no search."""
        signature = self._columns.signature
        known = np.full((len(given), len(signature.names)), UNKNOWN, np.int8)
        known[:, : signature.visible] = 0
        known[:, signature.visible : signature.visible + signature.ends] = 1
        known[:, self._kept] = UNKNOWN
        given_columns = self._kept[len(self._kept) - given.shape[1] :]
        known[:, given_columns] = np.where(given == 1, 1, np.where(given == 0, 0, UNKNOWN))
        for sequence in signature.sequences.values():
            if sequence.values is None:
                has_ended = known[:, sequence.first_end :][:, : sequence.shape[0]] == 1
                known[:, sequence.start : sequence.stop][has_ended] = 0
        for groups in by_size(signature.groups):
            members = known[:, groups]
            has_value = (members == 1).any(axis=2, keepdims=True)
            known[:, groups] = np.where(has_value, members == 1, members)
        return known

    def _inputs(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        signature = self._columns.signature
        inputs, scores, outputs = batch.inputs, signature.score_weights, len(signature.outputs)
        if self._packing:
            inputs = self._packing.pack(inputs, [Run(0, scores), *self._columns.outputs], 0)
        logits = np.zeros((len(inputs), outputs))
        logits[:, self._kept[: inputs.shape[1] - scores]] = inputs[:, scores:]
        logits[self.known[:, :outputs] != UNKNOWN] = 0
        return inputs[:, :scores].astype(np.float64), logits


def by_size(groups: list[tuple[int, ...]]) -> list[NDArray[np.int64]]:
    """One matrix of columns for each size of group."""
    sizes = sorted(set(map(len, groups)))
    return [np.array([group for group in groups if len(group) == size], np.int64) for size in sizes]
