"""An artifact's arrays, in a safetensors file. docs/artifacts.md describes the format."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np
import safetensors.numpy

from semc import limits
from semc.artifact.header import KEY, Header, damaged, read_header, sealed
from semc.circuit.circuit import Circuit
from semc.circuit.vtree import Vtree
from semc.logic.flat import from_arrays, signature_of, to_arrays
from semc.logic.theory import Theory


def encode(header: Header, theory: Theory, circuit: Circuit, vtree: Vtree | None) -> bytes:
    arrays = to_arrays(theory) | {"gates": circuit.gates, "order": circuit.order}
    if vtree is not None:
        arrays["vtree"] = vtree.joins
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return sealed(safetensors.numpy.save(contiguous, {KEY: header.unsealed_json()}))


class Artifact:
    """A file's content, with every index checked, so that nothing in it can send a kernel out of bounds."""

    def __init__(self, data: bytes, name: str) -> None:
        self.data, self.name = data, name
        self.header = read_header(data, name)
        with self._reading():
            self._arrays = arrays = safetensors.numpy.load(data)
            self.signature = signature_of(arrays)
            self.circuit = circuit = Circuit(arrays["gates"], int(self.header.root), arrays["order"])
            self.vtree = vtree = Vtree(arrays["vtree"]) if "vtree" in arrays else None
            if not (
                all(arrays[key].dtype == np.int32 for key in ("gates", "order", "vtree") if key in arrays)
                and circuit.is_well_formed()
                and circuit.variables == self.signature.compiled > 0
                and (vtree is None or (vtree.is_well_formed() and vtree.variables == circuit.variables))
            ):
                raise ValueError("its circuit is malformed")
        limits.VARIABLES.check(circuit.variables)
        limits.CIRCUIT_EDGES.check(circuit.edges)

    @cached_property
    def theory(self) -> Theory:
        with self._reading():
            return from_arrays(self._arrays)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (
            ValueError,
            TypeError,
            LookupError,
            AttributeError,
            RecursionError,
            safetensors.SafetensorError,
        ) as error:
            raise damaged(self.name, str(error)) from None
