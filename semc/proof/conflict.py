"""A minimal set of clauses and rules that cannot hold together."""

from collections.abc import Sequence

from semc.errors import CertificateError
from semc.logic.text import shorten
from semc.logic.theory import Theory
from semc.proof.encoding import own_clauses, rule_clauses
from semc.proof.solver import Solver

_MOST_LISTED = 20
MOST_CONFLICTS = 1_000_000


class Switchboard:
    """A theory in a solver, with a switch for each clause and then each rule. Domain rules always hold."""

    def __init__(self, theory: Theory) -> None:
        solver = self.solver = Solver()
        self.symbols = solver.named(theory.columns)
        solver.require(rule_clauses(solver, theory.domain_rules, self.symbols))
        clauses = own_clauses(theory, self.symbols) + rule_clauses(solver, theory.rules, self.symbols)
        self.switches = [solver.fresh() for _ in clauses]
        solver.require([-switch, *clause] for switch, clause in zip(self.switches, clauses, strict=True))

    def conflict(self, given: Sequence[int] = ()) -> tuple[list[int], bool] | None:
        """Those that cannot hold under the assumptions, and whether the budget allowed a minimal set."""
        solver, last_conflict = self.solver, self.solver.conflicts + MOST_CONFLICTS

        def satisfiable(chosen: list[int]) -> bool | None:
            return solver.is_satisfiable([*given, *chosen], last_conflict - solver.conflicts)

        if verdict := satisfiable(self.switches):
            return None
        if verdict is None:
            return [], False
        needed: list[int] = []
        untested = sorted(solver.last_core().intersection(self.switches))
        while untested and verdict is not None:
            candidate = untested.pop()
            if (verdict := satisfiable(needed + untested)) is False:
                untested = sorted(solver.last_core().intersection(untested))
            else:
                needed.append(candidate)
        return sorted(switch - self.switches[0] for switch in needed + untested), verdict is not None


def describe_conflict(theory: Theory) -> str:
    parts, minimal = conflicting_parts(theory)
    if not parts:
        return "the constraint has no model (--allow-unsat accepts that)"
    lines = []
    for part in parts[:_MOST_LISTED]:
        text, line = name_and_line(theory, part)
        text = shorten(text) if part < len(theory.clauses) else text
        lines.append(f"  line {line}: {text}" if line else f"  {text}")
    if len(parts) > _MOST_LISTED:
        lines.append(f"  and {len(parts) - _MOST_LISTED:,} more")
    if len(parts) == 1:
        cause = "this cannot hold"
    else:
        cause = "these conflict, and without any one the rest do not" if minimal else "these conflict"
    if theory.signature.softmax:
        cause += ", where exactly one of each softmax group is true"
    return "\n".join([f"the constraint has no model (--allow-unsat accepts that); {cause}:", *lines])


def conflicting_parts(theory: Theory) -> tuple[list[int], bool]:
    """Indices, counting the clauses and then the rules; and whether the budget allowed a minimal set."""
    found = Switchboard(theory).conflict()
    if found is None:
        raise CertificateError("the circuit has no model, but its source has one: a fault in semc")
    return found


def name_and_line(theory: Theory, part: int) -> tuple[str, int]:
    if part < len(theory.clauses):
        return theory.clause_text(part), int(theory.clauses.lines[part])
    rule = theory.rules[part - len(theory.clauses)]
    return rule.name, rule.line
