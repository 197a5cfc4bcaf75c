"""A program as the one array that a kernel reads: its sizes, where each table starts, and the tables.

The instructions are a stream of words: each is its output and then its operands, as offsets into the
slots. A *run* of instructions has one number of terms, so that its loop has nothing to decide.
"""

from collections.abc import Callable

import numpy as np

from semc.engine.program import Program

SCALE_RUN = 0  # in place of a number of terms: the run is one word, the slot of a scale that is now summed

SIZES: dict[str, Callable[[Program], int]] = {
    "slots": lambda program: program.slots,
    "root": lambda program: program.root,
    "forward": lambda program: program.forward,
    "instructions": lambda program: len(program.outputs),
    "leaves": lambda program: program.leaves.count,
    "scores": lambda program: program.leaves.scores,
    "inputs": lambda program: program.leaves.inputs,
    "first_state": lambda program: program.leaves.first_state,
    "columns": lambda program: program.leaves.columns,
    "pairs": lambda program: len(program.leaves.pairs),
    "sigmoids": lambda program: program.leaves.sigmoids,
    "groups": lambda program: len(program.leaves.starts) - 1,
    "softmaxes": lambda program: program.leaves.softmaxes,
    "first_member": lambda program: program.leaves.first_member,
    "first_score": lambda program: program.leaves.first_score,
}
# "passes" holds the first run of the backward pass, and the number of runs.
TABLES = "pairs", "members", "group_starts", "derivatives", "passes", "run_terms", "run_starts", "stream"


def packed(program: Program, slot_length: int) -> np.ndarray:
    """`slot_length` is how many floats a slot holds."""
    leaves = program.leaves
    tables = [leaves.pairs, leaves.members, leaves.starts, program.derivatives, *_runs(program, slot_length)]
    offsets = np.cumsum([len(SIZES) + len(TABLES), *map(len, tables[:-1])])
    sizes = [size(program) for size in SIZES.values()]
    return np.concatenate([sizes, offsets, *tables], dtype=np.uint32, casting="unsafe")


def _runs(program: Program, slot_length: int) -> tuple[np.ndarray, ...]:
    after_scales = program.scales + 1
    terms = np.insert(np.diff(program.starts), after_scales, SCALE_RUN)
    outputs = np.insert(program.outputs, after_scales, program.outputs[program.scales])
    starts = np.append(0, np.cumsum(1 + 2 * terms))
    stream, is_operand = np.empty(starts[-1], np.uint32), np.ones(starts[-1], np.bool_)
    is_operand[starts[:-1]] = False
    stream[starts[:-1]], stream[is_operand] = outputs, program.operands.ravel()
    stream *= np.uint32(slot_length)

    forward = program.forward + len(program.scales)
    opens_run = np.diff(terms, prepend=-1) != 0
    opens_run[forward : forward + 1] = True
    firsts = np.flatnonzero(opens_run)
    passes = np.array([np.searchsorted(firsts, forward), len(firsts)])
    return passes, terms[firsts], np.append(starts[firsts], starts[-1]), stream
