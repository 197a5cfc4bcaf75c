"""A graph's inputs, read as a query reads users' arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from semc.engine.states import UNKNOWN
from semc.onnx.graph import ROWS
from semc.onnx.tracer import Tracer
from semc.onnx.values import Value
from semc.query.batch import Batch
from semc.query.forms import Context, Form, Forms
from semc.query.libraries import Library


class Inputs(Library):
    """Logits are flat, unless the outputs are one sequence. That has any length, and is padded."""

    def __init__(self, tracer: Tracer, forms: Forms) -> None:
        self.xp, self._forms, self._spans = tracer, forms, forms.columns.declared
        only = forms.ports.only_output
        self._sequence = only if only is not None and only.sequence is not None else None
        self.free_shapes: dict[str, tuple[int | str, ...]] = {}

    def read(self, wanted: Sequence[str]) -> tuple[Batch, Form]:
        """Declare the logits and these others."""
        forms, sequence = self._forms, self._sequence
        logits = self._rows(
            "logits", sequence.column_shape(self._spans) if sequence else (forms.width,), np.float32, 0
        )
        context = self._kept_positions(wanted)
        if "scores" in wanted:
            weights = forms.default_scores.items()
            context = context._replace(
                scores={name: self.xp.input(f"scores.{name}", own.shape, np.float32) for name, own in weights}
            )
        if "given" not in wanted:
            return forms.read(self, logits, "logits", context)

        given = {
            port.name: self.xp.input(f"given.{port.name}", (ROWS, *port.shape), np.int64)
            for port in forms.ports.derived
        }
        if sequence:
            given[sequence.name] = self._rows("given", sequence.shape, np.int64, UNKNOWN)
            return forms.read(self, logits, "logits", context._replace(given=given))
        batch, form = forms.read(self, logits, "logits", context._replace(given=given))
        blocks = [self._rows("given", (forms.width,), np.float32, UNKNOWN), batch.given]
        return batch._replace(given=self.xp.concat([own for own in blocks if own is not None], axis=1)), form

    def as_passed(self, result: Value) -> tuple[Value, tuple[int | str, ...]]:
        """Without the padding; and its shape."""
        if not self._sequence or result.ndim == 1:
            return result, result.shape
        return result.apply("Slice", [0], self._positions(), [1]), (ROWS, "positions", *result.shape[2:])

    def _kept_positions(self, wanted: Sequence[str]) -> Context:
        sequences = self._forms.columns.sequences
        suffixes = {name: f".{name}" if len(sequences) > 1 else "" for name in sequences}
        if "mask" in wanted:
            shapes = zip(sequences, self._spans, strict=True)
            return Context(
                mask={
                    name: self._rows(f"mask{suffixes[name]}", (span,), np.bool_, 0) for name, span in shapes
                }
            )
        if "lengths" not in wanted:
            return Context(
                lengths=self.xp.broadcast_to(self._positions(), (ROWS,)) if self._sequence else None
            )
        lengths = {name: self.xp.input(f"lengths{suffixes[name]}", (ROWS,), np.int64) for name in sequences}
        if self._sequence:  # a length that reaches into the padding is invalid
            lengths = {name: self.xp.where(own > self._positions(), -1, own) for name, own in lengths.items()}
        return Context(lengths=lengths)

    def _rows(self, name: str, shape: tuple[int, ...], dtype: Any, filler: int) -> Value:
        value = self.xp.input(name, (ROWS, *shape), dtype)
        if not self._sequence:
            return value
        self.free_shapes[name] = ROWS, "positions", *shape[1:]
        # This is a negative size, and so an error, for arrays that are longer than declared.
        rows, missing = value.apply("Shape", shape=(1,), dtype=np.int64, end=1), shape[0] - self._positions()
        sizes = self.xp.concat([rows, missing, self.xp.constant(np.array(shape[1:], np.int64))])
        return value.apply("Concat", self.xp.constant(np.array(filler, dtype)).apply("Expand", sizes), axis=1)

    def _positions(self) -> Value:
        return self.xp.inputs[0].apply("Shape", shape=(1,), dtype=np.int64, start=1, end=2)

    def floats(self, value: Value, what: str) -> Value:
        return value

    def beside(self, value: Any, like: Value, what: str) -> Value:
        return value if isinstance(value, Value) else self.xp.constant(np.asarray(value, like.dtype))

    def cast(self, array: Value, dtype: Any) -> Value:
        return array.cast(dtype)
