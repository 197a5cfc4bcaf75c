"""The options that decide an artifact's bytes, and the solver's limit on work."""

import math
from dataclasses import asdict, dataclass, fields
from numbers import Real
from typing import Any, Literal, get_args

from semc.errors import InputError
from semc.formats.tables.options import separator_named

Backend = Literal["auto", "sdd", "shannon", "best"]
BACKENDS: tuple[str, ...] = get_args(Backend)
HierarchyLayout = Literal["edges", "paths", "levels"]
HIERARCHY_LAYOUTS: tuple[str, ...] = get_args(HierarchyLayout)

WHOLE_WORK, PART_EDGES = 10.0, 20_000  # the budgets of a split, unless others are given
DEFAULT_WORK = 1.0  # for each row, in CP-SAT's deterministic units, of which one takes about a second
_SPLIT_BUDGETS = ("whole_work", "part_edges")
SPLIT_OPTIONS = ("split", *_SPLIT_BUDGETS)

COMPILER_OPTIONS = ("backend", "allow_unsat", *SPLIT_OPTIONS)  # the others say how to read a file
TABLE_OPTIONS = ("layout", "child_column", "parent_column", "header", "separator", "path_separator")


@dataclass(frozen=True)
class Options:
    backend: Backend = "auto"
    allow_unsat: bool = False
    ignore_header: bool = False  # accept a file that is shorter than its header declares
    variables: int | tuple[str, ...] | None = None  # the columns' count, or their names in order
    part_of: bool = False  # in OBO, a class implies what it is part of, too
    split: bool = False  # compile in parts if the whole does not fit
    whole_work: float | None = None  # in millions of steps: what the whole may take before it is split
    part_edges: int | None = None  # the size up to which parts are joined
    # From here on, None leaves it to the file.
    project: bool | None = None  # whether a DIMACS file's set of variables is a projection
    layout: HierarchyLayout | None = None
    child_column: str | int | None = None  # its name in the header, or its number from 1
    parent_column: str | int | None = None
    header: bool | None = None
    separator: str | None = None  # between cells
    path_separator: str | None = None  # between the classes of a path

    def __post_init__(self) -> None:
        if self.backend not in BACKENDS:
            raise InputError(f"unknown back end {self.backend!r}: choose from {', '.join(BACKENDS)}")
        if self.layout is not None and self.layout not in HIERARCHY_LAYOUTS:
            raise InputError(f"unknown layout {self.layout!r}: choose from {', '.join(HIERARCHY_LAYOUTS)}")
        for name in ("allow_unsat", "split", "ignore_header", "part_of", "project", "header"):
            # pandas' `header=0` says that there is one, so a number is not taken for a truth value.
            if not isinstance(value := getattr(self, name), bool | None):
                raise InputError(f"{name} is true or false, and this is {value!r}")
        for name, kind in zip(_SPLIT_BUDGETS, (float, int), strict=True):
            if (value := getattr(self, name)) is None:
                continue
            if not self.split:
                raise InputError(f"{flag(name, self)} is a budget of --split, and means nothing without it")
            if kind(_amount(name, value)) != float(value):
                raise InputError(f"{name} is a whole number, and this is {value!r}")
            object.__setattr__(self, name, kind(value))
        if self.split and self.backend not in ("auto", "shannon"):
            raise InputError(
                f"--backend {self.backend} cannot go with --split, whose parts the Shannon back end compiles"
            )
        for name in ("child_column", "parent_column"):
            if isinstance(value := getattr(self, name), bool) or not isinstance(value, str | int | None):
                raise InputError(f"{name} is a column's name, or its number from 1, and this is {value!r}")
        if self.path_separator is not None and not (
            isinstance(self.path_separator, str) and self.path_separator
        ):
            raise InputError(f"path_separator is text, such as '>', and this is {self.path_separator!r}")
        if self.separator is not None:
            object.__setattr__(self, "separator", separator_named(str(self.separator)))

    def for_reading(self) -> list[str]:
        """The names of the options that are set, and say how to read a file."""
        return [
            field.name
            for field in fields(self)
            if field.name not in COMPILER_OPTIONS and getattr(self, field.name) != field.default
        ]

    def recorded(self) -> dict[str, Any]:
        """What a header holds. Options left to the file are left out, so a new one makes nothing stale."""
        fields = asdict(self) | {"split": self.split or None}
        return {name: value for name, value in fields.items() if value is not None or name == "variables"}


def solver_work(work: float | None) -> float:
    return DEFAULT_WORK if work is None else _amount("work", work)


def _amount(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{name} must be a finite number from 0, not {value!r}")
    return float(value)


def flag(name: str, options: Options) -> str:
    """How the command line spells an option that is set."""
    return ("--no-" if getattr(options, name) is False else "--") + name.replace("_", "-")
