"""Whether the variables determine the derived ones."""

from collections import defaultdict
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from semc.errors import InputError
from semc.logic.formula import Formula, Iff, Variable, conjuncts, variables_in
from semc.logic.signature import Signature
from semc.logic.structured import Arithmetic
from semc.logic.theory import Theory
from semc.proof.encoding import theory_clauses
from semc.proof.solver import Solver, State
from semc.proof.values import assignments, cell_names, describe


class Definition(NamedTuple):
    """A part of a rule, which leaves these columns one value at most once earlier columns have theirs."""

    formula: Formula
    columns: set[str]


def require_determined(theory: Theory, name: str) -> None:
    """Refuse a derived variable that has two values, in models that agree on all the variables."""
    signature = theory.signature
    states = _two_models(theory)
    if states is None:
        return
    first, second = states
    differing = [column for column in signature.derived if first[column] != second[column]]
    variable = cell_names(signature)[signature.columns[differing[0]]]
    shared = {column: first[column] for column in _free_columns(signature)}

    def side(state: State) -> str:
        values, booleans = assignments(signature, state, set(differing))
        return ", ".join([*values, *(f"{name}={value}" for name, value in booleans.items())])

    raise InputError(
        f"{name}: the variables do not determine the derived variable {variable}. Add a rule that does, or "
        f"declare it under `variables` or `hidden`. With {describe(signature, shared)}, both are models:"
        f"\n  {side(first)}\n  {side(second)}"
    )


def definitions(theory: Theory) -> list[Definition]:
    """Those that show in a rule's form. They spare the solver a proof along every carry of a long sum."""
    signature = theory.signature
    unknown = {*signature.derived, *signature.hidden}
    groups = [
        frozenset(signature.names[column] for column in group)
        for group in (*signature.groups, *signature.hidden_groups)
    ]
    group_of = {name: group for group in groups for name in group}
    parts = [part for rule in theory.rules for part in conjuncts(rule.formula)]
    waiting: list[Formula] = [part for part in reversed(parts) if isinstance(part, Iff | Arithmetic)]
    mentioning: dict[str, list[Formula]] = defaultdict(list)
    for part in waiting:
        for variable in variables_in([part]):
            mentioning[variable.name].append(part)
    found = []
    while waiting:
        part = waiting.pop()
        if isinstance(part, Arithmetic):
            columns = _solved_by_equation(part, unknown, group_of)
        else:
            columns = _solved_by_equivalence(part, unknown)
        if columns:
            found.append(Definition(part, columns))
            unknown -= columns
            waiting += {id(other): other for name in columns for other in mentioning[name]}.values()
    return found


def _free_columns(signature: Signature) -> tuple[str, ...]:
    """The outputs, and the lengths of the sequences among them."""
    return signature.outputs + signature.names[signature.visible : signature.visible + signature.ends]


def _two_models(theory: Theory) -> tuple[State, State] | None:
    signature = theory.signature
    defined = [name for definition in definitions(theory) for name in sorted(definition.columns)]
    if set(signature.derived) <= set(defined):
        return None
    solver = Solver()
    first = solver.named(signature.names)
    shared = {name: first[name] for name in (*_free_columns(signature), *defined)}
    second = solver.named(signature.names) | shared
    for symbols in (first, second):
        solver.require(theory_clauses(solver, theory, symbols))
    # One at a time, so that each proof can rest on those before it.
    for name in signature.derived:
        difference = solver.differ(first[name], second[name])
        if name not in shared and (state := solver.model(first, [difference])) is not None:
            return state, solver.last_model(second)
        solver.require([[-difference]])
    return None


def _is_known(formulas: Collection[Formula], unknown: set[str]) -> bool:
    return unknown.isdisjoint(variable.name for variable in variables_in(formulas))


def _solved_by_equivalence(formula: Formula, unknown: set[str]) -> set[str]:
    for side, other in (formula.args, formula.args[::-1]):
        if isinstance(side, Variable) and side.name in unknown and _is_known([other], unknown):
            return {side.name}
    return set()


def _solved_by_equation(
    formula: Arithmetic, unknown: set[str], group_of: dict[str, frozenset[str]]
) -> set[str]:
    """Its unknown variables, if they are like digits: the least step of each outweighs all smaller ones."""
    if formula.low != formula.high:
        return set()
    solved: set[str] = set()
    digits = []  # the least step and the whole span of each
    for addend, block in zip(formula.addends, formula.blocks(formula.args), strict=True):
        if _is_known(block, unknown):
            continue
        names = {arg.name for arg in block if isinstance(arg, Variable)}
        group = group_of.get(min(names, default=""))
        columns = group or names
        is_one_variable = len(names) == len(block) and (names <= group if group else len(names) == 1)
        if not is_one_variable or solved & columns:
            return set()
        solved |= columns
        values = sorted([*addend.values, *[0] * ((len(group) if group else 2) - len(block))])
        if len(values) > 1:
            scale = formula.base**addend.place
            digits.append((min(b - a for a, b in pairwise(values)) * scale, (values[-1] - values[0]) * scale))
    reach = 0
    for step, span in sorted(digits):
        if step <= reach:
            return set()
        reach += span
    return solved & unknown if not formula.modulus or reach < formula.modulus else set()
