"""A compile from top to bottom. These functions run in the worker process."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from semc.artifact.file import Artifact, encode, encode_parts
from semc.artifact.header import Header, plain_options
from semc.circuit.certify import certify
from semc.circuit.circuit import FALSE, Circuit
from semc.circuit.smooth import smooth, without_smoothing
from semc.circuit.tidy import tidy
from semc.compiler.backends import NO_PYSDD, Compiled, compile_theory
from semc.compiler.effort import Effort, OutOfWorkError, Report
from semc.errors import InputError, LimitError, NoStackError, UnsatisfiableError
from semc.formats.notes import counted
from semc.formats.sources.read import read_source
from semc.formats.sources.source import Source
from semc.logic.flat import from_arrays
from semc.logic.text import shorten
from semc.logic.theory import Theory
from semc.options import PART_EDGES, WHOLE_WORK, Options
from semc.proof.spot import spot_check

Given = Path | dict[str, np.ndarray]  # a source file, or a theory built in Python

_MOST_RULES_NAMED = 6


def build(
    report: Report, given: Given, name: str, options: Options, sdd_fault: str
) -> tuple[bytes, Header, list[str], bool]:
    """Read, compile, smooth, write, and certify what was written."""
    report("reading", "")
    source = source_of(given, options)
    theory, notes = source.theory, list(source.notes)
    if not theory.signature.outputs:
        raise InputError(f"{name}: the constraint has no variables")
    header = _unfinished_header(source, options)

    compiled = _whole(report, source, options, sdd_fault)
    model = None
    if compiled is None:
        from semc.solver import StateSolver

        report("finding a model", "")
        if (model := StateSolver(theory).model()) is None:
            compiled = _without_models(theory)
    if compiled and compiled.circuit.root == FALSE and not options.allow_unsat:
        from semc.proof.conflict import describe_conflict

        report("finding the conflict", "")
        raise UnsatisfiableError(f"{name}: {describe_conflict(theory)}")
    if theory.signature.derived and not (compiled and compiled.is_determined):
        from semc.proof.derived import require_determined

        report("checking the derived variables", "")
        require_determined(theory, name)

    if compiled:
        report("certifying", "")
        stored = _certified(compiled, header, name)
    else:
        header = replace(header, reason=sdd_fault)
        stored = _in_parts(Effort(report), theory, model or {}, options, header, name)
    if stored.parts and stored.parts.weakened:
        notes.append(_weakened_note(stored.parts.weakened, name))
    return stored.data, stored.header, notes, bool(sdd_fault) or stored.header.reason == NO_PYSDD


def _unfinished_header(source: Source, options: Options) -> Header:
    """What is known before there is a circuit."""
    return Header(
        backend="",
        reason="",
        options=plain_options(options),
        source_sha256=source.sha256,
        includes=source.includes,
        variables=0,
        nodes=0,
        edges=0,
        root=0,
    )


def _weakened_note(rules: list[str], name: str) -> str:
    named = [shorten(rule) for rule in rules[:_MOST_RULES_NAMED]]
    if len(rules) > len(named):
        named.append(f"and {len(rules) - len(named):,} more")
    lost = "the loss sees only part of what these rules say, though predictions obey them"
    return f"{name}: {lost}: {', '.join(named)}"


def _whole(report: Report, source: Source, options: Options, sdd_fault: str) -> Compiled | None:
    """None if it may be split, and passes its budget."""
    if source.imported is not None:
        report("smoothing", "")
        circuit = smooth(tidy(source.imported))
        return Compiled(source.theory, circuit, source.vtree, "imported", "a circuit already")
    if not options.split:
        return compile_theory(source.theory, options.backend, Effort(report), sdd_fault)
    budget = 1e6 * (WHOLE_WORK if options.whole_work is None else options.whole_work)
    if not budget:
        return None
    try:
        return compile_theory(source.theory, options.backend, Effort(report, budget), sdd_fault)
    except NoStackError:
        raise  # it is the machine's limit, and says nothing of the constraint
    except (OutOfWorkError, LimitError):
        return None


def _without_models(theory: Theory) -> Compiled:
    circuit = Circuit(np.empty((0, 3), np.int32), FALSE, np.arange(theory.signature.compiled, dtype=np.int32))
    return Compiled(theory, circuit, None, "shannon", "a solver found that there is no model")


def _certified(compiled: Compiled, header: Header, name: str) -> Artifact:
    circuit = compiled.circuit
    header = replace(header, variables=circuit.variables, nodes=circuit.nodes, edges=circuit.edges)
    header = replace(header, backend=compiled.backend, reason=compiled.reason, root=circuit.root)
    stored = Artifact(encode(header, compiled.theory, circuit, compiled.vtree), name)
    certify(stored.circuit).require(name)
    spot_check(stored.circuit, stored.theory, name)
    return stored


def _in_parts(
    effort: Effort, theory: Theory, model: dict[str, int], options: Options, header: Header, name: str
) -> Artifact:
    from semc.build.parts import check_on_model, compile_parts

    of_part = replace(header, options={}, source_sha256="", includes={})
    part_edges = PART_EDGES if options.part_edges is None else options.part_edges
    parts = compile_parts(theory, part_edges, effort, lambda part: _certified(part, of_part, name))
    sizes = f"{counted(len(parts.uses), 'part')} on {counted(len(parts.circuits), 'circuit')}"
    header = replace(
        header,
        backend="split",
        reason=f"{sizes}, after {header.reason}" if header.reason else sizes,
        variables=theory.signature.compiled,
        nodes=sum(parts.circuits[use.circuit].circuit.nodes for use in parts.uses),
        edges=parts.edges,
    )
    stored = Artifact(encode_parts(header, theory, parts), name)
    assert stored.parts
    check_on_model(stored.parts, model, name)
    return stored


def export_sdd(report: Report, data: bytes, name: str) -> tuple[str, str]:
    from semc.compiler.sdd import sdd_files

    artifact = Artifact(data, name)
    if artifact.vtree is None:
        raise InputError(f"{name}: its circuit is not an SDD; compile with --backend sdd, or export to .nnf")
    report("sdd", "exporting")
    return sdd_files(without_smoothing(artifact.circuit), artifact.vtree)


def source_of(given: Given, options: Options) -> Source:
    if isinstance(given, Path):
        return read_source(given, options)
    digest = hashlib.sha256(b"".join(array.tobytes() for array in given.values()))
    return Source(from_arrays(given), digest.hexdigest())
