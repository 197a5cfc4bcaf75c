"""From a theory to its parts, each as large as the budget allows."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from semc.errors import LimitError
from semc.logic.theory import Theory
from semc.split.clusters import Cluster, clustered
from semc.split.cutting import Cutter
from semc.split.parts import Part, PartCompiler
from semc.split.pieces import Piece, pieces_of
from semc.split.variables import Variables

_FEWEST_EDGES_PER_COLUMN = 8  # a part with fewer says next to nothing
_FIRST_GUESS = 64  # at the variables of a part


class Plan(NamedTuple):
    parts: list[Part]
    helpers: Theory  # whose columns the parts speak of
    weakened: list[str]  # the rules of which the parts keep only some consequences


def plan_of(theory: Theory, part_edges: int, describe: Callable[[str], None]) -> Plan:
    variables = Variables(theory)
    compiler = PartCompiler(variables)
    cutter = Cutter(variables, compiler, part_edges)
    describe("cutting rules")
    pieces = list(cutter.fitting([_with_shown_variable(p, variables) for p in pieces_of(theory, variables)]))
    pieces = [_with_shown_variable(piece, variables) for piece in pieces]

    placed: list[tuple[Cluster, Part]] = []
    packer, pieces_placed = _Packer(pieces, compiler, variables, part_edges), 0
    most_columns = part_edges // _FEWEST_EDGES_PER_COLUMN
    for cluster in clustered([piece.scope for piece in pieces], most_columns):
        for own, part in packer.parts_of(cluster):
            placed.append((own, part))
            pieces_placed += len(own.pieces)
            describe(f"{len(placed):,} parts, with {pieces_placed / len(pieces):.0%} of the rules")
    placed.sort(key=lambda pair: min(pair[0].pieces))
    untied = _sharing_hidden([cluster for cluster, _ in placed], pieces, variables)
    weakened = list(dict.fromkeys([*cutter.weakened, *untied]))
    return Plan([part for _, part in placed], variables.with_helpers(), weakened)


def _sharing_hidden(clusters: list[Cluster], pieces: list[Piece], variables: Variables) -> list[str]:
    """The rules with a hidden variable that is in several parts, each of which chooses its own value."""
    holders = Counter(number for cluster in clusters for number in cluster.scope)
    shared = {number for number, count in holders.items() if count > 1 and variables.wholes[number].is_hidden}
    return [piece.rule for piece in pieces if not shared.isdisjoint(piece.scope)]


def _with_shown_variable(piece: Piece, variables: Variables) -> Piece:
    """A circuit needs an output, so a piece with only hidden variables, or none, borrows the first."""
    is_shown = any(not variables.wholes[number].is_hidden for number in piece.scope)
    return piece if is_shown else piece._replace(scope=piece.scope | {variables.first_output})


class _Packer:
    """Finds the largest clusters that fit. Failures are the dearest attempts, so each guides the next."""

    def __init__(
        self, pieces: list[Piece], compiler: PartCompiler, variables: Variables, part_edges: int
    ) -> None:
        self._pieces, self._compiler = pieces, compiler
        self._variables, self._part_edges = variables, part_edges
        self._holders = Counter(number for piece in pieces for number in piece.scope)
        self._likely_variables = _FIRST_GUESS  # of the next part

    def parts_of(self, top: Cluster) -> Iterator[tuple[Cluster, Part]]:
        # One that shares no variable is exact if it fits, and it may fit though its halves do not.
        if top.sides and self._stands_alone(top) and (part := self._attempt(top)):
            yield top, part
            return
        stack = [top]
        while stack:
            lineage = stack.pop().lineage()
            depth, part = self._first_fitting(lineage)
            yield lineage[depth], part
            if depth:
                self._likely_variables = len(lineage[depth].scope)
            stack += [cluster.sides[1] for cluster in lineage[:depth]]

    def _stands_alone(self, cluster: Cluster) -> bool:
        own = sum(len(self._pieces[index].scope) for index in cluster.pieces)
        return own == sum(self._holders[number] for number in cluster.scope)

    def _first_fitting(self, lineage: list[Cluster]) -> tuple[int, Part]:
        """By bisection. A larger cluster seldom takes less for each variable, so some need no attempt."""

        def larger_than(variables: float) -> int:
            return sum(len(cluster.scope) > variables for cluster in lineage[:-1])

        fails, fits, found = -1, len(lineage), None
        depth = larger_than(self._likely_variables)
        while fails + 1 < fits:
            if part := self._attempt(lineage[depth], like=found):
                fits, found = depth, part
                most_variables = len(lineage[depth].scope) * part.room_to_grow(self._part_edges)
                fails = max(fails, larger_than(most_variables) - 1)
            else:
                fails = depth
            depth = (fails + fits) // 2
        if found is None:
            raise LimitError(f"{self._pieces[lineage[-1].pieces[0]].rule} is too large, and cannot be cut")
        return fits, found

    def _attempt(self, cluster: Cluster, like: Part | None = None) -> Part | None:
        most_edges = self._part_edges if cluster.sides else math.inf
        if _FEWEST_EDGES_PER_COLUMN * self._variables.columns(cluster.scope) > most_edges:
            return None
        own = [self._pieces[index] for index in sorted(cluster.pieces)]
        return self._compiler.attempt(own, most_edges, like)
