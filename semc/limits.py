"""Sizes past which input is refused. docs/limits.md lists them for users."""

from typing import NamedTuple

from semc.errors import LimitError, Place


class Limit(NamedTuple):
    most: int
    what: str

    def check(self, amount: int, place: Place | None = None) -> None:
        if amount > self.most:
            cause = f"more than {self.most:,} {self.what}, which is the limit"
            raise LimitError(place.describe(cause) if place else cause)


VARIABLES = Limit(1_000_000, "variables")
CLAUSES = Limit(10_000_000, "clauses")
NESTING = Limit(200, "levels of nesting")
EXPANSION = Limit(2_000_000, "terms once arrays and generators are expanded")
INTEGER = Limit(2**60, "as an integer, or as the total of an inequality's coefficients")
DIGITS = Limit(20_000, "decimal digits in a number")
AUTOMATON_STATES = Limit(10_000, "states in the automaton of one pattern")
PICTURE_NODES = Limit(400, "nodes in a picture")
YAML_ALIASES = Limit(1_000_000, "values once YAML aliases are expanded")
FILE_BYTES = Limit(2**29, "bytes once decompressed")
CIRCUIT_EDGES = Limit(200_000_000, "circuit edges")
DIAGRAM_NODES = Limit(10_000_000, "decision nodes for one rule")
SPELT_TRANSITIONS = Limit(30_000, "transitions in an SDD or a search, where each needs a column")
RESULT_VALUES = Limit(2**31, "values in one result")
MINED_COLUMNS = Limit(10_000, "columns of labels to mine")
