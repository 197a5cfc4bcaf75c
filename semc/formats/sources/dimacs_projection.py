"""Which variables of a DIMACS file are columns.

Counters project on a `c ind` set, while circuit benchmarks write one to name the inputs that fix every
other variable. Then both readings have the same models, and every variable stays a column. Otherwise they
are two constraints, and the user must choose.
"""

from collections.abc import Iterator

from semc.errors import Place
from semc.forks import no_fork
from semc.formats.sources.dimacs_directives import Directives
from semc.logic.theory import Clauses

_FIRST_CONFLICTS, _MOST_CONFLICTS = 100, 500_000  # for one variable at first, and for all the hard ones


def chosen_projection(
    directives: Directives, clauses: Clauses, count: int, project: bool | None, notes: list[str]
) -> set[int] | None:
    """The variables that remain, or None for all."""
    file, shown, independent = directives.file, directives.shown, directives.independent
    if project is not None and shown is None and independent is None:
        notes.append(f"{file}: --{'' if project else 'no-'}project matched nothing: it lists no variables")
    if project is False:
        return None
    if shown is not None and independent not in (None, shown):
        notes.append(f"{file}: projected on the 'c p show' or 'vp' variables, and not on those of 'c ind'")
    if shown is not None or independent is None:
        return shown
    if project:
        return independent
    if cause := _why_not_determined(independent, clauses, [xor for _, xor in directives.xors], count):
        raise Place(file, directives.independent_line).error(
            f"{cause}, so a projection on them may be meant: pass --project to keep only those "
            "variables, or --no-project to keep all"
        )
    return None


def _why_not_determined(independent: set[int], clauses: Clauses, xors: list[list[int]], count: int) -> str:
    """Padoa's method: look for two models that agree on the set, and differ elsewhere."""
    waiting = [variable for variable in range(1, count + 1) if variable not in independent]
    if not waiting:
        return ""
    with no_fork():
        from pysat.solvers import Glucose4

    plain = [*clauses, *_xor_clauses(xors, count)]
    offset = count + sum(map(len, xors))  # of each variable's twin in the second model
    with Glucose4(bootstrap_with=plain) as solver:

        def tie(variable: int) -> None:
            solver.append_formula([[variable, -variable - offset], [-variable, variable + offset]])

        for clause in plain:
            solver.add_clause([literal + offset if literal > 0 else literal - offset for literal in clause])
        for variable in independent:
            tie(variable)
        # Each variable that is proved determined makes the next easier, so hard ones wait for a later round.
        allowed, spent = _FIRST_CONFLICTS, 0
        while waiting:
            undecided = []
            for variable in waiting:
                solver.conf_budget(allowed)
                can_differ = solver.solve_limited([variable, -variable - offset])
                if can_differ:
                    return f"the 'c ind' variables do not determine variable {variable}"
                if can_differ is None:
                    undecided.append(variable)
                    spent += allowed
                else:
                    tie(variable)
                if spent > _MOST_CONFLICTS:
                    return "no quick proof shows that the 'c ind' variables determine the rest"
            waiting, allowed = undecided, 4 * allowed
    return ""


def _xor_clauses(xors: list[list[int]], count: int) -> Iterator[list[int]]:
    """A chain of new variables, numbered after `count`, carries each parity."""
    for literals in xors:
        parity = literals[:1]
        for literal in literals[1:]:
            count += 1
            [before], after = parity, count
            yield from ([-before, -literal, -after], [before, literal, -after])
            yield from ([-before, literal, after], [before, -literal, after])
            parity = [after]
        yield parity
