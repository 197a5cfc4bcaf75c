"""Which of a constraint's columns a batch has, when its sequences are shorter than declared."""

import math
from typing import NamedTuple

import numpy as np

from semc.logic.signature import Signature
from semc.query.batch import Spans


class Run(NamedTuple):
    """Consecutive columns."""

    start: int  # in the signature
    width: int  # of one position, or of the whole run if it is no part of a sequence
    sequence: int | None = None
    is_ends: bool = False

    def size(self, spans: Spans) -> int:
        return self.width if self.sequence is None else self.width * spans[self.sequence]


class Columns:
    """Sequences are numbered in the order of their columns."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        by_start = sorted(signature.sequences.items(), key=lambda item: item[1].start)
        self.sequences = [name for name, _ in by_start]
        self.declared: Spans = tuple(sequence.shape[0] for _, sequence in by_start)
        self.outputs: list[Run] = []
        ends, done = [], 0
        for index, (_, sequence) in enumerate(by_start):
            assert sequence.first_end is not None
            per_position = math.prod(sequence.column_shape[1:])
            self.outputs += [Run(done, sequence.start - done), Run(sequence.start, per_position, index)]
            ends.append(Run(sequence.first_end, 1, index, is_ends=True))
            done = sequence.stop
        self.outputs.append(Run(done, len(signature.outputs) - done))
        self.state = [*self.outputs, Run(len(signature.outputs), len(signature.derived)), *ends]
        self.derived = len(signature.derived)

    def output_width(self, spans: Spans) -> int:
        return sum([run.size(spans) for run in self.outputs])

    def state_width(self, spans: Spans) -> int:
        return self.output_width(spans) + self.derived + sum(spans)

    def position(self, column: int, spans: Spans) -> int:
        """Where one of the signature's columns, which must not be cut off, stands in a state."""
        cut = 0
        for run in self.outputs:
            if run.sequence is not None and run.start + run.size(self.declared) <= column:
                cut += run.size(self.declared) - run.size(spans)
        return column - cut

    def kept(self, spans: Spans) -> np.ndarray:
        """The signature's number for each column of a state."""
        return np.concatenate([run.start + np.arange(run.size(spans)) for run in self.state])

    def is_member(self, spans: Spans) -> np.ndarray:
        """For each output, whether it is one of a variable's several values."""
        members = [column for group in self.signature.groups for column in group]
        return np.isin(self.kept(spans)[: self.output_width(spans)], members)
