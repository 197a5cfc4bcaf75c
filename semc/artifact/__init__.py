"""The versioned file, and the cache of such files."""

import os
from pathlib import Path

SUFFIX = ".semc"


def is_artifact(source: object) -> bool:
    """Whether this is the path of an artifact, and not of a source."""
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == SUFFIX
