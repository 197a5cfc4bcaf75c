"""Reading labels, evidence and states, in any form, into the columns of a state."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from semc.engine.engine import Array
from semc.errors import InputError, suggestion
from semc.query import frames
from semc.query.arrays import UNKNOWN, side_by_side
from semc.query.libraries import Library
from semc.query.ports import Port

if TYPE_CHECKING:
    from semc.query.forms import Form, Forms

Given = Mapping[str, Any] | Any  # by name, or whole states


class StateReader:
    """For one batch. Its results are matrices beside `like`, and of its type."""

    def __init__(self, forms: Forms, form: Form, library: Library, like: Array) -> None:
        self._ports, self._columns, self._signature = forms.ports, forms.columns, forms.signature
        self._form, self._library, self._like = form, library, like
        self._rows, self._outputs = math.prod(form.batch), forms.columns.output_width(form.spans)

    def given(self, given: Given, ends: list[Array]) -> Array:
        """From the first kind of column that is given: outputs, derived ones, or ends."""
        blocks = [] if given is None else self._blocks(given, "given", shared=True)
        if blocks:
            first = 0 if blocks[0][0] < self._outputs else self._outputs
            ends = [*self._filled(blocks, first, self._outputs + self._columns.derived), *ends]
        return side_by_side(self._library.xp, ends) if ends else None

    def labels(self, labels: Given, what: str = "labels") -> Array:
        blocks = self._blocks(labels, what, shared=False)
        return side_by_side(
            self._library.xp, self._filled(blocks, 0, self._columns.state_width(self._form.spans))
        )

    def ends(self, lengths: Any, mask: Any, default: float = 0) -> list[Array]:
        """For each sequence, whether each position is dropped."""
        names = self._columns.sequences
        if not names and None is lengths is mask:
            return []
        if lengths is not None and mask is not None:
            raise InputError("pass only one of lengths= and mask=")
        kept, what = (mask, "mask") if lengths is None else (lengths, "lengths")
        if kept is not None and not names:
            raise InputError(f"{what}= is for sequences, such as tag[..512], and this constraint has none")
        by_name = kept if isinstance(kept, Mapping) else dict.fromkeys(names, kept)
        for name in by_name:
            if name not in names:
                raise InputError(f"in {what}=, no sequence is named {name!r}{suggestion(str(name), names)}")
        return [
            self._dropped(by_name.get(name), span, what, default)
            for name, span in zip(names, self._form.spans, strict=True)
        ]

    def _dropped(self, kept: Any, span: int, what: str, default: float) -> Array:
        library, like, batch = self._library, self._like, self._form.batch
        if kept is None:
            return library.full((self._rows, span), default, like)
        kept = library.beside(frames.in_order(kept, self._form.frame, what), like, what)
        needed = batch if what == "lengths" else (*batch, span)
        if tuple(kept.shape) != needed:
            raise InputError(f"{what}= has shape {tuple(kept.shape)}, but needs {needed}")
        if what == "mask":
            return library.dropped(kept, like).reshape((self._rows, span))
        kept = library.cast(kept, like.dtype).reshape((self._rows, 1))
        dropped = library.cast(library.arange(span, like) >= kept, like.dtype)
        return library.xp.where((kept >= 0) & (kept <= span) & (kept % 1 == 0), dropped, math.nan)

    def _filled(self, blocks: list[tuple[int, Array]], start: int, stop: int) -> list[Array]:
        """The blocks, with unknown columns between them."""
        found = []
        for position, block in blocks:
            if position > start:
                found.append(self._library.full((self._rows, position - start), UNKNOWN, self._like))
            found.append(block)
            start = position + block.shape[1]
        if stop > start or not found:
            found.append(self._library.full((self._rows, stop - start), UNKNOWN, self._like))
        return found

    def _blocks(self, states: Given, what: str, shared: bool) -> list[tuple[int, Array]]:
        """Where each starts, in order. If `shared`, one value may stand for every row."""
        if not isinstance(states, Mapping) and frames.is_table(states):
            states = self._from_table(states, what, is_partial=shared)
        if not isinstance(states, Mapping):
            return [(0, self._whole(frames.in_order(states, self._form.frame, what), what, shared))]
        spans, blocks, end = self._form.spans, [], 0
        for port, name in sorted([(self._ports.find(name), name) for name in states], key=_first_column):
            position = self._ports.position(port, spans)
            if position < end:
                raise InputError(f"{name!r} is given twice, by itself and in its array")
            own = f"{what}[{name!r}]"
            block = self._block(port, frames.in_order(states[name], self._form.frame, own), own, shared)
            blocks.append((position, block))
            end = position + block.shape[1]
        return blocks

    def _whole(self, states: Any, what: str, shared: bool) -> Array:
        """One array for all the outputs."""
        only, batch, spans = self._ports.only_output, self._form.batch, self._form.spans
        if only is not None and isinstance(only.values, tuple):
            states = _positions(states, only, what)
        states = self._library.beside(states, self._like, what)
        shape, flat = tuple(states.shape), (*batch, self._outputs)
        if shape == flat and (
            only is None or not self._form.ports or shape != batch + only.state_shape(spans)
        ):
            return self._library.cast(states, self._like.dtype).reshape((self._rows, self._outputs))
        if only is not None and (self._form.ports or shape == batch + only.state_shape(spans)):
            return self._block(only, states, what, shared)
        if self._form.by_name and not (shared and shape in ((), flat[-1:])):
            raise InputError(
                f"{what}: an array of shape {shape} is not flat, which is {flat}; pass a mapping by name"
            )
        if not shared:
            raise InputError(
                f"{what} have shape {shape}, but outputs of shape {self._form.shown} need {flat}"
            )
        return self._block(Port("", 0, (self._outputs,)), states, what, shared)

    def _block(self, port: Port, value: Any, what: str, shared: bool) -> Array:
        library, like, batch, spans = self._library, self._like, self._form.batch, self._form.spans
        if isinstance(port.values, tuple):
            value = _positions(value, port, what)
        array, width = library.beside(value, like, what), port.width(spans)
        as_values = [] if port.values is None else [(port.state_shape(spans), True)]
        as_cells = [(port.column_shape(spans), False), ((width,), False)]
        if port.was_boolean and not self._form.ports:  # flat logits take flat zeros and ones
            readings = as_cells + as_values
        else:
            readings = as_values + as_cells * (port.values is None or port.was_boolean or not shared)
        shape = tuple(array.shape)
        for own, holds_values in readings:
            if shape == batch + own or (shared and shape in (own, ())):
                if shape != batch + own:
                    array = library.xp.broadcast_to(array, batch + own)
                cells = (
                    library.one_hot(array, port.domain, like)
                    if holds_values
                    else library.cast(array, like.dtype)
                )
                return cells.reshape((self._rows, width))
        own = readings[0][0]
        needs = f"{own} for every row or {batch + own} for each row" if shared else f"{batch + own}"
        raise InputError(f"{what} has shape {shape}, but needs {needs}")

    def _from_table(self, table: Any, what: str, is_partial: bool) -> Any:
        """A matrix if it has the outputs' columns and no derived one; else its columns by name."""
        signature, subject = self._signature, "the given values" if is_partial else what
        if hasattr(table, "columns"):
            table = frames.in_order(table, self._form.frame, subject)
        variables = self._ports.variables() if signature.groups else []
        names = list(
            dict.fromkeys([*signature.outputs, *signature.derived, *(port.name for port in variables)])
        )
        found = frames.matched(table, names, subject)
        covered = {
            column
            for name in found
            for port in [self._ports.find(name)]
            for column in range(port.start, port.start + port.width(()))
        }
        missing = [name for column, name in enumerate(signature.outputs) if column not in covered]
        if missing and frames.is_unnamed(table, len(signature.outputs)):
            return table.to_numpy()
        has_strays = len(found) < len(frames.labels_of(table))
        has_derived = max(covered, default=0) >= len(signature.outputs)
        if missing and (has_strays or not (is_partial or has_derived)):
            raise frames.missing_column(table, missing[0], found, subject)
        if list(found) == list(signature.outputs):
            return frames.cells_of(table, list(found.values()))
        return {name: frames.cells_of(table, [label])[..., 0] for name, label in found.items()}


def _first_column(named: tuple[Port, str]) -> int:
    return named[0].start


def _positions(value: Any, port: Port, what: str) -> Any:
    """Values' names become their positions in the list."""
    assert isinstance(port.values, tuple)
    if isinstance(value, str):
        if value not in port.values:
            raise InputError(
                f"{what}: {value!r} is not one of [{', '.join(port.values)}]{suggestion(value, port.values)}"
            )
        return port.values.index(value)
    if isinstance(value, list | tuple | np.ndarray) or hasattr(value, "to_numpy"):
        cells = value if isinstance(value, np.ndarray) else np.asarray(value, object)  # -1 stays a number
        if cells.dtype.kind in "UO" and any(isinstance(cell, str) for cell in cells.flat):
            return np.reshape([_positions(cell, port, what) for cell in cells.flat], cells.shape)
    return value
