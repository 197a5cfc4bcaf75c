"""A saved model: one safetensors file with the weights, the input scaling and the constraint's artifact."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from semc.artifact.file import Artifact
from semc.constraint import Constraint
from semc.container import Container
from semc.files import read_bytes, write_atomically
from semc.learn.known_sets import KnownSets
from semc.train.config import MethodConfig
from semc.train.methods import Method
from semc.train.model import Encoder, Model
from semc.train.network import Network, parameter_count
from semc.train.tiling import Tiling

MODEL = Container(key="semc-model", noun="model", command="semc train -o DIR", newest_format=2)
_FORMAT_1_START = rb'"semc-model":"{\"format_version\": 1,'


def save_model(model: Model, path: Path) -> None:
    encoder, network, method = model.encoder, model.network, model.method
    arrays = {
        "parameters": network.parameters[: parameter_count(network.sizes)],
        "scores": network.shared,
        "given": encoder.given,
        "fill": encoder.fill,
        "shift": encoder.shift,
        "scale": encoder.scale,
        "artifact": np.frombuffer(method.constraint.artifact.data, np.uint8),
    }
    if method.sets is not None:
        arrays |= {"sets": method.sets.states(), "set_counts": np.array(method.sets.counts, np.int64)}
    fields = {
        "format_version": MODEL.newest_format,
        "method": method.name,
        "options": asdict(method.config),
        "features": encoder.features,
        "sizes": network.sizes,
        "activation": network.activation,
        "tiling": network.tiling and network.tiling._asdict(),
    }
    write_atomically(path, MODEL.pack(fields, arrays))


def load_model(path: Path) -> Model:
    data, file = read_bytes(path), str(path)
    fields = _format_1_fields(data, file) if _FORMAT_1_START in data[:4096] else MODEL.fields(data, file)
    arrays = MODEL.arrays(data, file)
    with MODEL.reading(file):
        constraint = Constraint(Artifact(arrays["artifact"].tobytes(), file))
        tiling = Tiling(**fields["tiling"]) if fields.get("tiling") else None
        network = Network(fields["sizes"], fields["activation"], arrays["parameters"], tiling)
        sets = KnownSets.from_arrays(arrays["sets"], arrays["set_counts"]) if "sets" in arrays else None
        return Model(
            Encoder(tuple(fields["features"]), *(arrays[key] for key in ("given", "fill", "shift", "scale"))),
            network.with_shared(arrays["scores"]) if constraint.signature.scores else network,
            Method(fields["method"], MethodConfig(**fields["options"]), constraint, sets),
        )


def _format_1_fields(data: bytes, file: str) -> dict[str, Any]:
    """Format 1 has its own checksum: `sha256`, a digest of the other fields and of the arrays."""
    arrays = MODEL.arrays(data, file)
    with MODEL.reading(file, "its header cannot be read"):
        fields = MODEL.unchecked_fields(data)
        stated = fields.pop("sha256")
    digest = hashlib.sha256(json.dumps(fields, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    if stated != digest.hexdigest():
        raise MODEL.damaged(file, "its checksum does not match")
    return fields
