"""A cache of artifacts, addressed by the content of everything that decides them.

Which files a source includes is known only once it is read. So a small manifest, addressed by the
source alone, lists them, and the artifact is addressed by the source and by their content.
"""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from semc.artifact.header import Header, plain_options, read_header
from semc.caches import code_fingerprint
from semc.errors import SemcError
from semc.files import sha256_of, write_atomically
from semc.forks import no_fork
from semc.options import Options
from semc.version import VERSION

_FILE = "\0"  # stands for the source's path in stored notes


class Cache:
    def __init__(self, folder: Path, source: Path, options: Options) -> None:
        self._folder, self._source, self._options = folder / "artifacts", source, options

    def get(self) -> tuple[bytes, Header, list[str]] | None:
        """The artifact, its header and the reader's notes. A damaged entry counts as missing."""
        with suppress(OSError, ValueError, TypeError, LookupError, SemcError):
            digest = sha256_of(self._source)
            manifest = json.loads(self._path(".json", digest).read_bytes())
            includes = _include_digests(self._source, manifest["includes"])
            data = self._path(".semc", digest, includes).read_bytes()
            header = read_header(data, "the cache")
            if not staleness(header, self._source, self._options):
                return data, header, [note.replace(_FILE, str(self._source)) for note in manifest["notes"]]
        return None

    def put(self, data: bytes, header: Header, notes: Iterable[str]) -> None:
        """A cache that cannot be written only makes the next compile slower."""
        manifest = {
            "includes": list(header.includes),
            "notes": [n.replace(str(self._source), _FILE) for n in notes],
        }
        with suppress(SemcError):
            write_atomically(self._path(".semc", header.source_sha256, header.includes), data)
            write_atomically(self._path(".json", header.source_sha256), json.dumps(manifest).encode())

    def _path(self, suffix: str, *content: object) -> Path:
        with no_fork():  # the first look-up imports
            libraries = sorted(found.version for found in metadata.distributions(name="pysdd"))
        key = [content, self._source.suffixes, plain_options(self._options), code_fingerprint(), libraries]
        return self._folder / (hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest() + suffix)


def staleness(header: Header, source: Path, options: Options) -> str:
    """Why compiling the source would give another artifact than this one, or nothing."""
    if header.source_sha256 != sha256_of(source):
        return f"{source} has changed"
    for name, digest in _include_digests(source, header.includes).items():
        if digest != header.includes[name]:
            return f"{source.parent / name} has changed"
    if header.options != plain_options(options):
        return "it was compiled with other options"
    return "" if header.semc_version == VERSION else f"it was compiled by semc {header.semc_version}"


def _include_digests(source: Path, names: Iterable[str]) -> dict[str, str]:
    return {name: sha256_of(source.parent / name) for name in names}
