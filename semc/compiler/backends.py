"""Choosing between the back ends. The choice rests on counted work, never on time."""

from dataclasses import replace
from typing import NamedTuple

from semc.circuit.circuit import FALSE, Circuit, Draft, Ints
from semc.circuit.smooth import smooth
from semc.circuit.tidy import tidy
from semc.circuit.vtree import Vtree
from semc.compiler.alignment import Alignment, Columns
from semc.compiler.cost import edges_evaluated
from semc.compiler.effort import Effort
from semc.compiler.orders import best_linear_order
from semc.compiler.outlook import sdd_may_finish
from semc.compiler.problem import problem_of
from semc.compiler.scores import transitions_counted, with_marked_literals
from semc.compiler.shannon import compile_shannon
from semc.compiler.structure import Structure
from semc.compiler.sweep import compile_sweep, compile_wide, has_wide_rule
from semc.errors import InputError, LimitError
from semc.forks import cached_property
from semc.logic.formula import postorder
from semc.logic.structured import Structured
from semc.logic.theory import Theory
from semc.options import Backend

NO_PYSDD = "PySDD cannot be imported"

_FEW_VARIABLES = 12  # too few to gain much from splitting into independent parts
_NARROW_EDGES = 16  # per column: no other circuit can be much cheaper than a sweep with this few
_MOST_RIVAL_TRANSITIONS = 300  # each costs a rival a column, and the sweep none


class Compiled(NamedTuple):
    theory: Theory  # the one given, with any indicator columns that the circuit has
    circuit: Circuit  # smooth, and with its marks
    vtree: Vtree | None
    backend: str
    reason: str
    is_determined: bool = False  # proved on the way: the outputs determine the derived variables


def compile_theory(theory: Theory, backend: Backend, effort: Effort, sdd_fault: str = "") -> Compiled:
    """`sdd_fault` says why PySDD must not be tried. It is then the reason, wherever PySDD was wanted."""
    effort.enter("ordering")
    if _is_propositional(theory):
        return _ByColumn(theory, effort, sdd_fault).compiled(backend)
    alignment = Alignment(theory)
    by_column = _ByColumn(theory, effort, sdd_fault, alignment.has_chains)
    if backend == "sdd":
        return by_column.compiled(backend)

    orders = [alignment.order(), alignment.variables]
    if not alignment.has_chains:
        orders.insert(0, by_column.order_of(alignment.variables))
    suits_sweep = alignment.has_chains or len(alignment.variables) <= _FEW_VARIABLES
    effort.enter("shannon")
    found = compile_sweep(theory, orders, suits_sweep, effort)
    if found is None:
        return by_column.compiled(backend)
    reason = "whole variables, decided in one order"
    swept = Compiled(theory, found.circuit, None, "shannon", reason, found.is_determined)

    # A circuit that splits into independent parts may still be cheaper.
    if swept.circuit.root == FALSE or transitions_counted(theory) > _MOST_RIVAL_TRANSITIONS:
        return swept
    if backend != "best" and (suits_sweep or _is_narrow(swept)):
        return swept
    rivals = [by_column.by_sdd(backend)] if backend != "shannon" else []
    if backend != "auto" and not alignment.has_chains:
        rivals.append(by_column.by_shannon(""))
    cheapest = _cheapest([swept, *filter(None, rivals)])
    return cheapest._replace(reason=by_column.sdd_fault or cheapest.reason, is_determined=swept.is_determined)


def _is_propositional(theory: Theory) -> bool:
    signature = theory.signature
    if signature.groups or signature.hidden_groups or signature.ends or signature.scores:
        return False
    return not any(isinstance(part, Structured) for part in postorder(rule.formula for rule in theory.rules))


def _is_narrow(result: Compiled) -> bool:
    return (
        edges_evaluated(result.circuit, result.theory.signature) <= _NARROW_EDGES * result.circuit.variables
    )


def _cheapest(results: list[Compiled]) -> Compiled:
    if len(results) == 1:
        return results[0]
    edges = [edges_evaluated(result.circuit, result.theory.signature) for result in results]
    least, next_least = sorted(edges)[:2]
    return results[edges.index(least)]._replace(reason=f"{least:,} edges to evaluate, against {next_least:,}")


