"""Launching the kernel on a tensor's device and the current stream, with no copy to the host."""

import math
from contextlib import nullcontext
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from semc.engine.gpu.kernel import evaluate
from semc.engine.gpu.masks import LOSS_COLUMNS, counted, loss_parts
from semc.engine.portable.backend import backend_of
from semc.engine.portable.primitive import Outcome, Weights
from semc.engine.program import Program
from semc.engine.queries import MOST_COLUMNS_IN_SINGLE, Readout
from semc.engine.shallow import shallow_program
from semc.engine.weighted import Weighted

_MOST_SCRATCH = 2**31
# For float32 and float64: the least normal number, over the error that underflow may add to a result.
_LEAST_TOTALS = 2.0**-126 / 2.0**-24, 2.0**-1022 / 2.0**-53
_SMALLEST_FLOW = {torch.float32: 2.0**-126, torch.float64: 2.0**-500}  # that keeps its relative accuracy


class Shape(NamedTuple):
    rows: int
    width: int
    warps: int


class _Lowering(Enum):
    GRADIENTS = auto()
    EVERY_LEAF = auto()
    LABELLED = auto()  # a sigmoid's two weights need not sum to 1


class _Tables(NamedTuple):
    arrays: list[np.ndarray]  # chunks, code, derivatives and bounds
    forward_chunks: int
    all_chunks: int


class Variant(NamedTuple):
    """Everything that Triton compiles a kernel for."""

    device: torch.device
    dtype: torch.dtype
    readout: Readout
    lowering: _Lowering
    is_dual: bool
    in_parts: bool
    shape: Shape


