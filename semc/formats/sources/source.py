"""What a reader returns."""

from dataclasses import dataclass, field

from semc.circuit.circuit import Draft
from semc.circuit.vtree import Vtree
from semc.logic.theory import Theory


@dataclass(frozen=True, eq=False)
class Source:
    theory: Theory  # for an imported circuit: one rule, the circuit read as a formula
    sha256: str = ""  # of the file's bytes as stored
    includes: dict[str, str] = field(default_factory=dict)  # path relative to the file's folder -> SHA-256
    notes: tuple[str, ...] = ()
    imported: Draft | None = None
    vtree: Vtree | None = None  # of an imported SDD
