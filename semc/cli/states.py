"""Showing states in their variables' values."""

from typing import Any

import numpy as np

from semc.cli.output import listed
from semc.constraint import Constraint
from semc.query.arrays import UNKNOWN
from semc.query.batch import Spans
from semc.query.dropped import dropped_outputs


class StateView:
    """For sequences with so many positions."""

    def __init__(self, alpha: Constraint, spans: Spans) -> None:
        signature, self._columns, self._spans = alpha.signature, alpha.forms.columns, spans
        self.columns = self._columns.kept(spans)  # of the signature, with the ends
        self.names = [signature.names[column] for column in self.columns if column < signature.visible]
        self.outputs = self.names[: self._columns.output_width(spans)]
        self._ports = alpha.forms.ports.covering(0, signature.visible)
        self._is_member = self._columns.is_member(spans)
        self.is_boolean = not signature.sequences and all(
            found.values is None for found in signature.declarations.values()
        )

    def flat(self, states: np.ndarray) -> np.ndarray:
        """Whole states as the columns of `names`. Past a sequence's end, a Boolean is -1."""
        flat = states[..., : len(self.names)].astype(np.int8)
        if self._spans:
            dropped = dropped_outputs(self._columns, self._spans, states.reshape(-1, states.shape[-1]))
            outputs = flat[..., : len(self.outputs)]
            outputs[(dropped & ~self._is_member).reshape(outputs.shape)] = UNKNOWN
        return flat

    def values(self, flat: np.ndarray) -> np.ndarray:
        """For each flat state, a mapping from names to values, or to lists of them."""
        rows, by_name, start = flat.reshape(-1, flat.shape[-1]), {}, 0
        for port in self._ports:
            cells = rows[:, start : (start := start + port.width(self._spans))]
            cells = cells.reshape(len(rows), *port.column_shape(self._spans))
            if port.values is None:
                found = np.array([0, 1, None], object)[cells]
            else:
                positions = np.where((cells == 1).any(axis=-1), cells.argmax(axis=-1), UNKNOWN)
                found = np.array([*port.values, None], object)[positions]
            by_name[port.name] = found.tolist()
            if port.sequence is not None:
                by_name[port.name] = [[each for each in row if each is not None] for row in found]
        mappings = [dict(zip(by_name, row, strict=True)) for row in zip(*by_name.values(), strict=True)]
        return np.array(mappings, object).reshape(flat.shape[:-1])

    @property
    def title(self) -> str:
        return "true variables" if self.is_boolean else "state"

    def text(self, flat: np.ndarray, most: int) -> str:
        if self.is_boolean:
            return listed([self.names[column] for column in np.flatnonzero(flat == 1)], most) or "(none)"
        return listed([f"{name}={_text(value)}" for name, value in self.values(flat).item().items()], most)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{' '.join(map(_text, value))}]"
    return "?" if value is None else str(value)
