"""An artifact's header: its version, its checksum and where it came from. Reading it needs no NumPy."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Any

from semc.errors import InputError
from semc.options import Options
from semc.version import VERSION

FORMAT_VERSION = 1
KEY = "semc"
_UNSEALED = "0" * 64
_CHECKSUM_PREFIX = rb"{\"checksum\":\""


@dataclass(frozen=True)
class Header:
    backend: str  # sdd, shannon or imported
    reason: str
    options: dict[str, Any]
    source_sha256: str
    includes: dict[str, str]
    variables: int
    nodes: int
    edges: int
    root: int
    semc_version: str = VERSION
    format_version: int = FORMAT_VERSION

    def unsealed_json(self) -> str:
        return json.dumps({"checksum": _UNSEALED, **asdict(self)}, separators=(",", ":"))


def plain_options(options: Options) -> dict[str, Any]:
    """The options as they read back from a header."""
    return json.loads(json.dumps(asdict(options)))


def sealed(data: bytes) -> bytes:
    start, checksum = _checksum(data)
    return b"".join([data[:start], checksum.encode(), memoryview(data)[start + len(checksum) :]])


def read_header(data: bytes, name: str) -> Header:
    """Refuses a file that is no artifact, is damaged, or comes from a newer format."""
    if _CHECKSUM_PREFIX not in data[:4096]:
        raise InputError(f"{name}: not a semc artifact, or its start is damaged; `semc compile` makes one")
    try:
        length = int.from_bytes(data[:8], "little")
        fields = json.loads(json.loads(data[8 : 8 + length])["__metadata__"][KEY])
        version, checksum = int(fields["format_version"]), fields.pop("checksum")
        intact = checksum == _checksum(data)[1]
        if intact and version == FORMAT_VERSION:
            return Header(**fields)
    except (ValueError, TypeError, LookupError, RecursionError):
        raise damaged(name, "its header cannot be read") from None
    if not intact:
        raise damaged(name, "its checksum does not match")
    raise InputError(
        f"{name}: the artifact has format {version}, and this semc reads {FORMAT_VERSION}; upgrade semc"
    )


def damaged(name: str, cause: str) -> InputError:
    return InputError(f"{name}: the artifact is damaged: {cause}; compile it again")


def _checksum(data: bytes) -> tuple[int, str]:
    """Where the checksum stands, and the SHA-256 of the file with zeros in that place."""
    start = data.index(_CHECKSUM_PREFIX) + len(_CHECKSUM_PREFIX)
    digest = hashlib.sha256(data[:start] + _UNSEALED.encode())
    digest.update(memoryview(data)[start + len(_UNSEALED) :])
    return start, digest.hexdigest()
