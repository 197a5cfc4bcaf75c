"""Writing files so that a reader sees the old content or the new, never a part."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from semc.errors import InputError

_ANYONE_WRITES = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_MOST_LINKS = 40


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path`, with its permissions, once the block ends without an error.

    A device or pipe is written to directly: it has no content to protect, and renaming would destroy it.
    """
    check_writable(path)
    with _writing(path):
        if (descriptor := descriptor_named(path)) is not None:
            # Opening it again by name would empty a file that the shell opened for appending.
            with open(descriptor, "wb", closefd=False) as stream:
                yield stream
        else:
            with path.open("wb") if is_stream(path) else _draft_of(Path(os.path.realpath(path))) as stream:
                yield stream


def check_writable(path: Path) -> None:
    """Renaming needs no permission on the file that it replaces, so that is checked here."""
    with _writing(path), suppress(FileNotFoundError):
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            raise InputError(f"{path}: cannot write: it is a folder")
        if not is_stream(path) and not (mode & _ANYONE_WRITES and os.access(path, os.W_OK)):
            raise InputError(f"{path}: cannot write: the file is read-only")


def is_stream(path: Path) -> bool:
    """Whether this is a device, a pipe or an open descriptor, and so can only be written in order."""
    is_special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return is_special or descriptor_named(path) is not None


def descriptor_named(path: Path) -> int | None:
    """The descriptor of this process that a name such as /dev/stdout or /dev/fd/3 stands for."""
    descriptors = os.path.realpath("/dev/fd")
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == descriptors:
            return int(path.name)
        if not os.path.islink(path):
            break
        path = path.parent / path.readlink()
    return None


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # the reader has seen enough, which is no fault of the file's
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror or error}") from error


@contextmanager
def _draft_of(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.tmp")
    target.parent.mkdir(parents=True, exist_ok=True)
    old = target.stat() if target.exists() else None
    # Private from the start, since whoever opens the draft now could read all that follows.
    opener = partial(os.open, mode=0o600 if old else 0o666)
    try:
        with open(draft, "xb", opener=opener) as stream:
            if old:
                _take_permissions(draft, old)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _take_permissions(draft: Path, old: os.stat_result) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):  # only a member may set the group, and only root the owner
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    if stat.S_IMODE(draft.stat().st_mode) != stat.S_IMODE(old.st_mode):  # some file systems have one mode
        draft.chmod(stat.S_IMODE(old.st_mode))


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
