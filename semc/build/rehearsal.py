"""Building the machine code of the passes over a circuit, while another worker builds that of the search."""

from semc import jit
from semc.circuit.certify import certify
from semc.circuit.circuit import AND, OR, Draft
from semc.circuit.smooth import smooth
from semc.circuit.tidy import tidy
from semc.compiler.effort import Report
from semc.logic.signature import Signature
from semc.logic.theory import Clauses, Theory
from semc.proof.spot import spot_check


def rehearse(report: Report) -> None:
    """Take `a ? b : c` through them, in the order in which a compile needs them."""
    draft, (a, b, c) = Draft(3), (2, 4, 6)
    draft.root = draft.gate(OR, [draft.gate(AND, [b, a]), draft.gate(AND, [c, a ^ 1])])
    theory = Theory(Signature(("a", "b", "c")), Clauses.of([[-1, 2], [1, 3]]))
    with jit.building_every_loop():
        circuit = smooth(tidy(draft))
        certify(circuit)
        spot_check(circuit, theory, "the rehearsal")
