"""A class hierarchy, as the readers of ARFF, OBO and CSV files build it."""

from semc import limits
from semc.errors import Place
from semc.logic.graphs import cycle_cause, find_cycle


class Hierarchy:
    def __init__(self, file: str) -> None:
        self.file = file
        self.classes: dict[str, int] = {}  # name -> column
        self.edges: dict[tuple[int, int], int] = {}  # (child, parent) -> line
        self.notes: list[str] = []

    def add_class(self, name: str) -> int:
        return self.classes.setdefault(name, len(self.classes))

    def add_edge(self, child: str, parent: str, line: int) -> None:
        self.edges.setdefault((self.add_class(child), self.add_class(parent)), line)

    def check(self) -> None:
        if not self.classes:
            raise Place(self.file).error("the file has no classes")
        limits.VARIABLES.check(len(self.classes), Place(self.file))
        limits.CLAUSES.check(len(self.edges), Place(self.file))
        if cycle := find_cycle(self.edges):
            names = list(self.classes)
            place = Place(self.file, self.edges[cycle[0], cycle[1]])
            raise place.error(cycle_cause([names[member] for member in cycle]))
