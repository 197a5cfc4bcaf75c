"""Where semc keeps what it can rebuild, and how it tells that its own code has changed."""

import hashlib
import os
from functools import cache
from pathlib import Path

from semc.forks import no_fork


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


@cache
def code_fingerprint(folder: str = "") -> str:
    """A digest of semc's own code, so that an upgrade from git is never served what older code made."""
    root = Path(__file__).parent / folder
    files = sorted(os.path.join(base, name) for base, _, names in os.walk(root) for name in names)
    code = (Path(file).read_bytes() for file in files if file.endswith((".py", ".lark")))
    return hashlib.sha256(b"".join(code)).hexdigest()
