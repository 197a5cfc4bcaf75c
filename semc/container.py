"""The checksummed safetensors file that artifacts and models are kept in. Its fields need no NumPy to read.

The file's one metadata key holds a JSON object. Its first field, `checksum`, is the SHA-256 of the whole
file with that field's digits replaced by zeros.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from semc.errors import InputError, SemcError
from semc.forks import no_fork

if TYPE_CHECKING:
    import numpy as np

_BLANK_CHECKSUM = "0" * 64
_BEFORE_CHECKSUM = rb"{\"checksum\":\""  # JSON inside a JSON string, so its quotes are escaped
_LENGTH_BYTES = 8  # a safetensors file starts with the length of its JSON
_START_BYTES = 4096


class Container(NamedTuple):
    """One kind of such file."""

    key: str  # in the metadata
    noun: str
    command: str  # that makes one
    newest_format: int

    def pack(self, fields: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> bytes:
        """`fields` include `format_version`."""
        with no_fork():
            import numpy as np
            import safetensors.numpy

        text = json.dumps({"checksum": _BLANK_CHECKSUM, **fields}, separators=(",", ":"))
        contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        return sealed(safetensors.numpy.save(contiguous, {self.key: text}))

    def recognises(self, data: bytes) -> bool:
        """Whether the file starts as one of this kind does."""
        return b'"%s":"%s' % (self.key.encode(), _BEFORE_CHECKSUM) in data[:_START_BYTES]

    def fields(self, data: bytes, file: str) -> dict[str, Any]:
        """Refuses a file of another kind, a damaged one, and one of a newer format."""
        if not self.recognises(data):
            raise InputError(
                f"{file}: not a semc {self.noun}, or its start is damaged; `{self.command}` makes one"
            )
        with self.reading(file, "its header cannot be read"):
            fields = self.unchecked_fields(data)
            version, checksum = int(fields["format_version"]), fields.pop("checksum")
        if checksum != _checksum(data)[1]:
            raise self.damaged(file, "its checksum does not match")
        if not 1 <= version <= self.newest_format:
            raise InputError(
                f"{file}: the {self.noun} has format {version}, "
                f"and this semc reads up to {self.newest_format}; upgrade semc"
            )
        return fields

    def unchecked_fields(self, data: bytes) -> dict[str, Any]:
        # The library gives metadata only for a path, which need not hold the same bytes by then.
        length = int.from_bytes(data[:_LENGTH_BYTES], "little")
        return json.loads(json.loads(data[_LENGTH_BYTES : _LENGTH_BYTES + length])["__metadata__"][self.key])

    def arrays(self, data: bytes, file: str) -> dict[str, np.ndarray]:
        with no_fork():
            import safetensors.numpy

        try:
            return safetensors.numpy.load(data)
        except (safetensors.SafetensorError, ValueError, LookupError) as error:
            raise self.damaged(file, str(error)) from None

    @contextmanager
    def reading(self, file: str, cause: str = "") -> Iterator[None]:
        """Report what malformed content makes Python raise as damage to the file."""
        try:
            yield
        except SemcError:
            raise
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
            raise self.damaged(file, cause or str(error)) from None

    def damaged(self, file: str, cause: str) -> InputError:
        return InputError(f"{file}: the {self.noun} is damaged: {cause}; make it again with `{self.command}`")


def sealed(data: bytes) -> bytes:
    start, checksum = _checksum(data)
    return b"".join([data[:start], checksum.encode(), memoryview(data)[start + len(checksum) :]])


def _checksum(data: bytes) -> tuple[int, str]:
    """Where the checksum stands, and what it should be."""
    start = data.index(_BEFORE_CHECKSUM) + len(_BEFORE_CHECKSUM)
    digest = hashlib.sha256(data[:start] + _BLANK_CHECKSUM.encode())
    digest.update(memoryview(data)[start + len(_BLANK_CHECKSUM) :])
    return start, digest.hexdigest()
