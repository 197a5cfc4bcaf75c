"""What `semc verify` and `semc diff` run in the worker process, where a time limit can stop them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from semc.artifact import is_artifact
from semc.artifact.file import Artifact
from semc.circuit.certify import certify, verdict_of
from semc.circuit.circuit import Circuit
from semc.circuit.smooth import without_smoothing
from semc.files import read_bytes
from semc.formats.sources.read import read_source
from semc.logic.flat import from_arrays, to_arrays
from semc.logic.theory import Theory
from semc.options import Options
from semc.proof.meaning import only_in_circuit, only_in_source, only_in_theory

Findings = dict[str, Any]
Report = Callable[[str, Findings], None]


def verify(report: Report, path: Path, against: Path | None, options: Options) -> Findings:
    artifact = Artifact(read_bytes(path), str(path))
    theory = artifact.theory if against is None else _theory_at(against, options)
    return verify_circuit(report, artifact.circuit, artifact.signature.outputs, theory)


def verify_circuit(report: Report, circuit: Circuit, columns: Sequence[str], theory: Theory) -> Findings:
    theory, names, notes = _aligned(theory, columns)
    report("checking the structure", {"notes": notes})
    findings: Findings = certify(circuit)._asdict()
    core = without_smoothing(circuit)
    report("proving that the circuit implies the source", findings)
    side, witness = (
        "circuit",
        only_in_circuit(core, findings["decomposable"] == "proved", columns, theory, names),
    )
    if witness is None:
        report("proving that the source implies the circuit", {})
        side, witness = "source", only_in_source(theory, core, columns, names)
    findings["equivalent"] = verdict_of(witness is None)
    return findings if witness is None else findings | {"witness": witness, "model_of": side}


def diff(report: Report, path_a: Path, path_b: Path, options: Options) -> Findings:
    a = _theory_at(path_a, options)
    b, names, notes = _aligned(_theory_at(path_b, options), a.signature.outputs)
    report("looking for a model of A alone", {"notes": notes})
    only_a = only_in_theory(a, b, names)
    report("looking for a model of B alone", {"only_a": only_a})
    only_b = only_in_theory(b, a, names)
    relation = [["equivalent", "stricter"], ["weaker", "neither"]][only_a is not None][only_b is not None]
    return {"relation": relation, "only_b": only_b}


def _theory_at(path: Path, options: Options) -> Theory:
    return (
        Artifact(read_bytes(path), str(path)).theory
        if is_artifact(path)
        else read_source(path, options).theory
    )


def _aligned(theory: Theory, columns: Sequence[str]) -> tuple[Theory, list[str], list[str]]:
    """The theory in the other side's names, every name of either side, and notes on how they were matched."""
    own, other = set(theory.signature.outputs), set(columns)
    if len(own) == len(other) and own.isdisjoint(other):
        hidden = tuple(f"\0{name}" for name in theory.signature.hidden)
        renamed = Theory(replace(theory.signature, outputs=tuple(columns), hidden=hidden))
        arrays = to_arrays(theory) | {"names": to_arrays(renamed)["names"]}
        return (
            from_arrays(arrays),
            list(columns),
            ["the two share no variable name, so columns are matched by position"],
        )
    notes = []
    if own != other:
        notes.append(
            f"{len(own ^ other):,} variables, such as {min(own ^ other)}, are on one side only, and so free"
        )
    elif theory.signature.outputs != tuple(columns):
        notes.append("the two have their columns in different orders, and are matched by name")
    return theory, list(dict.fromkeys([*columns, *theory.signature.outputs])), notes
