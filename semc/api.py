"""Compiling and loading constraints."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

from semc.artifact import is_artifact
from semc.artifact.file import Artifact
from semc.build.request import build_file, build_theory
from semc.build.worker import Budget
from semc.caches import cache_home
from semc.constraint import Constraint
from semc.errors import InputError
from semc.files import read_bytes
from semc.forks import no_fork
from semc.formats.applicable import refuse_inapplicable
from semc.formats.notes import log_notes
from semc.logic.theory import Theory
from semc.options import Backend, HierarchyLayout, Options

PathLike = str | os.PathLike[str]


def load(path: PathLike) -> Constraint:
    """Open an artifact."""
    return Constraint(Artifact(read_bytes(Path(path)), str(path)))


def compile(
    source: Any,
    *,
    variables: Any = None,
    derived: Any = None,
    hidden: Any = None,
    scores: Mapping[str, Any] | None = None,
    backend: Backend = "auto",
    timeout: float | None = None,
    max_memory: int | None = None,
    allow_unsat: bool = False,
    split: bool = False,
    whole_work: float | None = None,
    part_edges: int | None = None,
    ignore_header: bool = False,
    part_of: bool = False,
    project: bool | None = None,
    layout: HierarchyLayout | None = None,
    child_column: str | int | None = None,
    parent_column: str | int | None = None,
    header: bool | None = None,
    separator: str | None = None,
    path_separator: str | None = None,
    cache: bool | PathLike = True,
) -> Constraint:
    """Compile a constraint file, a formula, a list of formulas, or a mapping from rule names to formulas.

    `variables` orders the columns, or gives the count or names that a file lacks. `timeout` is in seconds
    and `max_memory` in bytes. `cache` applies to files: True, False or a folder. The options from
    `ignore_header` to `path_separator` say how to read a file, as those of `semc compile` do.
    For formulas, `derived` and `hidden` list variables that get no logit, and `scores` names each score.
    With `split`, a constraint that takes more than `whole_work` million steps is compiled in parts of up to
    `part_edges` edges, and is then not `exact`.
    """
    budget = Budget(timeout, max_memory)
    options = Options(
        backend=backend,
        allow_unsat=allow_unsat,
        split=split,
        whole_work=whole_work,
        part_edges=part_edges,
        ignore_header=ignore_header,
        part_of=part_of,
        project=project,
        layout=layout,
        child_column=child_column,
        parent_column=parent_column,
        header=header,
        separator=separator,
        path_separator=path_separator,
    )
    if not isinstance(source, str | os.PathLike):
        refuse_inapplicable([], options, "the formula")
        theory = theory_from(source, variables, derived=derived, hidden=hidden, scores=scores)
        built = build_theory(theory, options, budget)
        log_notes(built.notes)
        return Constraint(Artifact(built.data, "the formula"))
    _refuse_formula_options(derived, hidden, scores)
    options = replace(options, variables=_count_or_names(variables))
    folder = cache_home() if cache is True else Path(cache) if cache else None
    built = build_file(Path(source), options, budget, folder)
    log_notes(built.notes)
    return Constraint(Artifact(built.data, str(source)))


def constraint_from(source: Any) -> Constraint:
    """A constraint as it is, an artifact loaded, or a source compiled."""
    if isinstance(source, Constraint):
        return source
    return load(source) if is_artifact(source) else compile(source)


def theory_from(
    source: Any,
    variables: Any = None,
    options: Options | None = None,
    *,
    derived: Any = None,
    hidden: Any = None,
    scores: Mapping[str, Any] | None = None,
) -> Theory:
    """The formula of a constraint, artifact, source file or Python formula, with nothing compiled."""
    if isinstance(source, Theory | Constraint | str | os.PathLike):
        _refuse_formula_options(derived, hidden, scores)
    if isinstance(source, Theory | Constraint) or is_artifact(source):
        if variables is not None:
            raise InputError("a compiled constraint keeps its columns: give `variables` with its source")
        return source if isinstance(source, Theory) else constraint_from(source).theory
    if not isinstance(source, str | os.PathLike):
        with no_fork():
            from semc.logic.notes import length_notes
            from semc.logic.rules import theory_of
        theory = theory_of(source, variables, derived, hidden, scores)
        log_notes(length_notes(theory))
        return theory
    with no_fork():
        from semc.formats.sources.read import read_source
    found = read_source(Path(source), options or Options(variables=_count_or_names(variables)))
    log_notes(found.notes)
    return found.theory


def _refuse_formula_options(*options: Any) -> None:
    if any(option is not None for option in options):
        raise InputError(
            "`derived`, `hidden` and `scores` go with formulas; a YAML file has keys of these names"
        )


def _count_or_names(variables: Any) -> int | tuple[str, ...] | None:
    if variables is None:
        return None
    if isinstance(variables, Integral):
        return int(variables)
    if isinstance(variables, str):
        return tuple(variables.replace(",", " ").split())
    if isinstance(variables, Iterable) and not isinstance(variables, set | frozenset):
        names = tuple(variables)
        if all(isinstance(name, str) for name in names):
            return tuple(map(str, names))
    raise InputError("for a file, variables must be a count or a list of names")
