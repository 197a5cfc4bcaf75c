"""Launching the kernel on a tensor's device and the current stream, with no copy to the host."""

from contextlib import nullcontext
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from semc.engine.gpu.kernel import evaluate
from semc.engine.program import Program
from semc.engine.resident import resident
from semc.engine.tasks import Task, Tier, smallest_trusted, tiers

_MOST_SCRATCH = 2**31


class Shape(NamedTuple):
    rows: int
    width: int
    warps: int


class _Tables(NamedTuple):
    arrays: list[torch.Tensor]  # chunks, code, derivatives and floors
    forward_chunks: int
    all_chunks: int


class GpuRunner:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._tables: dict[tuple[torch.device, int], _Tables] = {}

    def run(
        self, task: Task, x: torch.Tensor, second: torch.Tensor | None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        program, x = self.program, x.contiguous()
        values = x.new_empty(len(x))
        results = values if task is Task.LOSS else torch.empty_like(x)
        if not len(x):
            return values, results
        processors = torch.cuda.get_device_properties(x.device).multi_processor_count if x.is_cuda else 1
        cells = program.slots * (4 if task is Task.CURVATURE else 2)
        shape = self._shape_for(len(x), processors, cells)
        blocks = min(
            -(-len(x) // shape.rows), 8 * processors, max(1, _MOST_SCRATCH // (8 * cells * shape.rows))
        )
        scratch = x.new_empty(blocks * cells * shape.rows, dtype=torch.float64)
        tables = self._tables_on(x, shape.width)
        arrays = x, x if second is None else second.contiguous(), values, results, scratch, *tables.arrays
        sizes = (
            len(x),
            program.variables,
            program.slots,
            program.root,
            tables.forward_chunks,
            tables.all_chunks,
        )
        ladder = tiers(task, program.variables, x.dtype == torch.float32)
        with torch.cuda.device(x.device) if x.is_cuda else nullcontext():
            evaluate[(blocks,)](*arrays, *sizes, task.value, len(ladder), *shape[:2], num_warps=shape.warps)
        return values, results

    def _shape_for(self, count: int, processors: int, cells: int) -> Shape:
        """One row to a block until the card is full of blocks; then 32, whose loads coalesce."""
        if count <= processors:
            return Shape(1, 512, 16)
        if count < 32 * processors or 8 * cells * 32 * processors > _MOST_SCRATCH:
            return Shape(1, 128, 4)
        has_wide_levels = len(self.program.outputs) > 64 * len(self.program.levels)
        return Shape(32, 64, 16) if has_wide_levels else Shape(32, 8, 8)

    def _tables_on(self, x: torch.Tensor, width: int) -> _Tables:
        """The one copy to the device, on first use. Capturing a CUDA graph needs a warm-up call anyway."""
        if (x.device, width) not in self._tables:
            program = self.program
            chunks, code, forward_chunks = chunked(program, width)
            terms = len(program.operands) + program.variables
            floors = np.array([terms * smallest_trusted(tier) for tier in Tier])
            arrays = [resident(array, x) for array in (chunks, code, program.derivatives, floors)]
            self._tables[x.device, width] = _Tables(arrays, forward_chunks, len(chunks) - 1)
        return self._tables[x.device, width]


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
        code[homes[instruction] + (1 + 2 * term + side) * sizes[chunk_of[instruction]]] = program.operands[
            :, side
        ]
    words = offsets[:-1] << 32 | sizes << 8 | most_terms << 1 | np.isin(firsts + sizes, program.levels)
    return np.append(words, 0), code, int(np.searchsorted(firsts, program.forward))
