"""The parts of a split constraint, as arrays. Each distinct circuit is stored as an artifact of its own."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from semc.logic.flat import from_arrays, to_arrays
from semc.logic.flat_signature import json_array, require
from semc.logic.signature import Signature
from semc.logic.theory import Theory

if TYPE_CHECKING:
    from semc.artifact.file import Artifact

_HELPERS = "helpers/"


class Use(NamedTuple):
    """One part: a circuit, and what its outputs and weights stand for."""

    circuit: int
    columns: list[int]  # of `Parts.helpers`
    weights: list[int]


@dataclass(frozen=True, eq=False)
class Parts:
    circuits: list[Artifact]
    uses: list[Use]
    helpers: Theory  # the constraint's columns, then an indicator for each column of a helper
    weakened: list[str]  # the rules of which the parts keep only some consequences

    @property
    def is_complete(self) -> bool:
        """Whether the parts together say all that the constraint does."""
        return not self.weakened

    @property
    def edges(self) -> int:
        """A shared circuit counts each time that it is used."""
        return sum(self.circuits[use.circuit].circuit.edges for use in self.uses)

    def arrays(self) -> dict[str, np.ndarray]:
        index = {
            "circuits": len(self.circuits),
            "uses": self.uses,
            "weakened": self.weakened,
            "complete": self.is_complete,
        }
        return {
            "parts": json_array(index),
            **{f"part/{at}": np.frombuffer(own.data, np.uint8) for at, own in enumerate(self.circuits)},
            **{_HELPERS + key: array for key, array in to_arrays(self.helpers).items()},
        }


def parts_of(
    arrays: Mapping[str, np.ndarray], whole: Signature, opened: Callable[[bytes], Artifact]
) -> Parts:
    """Raises ValueError, TypeError or LookupError on what `Parts.arrays` cannot have written."""
    index = json.loads(arrays["parts"].tobytes())
    circuits = [opened(arrays[f"part/{at}"].tobytes()) for at in range(index["circuits"])]
    helpers = from_arrays(
        {key.removeprefix(_HELPERS): arrays[key] for key in arrays if key.startswith(_HELPERS)}
    )
    uses = [
        Use(int(at), list(map(int, columns)), list(map(int, weights)))
        for at, columns, weights in index["uses"]
    ]
    require(all(circuit.header.exact for circuit in circuits), "parts")
    require(helpers.signature.names[: whole.compiled] == whole.names[: whole.compiled], "helpers")
    for use in uses:
        require(0 <= use.circuit < len(circuits), "parts")
        own = circuits[use.circuit].signature
        require((len(use.columns), len(use.weights)) == (len(own.outputs), own.score_weights), "parts")
        require(all(0 <= column < helpers.signature.compiled for column in use.columns), "parts")
        require(all(0 <= weight < whole.score_weights for weight in use.weights), "parts")
    return Parts(circuits, uses, helpers, list(map(str, index["weakened"])))
