"""The checker. It reads only the gates, and trusts nothing that a compiler or a pass claims."""

from typing import Literal, NamedTuple

from semc.circuit.circuit import AND, FALSE, Circuit
from semc.circuit.determinism import is_deterministic
from semc.circuit.scopes import scopes_of
from semc.circuit.smooth import without_smoothing
from semc.errors import CertificateError, LimitError

Verdict = Literal["proved", "refuted", "unknown"]

_FAULTS = {
    "decomposable": "the two sides of an AND gate share a variable",
    "deterministic": "the two sides of an OR gate can hold together",
    "smooth": "the two sides of an OR gate mention different variables, or the root lacks one",
}


class Certificate(NamedTuple):
    decomposable: Verdict
    deterministic: Verdict
    smooth: Verdict

    def require(self, name: str) -> None:
        """Raise unless all three properties are proved."""
        for quality, verdict in self._asdict().items():
            if verdict == "refuted":
                raise CertificateError(f"{name}: the circuit is not {quality}: {_FAULTS[quality]}")
        if self.deterministic == "unknown":
            raise LimitError(f"{name}: the circuit could not be proved deterministic within the work budget")


def verdict_of(holds: bool | None) -> Verdict:
    return "unknown" if holds is None else "proved" if holds else "refuted"


def certify(circuit: Circuit) -> Certificate:
    size = scopes_of(circuit).size
    own, left, right = size[circuit.leaves :], size[circuit.gates[:, 1]], size[circuit.gates[:, 2]]
    is_product = circuit.gates[:, 0] == AND
    # A gate's scope is the union of its children's, so sizes tell disjoint and equal scopes.
    decomposable = (own == left + right)[is_product].all()
    covers = circuit.root == FALSE or size[circuit.root] == circuit.variables
    smooth = covers and ((own == left) & (own == right))[~is_product].all()
    deterministic = is_deterministic(without_smoothing(circuit))
    return Certificate(verdict_of(bool(decomposable)), verdict_of(deterministic), verdict_of(bool(smooth)))
