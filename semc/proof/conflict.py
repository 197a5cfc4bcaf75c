"""A minimal set of clauses and rules that cannot hold together."""

from semc.errors import CertificateError
from semc.logic.text import shorten
from semc.logic.theory import Theory
from semc.proof.encoding import Encoding

_MOST_LISTED = 20
_MOST_CONFLICTS = 1_000_000


def describe_conflict(theory: Theory) -> str:
    parts, minimal = conflicting_parts(theory)
    clauses = len(theory.clauses)
    if not minimal and not parts:
        return "the constraint has no model (--allow-unsat accepts that)"
    lines = []
    for part in parts[:_MOST_LISTED]:
        if part < clauses:
            line, text = theory.clauses.lines[part], shorten(theory.clause_text(part))
        else:
            text, _, line, _ = theory.rules[part - clauses]
        lines.append(f"  line {line}: {text}" if line else f"  {text}")
    lines += [f"  and {len(parts) - _MOST_LISTED:,} more"] * (len(parts) > _MOST_LISTED)
    cause = (
        "this cannot hold"
        if len(parts) == 1
        else "these conflict" + ", and without any one the rest do not" * minimal
    )
    return "\n".join([f"the constraint has no model (--allow-unsat accepts that); {cause}:", *lines])


def conflicting_parts(theory: Theory) -> tuple[list[int], bool]:
    """Indices, counting the clauses and then the rules; and whether the budget allowed a minimal set."""
    encoding = Encoding()
    solver, switches = encoding.solver, {}
    for index, clause in enumerate(encoding.clauses(theory, encoding.named(theory.columns))):
        switches[switch := encoding.fresh()] = index
        solver.add_clause([-switch, *clause])

    def satisfiable(chosen: list[int]) -> bool | None:
        remaining = _MOST_CONFLICTS - solver.accum_stats()["conflicts"]
        solver.conf_budget(max(1, remaining))
        return solver.solve_limited(chosen)

    if verdict := satisfiable(list(switches)):
        raise CertificateError("the circuit has no model, but its source has one: a fault in semc")
    if verdict is None:
        return [], False
    needed: list[int] = []
    untested = sorted(solver.get_core())
    while untested and verdict is not None:
        candidate = untested.pop()
        if (verdict := satisfiable(needed + untested)) is False:
            untested = sorted(set(untested) & set(solver.get_core()))
        else:
            needed.append(candidate)
    return sorted(switches[switch] for switch in needed + untested), verdict is not None
