"""A loss or layer as plain data, and its steps on tensors of any device."""

from __future__ import annotations

import hashlib
import json
import weakref
from functools import lru_cache
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor

from semc.api import constraint_from, theory_from
from semc.artifact.file import Artifact
from semc.constraint import Constraint
from semc.engine.portable.backend import preference
from semc.errors import InputError
from semc.learn.heads import ON_CIRCUITS, make_head
from semc.learn.steps import Step
from semc.logic.flat import from_arrays, to_arrays
from semc.logic.theory import Theory
from semc.query.arrays import as_rows
from semc.query.batch import Batch

_DIGEST_BYTES = 32

_by_digest: weakref.WeakValueDictionary[str, Binding] = weakref.WeakValueDictionary()


class Binding:
    """Its description holds all that it was made from, after a digest of that. Equal ones are one object."""

    def __init__(self, kind: str, source: Any, options: tuple[Any, ...], description: bytes) -> None:
        self.head, self.source, self.options = make_head(kind, source, *options), source, options
        self.digest = description[:_DIGEST_BYTES].hex()
        self._bytes = bytearray(description)
        with torch.inference_mode(False):  # it may be saved for a backward pass later
            self.description = torch.frombuffer(self._bytes, dtype=torch.uint8)

    def __reduce__(self) -> tuple[Any, ...]:
        return _described_by, (bytes(self._bytes),)

    def __deepcopy__(self, memo: object) -> Binding:
        return self  # it never changes

    def stays_on_device(self, step: Step, inputs: Tensor) -> bool:
        return not suits_the_host(inputs) and step.operation(self.head).on_device

    def run(self, step: Step, batch: Batch, direction: Tensor | None) -> tuple[Tensor, Tensor]:
        """Outside autograd, with any leading axes."""
        like, on_device = batch.inputs, self.stays_on_device(step, batch.inputs)

        def matrix(tensor: Tensor) -> Any:
            return as_rows(tensor.detach() if on_device else tensor.numpy(force=True))

        def tensor(array: Any) -> Tensor:
            if not array.shape[1]:  # a view of the inputs
                return like.new_empty((*like.shape[:-1], 0))
            return as_tensor(array, like).reshape(*like.shape[:-1], array.shape[1]).contiguous()

        value, result = step.run(
            self.head, batch.map(matrix), None if direction is None else matrix(direction)
        )
        return tensor(value), tensor(result)


def binding_for(kind: str, source: Any, *options: Any) -> Binding:
    """`source` is a constraint, an artifact's path, a source file or a formula."""
    if kind in ON_CIRCUITS:
        source = constraint_from(source)
        data = source.artifact.data
    else:
        source = theory_from(source)
        data = theory_bytes(source)
    content = json.dumps([kind, *options], default=int).encode() + b"\0" + data
    digest = hashlib.sha256(content).digest()
    return _by_digest.get(digest.hex()) or _by_digest.setdefault(
        digest.hex(), Binding(kind, source, options, digest + content)
    )


def theory_bytes(theory: Theory) -> bytes:
    return safetensors.numpy.save(
        {name: np.ascontiguousarray(array) for name, array in to_arrays(theory).items()}
    )


def theory_of(data: bytes) -> Theory:
    return from_arrays(safetensors.numpy.load(data))


def suits_the_host(tensor: Tensor) -> bool:
    """Whether the CPU kernel is the way to evaluate it."""
    return tensor.is_cpu and not preference.is_portable


def binding_named(digest: str, description: Tensor | None) -> Binding:
    """The one that a compiled graph means."""
    if description is not None:
        digest = description[:_DIGEST_BYTES].numpy(force=True).tobytes().hex()
    if digest in _by_digest:
        return _by_digest[digest]
    if description is None:
        raise InputError(
            "this graph was made for a constraint that this process lacks: make its module first"
        )
    return _kept_alive(description.numpy(force=True).tobytes())


def _described_by(description: bytes) -> Binding:
    header, _, data = description[_DIGEST_BYTES:].partition(b"\0")
    if hashlib.sha256(description[_DIGEST_BYTES:]).digest() != description[:_DIGEST_BYTES]:
        raise InputError("the constraint stored with this graph or module is damaged")
    kind, *options = json.loads(header)
    stored = Constraint(Artifact(data, "the module")) if kind in ON_CIRCUITS else theory_of(data)
    return binding_for(kind, stored, *options)


_kept_alive = lru_cache(maxsize=16)(_described_by)  # no module holds those of a loaded graph


def as_tensor(array: Any, like: Tensor) -> Tensor:
    if isinstance(array, Tensor):
        return array
    tensor = torch.from_numpy(np.asarray(array))
    return tensor if like.is_cpu else tensor.to(like.device)
