"""A model: everything that turns raw rows into predictions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from semc.errors import InputError, RowError
from semc.formats.tables.examples import Examples
from semc.logic.weight_names import weight_signs
from semc.query.arrays import UNKNOWN
from semc.train.methods import Method, Minibatch, Prediction
from semc.train.network import Network
from semc.train.states import outputs_in_use
from semc.train.tiling import Tiling

_CHUNK_VALUES = 2**20


@dataclass(frozen=True)
class Encoder:
    """A network's inputs are the features, then the evidence. A missing one takes its training mean."""

    features: tuple[str, ...]
    given: np.ndarray  # for each column of a state: whether it is evidence, as a sequence's ends are
    fill: np.ndarray
    shift: np.ndarray
    scale: np.ndarray

    @classmethod
    def fitted(
        cls, rows: Examples, given: np.ndarray, standardize: bool, tiling: Tiling | None = None
    ) -> "Encoder":
        raw = np.ma.masked_invalid(_raw_inputs(rows, given))
        mean, spread = raw.mean(axis=0).filled(0), raw.std(axis=0).filled(0)
        if tiling:  # one network takes every block, so they are scaled alike
            blocks = np.ma.masked_invalid(tiling.split_inputs(rows.features))
            mean[: rows.features.shape[1]] = np.tile(blocks.mean(axis=0).filled(0), tiling.blocks)
            spread[: rows.features.shape[1]] = np.tile(blocks.std(axis=0).filled(0), tiling.blocks)
        if not standardize:
            return cls(rows.feature_names, given, mean, np.zeros_like(mean), np.ones_like(mean))
        varies = spread > 1e-12 * np.abs(mean)  # rounding gives a constant column a little spread
        return cls(rows.feature_names, given, mean, mean, np.where(varies, spread, 1))

    def batch(self, rows: Examples, dtype: np.dtype | str) -> Minibatch:
        raw, states = _raw_inputs(rows, self.given), rows.states.astype(dtype)
        inputs = (np.where(np.isnan(raw), self.fill, raw) - self.shift) / self.scale
        evidence = np.where(self.given, states, UNKNOWN) if self.given.any() else None
        return Minibatch(inputs.astype(dtype), np.where(self.given, UNKNOWN, states), evidence)


def _raw_inputs(rows: Examples, given: np.ndarray) -> np.ndarray:
    evidence = rows.states[:, given]
    return np.hstack([rows.features, np.where(evidence == UNKNOWN, np.nan, evidence)])


@dataclass(frozen=True)
class Model:
    encoder: Encoder
    network: Network
    method: Method

    @property
    def learned_scores(self) -> dict[str, np.ndarray]:
        """Each score's weights, and each soft rule's cost."""
        signature = self.method.constraint.signature
        numbers = weight_signs(signature) * self.network.shared
        return {
            name: numbers[score.start : score.stop].reshape(score.shape)
            for name, score in signature.scores.items()
            if name in self.method.learned_scores
        }

    def batch(self, rows: Examples) -> Minibatch:
        return self.encoder.batch(rows, self.network.parameters.dtype)

    def predict(self, rows: Examples) -> Prediction:
        tiling = self.network.tiling
        if tiling and outputs_in_use(self.method.constraint, rows.states) > tiling.blocks * tiling.values:
            raise InputError(
                f"{rows.file}: a row is too long, since the features cover {tiling.blocks} positions"
            )
        parts: list[Prediction] = []
        try:
            for outputs, batch in self._chunks(rows):
                parts.append(self.method.predict(outputs, batch.evidence))
        except RowError as error:
            row = sum(len(part.states) for part in parts) + error.row
            raise InputError(f"{rows.file}, row {row + 1}: {error.cause}") from None
        states, probs, wmc = zip(*parts, strict=True)
        return Prediction(np.concatenate(states), _joined(probs), _joined(wmc))

    def supervised_loss(self, rows: Examples) -> float:
        """The mean over labelled rows."""
        chunks = [
            (self.method.supervised(outputs, batch)[0], batch.labelled.sum())
            for outputs, batch in self._chunks(rows)
            if batch.labelled.any()
        ]
        values, counts = zip(*chunks, strict=True)
        return float(np.average(values, weights=counts))

    def semantic_loss(self, rows: Examples) -> float | None:
        """The mean over all rows."""
        losses = _joined(
            tuple(self.method.semantic_loss(x, batch.evidence) for x, batch in self._chunks(rows))
        )
        return None if losses is None else float(losses.mean())

    def _chunks(self, rows: Examples) -> Iterator[tuple[np.ndarray, Minibatch]]:
        size = max(1, _CHUNK_VALUES // max(*self.network.sizes, self.method.width))
        for start in range(0, len(rows), size):
            batch = self.batch(rows.take(np.arange(start, min(start + size, len(rows)))))
            yield self.network(batch.inputs), batch


def _joined(parts: tuple[np.ndarray, ...] | tuple[np.ndarray | None, ...]) -> np.ndarray | None:
    present = [part for part in parts if part is not None]
    return np.concatenate(present) if present else None
