"""The options that decide an artifact's bytes."""

from dataclasses import dataclass
from typing import Literal, get_args

from semc.errors import InputError

Backend = Literal["auto", "sdd", "shannon", "best"]
BACKENDS: tuple[str, ...] = get_args(Backend)


@dataclass(frozen=True)
class Options:
    backend: Backend = "auto"
    allow_unsat: bool = False
    ignore_header: bool = False  # accept a DIMACS file with fewer clauses than its header declares
    variables: int | tuple[str, ...] | None = None  # a count or names, for a file that lacks them
    part_of: bool = False  # in OBO, a class implies what it is part of, too

    def __post_init__(self) -> None:
        if self.backend not in BACKENDS:
            raise InputError(f"unknown back end {self.backend!r}: choose from {', '.join(BACKENDS)}")
