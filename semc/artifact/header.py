"""An artifact's header: its version, its sizes and where it came from. Reading it needs no NumPy."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from semc.container import Container
from semc.container import sealed as sealed
from semc.options import Options
from semc.version import VERSION

FORMAT_VERSION = 2
ARTIFACT = Container(key="semc", noun="artifact", command="semc compile", newest_format=FORMAT_VERSION)
KEY, damaged = ARTIFACT.key, ARTIFACT.damaged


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
        return json.dumps({"checksum": "0" * 64, **asdict(self)}, separators=(",", ":"))


def plain_options(options: Options) -> dict[str, Any]:
    """The options as they read back from a header."""
    return json.loads(json.dumps(asdict(options)))


def read_header(data: bytes, file: str) -> Header:
    """Of any format so far: a field that a later format adds has a default."""
    fields = ARTIFACT.fields(data, file)
    with ARTIFACT.reading(file, "its header cannot be read"):
        return Header(**fields)