class Kernel:
    """The primitive, for at least one row."""

    def __init__(self, source: Weighted) -> None:
        self._source, self._leaves = source, source.leaves
        self._programs: dict[_Lowering, Program] = {}
        self._tables: dict[tuple[_Lowering, torch.dtype, int], _Tables] = {}

    def variant(self, weights: Weights, readout: Readout, in_parts: bool) -> Variant:
        logits, is_dual = weights.logits, weights.direction is not None
        lowering = _Lowering.EVERY_LEAF if readout is Readout.FLOWS else _Lowering.GRADIENTS
        lowering = lowering if weights.labels is None or not logits.shape[1] else _Lowering.LABELLED
        program = self._program(lowering)
        shape = _shape_for(program, len(logits), _processors(logits), _cells(program, is_dual))
        return Variant(logits.device, logits.dtype, readout, lowering, is_dual, in_parts, shape)

    def __call__(self, weights: Weights, readout: Readout, *, in_parts: bool) -> Outcome:
        logits, (count, sigmoids) = weights.logits, weights.logits.shape
        others = 0 if weights.factors is None else weights.factors.shape[1]
        device, dtype, _, lowering, is_dual, _, shape = self.variant(weights, readout, in_parts)
        has_results, doubles = readout is not Readout.NOTHING, partial(logits.new_empty, dtype=torch.float64)
        losses = doubles((count, LOSS_COLUMNS)) if in_parts else logits.new_empty(count)
        by_sigmoids = logits.new_empty((count, sigmoids if has_results else 0))
        flows = doubles((count, others if has_results else 0))

        program, tables = self._program(lowering), self._tables_for(lowering, dtype, shape.width)
        tile_cells = _cells(program, is_dual) * shape.rows
        blocks = min(
            -(-count // shape.rows), 8 * _processors(logits), max(1, _MOST_SCRATCH // (8 * tile_cells))
        )
        scratch = doubles(blocks * tile_cells)

        # The kernel never touches a matrix that is absent, but needs a pointer of its type.
        spare = logits.new_empty(1)
        of_sigmoids = logits, weights.labels, weights.direction, by_sigmoids
        of_others = *(counted(weights) if others else [None] * 3), weights.rates, flows
        with torch.cuda.device(device) if logits.is_cuda else nullcontext():
            evaluate[(blocks,)](
                *[_dense(matrix, spare) for matrix in of_sigmoids],
                *[_dense(matrix, scratch) for matrix in of_others],
                losses,
                scratch,
                *map(backend_of(logits).constant, tables.arrays),
                count=count,
                sigmoids=sigmoids,
                others=others,
                slots=program.slots,
                root=program.root,
                forward_chunks=tables.forward_chunks,
                all_chunks=tables.all_chunks,
                READOUT=readout.name,
                LABELLED=lowering is _Lowering.LABELLED,
                DUAL=is_dual,
                IN_PARTS=in_parts,
                TIERS=self._tiers(logits, needs_digits=is_dual or in_parts or readout is Readout.FLOWS),
                ROWS=shape.rows,
                WIDTH=shape.width,
                num_warps=shape.warps,
            )
        return Outcome(loss_parts(losses) if in_parts else losses, by_sigmoids, flows)

    def _tiers(self, logits: torch.Tensor, needs_digits: bool) -> int:
        """A score's weight may exceed 1, which voids the test of trust in floats."""
        if self._leaves.scores:
            return 1
        rounds_little = self._leaves.columns <= MOST_COLUMNS_IN_SINGLE
        return 3 if logits.dtype == torch.float32 and rounds_little and not needs_digits else 2

    def _program(self, lowering: _Lowering) -> Program:
        if lowering not in self._programs:
            source = self._source
            if lowering is _Lowering.LABELLED:
                source = source._replace(leaves=replace(source.leaves, sigmoids=0))
            self._programs[lowering] = shallow_program(source, every_leaf=lowering is not _Lowering.GRADIENTS)
        return self._programs[lowering]

    def _tables_for(self, lowering: _Lowering, dtype: torch.dtype, width: int) -> _Tables:
        """They are copied to a device on first use. Capturing a CUDA graph needs a warm-up call anyway."""
        key = lowering, dtype, width
        if key not in self._tables:
            program = self._program(lowering)
            chunks, code, forward_chunks = chunked(program, width)
            arrays = [chunks, code, program.derivatives, self._bounds(lowering, dtype)]
            self._tables[key] = _Tables(arrays, forward_chunks, len(chunks) - 1)
        return self._tables[key]

    def _bounds(self, lowering: _Lowering, dtype: torch.dtype) -> np.ndarray:
        """The least totals that floats are trusted with; how many weights above 1 a model can have; and
        the least and the largest loss."""
        leaves, children = self._leaves, self._source.circuit.gates[:, 1:]
        underflows = len(self._program(lowering).operands) + 2 * leaves.count
        smallest_flow = _SMALLEST_FLOW[dtype] if lowering is _Lowering.EVERY_LEAF else 1
        least_totals = [underflows * least / smallest_flow for least in _LEAST_TOTALS]
        lifts = ((children >= leaves.first_score) & (children < leaves.count)).sum() + leaves.softmaxes + 1
        return np.array([*least_totals, lifts, -math.inf if leaves.scores else 0, torch.finfo(dtype).max])


def _processors(like: torch.Tensor) -> int:
    return torch.cuda.get_device_properties(like.device).multi_processor_count if like.is_cuda else 1


def _cells(program: Program, is_dual: bool) -> int:
    """Of scratch memory, for each row."""
    return program.slots * (4 if is_dual else 3)


def _dense(matrix: torch.Tensor | None, spare: torch.Tensor) -> torch.Tensor:
    return spare if matrix is None or not matrix.numel() else matrix.contiguous()


def _shape_for(program: Program, count: int, processors: int, cells: int) -> Shape:
    """One row to a block until the card is full of blocks; then 32, whose loads coalesce."""
    if count <= processors:
        return Shape(1, 512, 16)
    if count < 32 * processors or 8 * cells * 32 * processors > _MOST_SCRATCH:
        return Shape(1, 128, 4)
    has_wide_levels = len(program.outputs) > 64 * len(program.levels)
    return Shape(32, 64, 16) if has_wide_levels else Shape(32, 8, 8)


def chunked(program: Program, width: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Cut each level into chunks of at most `width` instructions, laid out so that threads read neighbours.

    Returns a word per chunk and a spare one, the code, and how many chunks are forward. Narrow
    instructions are padded with terms that multiply slot 0, which is zero, by itself.
    """
    firsts = np.array(
        [first for a, b in pairwise(program.levels.tolist()) for first in range(a, b, width)], np.int64
    )
    sizes, terms = np.diff(firsts, append=len(program.outputs)), np.diff(program.starts)
    chunk_of = np.repeat(np.arange(len(firsts)), sizes)
    most_terms = terms[firsts + sizes - 1]  # a level is sorted by the number of terms
    offsets = np.append(0, np.cumsum(sizes * (1 + 2 * most_terms)))
    code = np.zeros(offsets[-1] + 1, np.int32)
    homes = offsets[chunk_of] + np.arange(len(terms)) - firsts[chunk_of]
    code[homes] = program.outputs
    instruction = np.repeat(np.arange(len(terms)), terms)
    term = np.arange(len(instruction)) - program.starts[instruction]
    for side in (0, 1):
        places = homes[instruction] + (1 + 2 * term + side) * sizes[chunk_of[instruction]]
        code[places] = program.operands[:, side]
    words = offsets[:-1] << 32 | sizes << 8 | most_terms << 1 | np.isin(firsts + sizes, program.levels)
    return np.append(words, 0), code, int(np.searchsorted(firsts, program.forward))
