"""A compile from top to bottom. These functions run in the worker process."""

import hashlib
from pathlib import Path

import numpy as np

from semc.artifact.file import Artifact, encode
from semc.artifact.header import Header, plain_options
from semc.circuit.certify import certify
from semc.circuit.circuit import FALSE
from semc.circuit.smooth import smooth, without_smoothing
from semc.circuit.tidy import tidy
from semc.compiler.backends import NO_PYSDD, Compiled, compile_theory
from semc.compiler.effort import Effort, Report
from semc.errors import InputError, UnsatisfiableError
from semc.formats.sources.read import read_source
from semc.formats.sources.source import Source
from semc.logic.flat import from_arrays
from semc.options import Options
from semc.proof.spot import spot_check


def build(
    report: Report, given: Path | dict[str, np.ndarray], name: str, options: Options, sdd_fault: str
) -> tuple[bytes, Header, list[str], bool]:
    """Read, compile, smooth, write, and certify what was written."""
    report("reading", "")
    source = read_source(given, options) if isinstance(given, Path) else _built_in_python(given)
    theory = source.theory
    if not theory.signature.outputs:
        raise InputError(f"{name}: the constraint has no variables")

    if source.imported is None:
        compiled = compile_theory(theory, options.backend, Effort(report), sdd_fault)
    else:
        report("smoothing", "")
        compiled = Compiled(
            theory, smooth(tidy(source.imported)), source.vtree, "imported", "a circuit already"
        )
    circuit, backend, reason = compiled.circuit, compiled.backend, compiled.reason
    if circuit.root == FALSE and not options.allow_unsat:
        from semc.proof.conflict import describe_conflict

        report("finding the conflict", "")
        raise UnsatisfiableError(f"{name}: {describe_conflict(theory)}")
    if theory.signature.derived and not compiled.is_determined:
        from semc.proof.derived import require_determined

        report("checking the derived variables", "")
        require_determined(theory, name)

    sizes = circuit.variables, circuit.nodes, circuit.edges, circuit.root
    header = Header(backend, reason, plain_options(options), source.sha256, source.includes, *sizes)
    stored = Artifact(encode(header, compiled.theory, circuit, compiled.vtree), name)

    report("certifying", "")
    certify(stored.circuit).require(name)
    spot_check(stored.circuit, stored.theory, name)
    return stored.data, header, list(source.notes), reason in (sdd_fault, NO_PYSDD)


def export_sdd(report: Report, data: bytes, name: str) -> tuple[str, str]:
    from semc.compiler.sdd import sdd_files

    artifact = Artifact(data, name)
    if artifact.vtree is None:
        raise InputError(f"{name}: its circuit is not an SDD; compile with --backend sdd, or export to .nnf")
    report("sdd", "exporting")
    return sdd_files(without_smoothing(artifact.circuit), artifact.vtree)


def _built_in_python(arrays: dict[str, np.ndarray]) -> Source:
    digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays.values()))
    return Source(from_arrays(arrays), digest.hexdigest())
