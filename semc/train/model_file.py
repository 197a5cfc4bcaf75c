"""A saved model: one safetensors file with the weights, the input scaling and the constraint's artifact."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import safetensors.numpy

from semc.artifact.file import Artifact
from semc.constraint import Constraint
from semc.errors import InputError
from semc.files import read_bytes, write_atomically
from semc.train.config import MethodConfig
from semc.train.methods import Method
from semc.train.model import Encoder, Model
from semc.train.network import Network

FORMAT_VERSION = 1
_KEY = "semc-model"


def save_model(model: Model, path: Path) -> None:
    encoder, network, method = model.encoder, model.network, model.method
    arrays = {
        "parameters": network.parameters,
        "given": encoder.given,
        "fill": encoder.fill,
        "shift": encoder.shift,
        "scale": encoder.scale,
        "artifact": np.frombuffer(method.constraint.artifact.data, np.uint8),
    }
    header: dict[str, object] = {
        "format_version": FORMAT_VERSION,
        "method": method.name,
        "options": asdict(method.config),
        "features": encoder.features,
        "sizes": network.sizes,
        "activation": network.activation,
    }
    header["sha256"] = _digest(header, arrays)
    write_atomically(path, safetensors.numpy.save(arrays, {_KEY: json.dumps(header)}))


def load_model(path: Path) -> Model:
    data = read_bytes(path)
    try:
        arrays = safetensors.numpy.load(data)
        # The library gives metadata only for a path, which need not hold the same bytes by then.
        layout = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        header = json.loads(layout["__metadata__"][_KEY])
        if header["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"{path}: this model has format version {header['format_version']}, "
                f"and this semc reads version {FORMAT_VERSION}"
            )
        if header.pop("sha256") != _digest(header, arrays):
            raise InputError(f"{path}: the model is damaged: its checksum does not match")
        constraint = Constraint(Artifact(arrays["artifact"].tobytes(), str(path)))
        return Model(
            Encoder(tuple(header["features"]), *(arrays[key] for key in ("given", "fill", "shift", "scale"))),
            Network(header["sizes"], header["activation"], arrays["parameters"]),
            Method(header["method"], MethodConfig(**header["options"]), constraint),
        )
    except InputError:
        raise
    except (safetensors.SafetensorError, ValueError, TypeError, LookupError):
        raise InputError(f"{path}: not a whole model file; `semc train -o DIR` writes them") from None


def _digest(header: dict[str, object], arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
