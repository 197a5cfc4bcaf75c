"""`semc verify` of a split constraint. Its parts may say less than the source does, but never more."""

from pathlib import Path

from semc.artifact.file import Artifact
from semc.artifact.parts import Parts
from semc.circuit.certify import Certificate
from semc.circuit.smooth import without_smoothing
from semc.files import read_bytes
from semc.logic.theory import Theory
from semc.options import Options
from semc.proof.encoding import formula_symbols, theory_clauses
from semc.proof.jobs import Findings, Report, diff, verify_circuit
from semc.proof.meaning import Side, counterexample
from semc.proof.solver import Solver
from semc.proof.space import View


def verify(report: Report, path: Path, against: Path | None, options: Options) -> Findings:
    """With another source, the stored formula is compared with it too, since predictions obey that."""
    artifact = Artifact(read_bytes(path), str(path))
    parts, verdicts = artifact.parts, []
    assert parts
    for number, part in enumerate(parts.circuits, 1):
        report(f"proving circuit {number:,} of {len(parts.circuits):,}", {})
        verdicts.append(verify_circuit(lambda *progress: None, part.circuit, part.theory, part.theory))
    findings: Findings = {key: _worst([own[key] for own in verdicts]) for key in Certificate._fields}

    report("proving that the source implies each part", findings)
    means_its_rules = _worst([own.get(key, "proved") for own in verdicts for key in ("equivalent", "scores")])
    findings["implied"] = _worst(
        [means_its_rules, "proved" if _implies(artifact.theory, parts) else "refuted"]
    )
    if against:
        report("comparing the sources", findings)
        found = diff(lambda *progress: None, path, against, options)
        is_same = found["relation"] == "equivalent" and not found.get("differing_scores")
        findings["equivalent"] = "proved" if is_same else "refuted"
    return findings


def _worst(verdicts: list[str]) -> str:
    return min(verdicts, key=("refuted", "unknown", "proved").index, default="proved")


def _implies(theory: Theory, parts: Parts) -> bool:
    solver, names = Solver(), parts.helpers.signature.names
    symbols = solver.named(theory.columns)
    solver.require(theory_clauses(solver, theory, symbols))
    helpers = parts.helpers.indicator_formulas()
    symbols |= dict(zip(helpers, formula_symbols(solver, list(helpers.values()), symbols), strict=True))
    for use in parts.uses:
        part = parts.circuits[use.circuit]
        view = View({own: names[at] for own, at in zip(part.signature.outputs, use.columns, strict=True)}, {})
        # A part's rules are mostly the source's own, and so quick to prove. Only its circuit hides variables.
        side = Side(part.theory, view, without_smoothing(part.circuit) if part.signature.hidden else None)
        if counterexample(solver, side.conditions(solver, symbols, {}), {}) is not None:
            return False
    return True
