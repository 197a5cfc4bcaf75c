"""Where semc keeps what it can rebuild, and how it tells that its own code has changed."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from semc.errors import SemcError
from semc.files import write_atomically
from semc.forks import no_fork

_DIGEST_BYTES = hashlib.sha256().digest_size


def cache_home() -> Path | None:
    """The folder of compiled constraints and machine code. A user with no home folder has none."""
    if chosen := os.environ.get("SEMC_CACHE_DIR"):
        return Path(chosen)
    with no_fork():
        from platformdirs import user_cache_path

        try:
            folder = user_cache_path("semc")
        except RuntimeError:
            return None
    return folder if folder.is_absolute() else None  # older versions of platformdirs leave the `~` in


def cached_bytes(folder: str, key: object) -> bytes | None:
    """`key` is all that decides them. A damaged entry counts as missing."""
    with suppress(OSError):
        stored = path.read_bytes() if (path := _entry(folder, key)) else b""
        if stored[:_DIGEST_BYTES] == hashlib.sha256(stored[_DIGEST_BYTES:]).digest():
            return stored[_DIGEST_BYTES:]
    return None


def keep_bytes(folder: str, key: object, content: bytes) -> None:
    """With nowhere to keep them, the next run makes them again."""
    if path := _entry(folder, key):
        with suppress(SemcError):
            write_atomically(path, hashlib.sha256(content).digest() + content)


def _entry(folder: str, key: object) -> Path | None:
    home = cache_home()
    return home and home / folder / hashlib.sha256(repr(key).encode()).hexdigest()


@cache
def code_fingerprint(folder: str = "") -> str:
    """A digest of semc's own code, so that an upgrade from git is never served what older code made."""
    root = Path(__file__).parent / folder
    files = sorted(os.path.join(base, name) for base, _, names in os.walk(root) for name in names)
    code = (Path(file).read_bytes() for file in files if file.endswith((".py", ".lark")))
    return hashlib.sha256(b"".join(code)).hexdigest()