class _ByColumn:
    """The SDD back end and the Shannon search. To them a value is a column like any other."""

    def __init__(self, theory: Theory, effort: Effort, sdd_fault: str, has_chains: bool = False) -> None:
        self._given, self._effort, self.sdd_fault, self._has_chains = theory, effort, sdd_fault, has_chains

    @cached_property
    def _marked(self) -> tuple[Theory, Ints]:
        return with_marked_literals(self._given)

    @cached_property
    def _structure(self) -> Structure:
        theory = self._marked[0]
        aligned = [c for columns in Alignment(theory).order() for c in columns] if self._has_chains else None
        return Structure(problem_of(theory), aligned)

    def order_of(self, variables: list[Columns]) -> list[Columns]:
        """The given theory's variables, as the best order of the columns meets them."""
        shown = self._given.signature.compiled
        added = len(self._marked[0].indicated) - len(self._given.indicated)  # after the shown columns
        columns = best_linear_order(self._structure).columns
        rank = {
            c if c < shown else c - added: at
            for at, c in enumerate(columns)
            if not shown <= c < shown + added
        }
        return sorted(variables, key=lambda variable: min(map(rank.__getitem__, variable)))

    def compiled(self, backend: Backend) -> Compiled:
        if self._structure.problem.unsatisfiable:
            draft = Draft(self._structure.problem.shown)
            draft.root = FALSE
            name = "sdd" if backend == "sdd" else "shannon"
            return self._finished(tidy(draft), None, name, "propagation found a conflict")
        if backend != "sdd" and has_wide_rule(self._structure.problem):
            self._effort.enter("shannon", "one diagram")
            if (wide := compile_wide(self._structure, self._effort)) is not None:
                return self._finished(tidy(wide), None, "shannon", "a rule too wide for PySDD or a search")
        if backend == "shannon":
            return self.by_shannon("requested")
        if backend == "auto" and not sdd_may_finish(self._structure):
            return self.by_shannon("too wide for PySDD")
        if (by_sdd := self.by_sdd(backend)) is not None:
            return _cheapest([by_sdd, self.by_shannon("")]) if backend == "best" else by_sdd
        if backend == "sdd":
            return self._converted()
        return self.by_shannon(self.sdd_fault or "PySDD passed its work budget")

    def by_shannon(self, reason: str) -> Compiled:
        return self._finished(self._searched(), None, "shannon", reason)

    def by_sdd(self, backend: Backend) -> Compiled | None:
        """None if PySDD cannot be used, or passes its budget."""
        if self.sdd_fault:
            return None
        self._effort.enter("sdd")
        try:
            from semc.compiler.sdd import compile_sdd
        except ImportError as error:
            if backend == "sdd":
                raise InputError(
                    f"the SDD back end needs PySDD, which cannot be imported: {error}"
                ) from error
            self.sdd_fault = NO_PYSDD
            return None
        sdd = compile_sdd(self._structure, self._effort, backend == "best")
        reason = "requested" if backend == "sdd" else "PySDD finished within its work budget"
        return sdd and self._finished(tidy(sdd.draft), sdd.vtree, "sdd", reason)

    def _searched(self) -> Circuit:
        self._effort.enter("shannon")
        return tidy(compile_shannon(self._structure, self._effort))

    def _converted(self) -> Compiled:
        from semc.compiler.sdd import convert_to_sdd

        searched = self._searched()
        self._effort.enter("sdd", "converting")
        if (sdd := convert_to_sdd(searched, self._structure, self._effort)) is None:
            raise LimitError("the SDD passed its work budget; --backend shannon compiles this constraint")
        return self._finished(tidy(sdd.draft), sdd.vtree, "sdd", "requested; built from the Shannon circuit")

    def _finished(self, circuit: Circuit, vtree: Vtree | None, backend: str, reason: str) -> Compiled:
        theory, marks = self._marked
        self._effort.enter("smoothing")
        return Compiled(theory, replace(smooth(circuit), marks=marks), vtree, backend, reason)
