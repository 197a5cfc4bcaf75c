"""Writing files so that a reader sees the old content or the new, never a part."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

from semc.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block ends without an error."""
    target = path.resolve()
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.tmp")
    try:
        if target.exists() and not target.is_file():
            # A device or pipe has no content to protect, and renaming over it would destroy it.
            with path.open("wb") as stream:
                yield stream
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from error


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as stream:
        stream.write(content)


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror}") from error


def sha256_of(path: Path) -> str:
    return hashlib.sha256(read_bytes(path)).hexdigest()


@cache
def code_fingerprint(folder: str = "") -> str:
    """A digest of semc's own code, so that an upgrade from git is never served what older code made."""
    root = Path(__file__).parent / folder
    files = sorted(os.path.join(base, name) for base, _, names in os.walk(root) for name in names)
    code = (Path(file).read_bytes() for file in files if file.endswith((".py", ".lark")))
    return hashlib.sha256(b"".join(code)).hexdigest()


def cache_home() -> Path:
    """The folder of everything that semc can rebuild: compiled constraints and machine code."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("SEMC_CACHE_DIR") or user_cache_path("semc"))
