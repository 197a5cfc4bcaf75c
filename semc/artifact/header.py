"""An artifact's header: its version, its sizes and where it came from. Reading it needs no NumPy."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from semc.container import Container
from semc.errors import InputError
from semc.options import Options
from semc.version import VERSION

FORMAT_VERSION = 2
ARTIFACT = Container(key="semc", noun="artifact", command="semc compile", newest_format=FORMAT_VERSION)
# What a file may name under `needs`. Later kinds of rule and of circuit join it, and need no new format.
FEATURES: frozenset[str] = frozenset({"parts"})


@dataclass(frozen=True)
class Header:
    backend: str  # sdd, shannon, imported or split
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
    exact: bool = True  # whether one circuit stands for the whole constraint
    needs: Sequence[str] = ()  # features without which a reader would misread the file
    sizes: dict[str, int] = field(default_factory=dict)  # what `signature_sizes` counts


def plain_options(options: Options) -> dict[str, Any]:
    """The options as they read back from a header."""
    return json.loads(json.dumps(options.recorded()))


def read_header(data: bytes, file: str) -> Header:
    """Of any format so far: a field that a later format adds has a default."""
    fields = ARTIFACT.fields(data, file)
    with ARTIFACT.reading(file, "its header cannot be read"):
        needs = tuple(fields.pop("needs", ()))
        if unknown := sorted(set(needs) - FEATURES):
            raise InputError(f"{file}: the artifact uses {', '.join(unknown)}, which is new; upgrade semc")
        return Header(**fields, needs=needs)
