"""Choosing between the back ends. The choice rests on counted work, never on time."""

from collections.abc import Callable
from typing import NamedTuple

from semc.circuit.circuit import FALSE, Circuit, Draft
from semc.circuit.tidy import tidy
from semc.circuit.vtree import Vtree
from semc.compiler.problem import problem_of
from semc.compiler.shannon import compile_shannon
from semc.compiler.structure import Structure
from semc.errors import InputError, LimitError
from semc.logic.theory import Theory
from semc.options import Backend

NO_PYSDD = "PySDD cannot be imported"
Report = Callable[[str, str], None]  # the stage, and a detail


class Compiled(NamedTuple):
    circuit: Circuit
    vtree: Vtree | None
    backend: str
    reason: str


def compile_theory(theory: Theory, backend: Backend, report: Report, sdd_fault: str = "") -> Compiled:
    """`sdd_fault` says why PySDD must not be tried."""
    problem = problem_of(theory)
    if problem.unsatisfiable:
        draft = Draft(problem.shown)
        draft.root = FALSE
        return Compiled(
            tidy(draft), None, "sdd" if backend == "sdd" else "shannon", "propagation found a conflict"
        )
    structure = Structure(problem)

    def by_shannon(reason: str) -> Compiled:
        report("shannon", "")
        draft = compile_shannon(structure, lambda detail: report("shannon", detail))
        return Compiled(tidy(draft), None, "shannon", reason)

    if backend == "shannon":
        return by_shannon("requested")
    if sdd_fault:
        return by_shannon(sdd_fault)
    report("sdd", "")
    try:
        from semc.compiler.sdd import compile_sdd, convert_to_sdd
    except ImportError as error:
        if backend == "sdd":
            raise InputError(f"the SDD back end needs PySDD, which cannot be imported: {error}") from error
        return by_shannon(NO_PYSDD)

    sdd = compile_sdd(structure, lambda detail: report("sdd", detail), thorough=backend == "best")
    reason = "requested" if backend == "sdd" else "PySDD finished within its work budget"
    if sdd is None:
        searched = by_shannon("PySDD passed its work budget")
        if backend != "sdd":
            return searched
        report("sdd", "converting")
        sdd, reason = convert_to_sdd(searched.circuit, structure), "requested; built from the Shannon circuit"
        if sdd is None:
            raise LimitError("the SDD passed its work budget; --backend shannon compiles this constraint")
    compiled = Compiled(tidy(sdd.draft), sdd.vtree, "sdd", reason)
    if backend != "best":
        return compiled
    cheaper, dearer = sorted([compiled, by_shannon("")], key=lambda result: result.circuit.edges)
    return cheaper._replace(
        reason=f"{cheaper.circuit.edges:,} edges to evaluate, against {dearer.circuit.edges:,}"
    )
