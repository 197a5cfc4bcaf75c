"""Cutting inside a piece that is too large to be a part.

Connectives are cut exactly, with a helper for each large formula under them. A graph rule and a sum give way
to weaker rules. So the whole constraint implies every piece, whatever has been cut.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

from semc.errors import LimitError
from semc.logic.formula import (
    TRUE,
    And,
    Formula,
    Iff,
    Implies,
    Linear,
    Not,
    Or,
    Variable,
    conjuncts,
    fold,
    negation,
)
from semc.logic.graph_rules import Connected, GraphRule, NodePath, Region, SimplePath, SpanningTree
from semc.logic.structured import Arithmetic, Structured
from semc.split.bands import Bands
from semc.split.flows import as_flow
from semc.split.parts import PartCompiler
from semc.split.pieces import Piece
from semc.split.sums import coarsened
from semc.split.variables import Scope, Variables

_FEW_STATES = 2**12  # whatever is said of so few fits a part
_LONE_PIECE_SHARE = 16  # cutting inside a piece loses more than cutting between two, so one may be larger
_EDGES_PER_COLUMN = 100  # no cut would make a piece cheaper that is as narrow as this
_WIDEST_BAND = 12  # in layers
_BAND_SHARE = 4  # less than a lone piece's, since a rule has many bands


class Cutter:
    def __init__(self, variables: Variables, compiler: PartCompiler, part_edges: int) -> None:
        self._variables, self._compiler, self._part_edges = variables, compiler, part_edges
        self.weakened: dict[str, None] = {}  # the rules that say more than their pieces do
        self._final: dict[int, Formula] = {}  # by id: coarse sums, which must not be cut again

    def fitting(self, pieces: Sequence[Piece]) -> Iterator[Piece]:
        stack = list(reversed(pieces))
        while stack:
            piece = stack.pop()
            if self._fits(piece, _LONE_PIECE_SHARE * self._part_edges):
                yield piece
            else:
                stack += reversed(self._smaller(piece))

    def _fits(self, piece: Piece, most_edges: int) -> bool:
        if self._is_small(piece.scope) or id(piece.formula) in self._final:
            return True
        narrow = _EDGES_PER_COLUMN * self._variables.columns(piece.scope)
        return self._compiler.attempt([piece], max(narrow, most_edges)) is not None

    def _is_small(self, scope: Scope) -> bool:
        sizes = (max(2, self._variables.columns([number])) for number in scope)
        return len(scope) <= 1 or sum(map(math.log2, sizes)) <= math.log2(_FEW_STATES)

    def _smaller(self, piece: Piece) -> list[Piece]:
        definitions: list[Formula] = []
        if piece.weight is None:
            formulas = self._implied(piece.formula, definitions, piece.rule)
        else:
            formulas = [self._named(piece.formula, definitions)]
        scope = self._variables.scope
        smaller = [Piece(each, scope([each]), piece.rule) for each in definitions]
        return smaller + [Piece(each, scope([each]), piece.rule, piece.weight) for each in formulas]

    def _implied(self, formula: Formula, definitions: list[Formula], rule: str) -> list[Formula]:
        """Smaller formulas. The definitions of their helpers hold whether or not the formula does."""
        guards, formula = self._unguarded(formula)
        if isinstance(formula, And):
            return _guarded(guards, conjuncts(formula))
        if (flat := self._flattened(formula, definitions)) is not formula:
            return _guarded(guards, [flat])
        if isinstance(formula, Iff):
            left, right = formula.args
            return _guarded(guards, [Or([negation(left), right]), Or([left, negation(right)])])

        self.weakened[rule] = None
        if isinstance(formula, GraphRule):
            return self._of_graph_rule(formula, guards, definitions, rule)
        coarse = _guarded(guards, self._coarser(formula, definitions))
        self._final |= {id(each): each for each in coarse}
        return coarse

    def _of_graph_rule(
        self, formula: GraphRule, guards: list[Formula], definitions: list[Formula], rule: str
    ) -> list[Formula]:
        """A flow, or else bands, or else conditions on a few nodes each."""
        # Under a guard that holds, nothing would determine a flow's helpers.
        if isinstance(formula, SimplePath | NodePath | SpanningTree) and not guards:
            with suppress(LimitError):  # the graph is too large to define them
                return as_flow(formula, self._variables)
        if isinstance(formula, SpanningTree | Connected | Region):
            bands = Bands(formula, self._variables)
            if widest := self._widest_fitting(bands, guards, rule):
                definitions += bands.definitions
                cycles = [each for _, each in formula.no_short_cycles() if each is not TRUE]
                return widest + _guarded(guards, [*cycles, *formula.meaning().conditions])
        return _guarded(guards, formula.implied())

    def _widest_fitting(self, bands: Bands, guards: list[Formula], rule: str) -> list[Formula]:
        """Nothing, if even single layers are too large."""
        widest: list[Formula] = []
        for width in range(1, _WIDEST_BAND + 1):
            wider = _guarded(guards, bands.of_width(width))
            pieces = [Piece(band, self._variables.scope([band]), rule) for band in wider]
            pieces.sort(key=lambda piece: -len(piece.scope))
            if not all(self._fits(piece, _BAND_SHARE * self._part_edges) for piece in pieces):
                break
            widest = wider
        return widest

    def _coarser(self, formula: Formula, definitions: list[Formula]) -> list[Formula]:
        """Nothing, unless it is a bounded sum or the negation of one."""
        inner = formula.args[0] if isinstance(formula, Not) else formula
        if isinstance(inner, Linear) or (isinstance(inner, Arithmetic) and not inner.modulus):
            coarse, helpers = coarsened(inner, self._variables, is_negated=inner is not formula)
            definitions += helpers
            return [coarse]
        return []

    def _unguarded(self, formula: Formula) -> tuple[list[Formula], Formula]:
        """Guards and one large formula, of which any one must hold. The guards together are small."""
        guards: list[Formula] = []
        while isinstance(formula := _negation_moved_in(formula), Or):
            *others, largest = sorted(formula.args, key=lambda arg: len(self._variables.scope([arg])))
            if not self._is_small(self._variables.scope([*guards, *others])):
                break
            guards, formula = [*guards, *others], largest
        return guards, formula

    def _flattened(self, root: Formula, definitions: list[Formula]) -> Formula:
        """Each large gate reads only tests of one variable, with a helper in place of any other argument."""
        names: dict[int, Formula] = {}

        def name(formula: Formula, scope: Scope | None) -> Formula:
            if scope is not None and len(scope) <= 1:
                return formula
            if id(formula) not in names:
                names[id(formula)] = self._named(formula, definitions)
            return names[id(formula)]

        def flatten(
            formula: Formula, args: list[tuple[Formula, Scope | None]]
        ) -> tuple[Formula, Scope | None]:
            """With its scope, while that is small."""
            if isinstance(formula, Variable):
                return formula, self._variables.scope([formula])
            if all(scope is not None for _, scope in args):
                scope = frozenset().union(*filter(None, (scope for _, scope in args)))
                if self._is_small(scope):
                    return formula, scope
            if _keeps_arguments(formula, root):
                flat = [arg for arg, _ in args]
            else:
                flat = [name(*arg) for arg in args]
            is_same = all(new is old for new, old in zip(flat, formula.args, strict=True))
            return formula if is_same else formula.with_args(flat), None

        return fold([root], flatten)[0][0]

    def _named(self, formula: Formula, definitions: list[Formula]) -> Formula:
        [helper] = self._variables.helper([formula])
        definitions.append(Iff([helper, formula]))
        return helper


def _guarded(guards: list[Formula], formulas: list[Formula]) -> list[Formula]:
    return [Or([*guards, each]) for each in formulas] if guards else formulas


def _keeps_arguments(formula: Formula, root: Formula) -> bool:
    """Helpers would not exclude each other as a block's arguments must, nor make a definition smaller."""
    if isinstance(formula, Structured):
        return max(formula.sizes) > 1
    is_definition = isinstance(formula, Iff) and any(isinstance(arg, Variable) for arg in formula.args)
    return isinstance(formula, Not) or (formula is root and is_definition)


def _negation_moved_in(formula: Formula) -> Formula:
    is_negated = False
    while isinstance(formula, Not):
        formula, is_negated = formula.args[0], not is_negated
    if isinstance(formula, Implies):
        formula = Or([negation(formula.args[0]), formula.args[1]])
    if not is_negated:
        return formula
    if isinstance(formula, And | Or):
        return (Or if isinstance(formula, And) else And)(map(negation, formula.args))
    return ~formula
