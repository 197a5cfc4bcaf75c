"""The cheap part of verification, which every compile runs."""

import numpy as np

from semc.circuit.circuit import FALSE, Circuit
from semc.circuit.queries import Bools, accepts, implies_clauses, mark_counts, some_models
from semc.circuit.smooth import without_smoothing
from semc.errors import CertificateError
from semc.logic.evaluate import holds, score_counts
from semc.logic.signature import Signature
from semc.logic.theory import Clauses, Theory

_MOST_CLAUSES_SPOTTED = 100_000
_CONFLICTS_PER_STATE = 1000


def spot_check(circuit: Circuit, theory: Theory, name: str) -> None:
    """Prove that the circuit implies each clause, and compare the two on some models and their neighbours."""
    signature = theory.signature
    core = without_smoothing(circuit)
    indices, clauses = _visible_clauses(theory)
    broken = indices[~implies_clauses(core, clauses)]
    if len(broken):
        raise _fault(name, f"the circuit breaks the clause `{theory.clause_text(broken[0])}`")
    if core.root == FALSE or (signature.hidden and not theory.hard_rules and not theory.scores):
        return

    rng = np.random.default_rng(0)
    count = 64 if len(clauses) + core.variables < _MOST_CLAUSES_SPOTTED else 8
    models = some_models(core, rng, _long_enough(signature, rng))[:count]
    states = models.copy()
    _move(states[: count // 2], signature, rng)
    if _source_disagrees(theory, states, accepts(core, states)):
        raise _fault(name, "the circuit and its source disagree on a state")

    if len(circuit.marks) or signature.scores:
        agrees = mark_counts(circuit, models, signature.score_weights) == score_counts(theory, models)
        for score_name, score in signature.scores.items():
            if not agrees[:, score.start : score.stop].all():
                raise _fault(name, f"the circuit and its source disagree on the score {score_name}")


def _fault(name: str, what: str) -> CertificateError:
    return CertificateError(f"{name}: {what}: a fault in semc")


def _visible_clauses(theory: Theory) -> tuple[np.ndarray, Clauses]:
    """The clauses that mention no hidden variable, after their indices."""
    if not theory.signature.hidden:
        return np.arange(len(theory.clauses)), theory.clauses
    shown = theory.signature.compiled
    kept = {index: c for index, c in enumerate(theory.clauses) if all(abs(literal) <= shown for literal in c)}
    return np.array(list(kept), np.int64), Clauses.of(list(kept.values()))


def _long_enough(signature: Signature, rng: np.random.Generator) -> Bools:
    """(64, columns): ends for each model to avoid. Tosses of a coin alone would end a sequence early."""
    avoided = np.zeros((64, signature.compiled), np.bool_)
    for sequence in signature.sequences.values():
        assert sequence.first_end is not None
        positions = sequence.shape[0]
        lengths = np.minimum(rng.integers(positions * 5 // 4 + 2, size=64), positions)
        avoided[:, sequence.first_end + np.arange(positions)] = np.arange(positions) < lengths[:, None]
    return avoided


def _move(states: Bools, signature: Signature, rng: np.random.Generator) -> None:
    """Flip a column of each state. Most that belong to a variable with values give it another value."""
    group_of = {column: group for group in signature.groups for column in group}
    for row, state in enumerate(states):
        column = int(rng.integers(len(state)))
        was_true = state[column]
        if row % 4 and column in group_of:
            state[list(group_of[column])] = False
        state[column] = not was_true


def _source_disagrees(theory: Theory, states: Bools, verdicts: Bools) -> bool:
    if not theory.signature.hidden:
        return bool((holds(theory, states) != verdicts).any())
    from semc.proof.encoding import theory_clauses  # most compiles never load the solver
    from semc.proof.solver import Solver

    solver = Solver()
    symbols = solver.named(theory.columns)
    solver.require(theory_clauses(solver, theory, symbols))
    shown = np.array(list(symbols.values())[: states.shape[1]])
    for state, verdict in zip(states, verdicts.tolist(), strict=True):
        found = solver.is_satisfiable(np.where(state, shown, -shown).tolist(), _CONFLICTS_PER_STATE)
        if found not in (None, verdict):
            return True
    return False
