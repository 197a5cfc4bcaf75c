"""Compiling and loading constraints."""

import logging
import os
from pathlib import Path
from typing import Any

from semc.artifact import is_artifact
from semc.artifact.file import Artifact
from semc.build.request import build_file, build_theory
from semc.build.worker import Budget
from semc.constraint import Constraint
from semc.errors import InputError
from semc.files import cache_home, read_bytes
from semc.logic.theory import Theory
from semc.options import Backend, Options

PathLike = str | os.PathLike[str]


def load(path: PathLike) -> Constraint:
    """Open an artifact."""
    return Constraint(Artifact(read_bytes(Path(path)), str(path)))


def compile(
    source: Any,
    *,
    variables: Any = None,
    backend: Backend = "auto",
    timeout: float | None = None,
    max_memory: int | None = None,
    allow_unsat: bool = False,
    ignore_header: bool = False,
    part_of: bool = False,
    cache: bool | PathLike = True,
) -> Constraint:
    """Compile a constraint file, a formula, a list of formulas, or a mapping from rule names to formulas.

    `variables` orders a formula's columns, or gives the count or names that a file lacks. `timeout` is
    in seconds and `max_memory` in bytes. `cache` applies to files: True, False or a folder.
    """
    budget = Budget(timeout, max_memory)
    if not isinstance(source, str | os.PathLike):
        built = build_theory(theory_from(source, variables), Options(backend, allow_unsat), budget)
        return Constraint(Artifact(built.data, "the formula"))
    options = Options(backend, allow_unsat, ignore_header, _names(variables), part_of)
    folder = cache_home() if cache is True else Path(cache) if cache else None
    built = build_file(Path(source), options, budget, folder)
    for note in built.notes:
        logging.getLogger("semc").warning("%s", note)
    return Constraint(Artifact(built.data, str(source)))


def constraint_from(source: Any) -> Constraint:
    """A constraint as it is, an artifact loaded, or a source compiled."""
    if isinstance(source, Constraint):
        return source
    return load(source) if is_artifact(source) else compile(source)


def theory_from(source: Any, variables: Any = None, options: Options | None = None) -> Theory:
    """The formula of a constraint, artifact, source file or Python formula, with nothing compiled."""
    if isinstance(source, Theory):
        return source
    if isinstance(source, Constraint) or is_artifact(source):
        return constraint_from(source).theory
    if isinstance(source, str | os.PathLike):
        from semc.formats.sources.read import read_source

        return read_source(Path(source), options or Options(variables=_names(variables))).theory
    from semc.logic.rules import theory_of

    return theory_of(source, variables)


def _names(variables: Any) -> int | tuple[str, ...] | None:
    if variables is None or isinstance(variables, int):
        return variables
    names = tuple(variables.replace(",", " ").split() if isinstance(variables, str) else variables)
    if not all(isinstance(name, str) for name in names):
        raise InputError("for a file, variables must be a count or a list of names")
    return names
