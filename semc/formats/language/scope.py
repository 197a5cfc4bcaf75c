"""What the formulas of one file can name."""

from typing import Any, NamedTuple

from semc.errors import InputError, suggestion
from semc.logic.formula import Formula, Graph

Bindings = dict[str, Any]


class HierarchyCall(NamedTuple):
    file: str
    keywords: tuple[tuple[str, str | int | bool], ...]


class Scope:
    def __init__(self) -> None:
        self.names: Bindings = {}  # variables, arrays and graphs
        self.has_choices = False  # whether any variable has several values
        self.value_names: set[str] = set()  # of every variable with named values
        self.hierarchies: dict[HierarchyCall, Formula] = {}
        self._directions: dict[Graph, bool] = {}  # in which rules have read the named graphs that state none

    def bind(self, name: str, value: Any) -> None:
        if self.names.setdefault(name, value) is not value:
            raise InputError(f"{name!r} is declared twice")

    def undeclared(self, name: str, bound: Bindings) -> str:
        """It can only be the name of a value."""
        if name not in self.value_names:
            whole = (known for known in self.names if not known.endswith("]"))
            hint = suggestion(name[:200], [*whole, *bound, *self.value_names, "true", "false"])
            raise InputError(f"unknown name {name!r}{hint or '; it is not declared'}")
        return name

    def read_one_way(self, graph: Graph, directed: bool) -> None:
        if self._directions.setdefault(graph, directed) != directed:
            raise InputError(
                "one rule reads this graph as directed and another as undirected: declare it twice under "
                "'graphs', as {edges: ..., directed: true} and as {edges: ..., directed: false}"
            )
