"""Whether a solver's clauses imply a large circuit, by a walk that leaves the solver only single literals."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from pysat.solvers import Cadical195

from semc.circuit.circuit import OR, Circuit, Ints, literal_nodes, signed_literal
from semc.jit import Loop
from semc.proof.encoding import leaf_symbols
from semc.proof.solver import Solver
from semc.proof.trail import ASSIGNED, FACTS, HEADER, NEEDED, STORED, Trail, need, new_trail, store_clause
from semc.proof.walk import (
    DEPTH,
    GOALS,
    PAUSED,
    PROOFS,
    PROVED,
    REMEMBERED,
    WANTED,
    Walk,
    advance,
    new_walk,
    step_size,
)

# Past these, the contexts do not recur, and the solver may do better with the whole circuit.
_MOST_PROOFS_PER_SUM = 8
_MOST_ASSUMPTIONS_PER_GATE = 64
_FEWEST_GATES_BUDGETED = 10_000
_MOST_WORDS = 2**28  # in any array, so that a place in one fits 32 bits
_STEPS_PER_GATE = 50  # or per clause


class RecordingSat(Cadical195):
    """Keeps the clauses that it is given."""

    def __init__(self) -> None:
        super().__init__()
        self.clauses: list[list[int]] = []

    def add_clause(self, clause: list[int], no_return: bool = True) -> None:
        self.clauses.append(clause)
        super().add_clause(clause, no_return)


def descend(
    solver: Solver, clauses: list[list[int]], circuit: Circuit, symbols: Sequence[int]
) -> bool | None:
    """True with proof that the clauses, which are the solver's, imply the circuit. None past the budget.

    False if the solver's last model breaks a node on the way; and so the root, if all sums are decisions.
    """
    leaf_literals = literal_nodes(np.array(leaf_symbols(symbols)))
    trail = _trail_of(clauses, max(map(abs, leaf_symbols(symbols))))
    walk = new_walk(circuit.gates, leaf_literals, circuit.root)
    most_proofs = _MOST_PROOFS_PER_SUM * max(int((circuit.gates[:, 0] == OR).sum()), _FEWEST_GATES_BUDGETED)
    assumptions_left = _MOST_ASSUMPTIONS_PER_GATE * max(len(circuit.gates), _FEWEST_GATES_BUDGETED)
    first_need = 0
    run = advance(_STEPS_PER_GATE * (len(circuit.gates) + len(clauses)))
    while walk.n[PROOFS] < most_proofs and assumptions_left > 0:
        outcome = run(walk, trail, first_need, most_proofs)
        if outcome == PROVED:
            return True
        if max(walk.n[GOALS], walk.n[REMEMBERED], trail.n[STORED], trail.n[NEEDED]) > _MOST_WORDS:
            break
        walk, trail = _with_room(walk, trail)
        if outcome != PAUSED:
            first_need = int(trail.n[NEEDED])
            assumptions_left -= int(trail.n[ASSIGNED])
            if not _prove_wanted(solver, walk, trail):
                return False
    return None


def _prove_wanted(solver: Solver, walk: Walk, trail: Trail) -> bool:
    """Add to the needs some true literals that imply it, if any do."""
    denial = -signed_literal(int(walk.n[WANTED]))
    # Newest first, so that the core has the near causes, which recur, and not the decisions behind them.
    true = trail.literals[trail.n[FACTS] : trail.n[ASSIGNED]][::-1]
    if solver.model({}, [denial, *np.where(true & 1, -(true >> 1), true >> 1).tolist()]) is not None:
        return False
    for literal in literal_nodes(np.array(sorted(solver.last_core() - {denial}), np.int32)):
        need(trail, literal)
    return True


def _trail_of(clauses: list[list[int]], symbols: int) -> Trail:
    literals = np.fromiter(chain.from_iterable(clauses), np.int32)
    trail = new_trail(max(symbols, np.abs(literals).max()), len(literals) + (HEADER + 2) * (len(clauses) + 2))
    starts = np.cumsum([0, *map(len, clauses)])
    _store_clauses(5 * len(literals))(trail, literal_nodes(literals), starts)
    return trail


@Loop
def _store_clauses(trail: Trail, literals: Ints, starts: np.ndarray) -> None:
    for clause in range(len(starts) - 1):
        for at in range(starts[clause] + 1, starts[clause + 1]):
            need(trail, literals[at] ^ 1)
        store_clause(trail, literals[starts[clause]], 0)


def _with_room(walk: Walk, trail: Trail) -> tuple[Walk, Trail]:
    room = step_size(walk, trail)
    return (
        walk._replace(
            goals=_grown(walk.goals, walk.n[GOALS], room),
            frames=_grown(walk.frames, walk.n[DEPTH] + 1, 1),
            contexts=_grown(walk.contexts, walk.n[REMEMBERED], room),
        ),
        trail._replace(
            clauses=_grown(trail.clauses, trail.n[STORED], room),
            needs=_grown(trail.needs, trail.n[NEEDED], room),
        ),
    )


def _grown(array: Ints, used: int, room: int) -> Ints:
    """Pages that are never touched cost nothing."""
    if used + room < len(array):
        return array
    larger = np.empty((2 * (used + room), *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger
