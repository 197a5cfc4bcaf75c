"""Running a program on a batch: the tiers that its rows go through, and the size of their tiles."""

from weakref import WeakKeyDictionary

import numpy as np

from semc.engine.cpu.code import packed
from semc.engine.cpu.kernel import kernel_module
from semc.engine.cpu.launch import Plan, run_rows
from semc.engine.cpu.machine import Spec
from semc.engine.cpu.native import native_kernel
from semc.engine.cpu.ranking import ranking_bytes
from semc.engine.program import Program
from semc.engine.queries import MOST_COLUMNS_IN_SINGLE, Query, Readout, Tier, tiers

_TILE_BYTES = 128  # of one slot: enough work per instruction to hide its decoding
_HALF_TILE = 8  # lanes of float64
_TERMS_WORTH_A_KERNEL = 20_000  # below this, idle lanes cost less than generating a narrower one
_FEWEST_TILE_LANES = 4
_LARGE_SCRATCH = 2**27
_SMALL_SCRATCH = 2**20
_MOST_RANKS_IN_TILES = 2**16  # each takes memory in every lane
_ALL_ROWS = np.array([-1], np.int64)

_packed: WeakKeyDictionary[Program, dict[int, np.ndarray]] = WeakKeyDictionary()


class Runner:
    """Runs one query. It reads raw memory: `Engine` checks what it is given."""

    def __init__(self, program: Program, query: Query) -> None:
        self._program, self._query = program, query
        self.input_shape = (query.input_width(program.leaves),)
        self._result_width = query.result_width(program.leaves)
        self._plans: dict[tuple[np.dtype, bool, int, int], Plan | None] = {}

    def run(
        self,
        inputs: np.ndarray,
        given: np.ndarray | None,
        second: np.ndarray | None,
        repeat: int,
        seed: int,
    ) -> tuple[np.ndarray, np.ndarray, int]:
        """Values, results, and how many rows were not valid input: their values are NaN."""
        count, dtype, two_floats = len(inputs) * repeat, inputs.dtype, self._query.two_floats
        values = np.empty((count, 2)) if two_floats else np.empty(count, dtype)
        results = np.empty((count, self._result_width), dtype)
        given_width = 0 if given is None else given.shape[1]
        rows, attempt = _ALL_ROWS, 0
        ranks = repeat if self._query.readout is Readout.RANKS else 0
        count //= ranks or 1
        while count:
            key = dtype, given_width > 0, _enough_lanes(count, ranks), attempt
            plan = self._plans.get(key) or self._plan(*key)
            if plan is None:
                break
            if attempt:
                rows = np.flatnonzero(np.isnan(values[:, 0] if two_floats else values[:: ranks or 1]))
            if ranks:
                plan = self._with_ranks(plan, ranks)
            count = run_rows(
                plan, (inputs, given, second, values, results, rows), count, (given_width, repeat, seed)
            )
            attempt += 1
        return values, results, count

    def _with_ranks(self, plan: Plan, ranks: int) -> Plan:
        """Each is about as much work as a best model."""
        extra = ranking_bytes(plan.bytes_per_lane, plan.lanes, self._program, ranks)
        return plan._replace(
            scratch_bytes=plan.scratch_bytes + extra,
            work_per_tile=plan.work_per_tile * ranks,
            keeps_scratch=extra <= max(plan.scratch_bytes, _SMALL_SCRATCH),
        )

    def _plan(self, dtype: np.dtype, has_given: bool, enough_lanes: int, attempt: int) -> Plan | None:
        program, query, leaves = self._program, self._query, self._program.leaves
        # A score's rounding counts once for each of its formulas. And float32 cannot tell a flow that
        # evidence made 0 from one that underflowed.
        rounds_little = leaves.columns <= MOST_COLUMNS_IN_SINGLE and not leaves.scores
        has_zero_flows = has_given and query.readout is Readout.FLOWS
        ladder = tiers(query, may_use_single=dtype == np.float32 and rounds_little and not has_zero_flows)
        if attempt == len(ladder):
            return None
        spec = Spec(query, ladder[attempt], single=dtype == np.float32, lanes=1)
        if spec.tier in (Tier.WIDE, Tier.VAST):  # too rare to be worth a second kernel for single rows
            spec = spec._replace(lanes=8 if spec.tier is Tier.WIDE else _FEWEST_TILE_LANES)
        elif enough_lanes != 1:
            is_worth_halving = enough_lanes and len(program.operands) > _TERMS_WORTH_A_KERNEL
            spec = spec._replace(
                lanes=min(
                    _TILE_BYTES // spec.bytes_per_lane, enough_lanes if is_worth_halving else _TILE_BYTES
                )
            )
        fewest_lanes = 1 if spec.tier is Tier.VAST else _FEWEST_TILE_LANES
        while spec.lanes > fewest_lanes and spec.scratch_bytes(program) > _LARGE_SCRATCH:
            spec = spec._replace(lanes=spec.lanes // 2)
        terms = len(program.operands) if query.needs_flows else int(program.starts[program.forward])
        plan = Plan(
            kernel=native_kernel(kernel_module, spec),
            code=_code_of(program, spec.parts * spec.lanes),
            scratch_bytes=spec.scratch_bytes(program),
            lanes=spec.lanes,
            bytes_per_lane=spec.bytes_per_lane,
            work_per_tile=(terms + 10 * leaves.columns)
            * max(1, query.components)
            * spec.bytes_per_lane
            * spec.lanes,
        )
        self._plans[dtype, has_given, enough_lanes, attempt] = plan
        return plan


def _enough_lanes(rows: int, ranks: int) -> int:
    """0 for a whole tile."""
    if rows <= 2 or ranks > _MOST_RANKS_IN_TILES:
        return 1
    return _HALF_TILE if rows <= _HALF_TILE else 0


def _code_of(program: Program, slot_length: int) -> np.ndarray:
    """One copy serves every query."""
    known = _packed.setdefault(program, {})
    if slot_length not in known:
        known[slot_length] = packed(program, slot_length)
    return known[slot_length]
