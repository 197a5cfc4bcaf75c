"""What `semc verify` and `semc diff` run in the worker process, where a time limit can stop them."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from semc.artifact import is_artifact
from semc.artifact.file import Artifact
from semc.circuit.certify import certify, verdict_of
from semc.circuit.circuit import Circuit
from semc.circuit.smooth import without_smoothing
from semc.files import read_bytes
from semc.formats.applicable import options_by_file
from semc.formats.sources.read import read_source
from semc.logic.signature import Signature
from semc.logic.theory import Theory
from semc.options import Options
from semc.proof.equivalence import has_every_input, malformed_model, only_in_circuit, only_in_source
from semc.proof.meaning import Side, only_in
from semc.proof.scores import differing_scores, marks_agree
from semc.proof.solver import State
from semc.proof.space import shared_space
from semc.proof.values import describe, values_of

# A state is given twice: in values under its key, and as a phrase under that key with `_text` added.
Findings = dict[str, Any]
Report = Callable[[str, Findings], None]


def verify(report: Report, path: Path, against: Path | None, options: Options) -> Findings:
    chosen = options_by_file([against or path], options)
    artifact = Artifact(read_bytes(path), str(path))
    source, notes = _theory_at(against, chosen[against]) if against else (artifact.theory, [])
    report("reading", {"notes": notes})
    return verify_circuit(report, artifact.circuit, artifact.theory, source)


def verify_circuit(report: Report, circuit: Circuit, stored: Theory, source: Theory) -> Findings:
    """`stored` says what the circuit's columns and marks stand for."""
    space, (own_view, source_view), notes = shared_space(stored.signature, source.signature)
    has_scores = bool(stored.scores or source.scores)
    report("checking the structure", {"notes": notes} | ({"scores": "unknown"} if has_scores else {}))
    findings: Findings = certify(circuit)._asdict()
    is_certified = set(findings.values()) == {"proved"}
    core = without_smoothing(replace(circuit, marks=circuit.marks[:0]))
    ours, theirs = Side(stored, own_view, core), Side(source, source_view)

    report("proving that the circuit implies the source", findings)
    if (witness := malformed_model(circuit, is_certified, stored)) is not None:
        return findings | _refutation("circuit", stored.signature, witness)
    if (witness := only_in_circuit(ours, circuit if is_certified else None, theirs, space)) is not None:
        return findings | _refutation("circuit", space, witness)
    report("proving that the source implies the circuit", {})
    is_counted = is_certified and source is stored and has_every_input(circuit, source)
    if not is_counted and (witness := only_in_source(theirs, ours, space)) is not None:
        return findings | _refutation("source", space, witness)
    findings["equivalent"] = "proved"
    if not has_scores or not is_certified:  # without a certificate, a model has no one proof tree
        return findings

    wrong = []
    for name in stored.scores:
        report(f"proving the marks of the score {name}", findings)
        if not marks_agree(replace(ours, circuit=circuit), space, name):
            wrong.append(name)
    if source is not stored:
        report("comparing the scores", findings)
        wrong += [
            name for name in differing_scores(Side(stored, own_view), theirs, space) if name not in wrong
        ]
    return findings | {"scores": verdict_of(not wrong)} | ({"differing_scores": wrong} if wrong else {})


def diff(report: Report, path_a: Path, path_b: Path, options: Options) -> Findings:
    chosen = options_by_file([path_a, path_b], options)
    (a, notes_a), (b, notes_b) = (_theory_at(path, chosen[path]) for path in (path_a, path_b))
    report("reading", {"notes": notes_a + notes_b})
    return diff_theories(report, a, b)


def diff_theories(report: Report, theory_a: Theory, theory_b: Theory) -> Findings:
    space, (view_a, view_b), notes = shared_space(theory_a.signature, theory_b.signature)
    a, b = Side(theory_a, view_a), Side(theory_b, view_b)
    report("looking for a model of A alone", {"notes": notes})
    findings = _stated("only_a", space, only_in(a, b, space))
    report("looking for a model of B alone", findings)
    findings |= _stated("only_b", space, only_in(b, a, space))
    if findings["only_a"] is None:
        relation = "equivalent" if findings["only_b"] is None else "stricter"
    else:
        relation = "weaker" if findings["only_b"] is None else "neither"
    if theory_a.scores or theory_b.scores:
        report("comparing the scores", findings)
        findings["differing_scores"] = differing_scores(a, b, space)
    return findings | {"relation": relation}


def _theory_at(path: Path, options: Options) -> tuple[Theory, list[str]]:
    """With the reader's notes."""
    if is_artifact(path):
        return Artifact(read_bytes(path), str(path)).theory, []
    source = read_source(path, options)
    return source.theory, list(source.notes)


def _refutation(side: str, signature: Signature, witness: State) -> Findings:
    return {"equivalent": "refuted", **_stated("witness", signature, witness), "model_of": side}


def _stated(key: str, signature: Signature, state: State | None) -> Findings:
    if state is None:
        return {key: None}
    return {key: values_of(signature, state), f"{key}_text": describe(signature, state)}
