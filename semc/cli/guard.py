"""No output of a command replaces one of its inputs, or another output, under any name.

A parameter of type `INPUT` or `OUTPUT` is checked as the command line is parsed. A command reports the
files that it learns of later, such as those that a source includes, to `command_files()`.
"""

import os
import stat
import sys
import threading
from pathlib import Path
from typing import IO, Any

import click

from semc.errors import InputError
from semc.files import check_writable, descriptor_named

DASH = Path("-")  # standard input or output

Identity = tuple[int, int] | str  # a file's device and inode, or the real path of one that is yet to be made


class CommandFiles:
    def __init__(self) -> None:
        self._inputs: dict[Identity, str] = {}
        self._outputs: dict[Identity, str] = {}
        self._standard_output = _stream_identity(sys.stdout)
        self._lock = threading.Lock()

    def reads(self, *paths: Path) -> None:
        for path in paths:
            identity = _stream_identity(sys.stdin) if path == DASH else _identity(path)
            if identity is None:
                continue
            name = "on standard input" if path == DASH else str(path)
            if identity == self._standard_output:
                raise _replaces_input("standard output", name)
            with self._lock:
                if identity in self._outputs:
                    raise _replaces_input(self._outputs[identity], name)
                self._inputs[identity] = name

    def writes(self, *paths: Path) -> None:
        for path in paths:
            if path == DASH:
                continue
            identity = _identity(path)
            with self._lock:
                if identity in self._inputs:
                    raise _replaces_input(str(path), self._inputs[identity])
                if identity in self._outputs:
                    raise InputError(
                        f"the outputs {self._outputs[identity]} and {path} are one file: name another"
                    )
                if identity is not None:
                    self._outputs[identity] = str(path)
            check_writable(path)


def command_files() -> CommandFiles:
    """Those of the running command."""
    return click.get_current_context().meta.setdefault("semc.files", CommandFiles())


def is_standard_output(path: Path | None) -> bool:
    """Whether what a command prints would land in this output too."""
    if path is None:
        return False
    if path == DASH or descriptor_named(path) == 1:
        return True
    return (identity := _identity(path)) is not None and identity == _stream_identity(sys.stdout)


def refuse_shared_output(path: Path | None, as_json: bool) -> None:
    if as_json and is_standard_output(path):
        raise InputError(f"{path} and --json both write to standard output")


class _Input(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(value)
        command_files().reads(path)
        return path


class _Output(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(value)
        command_files().writes(path)
        return path


INPUT, OUTPUT = _Input(), _Output()


def _replaces_input(output: str, source: str) -> InputError:
    return InputError(f"{output} would overwrite the input {source}: name another output")


def _identity(path: Path) -> Identity | None:
    # A folder that is yet to be made leads to a file too, as in `new/../a.csv`.
    real = os.path.realpath(path)
    for name in (path, real):
        try:
            return _file_identity(os.stat(name))
        except OSError:
            continue
    return os.path.normcase(real)


def _stream_identity(stream: IO[Any] | None) -> Identity | None:
    try:
        return _file_identity(os.fstat(stream.fileno())) if stream else None
    except (OSError, ValueError):  # it is closed, or is no file
        return None


def _file_identity(status: os.stat_result) -> Identity | None:
    """None for a terminal, /dev/null and the like, which can be read and written at once."""
    holds_data = stat.S_ISREG(status.st_mode) or stat.S_ISFIFO(status.st_mode) or stat.S_ISBLK(status.st_mode)
    return (status.st_dev, status.st_ino) if holds_data else None
