"""Stored files, compressed or not, and the text in them."""

import gzip
import hashlib
import io
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from semc import limits
from semc.errors import InputError, Place
from semc.forks import no_fork
from semc.formats.names import COMPRESSIONS

_BLOCK_BYTES = 2**22


class Stored(NamedTuple):
    text: str  # every line ends in \n alone
    sha256: str  # of the bytes as stored


@contextmanager
def reading(file: str | Path) -> Iterator[None]:
    """Report a missing or damaged file as bad input."""
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{file}: cannot read: {getattr(error, 'strerror', None) or error}") from error


def through_codec(stream: BinaryIO, path: Path, mode: str = "rb") -> BinaryIO:
    """The stream, behind the compression that the path's suffix names, if any."""
    module = COMPRESSIONS.get(path.suffix.lower())
    if module is None:
        return stream
    if module == "gzip":  # by default it records the time, and the name of a temporary file
        return cast(BinaryIO, gzip.GzipFile("", mode, fileobj=stream, mtime=0))
    with no_fork():
        return import_module(module).open(stream, mode)


def as_stored(content: bytes, path: Path) -> bytes:
    """Under the compression that the path's suffix names, if any."""
    if path.suffix.lower() not in COMPRESSIONS:
        return content
    stored = io.BytesIO()
    with through_codec(stored, path, "wb") as stream:
        stream.write(content)
    return stored.getvalue()


def decode(content: bytes, file: str, first_line: int = 1) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = first_line + error.object.count(b"\n", 0, error.start)
        raise Place(file, line).error("this is not UTF-8 text: save the file as UTF-8") from error


def decoded_lines(content: bytes, file: str) -> Iterator[str]:
    return (decode(line, file, number) for number, line in enumerate(io.BytesIO(content), 1))


def read_stored(path: Path) -> Stored:
    if "\0" in str(path):
        raise InputError(f"{str(path)!r} cannot be the name of a file")
    with reading(path):
        with path.open("rb") as stream:
            stored = _read_bounded(stream, path)
        content = _read_bounded(through_codec(io.BytesIO(stored), path), path)
    return Stored(decode(content, str(path)), hashlib.sha256(stored).hexdigest())


def _read_bounded(stream: BinaryIO, path: Path) -> bytes:
    blocks, size = [], 0
    while block := stream.read(_BLOCK_BYTES):
        size += len(block)
        limits.FILE_BYTES.check(size, Place(str(path)))
        blocks.append(block)
    return b"".join(blocks)


def place_at(text: str, offset: int, file: str) -> Place:
    start = text.rfind("\n", 0, offset) + 1
    return Place(file, text.count("\n", 0, start) + 1, offset - start + 1, text[start:].partition("\n")[0])


def records(text: str) -> Iterator[tuple[int, list[str]]]:
    """The number and words of each line that is neither blank nor a `c` comment."""
    for number, line in enumerate(text.split("\n"), 1):
        words = line.split()
        if words and words[0][0] != "c":
            yield number, words
