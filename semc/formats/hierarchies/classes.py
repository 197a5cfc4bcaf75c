"""A class hierarchy, as every reader builds it."""

from collections import deque

from semc import limits
from semc.errors import Place
from semc.forks import cached_property
from semc.formats.notes import counted
from semc.logic.graphs import cycle_cause, find_cycle

_TOP_CLASSES_SHOWN = 3
_LONGEST_NAME_SHOWN = 40


class Hierarchy:
    def __init__(self, file: str, read_as: str = "") -> None:
        self.file = file
        self.read_as = read_as  # what the reader took the file to be, where it had a choice
        self.classes: dict[str, int] = {}  # name -> column
        self.edges: dict[tuple[int, int], int] = {}  # (child, parent) -> line
        self.notes: list[str] = []

    def add_class(self, name: str) -> int:
        return self.classes.setdefault(name, len(self.classes))

    def add_edge(self, child: str, parent: str, line: int) -> None:
        if child == parent:
            raise Place(self.file, line).error(f"{child!r} is its own parent; a top class has none")
        self.edges.setdefault((self.add_class(child), self.add_class(parent)), line)

    def note(self, text: str, line: int = 0) -> None:
        self.notes.append(Place(self.file, line).describe(text))

    def parents(self) -> list[list[int]]:
        """For each class, those directly above it."""
        parents: list[list[int]] = [[] for _ in self.classes]
        for child, parent in self.edges:
            parents[child].append(parent)
        return parents

    def check(self) -> None:
        if not self.classes:
            raise Place(self.file).error("the file has no classes")
        limits.VARIABLES.check(len(self.classes), Place(self.file))
        limits.CLAUSES.check(len(self.edges), Place(self.file))
        if not all(self._depths):
            cycle, names = find_cycle(self.edges), list(self.classes)
            place = Place(self.file, self.edges[cycle[0], cycle[1]])
            raise place.error(cycle_cause([names[member] for member in cycle]))

    def summary(self) -> str:
        """One line, by which a reader can tell a misread file."""
        tops = [name for name, depth in zip(self.classes, self._depths, strict=True) if depth == 1]
        shown = [name[:_LONGEST_NAME_SHOWN] for name in tops[:_TOP_CLASSES_SHOWN]]
        if len(tops) > len(shown):
            shown.append("...")
        parts = [
            counted(len(self.classes), "class", "classes"),
            counted(len(self.edges), "link"),
            f"{counted(len(tops), 'top class', 'top classes')} ({', '.join(shown)})",
            f"depth {max(self._depths):,}",
        ]
        return ", ".join(parts) + (f"; read as {self.read_as}" if self.read_as else "")

    @cached_property
    def _depths(self) -> list[int]:
        """Once all is read: 1 for a top class, and 0 for one on or below a cycle."""
        children: list[list[int]] = [[] for _ in self.classes]
        parents_left = [0] * len(children)
        for child, parent in self.edges:
            children[parent].append(child)
            parents_left[child] += 1
        depths = [int(not left) for left in parents_left]
        waiting = deque(member for member, depth in enumerate(depths) if depth)
        while waiting:  # shallow classes come first, so a child's last parent is its deepest
            for child in children[parent := waiting.popleft()]:
                parents_left[child] -= 1
                if not parents_left[child]:
                    depths[child] = depths[parent] + 1
                    waiting.append(child)
        return depths
