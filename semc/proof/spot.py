"""The cheap part of verification, which every compile runs."""

import numpy as np

from semc.circuit.circuit import FALSE, Circuit
from semc.circuit.queries import accepts, implies_clauses, some_models
from semc.circuit.smooth import without_smoothing
from semc.errors import CertificateError
from semc.logic.evaluate import holds
from semc.logic.theory import Clauses, Theory

_MOST_CLAUSES_SPOTTED = 100_000


def visible_clauses(theory: Theory) -> tuple[np.ndarray, Clauses]:
    """The clauses that mention no hidden variable, after their indices."""
    if not theory.signature.hidden:
        return np.arange(len(theory.clauses)), theory.clauses
    shown = len(theory.signature.outputs)
    kept = {index: c for index, c in enumerate(theory.clauses) if all(abs(literal) <= shown for literal in c)}
    return np.array(list(kept), np.int64), Clauses.of(list(kept.values()))


def spot_check(circuit: Circuit, theory: Theory, name: str) -> None:
    """Prove that the circuit implies each clause, and compare the two on some models and their neighbours."""
    core = without_smoothing(circuit)
    indices, clauses = visible_clauses(theory)
    for index in indices[~implies_clauses(core, clauses)][:1]:
        raise CertificateError(
            f"{name}: the circuit breaks the clause `{theory.clause_text(index)}`: a fault in semc"
        )
    if theory.signature.hidden or core.root == FALSE:
        return
    rng = np.random.default_rng(0)
    states = some_models(core, rng)[: 64 if len(clauses) + core.variables < _MOST_CLAUSES_SPOTTED else 8]
    moved = np.arange(len(states) // 2)
    states[moved, rng.integers(core.variables, size=len(moved))] ^= True
    if (accepts(core, states) != holds(theory, states)).any():
        raise CertificateError(f"{name}: the circuit and its source disagree on a state: a fault in semc")
