"""From a theory to its parts, each as large as the budget allows."""

import math
from bisect import bisect_left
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


class Plan(NamedTuple):
    parts: list[Part]
    helpers: Theory  # whose columns the parts speak of
    weakened: list[str]  # the rules of which the parts keep only some consequences
    is_complete: bool  # whether the parts together say all that the theory does


def plan_of(theory: Theory, part_edges: int, describe: Callable[[str], None]) -> Plan:
    variables = Variables(theory)
    compiler = PartCompiler(variables)
    cutter = Cutter(variables, compiler, part_edges)
    describe("cutting rules")
    pieces = list(cutter.fitting([_with_shown_variable(p, variables) for p in pieces_of(theory, variables)]))
    pieces = [_with_shown_variable(piece, variables) for piece in pieces]

    placed: list[tuple[Cluster, Part]] = []
    pieces_placed = 0
    most_columns = part_edges // _FEWEST_EDGES_PER_COLUMN
    for cluster in clustered([piece.scope for piece in pieces], most_columns):
        for own, part in _parts_of(cluster, pieces, compiler, variables, part_edges):
            placed.append((own, part))
            pieces_placed += len(own.pieces)
            describe(f"{len(placed):,} parts, with {pieces_placed / len(pieces):.0%} of the rules")
    placed.sort(key=lambda pair: min(pair[0].pieces))
    untied = _sharing_hidden([cluster for cluster, _ in placed], pieces, variables)
    weakened = list(dict.fromkeys([*cutter.weakened, *untied]))
    return Plan([part for _, part in placed], variables.with_helpers(), weakened, is_complete=not weakened)


def _sharing_hidden(clusters: list[Cluster], pieces: list[Piece], variables: Variables) -> list[str]:
    """The rules with a hidden variable that is in several parts, each of which chooses its own value."""
    holders = Counter(number for cluster in clusters for number in cluster.scope)
    shared = {number for number, count in holders.items() if count > 1 and variables.wholes[number].is_hidden}
    return [piece.rule for piece in pieces if not shared.isdisjoint(piece.scope)]


def _with_shown_variable(piece: Piece, variables: Variables) -> Piece:
    """A circuit needs an output, so a piece with only hidden variables, or none, borrows the first."""
    is_shown = any(not variables.wholes[number].is_hidden for number in piece.scope)
    return piece if is_shown else piece._replace(scope=piece.scope | {variables.first_output})


def _parts_of(
    top: Cluster, pieces: list[Piece], compiler: PartCompiler, variables: Variables, part_edges: int
) -> Iterator[tuple[Cluster, Part]]:
    """The largest clusters that fit. Bisection finds each, since an attempt that fails is the dearest."""

    def attempt(cluster: Cluster) -> Part | None:
        if cluster.sides and _FEWEST_EDGES_PER_COLUMN * variables.columns(cluster.scope) > part_edges:
            return None
        own = [pieces[index] for index in sorted(cluster.pieces)]
        return compiler.attempt(own, part_edges if cluster.sides else math.inf)

    stack = [top]
    while stack:
        lineage = stack.pop().lineage()
        depth = 0
        if (part := attempt(lineage[0])) is None:
            depth = bisect_left(
                lineage, True, 1, len(lineage) - 1, key=lambda each: attempt(each) is not None
            )
            depth = min(depth, len(lineage) - 1)
            if (part := attempt(lineage[depth])) is None:
                raise LimitError(f"{pieces[lineage[depth].pieces[0]].rule} is too large, and cannot be cut")
        yield lineage[depth], part
        stack += [cluster.sides[1] for cluster in lineage[:depth]]
