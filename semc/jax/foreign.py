"""A Python function as the target of an XLA custom call on the CPU.

`jax.pure_callback` gathers a sharded batch on one device, and copies every array twice. A custom call can say
that it takes any share of the rows, and hands over XLA's own memory. The structures are the first fields of
those in jaxlib's `xla/ffi/api/c_api.h`, whose layout XLA keeps within a major version.
"""

import ctypes
import math
from collections.abc import Callable
from ctypes import POINTER, Structure, c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import jax
import numpy as np

# It takes the call's one attribute, an integer; the arguments; and the results, which it fills.
Function = Callable[[int, list[np.ndarray], list[np.ndarray]], None]

_VERSION = 0, 1
_METADATA_EXTENSION, _INTERNAL_ERROR = 1, 13
_DTYPES: dict[int, np.dtype] = {11: np.dtype(np.float32), 12: np.dtype(np.float64)}
_Memory = ctypes.c_char * 2**48
_HEAD = ("size", c_size_t), ("extension", c_void_p)


class _Version(Structure):
    _fields_ = (*_HEAD, ("major", c_int), ("minor", c_int))


class _Metadata(Structure):
    _fields_ = ("size", c_size_t), ("version", _Version), ("traits", ctypes.c_uint32)


class _Extension(Structure):
    _fields_ = ("size", c_size_t), ("kind", c_int), ("next", c_void_p), ("metadata", POINTER(_Metadata))


class _Error(Structure):
    _fields_ = (*_HEAD, ("message", c_char_p), ("code", c_int))


class _Api(Structure):
    _create_error = ctypes.CFUNCTYPE(c_void_p, POINTER(_Error))
    _fields_ = (*_HEAD, ("version", _Version), ("internal", c_void_p), ("create_error", _create_error))


class _Buffer(Structure):
    _fields_ = (*_HEAD, ("dtype", c_int), ("data", c_void_p), ("rank", c_int64), ("shape", POINTER(c_int64)))


class _Buffers(Structure):
    _fields_ = (*_HEAD, ("count", c_int64), ("kinds", c_void_p), ("items", POINTER(POINTER(_Buffer))))


class _Integer(Structure):
    _fields_ = ("dtype", c_int), ("value", POINTER(c_int64))


class _Attributes(Structure):
    _fields_ = (
        *_HEAD,
        ("count", c_int64),
        ("kinds", c_void_p),
        ("names", c_void_p),
        ("items", POINTER(POINTER(_Integer))),
    )


class _Frame(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("extension", POINTER(_Extension)),
        ("api", POINTER(_Api)),
        ("context", c_void_p),
        ("stage", c_int),
        ("arguments", _Buffers),
        ("results", _Buffers),
        ("attributes", _Attributes),
    )


_handlers: list[object] = []  # XLA holds only their addresses


def register(name: str, function: Function) -> None:
    """Arrays reach it as matrices, with all their leading axes as rows."""

    @ctypes.CFUNCTYPE(c_void_p, POINTER(_Frame))
    def handle(pointer: "ctypes._Pointer[_Frame]") -> int | None:
        frame = pointer[0]
        if frame.extension and frame.extension[0].kind == _METADATA_EXTENSION:
            metadata = frame.extension[0].metadata[0]
            metadata.version.major, metadata.version.minor = _VERSION
            metadata.traits = 0
            return None
        try:
            function(
                frame.attributes.items[0][0].value[0], _matrices(frame.arguments), _matrices(frame.results)
            )
        except BaseException as error:  # ctypes would print it, and XLA carry on with unwritten results
            message = f"{type(error).__name__}: {error}".encode()
            return frame.api[0].create_error(_Error(ctypes.sizeof(_Error), None, message, _INTERNAL_ERROR))
        return None

    _handlers.append(handle)
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(handle), platform="cpu")
    jax.ffi.register_ffi_target_as_batch_partitionable(name)


def _matrices(buffers: _Buffers) -> list[np.ndarray]:
    found = []
    for pointer in buffers.items[: buffers.count]:
        buffer = pointer[0]
        *leading, width = buffer.shape[: buffer.rank]
        memory: Any = _Memory.from_address(buffer.data) if buffer.data else None
        found.append(np.ndarray((math.prod(leading), width), _DTYPES[buffer.dtype], memory))
    return found
