"""An artifact's arrays, in a safetensors file. docs/artifacts.md describes the format."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace

import numpy as np

from semc import limits
from semc.artifact.header import ARTIFACT, FORMAT_VERSION, Header, read_header
from semc.artifact.parts import Parts, parts_of
from semc.circuit.circuit import Circuit
from semc.circuit.vtree import Vtree
from semc.errors import InputError
from semc.forks import cached_property
from semc.logic.flat import from_arrays, to_arrays
from semc.logic.flat_signature import require, signature_arrays, signature_of
from semc.logic.sizes import signature_sizes
from semc.logic.theory import Theory

_CIRCUIT_ARRAYS = ("gates", "order", "marks", "vtree")


def encode(header: Header, theory: Theory, circuit: Circuit, vtree: Vtree | None) -> bytes:
    arrays = to_arrays(theory) | {"gates": circuit.gates, "order": circuit.order}
    if len(circuit.marks):
        arrays["marks"] = circuit.marks
    if vtree is not None:
        arrays["vtree"] = vtree.joins
    return ARTIFACT.pack(asdict(replace(header, sizes=signature_sizes(theory.signature))), arrays)


def encode_parts(header: Header, theory: Theory, parts: Parts) -> bytes:
    fields = asdict(replace(header, sizes=signature_sizes(theory.signature), exact=False, needs=("parts",)))
    return ARTIFACT.pack(fields, to_arrays(theory) | parts.arrays())


class Artifact:
    """A file's content, with every index checked, so that nothing in it can send a kernel out of bounds."""

    parts: Parts | None = None  # in place of one circuit, if the constraint is split

    def __init__(self, data: bytes, name: str) -> None:
        self.data, self.name = data, name
        self.header = read_header(data, name)
        self._arrays = arrays = ARTIFACT.arrays(data, name)
        with ARTIFACT.reading(name):
            self.signature = signature_of(arrays)
            self.vtree = Vtree(arrays["vtree"]) if "vtree" in arrays else None
            if self.header.exact:
                self._check_circuit()
                limits.CIRCUIT_EDGES.check(self.circuit.edges)
            else:
                self.parts = parts_of(arrays, self.signature, lambda data: Artifact(data, name))

    @cached_property
    def circuit(self) -> Circuit:
        if self.parts:
            raise self.needs_whole("this")
        marks = self._arrays.get("marks", np.empty((0, 2), np.int32))
        return Circuit(self._arrays["gates"], int(self.header.root), self._arrays["order"], marks)

    @property
    def edges(self) -> int:
        """Of all its parts, if it is split."""
        return self.parts.edges if self.parts else self.circuit.edges

    def needs_whole(self, what: str) -> InputError:
        return InputError(
            f"{self.name}: {what} needs one circuit for the whole constraint, and it is split into parts; "
            "compile it without --split, or with more --whole-work"
        )

    @cached_property
    def theory(self) -> Theory:
        with ARTIFACT.reading(self.name):
            return from_arrays(self._arrays)

    def data_with_softmax(self, groups: Iterable[Sequence[int]]) -> bytes:
        """The same artifact with further softmax groups, of which the circuit must make exactly one true."""
        softmax = (*self.signature.softmax, *(tuple(map(int, group)) for group in groups))
        arrays = self._arrays | signature_arrays(replace(self.signature, softmax=softmax))
        return ARTIFACT.pack(asdict(replace(self.header, format_version=FORMAT_VERSION)), arrays)

    def _check_circuit(self) -> None:
        circuit, vtree, marks = self.circuit, self.vtree, self.circuit.marks
        stored = [self._arrays[key] for key in _CIRCUIT_ARRAYS if key in self._arrays]
        require(all(array.dtype == np.int32 for array in stored), "circuit's arrays")
        require(marks.ndim == 2 and marks.shape[1] == 2, "marks")
        require(circuit.is_well_formed(), "gates")
        require(circuit.variables == self.signature.compiled and self.signature.outputs, "columns")
        require(((marks >= 0) & (marks < (circuit.nodes, self.signature.score_weights))).all(), "marks")
        require(np.bincount(marks[:, 0]).max(initial=0) <= 1, "marks")
        if vtree is not None:
            require(vtree.is_well_formed() and vtree.variables == circuit.variables, "vtree's joins")
